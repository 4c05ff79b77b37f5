"""A few representative candles whose weights span those of all the others, over a box in (γ², δ²).

The variance is s² = σ_y² + γ² σ_x² + δ². With s₀² its value at the middle of the box, the
ratio f = s₀² / s² is interpolated as f(candle) = Σ_r Λ_r(candle) f(representative r), by Gaussian elimination with
complete pivoting on points (γ², δ²) by candles (σ_y², σ_x²). docs/performance.md has the derivation.
"""

import math

import numpy as np

from ...checks import Floats
from ..elementary import dot, log, subtract
from ..jit import inline, kernel

MAX_RANK = 256
_MAX_POINTS = 56
# Up to this many candles are candidates themselves. More are covered by a grid between their extremes.
_MAX_CANDIDATES = 4096


@inline
def variance(y_variance: float, x_variance: float, gamma2: float, delta2: float) -> float:
    return y_variance + gamma2 * x_variance + delta2


@kernel
def _axis(low: float, high: float, shift: float, tolerance: float) -> Floats:
    """Chebyshev points in ln(x + shift), where the poles of f lie π off the axis; enough to resolve f to tolerance."""
    start = math.log(low + shift)
    half = 0.5 * (math.log(high + shift) - start)
    if not half > 1e-14:
        return np.full(1, high)
    points = np.empty(min(2 + int(math.log(1 / tolerance) / math.asinh(math.pi / half)), _MAX_POINTS))
    for k in range(len(points)):
        points[k] = low + (low + shift) * math.expm1(half * (1 - math.cos(math.pi * k / (len(points) - 1))))
    return points


@kernel
def choose(y_variance: Floats, x_variance: Floats, box: Floats, budget: float) -> tuple[Floats, Floats, Floats, bool]:
    """Pick representatives for box[(γ², δ²), (low, middle, high)].

    Returns their (σ_y², σ_x²), the (γ², δ²) at which they were picked, the LU factors of f there, and whether the
    relative errors of the weights, summed over the candles, are within the budget over the whole box.
    """
    y_low, y_high, x_low, x_high = y_variance[0], y_variance[0], x_variance[0], x_variance[0]
    for i in range(len(y_variance)):
        y_low, y_high, x_low, x_high = (
            min(y_low, y_variance[i]),
            max(y_high, y_variance[i]),
            min(x_low, x_variance[i]),
            max(x_high, x_variance[i]),
        )
    gamma2_low, gamma2_high, delta2_low = box[0, 0], box[0, 2], box[1, 0]
    if len(y_variance) <= _MAX_CANDIDATES:
        tolerance, resolved, grid = budget / math.sqrt(len(y_variance)), True, np.empty((2, len(y_variance)))
        for q in range(len(y_variance)):
            grid[0, q], grid[1, q] = y_variance[q], x_variance[q]
    else:
        tolerance = max(budget / len(y_variance), 1e-11)  # Below this lies rounding, whose errors do not add up.
        y_axis = _axis(y_low, y_high, delta2_low + gamma2_low * x_low, tolerance)
        x_axis = _axis(x_low, x_high, (y_low + delta2_low) / gamma2_high, tolerance)
        resolved, grid = max(len(y_axis), len(x_axis)) < _MAX_POINTS, np.empty((2, len(y_axis) * len(x_axis)))
        for q in range(grid.shape[1]):
            grid[0, q], grid[1, q] = y_axis[q // len(x_axis)], x_axis[q % len(x_axis)]
    gamma2_axis = _axis(gamma2_low, gamma2_high, (y_low + delta2_low) / max(x_high, 1e-100), tolerance)
    delta2_axis = _axis(delta2_low, box[1, 2], y_low + gamma2_low * x_low, tolerance)
    resolved &= max(len(gamma2_axis), len(delta2_axis)) < _MAX_POINTS

    # Row 0 is the middle, where f = 1. Eliminating it first keeps constants in the span, which ln s² needs.
    points = np.empty((1 + len(gamma2_axis) * len(delta2_axis), 2))
    points[0, 0], points[0, 1] = box[0, 1], box[1, 1]
    for p in range(len(points) - 1):
        points[p + 1, 0], points[p + 1, 1] = gamma2_axis[p // len(delta2_axis)], delta2_axis[p % len(delta2_axis)]
    size = grid.shape[1]
    rest, smallest = np.empty((len(points), size)), 1.0
    for p in range(len(points)):
        gamma2, delta2, gamma2_middle, delta2_middle = points[p, 0], points[p, 1], box[0, 1], box[1, 1]
        for q in range(size):
            rest[p, q] = variance(grid[0, q], grid[1, q], gamma2_middle, delta2_middle) / variance(
                grid[0, q], grid[1, q], gamma2, delta2
            )
    for q in range(size):
        smallest = min(smallest, rest[-1, q])

    rows, columns, lower, upper, reached = _eliminate(rest, tolerance * smallest)
    rank = len(rows)
    chosen, pivots, factors = np.empty((2, rank)), np.empty((2, rank)), np.empty((rank, rank))
    for r in range(rank):
        for k in range(2):
            chosen[k, r], pivots[k, r] = grid[k, columns[r]], points[rows[r], k]
        for s in range(rank):
            factors[r, s] = lower[s, rows[r]] if s <= r else upper[r, columns[s]]
    return chosen, pivots, factors, resolved and reached


@kernel
def _eliminate(rest: Floats, tolerance: float) -> tuple[np.ndarray, np.ndarray, Floats, Floats, bool]:
    """Subtract crosses lower[r] ⊗ upper[r] until no row of `rest` has a norm above the tolerance."""
    height, width = rest.shape
    most = min(MAX_RANK, height, width)
    rows, columns = np.empty(most, np.int64), np.empty(most, np.int64)
    lower, upper = np.empty((most, height)), np.empty((most, width))
    rank, row, largest = 0, 0, np.inf
    while rank < most and largest > tolerance**2:
        column = 0
        for q in range(width):
            if abs(rest[row, q]) > abs(rest[row, column]):
                column = q
        rows[rank], columns[rank] = row, column
        for q in range(width):
            upper[rank, q] = rest[row, q] / rest[row, column]
        largest = 0.0
        for p in range(height):
            lower[rank, p] = rest[p, column]
            subtract(rest[p], lower[rank, p], upper[rank])
            norm = dot(rest[p], rest[p])
            if norm > largest:
                row, largest = p, norm
        rank += 1
    return rows[:rank], columns[:rank], lower, upper, largest <= tolerance**2


@kernel
def expand(
    y_variance: Floats, x_variance: Floats, box: Floats, chosen: Floats, pivots: Floats, factors: Floats, counts: Floats
) -> tuple[Floats, float]:
    """Weights W[candle, r] such that 1 / s²(candle) = Σ_r W / s²(representative r).

    Adds Σ Λ_r to `counts`, and returns beside W the constant that makes Σ ln s² = constant + Σ_r counts_r ln s²_r.
    """
    rank, gamma2_middle, delta2_middle, constant = len(factors), box[0, 1], box[1, 1], 0.0
    weights, work, middle = np.empty((len(y_variance), rank)), np.zeros((rank, 256)), np.empty(256)
    for start in range(0, len(y_variance), 256):
        some_y, some_x = y_variance[start : start + 256], x_variance[start : start + 256]
        n = len(some_y)
        for i in range(n):
            middle[i] = variance(some_y[i], some_x[i], gamma2_middle, delta2_middle)
        for i in range(n):
            constant += log(middle[i])
        for r in range(rank):
            gamma2, delta2 = pivots[0, r], pivots[1, r]
            for i in range(n):
                work[r, i] = middle[i] / variance(some_y[i], some_x[i], gamma2, delta2)
            for s in range(r):
                subtract(work[r], factors[r, s], work[s])
            scale = 1 / factors[r, r]
            for i in range(n):
                work[r, i] *= scale
        for r in range(rank - 1, -1, -1):
            for s in range(r + 1, rank):
                subtract(work[r], factors[r, s], work[s])
            own, total = variance(chosen[0, r], chosen[1, r], gamma2_middle, delta2_middle), 0.0
            for i in range(n):
                total += work[r, i]
                weights[start + i, r] = work[r, i] * own / middle[i]
            counts[r] += total
            constant -= total * math.log(own)
    return weights, constant


@kernel
def evaluate(chosen: Floats, counts: Floats, gamma2: float, delta2: float, out: Floats) -> float:
    """Fill `out` with the representatives' weights 1 / s², and return Σ_r counts_r ln s²_r."""
    total = 0.0
    for r in range(len(out)):
        s2 = variance(chosen[0, r], chosen[1, r], gamma2, delta2)
        out[r] = 1 / s2
        total += counts[r] * log(s2)
    return total
