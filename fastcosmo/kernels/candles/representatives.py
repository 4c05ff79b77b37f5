"""A few representative quasars whose weights span those of all the others, over a box in (γ², δ²).

The variance is s² = a + γ² b + δ², with a = σ_X² and b = σ_UV². With s₀² its value at the middle of the box, the
ratio f = s₀² / s² is interpolated as f(quasar) = Σ_r Λ_r(quasar) f(representative r), by Gaussian elimination with
complete pivoting on points (γ², δ²) by quasars (a, b). docs/performance.md has the derivation.
"""

import math

import numpy as np

from ...checks import Floats
from ..elementary import dot, log, subtract
from ..jit import inline, kernel

MAX_RANK = 256
_MAX_POINTS = 56
# Up to this many quasars are candidates themselves. More are covered by a grid between their extremes.
_MAX_CANDIDATES = 4096


@inline
def variance(a: float, b: float, gamma2: float, delta2: float) -> float:
    return a + gamma2 * b + delta2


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
def choose(a: Floats, b: Floats, box: Floats, budget: float) -> tuple[Floats, Floats, Floats, bool]:
    """Pick representatives for box[(γ², δ²), (low, middle, high)].

    Returns their (a, b), the (γ², δ²) at which they were picked, the LU factors of f there, and whether the relative
    errors of the weights, summed over the quasars, are within the budget over the whole box.
    """
    a_low, a_high, b_low, b_high = a[0], a[0], b[0], b[0]
    for i in range(len(a)):
        a_low, a_high, b_low, b_high = min(a_low, a[i]), max(a_high, a[i]), min(b_low, b[i]), max(b_high, b[i])
    g_low, g_high, t_low = box[0, 0], box[0, 2], box[1, 0]
    if len(a) <= _MAX_CANDIDATES:
        tolerance, resolved, grid = budget / math.sqrt(len(a)), True, np.empty((2, len(a)))
        for q in range(len(a)):
            grid[0, q], grid[1, q] = a[q], b[q]
    else:
        tolerance = max(budget / len(a), 1e-11)  # Below this lies rounding, whose errors do not add up.
        a_axis = _axis(a_low, a_high, t_low + g_low * b_low, tolerance)
        b_axis = _axis(b_low, b_high, (a_low + t_low) / g_high, tolerance)
        resolved, grid = max(len(a_axis), len(b_axis)) < _MAX_POINTS, np.empty((2, len(a_axis) * len(b_axis)))
        for q in range(grid.shape[1]):
            grid[0, q], grid[1, q] = a_axis[q // len(b_axis)], b_axis[q % len(b_axis)]
    g_axis = _axis(g_low, g_high, (a_low + t_low) / max(b_high, 1e-100), tolerance)
    t_axis = _axis(t_low, box[1, 2], a_low + g_low * b_low, tolerance)
    resolved &= max(len(g_axis), len(t_axis)) < _MAX_POINTS

    # Row 0 is the middle, where f = 1. Eliminating it first keeps constants in the span, which ln s² needs.
    points = np.empty((1 + len(g_axis) * len(t_axis), 2))
    points[0, 0], points[0, 1] = box[0, 1], box[1, 1]
    for p in range(len(points) - 1):
        points[p + 1, 0], points[p + 1, 1] = g_axis[p // len(t_axis)], t_axis[p % len(t_axis)]
    size = grid.shape[1]
    rest, smallest = np.empty((len(points), size)), 1.0
    for p in range(len(points)):
        g, t, g0, t0 = points[p, 0], points[p, 1], box[0, 1], box[1, 1]
        for q in range(size):
            rest[p, q] = variance(grid[0, q], grid[1, q], g0, t0) / variance(grid[0, q], grid[1, q], g, t)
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
    a: Floats, b: Floats, box: Floats, chosen: Floats, pivots: Floats, factors: Floats, counts: Floats
) -> tuple[Floats, float]:
    """Weights W[quasar, r] such that 1 / s²(quasar) = Σ_r W / s²(representative r).

    Adds Σ Λ_r to `counts`, and returns beside W the constant that makes Σ ln s² = constant + Σ_r counts_r ln s²_r.
    """
    rank, g0, t0, constant = len(factors), box[0, 1], box[1, 1], 0.0
    weights, work, middle = np.empty((len(a), rank)), np.zeros((rank, 256)), np.empty(256)
    for start in range(0, len(a), 256):
        some_a, some_b = a[start : start + 256], b[start : start + 256]
        n = len(some_a)
        for i in range(n):
            middle[i] = variance(some_a[i], some_b[i], g0, t0)
        for i in range(n):
            constant += log(middle[i])
        for r in range(rank):
            g, t = pivots[0, r], pivots[1, r]
            for i in range(n):
                work[r, i] = middle[i] / variance(some_a[i], some_b[i], g, t)
            for s in range(r):
                subtract(work[r], factors[r, s], work[s])
            scale = 1 / factors[r, r]
            for i in range(n):
                work[r, i] *= scale
        for r in range(rank - 1, -1, -1):
            for s in range(r + 1, rank):
                subtract(work[r], factors[r, s], work[s])
            own, total = variance(chosen[0, r], chosen[1, r], g0, t0), 0.0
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
