"""The χ² of distance data as a quadratic form in a curve's values on the nodes.

Data are linear in those values, so this loses nothing, and after it no cost depends on the size of the sample.
"""

from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from ..kernels.candles.sums import accumulate
from ..kernels.elementary import matmul
from ..kernels.expansion.nodes import chi2_of
from ..probes.compressed import ProbeLikelihood
from ..probes.nodes import NODES, Grid, base_distance
from ..records import Record


@dataclass(frozen=True, eq=False, repr=False)
class NodeLikelihood(Record):
    """χ²(g) = constant − 2 score·g + gᵀ fisher g, on the grid up to `z_max`."""

    z_max: float
    fisher: Floats
    score: Floats
    constant: float

    @classmethod
    def of(cls, probe: ProbeLikelihood) -> "NodeLikelihood":
        design, data = probe.design.copy(), probe.data.copy()
        return cls(probe.z_max, matmul(design.T.copy(), design), matmul(data[None], design)[0], float((data**2).sum()))

    @property
    def grid(self) -> Grid:
        return Grid(self.z_max)

    def chi2(self, shapes: Floats) -> Floats:
        """χ² of each of shapes[curve, node]."""
        return chi2_of(shapes, self.fisher, self.score, self.constant)

    def __add__(self, other: "NodeLikelihood") -> "NodeLikelihood":
        """The likelihood of two independent samples on one grid."""
        if other.z_max != self.z_max:
            raise ValueError(f"likelihoods on the grids to z = {self.z_max} and z = {other.z_max} cannot be added")
        return NodeLikelihood(
            self.z_max, self.fisher + other.fisher, self.score + other.score, self.constant + other.constant
        )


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
