"""The pooled posterior of a design, from whichever engine serves its form."""

import math
from dataclasses import dataclass

import numpy as np

from ... import checks
from ...checks import Floats
from ...inference.chains import EFFECTIVE_SIZE, MAX_STEPS
from ...inference.posterior import Samples
from ...kernels._matrices import matmul
from ...progress import progress_bar
from ..relation.design import Design
from ..relation.latent import gram
from .best_fit import modes
from .chain import sample_pooled
from .coordinates import Coordinates
from .distance_draws import DistanceDraws
from .importance import importance_sample
from .quadrature import integrate

NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Sampling:
    """How a posterior is to be sampled. An `effective_size` of 0 asks for the mean and covariance alone."""

    seed: int
    method: str = "auto"
    effective_size: int = EFFECTIVE_SIZE
    max_steps: int = MAX_STEPS
    progress: bool = False

    @classmethod
    def checked(
        cls, seed: object, method: object, effective_size: object, max_steps: object, progress: bool
    ) -> "Sampling":
        return cls(
            seed=checks.seed(seed),
            method=checks.method(method),
            effective_size=checks.effective_size(effective_size),
            max_steps=checks.count("max_steps", max_steps, low=10),
            progress=progress,
        )


def pool(design: Design, draws: DistanceDraws, sampling: Sampling) -> Samples:
    """The posterior of the public vector: each draw's own, mixed equally."""
    size = sampling.effective_size
    rng = np.random.default_rng(sampling.seed) if size else None
    pooled = integrate(design, draws, math.ceil(size / draws.count), rng)
    if pooled is None:
        with progress_bar(sampling.progress, "calibration", None, " rounds") as advance:
            pooled = importance_sample(design, draws, size, rng or np.random.default_rng(sampling.seed), advance)
    found: Samples = pooled
    if sampling.method == "emcee":
        options = {name: value for name, value in vars(sampling).items() if name != "method"}
        found = sample_pooled(design, draws, pooled.log_evidences, **options)
    shear = design.relation.shear(-1)
    mean = shear @ found.mean
    linear = shear @ population_stretch(design, found.mean, found.covariance)
    columns = matmul(linear, np.ascontiguousarray(found.samples.T))
    columns += (mean - linear @ found.mean)[:, None]
    return Samples(
        samples=columns.T,
        mean=mean,
        covariance=linear @ found.covariance @ linear.T,
        effective_size=float(found.effective_size),
        converged=found.converged,
    )


def typical(design: Design) -> tuple[Floats, Floats]:
    """A pivoted vector at the heart of the posterior at the design's own distances, and the covariance about it."""
    if pooled := integrate(design, DistanceDraws.known(design.distances)):
        return pooled.mean, pooled.covariance
    mode = modes(design)[0]
    step = 1e-4
    centre, *moved = Coordinates(design).pivoted(np.vstack([mode.free, mode.free + step * mode.factor.T]))
    factor = (np.array(moved) - centre).T / step
    return centre, factor @ factor.T


def population_stretch(design: Design, pivoted: Floats, covariance: Floats) -> Floats:
    """The matrix that widens a posterior about its mean by the uncertainty of the latent form's μ and τ.

    The engines hold those two at their best fit. To first order, their errors move only the linear parameters.
    """
    relation = design.relation
    stretch = np.eye(len(pivoted))
    values = dict(zip(relation.names, pivoted.tolist(), strict=True))
    kept = 1 - values.get("delta_x", 0.0) ** 2 / design.variables.spread
    changes = [
        (values[slope] - values[slope] * kept * population.reliability) * population.modes
        for slope, population in zip(relation.slopes, design.populations, strict=False)
    ]
    # This bounds the share by which any variance can grow, and for small errors in x it spares the rest.
    if sum(np.einsum("mn,mn->", change, change) for change in changes) < NEGLIGIBLE * values["delta"] ** 2:
        return stretch
    _, variance, _, terms = design.predict(pivoted)
    sums = gram(np.vstack([*terms.values(), *changes]), 1 / variance)
    count = len(terms)
    moves = np.linalg.lstsq(sums[:count, :count], sums[:count, count:], rcond=1e-12)[0][: len(relation.linear)]
    # Bounded parameters go first, so that the triangular map leaves them as they are.
    linear = relation.places(relation.linear)
    order = [k for k in range(len(pivoted)) if k not in linear] + linear
    before = covariance[np.ix_(order, order)]
    after = before.copy()
    after[-len(linear) :, -len(linear) :] += moves @ moves.T
    widening = (np.linalg.cholesky(after) - np.linalg.cholesky(before)) @ np.linalg.inv(np.linalg.cholesky(before))
    stretch[np.ix_(linear, order)] += widening[-len(linear) :]
    return stretch
