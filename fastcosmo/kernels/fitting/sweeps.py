"""Warm-started fits along a scanned parameter. `nodes` are states in ascending order of it."""

import math

from ...checks import Floats
from .curve import locate, stencil, value_at, weight
from .derivatives import CHI2, CONVERGED, Problem, copy
from .link import bare, inner
from .minimise import SAME, minimise

# How far above the best fit a profile is followed, in −2 ln L. It is 5.5σ.
CEILING = 30.25


@inner
def improves(new: Floats, old: Floats) -> bool:
    """Whether a state is lower than another, or is as low and has converged where the other has not."""
    margin = SAME + 1e-12 * abs(new[CHI2])
    return new[CHI2] < old[CHI2] - margin or (new[CHI2] < old[CHI2] + margin and new[CONVERGED] > old[CONVERGED])


@inner
def solve_at(problem: Problem, nodes: Floats, floor: float, value: float, out: Floats) -> bool:
    """Fit with the scanned parameter at `value`, from what the nodes predict. `floor` is the best fit's cost.

    A poor prediction may lie between two valleys, so then the fit is repeated from each neighbour. Returns whether so.
    """
    _, box, free, _, spare = problem
    scan, m = free[-1], len(free) - 1
    x, f = nodes[:, scan], nodes[:, CHI2]
    above = locate(x, value)
    first, stop = stencil(f, above)
    nearest, distance = 0, math.inf
    for j in range(first, stop) if first < stop else range(len(x)):
        if f[j] < math.inf and abs(x[j] - value) < distance:
            nearest, distance = j, abs(x[j] - value)
    copy(nodes[nearest], out)
    out[scan] = value
    # Offsets from the nearest node leave a parameter that sits on a bound exactly there.
    for j in range(first, stop if m else first):
        share = weight(x, first, stop, j, value)
        for k in range(m):
            out[free[k]] += share * (nodes[j, free[k]] - nodes[nearest, free[k]])
    for k in range(m):
        out[free[k]] = min(max(out[free[k]], box[0, free[k]]), box[1, free[k]])
    predicted = minimise(problem, out, m)
    if m == 0 or (out[CONVERGED] and predicted - out[CHI2] < 0.01 * (1 + abs(out[CHI2] - floor))):
        return False
    trial = spare[1]
    for j in range(max(above - 1, 0), min(above + 1, len(x))):
        if f[j] < math.inf:
            copy(nodes[j], trial)
            trial[scan] = value
            minimise(problem, trial, m)
            if improves(trial, out):
                copy(trial, out)
    return True


@inner
def sweep(problem: Problem, nodes: Floats, seed: Floats, top: float) -> None:
    """Follow the valley of `seed` both ways through the nodes, and lower those that it beats.

    It stops where it has joined their own valley, or where it is beaten and its cost is above `top`.
    """
    _, _, free, _, spare = problem
    scan, carried = free[-1], spare[1]
    above = locate(nodes[:, scan], seed[scan])
    for direction in range(-1, 2, 2):
        copy(seed, carried)
        j = above - 1 if direction < 0 else above + (above < len(nodes) and nodes[above, scan] == seed[scan])
        while 0 <= j < len(nodes):
            carried[scan] = nodes[j, scan]
            minimise(problem, carried, len(free) - 1)
            if improves(carried, nodes[j]):
                copy(carried, nodes[j])
            elif carried[CHI2] > top or not improves(nodes[j], carried):
                break
            j += direction


@bare
def fit_grid(problem: Problem, nodes: Floats, floor: float, grid: Floats, out: Floats) -> int:
    """Fill out[point] with the parameters, whether the point undercuts the nodes' curve, the cost, and convergence.

    Returns how many points undercut the curve where it matters. Each point starts from the nodes alone.
    """
    _, box, free, _, spare = problem
    n, state, undercuts = box.shape[1], spare[0], 0
    for point in range(len(grid)):
        solve_at(problem, nodes, floor, grid[point], state)
        copy(state[:n], out[point])
        rise = state[CHI2] - floor
        out[point, CHI2], out[point, CONVERGED] = rise, state[CONVERGED]
        lower = rise < -10 * SAME - 1e-12 * abs(floor)
        if rise < CEILING - 1:
            lower |= state[CHI2] < value_at(nodes[:, free[-1]], nodes[:, CHI2], grid[point]) - 1e-3 * (1 + abs(rise))
        out[point, n] = lower
        undercuts += lower
    return undercuts


@bare
def fit_line(problem: Problem, seed: Floats, values: Floats, out: Floats) -> None:
    """With two parameters held, sweep the first of them through the ascending `values`, outwards from `seed`.

    Rows of `out` are as in `fit_grid`, with the cost itself. They change only where this sweep beats them.
    """
    _, box, free, _, spare = problem
    n, axis, state = box.shape[1], free[-2], spare[0]
    above = locate(values, seed[axis])
    for direction in range(-1, 2, 2):
        copy(seed, spare[1])
        for j in range(above - (direction < 0), -1 if direction < 0 else len(values), direction):
            copy(spare[1], state)
            state[axis] = values[j]
            minimise(problem, state, len(free) - 2)
            if state[CHI2] < math.inf:
                copy(state, spare[1])
            if improves(state, out[j]):
                copy(state[:n], out[j])
                out[j, CHI2], out[j, CONVERGED] = state[CHI2], state[CONVERGED]
