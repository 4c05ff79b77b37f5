"""A first fit of the relation, and tables of sums that stand for the quasars over a box in (γ², δ²)."""

from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from ..errors import InputError
from ..kernels.candles.relation import regress
from ..kernels.candles.representatives import choose, expand
from ..kernels.candles.sums import accumulate
from .draws import CHUNK, DistanceDraws
from .relation import Design, lever


@dataclass(frozen=True)
class FirstFit:
    """Weighted least squares at the mean distances. `columns` holds its residuals, then the terms of the mean."""

    columns: Floats
    coefficients: Floats
    delta2: float
    delta2_error: float
    weights: Floats

    @classmethod
    def of(cls, design: Design) -> "FirstFit":
        relation, (u, v, zeta) = design.relation, design.variables
        columns = np.array([v, *relation.terms(u, zeta)])
        coefficients, delta2, delta2_error, weights = regress(columns, *design.variances)
        if np.isnan(delta2):
            needed = "UV luminosities" + (" and redshifts" if len(columns) > 3 else "")
            raise InputError(f"these {len(u)} quasars cannot fix {', '.join(relation.names)}: their {needed} must vary")
        if delta2 <= 1e-12 and weights.max() > 1e11:
            raise InputError("the quasars lie exactly on the relation and some have no errors, so δ has no posterior")
        return cls(columns, coefficients, delta2, delta2_error, weights)

    @property
    def delta_error(self) -> float:
        return (self.delta2 + self.delta2_error) ** 0.5 - self.delta2**0.5

    def shifts(self, draws: DistanceDraws) -> tuple[Floats, Floats, Floats]:
        """The coefficients' covariance, and to lowest order how each draw moves them, [term, draw], and δ, [draw]."""
        gram, sums = draws.responses(self.weights, self.columns)
        k, covariance = lever(self.coefficients[0]), np.linalg.inv(gram[1:, 1:]).astype(float)
        moves = k * covariance @ sums[1:-1]
        chi2_changes = 2 * k * sums[0] + k * k * sums[-1] - k * (moves * sums[1:-1]).sum(axis=0)
        deltas = np.sqrt(np.maximum(self.delta2 + chi2_changes / self.weights.sum(), 0))
        return covariance, moves, deltas - self.delta2**0.5


@dataclass(frozen=True)
class Tables:
    """For each representative quasar r in `chosen`: gram[c, d, r] and table[block, c, r, draw] of `kernels.sums`."""

    box: Floats
    chosen: Floats
    counts: Floats
    constant: float
    gram: Floats
    table: Floats


def make_box(gammas: tuple[float, float], deltas: tuple[float, float]) -> Floats:
    """[(γ², δ²), (low, middle, high)] for these ranges of γ and δ."""
    low, high = sorted(gamma**2 for gamma in gammas)
    low = 0.0 if gammas[0] < 0 < gammas[1] else low
    return np.array([[low, (low + high) / 2, high], [deltas[0] ** 2, deltas[0] * deltas[1], deltas[1] ** 2]])


def tabulate_sums(design: Design, draws: DistanceDraws, columns: Floats, box: Floats, budget: float) -> Tables | None:
    """Tables whose weights add about `budget` to ln L at most, or None if the box is too wide for that."""
    a, b = design.variances
    chosen, pivots, factors, reached = choose(a, b, box, budget)
    if not reached:
        return None
    counts, constant = np.zeros(len(factors)), 0.0
    gram, linear, band = draws.empty_sums(len(columns), len(counts))
    for start in range(0, len(a), CHUNK):
        part = slice(start, start + CHUNK)
        weights, share = expand(a[part], b[part], box, chosen, pivots, factors, counts)
        accumulate(weights, columns, draws.first, draws.stencil, start, gram, linear, band)
        constant += share
    return Tables(box, chosen, counts, constant, gram, draws.table(linear, band))
