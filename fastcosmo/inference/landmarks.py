"""Quick fits that look for low ground where a sampler has not been.

A fit with one parameter held ends on the crest of any ridge that crosses that value. So such fits land all along a
ridge, where free ones would slide to its lowest point.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from .parameters import Parameters
from .scanning import FitTable

# Scattered fits for each parameter that is held: in a quick look, and in a thorough one.
_FEW = 4
_MANY = 48
# How far beyond the farthest sample a parameter is held, in standard deviations.
_BEYOND = np.array([0.1, 1.0])
# In the same units. A bound that is further from every sample is not tried.
_NEAR_EDGE = np.array([3.0])
# Gaps are sought among so many samples. The outermost few of them are always far apart, and do not count.
_SORTED = 3000
_OUTERMOST = 10
_GAPS = 2


def scatter(start: Floats, box: Floats, moved: list[int], count: int) -> Floats:
    """`count` copies of `start`, with the parameters `moved` on a Latin hypercube in the box. It is always the same."""
    points = np.repeat(start[None], count, axis=0)
    rng = np.random.default_rng(0)
    for k in moved:
        low, high = box[:, k]
        points[:, k] = low + (high - low) * (rng.permutation(count) + 0.5) / count
    return points


@dataclass(frozen=True)
class Survey:
    """Fits of `parameters` with finite bounds, which `fit` makes from rows of starts, given those that are free.

    Scattered starts have the parameters `moved` spread over their range, and the others at their own start.
    """

    parameters: Parameters
    fit: Callable[[Floats, list[int]], FitTable]
    moved: list[int]

    def landmarks(self, samples: Floats, thorough: bool) -> Floats:
        """Points on the crests of exp(−cost/2): beyond the `samples`, in gaps among them, and from scattered starts."""
        scattered = self._starts(thorough)
        points = [samples[:0]]
        for k in self.moved:
            starts = np.vstack([self._beyond(samples, k, _BEYOND), self._in_gaps(samples, k), scattered])
            points.append(self._held(k, starts).params)
        if thorough:
            points.append(self._held(None, scattered).params)
        return np.concatenate(points)

    def edges(self, samples: Floats) -> dict[str, tuple[float, float]]:
        """The least cost at the two bounds of each parameter `moved`, or inf for one that is far from the samples."""
        parameters = self.parameters
        costs = {}
        for k in self.moved:
            starts = self._beyond(samples, k, _NEAR_EDGE)
            near = starts[:, k] == parameters.box[:, k]
            least = np.full(2, np.inf)
            least[near] = self._held(k, starts[near]).chi2
            costs[parameters.names[k]] = float(least[0]), float(least[1])
        return costs

    def _starts(self, thorough: bool) -> Floats:
        parameters = self.parameters
        return scatter(parameters.start, parameters.box, self.moved, _MANY if thorough else _FEW)

    def _beyond(self, samples: Floats, k: int, sigmas: Floats) -> Floats:
        """The samples that are lowest and highest in a parameter, moved out by each of `sigmas`, or to its bound."""
        column = np.ascontiguousarray(samples[:, k])
        starts = np.repeat(samples[[column.argmin(), column.argmax()]], len(sigmas), axis=0)
        starts[:, k] += column.std() * np.append(-sigmas, sigmas)
        return np.clip(starts, *self.parameters.box)

    def _held(self, k: int | None, starts: Floats) -> FitTable:
        return self.fit(starts, [j for j in self.parameters.free() if j != k])

    def _in_gaps(self, samples: Floats, k: int) -> Floats:
        """Samples moved into the gaps in a parameter that are widest beside their neighbours, from either side."""
        some = samples[:: max(len(samples) // _SORTED, 1)]
        values, places = np.unique(some[:, k], return_index=True)
        reach = 3 * _OUTERMOST
        below = np.arange(_OUTERMOST, len(values) - _OUTERMOST - 1)
        gaps = values[below + 1] - values[below]
        around = values[np.minimum(below + reach, len(values) - 1)] - values[np.maximum(below - reach, 0)]
        widest = below[np.argsort(gaps / around)[-_GAPS:]]
        starts = some[places[widest + np.arange(len(widest)) % 2]]
        starts[:, k] = (values[widest] + values[widest + 1]) / 2
        return np.clip(starts, *self.parameters.box)
