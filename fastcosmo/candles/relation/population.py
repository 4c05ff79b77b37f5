"""The true values of a noisy covariate, in a population of any shape.

The latent form takes that population as Gaussian and of one width, which is enough to find a slope. But where it is
skewed, or narrows with redshift, the mean y at a given x is curved, and a flux limit can follow that curve. So mocks
that decide between explanations take their true values from the population as the sample shows it: in each stratum
of redshift, a mixture of narrow Gaussians whose weights are fitted through the noise.
"""

from dataclasses import dataclass

import numpy as np

from ...checks import Floats
from .design import Design, Prediction

_WIDTH = 0.25  # Of a component, and the spacing of the components, in units of the true values' spread.
_STEPS = 60  # Of expectation–maximisation. Further ones only sharpen details that the noise hides.


@dataclass(frozen=True, eq=False)
class Deconvolved:
    """How a relation's `prediction` changes with the component that an object's true covariate belongs to.

    Component k has the chance cumulative[k] − cumulative[k − 1], and adds `offset` + `gain` · centres[k] to the mean y.
    The prediction's variance is that within one component.
    """

    prediction: Prediction
    centres: Floats
    cumulative: Floats
    offset: Floats
    gain: Floats

    @classmethod
    def of(cls, design: Design, pivoted: Floats) -> "Deconvolved":
        """For a design in the latent form, with one covariate and one slope."""
        (population,) = design.populations
        theta = design.relation.named(pivoted)
        deviation, reliability = population.deviation, population.reliability
        spread = max(population.variance - float(theta.delta_x) ** 2, 1e-6 * population.variance)
        noise = np.maximum(population.variance / reliability - spread, 1e-12 * spread)
        width = _WIDTH * spread**0.5
        # Drawn in until they vary as the true values do, the measured ones show where components are needed.
        cells, members = np.unique(
            np.round(deviation * np.sqrt(spread / (spread + noise)) / width), return_inverse=True
        )
        centres = cells * width
        distances = (deviation - centres[:, None]) ** 2 / (noise + width**2)
        chances = np.exp(-0.5 * (distances - distances.min(axis=0)))
        for rows in design.measurements.strata():
            counts = np.bincount(members[rows], minlength=len(cells)).astype(float)
            chances[:, rows] = _posterior(chances[:, rows], counts)

        # An error of y that goes with the noise in x also depends on how much of the deviation is true.
        slope = theta.slopes[0] - design.measurements.xy_covariance[0] / reliability / noise
        in_whole = spread / (spread + noise)
        in_component = width**2 / (width**2 + noise)
        prediction = design.predict(pivoted)
        variance = np.maximum(prediction.variance + slope**2 * noise * (in_component - in_whole), theta.delta**2)
        return cls(
            prediction=prediction._replace(variance=variance),
            centres=centres,
            cumulative=chances.cumsum(axis=0),
            offset=slope * (in_component - in_whole) * deviation,
            gain=slope * (1 - in_component),
        )

    def draw(self, count: int, rng: np.random.Generator) -> Prediction:
        """The prediction, with a row of residuals for each of `count` mocks."""
        levels = rng.random((count, len(self.gain)))
        components = np.zeros(levels.shape, np.uint16)
        for below in self.cumulative[:-1]:
            components += levels > below
        moves = self.offset + self.gain * self.centres[components]
        return self.prediction._replace(residual=self.prediction.residual - moves)


def _posterior(likelihoods: Floats, weights: Floats) -> Floats:
    """[component, object]: the chance of each membership, once the components' `weights` are fitted."""
    for _ in range(_STEPS):
        chances = likelihoods * (weights[:, None] + 1e-9)
        chances /= chances.sum(axis=0)
        weights = chances.sum(axis=1)
    return chances
