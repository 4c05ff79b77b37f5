"""The χ² of distance data as a quadratic form in a curve's values on the nodes.

Data are linear in those values, so this loses nothing, and after it no cost depends on the size of the sample.
"""

from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from ..kernels.candles.sums import accumulate
from ..kernels.elementary import matmul
from ..kernels.expansion.nodes import chi2_of
from ..kernels.pool import interruptibly
from ..probes.supernovae import Supernovae
from ..records import Record
from .grid import NODES, Grid, base_distance


@dataclass(frozen=True, eq=False, repr=False)
class NodeLikelihood(Record):
    """χ²(g) = constant − 2 score·g + gᵀ fisher g, on the grid up to `z_max`."""

    z_max: float
    fisher: Floats
    score: Floats
    constant: float

    @property
    def grid(self) -> Grid:
        return Grid(self.z_max)

    def chi2(self, shapes: Floats) -> Floats:
        """χ² of each of shapes[curve, node]."""
        return chi2_of(shapes, self.fisher, self.score, self.constant)

    def __add__(self, other: "NodeLikelihood") -> "NodeLikelihood":
        """The likelihood of two independent samples on one grid."""
        return NodeLikelihood(
            self.z_max, self.fisher + other.fisher, self.score + other.score, self.constant + other.constant
        )


class SupernovaModel:
    """Magnitudes m = 5 log10(D_L·H0) + M, whitened by their full covariance, with the offset M marginalised."""

    def __init__(self, supernovae: Supernovae, z_max: float) -> None:
        from scipy.linalg import solve_triangular

        first, weights = Grid(z_max).locate(supernovae.z)
        columns = np.zeros((len(supernovae), NODES + 2))
        np.put_along_axis(columns, first[:, None] + np.arange(4), 5 * weights, axis=1)
        data = supernovae.magnitude - 5 * base_distance(supernovae.z, supernovae.z_helio)
        columns[:, -2], columns[:, -1] = data - data.mean(), 1.0
        whitened = interruptibly(lambda: solve_triangular(supernovae.cholesky, columns, lower=True, check_finite=False))
        self.z_max = z_max
        self._offset = whitened[:, -1] / np.linalg.norm(whitened[:, -1])
        self._design = np.ascontiguousarray(whitened[:, :NODES])
        self._design -= np.outer(self._offset, matmul(self._offset[None], self._design))
        self._fisher = matmul(np.ascontiguousarray(self._design.T), self._design)
        self.observed = self._likelihood(whitened[:, -2])

    def redrawn(self, shape: Floats, rng: np.random.Generator) -> NodeLikelihood:
        """The likelihood of new magnitudes, drawn with the full covariance about the true curve `shape`."""
        return self._likelihood((self._design * shape).sum(axis=1) + rng.standard_normal(len(self._offset)))

    def _likelihood(self, whitened: Floats) -> NodeLikelihood:
        data = whitened - self._offset * (self._offset * whitened).sum()
        return NodeLikelihood(self.z_max, self._fisher, matmul(data[None], self._design)[0], float((data**2).sum()))


def low_rank_likelihood(
    z_max: float, z: Floats, log_distance: Floats, errors: Floats, columns: Floats, core: Floats | None
) -> NodeLikelihood:
    """Distances with the covariance diag(errors²) + columnsᵀ core columns, in O(N) by Woodbury's identity.

    With no `core`, each of columns[k, point] has a free coefficient.
    """
    first, stencil = Grid(z_max).locate(z)
    stacked = np.vstack([log_distance - base_distance(z), columns])
    count = len(stacked)
    gram, linear, band = np.zeros((count, count, 1)), np.zeros((NODES, count, 1)), np.zeros((NODES, 4, 1))
    accumulate(errors[:, None] ** -2.0, stacked, first, stencil, 0, gram, linear, band)

    # The Gram matrix of the nodes' columns, the data and the given columns, in that order.
    lower = np.zeros((NODES + count, NODES + count))
    for k in range(4):
        lower[np.arange(k, NODES), np.arange(NODES - k)] = band[: NODES - k, k, 0] / (2 if k else 1)
    lower[NODES:, :NODES], lower[NODES:, NODES:] = linear[..., 0].T, gram[..., 0]
    full = lower + np.tril(lower, -1).T
    own, mixed, inner = full[: NODES + 1, : NODES + 1], full[NODES + 1 :, : NODES + 1], full[NODES + 1 :, NODES + 1 :]
    if core is None:
        own = own - mixed.T @ np.linalg.solve(inner, mixed)
    else:
        own = own - mixed.T @ np.linalg.solve(np.eye(len(core)) + core @ inner, core @ mixed)
    return NodeLikelihood(z_max, own[:NODES, :NODES].copy(), own[NODES, :NODES].copy(), float(own[NODES, NODES]))
