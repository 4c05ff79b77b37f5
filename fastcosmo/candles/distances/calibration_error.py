"""How firmly calibrators hold a relation: the two shares of its error, which a Hubble diagram inherits."""

from dataclasses import dataclass, replace

import numpy as np

from ...catalogs import Candles
from ...checks import Floats
from ...records import Record
from ..engines.distance_draws import DistanceDraws
from ..engines.pooling import typical
from ..relation.design import Design, Linearised
from ..relation.form import Form
from ..relation.latent import gram
from ..relation.parameters import Relation


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Anchor(Record):
    """A relation at the vector `pivoted`, from which `peak_offset` leads to its best fit at the mean distances.

    The offset and the covariances are in the parameters of `Linearised.names`. `noise_covariance` comes from the
    candles' scatter, and `distance_covariance` from the `draws` of the distances, whose number may be unknown.
    """

    relation: Relation
    pivoted: Floats
    peak_offset: Floats
    noise_covariance: Floats
    distance_covariance: Floats
    draws: int | None

    @classmethod
    def of(cls, design: Design, draws: DistanceDraws, pivoted: Floats | None = None) -> "Anchor":
        """At `pivoted`, or else at a fit of its own. A flux limit's posterior is too skewed for its mean to serve."""
        covariance = None
        if pivoted is None or design.is_skewed:
            pivoted, covariance = typical(design)
        return cls._about(design, draws, pivoted, design.linearise(pivoted), covariance)

    @classmethod
    def with_drift(cls, form: Form, candles: Candles, draws: DistanceDraws) -> "Anchor":
        """Of a form with β_z added. δ_x, which would restate that, is held where it fits best without it."""
        design = Design.of(form.having("drift"), candles, draws.mean)
        if not form.covariate_scatter:
            return cls.of(design, draws)
        pivoted, covariance = typical(Design.of(form, candles, draws.mean))
        others = np.delete(np.eye(len(pivoted) + 1), design.relation.names.index("beta_z"), axis=1)
        linear = design.linearise(others @ pivoted)
        free = np.array(linear.names) != "delta_x"
        linear = replace(linear, terms=linear.terms * free[:, None])
        return cls._about(design, draws, others @ pivoted, linear, others @ covariance @ others.T)

    @classmethod
    def _about(
        cls, design: Design, draws: DistanceDraws, pivoted: Floats, linear: Linearised, covariance: Floats | None
    ) -> "Anchor":
        sums = draws.responses(linear.information, linear.terms, linear.lever)[:-1]
        noise = inverse(information(design.relation, linear, covariance))
        moves = np.einsum("jk,km->jm", noise, sums)
        count = count_of_mean(linear)
        offset = np.zeros(len(noise))
        in_mean = linear.terms[:count]
        offset[:count] = inverse(gram(in_mean, linear.information)) @ (in_mean * linear.score).sum(axis=1)
        return cls(
            relation=design.relation,
            pivoted=pivoted,
            peak_offset=offset,
            noise_covariance=noise,
            distance_covariance=np.einsum("jm,km->jk", moves, moves) / max(draws.count - 1, 1),
            draws=draws.count,
        )

    def estimate(self, name: str) -> tuple[float, float]:
        """The best fit of a linear parameter other than β, and its whole error."""
        k = self.relation.linear.index(name)
        value = self.pivoted[self.relation.names.index(name)] + self.peak_offset[k]
        return float(value), float(self.noise_covariance[k, k] + self.distance_covariance[k, k]) ** 0.5


def inverse(fisher: Floats) -> Floats:
    """The covariance, without any mix of terms that has no effect: a term may be on its bound, or restate others."""
    scales = np.sqrt(fisher.diagonal())[:, None] + 1e-150
    values, vectors = np.linalg.eigh(fisher / scales / scales.T)
    kept = abs(values) > 1e-11 * abs(values).max()
    vectors = vectors[:, kept] / scales
    return vectors / values[kept] @ vectors.T


def count_of_mean(linear: Linearised) -> int:
    """How many of the terms come first and move the relation itself. The rest move only a flux limit's bias."""
    return linear.names.index("delta") if "delta" in linear.names else len(linear.names)


def information(relation: Relation, linear: Linearised, covariance: Floats | None) -> Floats:
    """The Fisher matrix of the terms' parameters.

    The mean residuals hardly fix a flux limit's parameters; the shape of the scatter does. What the posterior's
    `covariance` knows of them beyond the mean residuals is added.
    """
    matrix = gram(linear.terms, linear.information)
    count = count_of_mean(linear)
    if count < len(matrix):
        assert covariance is not None
        places = relation.places(linear.names[count:])
        own = covariance[np.ix_(places, places)]
        mixed = matrix[count:, :count]
        from_mean = matrix[count:, count:] - mixed @ inverse(matrix[:count, :count]) @ mixed.T
        factor = np.linalg.cholesky(own)
        values, vectors = np.linalg.eigh(np.eye(len(own)) - factor.T @ from_mean @ factor)
        root = np.linalg.solve(factor.T, vectors * np.sqrt(np.maximum(values, 1e-3)))
        matrix[count:, count:] += root @ root.T
    return matrix
