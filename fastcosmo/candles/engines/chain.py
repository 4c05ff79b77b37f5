"""The pooled posterior by emcee, as a cross-check: the density Σ_m L_m / Z_m."""

from typing import Any

import numpy as np

from ...checks import Floats
from ...inference.chains import run_emcee
from ...inference.posterior import Samples
from ..relation.design import Design
from .best_fit import modes, modes_by_draw
from .density import Density
from .distance_draws import DistanceDraws


def sample_pooled(design: Design, draws: DistanceDraws, log_evidences: Floats, **options: Any) -> Samples:
    """Samples of the pivoted vector. `options` are `run_emcee`'s.

    A sum over all draws would cost M times more, so the draw is one more coordinate, whose marginal is that sum. The
    other coordinates are counted from that draw's mode, which leaves the density nearly flat along it.
    """
    density = Density(design, draws)
    mode = modes(design)[0]
    centres = modes_by_draw(design, draws, mode)
    size = len(mode.free)

    def place(points: Floats) -> tuple[Floats, np.ndarray]:
        chosen = np.clip(points[:, -1] * draws.count, 0, draws.count - 1).astype(np.int64)
        return points[:, :-1] + centres[chosen], chosen

    def log_probability(points: Floats) -> Floats:
        free, chosen = place(points)
        values = density(free[:, None], chosen)[:, 0] - log_evidences[chosen]
        return np.where((points[:, -1] >= 0) & (points[:, -1] < 1), values, -np.inf)

    covariance = np.eye(size + 1) / 12
    covariance[:size, :size] = mode.factor @ mode.factor.T
    chain = run_emcee(log_probability, np.append(np.zeros(size), 0.5), covariance, **options)
    return Samples.of(density.coordinates.pivoted(place(chain.samples)[0]), chain.effective_size, chain.converged)
