"""Importance sampling of any density in up to a dozen dimensions, from a mixture that adapts itself to it.

A density maps points[n, d] to their ln p, which need not be normalised, and is −inf or NaN where there is none.
The mixture is refitted to weighted draws by expectation and maximisation, and gains components where it falls short.
Those draws come from a scout, a copy with longer tails that favours its faint components, and the fit is partly to
a flattened copy of the density. Both make a long, thin tail hard to miss. A ridge that is too thin and bent for
so few components is paved with tiles.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..checks import Floats, Indices
from ..errors import InputError
from ..progress import Advance
from .chains import EFFECTIVE_SIZE
from .proposal import GUARD_SHARE, SCOUT_DEGREES, Paved, Proposal
from .tiles import MOST_TILES, LogDensity, Tiles, pave
from .weights import copies_of, efficiency, log_mean_exp, resample, shuffled

# From samples[n, d], and whether to look thoroughly, to points[m, d].
Landmarks = Callable[[Floats, bool], Floats]

_FLATTENED_SHARE = 0.25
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
# Below the first efficiency, paving is quicker than more draws. Below the second, they are not worth the wait.
_POOR = 0.1
_HOPELESS = 0.01
_MOST_MISSED = 2e-3
_TRIAL_DRAWS = 2000
# In ln p below the highest draw. A landmark that is lower still leads to nothing of weight.
_DEEPEST_LANDMARK = 10.0
_HEAVY_SEEDS = 20
_BLOCK = 65_536


@dataclass(frozen=True, eq=False)
class Sampled:
    """Equally weighted samples[n, d] with ln p at each, and ln ∫ p with its standard error. `proposal` drew them."""

    samples: Floats
    log_density: Floats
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

    def heaviest(self, count: int) -> Indices:
        """The rows of at most so many draws, of those that have any weight."""
        rows = np.argsort(self.log_weights)[-count:]
        return rows[self.log_target[rows] > -np.inf]

    def joined(self, other: "_Batch") -> "_Batch":
        return _Batch(*map(np.concatenate, zip(self, other, strict=True)))


@dataclass(frozen=True)
class _Coverage:
    """What a `batch` from a `proposal`, worth `size` samples, has missed: where one draw would count as several."""

    log_density: LogDensity
    proposal: Proposal | Paved
    batch: _Batch
    size: float

    def missed(self, points: Floats) -> Floats:
        """Those of `points` that are missed, and high enough to matter."""
        floor = self.batch.log_target.max() - _DEEPEST_LANDMARK
        return points[self.log_density(points) > np.maximum(self._log_limit(points), floor)]

    def share_missed(self, tiles: Tiles, rng: np.random.Generator) -> float:
        """The mass that is missed about these tiles, over the mass that was found, up to 1."""
        if not len(tiles):
            return 0.0
        trial = _draw(self.log_density, tiles, _TRIAL_DRAWS, rng)
        log_weights = trial.log_weights[trial.log_target > self._log_limit(trial.points)]
        log_mass = np.logaddexp.reduce(log_weights, initial=-np.inf) - math.log(_TRIAL_DRAWS)
        return math.exp(min(log_mass - log_mean_exp(self.batch.log_weights), 0))

    def _log_limit(self, points: Floats) -> Floats:
        draws_a_sample = len(self.batch.points) / self.size
        log_weight = log_mean_exp(self.batch.log_weights) + math.log(_SHORTFALL * draws_a_sample)
        return self.proposal.log_density(points) + log_weight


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
    paved = proposal
    far_and_wide: list[Floats] = []
    for attempt in range(_ATTEMPTS):
        proposal = paved
        least_efficiency = _HOPELESS if attempt else _POOR
        batch, copies, size = _gather(log_density, proposal, rng, effective_size, least_efficiency, advance)
        chosen = batch.points.repeat(copies, axis=0)
        resolved = size >= effective_size and _is_resolved(batch.log_weights)
        coverage = _Coverage(log_density, proposal, batch, size)
        # Once the proposal is known to fall short, the thorough look is worth its time.
        if not far_and_wide and (attempt or not resolved):
            far_and_wide.append(landmarks(chosen, True))
        seeds = coverage.missed(np.vstack([landmarks(chosen, False), *far_and_wide]))
        if converged := resolved and not len(seeds):
            break

        if not resolved:
            seeds = np.vstack([seeds, batch.points[batch.heaviest(_HEAVY_SEEDS)]])
        paved, fresh = _pave(log_density, proposal, batch, seeds, rng)
        if len(paved.tiles) >= MOST_TILES:
            break
        if converged := resolved and coverage.share_missed(fresh, rng) < _MOST_MISSED:
            break
    error = math.sqrt(max(1 / efficiency(batch.log_weights) - 1, 0) / len(batch.points))
    rows = shuffled(copies, rng)
    samples = batch.points.take(rows, axis=0)
    log_evidence = log_mean_exp(batch.log_weights)
    return Sampled(samples, batch.log_target[rows], size, log_evidence, error, converged, proposal)


def _gather(
    log_density: LogDensity,
    proposal: Proposal | Paved,
    rng: np.random.Generator,
    effective_size: int,
    least_efficiency: float,
    advance: Advance | None,
) -> tuple[_Batch, Indices, float]:
    """Draws until they are enough, or more would be wasted; how many samples each makes; and their worth."""
    batch = _draw(log_density, proposal, max(int(1.4 * effective_size), 1000), rng, advance)
    while True:
        copies, size = _equalise(batch, rng)
        promising = _is_resolved(batch.log_weights) and size > least_efficiency * len(batch.points)
        if size >= effective_size or not promising:
            return batch, copies, size
        more = int(len(batch.points) * min(1.05 * effective_size / size - 1, 10))
        batch = batch.joined(_draw(log_density, proposal, more, rng, advance))


def _pave(
    log_density: LogDensity, proposal: Proposal | Paved, batch: _Batch, seeds: Floats, rng: np.random.Generator
) -> tuple[Paved, Tiles]:
    """The proposal, with tiles from the seeds over all that it leaves bare; and those of its tiles that are new."""
    # A lucky draw must not make the mixture seem to hold more than it does.
    log_mass = log_mean_exp(np.minimum(batch.log_weights, batch.log_weights[batch.heaviest(10)].min()))
    if isinstance(proposal, Proposal):
        proposal = Paved(proposal, log_mass, Tiles.none(seeds.shape[1]))
    mixture = proposal.mixture
    tiles = proposal.tiles
    log_mass = min(log_mass, proposal.log_mass)

    def log_covered(points: Floats) -> Floats:
        return mixture.log_density(points) + log_mass + math.log(_SHORTFALL / 2)

    if len(seeds):
        known = np.vstack([seeds, batch.points[resample(batch.flattened_log_weights, 100, rng)]])
        widths = known.std(axis=0) + mixture.widths
        tiles = pave(log_density, log_covered, tiles, seeds, widths, batch.log_target.max(), rng)
    return Paved(mixture, log_mass, tiles), tiles[len(proposal.tiles) :]


def _explore(log_density: LogDensity, proposal: Proposal, rng: np.random.Generator) -> _Batch:
    size = proposal.centres.shape[1]
    fitted = len(proposal.shares) - proposal.guards
    return _draw(log_density, proposal.scout(), (size + 1) * max(300, max(50, 8 * size) * fitted), rng)


def _draw(
    log_density: LogDensity,
    proposal: Proposal | Paved | Tiles,
    count: int,
    rng: np.random.Generator,
    advance: Advance | None = None,
) -> _Batch:
    points = proposal.draw(count, rng)
    log_target = np.empty(count)
    for start in range(0, count, _BLOCK):
        block = slice(start, start + _BLOCK)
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
    best = 0.0
    allowance = min(max(0.1 / math.sqrt(effective_size), 3e-4), 1e-3)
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
    size = proposal.centres.shape[1]
    fitted = slice(proposal.guards, None)
    points = batch.points[log_shortfalls > 0]
    distances = proposal.distances(points)[fitted]
    # About the 98th percentile of a Gaussian's.
    outlying = np.flatnonzero(distances.min(axis=0) > size + 3 * math.sqrt(2 * size))
    if not len(outlying):
        return batch
    chosen = outlying[np.argsort(log_shortfalls[log_shortfalls > 0][outlying])[-_OUTPOSTS:]]
    outposts = Proposal(
        shares=np.full(len(chosen), 1 / len(chosen)),
        centres=points[chosen],
        factors=1.5 * proposal.factors[fitted][distances[:, chosen].argmin(axis=0)],
        degrees=np.full(len(chosen), SCOUT_DEGREES),
    )
    extra = _draw(log_density, outposts, 25 * (size + 1) * len(chosen), rng)
    both = batch.joined(extra)
    share = len(extra.points) / (len(batch.points) + len(extra.points))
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
    batch = _Batch(*(each[possible] for each in batch))
    log_shortfalls = log_shortfalls[possible]
    size = batch.points.shape[1]
    guards = proposal.guards
    weights = (1 - _FLATTENED_SHARE) * _clipped(batch.log_weights, 2 * size + 4)
    weights += _FLATTENED_SHARE * _clipped(batch.flattened_log_weights, 2 * size + 4)
    worth = 1 / float(np.sum(weights**2))

    # A component needs a few effective draws for each of its numbers.
    room = min(int(worth / (size + 1) / (size + 2)), _MOST_COMPONENTS) - (len(proposal.shares) - guards)
    needs = batch.log_weights + np.minimum(2 * (log_shortfalls - np.sort(log_shortfalls)[-10:][0]), 0)
    heavy = np.unique(resample(needs, 3, rng))[: max(room, 0)]
    fitted = slice(guards, None)
    nearest = guards + proposal.log_terms(batch.points[heavy])[fitted].argmax(axis=0)
    mixture = Proposal(
        shares=np.concatenate([proposal.shares[fitted], np.full(len(heavy), 0.1)]),
        centres=np.concatenate([proposal.centres[fitted], batch.points[heavy]]),
        factors=np.concatenate([proposal.factors[fitted], 0.7 * proposal.factors[nearest]]),
        degrees=np.concatenate([proposal.degrees[fitted], proposal.degrees[nearest]]),
    )
    for _ in range(3):
        mixture = mixture.refitted(batch.points, weights)
    shares = mixture.shares + 0.05 / len(mixture.shares)  # A faint component still needs draws of its own.
    return Proposal(
        shares=np.concatenate([proposal.shares[:guards], (1 - GUARD_SHARE) * shares / shares.sum()]),
        centres=np.concatenate([proposal.centres[:guards], mixture.centres]),
        factors=np.concatenate([proposal.factors[:guards], mixture.factors]),
        degrees=np.concatenate([proposal.degrees[:guards], mixture.degrees]),
        guards=guards,
    )


def _equalise(batch: _Batch, rng: np.random.Generator) -> tuple[Indices, float]:
    """Resample to equal weights. Returns each draw's copies, and the least that they are worth for any mean."""
    log_weights = batch.log_weights
    if log_weights.max() == -np.inf:
        raise InputError("the posterior is zero wherever it was tried; check the priors")
    count = max(math.ceil(1.5 * efficiency(log_weights) * len(log_weights)), 100)
    copies = copies_of(np.exp(log_weights - log_weights.max()), count, rng)
    # Copies of one draw err together, so each sample's variance counts as many times as it has copies.
    counts = copies.astype(float)
    columns = np.ascontiguousarray(batch.points.T)
    squares = (columns - np.einsum("dn,n->d", columns, counts)[:, None] / count) ** 2 + 1e-300
    inflation = np.einsum("dn,n->d", squares, counts**2) / np.einsum("dn,n->d", squares, counts)
    return copies, count / float(max(np.sum(counts**2) / count, inflation.max()))
