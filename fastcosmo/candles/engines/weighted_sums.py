"""A first fit of the relation, and tables of sums that stand for the candles over a box in (γ², δ²)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ...errors import InputError
from ...kernels.candles._pooling import accumulate, choose, expand, first_moves, regress
from ..relation.design import Design
from .distance_draws import CHUNK, DistanceDraws


class Moves(NamedTuple):
    """γ's error in a first fit, and to lowest order how the draws move it: by_draw[(γ, δ), draw], and their ends."""

    gamma_error: float
    by_draw: Floats
    of_gamma: tuple[float, float]
    of_delta: tuple[float, float]


@dataclass(frozen=True)
class FirstFit:
    """Weighted least squares at the mean distances. `columns` holds its residuals, then the terms of the mean.

    Upper limits are left out, of the arrays too. They cannot fix a parameter, since they bound it on one side only.
    """

    columns: Floats
    coefficients: Floats
    delta2: float
    delta2_error: float
    weights: Floats

    @classmethod
    def of(cls, design: Design) -> "FirstFit":
        relation, data = design.relation, design.variables
        columns = np.array([data.response, *design.terms(data.covariates[0]).values()])
        y_variance = data.y_variance
        x_variance = data.x_covariance[0, 0]
        if data.censored:
            detected = ~design.measurements.upper_limit
            columns, y_variance, x_variance = (
                each.compress(detected, -1) for each in (columns, y_variance, x_variance)
            )
        coefficients, weights = np.empty(len(relation.linear)), np.empty(len(y_variance))
        delta2, delta2_error = regress(columns, y_variance, x_variance, coefficients, weights)
        if np.isnan(delta2):
            needed = "covariates" + (" and redshifts" if relation.form.evolve else "")
            noun = f"detected {design.noun}" if data.censored else design.noun
            raise InputError(
                f"these {len(weights)} {noun} cannot fix {', '.join(relation.names)}: their {needed} must vary"
                + (", and each group needs a detection" if data.censored and relation.groups else "")
                + ("; trend=False leaves out beta_z" if relation.form.evolve == ("beta",) else "")
            )
        if delta2 <= 1e-12 and weights.max() > 1e11:
            raise InputError(
                f"the {design.noun} lie exactly on the relation and some have no errors, so δ has no posterior"
            )
        return cls(columns, coefficients, delta2, delta2_error, weights)

    @property
    def delta_error(self) -> float:
        return (self.delta2 + self.delta2_error) ** 0.5 - self.delta2**0.5

    def moves(self, draws: DistanceDraws, lever: float) -> Moves:
        sums = draws.responses(self.weights, self.columns)
        return Moves(*first_moves(self.columns, self.weights, self.delta2, lever, sums))


class WeightedSums(NamedTuple):
    """What `accumulate` gives for the representative candles `chosen`. Σ ln s² is constant + Σ_r counts_r ln s²_r."""

    box: Floats
    chosen: Floats
    counts: Floats
    constant: float
    gram: Floats
    linear: Floats
    band: Floats


def make_box(gammas: tuple[float, float], deltas: tuple[float, float]) -> Floats:
    """[(γ², δ²), (low, middle, high)] for these ranges of γ and δ."""
    low, high = sorted(gamma**2 for gamma in gammas)
    low = 0.0 if gammas[0] < 0 < gammas[1] else low
    return np.array([[low, (low + high) / 2, high], [deltas[0] ** 2, deltas[0] * deltas[1], deltas[1] ** 2]])


def tabulate_sums(
    design: Design, draws: DistanceDraws, columns: Floats, box: Floats, budget: float
) -> WeightedSums | None:
    """Sums whose weights add about `budget` to ln L at most, or None if the box is too wide for that."""
    y_variance = design.variables.y_variance
    x_variance = design.variables.x_covariance[0, 0]
    chosen, pivots, factors, reached = choose(y_variance, x_variance, box, budget)
    if not reached:
        return None
    counts = np.zeros(len(factors))
    constant = 0.0
    gram, linear, band = draws.empty_sums(len(columns), len(counts))
    for start in range(0, len(design), CHUNK):
        part = slice(start, start + CHUNK)
        weights, share = expand(y_variance[part], x_variance[part], box, chosen, pivots, factors, counts)
        accumulate(weights, columns, draws.first, draws.stencil, start, gram, linear, band)
        constant += share
    return WeightedSums(box, chosen, counts, constant, gram, linear, band)
