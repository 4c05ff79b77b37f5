"""Built from csrc/fits/."""

from typing import Any

from ...checks import Floats, Indices
from .chi2 import Evaluated
from .newton import Forecasts, Stencils

WEAK: float
"""The curvature, that of an error of a tenth of a range, below which a path is not bent along a direction."""
LEAST_RIDGE: float

def differentiate(values: Floats, steps: Floats, slopes: Floats, bends: Floats, /) -> None:
    """slopes[i, row] and bends[i, j, row] for j ≤ i, from one stencil's values[point, row]."""

class Frame:
    """The `free` parameters, their bounds, and the steps of their stencils."""

    points: int
    """Those of one stencil."""
    batch: int
    """The most points that `Descents` evaluate at once."""

    def __init__(self, free: Indices, low: Floats, high: Floats, steps: Floats, /) -> None: ...
    def lay_stencils(self, centres: Floats, near: Floats, steps: Floats, /) -> None:
        """Fill near[stencil, point, parameter], and steps[stencil, free parameter] as shares of the ranges."""

class Descents:
    """Some `fits`, which it moves in place, with the model's values[fit, slot] at each.

    A point ends with the number of its row of `data`. The C function at `address` takes the `link`, and fills `found`.
    """

    def __init__(
        self, frame: Frame, address: int, link: Floats, found: Evaluated, data: Floats, fits: Any, values: Floats, /
    ) -> None: ...
    def leave_anchors(self, stencils: Stencils, anchors: Indices, /) -> None:
        """A first step for fits that stand at these stencils' centres, though those were measured on other data."""

    def run(self, rounds: int, /) -> None:
        """Step until each fit has converged or gains no more."""

def choose_anchors(forecasts: Forecasts, data: Floats, chosen: Indices, lowest: Floats, /) -> None:
    """Fill the head of chosen[set, try], given as −1, with the anchors to start from, and the `lowest` forecast.

    Those are the lowest of the anchors that no neighbour hides, and that lie within their slack of the lowest of all.
    """
