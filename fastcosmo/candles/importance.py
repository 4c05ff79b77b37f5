"""The pooled posterior by adaptive importance sampling, for the forms of the relation that have no 2-D quadrature."""

import math
import warnings

import numpy as np

from ..checks import Floats
from ..errors import ConvergenceWarning
from ..inference.weights import resample
from ..kernels.candles.relation import log_likelihood_by_draw
from ..kernels.expansion.nodes import Indices
from ..kernels.pool import run_chunks
from ..progress import Advance
from .draws import DistanceDraws
from .quadrature import Pooled
from .relation import NU_RANGE, Design, Relation
from .tables import FirstFit

_DEGREES = 6  # The proposal is Student's t, so that its tails outlast the posterior's.
_PER_DRAW = 35  # Normalising within a draw biases it by about one part in its effective size.
_PILOT_ROUNDS = 8
_MOST_POINTS = 6_000_000


def log_likelihoods(design: Design, draws: DistanceDraws, pivoted: Floats, chosen: Indices) -> Floats:
    """ln L of any form of the relation, each parameter vector on its chosen draw."""
    arrays, out = (
        (*design.variables, *design.variances, draws.first, draws.stencil, draws.blocks),
        np.empty(len(chosen)),
    )

    def task(i: int, j: int) -> None:
        log_likelihood_by_draw(design.relation.named(pivoted[i:j]), chosen[i:j], *arrays, out[i:j])

    run_chunks(task, len(out), 3e-9 * len(draws.mean))
    return out


def constrain(free: Floats, relation: Relation) -> tuple[Floats, Floats]:
    """Pivoted vectors from unbounded ones, which hold ln δ and the logit of ln ν; and ln of the prior density there."""
    pivoted, log_prior = free.copy(), free[..., 2].copy()
    pivoted[..., 2] = np.exp(np.clip(free[..., 2], -300, 300))
    if "nu" in relation.names:
        log_share, log_rest = -np.logaddexp(0, -free[..., -1]), -np.logaddexp(0, free[..., -1])
        pivoted[..., -1] = NU_RANGE[0] * (NU_RANGE[1] / NU_RANGE[0]) ** np.exp(log_share)
        log_prior += log_share + log_rest
    return pivoted, log_prior


def first_guess(design: Design, draws: DistanceDraws) -> tuple[Floats, Floats]:
    """Each draw's unbounded vector, shaped (draws, parameters), and the covariance about it."""
    fit, relation = FirstFit.of(design), design.relation
    of_mean, moves, delta_moves = fit.shifts(draws)
    centres, covariance = np.zeros((draws.count, len(relation.names))), np.eye(len(relation.names))
    centres[:, relation.in_mean] = fit.coefficients + moves.T
    covariance[np.ix_(relation.in_mean, relation.in_mean)] = of_mean
    delta = max(fit.delta2**0.5, fit.delta_error)
    centres[:, 2], covariance[2, 2] = np.log(np.maximum(delta + delta_moves, delta / 2)), (fit.delta_error / delta) ** 2
    return centres, covariance


def maximise(design: Design, with_prior: bool = False) -> tuple[Floats, float]:
    """The best unbounded vector at the mean distances, and the ln L or ln posterior there."""
    from scipy.optimize import minimize

    at_mean = DistanceDraws.from_array(design.distances[None])
    (centre,), covariance = first_guess(design, at_mean)
    factor, size = np.linalg.cholesky(covariance), len(centre)
    steps = 1e-3 * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])

    def cost(x: Floats) -> tuple[float, Floats]:
        pivoted, log_prior = constrain(centre + (x + steps) @ factor.T, design.relation)
        values = -np.maximum(
            log_likelihoods(design, at_mean, pivoted, np.zeros(len(steps), int)) + with_prior * log_prior, -1e300
        )
        return values[0], (values[1 : size + 1] - values[size + 1 :]) / 2e-3

    best = minimize(cost, np.zeros(size), jac=True, method="BFGS", options={"gtol": 1e-3})
    return centre + factor @ best.x, -float(best.fun)


def importance_sample(
    design: Design, distances: DistanceDraws, effective_size: int, rng: np.random.Generator, advance: Advance
) -> Pooled:
    """Give every draw weighted points of its own, normalise them within the draw, and resample."""
    relation, draws, size = design.relation, distances.count, len(design.relation.names)
    centres, covariance = first_guess(design, distances)
    centres += maximise(design, with_prior=True)[0] - centres.mean(axis=0)

    def weigh(each: int) -> tuple[Floats, Floats, Floats, Floats]:
        """Offsets from the centres, their pivoted vectors, normalised weights, and ln Z_m up to a constant."""
        unit = rng.standard_normal((draws, each, size)) / np.sqrt(rng.chisquare(_DEGREES, (draws, each, 1)) / _DEGREES)
        offsets = np.einsum("msj,kj->msk", unit, np.linalg.cholesky(covariance))
        pivoted, logs = constrain(centres[:, None] + offsets, relation)
        logs += log_likelihoods(
            design, distances, pivoted.reshape(-1, size), np.repeat(np.arange(draws), each)
        ).reshape(draws, each)
        logs += (_DEGREES + size) / 2 * np.log1p((unit**2).sum(axis=2) / _DEGREES)
        top = logs.max(axis=1)
        weights = np.exp(logs - top[:, None])
        advance(1)
        return offsets, pivoted, weights / weights.sum(axis=1, keepdims=True), top + np.log(weights.sum(axis=1))

    previous, each = 0.0, max(24, math.ceil(8000 / draws))
    for _ in range(_PILOT_ROUNDS):
        offsets, _, weights, _ = weigh(each)
        sizes = 1 / (weights**2).sum(axis=1)
        efficiency = float(sizes.mean()) / each
        if efficiency > 0.6:
            break
        own = np.einsum("ms,msk->mk", weights, offsets)
        common = own.mean(axis=0)
        # A draw's centre follows its own points only if they say so beyond doubt: they are few, and noisy.
        apart = np.einsum("mj,jk,mk->m", own - common, np.linalg.inv(covariance), own - common)
        moves = np.where((apart > 4 * size / sizes)[:, None], own, common)
        centres += moves
        offsets -= moves[:, None]
        covariance = 0.05 * covariance + 0.85 * np.einsum("ms,msj,msk->jk", weights, offsets, offsets) / draws
        if 0.3 < efficiency < 1.1 * previous:
            break
        previous = efficiency

    # Resampling n points from an effective E leaves 1 / (1/n + 1/E).
    kept, least = math.ceil(1.5 * effective_size / draws), max(3 * effective_size, _PER_DRAW * draws)
    most, converged, each = max(2, _MOST_POINTS // draws), False, 0
    while not converged and each < most:
        each = min(max(math.ceil(1.4 * least / (efficiency * draws)), 2 * each), most)
        _, pivoted, weights, log_evidences = weigh(each)
        pooled_size = draws**2 / float((weights**2).sum())
        converged, efficiency = pooled_size >= least, pooled_size / (draws * each)
    mean, reached = np.einsum("ms,msk->k", weights, pivoted) / draws, 1 / (1 / (kept * draws) + 1 / pooled_size)
    with np.errstate(divide="ignore"):
        samples = np.array([pivoted[m, resample(np.log(weights[m]), kept, rng)] for m in range(draws)])
    if not converged:
        message = f"the calibration has not converged: {reached:,.0f} effective samples; use method='emcee'"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    spread = np.einsum("ms,msj,msk->jk", weights, pivoted - mean, pivoted - mean) / draws
    return Pooled(mean, spread, samples, log_evidences, reached, converged)
