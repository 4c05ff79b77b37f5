"""Curves held by their values on evenly spaced nodes, and read by local cubic interpolation."""

import math

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats
from ..elementary import exp, log
from ..jit import inline, kernel

Indices = NDArray[np.int64]

_LOG10_E = 1 / math.log(10)


@inline
def cubic_weights(x: float) -> tuple[float, float, float, float]:
    """The weights of the values at 0, 1, 2 and 3 in the cubic through them, at x."""
    a, b, c = x - 1, x - 2, x - 3
    return -a * b * c * (1 / 6), x * b * c * 0.5, -x * a * c * 0.5, x * a * b * (1 / 6)


@kernel
def locate(t: Floats, spacing: float, size: int) -> tuple[Indices, Floats]:
    """For each t ≥ 0, the first of its four nodes among `size`, and their weights."""
    first, weights = np.empty(len(t), np.int64), np.empty((len(t), 4))
    for i in range(len(t)):
        x = t[i] / spacing
        first[i] = min(max(int(x) - 1, 0), size - 4)
        weights[i, 0], weights[i, 1], weights[i, 2], weights[i, 3] = cubic_weights(x - first[i])
    return first, weights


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
    out[0], out[1] = f[0], total
    for j in range(2, n - 1):
        total += (13 * (f[j - 1] + f[j]) - f[j - 2] - f[j + 1]) * (1 / 24)
        out[j] = total / j
    out[n - 1] = (total + (9 * f[n - 1] + 19 * f[n - 2] - 5 * f[n - 3] + f[n - 4]) / 24) / (n - 1)


@kernel
def shapes_of(ln_h: Floats, spacing: float) -> Floats:
    """g = log10(∫dz/h / t) on the nodes t = ln(1+z), for each row of ln h."""
    shapes, integrand = np.empty_like(ln_h), np.empty(ln_h.shape[1])
    for m in range(len(ln_h)):
        for j in range(len(integrand)):
            integrand[j] = exp(j * spacing - ln_h[m, j])
        running_mean(integrand, shapes[m])
        for j in range(len(integrand)):
            shapes[m, j] = log(max(shapes[m, j], 1e-300)) * _LOG10_E
    return shapes


@kernel
def shape_jacobian(ln_h: Floats, spacing: float) -> Floats:
    """The derivatives of `shapes_of` for one curve: [k, j] is ∂g_j / ∂ln h_k."""
    n = len(ln_h)
    jacobian, pulse, whole = np.empty((n, n)), np.zeros(n), np.zeros(n)
    for k in range(n):
        pulse[k] = np.exp(k * spacing - ln_h[k])
        running_mean(pulse, jacobian[k])
        pulse[k] = 0.0
        for j in range(n):
            whole[j] += jacobian[k, j]
    for k in range(n):
        for j in range(n):
            jacobian[k, j] *= -_LOG10_E / whole[j]
    return jacobian
