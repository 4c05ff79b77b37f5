"""The densities that an importance sampler draws from."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..checks import Floats
from ..kernels._matrices import matmul
from ..kernels._mixture import expectations, find_densities
from ..kernels.pool import run_chunks
from .tiles import Tiles

# Wide copies of the first guess stay in every mixture. They bound the weights wherever the fitted components fail.
GUARD_SHARE = 0.06
_GUARD_WIDTH = 2.5
_GUARD_DEGREES = 3.0
SCOUT_DEGREES = 2.5
_SECONDS_A_PAIR = 4e-9


class Components(NamedTuple):
    """A mixture as the kernels take it: with the inverses of its factors, and ln of each part at its centre."""

    centres: Floats
    whitenings: Floats
    log_peaks: Floats
    degrees: Floats


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mixture of Student's t, with shares[k], centres[k, d], Cholesky factors[k, d, d] and degrees[k] of freedom.

    The first `guards` components are never refitted.
    """

    shares: Floats
    centres: Floats
    factors: Floats
    degrees: Floats
    guards: int = 0

    @classmethod
    def about(cls, centre: Floats, covariance: Floats) -> "Proposal":
        """A first guess, from one centre[d] and covariance[d, d], or from several of each."""
        centres = np.atleast_2d(centre)
        count, size = centres.shape
        factors = np.linalg.cholesky(np.reshape(covariance, (count, size, size)))
        return cls(
            shares=np.repeat([GUARD_SHARE, 1 - GUARD_SHARE], count) / count,
            centres=np.concatenate([centres, centres]),
            factors=np.concatenate([_GUARD_WIDTH * factors, factors]),
            degrees=np.repeat([_GUARD_DEGREES, 6.0 + size], count),
            guards=count,
        )

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """points[n, d], grouped by their component."""
        parts = []
        for k, count in enumerate(rng.multinomial(n, self.shares)):
            normal = rng.standard_normal((self.centres.shape[1], count))
            stretch = np.sqrt(self.degrees[k] / rng.chisquare(self.degrees[k], count))
            parts.append(matmul(self.factors[k], normal) * stretch + self.centres[k][:, None])
        return np.ascontiguousarray(np.concatenate(parts, axis=1).T)

    def log_density(self, points: Floats) -> Floats:
        """The normalised ln q of points[n, d]."""
        points = np.ascontiguousarray(points)
        values = np.empty(len(points))
        components = self._components

        def task(start: int, stop: int) -> None:
            find_densities(components, points[start:stop], values[start:stop])

        run_chunks(task, len(points), _SECONDS_A_PAIR * len(self.shares))
        return values

    @property
    def widths(self) -> Floats:
        """Each parameter's scale within a typical component."""
        return np.sqrt(np.einsum("k,kij,kij->i", self.shares, self.factors, self.factors))

    def scout(self) -> "Proposal":
        """A copy that looks further from each component, and as hard from the faint ones."""
        shares = self.shares.copy()
        shares[self.guards :] = (shares[self.guards :] + 3 * shares[self.guards :].mean()) / 4
        return replace(self, shares=shares, degrees=np.full(len(shares), SCOUT_DEGREES))

    def distances(self, points: Floats) -> Floats:
        """The squared distance [k, n] of points[n, d] from each centre, in that component's units."""
        distances = np.empty((len(self.shares), len(points)))
        find_densities(self._components, points, np.empty(len(points)), distances)
        return distances

    def log_terms(self, points: Floats) -> Floats:
        """ln of each component's part [k, n] of the density."""
        degrees = self.degrees[:, None]
        powers = (degrees + self.centres.shape[1]) / 2
        return self._components.log_peaks[:, None] - powers * np.log1p(self.distances(points) / degrees)

    def refitted(self, points: Floats, weights: Floats) -> "Proposal":
        """One step of expectation and maximisation on weighted points[n, d]. It drops components that hold nothing."""
        shares, squares, moments = expectations(self._components, points, weights)
        kept = shares > 1e-4
        moments = moments[kept] / moments[kept, :1, :1]
        shifts = moments[:, 1:, :1]
        scatter = moments[:, 1:, 1:] - shifts * shifts.swapaxes(1, 2)
        # The old shape counts as one draw, which keeps the new one from being singular.
        trust = (1 / (1 + shares[kept] ** 2 / squares[kept]))[:, None, None]
        change = np.linalg.cholesky((1 - trust) * scatter + trust * np.eye(points.shape[1]))
        old = self.factors[kept]
        return Proposal(shares[kept], self.centres[kept] + (old @ shifts)[..., 0], old @ change, self.degrees[kept])

    @cached_property
    def _components(self) -> Components:
        size = self.centres.shape[1]
        gammas = [math.lgamma((nu + size) / 2) - math.lgamma(nu / 2) for nu in self.degrees.tolist()]
        volumes = np.log(np.einsum("kii->ki", self.factors)).sum(axis=1) + size / 2 * np.log(np.pi * self.degrees)
        return Components(
            centres=np.ascontiguousarray(self.centres),
            whitenings=np.ascontiguousarray(np.linalg.inv(self.factors), dtype=np.float64),
            log_peaks=np.log(self.shares) + gammas - volumes,
            degrees=self.degrees,
        )


@dataclass(frozen=True, eq=False)
class Paved:
    """A `mixture`, which stands for a part exp(log_mass) of the density's integral, and `tiles` for the rest."""

    mixture: Proposal
    log_mass: float
    tiles: Tiles

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        count = rng.binomial(n, math.exp(self._log_shares[0]))
        return np.vstack([self.mixture.draw(count, rng), self.tiles.draw(n - count, rng)])

    def log_density(self, points: Floats) -> Floats:
        of_mixture, of_tiles = self._log_shares
        return np.logaddexp(of_mixture + self.mixture.log_density(points), of_tiles + self.tiles.log_density(points))

    @property
    def _log_shares(self) -> Floats:
        log_masses = np.array([self.log_mass, self.tiles.log_mass])
        return log_masses - np.logaddexp(*log_masses)
