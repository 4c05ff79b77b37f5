"""Each galaxy's likelihood as a function of its true velocity.

Across the velocities that its errors allow, the distance curve is all but straight. On that tangent the likelihood is
a Gaussian, or with two-sided errors two that meet where the true distance equals the measured one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..checks import Floats
from ..kernels.masers.model import (
    DISTANCE,
    ERR_MINUS,
    ERR_PLUS,
    LEAST_VARIANCE,
    VELOCITY,
    VELOCITY_ERR,
    true_distances,
)


@dataclass(frozen=True)
class Tangents:
    """True `velocities`, their `distances` in Mpc and the `slopes` of those, each shaped (galaxies, points).

    `table` is the kernels', with one more axis, and `velocity_variances` include σ_pec².
    """

    table: Floats
    velocity_variances: Floats
    velocities: Floats
    distances: Floats
    slopes: Floats

    @classmethod
    def at(cls, table: Floats, points: Floats, velocities: Floats) -> Self:
        """The tangents at these velocities, for parameters shaped (3, points)."""
        distances, slopes = np.empty((2, *velocities.shape))
        true_distances(points, velocities, distances, slopes)
        variances = table[VELOCITY_ERR, :, None] ** 2 + LEAST_VARIANCE + points[2] ** 2
        return cls(table[:, :, None], variances, velocities, distances, slopes)

    def total_variances(self) -> Floats:
        """Of each measured distance about the curve at the measured velocity, for the mean of its two errors."""
        return (0.5 * (self.table[ERR_PLUS] + self.table[ERR_MINUS])) ** 2 + self.slopes**2 * self.velocity_variances

    def chi2(self, moves: Floats | float = 0.0) -> Floats:
        """Each galaxy's χ², `moves` km/s along its tangent."""
        offsets = self.velocities + moves - self.table[VELOCITY]
        residuals = self.distances + self.slopes * moves - self.table[DISTANCE]
        errors = np.where(residuals > 0, self.table[ERR_PLUS], self.table[ERR_MINUS])
        return offsets**2 / self.velocity_variances + (residuals / errors) ** 2

    def log_widths(self) -> Floats:
        """ln ∫ exp(−Δχ²/2) dv / √(2π), if the velocities are the best ones."""
        if self._symmetric:
            return np.log(self._widths(self.table[ERR_PLUS]))
        from scipy.special import log_ndtr

        gaps = self.distances + self.slopes * (self.table[VELOCITY] - self.velocities) - self.table[DISTANCE]
        least, halves = self.chi2(), []
        for side, errors in (1, self.table[ERR_PLUS]), (-1, self.table[ERR_MINUS]):
            # The Gaussian of this side's error, of which only the part on this side of the kink counts.
            variances = errors**2 + self.slopes**2 * self.velocity_variances
            widths = self._widths(errors)
            inside = side * gaps * errors**2 / (variances * np.abs(self.slopes) * widths)
            halves.append(np.log(widths) + log_ndtr(inside) - 0.5 * (gaps**2 / variances - least))
        with np.errstate(invalid="ignore"):  # Where no velocity fits, all of these are NaN.
            return np.logaddexp(*halves)

    def draw(self, rng: np.random.Generator) -> Floats:
        """True velocities from their likelihood, if these are the best ones."""
        widths = self._widths(np.maximum(self.table[ERR_PLUS], self.table[ERR_MINUS]))
        normals = rng.standard_normal(widths.shape)
        if not self._symmetric:  # The wider side's Gaussian lies above the likelihood, so rejection is exact.
            least, pending = self.chi2(), np.ones(widths.shape, dtype=bool)
            while pending.any():
                excess = self.chi2(widths * normals) - least - normals**2
                pending &= excess > 2 * rng.standard_exponential(widths.shape)
                normals[pending] = rng.standard_normal(np.count_nonzero(pending))
        return self.velocities + widths * normals

    @property
    def _symmetric(self) -> bool:
        return np.array_equal(self.table[ERR_PLUS], self.table[ERR_MINUS])

    def _widths(self, errors: Floats) -> Floats:
        return 1 / np.sqrt(1 / self.velocity_variances + (self.slopes / errors) ** 2)
