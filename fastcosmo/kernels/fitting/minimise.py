"""A bounded quasi-Newton minimiser that needs neither gradient nor step size, and restarts from an earlier Hessian.

Everything is measured in units of the cost, −2 ln L, so the parameters' own scales never enter.
"""

import functools
import math

import numpy as np
from numba import types
from numba.extending import is_jitted, overload

from ...checks import Floats
from ..elementary import factorise, solve_lower, solve_upper
from .derivatives import (
    CHI2,
    CONVERGED,
    CURVATURE,
    GRADIENT,
    HIGH,
    INDEX,
    LAST_GRADIENT,
    LOW,
    MATRIX,
    MOVE,
    MOVING,
    ORIGIN,
    POLISHED,
    SCALE,
    TARGET,
    VECTOR,
    Problem,
    differentiate,
    is_smooth,
    measure_hessian,
    update_hessian,
)
from .link import MINIMISER, SLACK, address_of, bare, evaluate, inner, jump

# Costs that differ by less than this are the same minimum.
SAME = 1e-6

# A fit has converged when a Newton step would gain less than this.
_TOLERANCE = 1e-8
_ITERATIONS = 1000
# A fit that gains less than 0.001 in this many steps is crawling along a kink, or through noise.
_PATIENCE = 30
# A Hessian of unit diagonal that needs more than this added is truly indefinite, and not just rounded.
_INDEFINITE = 1e-4

_ROW, _TABLE = types.float64[::1], types.float64[:, ::1]
PROBLEM_TYPE = types.Tuple((_ROW, _TABLE, types.int64[::1], _TABLE, _TABLE))


@inner
def _factorise(problem: Problem, state: Floats, m: int) -> tuple[int, float]:
    """Factorise the scaled Hessian of the MOVING parameters. Returns their number, and the ridge that it needed."""
    _, box, free, work, _ = problem
    n, matrix, size = box.shape[1], work[MATRIX:], 0
    for k in range(m):
        if work[MOVING, k]:
            work[INDEX, size] = k
            size += 1
    ridge, doubled = 1e-13, True
    while ridge < 1e30:
        for a in range(size):
            k = int(work[INDEX, a])
            for b in range(a + 1):
                q = int(work[INDEX, b])
                matrix[a, b] = state[2 * n + free[k] * n + free[q]] * work[SCALE, k] * work[SCALE, q]
            matrix[a, a] += ridge
        if not math.isfinite(factorise(matrix, size)):
            ridge, doubled = ridge * (100 if ridge < _INDEFINITE else 3), False
        elif doubled:
            break
        else:  # A ridge that only just suffices would give a huge step.
            ridge, doubled = 2 * ridge, True
    return size, ridge


@inner
def _aim(problem: Problem, state: Floats, m: int) -> tuple[float, float, float]:
    """Set TARGET by Newton's step, holding each parameter as it meets a bound.

    Returns the gain that it expects, the ridge, and the least pivot, which is small in a narrow valley.
    """
    _, _, free, work, _ = problem
    matrix, vector = work[MATRIX:], work[VECTOR]
    for k in range(m):
        x, slope = state[free[k]], work[GRADIENT, k]
        work[ORIGIN, k] = work[TARGET, k] = x
        held = (x <= work[LOW, k] and slope > 0) or (x >= work[HIGH, k] and slope < 0)
        work[MOVING, k] = work[SCALE, k] > 0 and not held
    gain, left, worst, pivot = 0.0, 1.0, 0.0, 1.0
    for _stage in range(m):
        size, ridge = _factorise(problem, state, m)
        worst = max(worst, ridge)
        for a in range(size):
            k = int(work[INDEX, a])
            vector[a] = -left * work[GRADIENT, k] * work[SCALE, k]
            pivot = min(pivot, matrix[a, a] ** 2)
        solve_lower(matrix, vector, size)
        decrement = 0.0
        for a in range(size):
            decrement += vector[a] ** 2
        solve_upper(matrix, vector, size)
        share, blocked, edge = 1.0, -1, 0.0
        for a in range(size):
            k = int(work[INDEX, a])
            vector[a] *= work[SCALE, k]
            bound = work[HIGH, k] if vector[a] > 0 else work[LOW, k]
            if abs(bound - work[TARGET, k]) < share * abs(vector[a]):
                share, blocked, edge = abs((bound - work[TARGET, k]) / vector[a]), k, bound
        for a in range(size):
            work[TARGET, int(work[INDEX, a])] += share * vector[a]
        gain += share * (1 - share / 2) * decrement
        if blocked < 0:
            break
        work[TARGET, blocked], work[MOVING, blocked] = edge, 0
        left *= 1 - share
    return gain, worst, pivot


@inner
def _place(problem: Problem, state: Floats, m: int, share: float) -> None:
    """Put the parameters at a share of the way from ORIGIN to TARGET, within the bounds."""
    _, box, free, work, _ = problem
    for k in range(m):
        i = free[k]
        x = work[TARGET, k] if share == 1 else work[ORIGIN, k] + share * (work[TARGET, k] - work[ORIGIN, k])
        state[i] = min(max(x, box[0, i]), box[1, i]) if math.isfinite(x) else work[ORIGIN, k]
        work[MOVE, k] = state[i] - work[ORIGIN, k]


@inner
def _descend(problem: Problem, state: Floats, m: int, gain: float, attempts: int) -> bool:
    """Search the line towards TARGET. False, with the state as it was, if nothing on it is lower."""
    link, box, free, work, _ = problem
    f, share = state[CHI2], 1.0
    for k in range(m):  # Where the cost is straight, Newton's step has no length of its own.
        share = min(share, 1e6 * state[box.shape[1] + free[k]] / (abs(work[TARGET, k] - work[ORIGIN, k]) + 1e-300))
    for attempt in range(attempts):
        _place(problem, state, m, share)
        value = evaluate(link, state)
        if value < f - 1e-4 * share * gain:
            if attempt == 0 and attempts > 1 and f - value > 1.2 * gain:
                for _doubling in range(30):
                    _place(problem, state, m, 2 * share)
                    further = evaluate(link, state)
                    if not further < value:
                        break
                    share, value = 2 * share, further
                _place(problem, state, m, share)
            state[CHI2] = value
            return True
        # The minimum of the parabola through what is known, within limits.
        share *= min(max(gain * share / (value - f + 2 * gain * share), 0.1), 0.5) if value < math.inf else 0.5
    _place(problem, state, m, 0.0)
    return False


@inner
def _escape(problem: Problem, state: Floats, m: int) -> bool:
    """Search along the softest direction, where a saddle or a long valley hides from the gradient."""
    link, _, free, work, _ = problem
    matrix, vector = work[MATRIX:], work[VECTOR]
    size, _ = _factorise(problem, state, m)
    for a in range(size):
        vector[a] = 1 / (a + math.pi)
    for _iteration in range(12):  # Inverse iteration.
        solve_lower(matrix, vector, size)
        solve_upper(matrix, vector, size)
        largest = 0.0
        for a in range(size):
            largest = max(largest, abs(vector[a]))
        for a in range(size):
            vector[a] /= largest
    for k in range(m):
        work[ORIGIN, k] = work[TARGET, k] = state[free[k]]
    for a in range(size):
        work[TARGET, int(work[INDEX, a])] += vector[a] * work[SCALE, int(work[INDEX, a])]
    f = state[CHI2]
    lowest, best = f - SAME - 1e-12 * abs(f), 0.0
    for side in range(2):
        share = 0.03 - 0.06 * side
        while abs(share) < 1e5:
            _place(problem, state, m, share)
            value = evaluate(link, state)
            if value < lowest:
                lowest, best = value, share
            if value > f + 0.1:
                break
            share *= 3
    _place(problem, state, m, best)
    if best:
        state[CHI2] = lowest
    return best != 0


@bare
def _minimise(problem: Problem, state: Floats, m: int) -> float:
    link, box, free, work, _ = problem
    n = box.shape[1]
    first = state[CHI2] = evaluate(link, state)
    state[POLISHED] = m == len(free)
    state[CONVERGED] = m == 0 and first < math.inf
    if m == 0 or first == math.inf:
        return first
    age, stepped, moved, doubted = 0, False, True, False
    earlier = math.inf
    for iteration in range(_ITERATIONS):
        if iteration % _PATIENCE == 0:
            if earlier - state[CHI2] < 1e-3:
                break
            earlier = state[CHI2]
        if moved:
            differentiate(problem, state, m)
        # A Hessian of two parameters costs less than a gradient. A larger one is kept for as long as it looks right.
        fresh = doubted or m <= 2 or age > m + 2 or (stepped and not update_hessian(problem, state, m))
        for k in range(m):
            if math.isnan(work[GRADIENT, k]):
                return first
            kept, measured = state[2 * n + free[k] * (n + 1)], work[CURVATURE, k]
            fresh |= abs(kept - measured) * work[SCALE, k] ** 2 > 0.5
        if fresh:
            measure_hessian(problem, state, m)
            age = 0
        gain, ridge, pivot = _aim(problem, state, m)
        tolerance = _TOLERANCE + link[SLACK] + 1e-14 * abs(state[CHI2])
        # An old Hessian can understate the gain, by as much as the valley is narrow.
        trusted = fresh or (age <= 3 and ridge < _INDEFINITE and gain < tolerance * 100 * pivot)
        stepped = moved = doubted = False
        if not gain < tolerance and (fresh or ridge < _INDEFINITE):
            for k in range(m):
                work[LAST_GRADIENT, k] = work[GRADIENT, k]
            stepped = moved = _descend(problem, state, m, gain, 60 if gain > SAME else 4)
            age += 1
            if moved:
                continue
            trusted = fresh
        if not trusted:
            doubted = True
        elif fresh and (ridge > _INDEFINITE or pivot < 1e-6) and _escape(problem, state, m):
            moved = doubted = True
        else:
            # Rounding, or a jump in the curvature, stalls a fit just short of the tolerance. A kink stalls it anywhere.
            close = gain < 1e-4 + 100 * tolerance
            state[CONVERGED] = gain < tolerance or (close and (m == 1 or is_smooth(problem, state, m)))
            for k in range(m):  # A fit that is held by an undefined region has failed.
                wall = LOW if work[GRADIENT, k] > 0 else HIGH
                if work[wall, k] != box[wall - LOW, free[k]] and abs(work[GRADIENT, k]) * work[SCALE, k] > 1e-3:
                    state[CONVERGED] = 0
            if 1e-12 < gain < tolerance and ridge < _INDEFINITE and pivot >= 1e-6:
                _descend(problem, state, m, gain, np.int64(1))
            break
    return first


def minimise(problem: Problem, state: Floats, m: int) -> float:
    """Minimise over the first `m` free parameters, in place. Returns the cost at the start.

    Kernels reach it by the address in the link. Numba would otherwise optimise it anew inside each of them.
    """
    return _minimise(problem, state, m)


@overload(minimise, inline="always")
def _compiled_minimise(problem, state, m):  # type: ignore[no-untyped-def]
    return lambda problem, state, m: jump(problem[0][MINIMISER], (problem, state, np.int64(m)))


@functools.cache
def minimiser_address() -> int:
    """What a link holds at MINIMISER."""
    return address_of(_minimise, types.float64(PROBLEM_TYPE, _ROW, types.int64)) if is_jitted(_minimise) else 0
