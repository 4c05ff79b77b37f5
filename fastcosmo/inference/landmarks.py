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
_FEW, _MANY = 4, 48
# How far beyond the farthest sample a parameter is held, in standard deviations.
_BEYOND = np.array([0.1, 1.0])
# In the same units. A bound that is further from every sample is not tried.
_NEAR_EDGE = np.array([3.0])


def scatter(start: Floats, box: Floats, moved: list[int], count: int) -> Floats:
    """`count` copies of `start`, with the parameters `moved` on a Latin hypercube in the box. It is always the same."""
    points, rng = np.repeat(start[None], count, axis=0), np.random.default_rng(0)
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
        """Points on the crests of exp(−cost/2): just beyond the `samples` on every side, and wherever they may be."""
        fits = [
            self._held(k, np.vstack([self._beyond(samples, k, _BEYOND), self._starts(thorough)])) for k in self.moved
        ]
        points = np.concatenate([samples[:0], *(each.params for each in fits)])
        if not thorough:
            return points
        return np.vstack([points, self._held(None, self._starts(thorough)).params])

    def edges(self, samples: Floats) -> dict[str, tuple[float, float]]:
        """The least cost at the two bounds of each parameter `moved`, or inf for one that is far from the samples."""
        parameters, costs = self.parameters, {}
        for k in self.moved:
            starts = self._beyond(samples, k, _NEAR_EDGE)
            near, least = starts[:, k] == parameters.box[:, k], np.full(2, np.inf)
            least[near] = self._held(k, starts[near]).chi2
            costs[parameters.names[k]] = float(least[0]), float(least[1])
        return costs

    def _starts(self, thorough: bool) -> Floats:
        parameters = self.parameters
        return scatter(parameters.start, parameters.box, self.moved, _MANY if thorough else _FEW)

    def _beyond(self, samples: Floats, k: int, sigmas: Floats) -> Floats:
        """The samples that are lowest and highest in a parameter, moved out by each of `sigmas`, or to its bound."""
        column = samples[:, k]
        starts = np.repeat(samples[[column.argmin(), column.argmax()]], len(sigmas), axis=0)
        starts[:, k] += column.std() * np.append(-sigmas, sigmas)
        return np.clip(starts, *self.parameters.box)

    def _held(self, k: int | None, starts: Floats) -> FitTable:
        return self.fit(starts, [j for j in self.parameters.free() if j != k])
