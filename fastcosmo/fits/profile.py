"""Profile likelihoods and contours of cosmological parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, overload

import numpy as np

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..inference.contours import Contours
from ..inference.objective import Objective
from ..inference.parameters import Parameters
from ..inference.profile import RESTARTS, Profile, profile_objective
from ..inference.scanning import scan_parameter
from ..models.model import Model, Pairs
from ..models.theory import Constraint, Theory
from ..parameter import SCALES
from .combined import Combined
from .given import Fittable, gather
from .goodness import ON_CONSTRAINT, judge
from .minimiser import Squeezed
from .search import ManyStarts, profile_starts

Scanned = TypeVar("Scanned", bound=Profile | Contours)

# The candles' quadratic may stand for them if it has Δχ² right to this share, and so an interval's width to 1%.
_TOLERANCE = 0.02


@overload
def profile_cosmology(*data: Fittable, scan: str = ..., **options: Any) -> Profile: ...


@overload
def profile_cosmology(*data: Fittable, scan: tuple[str, str] | list[str], **options: Any) -> Contours: ...


def profile_cosmology(
    *data: Fittable,
    scan: str | Sequence[str] = "Omega_m0",
    model: str | Model = "lcdm",
    curved: bool = False,
    bounds: Pairs | None = None,
    priors: Pairs | None = None,
    fixed: Mapping[str, float] | None = None,
    constraint: Constraint = None,
    trend: bool | None = None,
    two_sided: bool = True,
    grid: Any = None,
    restarts: int = RESTARTS,
    progress: bool = False,
    **form: Any,
) -> Profile | Contours:
    """The Profile of the parameter named by `scan`, or the Contours of a pair, with all the others at their best.

    A parameter of the model may be scanned, or a scale that the data fix. The data and the model are given as to
    `fit_cosmology`, and `grid` and `restarts` as to `profile`. A Gaussian prior counts as one more measurement.
    """
    theory = Theory.checked(model, curved, bounds, priors, fixed, constraint)
    scanned: list[Any] = list(scan) if isinstance(scan, tuple | list) else [scan]
    for name in scanned:
        if isinstance(name, str) and name in theory.fixed:
            raise InputError(f"scan names {name!r}, which is fixed")
        checks.choice("scan", name, theory.names + SCALES)
    restarts = checks.count("restarts", restarts, low=0, high=10**6)
    given = gather("profile_cosmology", data, theory, trend, two_sided, form)
    combined = Combined(given, theory, scanned)
    best = ManyStarts(combined, combined.start).best()
    verdict = judge(combined, best)

    squeezed = Squeezed.of(combined, combined.tables(best.quadratic), combined.free(held=scanned))
    start = squeezed.inward(best.point[None])[0]
    objective = combined.objective(squeezed.tables, start)
    provenance = given.provenance(theory.settings | {"restarts": restarts})
    with combined.integrator.guard():
        if given.candles:
            exact = _exact_objective(squeezed, start)
            if not all(_follows(objective, exact, name) for name in scanned):
                objective = exact
        starts = profile_starts(combined, best, scanned, restarts)
        found = profile_objective(objective, scan, grid, restarts, progress, provenance, starts)
    cautions = (*verdict.cautions, *filter(None, [given.note]))
    return _outward(replace(found, faults=verdict.faults, cautions=cautions), squeezed)


def _outward(found: Scanned, squeezed: Squeezed) -> Scanned:
    """With the values that a squeezed parameter stands for."""
    combined = squeezed.combined
    if squeezed.place is None:
        return found
    name = combined.names[squeezed.place]
    if isinstance(found, Profile):
        columns = found.nuisance | {found.name: found.grid}
    else:
        columns = found.nuisance | dict(zip(found.names, np.meshgrid(*found.grid, indexing="ij"), strict=True))
    points = np.column_stack([np.append(columns[each], found.best_fit[each]) for each in combined.names])
    known = np.isfinite(points).all(axis=1)
    values = np.full(len(points), np.nan)
    values[known] = squeezed.outward(points[known])[:, squeezed.place]
    low, high = combined.theory.range(name)
    is_held_back = name in found.at_bound and min(values[-1] - low, high - values[-1]) > 1e-3 * (high - low)
    return replace(
        found,
        best_fit=found.best_fit | {name: float(values[-1])},
        nuisance=found.nuisance | {name: values[:-1].reshape(found.delta_chi2.shape)},
        at_bound=tuple(each for each in found.at_bound if not (each == name and is_held_back)),
        cautions=found.cautions + (ON_CONSTRAINT,) * is_held_back,
    )


def _exact_objective(squeezed: Squeezed, start: Floats) -> Objective:
    """With the candles' relations refitted at every call, which is hundreds of times slower than their quadratic."""
    combined = squeezed.combined
    tables = combined.tables(combined.curves.without_candles())._replace(layout=squeezed.tables.layout)

    def chi2(params: Floats, _: None) -> float:
        at = combined.evaluate(tables, params[None], curves=True)
        if at.chi2[0] == np.inf:
            return np.inf
        return float(at.chi2[0] + combined.curves.least_chi2(combined.background(at).shapes[0]))

    return Objective(chi2, None, Parameters(combined.names, start.copy(), combined.box.copy()))


def _follows(quick: Objective, exact: Objective, name: str) -> bool:
    """Whether the quick cost follows the exact one along its own profile of `name`."""
    along = scan_parameter(quick, name, None, 0)
    rises, points = along.delta_chi2[::25], along.params[::25]
    possible = np.isfinite(rises)
    errors = [exact.cost(point.copy(), None) - along.best.chi2 for point in points[possible]] - rises[possible]
    return bool(np.all(abs(errors) < _TOLERANCE * np.maximum(rises[possible], 1)))
