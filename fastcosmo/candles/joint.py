"""One fit of probes and candles together, in which both shape the expansion history."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from .. import checks
from ..catalogs import Candles
from ..catalogs.overlap import refuse_overlap
from ..errors import InputError
from ..expansion.flat import best_omega_m, flat_shapes
from ..expansion.options import ReconstructionOptions
from ..expansion.reconstruction import condition
from ..probes.compressed import provenance_of
from ..probes.probe import Probe
from .calibration import Calibration, calibrate_on
from .engines.distance_draws import DistanceDraws
from .engines.pooling import Sampling
from .likelihood import CandleLikelihood
from .relation.form import FormOptions, parse_form


@checks.keywords(FormOptions)
def fit_jointly(
    candles: Candles,
    *probes: Probe,
    trend: bool = True,
    draws: int = ReconstructionOptions.draws,
    hyperprior: str = ReconstructionOptions.hyperprior,
    Omega_m0_spread: float = ReconstructionOptions.Omega_m0_spread,
    w0_spread: float = ReconstructionOptions.w0_spread,
    wa_spread: float = ReconstructionOptions.wa_spread,
    seed: int | None = None,
    progress: bool = False,
    **relation: Unpack[FormOptions],
) -> Calibration:
    """The posterior of the relation given the candles and the probes, with φ conditioned on all in its `expansion`.

    The process spans all the candles, about the probes' best flat ΛCDM, and the relation is integrated out for every
    trial curve. `trend` marginalises a trend in redshift, of any shape. The other options are those of `reconstruct`
    and `calibrate`.
    """
    if not (isinstance(candles, Candles) and probes and all(isinstance(each, Probe) for each in probes)):
        given = ", ".join(type(each).__name__ for each in (candles, *probes))
        raise InputError(f"fit_jointly takes candles, then supernovae, BAO or chronometers, and was given {given}")
    refuse_overlap(probes)
    candles, form = parse_form(candles, **relation)
    seed = checks.seed(seed)
    likelihood = CandleLikelihood.of(candles, form, max(probe.z_max for probe in probes), trend=trend)
    form = form.having("drift") if trend else form
    grid = likelihood.grid
    calibrators = [probe.likelihood() for probe in probes]
    omega_m = best_omega_m(calibrators)
    options = ReconstructionOptions(draws, hyperprior, omega_m, Omega_m0_spread, w0_spread, wa_spread)
    settings = options.settings | vars(form) | {"joint": True, "trend": bool(trend)}
    provenance = provenance_of([*probes, likelihood], settings, seed)
    provenance = replace(provenance, inputs=provenance.inputs | likelihood.inputs)

    shapes = flat_shapes(grid, np.array([omega_m]))
    # A first pass, with the candles linearised, finds where to linearise them for the second.
    for exact in None, lambda trials: -2 * likelihood.log_evidence(trials):
        linear = likelihood.near(shapes.mean(axis=0))
        expansion = condition(calibrators, options, seed, distances=linear, exact_chi2=exact, progress=progress)
        shapes = expansion.shapes(grid.z_max)

    # Given φ the probes say nothing of the relation, so pooling over the joint draws is its exact marginal.
    departure = likelihood.departure
    amplitudes = departure.draw(shapes, np.random.default_rng([seed, 1]))[:, : len(departure.curved)]
    drawn = DistanceDraws.on_grid(candles.z, grid, departure.shifted(shapes, amplitudes))
    expansion = replace(expansion, provenance=provenance, candles=candles.noun)
    fit = calibrate_on(candles, form, drawn, Sampling(seed), provenance, expansion)
    fit = replace(fit, mean_distance=expansion.mean_log_distance(candles.z))
    size = min(fit.effective_size, expansion.effective_size)
    return replace(fit, joint=True, converged=fit.converged and expansion.converged, effective_size=size)
