"""Profile likelihoods of any model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..records import Provenance
from ..results import Result
from ..tables.cells import Cell
from ..tables.results import Quoted, quote_interval
from .contours import Chart, Contours, scan_pair
from .intervals import Curve, Interval, jsonable
from .objective import Cost, Objective
from .parameters import Bounds, Fixed, Parameters
from .posterior import ONE_SIGMA
from .scanning import Scan, best_fit, bound_notes, scan_parameter

RESTARTS = 4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Profile(Quoted, Result):
    """The cost, −2 ln L, minimised over the nuisance parameters at each value of the parameter `name`.

    `delta_chi2`, `converged` and each array of `nuisance` follow `grid`. Where the cost is nowhere finite, they are
    inf, False and NaN. `best_fit` holds every parameter, and `at_bound` names those that are on a bound there.
    Intervals come from `curve`, which does not depend on the grid.
    """

    name: str
    best: float
    chi2_min: float
    best_fit: dict[str, float]
    at_bound: tuple[str, ...]
    grid: Floats
    delta_chi2: Floats
    nuisance: dict[str, Floats]
    converged: NDArray[np.bool_]
    curve: Curve
    provenance: Provenance
    faults: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    def interval(self, cl: float = ONE_SIGMA) -> Interval:
        """The values that Wilks' theorem accepts at the confidence level `cl`."""
        return self.curve.interval(cl)

    def _faults(self) -> list[str]:
        return [*self.interval().objections(self.name), *self.faults]

    def _cautions(self) -> list[str]:
        """They hold whichever interval is quoted."""
        notes = bound_notes(self.best_fit, self.at_bound)
        undefined = np.isinf(self.delta_chi2)
        for fault, where in (("did not converge", ~self.converged & ~undefined), ("have no finite cost", undefined)):
            if len(points := self.grid[where]):
                between = f"between {self.name} = {points.min():g} and {points.max():g}"
                notes.append(f"{len(points)} of {len(self.grid)} grid points {fault}, {between}")
        return [*notes, *self.curve.remarks, *self.cautions]

    def quotes(self, cl: float | None = None) -> dict[str, Cell]:
        return {self.name: quote_interval(self.best, self.interval, cl)}

    def quote(self, interval: Interval | None = None) -> str:
        """The best fit with the offsets of an interval (default: Wilks' 68%), as in "73.35 +3.06 −2.88"."""
        interval = interval or self.interval()
        places = interval.places
        above = interval.upper - self.best
        below = self.best - interval.lower
        return f"{self.best:.{places}f} +{above:.{places}f} −{below:.{places}f}"

    def summary(self) -> dict[str, Any]:
        interval = self.interval()
        estimate = {"best": self.best, "lower": jsonable(interval.lower), "upper": jsonable(interval.upper)}
        return {
            "parameters": {self.name: estimate},
            "intervals": [interval.summary(), self.interval(0.95).summary()],
            "chi2_min": self.chi2_min,
            "best_fit": dict(self.best_fit),
            "at_bound": list(self.at_bound),
        } | super().summary()

    def __repr__(self) -> str:
        title = f"Profile{self.provenance.tag}: {self.name} = {self.quote()}, χ² = {self.chi2_min:z.3f}"
        usual, wide = self.interval(), self.interval(0.95)
        return self._printed(title, [usual.brief, wide.brief if wide.faults == usual.faults else repr(wide)])


def profile_fields(objective: Objective, scan: Scan) -> dict[str, Any]:
    """The fields of a Profile, but for its provenance."""
    names = objective.parameters.names
    delta_chi2 = np.maximum(scan.delta_chi2, 0)
    values, at_bound = best_fit(objective, scan)
    columns = scan.params.T.copy()
    if delta_chi2.max() == np.inf:
        columns[:, np.isinf(delta_chi2)] = np.nan
    columns.flags.writeable = False
    return {
        "name": names[scan.free[-1]],
        "best": scan.curve.best,
        "chi2_min": scan.best.chi2,
        "best_fit": values,
        "at_bound": at_bound,
        "grid": scan.grid,
        "delta_chi2": delta_chi2,
        "nuisance": {names[i]: columns[i] for i in scan.free[:-1]},
        "converged": scan.converged,
        "curve": scan.curve,
    }


@overload
def profile(
    cost: Cost,
    data: Any,
    *,
    start: Mapping[str, float],
    scan: str,
    bounds: Bounds | None = None,
    fixed: Fixed | None = None,
    grid: ArrayLike | None = None,
    restarts: int = RESTARTS,
    progress: bool = False,
) -> Profile: ...


@overload
def profile(
    cost: Cost,
    data: Any,
    *,
    start: Mapping[str, float],
    scan: tuple[str, str] | list[str],
    bounds: Bounds | None = None,
    fixed: Fixed | None = None,
    grid: Sequence[ArrayLike] | None = None,
    restarts: int = RESTARTS,
    progress: bool = False,
) -> Contours: ...


@checks.keywords()
def profile(
    cost: Cost,
    data: Any,
    *,
    start: Mapping[str, float],
    scan: str | Sequence[str],
    bounds: Bounds | None = None,
    fixed: Fixed | None = None,
    grid: Any = None,
    restarts: int = RESTARTS,
    progress: bool = False,
) -> Profile | Contours:
    """The Profile of the parameter named by `scan`, or the Contours of a pair.

    `cost(params, data)` returns −2 ln L, and is fast if it is Numba-jitted. `params` is a float64 array in the order
    of `start`. A bound of None is no bound. `fixed` lists parameters to hold at their start, or maps them to values.
    `grid` holds the values to fit at (for a pair, two such arrays), and by default brackets the interval. `restarts`
    is the least number of fits from scattered points in the search for the best fit, and scales its whole effort.
    """
    from .user_cost import UserCost  # It imports Numba, which the package's own profiles do without.

    parameters = Parameters.checked(start, bounds, fixed)
    restarts = checks.restarts(restarts)
    objective = UserCost(cost, data, parameters)
    provenance = Provenance(objective.inputs, objective.settings | {"restarts": restarts})
    return profile_objective(objective, scan, grid, restarts, progress, provenance)


def profile_objective(
    objective: Objective,
    scan: str | Sequence[str],
    grid: Any,
    restarts: int,
    progress: bool,
    provenance: Provenance,
    starts: Floats | None = None,
    charts: Sequence[Chart] = (),
) -> Profile | Contours:
    """The same for a cost that is ready for the engine. `scan` and `grid` are as the user gave them.

    `starts` are rows of parameters, scattered within the bounds, from which to look for other valleys. `charts`
    are as for `scan_pair`.
    """
    parameters = objective.parameters
    names: list[Any] = list(scan) if isinstance(scan, tuple | list) else [scan]
    parameters.free(*names)
    if not 0 < len(set(names)) == len(names) <= 2:
        raise InputError(f"scan = {scan!r} must name one parameter, or two different ones")
    if len(names) == 1:
        values = None if grid is None else parameters.grid(names[0], grid)
        result = scan_parameter(objective, names[0], values, restarts, progress, starts=starts)
        return Profile(**profile_fields(objective, result), provenance=provenance)
    if grid is not None and not (hasattr(grid, "__len__") and len(grid) == 2):
        raise InputError(f"grid must be a pair of arrays, one for {names[0]} and one for {names[1]}")
    grids = [] if grid is None else list(map(parameters.grid, names, grid))
    return scan_pair(objective, (names[0], names[1]), grids, restarts, progress, provenance, starts, charts)
