"""Mocks of any cosmological fit: its bias, its coverage, and forecasts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from .. import checks
from ..candles.relation.form import FormOptions
from ..checks import Floats
from ..errors import InputError
from ..files import PathLike
from ..fits.combined import Combined
from ..fits.curves import CurveTerms
from ..fits.given import Data, Fittable, gather
from ..fits.goodness import early_faults
from ..fits.mocks import carried, mock_tables
from ..fits.refits import GAUSSIAN_CANDLES
from ..fits.sampled import draw
from ..fits.search import Best
from ..kernels.fits.chi2 import NO_QUADRATIC, Tables
from ..models.model import Model, Pairs
from ..models.theory import Constraint, Theory
from ..probes.nodal import NodeLikelihood
from .repeat.analysis import SAMPLING, UnsoundFit
from .repeat.result import Repeats
from .repeat.rows import Plan
from .repeat.run import Run
from .truth import Stated, true_universe

REPEATS = 1000


class _Mocked(Combined):
    """A theory's χ² on one mock of its data. The candles are part of its quadratic, and have no relation to fit."""

    def __init__(self, real: Combined, mock: Tables) -> None:
        vars(self).update(vars(real))
        self.curves = CurveTerms(Data(), real.curves.grid.z_max)
        if len(mock.quadratic.fisher):
            fisher, (score,), (constant,) = mock.quadratic
            quadratic = NodeLikelihood(self.curves.grid.z_max, fisher, score, float(constant))
            self.curves.joint = self.curves.joint.having(quadratic)
        self.magnitudes = {}
        self._tables = mock._replace(layout=real.tables(None).layout, quadratic=NO_QUADRATIC)


@dataclass(frozen=True, eq=False)
class _Job:
    """The `theory` is fitted to mocks of the `data`, from a `universe` of the theory `source`, out to `z_max`."""

    data: Data
    theory: Theory
    source: Theory
    universe: Best
    z_max: float
    parameters: tuple[str, ...]
    truth: dict[str, float]
    seed: int

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """NAME_rank is the posterior probability below the truth."""
        estimates = [f"{name}{end}" for name in self.parameters for end in ("", "_err", "_best")]
        pairs = [f"cov_{first}_{second}" for first, second in combinations(self.parameters, 2)]
        return (*estimates, *pairs, *(f"{name}_rank" for name in self.truth))

    def row(self, k: int) -> Floats:
        """Repeat k, in the order of `columns`. It depends on the seed and on k alone."""
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(k,)))
        source, fitted = self._likelihoods
        mock = _Mocked(fitted, carried(mock_tables(source, self.universe, 1, rng), source, fitted))
        found = draw(mock, SAMPLING, int(rng.integers(2**63)))
        samples = found.samples
        if not (found.best.converged and samples.converged):
            raise UnsoundFit("the fit did not converge")
        bests = [found.values[name] for name in self.parameters]
        estimates = np.column_stack([samples.mean, np.sqrt(samples.covariance.diagonal()), bests])
        pairs = samples.covariance[np.triu_indices(len(bests), 1)]
        ranks = [np.mean(samples.samples[:, self.parameters.index(name)] < true) for name, true in self.truth.items()]
        return np.concatenate([estimates.ravel(), pairs, ranks])

    def __getstate__(self) -> dict[str, Any]:
        """Without the addresses of machine code, which a worker makes for itself."""
        return {name: value for name, value in vars(self).items() if name != "_likelihoods"}

    @cached_property
    def _likelihoods(self) -> tuple[Combined, Combined]:
        source, fitted = (Combined(self.data, theory, z_max=self.z_max) for theory in (self.source, self.theory))
        for each in source, fitted:
            each.tables(None)  # So that all the mocks share them.
        return source, fitted


@checks.keywords(FormOptions)
def repeat_fit(
    *data: Fittable,
    model: str | Model = "lcdm",
    truth: Stated = None,
    truth_model: str | Model | None = None,
    repeats: int = REPEATS,
    curved: bool = False,
    bounds: Pairs | None = None,
    priors: Pairs | None = None,
    fixed: Mapping[str, float] | None = None,
    constraint: Constraint = None,
    trend: bool | None = None,
    two_sided: bool = True,
    seed: int | None = None,
    client: Any = None,
    out: PathLike | None = None,
    progress: bool = False,
    **form: Any,
) -> Repeats:
    """Fit many mocks of the data, which keep their redshifts and errors, and return a table with one row for each.

    The mocks are of the model's best fit, or of that of another, `truth_model`. `truth` holds some parameters of that
    fit at stated values, as in {"w0": -0.8}, or is a whole cosmology. `client` and `out` are as for
    `repeat_calibration`, and the other options as for `fit_cosmology`.
    """
    theory = Theory.checked(model, curved, bounds, priors, fixed, constraint)
    run = Run.checked(repeats, seed, client, out, progress)
    given = gather("repeat_fit", data, theory, trend, two_sided, form)
    fitted = Combined(given, theory)
    if not fitted.reported:
        raise InputError(f"{theory.title} has no free parameter on the {given.label}, so there is nothing to repeat")
    true = true_universe(fitted, theory, truth, truth_model)
    source = true.combined
    values = {name: true.values[name] for name in fitted.reported if name in true.values}
    job = _Job(given, theory, source.theory, true.best, source.curves.grid.z_max, fitted.reported, values, run.seed)

    faults = early_faults(source, true.best.point[None])
    faults += [] if true.best.converged else ["the fit that gives the truth did not converge"]
    cautions = [*true.cautions, *given.cautions, *fitted.integrator.cautions]
    if given.candles:
        cautions.append(GAUSSIAN_CANDLES)
    settings = fitted.theory.settings | {"scheme": "mocks", "truth": source.theory.settings}
    plan = Plan(
        scheme="mocks",
        parameters=job.parameters,
        columns=job.columns,
        truth=values,
        limit=None,
        provenance=replace(given.provenance(settings, run.seed), simulated=True),
        noun="",
        calibrators=given.label,
        faults=tuple(faults),
        cautions=(f"{theory.title} is fitted to mocks of the {given.label} in {source.theory.title}", *cautions),
    )
    return run.table(job, plan, REPEATS)
