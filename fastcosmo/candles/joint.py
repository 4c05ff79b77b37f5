"""One fit of supernovae and quasars together, in which both samples shape the expansion history."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import checks
from ..catalogs import Quasars
from ..checks import Floats
from ..errors import InputError
from ..expansion.flat import best_omega_m, flat_shapes
from ..expansion.likelihood import NodeLikelihood, low_rank_likelihood
from ..expansion.options import ReconstructionOptions
from ..expansion.reconstruction import condition
from ..probes.nodes import Grid
from ..probes.supernovae import Supernovae
from ..records import Provenance
from .calibration import Calibration, Sampling, calibrate_design, pool
from .draws import DistanceDraws
from .importance import constrain, maximise
from .relation import Design, parameter_names


def uncalibrated_likelihood(design: Design, z_max: float) -> NodeLikelihood:
    """The quasars' −2 ln L for curves near the design's, with the relation marginalised about its best fit there."""
    free, log_likelihood = maximise(design)
    linear = design.linearise(constrain(free, design.relation)[0])
    errors = 1 / np.abs(linear.lever * np.sqrt(linear.information))
    residual = linear.score / linear.information  # Student's t discounts the large ones.
    observed = design.distances - residual / linear.lever
    curved = low_rank_likelihood(z_max, design.quasars.z, observed, errors, linear.terms / linear.lever, None)
    level = -2 * log_likelihood - np.sum(linear.information * residual**2)
    return replace(curved, constant=curved.constant + float(level))


def fit_jointly(
    quasars: Quasars,
    supernovae: Supernovae,
    *,
    evolve: Sequence[str] = (),
    draws: int = 1000,
    hyperprior: str = "flat",
    Omega_m0_spread: float = ReconstructionOptions.Omega_m0_spread,
    seed: int | None = None,
    progress: bool = False,
) -> Calibration:
    """The posterior of the relation given both samples, with φ conditioned on both in its `expansion`.

    The process spans all the quasars, about the supernovae's best flat ΛCDM. The relation is integrated out exactly
    for every trial curve. `evolve` may hold "beta". The other options are those of `reconstruct`.
    """
    if not (isinstance(quasars, Quasars) and isinstance(supernovae, Supernovae)):
        given = f"{type(quasars).__name__} and {type(supernovae).__name__}"
        raise InputError(f"fit_jointly takes Quasars and Supernovae, not {given}")
    names = parameter_names(evolve)
    if "gamma_z" in names:
        raise InputError("a joint fit lets only beta evolve; `calibrate` lets gamma evolve too")
    options, seed = ReconstructionOptions(draws, hyperprior, None, Omega_m0_spread), checks.seed(seed)
    settings = options.settings | {"joint": True, "parameters": names}
    inputs = {"supernovae": supernovae.digest, "quasars": quasars.digest}
    provenance = Provenance(inputs, settings, seed, quasars.simulated or supernovae.simulated)

    grid = Grid(max(float(quasars.z.max()), supernovae.z_max))
    alone = supernovae.likelihood(grid)
    omega_m, unused = best_omega_m([alone]), np.random.default_rng(0)
    drawn = DistanceDraws.on_grid(quasars.z, grid, flat_shapes(grid, np.array([omega_m])))
    design = Design.pivoted(names, quasars, drawn.mean)

    def chi2(shapes: Floats) -> Floats:
        trials = DistanceDraws.on_grid(quasars.z, grid, shapes)
        return -2 * pool(replace(design, distances=trials.mean), trials, 0, unused).log_evidences

    pool(design, drawn, 0, unused)  # Refuses too few quasars before any long work.
    # A first pass, with the quasars linearised, finds where to linearise them for the second.
    for exact in None, chi2:
        linear = uncalibrated_likelihood(replace(design, distances=drawn.mean), grid.z_max)
        expansion = condition(
            [alone], replace(options, Omega_m0=omega_m), seed, distances=linear, exact_chi2=exact, progress=progress
        )
        expansion = replace(expansion, provenance=provenance)
        drawn = DistanceDraws.on_grid(quasars.z, grid, expansion.shapes(grid.z_max))

    # Given φ the supernovae say nothing of the relation, so pooling over the joint draws is its exact marginal.
    fit = calibrate_design(Design.pivoted(names, quasars, drawn.mean), drawn, Sampling(seed), provenance, expansion)
    return replace(fit, converged=expansion.converged, effective_size=min(fit.effective_size, expansion.effective_size))
