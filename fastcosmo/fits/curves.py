"""The data that see only the shape of the distance curve: supernovae and candles, brought onto one grid."""

from collections.abc import Iterator

import numpy as np

from ..checks import Floats
from ..kernels._matrices import matmul
from ..models.nodes import Grid
from ..probes.joint import JointLikelihood
from ..probes.nodal import NodeLikelihood
from .given import CandleTerm, Data


class CurveTerms:
    """Every shape here is g on the nodes of `grid`, which reaches all the data."""

    def __init__(self, data: Data, z_max: float) -> None:
        self.grid = Grid(z_max)
        self.joint = JointLikelihood.of(data.probes, self.grid)
        self.candles = data.candles
        # From this grid's nodes to each candle's own, or None if they are the same.
        self._maps = [
            None if each.grid == self.grid else self.grid.matrix(each.grid.redshifts()) for each in self.candles
        ]

    def without_candles(self) -> NodeLikelihood | None:
        return self.joint.quadratic

    def near(self, shape: Floats) -> NodeLikelihood | None:
        """All of them, with the candles as a quadratic about this curve."""
        joint = self.joint
        for (candles, own), matrix in zip(self._own(shape[None]), self._maps, strict=True):
            term = candles.near(own[0])
            if matrix is not None:
                fisher = matmul(matrix.T.copy(), matmul(term.fisher, matrix))
                term = NodeLikelihood(self.grid.z_max, fisher, matmul(term.score[None], matrix)[0], term.constant)
            joint = joint.having(term)
        return joint.quadratic

    def log_evidence(self, shapes: Floats) -> Floats:
        """The candles' ln L for each of shapes[curve, node], with their relations integrated out."""
        return sum((candles.log_evidence(own) for candles, own in self._own(shapes)), np.zeros(len(shapes)))

    def least_chi2(self, shape: Floats) -> float:
        """The candles' χ², with their relations at their best."""
        return sum(candles.best(own)[1] for candles, own in self.each(shape))

    def sample(self, shapes: Floats, rng: np.random.Generator) -> list[Floats]:
        """For each candle, one draw of its relation for each curve."""
        return [candles.sample(own, rng) for candles, own in self._own(shapes)]

    def each(self, shape: Floats) -> list[tuple[CandleTerm, Floats]]:
        """Each candle, with this curve on its own nodes."""
        return [(candles, own[0]) for candles, own in self._own(shape[None])]

    def _own(self, shapes: Floats) -> Iterator[tuple[CandleTerm, Floats]]:
        for candles, matrix in zip(self.candles, self._maps, strict=True):
            yield candles, shapes if matrix is None else matmul(shapes, matrix.T.copy())
