"""Cosmological models fitted to any mix of probes, masers and candles."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .. import checks
from ..candles.findings import trend_note
from ..checks import Floats
from ..inference.chains import EFFECTIVE_SIZE, MAX_STEPS
from ..masers.hosts import hosts_of
from .combined import Combined
from .given import Data, Fittable, gather
from .goodness import judge, on_edges
from .integrated import integrate
from .models import CosmologicalModel, Pairs, cosmology_of
from .result import CosmologyFit, FitSampling, FittedData, Solution, predict
from .sampled import draw


def fit_cosmology(
    *data: Fittable,
    model: str = "lcdm",
    curved: bool = False,
    bounds: Pairs | None = None,
    priors: Pairs | None = None,
    trend: bool | None = None,
    two_sided: bool = True,
    method: str = "auto",
    effective_size: int = EFFECTIVE_SIZE,
    max_steps: int = MAX_STEPS,
    seed: int | None = None,
    progress: bool = False,
    **form: Any,
) -> CosmologyFit:
    """Fit "lcdm", "wcdm" or "w0wacdm", flat or `curved`, to probes, masers, and candles or their diagram.

    Priors are flat within `bounds`, times the Gaussians in `priors`, as {"Omega_m0": (mean, sd)}. A diagram alone is
    fitted together with the data that calibrated it; data given beside it replace those. A candle's relation is
    marginalised, with a `trend` in redshift unless that, or the diagram's own setting, is False. `form` takes the
    options of `calibrate` that describe the relation of bare candles. `method="emcee"` is a slow cross-check.
    `two_sided=False` replaces the two errors of each maser's distance by their mean.
    """
    chosen = CosmologicalModel.checked(model, curved, bounds, priors, two_sided)
    sampling, seed = FitSampling(method, effective_size, max_steps, progress), checks.seed(seed)
    return fit_likelihoods(gather("fit_cosmology", data, chosen, trend, form), chosen, sampling, seed)


def fit_likelihoods(data: Data, model: CosmologicalModel, sampling: FitSampling, seed: int) -> CosmologyFit:
    """The same, for likelihoods that are known to be independent."""
    combined = Combined(data, model)
    found = solve(combined, sampling, seed)
    verdict = judge(combined, found.best)
    cautions = verdict.cautions
    best = dict(found.values)
    bounds: dict[str, tuple[float | None, float | None]] = {name: model.range(name) for name in found.values}
    for candles, relation, names in zip(data.candles, verdict.relations, data.relation_names, strict=True):
        renamed = dict(zip(candles.names, names, strict=True))
        best |= {renamed[name]: float(relation[name]) for name in renamed}
        if sampling.relations:
            bounds |= {renamed[name]: ends for name, ends in candles.bounds.items()}
        if sampling.relations and "beta_z" in renamed:
            k = list(best).index(renamed["beta_z"])
            slope, error = found.samples.mean[k], found.samples.covariance[k, k] ** 0.5
            cautions += trend_note(slope, error, candles.label, renamed["beta_z"])
    offsets = sum(not each.scale for each in data.probes)
    evidence = None if found.log_integral is None else found.log_integral - model.log_prior_volume(combined.scales)
    return CosmologyFit(
        **vars(found.samples),
        names=tuple(best if sampling.relations else found.values),
        bounds=bounds,
        provenance=data.provenance(model.settings | sampling.settings, seed),
        faults=verdict.faults,
        cautions=cautions + on_edges(combined, found.best),
        best=best,
        chi2_min=found.best.chi2,
        n_points=sum(data.counts) + len(model.priors),
        profile_interval=found.profile_interval,
        note=data.note,
        data=tuple(_fitted(combined, found, verdict.chi2)),
        n_parameters=len(combined.names) + offsets + len(best) - len(found.values),
        log_evidence=evidence,
        log_evidence_error=found.log_integral_error,
        edge_delta_chi2=found.edge_delta_chi2,
    )


def solve(combined: Combined, sampling: FitSampling, seed: int) -> Solution:
    """The best fit and the samples alone, with no verdict on the fit, for callers that make thousands of them."""
    route = integrate if len(combined.names) == 1 and sampling.method == "auto" else draw
    return route(combined, sampling, seed)


def _fitted(combined: Combined, found: Solution, chi2: list[float]) -> Iterator[FittedData]:
    """Each data set's rows beside the best fit."""
    data, cosmology = combined.data, cosmology_of(found.values)
    blanks = (
        FittedData(label=label, kind="candles", chi2=part, n_points=count)
        for label, part, count in zip(data.labels, chi2, data.counts, strict=True)
    )

    def filled(blank: FittedData, quantity: Any, z: Floats, **fields: Any) -> FittedData:
        if "prediction" not in fields:
            fields["prediction"] = predict(cosmology, z, quantity, 0.0)
        return replace(blank, z=z, quantity=np.full(len(z), quantity), **fields)

    expected = combined.expected(found.best.point, found.best.shape) if data.catalogs else []
    for k, likelihood in enumerate(data.probes):
        blank, probe = replace(next(blanks), kind=likelihood.label), data.catalogs.get(likelihood.digest)
        if probe is None:
            yield blank
            continue
        if probe.scale:
            prediction, scale = probe.cholesky @ expected[k], found.values[probe.scale]
        else:
            prediction = probe.predict(cosmology)
            scale = float(np.median(prediction - predict(cosmology, probe.z, "magnitude", 0.0)))
        quantity, error = getattr(probe, "quantity", probe.COLUMNS[1].name), np.sqrt(probe.covariance.diagonal())
        yield filled(blank, quantity, probe.z, value=probe.observed, error=error, prediction=prediction, scale=scale)
    for masers in data.masers:
        hosts = hosts_of(masers, two_sided=False)  # A row has one error bar.
        error = np.sqrt(hosts.width**2 + hosts.velocity_variance / cosmology.H0**2)
        yield filled(replace(next(blanks), kind="masers"), "D_A", hosts.z, value=hosts.distance, error=error)
    for candles, shape in combined.curves.each(found.best.shape):
        z, value, error = candles.distances(shape)
        yield filled(next(blanks), "log_distance", z, value=value, error=error)
