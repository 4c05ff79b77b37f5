"""The pooled posterior by importance sampling, for the forms of a relation that have no quadrature.

The draws' posteriors differ in place and hardly in shape. So one proposal, adapted at the mean distances, is moved to
each draw's own mode, and the points of each draw are given an equal share of the weight.
"""

import math
from dataclasses import replace

import numpy as np

from ...checks import Floats
from ...errors import warn_unconverged
from ...inference.adaptive import adapt
from ...inference.weights import copies_of, shuffled
from ...progress import Advance
from ..relation.design import Design
from ..relation.latent import gram
from .best_fit import modes, modes_by_draw
from .density import Density
from .distance_draws import DistanceDraws
from .quadrature import Pooled

_MOST_POINTS = 20_000_000
_HOPELESS = 0.002  # Effective samples a point.
_OVERSAMPLING = 2.0  # Equal-weight samples for each effective one. Fewer would lose much of the weights' information.
_SPARE = 1.08  # For what resampling and the differences between the draws cost.
_FEWEST = 500
_DRAWS_A_TERM = 10


def importance_sample(
    design: Design, draws: DistanceDraws, effective_size: int, rng: np.random.Generator, advance: Advance
) -> Pooled:
    """Samples worth `effective_size` independent ones."""
    relation = design.relation
    found = modes(design)
    at_mean = replace(Density.at_mean(design), is_rough=True)
    proposal, efficiency = adapt(
        lambda points: at_mean(points[None], np.zeros(1, np.int64))[0],
        np.array([mode.free for mode in found]),
        np.array([mode.factor @ mode.factor.T for mode in found]),
        rng,
    )
    centres = modes_by_draw(design, draws, found[0])
    density = Density(design, draws, is_rough=True)
    shifts = centres - found[0].free
    goal = max(effective_size, _FEWEST)

    by_draw = np.empty((draws.count, 0, len(relation.names)))
    log_weights = np.empty((draws.count, 0))
    # Each draw's mode goes in front of its first points, since entering a draw costs more than a point does.
    in_front = centres[:, None]
    wanted = _SPARE * goal / efficiency
    worth = 0.0
    while _HOPELESS * log_weights.size <= worth < goal and log_weights.size < _MOST_POINTS:
        so_far = log_weights.shape[1]
        each = max(math.ceil(min(wanted, _MOST_POINTS) / draws.count), so_far + 1, 2) - so_far
        offsets = proposal.draw(each * draws.count, rng)
        offsets = offsets.take(rng.permutation(len(offsets)), axis=0)
        points = np.concatenate([in_front, offsets.reshape(draws.count, each, -1) + shifts[:, None]], axis=1)
        vectors, log_p = density.coordinates.constrain(points)
        log_p += density.by_case(vectors, np.arange(draws.count))
        if in_front.size:
            heights = log_p[:, 0]
            in_front = in_front[:, :0]
        log_ratios = log_p[:, -each:] - proposal.log_density(offsets).reshape(-1, each)
        by_draw = np.concatenate([by_draw, vectors[:, -each:]], axis=1)
        log_weights = np.concatenate([log_weights, log_ratios - heights[:, None]], axis=1)
        weights, log_volumes = _shared_equally(log_weights, shifts)
        size = math.ceil(_OVERSAMPLING / np.sum(weights**2))
        copies = copies_of(weights, size, rng)
        worth = size**2 / float(np.sum(copies**2))
        wanted = log_weights.size * min(1.03 * goal / worth, 5)
        advance(1)
    if worth < goal:
        message = f"the calibration has not converged: {worth:,.0f} effective samples; use method='emcee'"
        warn_unconverged(message)

    pivoted = by_draw.reshape(len(weights), -1)
    spread = pivoted.T.copy()
    mean = np.einsum("kn,n->k", spread, weights)
    spread -= mean[:, None]
    return Pooled(
        mean=mean,
        covariance=gram(spread, weights),
        samples=pivoted.take(shuffled(copies, rng), axis=0),
        log_evidences=heights + log_volumes,
        effective_size=worth,
        converged=worth >= goal,
    )


def _shared_equally(log_weights: Floats, shifts: Floats) -> tuple[Floats, Floats]:
    """Normalised weights from log_weights[draw, point], and ln of each draw's evidence over its height.

    Dividing a draw's few weights by their own sum would bias them. So each sum is shrunk towards a linear fit in
    the `shifts` of the draws' modes, by the share of their scatter about it that is only noise.
    """
    top = log_weights.max()
    weights = np.exp(log_weights - top)
    sums = np.einsum("mn->m", weights) / weights.shape[1]
    count, each = weights.shape
    deviations = weights - sums[:, None]
    noise = np.einsum("mn,mn->", deviations, deviations) / (count * each * (each - 1))
    terms = np.vstack([sums, np.ones(len(sums)), *shifts.T[: len(sums) // _DRAWS_A_TERM]])
    moments = gram(terms, np.ones(len(sums)))
    fitted = np.einsum("j,jm->m", np.linalg.lstsq(moments[1:, 1:], moments[1:, 0])[0], terms[1:])
    trust = max(0.0, 1 - noise / (np.var(sums - fitted) + 1e-300))
    volumes = np.maximum(fitted + trust * (sums - fitted), 0.1 * sums + 1e-300)
    weights = (weights / volumes[:, None]).ravel()
    return weights / weights.sum(), np.log(volumes) + top
