"""Profile likelihoods and contours of cosmological parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, overload

import numpy as np

from .. import checks
from ..candles.relation.form import FormOptions
from ..checks import Floats
from ..errors import InputError
from ..inference.belt import Belt
from ..inference.contours import Chart, Contours
from ..inference.feldman_cousins import build_belt
from ..inference.objective import Objective
from ..inference.parameters import Parameters
from ..inference.profile import RESTARTS, Profile, profile_objective
from ..inference.scanning import scan_parameter
from ..inference.user_cost import UserCost
from ..models.model import Model, Pairs
from ..models.theory import Constraint, Theory
from ..parameter import OF_DATA
from .belt import fit_mocks
from .combined import Combined
from .given import Fittable, gather
from .goodness import ON_CONSTRAINT, Verdict, early_faults, judge
from .minimiser import Squeezed
from .refits import GAUSSIAN_CANDLES
from .search import Best, ManyStarts, profile_starts

Scanned = TypeVar("Scanned", bound=Profile | Contours)

# The candles' quadratic may stand for them if it has Δχ² right to this share, and so an interval's width to 1%.
_TOLERANCE = 0.02
_QUOTED = 4.0  # The Δχ² of a 95% interval.


@overload
def profile_cosmology(*data: Fittable, scan: str = ..., mocks: int, **options: Any) -> Belt: ...


@overload
def profile_cosmology(*data: Fittable, scan: str = ..., **options: Any) -> Profile: ...


@overload
def profile_cosmology(*data: Fittable, scan: tuple[str, str] | list[str], **options: Any) -> Contours: ...


@checks.keywords(FormOptions)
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
    mocks: int | None = None,
    seed: int | None = None,
    progress: bool = False,
    **form: Any,
) -> Profile | Contours | Belt:
    """The Profile of the parameter named by `scan`, or the Contours of a pair, with all the others at their best.

    A parameter of the model may be scanned, or a scale that the data fix. The data and the model are given as to
    `fit_cosmology`, and `grid` and `restarts` as to `profile`. A Gaussian prior counts as one more measurement.

    With so many `mocks` at each value of the grid, it gives one parameter's Feldman–Cousins Belt. They are drawn
    with the other parameters at their best for that value, and fitted as the data are.
    """
    theory = Theory.checked(model, curved, bounds, priors, fixed, constraint)
    scanned: list[Any] = list(scan) if isinstance(scan, tuple | list) else [scan]
    for name in scanned:
        if isinstance(name, str) and name in theory.fixed:
            raise InputError(f"scan names {name!r}, which is fixed")
        checks.choice("scan", name, theory.names + OF_DATA)
    if mocks is not None and len(scanned) != 1:
        raise InputError(f"mocks give the belt of one parameter, and scan = {scan!r}; scan each in turn")
    restarts = checks.restarts(restarts)
    given = gather("profile_cosmology", data, theory, trend, two_sided, form)
    combined = Combined(given, theory, scanned)
    theory = combined.theory
    best = ManyStarts(combined, combined.start).best()
    verdict = judge(combined, best)

    tables = combined.tables(best.quadratic)
    squeezed = Squeezed.of(combined, tables, combined.free(held=scanned))
    provenance = given.provenance(theory.settings | {"restarts": restarts})
    with combined.integrator.guard():
        objective = _objective(squeezed, best, scanned, is_open=grid is None)
        charts = []
        is_pair = len({*scanned}) == len(scanned) == 2
        if is_pair and theory.constraints and squeezed.place is None:
            # A constraint on just these two is a wall in their plane, which each one's own profile has to follow.
            alone = [Squeezed.of(combined, tables, combined.free(held=[name])) for name in scanned]
            charts = [
                Chart(_objective(each, best, [name], is_open=True), each.inward, each.outward)
                for each, name in zip(alone, scanned, strict=True)
            ]
        starts = profile_starts(combined, best, scanned, restarts)
        if mocks is None:
            found = profile_objective(objective, scan, grid, restarts, progress, provenance, starts, charts)
            return _judged(found, squeezed, verdict)
        provenance = replace(provenance, seed=checks.seed(seed))
        fitter = partial(fit_mocks, squeezed, scanned[0])
        belt = build_belt(objective, scanned[0], grid, mocks, restarts, fitter, progress, provenance, starts)
    if given.candles:
        verdict = verdict._replace(cautions=(*verdict.cautions, GAUSSIAN_CANDLES))
    return replace(belt, profile=_judged(belt.profile, squeezed, verdict))


def _judged(found: Scanned, squeezed: Squeezed, verdict: Verdict) -> Scanned:
    """In the model's own parameters, and with what a fit would say of it."""
    combined = squeezed.combined
    theory = combined.theory
    found = _outward(found, squeezed)
    quoted = _points(found, combined)[found.delta_chi2.ravel() < _QUOTED]
    at_bound = tuple(name for name in found.at_bound if _is_on_bound(found.best_fit[name], *theory.range(name)))
    held_back = [ON_CONSTRAINT] if theory.constraints and at_bound != found.at_bound else []
    return replace(
        found,
        best_fit=found.best_fit | dict(theory.fixed),
        at_bound=at_bound if held_back else found.at_bound,
        faults=tuple(dict.fromkeys([*verdict.faults, *early_faults(combined, quoted)])),
        cautions=(*held_back, *verdict.cautions, *combined.data.cautions),
    )


def _is_on_bound(value: float, low: float, high: float) -> bool:
    return min(value - low, high - value) <= 1e-3 * (high - low)


def _objective(squeezed: Squeezed, best: Best, scanned: list[str], is_open: bool) -> Objective:
    """With the candles' quadratic, if that follows their exact χ². An open scan ends where a constraint does."""
    start = squeezed.inward(best.point[None])[0]
    quick = squeezed.combined.objective(squeezed.tables, start)
    if squeezed.place is not None and len(scanned) == 1 and is_open:
        place = squeezed.combined.names.index(scanned[0])
        quick.parameters.box[:, place] = squeezed.reach(place, start)
    if not squeezed.combined.curves.candles:
        return quick
    exact = _exact_objective(squeezed, quick.parameters)
    return quick if all(_follows(quick, exact, name) for name in scanned) else exact


def _points(found: Profile | Contours, combined: Combined) -> Floats:
    """The parameters at each point of the grid, as rows."""
    if isinstance(found, Profile):
        columns = found.nuisance | {found.name: found.grid}
    else:
        columns = found.nuisance | dict(zip(found.names, np.meshgrid(*found.grid, indexing="ij"), strict=True))
    return np.column_stack([columns[name].ravel() for name in combined.names])


def _outward(found: Scanned, squeezed: Squeezed) -> Scanned:
    """With the values that a squeezed parameter stands for."""
    combined = squeezed.combined
    if squeezed.place is None:
        return found
    name = combined.names[squeezed.place]
    points = np.vstack([_points(found, combined), [found.best_fit[each] for each in combined.names]])
    known = np.isfinite(points).all(axis=1)
    values = np.full(len(points), np.nan)
    values[known] = squeezed.outward(points[known])[:, squeezed.place]
    return replace(
        found,
        best_fit=found.best_fit | {name: float(values[-1])},
        nuisance=found.nuisance | {name: values[:-1].reshape(found.delta_chi2.shape)},
    )


def _exact_objective(squeezed: Squeezed, parameters: Parameters) -> UserCost:
    """With the candles' relations refitted at every call, which is hundreds of times slower than their quadratic."""
    combined = squeezed.combined
    tables = combined.tables(combined.curves.without_candles())._replace(layout=squeezed.tables.layout)

    def chi2(params: Floats, _: None) -> float:
        at = combined.evaluate(tables, params[None], curves=True)
        if at.chi2[0] == np.inf:
            return np.inf
        return float(at.chi2[0] + combined.curves.least_chi2(combined.background(at).shapes[0]))

    return UserCost(chi2, None, parameters)


def _follows(quick: Objective, exact: UserCost, name: str) -> bool:
    """Whether the quick cost follows the exact one along its own profile of `name`."""
    along = scan_parameter(quick, name, None, 0)
    rises = along.delta_chi2[::25]
    points = along.params[::25]
    possible = np.isfinite(rises)
    errors = [exact.cost(point.copy(), None) - along.best.chi2 for point in points[possible]] - rises[possible]
    return bool(np.all(abs(errors) < _TOLERANCE * np.maximum(rises[possible], 1)))
