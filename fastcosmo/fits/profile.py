"""Profile likelihoods and contours of cosmological parameters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from .. import checks
from ..checks import Floats
from ..inference.contours import Contours
from ..inference.objective import Objective
from ..inference.parameters import Parameters
from ..inference.profile import RESTARTS, Profile, profile_objective
from ..inference.scanning import scan_parameter
from .combined import Combined
from .given import Fittable, gather
from .goodness import judge
from .models import SCALES, CosmologicalModel, Pairs
from .search import Best, ManyStarts, profile_starts

# The candles' quadratic may stand for them if it has Δχ² right to this share, and so an interval's width to 1%.
_TOLERANCE = 0.02


@overload
def profile_cosmology(*data: Fittable, scan: str = ..., **options: Any) -> Profile: ...


@overload
def profile_cosmology(*data: Fittable, scan: tuple[str, str] | list[str], **options: Any) -> Contours: ...


def profile_cosmology(
    *data: Fittable,
    scan: str | Sequence[str] = "Omega_m0",
    model: str = "lcdm",
    curved: bool = False,
    bounds: Pairs | None = None,
    priors: Pairs | None = None,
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
    chosen = CosmologicalModel.checked(model, curved, bounds, priors, two_sided)
    scanned: list[Any] = list(scan) if isinstance(scan, tuple | list) else [scan]
    for name in scanned:
        checks.choice("scan", name, chosen.names + SCALES)
    restarts = checks.count("restarts", restarts, low=0, high=10**6)
    given = gather("profile_cosmology", data, chosen, trend, form)
    combined = Combined(given, chosen, scanned)
    best = ManyStarts(combined, combined.start).best()
    provenance = given.provenance(chosen.settings | {"restarts": restarts})
    objective = combined.objective(combined.tables(best.quadratic), best.point)
    if given.candles:
        exact = _exact_objective(combined, best)
        if not all(_follows(combined, objective, exact, name) for name in scanned):
            objective = exact
    starts = profile_starts(combined, best, scanned, restarts)
    found = profile_objective(objective, scan, grid, restarts, progress, provenance, starts)
    verdict = judge(combined, best)
    return replace(found, faults=verdict.faults, cautions=(*verdict.cautions, *filter(None, [given.note])))


def _exact_objective(combined: Combined, best: Best) -> Objective:
    """With the candles' relations refitted at every call, which is hundreds of times slower than their quadratic."""
    tables = combined.tables(combined.curves.without_candles())

    def chi2(params: Floats, _: None) -> float:
        at = combined.evaluate(tables, params[None], curves=True)
        return float(at.chi2[0] + combined.curves.least_chi2(at.shapes[0])) if at.chi2[0] < np.inf else np.inf

    return Objective(chi2, None, Parameters(combined.names, best.point.copy(), combined.box.copy()))


def _follows(combined: Combined, quick: Objective, exact: Objective, name: str) -> bool:
    """Whether the quick cost follows the exact one along its own profile of `name`."""
    along = scan_parameter(quick, name, None, 0)
    rises, points = along.delta_chi2[::25], along.params[::25]
    possible = np.isfinite(rises)
    errors = [exact.cost(point.copy(), None) - along.best.chi2 for point in points[possible]] - rises[possible]
    return bool(np.all(abs(errors) < _TOLERANCE * np.maximum(rises[possible], 1)))
