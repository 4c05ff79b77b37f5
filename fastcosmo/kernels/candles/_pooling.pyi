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

def choose(
    y_variance: Floats, x_variance: Floats, box: Floats, budget: float
) -> tuple[Floats, Floats, Floats, bool]: ...
def expand(
    y_variance: Floats, x_variance: Floats, box: Floats, chosen: Floats, pivots: Floats, factors: Floats, counts: Floats
) -> tuple[Floats, float]: ...
def regress(
    columns: Floats, y_variance: Floats, x_variance: Floats, coefficients: Floats, weights: Floats
) -> tuple[float, float]: ...
def fit_population(
    values: Floats, variances: Floats, log_z: Floats, exact: Floats, powers: int
) -> tuple[Floats, float, float, Floats, Floats] | None: ...
def first_moves(
    columns: Floats, weights: Floats, delta2: float, lever: float, sums: Floats
) -> tuple[float, Floats, tuple[float, float], tuple[float, float]]: ...

class Lattice:
    verdicts: list[list[float]]
    log_evidences: Floats
    samples: Floats
    def __init__(
        self, gamma_axis: Any, delta_axis: Any, fit: Any, y_power: float, x_power: float, sums: Any, draws: Any
    ) -> None: ...
    def ask_for_samples(self, noise: Floats, keys: NDArray[np.uint64]) -> None: ...
    def integrate(self, start: int, stop: int) -> None: ...
    def moments(self) -> tuple[Floats, Floats]: ...
