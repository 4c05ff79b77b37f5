"""Curves held by their values on evenly spaced nodes, and read by local cubic interpolation."""

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats
from ..jit import kernel
from ._curves import interpolate as interpolate

Indices = NDArray[np.int64]


@kernel
def running_mean(f: Floats, out: Floats) -> None:
    """out[j] is the mean of the interpolated f between nodes 0 and j."""
    n = len(f)
    total = (9 * f[0] + 19 * f[1] - 5 * f[2] + f[3]) / 24
    out[0] = f[0]
    out[1] = total
    for j in range(2, n - 1):
        total += (13 * (f[j - 1] + f[j]) - f[j - 2] - f[j + 1]) * (1 / 24)
        out[j] = total / j
    out[n - 1] = (total + (9 * f[n - 1] + 19 * f[n - 2] - 5 * f[n - 3] + f[n - 4]) / 24) / (n - 1)
