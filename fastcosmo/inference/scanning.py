"""Running the profile engine: for one scanned parameter, and for fits with none."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..errors import InputError, warn_unconverged
from ..kernels.optimiser._engine import Minimum, Valley, interpolate
from ..kernels.pool import run_chunks
from ..progress import Advance, progress_bar
from .intervals import Curve
from .objective import Objective
from .parameters import Parameters

GRID_POINTS = 201
_GRID_DELTA_CHI2 = 10.0
_MOST_HINTS = 16
# A fit that is this far below a curve or a mesh has found another valley.
LOWER = 0.01


class FitTable(NamedTuple):
    """Many fits. `params` has one more axis than the others, its last."""

    params: Floats
    chi2: Floats
    converged: NDArray[np.bool_]

    @classmethod
    def blank(cls, shape: tuple[int, ...], size: int) -> "FitTable":
        return cls(np.full((*shape, size), np.nan), np.full(shape, np.inf), np.zeros(shape, dtype=bool))

    def at(self, where: Any) -> "FitTable":
        return FitTable(self.params[where], self.chi2[where], self.converged[where])

    def put(self, where: Any, fits: "FitTable") -> None:
        self.params[where], self.chi2[where], self.converged[where] = fits


@dataclass(frozen=True)
class Scan:
    """A traced profile. `params`, `delta_chi2` and `converged` follow the `grid`."""

    free: list[int]
    valley: Valley
    curve: Curve
    grid: Floats
    params: Floats
    delta_chi2: Floats
    converged: NDArray[np.bool_]

    @property
    def best(self) -> Minimum:
        return self.valley.best


def scan_parameter(
    objective: Objective,
    name: str,
    grid: Floats | None,
    restarts: int,
    progress: bool = False,
    hints: Floats | None = None,
    fit: bool = True,
    origin: Minimum | None = None,
    starts: Floats | None = None,
) -> Scan:
    """Trace the profile of `name`, and fit each point of the grid. `hints` are rows of parameters worth a look.

    Without `fit`, the grid's rows get the best fit's nuisance parameters, and their costs are left to the caller.
    The search for the best fit begins at `origin`, or else at the start. Fits from the rows of `starts`, with
    `name` held at values along the curve, look for valleys that are not joined to those that were traced.
    """
    parameters = objective.parameters
    free = parameters.free(name)
    size = len(parameters.names)
    low, high = parameters.box[:, free[-1]].tolist()
    if high - low == math.inf:
        low, high = (math.inf, -math.inf) if grid is None or not fit else (float(grid.min()), float(grid.max()))

    first = parameters.start if origin is None else origin.params

    def work() -> Scan:
        seeds = np.empty((0, size)) if hints is None else hints
        for _ in range(4):
            with objective.fitter(free) as fitter:
                valley = fitter.trace(parameters.start, first, seeds, restarts, low, high)
            curve = _curve_of(valley, objective, free[-1])
            points = np.linspace(*curve.span(_GRID_DELTA_CHI2), GRID_POINTS) if grid is None else grid
            fits = FitTable.blank(points.shape, size)
            missed = []
            if fit:
                missed = _fit_grid(objective, free, valley, points, fits, progress)
            else:
                fits.params[:] = valley.best.params
                fits.params[:, free[-1]] = points
            scan = Scan(free, valley, curve, points, fits.params, fits.chi2 - valley.best.chi2, fits.converged)
            lower = fits.params[sorted(missed, key=fits.chi2.__getitem__)[:_MOST_HINTS]]
            if starts is not None:
                lower = np.vstack([lower, _other_valleys(objective, scan, starts)])
            if not (len(lower) and valley.best.converged):
                return scan
            # There is a dip between the nodes, or another valley, so the curve must be traced through it.
            seeds = np.vstack([seeds, lower])
        return replace(scan, curve=replace(curve, sound=False, fault="fits keep falling below the curve"))

    scan = objective.run(work)
    if not scan.curve.sound:
        warn_unconverged(f"the profile of {name} is not valid: {scan.curve.fault}")
    remarks = _remarks(scan.best, objective)
    return replace(scan, curve=replace(scan.curve, remarks=remarks)) if remarks else scan


def _other_valleys(objective: Objective, scan: Scan, starts: Floats) -> Floats:
    """Where fits from `starts` end below the curve. A third of them are held beyond its span, out to the bounds."""
    valley = scan.valley
    scanned = scan.free[-1]
    starts = starts.copy()
    within = np.arange(len(starts)) % 3 > 0
    starts[within, scanned] = np.linspace(*scan.curve.span(_GRID_DELTA_CHI2), np.count_nonzero(within))
    fits = fit_each(objective, starts, scan.free[:-1])
    traced = np.empty(len(starts))
    interpolate(valley.x, valley.chi2, starts[:, scanned].copy(), traced)
    below = np.flatnonzero(fits.chi2 < np.minimum(traced, valley.best.chi2 + valley.ceiling) - LOWER)
    return fits.params[below[np.argsort(fits.chi2[below])[:_MOST_HINTS]]]


def _curve_of(valley: Valley, objective: Objective, scanned: int) -> Curve:
    parameters = objective.parameters
    best = valley.best
    if not best.converged and np.array_equal(best.params, parameters.start) and (error := objective.exception()):
        raise error  # No fit could leave the start, so the exception is not confined to some odd point.
    if best.chi2 == math.inf:
        raise InputError(f"the cost is not finite at the start, {parameters.describe(parameters.start)}")
    fault = _fault(valley, parameters)
    return Curve(
        x=valley.x,
        delta_chi2=valley.chi2 - best.chi2,
        converged=valley.converged,
        best=float(best.params[scanned]),
        width=best.width(scanned),
        bounds=(float(parameters.box[0, scanned]), float(parameters.box[1, scanned])),
        sound=not fault,
        fault=fault,
        ceiling=valley.ceiling,
    )


def _fault(valley: Valley, parameters: Parameters) -> str:
    """Why no interval can be trusted, if that is so."""
    best = valley.best
    if best.converged and valley.complete and not best.doubtful:
        return ""
    where = parameters.describe(best.params)
    if not best.converged:
        return f"the best fit did not converge, near {where}; the cost must be smooth, finite and bounded below"
    if best.doubtful and best.flat is not None:
        return (
            f"the best fit is degenerate, at {where}: {parameters.names[best.flat]} can move at no cost, as when "
            "components merge or vanish, and a lower minimum may exist; try another start, bounds or fewer parameters"
        )
    return f"the curve is too rough to trace, near {where}; the cost must be smooth, and precise to about 1e-6"


def _remarks(best: Minimum, objective: Objective) -> tuple[str, ...]:
    remarks = []
    if best.flat is not None and best.converged and not best.doubtful:
        remarks.append(f"the data do not fix {objective.parameters.names[best.flat]} at the best fit")
    if error := objective.exception():
        remarks.append(f"{error}; such points count as having no finite cost")
    return tuple(remarks)


def _fit_grid(
    objective: Objective, free: list[int], valley: Valley, grid: Floats, fits: FitTable, progress: bool
) -> list[int]:
    """Fill `fits`, and return the points that lie below the valley's curve."""
    missed: list[int] = []

    def task(start: int, stop: int) -> None:
        with objective.fitter(free) as fitter:
            below = fitter.fit_grid(valley, grid[start:stop], *fits.at(slice(start, stop)))
        missed.extend(start + point for point in below)

    seconds = 2 * objective.seconds  # Most points take one call.
    with progress_bar(progress, "profile", len(grid), " fits") as advance:
        run_chunks(task, len(grid), seconds, advance if progress else None, objective.threads)
    return sorted(missed)


def fit_each(
    objective: Objective, starts: Floats, free: list[int], advance: Advance | None = None, like: Minimum | None = None
) -> FitTable:
    """One fit of the parameters `free` from each row of `starts`, to 1e-5. Each begins with the Hessian of `like`."""
    fits = FitTable.blank((len(starts),), starts.shape[1])
    fits.params[:] = starts

    def task(start: int, stop: int) -> None:
        with objective.fitter(free) as fitter:
            fitter.fit_each(like, *fits.at(slice(start, stop)))

    seconds = 4 * objective.calls_per_fit(free) * objective.seconds
    if len(starts):
        objective.run(lambda: run_chunks(task, len(starts), seconds, advance, objective.threads))
    return fits


def best_fit(objective: Objective, scan: Scan) -> tuple[dict[str, float], tuple[str, ...]]:
    """The best fit by name, and the free parameters that it leaves on a bound."""
    names = objective.parameters.names
    lows, highs = objective.parameters.box.tolist()
    values = scan.best.params.tolist()
    # A fit only creeps up to a bound at which the cost is level or undefined, but it gets well within its last step.
    near = {i: min(scan.best.step(i) / 2, 1e-3 * (highs[i] - lows[i])) for i in scan.free}
    on_bound = [i for i in scan.free if min(values[i] - lows[i], highs[i] - values[i]) <= near[i]]
    return dict(zip(names, values, strict=True)), tuple(names[i] for i in sorted(on_bound))


def bound_notes(values: dict[str, float], at_bound: tuple[str, ...]) -> list[str]:
    """What a result says of those."""
    return [f"the best fit is on a bound, at {name} = {values[name]:g}" for name in at_bound]
