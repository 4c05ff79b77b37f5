"""Finite differences that choose their own steps, and the layout that the fitting kernels share.

A state is one row: n parameters, their n steps, the n × n Hessian, and the three values named below. A problem is the
tuple (link, box, free, work, spare): `box` holds the lower and upper bounds, `free` the indices of the parameters that
may move, with the scanned ones last, and the rest is scratch. A fit moves the first `m` of `free`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats
from .link import bare, evaluate, inner

Problem = tuple[Floats, Floats, NDArray[np.int64], Floats, Floats]

# Whether the state is a minimum over all free parameters; its cost; whether its fit converged.
POLISHED, CHI2, CONVERGED = -3, -2, -1
# Rows of `work`, with one column for each free parameter. A square matrix follows them.
GRADIENT, CURVATURE, SCALE, LOW, HIGH, OFFSET_A, OFFSET_B, RISE_A, RISE_B = range(9)
LAST_GRADIENT, ORIGIN, TARGET, MOVE, MOVING, INDEX, VECTOR, MATRIX = range(9, 17)
SPARE_STATES = 4

# The second difference that a step aims for. It is some 0.002σ wide: far above rounding, far below the cubic term.
_RISE = 1e-5


def blank_states(count: int, size: int) -> Floats:
    """Room for `count` states of `size` parameters."""
    return np.empty((count, size * (size + 2) + 3))


@inner
def copy(source: Floats, destination: Floats) -> None:
    for i in range(len(source)):
        destination[i] = source[i]


@bare
def width_of(state: Floats, n: int, i: int) -> float:
    """Roughly how far parameter i moves, with the others held, to raise the cost by 1."""
    curvature, step = state[2 * n + i * n + i], state[n + i]
    return min(300 * step, math.sqrt(2 / curvature)) if curvature > 0 else 300 * step


@inner
def differentiate(problem: Problem, state: Floats, m: int) -> None:
    """Fill in the gradient and the curvatures at `state`, and adapt its steps.

    SCALE is 1/√curvature, or 0 for a parameter that has no effect. LOW and HIGH are the bounds, drawn in to the point
    itself on a side where the cost is undefined.
    """
    link, box, free, work, _ = problem
    n, f = box.shape[1], state[CHI2]
    goal = _RISE + 1e-10 * abs(f)
    for k in range(m):
        i = free[k]
        x = state[i]
        guess = 1e-3 * abs(x) if abs(x) > 1e-200 else 1e-3
        h = state[n + i] if state[n + i] > 0 else guess
        # The step is bracketed, so that a cost that is far from a parabola cannot make it swing for ever.
        least, most = max(1e-14 * abs(x), 1e-150), min((box[1, i] - box[0, i]) / 4, 1e30 * max(1.0, abs(x)))
        a = b = rise_a = rise_b = slope = curvature = size = low = high = 0.0
        for _attempt in range(100):
            h = min(max(h, least), most)
            low, high = box[0, i], box[1, i]
            for _side in range(2):
                a = h if x + h <= high else -h
                b = -a if low <= x - a <= high else 2 * a
                rise_a = rise_b = math.inf
                if low <= x + b <= high and low <= x + a <= high:
                    state[i] = x + a
                    a, rise_a = state[i] - x, evaluate(link, state) - f
                    state[i] = x + b
                    b, rise_b = state[i] - x, evaluate(link, state) - f
                if a * b > 0 or (rise_a < math.inf) == (rise_b < math.inf):
                    break
                if (a if rise_a == math.inf else b) > 0:
                    high = x
                else:
                    low = x
            curvature = 2 * (rise_a / a - rise_b / b) / (a - b)
            slope = rise_a / a - curvature * a / 2
            # The second term holds the step where the cost is straight.
            size = max(abs(curvature) * h * h, (slope * h) ** 2 / (100 * (1 + abs(f))))
            if not (abs(curvature) < math.inf and abs(slope) < math.inf):
                size = math.inf
            if goal / 10 < size < goal * 10 or most < 2 * least:
                break
            if size > goal:
                most = h / 1.5
            else:
                least = h * 1.5
            if most < least:
                break
            wanted = h * min(max(math.sqrt(goal / size), 1e-2), 1e3)
            h = wanted if least <= wanted <= most or most < 4 * least else math.sqrt(least) * math.sqrt(most)
        state[i] = x
        usable = 0 < size < math.inf
        state[n + i] = h if usable else min(guess, (box[1, i] - box[0, i]) / 4)
        work[GRADIENT, k] = slope if usable else 0.0 if size == 0 else math.nan
        work[CURVATURE, k] = curvature if usable else 0.0
        work[SCALE, k] = h / math.sqrt(max(abs(curvature) * h * h, 1e-3 * size)) if usable else 0.0
        work[LOW, k], work[HIGH, k] = low, high
        work[OFFSET_A, k], work[OFFSET_B, k], work[RISE_A, k], work[RISE_B, k] = a, b, rise_a, rise_b


@inner
def is_smooth(problem: Problem, state: Floats, m: int) -> bool:
    """Just after `differentiate`: whether eight times the steps show the same curvatures, as no kink or noise would."""
    link, box, free, work, _ = problem
    for k in range(m):
        i = free[k]
        x, h = state[i], 8 * work[OFFSET_A, k]
        if work[CURVATURE, k] > 0 and box[0, i] <= x - abs(h) and x + abs(h) <= box[1, i]:
            second = -2 * state[CHI2]
            for side in range(-1, 2, 2):
                state[i] = x + side * h
                second += evaluate(link, state)
            state[i] = x
            if second < 0.3 * work[CURVATURE, k] * h * h:
                return False
    return True


@inner
def measure_hessian(problem: Problem, state: Floats, m: int) -> None:
    """Store the Hessian in `state`, just after `differentiate`, whose points it reuses."""
    link, box, free, work, _ = problem
    n = box.shape[1]
    for k in range(m):
        i = free[k]
        state[2 * n + i * n + i] = work[CURVATURE, k]
        for q in range(k):
            j = free[q]
            x, y = state[i], state[j]
            total, terms = 0.0, 0
            for side in range(2 if work[SCALE, k] > 0 and work[SCALE, q] > 0 else 0):
                dx, dy = work[OFFSET_A + side, k], work[OFFSET_A + side, q]
                state[i], state[j] = x + dx, y + dy
                rise = evaluate(link, state) - state[CHI2]
                mixed = (rise - work[RISE_A + side, k] - work[RISE_A + side, q]) / dx / dy
                if abs(mixed) < math.inf:
                    total, terms = total + mixed, terms + 1
            state[i], state[j] = x, y
            state[2 * n + i * n + j] = state[2 * n + j * n + i] = total / max(terms, 1)


@inner
def update_hessian(problem: Problem, state: Floats, m: int) -> bool:
    """The BFGS update for the last MOVE. False, with nothing changed, if the cost was not convex along it."""
    _, box, free, work, _ = problem
    n = box.shape[1]
    expected = seen = 0.0
    for k in range(m):
        change = 0.0
        for q in range(m):
            change += state[2 * n + free[k] * n + free[q]] * work[MOVE, q]
        work[VECTOR, k] = change
        expected += change * work[MOVE, k]
        seen += (work[GRADIENT, k] - work[LAST_GRADIENT, k]) * work[MOVE, k]
    if not (expected > 0 and seen > 0):
        return False
    for k in range(m):
        gained, lost = (work[GRADIENT, k] - work[LAST_GRADIENT, k]) / seen, work[VECTOR, k] / expected
        for q in range(m):
            change = gained * (work[GRADIENT, q] - work[LAST_GRADIENT, q]) - lost * work[VECTOR, q]
            state[2 * n + free[k] * n + free[q]] += change
    return True
