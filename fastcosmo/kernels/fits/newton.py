"""Newton's step for many least-squares fits, and the choice of their starts.

χ² = |data − m|² + rest, where m is what a point expects of a short whitened vector of data. A valley that bends in the
parameters is far straighter in m. So a step follows the curve s·v + s²·c, with c chosen to keep m on its tangent, and
its Hessian is that of χ² along such curves. Each parameter is counted in the width of its range.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats
from ..elementary import combine, dot, subtract
from ..expansion.nodes import Indices
from ..jit import bare, kernel

WEAK = 100.0
"""The curvature, that of an error of a tenth of a range, below which a path is not bent along a direction."""

# It keeps a step finite along a direction that the data leave free, where the curvature is only rounding.
_LEAST_RIDGE = 0.03
_RIDGES = 16


class Stencils(NamedTuple):
    """expected[stencil, point, row] and chi2[stencil, point], for the `data` of each stencil.

    Its points are the centre, and then for each parameter i: one of its `steps`, and that with one of each j ≤ i.
    """

    expected: Floats
    chi2: Floats
    data: Floats
    steps: Floats


class Aims(NamedTuple):
    """For each fit: v and c, the fall in χ² that s = 1 promises or else NaN, and whether χ² `is_convex` there."""

    velocity: Floats
    bend: Floats
    gain: Floats
    is_convex: NDArray[np.bool_]


class _Work(NamedTuple):
    terms: Floats
    slopes: Floats
    bends: Floats
    residual: Floats
    pull: Floats
    normal: Floats
    hessian: Floats
    factor: Floats
    low: Floats
    high: Floats
    sides: Floats


@bare
def differentiate(values: Floats, steps: Floats, slopes: Floats, bends: Floats) -> None:
    """slopes[i, row] and bends[i, j, row] for j ≤ i, from one stencil's values[point, row]."""
    for i in range(len(steps)):
        one = 1 + i * (i + 3) // 2
        half = 0.5 / steps[i]
        for row in range(values.shape[1]):
            slopes[i, row] = (
                4 * (values[one, row] - values[0, row]) - (values[one + 1 + i, row] - values[0, row])
            ) * half
        for j in range(i + 1):
            other = 1 + j * (j + 3) // 2
            inverse = 1 / (steps[i] * steps[j])
            for row in range(values.shape[1]):
                rise = values[one + 1 + j, row] - values[one, row]
                bends[i, j, row] = (rise - (values[other, row] - values[0, row])) * inverse


@bare
def _solve(matrix: Floats, ridge: float, right: Floats, work: _Work, out: Floats) -> bool:
    """(matrix + ridge) out = right, where `out` stays as it is on any of the `sides`. False unless that is convex."""
    factor, sides = work.factor, work.sides
    size = len(out)
    for i in range(size):
        factor[i, size] = right[i]
        for j in range(size):
            factor[i, j] = 0.0 if sides[i] or sides[j] else matrix[i, j]
            factor[i, size] -= matrix[i, j] * out[j] if sides[j] else 0.0
        factor[i, i] += ridge
        if sides[i]:
            factor[i, i] = 1.0
            factor[i, size] = out[i]
    for i in range(size):
        if not factor[i, i] > 0:
            return False
        factor[i, i] = 1 / factor[i, i]
        for j in range(i + 1, size):
            multiple = factor[j, i] * factor[i, i]
            for column in range(i + 1, size + 1):
                factor[j, column] -= multiple * factor[i, column]
    for i in range(size - 1, -1, -1):
        rest = factor[i, size]
        for j in range(i + 1, size):
            rest -= factor[i, j] * out[j]
        out[i] = rest * factor[i, i]
    return True


@bare
def _least_in_box(matrix: Floats, ridge: float, work: _Work, step: Floats) -> float:
    """The step of most gain = 2 pull·step − step (matrix + ridge) step within the box, and that gain, or else NaN.

    `sides` is ∓1 for a parameter that is held at its low or its high wall. The search begins with those.
    """
    sides = work.sides
    size = len(step)
    for _ in range(3 * size):
        for i in range(size):
            step[i] = work.high[i] if sides[i] > 0 else work.low[i]
        if not _solve(matrix, ridge, work.pull, work, step):
            return math.nan
        blocked, released = -1, -1
        share, gain = 1.0, 0.0
        for i in range(size):
            wall = work.high[i] if step[i] > 0 else work.low[i]
            if abs(wall) < share * abs(step[i]):
                share = wall / step[i]
                blocked = i
            left = work.pull[i] - ridge * step[i]
            for j in range(size):
                left -= matrix[i, j] * step[j]
            gain += (work.pull[i] + left) * step[i]
            released = i if left * sides[i] < 0 else released
        if blocked >= 0:
            sides[blocked] = 1.0 if step[blocked] > 0 else -1.0
        elif released >= 0:
            sides[released] = 0.0
        else:
            return gain
    return math.nan


@bare
def _aim(work: _Work, velocity: Floats, bend: Floats) -> tuple[float, bool]:
    """The last row of the slopes and bends is that of the rest. It enters as if its residual were always −1/2."""
    slopes, bends, residual = work.slopes, work.bends, work.residual
    size = len(velocity)
    rows = len(residual) - 1
    for i in range(size):
        work.sides[i] = 0.0
        work.pull[i] = dot(slopes[i], residual)
        for j in range(i + 1):
            work.hessian[i, j] = work.normal[i, j] = work.normal[j, i] = dot(slopes[i, :rows], slopes[j, :rows])
        work.normal[i, i] += abs(bends[i, i, rows]) / 2
    if math.isnan(_least_in_box(work.normal, WEAK, work, velocity)):
        return math.nan, False
    # Only the part of the residual that no step removes feels the curvature of m.
    for i in range(size):
        subtract(residual[:rows], velocity[i], slopes[i, :rows])
    for i in range(size):
        for j in range(i + 1):
            work.hessian[i, j] = work.hessian[j, i] = work.hessian[i, j] - dot(bends[i, j], residual)
    ridge = _LEAST_RIDGE
    gain = math.nan
    for _ in range(_RIDGES):
        gain = _least_in_box(work.hessian, ridge, work, velocity)
        if gain >= 0:
            break
        ridge = max(5 * ridge, 5.0)

    for row in range(rows):
        residual[row] = 0.0
    for i in range(size):
        for j in range(i + 1):
            subtract(residual[:rows], velocity[i] * velocity[j] * (0.5 if i == j else 1.0), bends[i, j, :rows])
    for i in range(size):
        work.pull[i] = dot(slopes[i, :rows], residual[:rows])
        bend[i] = 0.0
    _solve(work.normal, WEAK, work.pull, work, bend)
    return gain if gain >= 0 else math.nan, ridge == _LEAST_RIDGE


@bare
def _expand(stencils: Stencils, stencil: int, data: Floats, work: _Work) -> bool:
    """Fill in the slopes, the bends and the residual. False if some point of the stencil has no χ²."""
    expected, own, terms = stencils.expected[stencil], stencils.data[stencil], work.terms
    rows = len(data)
    for point in range(len(terms)):
        squares = 0.0
        for row in range(rows):
            terms[point, row] = expected[point, row]
            squares += (own[row] - expected[point, row]) ** 2
        terms[point, rows] = stencils.chi2[stencil, point] - squares
        if not terms[point, rows] < math.inf:
            return False
    differentiate(terms, stencils.steps[stencil], work.slopes, work.bends)
    for row in range(rows):
        work.residual[row] = data[row] - expected[0, row]
    work.residual[rows] = -0.5
    return True


@bare
def _aim_each(stencils: Stencils, which: Indices, data: Floats, places: Floats, out: Aims, work: _Work) -> None:
    for fit in range(len(which)):
        for i in range(len(work.low)):
            work.low[i] = -places[fit, i]
            work.high[i] = 1 - places[fit, i]
        out.gain[fit] = math.nan
        if _expand(stencils, which[fit], data[fit], work):
            out.gain[fit], out.is_convex[fit] = _aim(work, out.velocity[fit], out.bend[fit])


@kernel
def aim_each(stencils: Stencils, which: Indices, data: Floats, places: Floats, out: Aims) -> None:
    """For fits of data[fit, row] that stand at the centres of the stencils `which`, at these `places` from 0 to 1."""
    size = places.shape[1]
    rows = data.shape[1] + 1
    work = _Work(
        terms=np.empty((stencils.chi2.shape[1], rows)),
        slopes=np.empty((size, rows)),
        bends=np.empty((size, size, rows)),
        residual=np.empty(rows),
        pull=np.empty(size),
        normal=np.empty((size, size)),
        hessian=np.empty((size, size)),
        factor=np.empty((size, size + 1)),
        low=np.empty(size),
        high=np.empty(size),
        sides=np.empty(size),
    )
    _aim_each(stencils, which, data, places, out, work)


class Forecasts(NamedTuple):
    """The χ² within reach of each anchor, less |data|², is f₀ − Σ fᵢ², where f = (data, 1) @ `weights`.

    The columns hold f₀ of every anchor, then f₁, and so on. A minimum may lie as much as its `slack` below that.
    neighbours[anchor] are the anchors near it, the nearest first, and then −1. One of them hides it if it is lower
    by more than its place in `leads`.
    """

    weights: Floats
    slack: Floats
    neighbours: Indices
    leads: Floats


@bare
def _is_lowest(forecast: Floats, forecasts: Forecasts, anchor: int) -> bool:
    neighbours = forecasts.neighbours
    for k in range(neighbours.shape[1]):
        if neighbours[anchor, k] < 0:
            break
        if forecast[neighbours[anchor, k]] + forecasts.leads[anchor, k] < forecast[anchor]:
            return False
    return True


@bare
def _choose(forecast: Floats, forecasts: Forecasts, chosen: Indices) -> float:
    """The lowest of the anchors that lie below their neighbours, and within their slack of the lowest of all."""
    lowest = math.inf
    for anchor in range(len(forecast)):
        lowest = min(lowest, forecast[anchor])
    for anchor in range(len(forecast)):
        if forecast[anchor] - forecasts.slack[anchor] <= lowest and _is_lowest(forecast, forecasts, anchor):
            placing = anchor
            for place in range(len(chosen)):
                if placing >= 0 and (chosen[place] < 0 or forecast[placing] < forecast[chosen[place]]):
                    chosen[place], placing = placing, chosen[place]
    return lowest


@kernel
def choose_anchors(forecasts: Forecasts, data: Floats, chosen: Indices, lowest: Floats) -> None:
    """Fill the head of chosen[set, try], given as −1, with the anchors to start from, and the `lowest` forecast."""
    anchors = len(forecasts.slack)
    terms = np.empty(forecasts.weights.shape[1])
    forecast = terms[:anchors]
    constants = forecasts.weights[-1]
    for data_set in range(len(data)):
        combine(data[data_set], forecasts.weights, terms)
        subtract(terms, -1.0, constants)
        for first in range(anchors, len(terms), anchors):
            along = terms[first : first + anchors]
            for anchor in range(anchors):
                forecast[anchor] -= along[anchor] ** 2
        lowest[data_set] = _choose(forecast, forecasts, chosen[data_set]) + dot(data[data_set], data[data_set])
