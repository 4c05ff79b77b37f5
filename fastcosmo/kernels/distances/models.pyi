"""Built from csrc/distances/."""

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats

SPEED_OF_LIGHT: float
MAX_REDSHIFT: float
ADDRESSES: dict[str, int]

def highest(z: Floats) -> float: ...
def distances(
    models: Floats, near: Floats | None, far: Floats, z_max: float, kind: str, out: Floats, start: int, stop: int
) -> int: ...
def which_reach(models: Floats, z_max: float, out: NDArray[np.bool_], start: int, stop: int) -> None: ...
def expansion_rates(models: Floats, z: Floats, z_max: float, out: Floats, start: int, stop: int) -> int: ...
def redshifts(models: Floats, distance: Floats, farthest: float, out: Floats, start: int, stop: int) -> int: ...
