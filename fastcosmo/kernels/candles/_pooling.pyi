"""Built from csrc/candles/."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats
from ..expansion.nodes import Indices

def aligned(shape: tuple[int, ...]) -> Floats: ...
def in_blocks(curves: Floats, mean: Floats, blocks: Floats, start: int, stop: int) -> None: ...
def accumulate(
    weights: Floats,
    columns: Floats,
    first: Indices,
    stencil: Floats,
    offset: int,
    gram: Floats,
    linear: Floats,
    band: Floats,
) -> None: ...

class Contraction:
    def __init__(self, linear: Floats, band: Floats, blocks: Floats) -> None: ...
    def fill(self, table: Floats, start: int, stop: int) -> None: ...

def weighted_sums(
    columns: Floats,
    y_variance: Floats,
    x_variance: Floats,
    draws: Any,
    gammas: tuple[float, float],
    deltas: tuple[float, float],
    budget: float,
) -> tuple[Floats, Floats, Floats, float, Floats, Floats, Floats] | None: ...
def score_to_peak(
    columns: Floats, y_variance: Floats, x_variance: Floats, coefficients: Floats, weights: Floats, delta2: float
) -> tuple[float, float]: ...
def regress(
    columns: Floats, y_variance: Floats, x_variance: Floats, coefficients: Floats, weights: Floats
) -> tuple[float, float]: ...
def fit_population(
    values: Floats, variances: Floats, log_z: Floats, exact: Floats, powers: int
) -> tuple[Floats, float, float, Floats, Floats] | None: ...
def calibrate_selections(
    sample: Any, selections: Indices, fewest: int, most_doubt: float
) -> tuple[Floats, Floats, Floats]: ...

MOST_LATTICES: int

class Lattice:
    log_evidences: Floats
    samples: Floats
    def __init__(
        self, fit: Any, y_variance: Floats, x_variance: Floats, y_power: float, x_power: float, draws: Any
    ) -> None: ...
    def far_apart(self) -> NDArray[np.bool_] | None: ...
    def tabulate(self) -> float | None: ...
    def improve(self) -> bool: ...
    def ask_for_samples(self, noise: Floats, keys: NDArray[np.uint64]) -> None: ...
    def integrate(self, start: int, stop: int) -> None: ...
    def moments(self) -> tuple[Floats, Floats]: ...
