"""Looking for other minima than the one that a fit has found."""

import math

import numpy as np

from ...checks import Floats
from .derivatives import CHI2, TARGET, Problem, copy, width_of
from .link import LENIENT, evaluate, inner
from .minimise import SAME, minimise

_RAY_POINTS = 14
# A cost that has shown a second minimum, no more than _RIVAL above the first, may have many. It gets more restarts.
_RIVAL = 100.0
_PERSISTENCE = 10


@inner
def _keep(problem: Problem, m: int, found: Floats, count: int) -> int:
    """Fit the first spare state, and add it to `found` if it is new there. Returns their number."""
    n, trial = problem[1].shape[1], problem[4][0]
    for i in range(n, len(trial)):  # Steps and curvatures from elsewhere would mislead.
        trial[i] = 0.0
    minimise(problem, trial, m)
    worst = 0
    for j in range(count):
        # An exact tie is a symmetry, such as a sign or a period, and the copy that was found first stands for it.
        if abs(found[j, CHI2] - trial[CHI2]) <= 10 * SAME + 1e-12 * abs(found[j, CHI2]):
            return count
        if found[j, CHI2] > found[worst, CHI2]:
            worst = j
    if count < len(found) and trial[CHI2] < math.inf:
        copy(trial, found[count])
        return count + 1
    if trial[CHI2] < found[worst, CHI2]:
        copy(trial, found[worst])
    return count


@inner
def _dips(problem: Problem, m: int, centre: Floats) -> bool:
    """Whether the cost falls again on the ray from `centre` to TARGET. The first spare state is left in the dip."""
    link, box, free, work, spare = problem
    trial = spare[0]
    for i in range(box.shape[1]):
        trial[i] = centre[i]
    previous, lowest, best = centre[CHI2], math.inf, 0.0
    for point in range(1, _RAY_POINTS + 2):
        share = (point / _RAY_POINTS) ** 2 if point <= _RAY_POINTS else best
        for k in range(m):
            i = free[k]
            trial[i] = min(max(centre[i] + share * (work[TARGET, k] - centre[i]), box[0, i]), box[1, i])
        if point <= _RAY_POINTS:
            value = evaluate(link, trial)
            if value < lowest and value + 1e-3 + 1e-6 * abs(value) < previous:
                lowest, best = value, share
            previous = value
    return best > 0


@inner
def explore(problem: Problem, m: int, centre: Floats, start: Floats, restarts: int, found: Floats) -> int:
    """Fill `found` with `centre`, a minimum over the first `m` free parameters, and with others. Returns their number.

    Fits start from the user's `start`, from `restarts` scattered points, and from every dip on rays from the centre.
    These points are guesses of our own, so a cost that raises at one is stepped around.
    """
    link, box, free, work, spare = problem
    n, trial, count = box.shape[1], spare[0], np.int64(1)
    copy(centre, found[0])
    link[LENIENT] = 1
    if 0 < m < len(free):
        copy(centre, trial)
        for k in range(m):
            trial[free[k]] = start[free[k]]
        count = _keep(problem, m, found, count)
    random = 1
    for ray in range(4 * m + _PERSISTENCE * restarts):
        if ray == 4 * m + restarts:
            rivals = 0
            for j in range(count):
                rivals += found[j, CHI2] < centre[CHI2] + _RIVAL
            if rivals < 2:
                break
        length = 0.0
        for k in range(m):
            i = free[k]
            size = max(abs(centre[i]), abs(start[i]), 3 * width_of(centre, n, i))
            low, high = box[0, i], box[1, i]
            work[TARGET, k] = centre[i]
            if ray >= 4 * m:
                if high - low == math.inf:
                    low, high = max(low, centre[i] - 3 * size), min(high, centre[i] + 3 * size)
                random = random * 48271 % 2147483647
                work[TARGET, k] = low + (high - low) * (random * 0.6180339887498949 % 1)
            elif ray // 4 == k:  # Along each axis both ways: nearby, and then up to a bound that is farther.
                bound = high if ray % 2 else low
                near = min(max(centre[i] + (8 if ray % 2 else -8) * size, low), high)
                work[TARGET, k] = (
                    near if ray % 4 < 2 else bound if near != bound and math.isfinite(bound) else centre[i]
                )
            length += abs(work[TARGET, k] - centre[i])
        if length > 0 and _dips(problem, m, centre):
            count = _keep(problem, m, found, count)
        elif ray >= 4 * m:
            for k in range(m):
                trial[free[k]] = work[TARGET, k]
            count = _keep(problem, m, found, count)
    link[LENIENT] = 0
    return int(count)
