"""Built from csrc/candles/."""

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats
from .quadrature import Integrals, Lattice, Shared

def choose(
    y_variance: Floats, x_variance: Floats, box: Floats, budget: float
) -> tuple[Floats, Floats, Floats, bool]: ...
def expand(
    y_variances: Floats,
    x_variances: Floats,
    box: Floats,
    chosen: Floats,
    pivots: Floats,
    factors: Floats,
    counts: Floats,
) -> tuple[Floats, float]: ...
def integrate_blocks(
    lattice: Lattice, shared: Shared, tables: Floats, keys: NDArray[np.uint64], out: Integrals, start: int, stop: int
) -> None: ...
def contract(linear: Floats, band: Floats, blocks: Floats, table: Floats) -> None: ...
def regress(
    columns: Floats, y_variance: Floats, x_variance: Floats, coefficients: Floats, weights: Floats
) -> tuple[float, float]: ...
def tabulate(lattice: Lattice, chosen: Floats, counts: Floats, gram: Floats, shared: Shared) -> None: ...
def aligned(shape: tuple[int, ...]) -> Floats: ...
