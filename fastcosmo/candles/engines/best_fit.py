"""The best fit of a relation, in many cases at once."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...checks import Floats, Indices
from ...kernels.candles._likelihood import Ascent
from ...kernels.candles._pooling import score_to_peak
from ..relation.design import Design
from ..relation.latent import gram
from .coordinates import Coordinates
from .density import Density
from .distance_draws import DistanceDraws
from .weighted_sums import FirstFit

Heights = Callable[[Floats, Indices], Floats]

_STEP = 1e-3  # Of a finite difference, in units of the expected error.
_MOST_STEPS = 200
# First guesses of a flux limit: the share of the sample below it, and its width over the sample's spread in y.
_LIMITS = ((0.05, 0.6), (0.0, 0.04))
# Within this many errors of the mean's peak, a draw's own follows from a linear response to a part in a hundred.
_LINEAR_REACH = 6.0


@dataclass(frozen=True, eq=False)
class Peak:
    """An unbounded vector, the height there, and a `factor` whose square is about the covariance."""

    free: Floats
    height: float
    factor: Floats


class Scored(NamedTuple):
    """The best fit of a form that has a quadrature, with −2 ln L and a `FirstFit`'s columns and weights there."""

    pivoted: Floats
    chi2: float
    columns: Floats
    weights: Floats

    @classmethod
    def of(cls, design: Design) -> "Scored | None":
        """By Fisher scoring. None for another form, or if that does not settle, as when the best δ is 0."""
        if not design.has_quadrature:
            return None
        fit = FirstFit.of(design)
        variances = design.variables.variances
        delta2, chi2 = score_to_peak(fit.columns, *variances, fit.coefficients, fit.weights, fit.delta2)
        if math.isnan(chi2):
            return None
        values = dict(zip(design.relation.linear, fit.coefficients.tolist(), strict=True), delta=delta2**0.5)
        return cls(np.array([values[name] for name in design.relation.names]), chi2, fit.columns, fit.weights)


def climb(heights: Heights, starts: Floats, factors: Floats, tolerance: float) -> tuple[Floats, Floats, Floats]:
    """Maximise heights(points[problem, point], problems) from starts[problem], by BFGS within a trust radius.

    factors[problem] scale the steps. Returns the peaks, their heights and better factors. All problems step together,
    so a step costs one call of the kernel however many there are.
    """
    count, size = starts.shape
    factors = np.broadcast_to(factors, (count, size, size))
    ascent = Ascent(starts, factors, _STEP, tolerance)
    for _ in range(1 + _MOST_STEPS):
        if not ascent.take(heights(*ascent.points())):
            break
    x, height, inverse = ascent.best()
    values, vectors = np.linalg.eigh(inverse)
    roots = vectors * np.sqrt(np.clip(values, 1e-8, 1e4))[:, None]
    return starts + np.einsum("pjk,pk->pj", factors, x), height, factors @ roots


def first_guesses(design: Design) -> tuple[Floats, Floats]:
    """One or more unbounded vectors to start from, and a factor of their covariance."""
    relation = design.relation
    fit = FirstFit.of(design)
    delta = max(fit.delta2**0.5, fit.delta_error)
    size = len(relation.names)
    y = design.variables.headroom
    values = dict(zip(relation.linear, fit.coefficients, strict=True)) | {"delta": delta, "delta_z": 0.0, "nu": 12.0}
    values["delta_x"] = 0.3 * design.variables.spread**0.5
    limits: list[dict[str, float]] = [{}]
    if {"limit", "limit_width"} & set(relation.names):
        shares, widths = zip(*_LIMITS, strict=True)
        guesses = zip(np.quantile(y, shares) - 1e-3, np.multiply(widths, y.std()), strict=True)
        limits = [{"limit": limit, "limit_width": width} for limit, width in guesses]
    pivoted = np.array([[(values | limit)[name] for name in relation.names] for limit in limits])

    factor = np.eye(size) * min(1.0, 6 / len(design) ** 0.5)
    linear = relation.places(relation.linear)
    factor[np.ix_(linear, linear)] = np.linalg.cholesky(np.linalg.inv(gram(fit.columns[1:], fit.weights)))
    of_delta = relation.names.index("delta")
    factor[of_delta, of_delta] = fit.delta_error / delta
    return Coordinates(design).free(pivoted), factor


def local_peaks(design: Design, with_prior: bool, tolerance: float) -> list[Peak]:
    """The peaks of the likelihood or the posterior that the first guesses lead to, the highest first."""
    density = Density.at_mean(design)
    starts, factor = first_guesses(design)
    found = climb(lambda points, problems: density(points, 0 * problems, with_prior), starts, factor, tolerance)
    return sorted(map(Peak, *found), key=lambda peak: -peak.height)


def best_fit(design: Design) -> tuple[Floats, float]:
    """The pivoted vector of highest likelihood at the design's distances, and −2 ln L there."""
    if scored := Scored.of(design):
        return scored.pivoted, scored.chi2
    return climbed_fit(design)


def climbed_fit(design: Design) -> tuple[Floats, float]:
    """`best_fit` by the route that serves every form. The two stop within 2e-7 of each other in −2 ln L.

    A stored calibration works out its summary anew, and by this route alone its digits stay as they were.
    """
    peak = local_peaks(design, with_prior=False, tolerance=1e-7)[0]
    return Coordinates(design).pivoted(peak.free), -2 * float(peak.height)


def modes(design: Design) -> list[Peak]:
    """The distinct modes of the posterior that hold any of its mass, each with its own curvature."""
    density = Density.at_mean(design)
    kept: list[Peak] = []
    for peak in local_peaks(design, with_prior=True, tolerance=1e-3):
        distinct = all(np.linalg.norm(np.linalg.solve(each.factor, peak.free - each.free)) > 1 for each in kept)
        if not kept or (distinct and peak.height > kept[0].height - 12):
            kept.append(_with_curvature(density, peak))
    return kept


def _with_curvature(density: Density, peak: Peak) -> Peak:
    size = len(peak.free)
    step = 0.1
    pairs = list(itertools.combinations_with_replacement(range(size), 2))
    offsets = step * np.array([np.eye(size)[j] + np.eye(size)[k] for j, k in pairs]) @ peak.factor.T
    heights = density(peak.free + np.vstack([offsets, -offsets])[None], np.zeros(1, np.int64)).reshape(2, -1)
    along = np.zeros((size, size))  # The curvature along each sum of two axes.
    along[np.triu_indices(size)] = (2 * peak.height - heights.sum(axis=0)) / step**2
    along = np.maximum(along, along.T)
    hessian = (along - (along.diagonal()[:, None] + along.diagonal()) / 4) / 2
    values, vectors = np.linalg.eigh(np.nan_to_num(hessian, posinf=1e4, neginf=0))
    return Peak(peak.free, peak.height, peak.factor @ (vectors / np.sqrt(np.clip(values, 0.05, 1e4))))


def modes_by_draw(design: Design, draws: DistanceDraws, mode: Peak) -> Floats:
    """Each draw's own mode, as an unbounded vector."""

    def force(free: Floats) -> Floats:
        """∂ln L/∂d for each candle."""
        linear = design.linearise(density.coordinates.pivoted(free), limit_terms=False)
        return -linear.score * linear.lever

    density = Density(design, draws)
    centre = force(mode.free)
    coupling = np.array([(force(mode.free + _STEP * axis) - centre) / _STEP for axis in mode.factor.T])
    moves = draws.responses(np.ones(len(design)), coupling)[:-1].T
    centres = mode.free + np.einsum("jk,mk->mj", mode.factor, moves)
    far = np.flatnonzero(np.linalg.norm(moves, axis=1) > _LINEAR_REACH)
    if len(far):
        # The bounded parameters answer least linearly, so these start from the mean's values of them.
        bounded = design.relation.places(tuple(design.relation.bounds))
        centres[far[:, None], bounded] = mode.free[bounded]
        centres[far] = climb(partial(_of_some, density, far), centres[far], mode.factor, 1e-3)[0]
    return centres


def _of_some(density: Density, cases: Indices, points: Floats, problems: Indices) -> Floats:
    return density(points, cases[problems])
