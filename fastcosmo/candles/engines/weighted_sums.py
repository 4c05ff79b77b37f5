"""A first fit of the relation, and tables of sums that stand for the candles over a box in (γ², δ²)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ...errors import InputError
from ...kernels.candles._pooling import regress, weighted_sums
from ..relation.design import Design
from .distance_draws import DistanceDraws

Range = tuple[float, float]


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
        columns = design.regression_columns()
        y_variance, x_variance = data.variances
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


class WeightedSums(NamedTuple):
    """What `accumulate` gives for the representative candles `chosen`. Σ ln s² is constant + Σ_r counts_r ln s²_r.

    They hold over the box[(γ², δ²), (low, middle, high)].
    """

    box: Floats
    chosen: Floats
    counts: Floats
    constant: float
    gram: Floats
    linear: Floats
    band: Floats


def tabulate_sums(
    design: Design, draws: DistanceDraws, columns: Floats, ranges: tuple[Range, Range], budget: float
) -> WeightedSums | None:
    """Sums whose weights add about `budget` to ln L at most over the `ranges` of γ and δ, or None if none can."""
    fields = weighted_sums(columns, *design.variables.variances, draws, *ranges, budget)
    return WeightedSums(*fields) if fields else None
