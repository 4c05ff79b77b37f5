"""The pooled posterior by quadrature, on a grid in (γ, δ) that finds its own range and spacing."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...checks import Floats
from ...inference.posterior import Samples
from ...kernels.candles._pooling import MOST_LATTICES, Lattice
from ...kernels.pool import beside, run_chunks
from ..relation.design import Design
from .distance_draws import DistanceDraws
from .weighted_sums import FirstFit


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pooled(Samples):
    """The equal mixture of the draws' posteriors of the pivoted vector, and each draw's ln Z_m."""

    log_evidences: Floats


def integrate(
    design: Design, draws: DistanceDraws, each: int = 0, rng: np.random.Generator | None = None
) -> Pooled | None:
    """Pool the draws' posteriors, and with an `rng` take `each` independent samples from every one, a round at a time.

    None if the form has no quadrature, or if its errors span so many decades that no table holds their weights.
    """
    if not design.has_quadrature:
        return None
    relation = design.relation
    lattice = Lattice(FirstFit.of(design), *design.variables.variances, relation.y_power, relation.x_powers[0], draws)
    blocks, _, width = draws.blocks.shape
    for _ in range(MOST_LATTICES):
        if (upper := lattice.far_apart()) is not None:
            return _in_two_parts(design, draws, each, rng, upper)
        drawing = beside(partial(_noise, rng, (draws.count, each, len(relation.linear) - 1))) if rng and each else None
        seconds = lattice.tabulate()
        noise = drawing() if drawing else None  # Even if unused, or the generator's state would depend on the threads.
        if seconds is None:
            break
        if noise:
            lattice.ask_for_samples(*noise)
        run_chunks(lattice.integrate, blocks, seconds + 6e-8 * width * each)
        if not lattice.improve():
            mean, covariance = lattice.moments()
            return Pooled(
                samples=lattice.samples,
                mean=mean,
                covariance=covariance,
                log_evidences=lattice.log_evidences,
                effective_size=draws.count * each,
                converged=True,
            )
    return None


def _noise(rng: np.random.Generator, shape: tuple[int, int, int]) -> tuple[Floats, np.ndarray]:
    """Unit normals[draw, sample, term], and a key for each draw's own stream."""
    return rng.standard_normal(shape), rng.bit_generator.random_raw(shape[0])


def _in_two_parts(
    design: Design, draws: DistanceDraws, each: int, rng: np.random.Generator | None, upper: np.ndarray
) -> Pooled | None:
    """Draws whose posteriors lie far apart get grids of their own."""
    groups = np.flatnonzero(~upper), np.flatnonzero(upper)
    one, other = (integrate(design.at(part.mean), part, each, rng) for part in map(draws.some, groups))
    if one is None or other is None:
        return None
    share = len(groups[1]) / draws.count
    gap = other.mean - one.mean
    back = np.argsort(np.concatenate(groups))
    rounds = [
        part.samples.reshape(each, len(group), len(gap)) for part, group in zip((one, other), groups, strict=True)
    ]
    return Pooled(
        samples=np.concatenate(rounds, axis=1)[:, back].reshape(-1, len(gap)),
        mean=one.mean + share * gap,
        covariance=(1 - share) * one.covariance + share * other.covariance + share * (1 - share) * np.outer(gap, gap),
        log_evidences=np.concatenate([one.log_evidences, other.log_evidences])[back],
        effective_size=one.effective_size + other.effective_size,
        converged=True,
    )
