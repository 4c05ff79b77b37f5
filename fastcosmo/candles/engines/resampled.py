"""The pooled mean and covariance for many selections of one sample's rows, in one call without the GIL.

It runs the kernels that `Design.of` and `pool` would, and leaves to those whatever is unusual.
"""

from dataclasses import dataclass

import numpy as np

from ...catalogs import Candles
from ...checks import Floats, Indices
from ...kernels.candles._pooling import calibrate_selections
from ..relation.design import Design
from ..relation.latent import DEGREE
from ..relation.parameters import Relation
from .distance_draws import DistanceDraws
from .pooling import NEGLIGIBLE

# Beside the parameters. With fewer rows the latent form has fewer terms, and there may be too few to calibrate on.
_FEWEST_ROWS = 50


@dataclass(frozen=True, eq=False)
class Resampler:
    """table[:, candle] holds the columns of a `FirstFit` as they were observed, and then σ_y², σ_x² and ln z.

    So many of those columns, at the end, are `exact`. The latent form's μ has so many `powers` of ln z, or 0 if the
    form is not used. `places` leads from a selection's rows to the candles, and is −1 for a row that is left out.
    """

    relation: Relation
    draws: DistanceDraws
    table: Floats
    exact: int
    powers: int
    places: Indices

    @classmethod
    def of(cls, relation: Relation, candles: Candles, draws: DistanceDraws, places: Indices) -> "Resampler | None":
        """None unless the relation has a quadrature and one covariate, and the same terms for any rows."""
        if relation.groups or len(relation.slopes) > 1 or candles.upper_limit.any():
            return None
        observed = relation.measure(candles)
        design = Design(relation, observed, draws.mean, candles.noun)
        if not design.has_quadrature:
            return None
        is_latent = relation.form.errors == "latent" and observed.x_covariance.any()
        return cls(
            relation=relation,
            draws=draws,
            table=np.array([*design.regression_columns(), *design.variables.variances, np.log(candles.z)]),
            exact=len(observed.columns),
            powers=1 + DEGREE if is_latent else 0,
            places=places,
        )

    def moments(self, selections: Indices) -> tuple[Floats, Floats, Floats]:
        """For each of selections[:, row]: the mean, which is NaN if it is unusual, the covariance, and its candles."""
        fewest = len(self.relation.names) + _FEWEST_ROWS
        means, covariances, sizes = calibrate_selections(self, selections, fewest, NEGLIGIBLE)
        for public in means, covariances, covariances.transpose(0, 2, 1):
            public[:, 1] -= self.relation.pivot * public[:, 0]  # As by `shear`, but with the same bits in any batch.
        return means, covariances, sizes
