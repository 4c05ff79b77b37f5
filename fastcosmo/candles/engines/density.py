"""The posterior density of any form of a relation, in its unbounded `Coordinates`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...checks import Floats
from ...kernels.candles.relation import Cases, log_likelihoods
from ...kernels.expansion.nodes import Indices
from ...kernels.pool import run_chunks
from ..relation.design import Design, Responses
from ..relation.selection import NO_STATIONS
from .coordinates import Coordinates
from .distance_draws import DistanceDraws


@dataclass(frozen=True, eq=False)
class Density:
    """A design's likelihood in any of several cases: the draws of the distances, or else `mocks` of y."""

    design: Design
    draws: DistanceDraws
    mocks: Responses | None = None

    @classmethod
    def at_mean(cls, design: Design, mocks: Responses | None = None) -> "Density":
        return cls(design, DistanceDraws.from_array(design.distances[None]), mocks)

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.design)

    def log_likelihood(self, pivoted: Floats, cases: Indices) -> Floats:
        """ln L of each row of pivoted vectors, in that row's case."""
        draws = self.draws
        data = self.design.variables
        only = np.zeros(len(cases), np.int64)
        mocked = self.mocks is not None
        responses = self.mocks or self.design.as_observed
        chosen = Cases(
            first=draws.first,
            stencil=draws.stencil,
            blocks=draws.blocks,
            changes=responses.changes,
            upper_limit=responses.upper_limit,
            draw=only if mocked else cases,
            change=cases if mocked else only,
            stations=NO_STATIONS if mocked else self.design.stations,
        )
        arguments = data, self.design.relation.named(pivoted), chosen
        out = np.empty(len(cases))
        seconds = len(self.design) * (2e-9 if data.selected or data.censored else 8e-10)
        run_chunks(lambda start, stop: log_likelihoods(*arguments, out, start, stop), len(out), seconds)
        return out

    def __call__(self, free: Floats, cases: Indices, with_prior: bool = True) -> Floats:
        """ln p at free[case, point], which are unbounded vectors; or else ln L."""
        pivoted, log_prior = self.coordinates.constrain(free)
        values = self.log_likelihood(pivoted.reshape(-1, free.shape[-1]), np.repeat(cases, free.shape[1]))
        return values.reshape(log_prior.shape) + with_prior * log_prior
