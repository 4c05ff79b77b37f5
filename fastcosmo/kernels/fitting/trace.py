"""Tracing a whole profile: the best fit, and nodes so placed that the cubic between them is accurate."""

import math

import numpy as np

from ...checks import Floats
from .curve import error_in_gap, locate
from .derivatives import CHI2, CONVERGED, POLISHED, Problem, copy, width_of
from .link import STOP, bare, inner
from .minimise import minimise
from .search import explore
from .sweeps import CEILING, improves, solve_at, sweep

MAX_NODES = 1000
MAX_MINIMA = 16

# The error allowed between nodes, as a share of 1 + Δχ². It moves the end of an interval by about 2e-5 σ.
_TOLERANCE = 2e-5
# No correlation that float64 can hold makes a profile this many times wider than the cost with the others held.
_FARTHEST = 1e8
_ROUNDS = 12
# Where this many fits have failed, more nodes would only fail too.
_MOST_FAILURES = 30

# The best fit's scanned value, its cost, and the width of its minimum.
Bottom = tuple[float, float, float]


@inner
def _insert(nodes: Floats, count: int, scan: int, state: Floats, apart: float) -> int:
    """Add `state` to the first `count` nodes, or let it replace a worse one within `apart`. Returns their number."""
    above = locate(nodes[:count, scan], state[scan])
    for j in range(max(above - 1, 0), min(above + 1, count)):
        if abs(nodes[j, scan] - state[scan]) <= apart:
            if not improves(nodes[j], state):
                copy(state, nodes[j])
            return count
    if count == len(nodes):
        return count
    for j in range(count, above, -1):
        copy(nodes[j - 1], nodes[j])
    copy(state, nodes[above])
    return count + 1


@inner
def _next_beyond(x: Floats, f: Floats, side: int, best: Bottom, bound: float, reach: float, stride: float) -> float:
    """Where the node beyond one end of the curve belongs, or NaN if it needs none.

    The curve must go at least to `reach`, in steps up to `stride`.
    """
    centre, floor, width = best
    end = len(x) - 1 if side > 0 else 0
    # A few steps through an undefined region find out whether it is only a hole.
    last = end
    while f[last] == math.inf and abs(last - end) < 4 and 0 <= last - side < len(x):
        last -= side
    climbing = f[last] - floor <= CEILING and abs(x[end] - centre) < _FARTHEST * width
    if x[end] == bound or not (climbing or side * (reach - x[end]) > 0):
        return math.nan
    step = width / 2
    if len(x) > 1:
        rise = abs(math.sqrt(abs(f[end] - floor)) - math.sqrt(abs(f[end - side] - floor)))
        step = abs(x[end] - x[end - side]) * (min(max(0.45 / rise, 0.5), 2.5) if climbing and rise < math.inf else 2.0)
    step = max(step if climbing else min(step, stride), 1e-12 * abs(x[end]))
    limit = bound if climbing else reach
    return limit if abs(limit - x[end]) < 1.3 * step else x[end] + side * step


@inner
def _is_coarse(x: Floats, f: Floats, above: int, floor: float, width: float) -> bool:
    """Whether the gap below node `above` should be halved."""
    rise, size = min(f[above - 1], f[above]) - floor, max(abs(x[above - 1]), abs(x[above]))
    if rise > CEILING or x[above] - x[above - 1] < max(1e-6 * min(width, size), 1e-14 * width, 1e-13 * size):
        return False
    if max(f[above - 1], f[above]) == math.inf:
        return True
    return error_in_gap(x, f, above) > _TOLERANCE * (1 + abs(rise)) + 1e-12 * abs(floor)


@inner
def _is_hopeless(nodes: Floats, floor: float) -> bool:
    failures = 0
    for j in range(len(nodes)):
        failures += nodes[j, CHI2] < floor + CEILING and not nodes[j, CONVERGED]
    return failures > _MOST_FAILURES or len(nodes) == MAX_NODES


@inner
def _grow(problem: Problem, nodes: Floats, count: int, best: Floats, low: float, high: float) -> int:
    """Extend the curve at both ends and halve its gaps until it needs no more. Returns the number of nodes."""
    link, box, free, _, spare = problem
    scan, state, floor = free[-1], spare[2], best[CHI2]
    width = width_of(best, box.shape[1], scan)
    bottom = best[scan], floor, width
    stride = (max(high, best[scan]) - min(low, best[scan])) / 16
    gap, settled = np.int64(1), 0
    while settled < count and not (link[STOP] or _is_hopeless(nodes[:count], floor)):
        x, f = nodes[:count, scan], nodes[:count, CHI2]
        value = math.nan
        for upper in range(2):
            if math.isnan(value):
                value = _next_beyond(x, f, 2 * upper - 1, bottom, box[upper, scan], high if upper else low, stride)
        while math.isnan(value) and settled < count:
            gap = gap if gap < count else np.int64(1)
            if gap < count and _is_coarse(x, f, gap, floor, width):
                value = (x[gap - 1] + x[gap]) / 2
                gap += 1
            gap, settled = gap + 1, settled + 1
        if math.isnan(value):
            break
        surprised = solve_at(problem, nodes[:count], floor, value, state)
        before, count, settled = count, _insert(nodes, count, scan, state, 0.0), 0
        if surprised and state[CHI2] < math.inf:
            sweep(problem, nodes[:count], state, -math.inf)
        if count == before:
            break
    return count


@bare
def trace(
    problem: Problem, seeds: Floats, restarts: int, low: float, high: float, nodes: Floats, found: Floats, best: Floats
) -> int:
    """Fill `nodes` and `best`, and return the number of nodes: negated if they fall short, 0 if the start is undefined.

    The first row of `seeds` holds the user's start, and any others points that an earlier trace missed. The curve goes
    past CEILING on both sides, and covers `low` to `high`. `found` is scratch for MAX_MINIMA states.
    """
    _, box, free, _, spare = problem
    n, scan, state, everything = box.shape[1], free[-1], spare[3], len(free)
    best[:] = 0.0
    copy(seeds[0], best)
    minimise(problem, best, everything)
    minima = explore(problem, everything, best, seeds[0], restarts, found) if best[CHI2] < math.inf else 0
    if not minima:
        return 0
    for j in range(minima):
        if improves(found[j], best):
            copy(found[j], best)
    apart = 1e-4 * width_of(best, n, scan)
    count = _insert(nodes, np.int64(0), scan, best, apart)
    for j in range(minima + len(seeds) - 1):
        if j < minima:
            copy(found[j], state)
        else:
            state[:] = 0.0
            copy(seeds[j - minima + 1], state)
            minimise(problem, state, everything - 1)
        count = _grow(problem, nodes, count, best, low, high)
        if state[scan] != best[scan] or state[CHI2] != best[CHI2]:
            if state[CHI2] < best[CHI2] + CEILING:
                count = _insert(nodes, count, scan, state, apart)
            sweep(problem, nodes[:count], state, best[CHI2] + CEILING)

    for turn in range(_ROUNDS):
        count = _grow(problem, nodes, count, best, low, high)
        changed = False
        # The sweep back: from a cold start at each end, and from any other valley that is there.
        for side in range(2 if turn == 0 and everything > 1 else 0):
            end = side * (count - 1)
            while nodes[end, CHI2] == math.inf:
                end += 1 - 2 * side
            for j in range(1, explore(problem, everything - 1, nodes[end], seeds[0], np.int64(0), found)):
                if improves(found[j], nodes[end]):
                    copy(found[j], nodes[end])
                sweep(problem, nodes[:count], found[j], math.inf)
                changed = True
        # Every dip of the curve is followed to its bottom, which may be the true best fit.
        for j in range(count - 1, -1, -1):
            f = nodes[j, CHI2]
            left, right = nodes[max(j - 1, 0), CHI2], nodes[min(j + 1, count - 1), CHI2]
            dip = f <= min(left, right) and f + 1e-4 < max(left, right) and not nodes[j, POLISHED]
            if dip or improves(nodes[j], best):
                nodes[j, POLISHED] = 1
                copy(nodes[j], state)
                minimise(problem, state, everything)
                if improves(state, best):
                    copy(state, best)
                    apart, changed = 1e-4 * width_of(best, n, scan), True
                if state[CHI2] < min(f - 1e-6, best[CHI2] + CEILING) and turn < _ROUNDS - 1:
                    count, changed = _insert(nodes, count, scan, state, apart), True
        if _is_hopeless(nodes[:count], best[CHI2]):
            break
        if not changed:
            return count
    return -count
