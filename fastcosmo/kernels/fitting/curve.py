"""A profile between its nodes: the cubic through the four nearest at which the cost is defined."""

import math

import numpy as np

from ...checks import Floats
from ..jit import inline, kernel
from .link import bare, inner


@inline
def locate(x: Floats, value: float) -> int:
    """The number of the ascending `x` that are below `value`."""
    low, high = 0, len(x)
    while low < high:
        middle = (low + high) // 2
        if x[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def stencil(f: Floats, above: int) -> tuple[int, int]:
    """The range of up to four finite nodes in a row that are nearest to the gap below node `above`."""
    first = stop = above
    for _ in range(4):
        if stop - first < 4 and first > 0 and f[first - 1] < math.inf:
            first -= 1
        if stop - first < 4 and stop < len(f) and f[stop] < math.inf:
            stop += 1
    return first, stop


@inline
def weight(x: Floats, first: int, stop: int, j: int, value: float) -> float:
    """Node j's weight at `value` in the polynomial through the nodes from `first` to `stop`."""
    product = 1.0
    for k in range(first, stop):
        if k != j:
            product *= (value - x[k]) / (x[j] - x[k])
    return product


@inner
def value_at(x: Floats, f: Floats, value: float) -> float:
    """The curve at `value`, or +inf beyond its ends and next to an undefined node."""
    above = locate(x, value)
    if above < len(x) and x[above] == value:
        return f[above]
    first, stop = stencil(f, above)
    if not first < above < stop:
        return math.inf
    total = 0.0
    for j in range(first, stop):
        total += weight(x, first, stop, j, value) * f[j]
    return total


@bare
def interpolate(x: Floats, f: Floats, values: Floats, out: Floats) -> None:
    for i in range(len(values)):
        out[i] = value_at(x, f, values[i])


@inner
def error_in_gap(x: Floats, f: Floats, above: int) -> float:
    """How far the cubic may be off in the middle of a gap between finite nodes, from the next node on either side."""
    first, stop = stencil(f, above)
    middle, unit = (x[above - 1] + x[above]) / 2, 1 / (x[above] - x[above - 1])
    reach, worst = 1.0, -1.0
    for j in range(first, stop):
        reach *= (middle - x[j]) * unit
    for start in range(max(first - 1, 0), min(first, len(x) - 5) + 1 if stop - first == 4 else 0):
        difference = 0.0  # The fourth divided difference, in units of the gap.
        for j in range(5):
            product = 1.0
            for k in range(5):
                product *= (x[start + j] - x[start + k]) * unit if k != j else 1.0
            difference += (f[start + j] - f[above]) / product
        if math.isfinite(difference):
            worst = max(worst, abs(difference * reach))
    return worst if worst >= 0 else math.inf


@kernel
def roots(x: Floats, f: Floats, points: Floats, limits: Floats) -> Floats:
    """The ends, in pairs, of the stretches where the curve is at most a limit that is linear between `points`."""
    ends, count, inside = np.empty(len(points) + 1), 0, False
    for i in range(len(points)):
        if (value_at(x, f, points[i]) <= limits[i]) == inside:
            continue
        inside = not inside
        ends[count] = points[i]
        if i:
            accepted, rejected = (1.0, 0.0) if inside else (0.0, 1.0)
            ends[count] = points[i] if inside else points[i - 1]
            for _ in range(30):
                share = (accepted + rejected) / 2
                point = points[i - 1] + share * (points[i] - points[i - 1])
                if value_at(x, f, point) <= limits[i - 1] + share * (limits[i] - limits[i - 1]):
                    accepted, ends[count] = share, point
                else:
                    rejected = share
        count += 1
    if inside:
        ends[count] = points[-1]
        count += 1
    return ends[:count]
