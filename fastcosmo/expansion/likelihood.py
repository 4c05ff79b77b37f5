"""The χ² of a reconstruction's data, given a curve's values on the nodes.

Magnitudes and log distances are linear in those values, so a quadratic form loses nothing of them, and after it no
cost depends on the size of the sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from ..kernels.elementary import matmul
from ..probes.compressed import ProbeLikelihood, share_scales
from ..probes.nodes import NODES, Curves, Grid
from ..records import Record


@dataclass(frozen=True, eq=False, repr=False)
class NodeLikelihood(Record):
    """χ²(g) = constant − 2 score·g + gᵀ fisher g, on the grid up to `z_max`."""

    z_max: float
    fisher: Floats
    score: Floats
    constant: float

    @classmethod
    def of(cls, probe: ProbeLikelihood, grid: Grid | None = None) -> "NodeLikelihood":
        """That of a probe with no scale, on its own grid or on one that reaches further."""
        grid = grid or probe.grid
        zero = Curves(grid, np.zeros((1, NODES)), np.zeros((1, NODES)))
        return cls.linear(grid, probe.slopes(zero)[0], probe.data - probe.model(zero)[0], probe.rest)

    @classmethod
    def linear(cls, grid: Grid, design: Floats, data: Floats, rest: float = 0.0) -> "NodeLikelihood":
        """χ²(g) = rest + |data − design g|²."""
        score = matmul(data[None], design)[0]
        return cls(grid.z_max, matmul(design.T.copy(), design), score, rest + float((data**2).sum()))

    @property
    def grid(self) -> Grid:
        return Grid(self.z_max)

    def chi2(self, shapes: Floats) -> Floats:
        """χ² of each of shapes[curve, node]."""
        pulled = matmul(shapes, self.fisher.copy())
        pulled -= 2 * self.score
        return self.constant + np.einsum("mj,mj->m", shapes, pulled)

    def __add__(self, other: "NodeLikelihood") -> "NodeLikelihood":
        """The likelihood of two independent samples on one grid."""
        if other.z_max != self.z_max:
            raise ValueError(f"likelihoods on the grids to z = {self.z_max} and z = {other.z_max} cannot be added")
        return NodeLikelihood(
            self.z_max, self.fisher + other.fisher, self.score + other.score, self.constant + other.constant
        )


@dataclass(frozen=True, eq=False)
class JointLikelihood:
    """All the data of a reconstruction: those whose χ² is `quadratic` in the distances, and the `scaled` probes."""

    grid: Grid
    quadratic: NodeLikelihood | None
    scaled: tuple[ProbeLikelihood, ...]

    @classmethod
    def of(cls, probes: Sequence[ProbeLikelihood], distances: NodeLikelihood | None = None) -> "JointLikelihood":
        """On the grid of the `distances`, or else on the one that reaches every probe."""
        furthest = max((each.z_max for each in probes), default=0.0)
        grid = distances.grid if distances else Grid(furthest)
        if furthest > grid.z_max:
            raise ValueError(f"the grid to z = {grid.z_max} does not reach the probes' z = {furthest}")
        quadratic = distances
        for each in probes:
            if not each.scale:
                own = NodeLikelihood.of(each, grid)
                quadratic = own + quadratic if quadratic else own
        return cls(grid, quadratic, tuple(each for each in share_scales(probes) if each.scale))

    def chi2(self, curves: Curves) -> Floats:
        total = self.quadratic.chi2(curves.shapes) if self.quadratic else np.zeros(len(curves.shapes))
        return sum((each.chi2(curves) for each in self.scaled), total)

    def linearised(self, ln_h: Floats) -> NodeLikelihood:
        """χ² as a quadratic form in the change of ln h, if the data were linear in it about this flat universe."""
        curve = Curves.flat(self.grid, ln_h[None])
        jacobian = self.grid.jacobian(ln_h)
        by_rate = jacobian.T.copy()
        parts = []
        if self.quadratic:
            pulled = matmul(jacobian, self.quadratic.fisher.copy())
            score = (jacobian * self.quadratic.score - pulled * curve.shapes).sum(axis=1)
            constant = float(self.quadratic.chi2(curve.shapes)[0])
            parts.append(NodeLikelihood(self.grid.z_max, matmul(pulled, by_rate), score, constant))
        for each in self.scaled:
            through_distances, direct = each.slopes(curve)
            design = matmul(through_distances, by_rate) + direct
            parts.append(NodeLikelihood.linear(self.grid, design, each.data - each.model(curve)[0], each.rest))
        return sum(parts[1:], parts[0])
