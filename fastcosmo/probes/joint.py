"""The one joint likelihood of independent data, for the fit of a model and for a reconstruction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..checks import Floats
from ..kernels._matrices import matmul
from ..models.background import Background
from ..models.nodes import Grid
from .compressed import ProbeLikelihood
from .nodal import NodeLikelihood


@dataclass(frozen=True, eq=False)
class JointLikelihood:
    """The data whose χ² is `quadratic` in the distances on the `grid`, and the other probes, which are `scaled`."""

    grid: Grid
    quadratic: NodeLikelihood | None
    scaled: tuple[ProbeLikelihood, ...]

    @classmethod
    def of(cls, probes: Sequence[ProbeLikelihood], grid: Grid | None = None) -> "JointLikelihood":
        """On a grid that reaches every probe, and by default no further."""
        furthest = max((each.z_max for each in probes), default=0.0)
        joint = cls(grid or Grid(furthest), None, tuple(each for each in probes if not each.is_linear))
        if furthest > joint.grid.z_max:
            raise ValueError(f"the grid to z = {joint.grid.z_max} does not reach the probes' z = {furthest}")
        for each in probes:
            if each.is_linear:
                joint = joint.having(NodeLikelihood.of(each, joint.grid))
        return joint

    def having(self, distances: NodeLikelihood) -> "JointLikelihood":
        """With further data on the same grid, such as candles."""
        return replace(self, quadratic=self.quadratic + distances if self.quadratic else distances)

    @cached_property
    def by_scale(self) -> list[ProbeLikelihood]:
        """The scaled probes, with those that share a scale joined."""
        return share_scales(self.scaled)

    def chi2(self, background: Background) -> Floats:
        """For each history, with every scale at its best."""
        total = self.quadratic.chi2(background.shapes) if self.quadratic else np.zeros(len(background.shapes))
        return sum((each.chi2(background) for each in self.by_scale), total)

    def linearised(self, ln_h: Floats) -> NodeLikelihood:
        """χ² as a quadratic form in the change of ln h, if the data were linear in it about this flat universe."""
        background = Background.flat(self.grid, ln_h[None])
        jacobian = self.grid.jacobian(ln_h)
        by_rate = jacobian.T
        parts = []
        if self.quadratic:
            pulled = matmul(jacobian, self.quadratic.fisher)
            score = matmul(self.quadratic.score - matmul(background.shapes, self.quadratic.fisher), by_rate)[0]
            constant = float(self.quadratic.chi2(background.shapes)[0])
            parts.append(NodeLikelihood(self.grid.z_max, matmul(pulled, by_rate), score, constant))
        for each in self.by_scale:
            through_distances, direct = each.slopes(background)
            design = matmul(through_distances, by_rate) + direct
            parts.append(NodeLikelihood.linear(self.grid, design, each.data - each.model(background)[0], each.rest))
        return sum(parts[1:], parts[0])


def share_scales(likelihoods: Sequence[ProbeLikelihood]) -> list[ProbeLikelihood]:
    """The same likelihoods, with those that share a scale joined into one."""
    groups: dict[str | int, list[ProbeLikelihood]] = {}
    for place, each in enumerate(likelihoods):
        groups.setdefault(each.scale if each.powers.any() else place, []).append(each)
    return [stacked(group) for group in groups.values()]


def stacked(likelihoods: Sequence[ProbeLikelihood]) -> ProbeLikelihood:
    """The rows of all of them, under the first one's label and scale."""
    if len(likelihoods) == 1:
        return likelihoods[0]
    names = ("z", "base", "distance_power", "rate_power", "data")
    columns: dict[str, Any] = {name: np.concatenate([getattr(each, name) for each in likelihoods]) for name in names}
    design = np.zeros((len(columns["data"]), len(columns["z"])))
    row = term = 0
    for each in likelihoods:
        design[row : row + len(each.data), term : term + len(each.z)] = each.design
        row += len(each.data)
        term += len(each.z)
    return replace(
        likelihoods[0],
        z_max=max(each.z_max for each in likelihoods),
        design=design,
        rest=sum(each.rest for each in likelihoods),
        scale_power=np.concatenate([each.powers for each in likelihoods]),
        n_points=sum(each.n_points for each in likelihoods),
        simulated=any(each.simulated for each in likelihoods),
        **columns,
    )
