"""The densities that an importance sampler draws from."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..checks import Floats
from ..kernels.elementary import matmul
from .tiles import Tiles

# Wide copies of the first guess stay in every mixture. They bound the weights wherever the fitted components fail.
GUARD_SHARE, _GUARD_WIDTH, _GUARD_DEGREES = 0.06, 2.5, 3.0
SCOUT_DEGREES = 2.5
BLOCK = 4096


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
        values = np.empty(len(points))
        for start in range(0, len(points), BLOCK):
            terms = self.log_terms(self.distances(points[start : start + BLOCK].T))
            top = terms.max(axis=0)
            values[start : start + BLOCK] = top + np.log(np.exp(terms - top).sum(axis=0))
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

    def distances(self, columns: Floats) -> Floats:
        """The squared distance [k, n] of columns[d, n] from each centre, in that component's units."""
        whitening, offsets = self._whitening
        whitened = matmul(whitening, np.subtract(columns, self.centres[0][:, None], order="C"))
        whitened -= offsets
        whitened = whitened.reshape(*self.centres.shape, columns.shape[1])
        return np.einsum("kdn,kdn->kn", whitened, whitened)

    def log_terms(self, distances: Floats) -> Floats:
        """ln of each component's part [k, n] of the density."""
        degrees = self.degrees[:, None]
        return self._log_peaks - (degrees + self.centres.shape[1]) / 2 * np.log(1 + distances / degrees)

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        inverses = np.linalg.inv(self.factors).astype(np.float64)
        offsets = np.einsum("kij,kj->ki", inverses, self.centres - self.centres[0])
        return inverses.reshape(-1, self.centres.shape[1]), offsets.reshape(-1, 1)

    @cached_property
    def _log_peaks(self) -> Floats:
        size = self.centres.shape[1]
        gammas = [math.lgamma((nu + size) / 2) - math.lgamma(nu / 2) for nu in self.degrees.tolist()]
        volumes = np.log(np.einsum("kii->ki", self.factors)).sum(axis=1) + size / 2 * np.log(np.pi * self.degrees)
        return (np.log(self.shares) + gammas - volumes)[:, None]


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
