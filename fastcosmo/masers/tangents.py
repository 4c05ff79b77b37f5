"""Each galaxy's likelihood as a function of its true velocity.

Across the velocities that its errors allow, the distance curve is all but straight. On that tangent the likelihood is
close to a Gaussian in the distance's pull χ, in which it has no edge. So integrals and draws are made in χ.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..checks import Floats
from ..kernels.masers._masers import true_distances
from ..kernels.masers.table import DISTANCE, LEAST_VARIANCE, SKEW, VELOCITY, VELOCITY_ERR, WIDTH
from .errors import pulls_at, residuals_at

# Gauss–Hermite quadrature, for the mean over a unit Gaussian.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_WEIGHTS /= _WEIGHTS.sum()
# Metropolis steps from the Gaussian, for each unit of skew.
_STEPS_PER_SKEW = 8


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
        distances, slopes = true_distances(points, velocities)
        variances = table[VELOCITY_ERR, :, None] ** 2 + LEAST_VARIANCE + points[2] ** 2
        return cls(table[:, :, None], variances, velocities, distances, slopes)

    def blurs(self) -> Floats:
        """The variance, in Mpc², that a velocity's own gives to the distance on the curve."""
        return self.slopes**2 * self.velocity_variances

    def local_widths(self) -> Floats:
        """Each distance's error, had it been measured at the true one. It is 1 / (dχ/dD)."""
        return self.table[WIDTH] * np.exp(self.table[SKEW] * self._pulls)

    def chi2(self) -> Floats:
        """Each galaxy's χ²."""
        return (self.velocities - self.table[VELOCITY]) ** 2 / self.velocity_variances + self._pulls**2

    def log_widths(self) -> Floats:
        """ln ∫ exp(−Δχ²/2) dv / √(2π), if the velocities are the best ones."""
        near = self._nearby()
        log_widths = np.log(near.spread * near.lever * np.sqrt(self.velocity_variances))
        if not near.skew.any():
            return log_widths
        return log_widths + np.log(np.tensordot(_WEIGHTS, np.exp(near.log_excess(_NODES[:, None, None])), 1))

    def draw(self, rng: np.random.Generator) -> Floats:
        """True velocities from their likelihood, if these are the best ones."""
        near = self._nearby()
        normals = rng.standard_normal(self.velocities.shape)
        for i, skew in enumerate(near.skew[:, 0]):
            one = _Nearby._make(field[i] for field in near)
            excess = one.log_excess(normals[i])
            for _ in range(math.ceil(_STEPS_PER_SKEW * abs(skew))):
                proposed = rng.standard_normal(len(excess))
                new_excess = one.log_excess(proposed)
                accepted = excess - new_excess < rng.standard_exponential(len(excess))
                normals[i] = np.where(accepted, proposed, normals[i])
                excess = np.where(accepted, new_excess, excess)
        return self.velocities + np.sqrt(self.velocity_variances) * np.sign(self.slopes) * near.moves(normals)

    @cached_property
    def _pulls(self) -> Floats:
        return pulls_at((self.distances - self.table[DISTANCE]) / self.table[WIDTH], self.table[SKEW])

    def _nearby(self) -> "_Nearby":
        lever = self.local_widths() / np.sqrt(self.blurs())
        return _Nearby(self._pulls, self.table[SKEW], lever, spread=1 / np.sqrt(1 + lever**2))


class _Nearby(NamedTuple):
    """The likelihood about the best velocity, where χ is `pull`, and a unit of χ is `lever` errors of the velocity.

    It is roughly a Gaussian in χ of width `spread`, in which `normals` count.
    """

    pull: Floats
    skew: Floats
    lever: Floats
    spread: Floats

    def moves(self, normals: Floats) -> Floats:
        """From the best velocity, in its errors."""
        return self.lever * residuals_at(self.spread * normals, self.skew)

    def log_excess(self, normals: Floats) -> Floats:
        """ln of the likelihood's density in χ over the Gaussian's."""
        steps = self.spread * normals
        moves = self.moves(normals)
        # At the best velocity the two terms' gradients cancel, so the velocity's own pull is −pull / lever.
        rise = steps * (steps + 2 * self.pull) + moves * (moves - 2 * self.pull / self.lever)
        return self.skew * steps + 0.5 * (normals**2 - rise)
