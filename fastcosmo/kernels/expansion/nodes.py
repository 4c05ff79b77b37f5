"""Curves held by their values on evenly spaced nodes, and read by local cubic interpolation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats
from ..jit import kernel

Indices = NDArray[np.int64]


def lagrange_weights(x: Any) -> tuple[Any, Any, Any, Any]:
    """The weights of the values at 0, 1, 2 and 3 in the cubic through them, at a number or an array x."""
    a, b, c = x - 1, x - 2, x - 3
    return -a * b * c * (1 / 6), x * b * c * 0.5, -x * a * c * 0.5, x * a * b * (1 / 6)


@kernel
def interpolate(curves: Floats, first: Indices, weights: Floats, base: Floats, out: Floats) -> None:
    """out[m, i] = base[i] + curve m at point i."""
    for m in range(len(curves)):
        for i in range(len(first)):
            value = 0.0
            for k in range(4):
                value += weights[i, k] * curves[m, first[i] + k]
            out[m, i] = base[i] + value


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


@kernel
def running_means(rows: Floats, out: Floats) -> None:
    for m in range(len(rows)):
        running_mean(rows[m], out[m])
