"""The posterior density of any form of a relation, in its unbounded `Coordinates`."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...checks import Floats, Indices
from ...kernels.candles._likelihood import Likelihood
from ...kernels.pool import run_chunks
from ..relation.design import Design, Responses
from ..relation.selection import NO_STATIONS
from .coordinates import Coordinates
from .distance_draws import DistanceDraws


@dataclass(frozen=True, eq=False)
class Density:
    """A design's likelihood in any of several cases: the draws of the distances, or else `mocks` of y.

    If it `is_rough`, a flux limit's chances are in single precision. For thousands of candles that leaves noise of
    1e-5 in ln L, which a weight can bear and a finite difference cannot.
    """

    design: Design
    draws: DistanceDraws
    mocks: Responses | None = None
    is_rough: bool = False

    @classmethod
    def at_mean(cls, design: Design, mocks: Responses | None = None) -> "Density":
        return cls(design, DistanceDraws.known(design.distances), mocks)

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.design)

    def log_likelihood(self, pivoted: Floats, cases: Indices) -> Floats:
        """ln L of each row of pivoted vectors, in that row's case."""
        data = self.design.variables
        only = np.zeros(len(cases), np.int64)
        draw, change = (cases, only) if self.mocks is None else (only, cases)
        out = np.empty(len(cases))
        task = partial(self._kernel.fill, np.ascontiguousarray(pivoted), draw, change, out)
        run_chunks(task, len(out), len(self.design) * (1.5e-9 if data.selected or data.censored else 5e-10))
        return out

    def __call__(self, free: Floats, cases: Indices, with_prior: bool = True) -> Floats:
        """ln p at free[case, point], which are unbounded vectors; or else ln L."""
        pivoted, log_prior = self.coordinates.constrain(free)
        return self.by_case(pivoted, cases) + with_prior * log_prior

    def by_case(self, pivoted: Floats, cases: Indices) -> Floats:
        """ln L at pivoted[case, point]."""
        _, each, size = pivoted.shape
        return self.log_likelihood(pivoted.reshape(-1, size), cases.repeat(each)).reshape(pivoted.shape[:2])

    @cached_property
    def _kernel(self) -> Likelihood:
        design = self.design
        stations, responses = (design.stations, design.as_observed) if self.mocks is None else (NO_STATIONS, self.mocks)
        return Likelihood(design.relation, design.variables, stations, self.draws, responses, self.is_rough)
