"""A probe's likelihood, as plain arrays."""

from dataclasses import dataclass, replace

import numpy as np

from ..checks import Floats
from ..records import Record


@dataclass(frozen=True, eq=False, repr=False)
class ProbeLikelihood(Record):
    """χ²(g) = |data − design g|², on the grid up to `z_max`. The `data` have unit, independent errors."""

    z_max: float
    design: Floats
    data: Floats
    label: str
    digest: str
    simulated: bool

    def redrawn(self, shape: Floats, rng: np.random.Generator) -> "ProbeLikelihood":
        """The likelihood of new data, drawn with the full covariance about the true curve `shape`."""
        data = (self.design * shape).sum(axis=1) + rng.standard_normal(len(self.data))
        return replace(self, data=data, simulated=True)
