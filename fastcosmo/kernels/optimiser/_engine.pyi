"""The optimiser, compiled from csrc/. A cost is −2 ln L, and is called χ² for short."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats

Flags = NDArray[np.bool_]

HIGHEST_DELTA_CHI2: float  # How far above the best fit a profile is followed.
EXCEPTION: float  # What an entry returns for an exception.
LIKELIHOOD_RATIO_ADDRESS: int  # Of a C function that takes a Fitter's `mocks_address`.

class Minimum:
    """A fit, which keeps its steps and its Hessian."""

    flat: int | None  # A parameter that can move far from here at no cost.
    doubtful: bool  # Whether that may hide a lower minimum.
    @property
    def params(self) -> Floats: ...
    @property
    def chi2(self) -> float: ...
    @property
    def converged(self) -> bool: ...
    def step(self, index: int) -> float:
        """A parameter's step for finite differences."""
    def width(self, index: int) -> float:
        """Roughly how far a parameter moves, with the others held, to raise the cost by 1."""

class Valley:
    """The fits at the nodes `x` of a profile. It is `complete` if they are accurate to Δχ² = `ceiling`."""

    best: Minimum
    complete: bool
    ceiling: float
    minima: Floats  # Rows of parameters, at those that the search found near the best fit's cost.
    @property
    def x(self) -> Floats: ...
    @property
    def chi2(self) -> Floats: ...
    @property
    def converged(self) -> Flags: ...

class Fitter:
    """One thread's fits of the parameters `free`, of which the last are scanned. Setting halted[0] ends the work."""

    link: Floats
    entry: int
    error: BaseException | None  # The first from a Python cost.
    raised_at: Floats | None  # The parameters at which the cost first raised an exception.
    mocks_address: int
    def __init__(self, box: Floats, free: list[int], halted: Flags) -> None: ...
    def attach(self, link: Floats, entry: int = 0, function: Callable[[Floats], Any] | None = None) -> None:
        """Take the cost from the address of an entry, or else from a Python function of the parameters."""
    def trace(self, start: Floats, first: Floats, hints: Floats, restarts: int, low: float, high: float) -> Valley:
        """The profile, to HIGHEST_DELTA_CHI2 and from `low` to `high`.

        The search begins at `first`, and scatters about the user's `start`. `hints` are points worth a look.
        """
    def fit_grid(self, valley: Valley, grid: Floats, params: Floats, chi2: Floats, converged: Flags) -> list[int]:
        """Fit each point from the nodes alone. Returns the points that lie below the nodes' curve."""
    def fit_line(
        self, valley: Valley, held: float, values: Floats, params: Floats, chi2: Floats, converged: Flags
    ) -> None:
        """With the last free parameter at `held`, sweep the one before it through the ascending `values`.

        The results change only where this sweep beats them.
        """
    def fit_each(self, like: Minimum | None, params: Floats, chi2: Floats, converged: Flags) -> None:
        """Fit from each row of `params`, in place, to the precision of a mock."""
    def expect_mocks(self, valley: Valley, truth: Floats, dips: list[int]) -> None:
        """Prepare for mocks from `truth`. `dips` are the nodes at the real data's other minima."""
    def likelihood_ratio(self) -> float:
        """Δχ² of the truth for the data that the cost now reads, or NaN if a fit fails."""

def interpolate(x: Floats, chi2: Floats, values: Floats, out: Floats) -> None:
    """Cubics through the nodes, or +inf beyond their ends and next to an undefined one."""

def roots(x: Floats, chi2: Floats, points: Floats, limits: Floats) -> list[float]:
    """The ends, in pairs, of the stretches where the curve is at most a limit that is linear between `points`."""
