"""Cosmological models fitted to any mix of probes, masers and candles."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .. import checks
from ..candles.relation.form import FormOptions
from ..candles.trend.notes import trend_note
from ..inference.chains import EFFECTIVE_SIZE, MAX_STEPS
from ..models.model import Model, Pairs
from ..models.theory import Constraint, Theory
from .combined import Combined
from .fitted import fitted_data
from .given import Data, Fittable, gather
from .goodness import judge, on_edges
from .integrated import integrate
from .result import CosmologyFit
from .sampled import draw
from .solution import FitSampling, Solution


@checks.keywords(FormOptions)
def fit_cosmology(
    *data: Fittable,
    model: str | Model = "lcdm",
    curved: bool = False,
    bounds: Pairs | None = None,
    priors: Pairs | None = None,
    fixed: Mapping[str, float] | None = None,
    constraint: Constraint = None,
    trend: bool | None = None,
    two_sided: bool = True,
    method: str = "auto",
    effective_size: int = EFFECTIVE_SIZE,
    max_steps: int = MAX_STEPS,
    seed: int | None = None,
    progress: bool = False,
    **form: Any,
) -> CosmologyFit:
    """Fit a `Model` or a built-in one's name, flat or `curved`, to any data.

    Those are probes, masers, candles or their diagram, and a `GaussianPrior` such as the CMB or BBN. Sampling goes on
    until the samples are worth `effective_size` independent ones; emcee stops at `max_steps`.

    Priors are flat within `bounds`, times the Gaussians in `priors`, as {"Omega_m0": (mean, sd)}. `fixed` holds
    parameters at values. A `constraint`, such as `lambda w0, wa: w0 + wa < 0`, joins any of the model's own, and False
    lifts that. `method="emcee"` is a slow cross-check. `two_sided=False` takes the mean of a maser's two errors.

    A diagram is fitted together with the data that calibrated it, unless data beside it overlap those. A candle's
    relation is marginalised, with a `trend` in redshift unless that, or the diagram's own setting, is False. `form`
    takes the options of `calibrate` that describe the relation of bare candles.
    """
    theory = Theory.checked(model, curved, bounds, priors, fixed, constraint)
    sampling = FitSampling(method, effective_size, max_steps, progress)
    given = gather("fit_cosmology", data, theory, trend, two_sided, form)
    return fit_likelihoods(given, theory, sampling, checks.seed(seed))


def fit_likelihoods(data: Data, theory: Theory, sampling: FitSampling, seed: int, z_max: float = 0.0) -> CosmologyFit:
    """The same, for likelihoods that are known to be independent, on a grid that reaches them and `z_max`."""
    combined = Combined(data, theory, z_max=z_max)
    theory = combined.theory
    found = solve(combined, sampling, seed)
    verdict = judge(combined, found.best, found.typical)
    cautions = verdict.cautions
    best = dict(found.values)
    bounds: dict[str, tuple[float | None, float | None]] = {
        name: theory.range(name) for name in combined.reported if name in (*combined.names, *combined.bounded_derived)
    }
    names = [*combined.reported, *combined.magnitudes]
    relation_names = data.relation_names(taken=theory.parameters)
    for candles, relation, own_names in zip(data.candles, verdict.relations, relation_names, strict=True):
        renamed = dict(zip(candles.names, own_names, strict=True))
        best |= {renamed[name]: float(relation[name]) for name in renamed}
        if sampling.relations:
            names += own_names
            bounds |= {renamed[name]: ends for name, ends in candles.bounds.items()}
        if sampling.relations and "beta_z" in renamed:
            k = names.index(renamed["beta_z"])
            slope = found.samples.mean[k]
            error = found.samples.covariance[k, k] ** 0.5
            cautions += trend_note(slope, error, candles.label, renamed["beta_z"])
    offsets = sum(each.is_linear for each in data.probes) - ("M" in combined.scales.known)
    evidence = evidence_error = None
    if found.log_integral is not None and found.log_integral_error is not None:
        log_mass, mass_error = combined.log_prior_mass()
        evidence = found.log_integral - log_mass
        evidence_error = math.hypot(found.log_integral_error, mass_error)
    fit = CosmologyFit(
        **vars(found.samples),
        names=tuple(names),
        bounds=bounds,
        provenance=data.provenance(theory.settings | sampling.settings, seed),
        faults=verdict.faults,
        cautions=data.cautions + cautions + found.cautions + on_edges(combined, found.best),
        best=best,
        chi2_min=found.best.chi2,
        n_points=sum(data.counts) + len(theory.priors),
        profile_interval=found.profile_interval,
        n_parameters=len(combined.names) + offsets + len(best) - len(found.values),
        log_evidence=evidence,
        log_evidence_error=evidence_error,
        edge_delta_chi2=found.edge_delta_chi2,
        z_max=combined.curves.grid.z_max,
        integrator=None if theory.model.formula.is_ours else combined.integrator,
    )
    return replace(fit, data=tuple(fitted_data(combined, found, fit.cosmology, verdict.chi2)))


def solve(combined: Combined, sampling: FitSampling, seed: int) -> Solution:
    """The best fit and the samples alone, with no verdict on the fit, for callers that make thousands of them."""
    route = integrate if combined.is_plain and sampling.method == "auto" else draw
    return route(combined, sampling, seed)
