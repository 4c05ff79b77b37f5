"""A universe to observe again: flat ΛCDM and the relation, both at their fits to the given data."""

from dataclasses import dataclass, replace

import numpy as np

from ...candles.engines.distance_draws import pair
from ...candles.relation.design import Design
from ...catalogs import Candles
from ...checks import Floats
from ...errors import InputError
from ...expansion.flat import best_omega_m, flat_curves
from ...expansion.options import ReconstructionOptions
from ...expansion.reconstruction import FEWEST_DRAWS, condition
from ...inference.chains import EFFECTIVE_SIZE
from ...models.cosmology import Cosmology
from ...probes.compressed import ProbeLikelihood
from ...probes.joint import share_scales
from ...simulate.candles import Survey
from ...simulate.universe import log_distance
from .analysis import Analysis, Sample, UnsoundFit

_PLACES = 6  # Of the truth, whose last bits may depend on the BLAS.


@dataclass(frozen=True, eq=False)
class Mocks:
    """The `survey` has the true covariates. Its distances, and the calibrators' `expected` data, are the true Ωm's."""

    truth: dict[str, float]
    calibrators: tuple[ProbeLikelihood, ...]
    options: ReconstructionOptions
    expected: tuple[Floats, ...]
    survey: Survey[Candles]
    extrapolate: bool

    @classmethod
    def like(cls, data: Sample, analysis: Analysis, seed: int) -> "Mocks":
        expansion = data.expansion
        relation = analysis.relation
        if expansion.candles:
            raise InputError(
                f"mocks redraw the calibrators, and this reconstruction was made with {expansion.candles}; "
                "give the probes, or a reconstruction of them alone"
            )
        means = analysis.calibrated(data, seed, EFFECTIVE_SIZE).mean
        values = dict(zip(relation.names, means, strict=True)) | {"Omega_m0": best_omega_m(expansion.calibrators)}
        truth = {name: round(float(value), _PLACES) for name, value in values.items()}
        candles = data.candles if analysis.cosmology_form else data.used
        distances = log_distance(candles.z, Cosmology(H0=70.0, Omega_m0=truth["Omega_m0"]))
        design = Design.over(relation, relation.measure(candles), distances, candles.noun)
        calibrators = tuple(share_scales(expansion.calibrators))  # Those that share a scale have one true value.
        curve = flat_curves(expansion.grid, np.array([truth["Omega_m0"]]))
        return cls(
            truth={name: truth[name] for name in analysis.parameters},
            calibrators=calibrators,
            options=replace(expansion.options, draws=max(len(expansion), FEWEST_DRAWS)),
            expected=tuple(each.model(curve)[0] for each in calibrators),
            survey=Survey(_without_noise(candles, design, truth.get("delta_x", 0.0)), relation, truth, distances),
            extrapolate=analysis.extrapolate,
        )

    def observe(self, rng: np.random.Generator) -> Sample:
        """New calibrators, their reconstruction, and new candles that pass the same selection."""
        calibrators = [each.redrawn(mean, rng) for each, mean in zip(self.calibrators, self.expected, strict=True)]
        expansion = condition(calibrators, self.options, int(rng.integers(2**63)), bayes_factor=False)
        if not expansion.converged:
            raise UnsoundFit("the reconstruction did not converge")
        candles = self.survey.observe(rng)
        return Sample(candles, expansion, *pair(candles, expansion, self.extrapolate))


def _without_noise(candles: Candles, design: Design, delta_x: float) -> Candles:
    """Covariates drawn in towards their mean, so that with new errors and scatter they vary as the measured ones do."""
    covariates = [each.values for each in candles.covariates]
    for k, population in enumerate(design.populations):
        true_share = population.reliability * max(1 - delta_x**2 / population.variance, 0)
        covariates[k] = covariates[k] - (1 - np.sqrt(true_share)) * population.deviation
    return candles.remeasured(candles.y, covariates)
