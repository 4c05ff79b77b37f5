"""Running the profile kernels for one scanned parameter."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..checks import Floats
from ..errors import ConvergenceWarning, InputError
from ..kernels.fitting.derivatives import CHI2, CONVERGED, blank_states, width_of
from ..kernels.fitting.sweeps import fit_grid
from ..kernels.fitting.trace import MAX_MINIMA, MAX_NODES, trace
from ..kernels.pool import run_chunks
from ..progress import progress_bar
from .intervals import Curve
from .objective import Objective

GRID_POINTS = 201
_GRID_DELTA_CHI2 = 10.0


class Minimum(NamedTuple):
    params: Floats
    chi2: float
    converged: bool


@dataclass(frozen=True)
class Scan:
    """The states of the best fit and at the `nodes` of the curve, and `fits` as `fit_grid` leaves them."""

    free: list[int]
    state: Floats
    nodes: Floats
    curve: Curve
    grid: Floats
    fits: Floats

    @property
    def best(self) -> Minimum:
        return Minimum(self.state[: self.params.shape[1]], float(self.state[CHI2]), bool(self.state[CONVERGED]))

    @property
    def params(self) -> Floats:
        return self.fits[:, :-3]

    @property
    def delta_chi2(self) -> Floats:
        return self.fits[:, CHI2]

    @property
    def converged(self) -> Floats:
        return self.fits[:, CONVERGED]


def scan_parameter(
    objective: Objective,
    name: str,
    grid: Floats | None,
    restarts: int,
    progress: bool = False,
    hints: Floats | None = None,
    fit: bool = True,
) -> Scan:
    """Trace the profile of `name`, and fit each point of the grid. `hints` are rows of parameters worth a look.

    Without `fit`, the grid's rows get the best fit's nuisance parameters, and their costs are left to the caller.
    """
    parameters = objective.parameters
    free = parameters.free(name)
    low, high = parameters.box[:, free[-1]].tolist()
    if high - low == math.inf:
        low, high = (math.inf, -math.inf) if grid is None or not fit else (float(grid.min()), float(grid.max()))

    def work() -> Scan:
        seeds = parameters.start[None] if hints is None else np.vstack([parameters.start, hints])
        for _ in range(4):
            best, nodes, curve = _trace(objective, free, seeds, restarts, low, high)
            points = np.linspace(*curve.span(_GRID_DELTA_CHI2), GRID_POINTS) if grid is None else grid
            fits = np.empty((len(points), len(parameters.names) + 3))
            if not fit:
                fits[:], fits[:, free[-1]] = best[: fits.shape[1]], points
            if not (fit and _fit_grid(objective, free, best, nodes, points, fits, progress)):
                return Scan(free, best, nodes, curve, points, fits)
            # The grid has found a dip between the nodes, so the curve must be traced through it.
            missed = fits[fits[:, len(parameters.names)] > 0]
            seeds = np.vstack([seeds, missed[np.argsort(missed[:, CHI2])[:MAX_MINIMA], : len(parameters.names)]])
        return Scan(free, best, nodes, replace(curve, sound=False), points, fits)

    count = 100 + 10 * restarts + (GRID_POINTS if grid is None else len(grid))
    scan = objective.run(work, count * objective.calls_per_fit(free) + 200 * len(free))
    if not scan.curve.sound:
        fault = "has a curve too rough to trace" if scan.best.converged else "has a best fit that did not converge"
        where = parameters.describe(scan.best.params)
        message = f"the profile of {name} {fault}, near {where}; the cost must be smooth, finite and bounded below"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return scan


def _trace(
    objective: Objective, free: list[int], seeds: Floats, restarts: int, low: float, high: float
) -> tuple[Floats, Floats, Curve]:
    parameters, scanned = objective.parameters, free[-1]
    size = len(parameters.names)
    states = blank_states(1 + MAX_MINIMA + MAX_NODES, size)
    best, found, nodes = states[0], states[1 : 1 + MAX_MINIMA], states[1 + MAX_MINIMA :]
    with objective.problem(free) as problem:
        count = trace(problem, seeds, restarts, low, high, nodes, found, best)
    if not count:
        raise InputError(f"the cost is not finite at the start, {parameters.describe(parameters.start)}")
    nodes = nodes[: abs(count)]
    curve = Curve(
        x=nodes[:, scanned].copy(),
        delta_chi2=nodes[:, CHI2] - best[CHI2],
        converged=nodes[:, CONVERGED] > 0,
        best=float(best[scanned]),
        width=width_of(best, size, scanned),
        bounds=(float(parameters.box[0, scanned]), float(parameters.box[1, scanned])),
        sound=bool(best[CONVERGED]) and count > 0,
    )
    return best, nodes, curve


def _fit_grid(
    objective: Objective, free: list[int], best: Floats, nodes: Floats, grid: Floats, fits: Floats, progress: bool
) -> int:
    undercuts = []

    def task(start: int, stop: int) -> None:
        with objective.problem(free) as problem:
            undercuts.append(fit_grid(problem, nodes, best[CHI2], grid[start:stop], fits[start:stop]))

    seconds = objective.calls_per_fit(free) * objective.seconds
    with progress_bar(progress, "profile", len(grid), " fits") as advance:
        run_chunks(task, len(grid), seconds, advance if progress else None, objective.threads)
    return sum(undercuts)


def best_fit(objective: Objective, scan: Scan) -> tuple[dict[str, float], tuple[str, ...]]:
    """The best fit by name, and the free parameters that it leaves on a bound."""
    names, (lows, highs) = objective.parameters.names, objective.parameters.box.tolist()
    values = scan.state[: 2 * len(names)].tolist()
    # A fit only creeps up to a bound at which the cost is level or undefined, but it gets well within its last step.
    near = {i: min(values[len(names) + i] / 2, 1e-3 * (highs[i] - lows[i])) for i in scan.free}
    on_bound = [i for i in scan.free if min(values[i] - lows[i], highs[i] - values[i]) <= near[i]]
    return dict(zip(names, values, strict=False)), tuple(names[i] for i in sorted(on_bound))
