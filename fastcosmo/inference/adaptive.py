"""Importance sampling of any density in up to a dozen dimensions, from a mixture that adapts itself to it.

A density maps points[n, d] to their ln p, which need not be normalised, and is −inf or NaN where there is none.
The mixture is refitted to weighted draws by expectation and maximisation, and gains components where it falls short.
Those draws come from a scout, a copy with longer tails that favours its faint components, and the fit is partly to
a flattened copy of the density. Both make a long, thin tail hard to miss. A ridge that is too thin and bent for
so few components is paved with tiles.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..checks import Floats
from ..errors import InputError
from ..kernels.elementary import matmul
from ..progress import Advance
from .chains import EFFECTIVE_SIZE
from .tiles import MOST_TILES, LogDensity, Tiles, pave
from .weights import efficiency, log_mean_exp, resample

# From samples[n, d], and whether to look thoroughly, to points[m, d].
Landmarks = Callable[[Floats, bool], Floats]

# Wide copies of the first guess stay in every mixture. They bound the weights wherever the fitted components fail.
_GUARD_SHARE, _GUARD_WIDTH, _GUARD_DEGREES = 0.06, 2.5, 3.0
_FLATTENED_SHARE = 0.25
_SCOUT_DEGREES = 2.5
_OUTPOSTS = 6
_GOOD_EFFICIENCY = 0.6
# Where the density is this many times the proposal, it is missed.
_SHORTFALL = 8.0
# Weights whose variance is infinite, or not yet resolved, leave much of Σw² with the heaviest one.
_HEAVIEST_SHARE = 0.1
_MOST_COMPONENTS = 32
# With all of those in use, refitting does not bring down a missed share that is this large.
_BEYOND_MENDING = 0.02
_ROUNDS = 30
_ATTEMPTS = 6
_BLOCK = 4096
# Below the first efficiency, paving is quicker than more draws. Below the second, they are not worth the wait.
_POOR, _HOPELESS = 0.1, 0.01
_MOST_MISSED = 2e-3
# In ln p below the highest draw. A landmark that is lower still leads to nothing of weight.
_DEEPEST_LANDMARK = 10.0
_HEAVY_SEEDS = 20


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
            shares=np.repeat([_GUARD_SHARE, 1 - _GUARD_SHARE], count) / count,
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
        for start in range(0, len(points), _BLOCK):
            terms = self.log_terms(self.distances(points[start : start + _BLOCK].T))
            top = terms.max(axis=0)
            values[start : start + _BLOCK] = top + np.log(np.exp(terms - top).sum(axis=0))
        return values

    @property
    def widths(self) -> Floats:
        """Each parameter's scale within a typical component."""
        return np.sqrt(np.einsum("k,kij,kij->i", self.shares, self.factors, self.factors))

    def scout(self) -> "Proposal":
        """A copy that looks further from each component, and as hard from the faint ones."""
        shares = self.shares.copy()
        shares[self.guards :] = (shares[self.guards :] + 3 * shares[self.guards :].mean()) / 4
        return replace(self, shares=shares, degrees=np.full(len(shares), _SCOUT_DEGREES))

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


@dataclass(frozen=True, eq=False)
class Sampled:
    """Equally weighted samples[n, d], and ln ∫ p with its standard error. `proposal` is the one that drew them."""

    samples: Floats
    effective_size: float
    log_evidence: float
    log_evidence_error: float
    converged: bool
    proposal: Proposal | Paved


class _Batch(NamedTuple):
    points: Floats
    log_target: Floats
    log_proposal: Floats

    @property
    def log_weights(self) -> Floats:
        return self.log_target - self.log_proposal

    @property
    def flattened_log_weights(self) -> Floats:
        """For a power of the density, which widens a Gaussian by about as much as one proposal can cover."""
        return self.log_target / (1 + 2 / math.sqrt(self.points.shape[1])) - self.log_proposal

    def joined(self, other: "_Batch") -> "_Batch":
        return _Batch(*map(np.concatenate, zip(self, other, strict=True)))


def adapt(
    log_density: LogDensity,
    centre: Floats,
    covariance: Floats,
    rng: np.random.Generator,
    effective_size: int = EFFECTIVE_SIZE,
) -> tuple[Proposal, float]:
    """A proposal for the density, and its efficiency: the effective samples that one draw is worth.

    `centre` and `covariance` are a guess, such as the mode and its inverse Hessian. Give several, stacked, if there
    may be several modes. A guess that is good already costs one batch of 300 (d + 1) points. The larger the
    `effective_size` to come, the more care is taken.
    """
    proposal = Proposal.about(centre, covariance)
    for _ in range(_ROUNDS):
        batch = _explore(log_density, proposal, rng)
        if np.count_nonzero(np.isfinite(batch.log_target)) > proposal.centres.shape[1]:
            return _improve(log_density, proposal, batch, rng, effective_size)
        covariance = np.divide(covariance, 9)
        proposal = Proposal.about(centre, covariance)
    raise InputError(f"the posterior is zero all around the starting point {centre}; check the priors")


def sample(
    log_density: LogDensity,
    proposal: Proposal | Paved,
    rng: np.random.Generator,
    effective_size: int,
    advance: Advance | None = None,
    landmarks: Landmarks = lambda samples, thorough: samples[:0],
) -> Sampled:
    """Samples worth at least `effective_size` independent ones, unless they are not `converged`.

    Weights cannot show what no draw comes near, so `landmarks` give points of high density that were found in some
    other way. Where those or the weights show that the proposal falls short, it is paved, and the draws are made anew.
    `advance` is told how many points have been weighed.
    """
    marks = None
    for attempt in range(_ATTEMPTS):
        least = _HOPELESS if attempt else _POOR
        batch, chosen, size = _gather(log_density, proposal, rng, effective_size, least, advance)
        resolved = size >= effective_size and _is_resolved(batch.log_weights)
        # Where one draw would count as several effective samples, the density is missed.
        log_limit = log_mean_exp(batch.log_weights) + math.log(_SHORTFALL * len(batch.points) / size)
        floor = batch.log_target.max() - _DEEPEST_LANDMARK
        missed = partial(_missed, log_density, proposal, log_limit, floor)
        seeds = missed(landmarks(chosen, False))
        if converged := resolved and not len(seeds) and marks is None:
            break
        marks = landmarks(chosen, True) if marks is None else marks
        heaviest = batch.points[np.argsort(batch.log_weights)[-_HEAVY_SEEDS:]]
        paved = _pave(
            log_density, proposal, batch, np.vstack([seeds, missed(marks), heaviest[: 0 if resolved else None]]), rng
        )
        if len(paved.tiles) >= MOST_TILES:
            break
        fresh = paved.tiles[len(proposal.tiles) if isinstance(proposal, Paved) else 0 :]
        log_missed = _log_mass_missed(log_density, proposal, log_limit, fresh, rng)
        if converged := resolved and log_missed < log_mean_exp(batch.log_weights) + math.log(_MOST_MISSED):
            break
        proposal = paved
    error = math.sqrt(max(1 / efficiency(batch.log_weights) - 1, 0) / len(batch.points))
    return Sampled(rng.permutation(chosen), size, log_mean_exp(batch.log_weights), error, converged, proposal)


def _gather(
    log_density: LogDensity,
    proposal: Proposal | Paved,
    rng: np.random.Generator,
    effective_size: int,
    least_efficiency: float,
    advance: Advance | None,
) -> tuple[_Batch, Floats, float]:
    """Draws until they are enough, or more would be wasted; and the samples that they give, with their worth."""
    batch = _draw(log_density, proposal, max(int(1.4 * effective_size), 1000), rng, advance)
    while True:
        chosen, size = _equalise(batch, rng)
        promising = _is_resolved(batch.log_weights) and size > least_efficiency * len(batch.points)
        if size >= effective_size or not promising:
            return batch, chosen, size
        more = int(len(batch.points) * min(1.05 * effective_size / size - 1, 10))
        batch = batch.joined(_draw(log_density, proposal, more, rng, advance))


def _missed(
    log_density: LogDensity, proposal: Proposal | Paved, log_limit: float, floor: float, points: Floats
) -> Floats:
    """Those of `points` whose ln density is above the `floor`, and whose ln weight would be above the limit."""
    return points[log_density(points) > np.maximum(proposal.log_density(points) + log_limit, floor)]


def _log_mass_missed(
    log_density: LogDensity, proposal: Proposal | Paved, log_limit: float, tiles: Tiles, rng: np.random.Generator
) -> float:
    """ln ∫ p over that part of the tiles where ln of the proposal's weights would be above the limit."""
    if not len(tiles):
        return -math.inf
    batch = _draw(log_density, tiles, _BLOCK, rng)
    missed = batch.log_target > proposal.log_density(batch.points) + log_limit
    return float(np.logaddexp.reduce(batch.log_weights[missed], initial=-np.inf)) - math.log(_BLOCK)


def _pave(
    log_density: LogDensity, proposal: Proposal | Paved, batch: _Batch, seeds: Floats, rng: np.random.Generator
) -> Paved:
    """The proposal, with tiles from the seeds over all that it leaves bare."""
    # A lucky draw must not make the mixture seem to hold more than it does.
    log_mass = log_mean_exp(
        np.minimum(batch.log_weights, np.sort(batch.log_weights[batch.log_target > -np.inf])[-10:][0])
    )
    if isinstance(proposal, Proposal):
        proposal = Paved(proposal, log_mass, Tiles.none(seeds.shape[1]))
    mixture, log_mass = proposal.mixture, min(log_mass, proposal.log_mass)
    if not len(seeds):
        return proposal

    def log_covered(points: Floats) -> Floats:
        return mixture.log_density(points) + log_mass + math.log(_SHORTFALL / 2)

    widths = (
        np.vstack([seeds, batch.points[resample(batch.flattened_log_weights, 100, rng)]]).std(axis=0) + mixture.widths
    )
    tiles = pave(log_density, log_covered, proposal.tiles, seeds, widths, batch.log_target.max(), rng)
    return Paved(mixture, log_mass, tiles)


def _explore(log_density: LogDensity, proposal: Proposal, rng: np.random.Generator) -> _Batch:
    size, fitted = proposal.centres.shape[1], len(proposal.shares) - proposal.guards
    return _draw(log_density, proposal.scout(), (size + 1) * max(300, max(50, 8 * size) * fitted), rng)


def _draw(
    log_density: LogDensity,
    proposal: Proposal | Paved | Tiles,
    count: int,
    rng: np.random.Generator,
    advance: Advance | None = None,
) -> _Batch:
    points, log_target = proposal.draw(count, rng), np.empty(count)
    for start in range(0, count, 16 * _BLOCK):
        block = slice(start, start + 16 * _BLOCK)
        log_target[block] = log_density(points[block])
        if advance is not None:
            advance(len(points[block]))
    log_target[np.isnan(log_target)] = -np.inf
    return _Batch(points, log_target, proposal.log_density(points))


def _is_resolved(log_weights: Floats) -> bool:
    return bool(_HEAVIEST_SHARE * np.exp(2 * (log_weights - log_weights.max())).sum() > 1)


def _improve(
    log_density: LogDensity, proposal: Proposal, batch: _Batch, rng: np.random.Generator, effective_size: int
) -> tuple[Proposal, float]:
    """Refit until a scout's batch shows nothing missed, and more efficiency is not to be had, or not worth it."""
    # What may be missed is a fifth of the samples' own noise in a probability, and never much.
    best, allowance = 0.0, min(max(0.1 / math.sqrt(effective_size), 3e-4), 1e-3)
    for _ in range(_ROUNDS):
        found, missed, log_shortfalls = _assess(proposal, batch)
        worth_a_round = effective_size * (1 / found - 1 / _GOOD_EFFICIENCY) > 2 * len(batch.points)
        if missed < allowance and (not worth_a_round or found < 1.05 * best):
            batch = _look_further(log_density, proposal, batch, log_shortfalls, rng)
            found, missed, log_shortfalls = _assess(proposal, batch)
            if missed < allowance:
                break
        if len(proposal.shares) - proposal.guards >= _MOST_COMPONENTS and missed > _BEYOND_MENDING:
            break
        best = max(best, found)
        proposal = _refit(proposal, batch, log_shortfalls, rng)
        batch = _explore(log_density, proposal, rng)
    return proposal, min(found, 1.0)


def _assess(proposal: Proposal, batch: _Batch) -> tuple[float, float, Floats]:
    """From a scout's batch: the proposal's efficiency, the mass that it misses, and ln(density / proposal) at each."""
    log_integral = log_mean_exp(batch.log_weights)
    masses = np.exp(batch.log_weights - log_integral) / len(batch.points)
    log_shortfalls = batch.log_target - log_integral - proposal.log_density(batch.points)
    found = 1 / float(np.sum(masses * np.exp(np.minimum(log_shortfalls, 500))))
    return found, float(masses[log_shortfalls > math.log(_SHORTFALL)].sum()), log_shortfalls


def _look_further(
    log_density: LogDensity, proposal: Proposal, batch: _Batch, log_shortfalls: Floats, rng: np.random.Generator
) -> _Batch:
    """The scout's batch, with more draws about any outlying points where the density has not fallen as it should."""
    size, fitted = proposal.centres.shape[1], slice(proposal.guards, None)
    points = batch.points[log_shortfalls > 0]
    distances = proposal.distances(points.T)[fitted]
    # About the 98th percentile of a Gaussian's.
    outlying = np.flatnonzero(distances.min(axis=0) > size + 3 * math.sqrt(2 * size))
    if not len(outlying):
        return batch
    chosen = outlying[np.argsort(log_shortfalls[log_shortfalls > 0][outlying])[-_OUTPOSTS:]]
    outposts = Proposal(
        shares=np.full(len(chosen), 1 / len(chosen)),
        centres=points[chosen],
        factors=1.5 * proposal.factors[fitted][distances[:, chosen].argmin(axis=0)],
        degrees=np.full(len(chosen), _SCOUT_DEGREES),
    )
    extra = _draw(log_density, outposts, 25 * (size + 1) * len(chosen), rng)
    both, share = batch.joined(extra), len(extra.points) / (len(batch.points) + len(extra.points))
    by_scout = np.append(batch.log_proposal, proposal.scout().log_density(extra.points))
    by_outposts = np.append(outposts.log_density(batch.points), extra.log_proposal)
    return both._replace(log_proposal=np.logaddexp(math.log1p(-share) + by_scout, math.log(share) + by_outposts))


def _clipped(log_weights: Floats, count: int) -> Floats:
    """Normalised weights, with the heaviest `count` made equal so that a few draws cannot collapse a fit."""
    count = min(count, len(log_weights))
    weights = np.exp(np.minimum(log_weights - np.partition(log_weights, -count)[-count], 0))
    return weights / weights.sum()


def _refit(proposal: Proposal, batch: _Batch, log_shortfalls: Floats, rng: np.random.Generator) -> Proposal:
    """Add components where the proposal falls short, if the batch can determine them, and take a few steps of EM."""
    possible = np.isfinite(batch.log_target)
    batch, log_shortfalls = _Batch(*(each[possible] for each in batch)), log_shortfalls[possible]
    columns = np.ascontiguousarray(batch.points.T)
    size, guards = len(columns), proposal.guards
    weights = (1 - _FLATTENED_SHARE) * _clipped(batch.log_weights, 2 * size + 4)
    weights += _FLATTENED_SHARE * _clipped(batch.flattened_log_weights, 2 * size + 4)
    worth = 1 / float(np.sum(weights**2))

    # A component needs a few effective draws for each of its numbers.
    room = min(int(worth / (size + 1) / (size + 2)), _MOST_COMPONENTS) - (len(proposal.shares) - guards)
    needs = batch.log_weights + np.minimum(2 * (log_shortfalls - np.sort(log_shortfalls)[-10:][0]), 0)
    heavy = np.unique(resample(needs, 3, rng))[: max(room, 0)]
    fitted = slice(guards, None)
    nearest = guards + proposal.log_terms(proposal.distances(columns[:, heavy]))[fitted].argmax(axis=0)
    mixture = Proposal(
        shares=np.concatenate([proposal.shares[fitted], np.full(len(heavy), 0.1)]),
        centres=np.concatenate([proposal.centres[fitted], batch.points[heavy]]),
        factors=np.concatenate([proposal.factors[fitted], 0.7 * proposal.factors[nearest]]),
        degrees=np.concatenate([proposal.degrees[fitted], proposal.degrees[nearest]]),
    )
    for _ in range(3):
        mixture = _em_step(mixture, columns, weights)
    shares = mixture.shares + 0.05 / len(mixture.shares)  # A faint component still needs draws of its own.
    return Proposal(
        shares=np.concatenate([proposal.shares[:guards], (1 - _GUARD_SHARE) * shares / shares.sum()]),
        centres=np.concatenate([proposal.centres[:guards], mixture.centres]),
        factors=np.concatenate([proposal.factors[:guards], mixture.factors]),
        degrees=np.concatenate([proposal.degrees[:guards], mixture.degrees]),
        guards=guards,
    )


def _em_step(mixture: Proposal, columns: Floats, weights: Floats) -> Proposal:
    """One step of expectation and maximisation for weighted columns[d, n]. It drops components that hold nothing."""
    size, distances = len(columns), mixture.distances(columns)
    terms = mixture.log_terms(distances)
    owned = np.exp(terms - terms.max(axis=0))
    owned *= weights / owned.sum(axis=0)
    shares = owned.sum(axis=1)
    kept = shares > 1e-4
    owned, shares, degrees, old = owned[kept], shares[kept], mixture.degrees[kept], mixture.factors[kept]

    pulls = owned * (degrees[:, None] + size) / (degrees[:, None] + distances[kept])
    pulls /= pulls.sum(axis=1, keepdims=True)
    centres = np.einsum("kn,dn->kd", pulls, columns)
    offsets = columns - centres[:, :, None]
    scatter = np.einsum("kin,kjn->kij", offsets * pulls[:, None], offsets)
    # The old shape counts as one draw, which keeps the new one from being singular.
    trust = (1 / (1 + shares**2 / np.einsum("kn,kn->k", owned, owned)))[:, None, None]
    factors = np.linalg.cholesky((1 - trust) * scatter + trust * np.einsum("kij,klj->kil", old, old))
    return Proposal(shares, centres, factors, degrees)


def _equalise(batch: _Batch, rng: np.random.Generator) -> tuple[Floats, float]:
    """Resample to equal weights. Returns the samples, and the least that they are worth for any parameter's mean."""
    if batch.log_target.max() == -np.inf:
        raise InputError("the posterior is zero wherever it was tried; check the priors")
    count = math.ceil(1.5 * efficiency(batch.log_weights) * len(batch.points))
    rows = resample(batch.log_weights, max(count, 100), rng)
    samples, copies = batch.points[rows], np.bincount(rows)[rows]
    # Copies of one draw err together, so each sample's variance counts as many times as it has copies.
    squares = (samples - samples.mean(axis=0)) ** 2 + 1e-300
    inflation = np.einsum("n,nd->d", copies.astype(float), squares) / squares.sum(axis=0)
    return samples, len(rows) / float(max(copies.mean(), inflation.max()))
