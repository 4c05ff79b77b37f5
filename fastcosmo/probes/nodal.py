"""A χ² that is quadratic in a distance curve's values on the nodes.

Magnitudes and log distances are linear in those values, so this form loses nothing of them, and after it no cost
depends on the size of the sample.
"""

from dataclasses import dataclass

from ..checks import Floats
from ..kernels._matrices import matmul, quadratic_forms
from ..models.nodes import Grid
from ..records import Record
from .compressed import ProbeLikelihood


@dataclass(frozen=True, eq=False, repr=False)
class NodeLikelihood(Record):
    """χ²(g) = constant − 2 score·g + gᵀ fisher g, on the grid up to `z_max`."""

    z_max: float
    fisher: Floats
    score: Floats
    constant: float

    @classmethod
    def of(cls, probe: ProbeLikelihood, grid: Grid | None = None) -> "NodeLikelihood":
        """That of a probe that `is_linear`, on its own grid or on one that reaches further."""
        grid = grid or probe.grid
        design, fisher, at_zero = probe.on_nodes(grid)
        data = probe.data - at_zero
        return cls(grid.z_max, fisher, matmul(data[None], design)[0], probe.rest + float((data**2).sum()))

    @classmethod
    def linear(cls, grid: Grid, design: Floats, data: Floats, rest: float = 0.0) -> "NodeLikelihood":
        """χ²(g) = rest + |data − design g|²."""
        score = matmul(data[None], design)[0]
        return cls(grid.z_max, matmul(design.T, design), score, rest + float((data**2).sum()))

    @property
    def grid(self) -> Grid:
        return Grid(self.z_max)

    def chi2(self, shapes: Floats) -> Floats:
        """χ² of each of shapes[curve, node]."""
        return quadratic_forms(shapes, self.fisher, self.score, self.constant)

    def __sub__(self, other: "NodeLikelihood | None") -> "NodeLikelihood":
        """Without a sample that it holds."""
        return (
            self if other is None else self + NodeLikelihood(other.z_max, -other.fisher, -other.score, -other.constant)
        )

    def __add__(self, other: "NodeLikelihood") -> "NodeLikelihood":
        """The likelihood of two independent samples on one grid."""
        if other.z_max != self.z_max:
            raise ValueError(f"likelihoods on the grids to z = {self.z_max} and z = {other.z_max} cannot be added")
        return NodeLikelihood(
            self.z_max, self.fisher + other.fisher, self.score + other.score, self.constant + other.constant
        )
