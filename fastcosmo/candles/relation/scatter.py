"""The laws by which candles scatter about their relation. csrc/candles/scatter.pxi has their log-likelihoods.

A law is laid over one prediction: each candle's `residual` r, and the `variance` s² that the relation gives it.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ...catalogs.columns import Mask
from ...checks import Floats

_NODES = 48
# A limit this many s above the prediction has a billionth of a detection's weight, and a higher one is given the same.
_IDLE = 6.5
_PULL_SEED = 0x5CA77E2  # Unlike any that a user's simulation would have.


class Working(NamedTuple):
    """What stands for each candle in a least-squares fit of the relation's mean.

    `residual` has mean zero and the standard deviation `error`. `information` is its Fisher weight, and `score` is
    −∂ln L/∂r.
    """

    residual: Floats
    error: Floats
    information: Floats
    score: Floats

    @classmethod
    def weighted(cls, residual: Floats, information: Floats) -> Self:
        return cls(residual, information**-0.5, information, residual * information)


@dataclass(frozen=True, eq=False)
class Scatter:
    """Gaussian scatter. Each other law overrides what it changes."""

    residual: Floats
    variance: Floats

    pull_label: ClassVar[str] = "unit Gaussian"

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the variance of r among the objects of a sample."""
        return np.zeros(len(self.residual)), self.variance

    def working(self) -> Working:
        return Working.weighted(self.residual, 1 / self.variance)

    def bias_slope(self, moved: Self, step: float) -> Floats:
        """How fast the working residual's mean moves with a parameter of the law, which is `step` higher in `moved`."""
        return np.zeros(len(self.residual))

    def pulls(self) -> Floats:
        """The residuals in units of their scatter. They follow `pull_density`."""
        return self.residual / np.sqrt(self.variance)

    def pull_density(self, pulls: Floats) -> Floats:
        return np.exp(-0.5 * pulls**2) / math.sqrt(math.tau)

    def normal_scores(self) -> Floats:
        """The unit Gaussian values that are as probable as the residuals."""
        return self.pulls()

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """[mock, candle]: random residuals. For this, the law's own arrays may have a row for each mock."""
        return np.sqrt(self.variance) * rng.standard_normal((count, self.residual.shape[-1]))


@dataclass(frozen=True, eq=False)
class Student(Scatter):
    """Student's t with `nu` degrees of freedom and the scale s."""

    nu: float

    pull_label: ClassVar[str] = "Student's $t$"

    def moments(self) -> tuple[Floats, Floats]:
        return np.zeros(len(self.residual)), self.variance * (self.nu / (self.nu - 2))

    def working(self) -> Working:
        nu = self.nu
        return Working(
            residual=self.residual,
            error=np.sqrt(self.moments()[1]),
            information=(nu + 1) / (nu + 3) / self.variance,
            score=self.residual * (nu + 1) / (nu * self.variance + self.residual**2),
        )

    def pull_density(self, pulls: Floats) -> Floats:
        nu = self.nu
        peak = math.exp(math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2)) / math.sqrt(nu * math.pi)
        return peak * (1 + pulls**2 / nu) ** (-(nu + 1) / 2)

    def normal_scores(self) -> Floats:
        from scipy.special import ndtri, stdtr

        pulls = self.pulls()
        return -np.sign(pulls) * ndtri(stdtr(self.nu, -np.abs(pulls)))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return np.sqrt(self.variance) * rng.standard_t(self.nu, (count, self.residual.shape[-1]))


@dataclass(frozen=True, eq=False)
class Truncated(Scatter):
    """Gaussian scatter under a flux limit, which keeps an object with the probability Φ((y − limit) / `width`).

    `above` is the height of the predicted y over the limit, and a width of 0 is a hard cut.
    """

    above: Floats
    width: float

    def moments(self) -> tuple[Floats, Floats]:
        variance = self.variance
        total = np.sqrt(variance + self.width**2)
        height = self.above / total
        hazard = _hazard(height)
        return variance / total * hazard, variance - (variance / total) ** 2 * hazard * (height + hazard)

    def working(self) -> Working:
        bias, response = self._bias_and_response()
        return Working.weighted((self.residual - bias) / response, response / self.variance)

    def bias_slope(self, moved: Self, step: float) -> Floats:
        bias, response = self._bias_and_response()
        return (moved.moments()[0] - bias) / step / response

    def pulls(self) -> Floats:
        """The limit skews r / s, so these are the unit Gaussian values of equal probability."""
        from scipy.special import ndtri

        residual = self.residual
        edge = -self.above
        reach = 8 * np.sqrt(self.variance)
        lowest = np.maximum(np.minimum(residual, 0) - reach, np.minimum(residual, edge) - 8 * self.width)
        highest = np.maximum(np.maximum(residual, edge), 0) + reach
        lower, upper = self._mass(lowest, residual), self._mass(residual, highest)
        # Rounding can put an object right on a hard limit. It then counts as no stranger than a sample's faintest.
        floor = np.where((lower < upper) & (self.width == 0), 0.1 / len(residual), 1e-300)
        return np.sign(upper - lower) * ndtri(np.maximum(np.minimum(lower, upper) / (lower + upper + 1e-300), floor))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """An object is kept if its y, blurred by the width, is above the limit."""
        from scipy.special import log_ndtr, ndtri_exp

        size = count, self.residual.shape[-1]
        total = np.sqrt(self.variance + self.width**2)
        blurred = -ndtri_exp(log_ndtr(self.above / total) - rng.standard_exponential(size))
        return (self.variance * blurred + self.width * np.sqrt(self.variance) * rng.standard_normal(size)) / total

    def _bias_and_response(self) -> tuple[Floats, Floats]:
        """A limit keeps the bright side of faint objects, so the mean y follows only a share of any change."""
        bias, seen_variance = self.moments()
        return bias, seen_variance / self.variance

    def _mass(self, start: Floats, stop: Floats) -> Floats:
        """Between two residuals, relative to the Gaussian density at the measured one, so that it cannot underflow."""
        from scipy.special import ndtr

        total = np.zeros(len(start))
        for node, weight in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True):
            at = start + (stop - start) * (node + 1) / 2
            kept = ndtr((self.above + at) / self.width) if self.width else 1.0
            total += weight * kept * np.exp(np.minimum((self.residual**2 - at**2) / (2 * self.variance), 600))
        return total * (stop - start)


@dataclass(frozen=True, eq=False)
class Censored(Scatter):
    """Gaussian scatter, where r is only an `upper_limit` for some objects. Each of those has the likelihood Φ(r / s).

    No object is missing, so the moments and the draws are those of the whole Gaussian, before any is censored.
    """

    upper_limit: Mask

    def working(self) -> Working:
        """A limit stands as the measurement whose ln L has the same slope and curvature, which lies below it."""
        scale, height, hazard = self._limits()
        residual = self.residual.copy()
        information = 1 / self.variance
        residual[self.upper_limit] = -scale / (height + hazard)
        information[self.upper_limit] *= hazard * (height + hazard)
        return Working.weighted(residual, information)

    def bias_slope(self, moved: Self, step: float) -> Floats:
        """The Fisher matrix's entry between the mean and s, all laid on the limits, whose thresholds are known.

        At a threshold t·s above the prediction, E[r / s; detected] and E[φ/Φ; not detected] both equal φ(t).
        """
        scale, height, hazard = self._limits()
        slope = np.zeros(len(self.residual))
        slope[self.upper_limit] = (height + 1 / (height + hazard)) * (moved._limits()[0] - scale) / step
        return slope

    def pulls(self) -> Floats:
        """A limit gets a draw among the values below it, always the same, so that all follow a unit Gaussian."""
        from scipy.special import log_ndtr, ndtri_exp

        pulls = super().pulls()
        depths = np.random.default_rng(_PULL_SEED).standard_exponential(np.count_nonzero(self.upper_limit))
        pulls[self.upper_limit] = ndtri_exp(log_ndtr(pulls[self.upper_limit]) - depths)
        return pulls

    def _limits(self) -> tuple[Floats, Floats, Floats]:
        """Each limit's s, its height r / s, and φ / Φ there."""
        scale = np.sqrt(self.variance[self.upper_limit])
        height = np.minimum(self.residual[self.upper_limit] / scale, _IDLE)
        return scale, height, _hazard(height)


def _hazard(height: Floats) -> Floats:
    """φ / Φ of the unit Gaussian."""
    from scipy.special import erfcx

    return np.sqrt(2 / np.pi) / erfcx(-np.minimum(height, 30) / np.sqrt(2))
