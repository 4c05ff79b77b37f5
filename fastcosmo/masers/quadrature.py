"""A posterior of up to three bounded parameters, on a grid that finds it and then resolves it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..checks import Floats
from ..errors import InputError, warn_unconverged
from ..inference.posterior import Samples
from ..inference.weights import resample

# Maps points shaped (parameters, n) to −2 ln of their density.
Cost = Callable[[Floats], Floats]

# A box is drawn where the cost has risen by the first of these, and serves while it has risen by the second, beyond
# which lie a few millionths of the posterior. With one number for both, it would never come to rest.
_REACH, _LEAST_REACH = 32.0, 20.0
_ROUNDS = 100
# Along each axis, by the number of axes.
_FIRST_NODES = {1: 201, 2: 17, 3: 17}
_MOST_POINTS = 3_000_000
# Samples follow the density's linear interpolant, which at this spacing is 0.5% wider than the density.
_NODES_PER_SIGMA = 4
# In standard deviations: how far a mean or a standard deviation may move when every other node is left out.
_TOLERANCE = 0.01
# The most that the cost may rise from the best node to the next.
_STEEPEST = 4.0


@dataclass(frozen=True)
class _Grid:
    """Costs on the product of even `axes`, each with an odd number of nodes."""

    axes: list[Floats]
    costs: Floats

    @classmethod
    def of(cls, cost: Cost, box: Floats, sizes: list[int]) -> "_Grid":
        axes = [np.linspace(low, high, size) for low, high, size in zip(*box, sizes, strict=True)]
        costs = cost(_points(axes)).reshape(sizes)
        if not np.isfinite(costs.min()):
            raise InputError("the posterior is zero throughout the priors; check them")
        return cls(axes, costs)

    @cached_property
    def log_masses(self) -> Floats:
        """By the trapezoid rule, in the order of `_points`."""
        logs = 0.5 * (self.costs.min() - self.costs)
        for k in range(logs.ndim):
            np.moveaxis(logs, k, 0)[[0, -1]] -= math.log(2)
        return logs.ravel()

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """Each parameter's mean and standard deviation."""
        points = _points(self.axes)
        masses = np.exp(self.log_masses)
        mean = np.average(points, axis=1, weights=masses)
        return mean, np.sqrt(np.average((points - mean[:, None]) ** 2, axis=1, weights=masses))

    def ends_needed(self, k: int, least: float, most: float) -> tuple[float, float]:
        """Where axis k should start and stop, between `least` and `most`. They are its present ends if those serve."""
        axis = self.axes[k]
        width = axis[-1] - axis[0]
        rise = np.moveaxis(self.costs, k, 0).reshape(len(axis), -1).min(axis=1) - self.costs.min()
        near = np.flatnonzero(rise <= _REACH)
        low, high = axis[max(near[0] - 1, 0)], axis[min(near[-1] + 1, len(axis) - 1)]
        # A coarser grid may have stepped over part of a ridge, so an end with weight on it moves out again.
        if rise[0] < _LEAST_REACH:
            low = max(low - 2 * width, least)
        if rise[-1] < _LEAST_REACH:
            high = min(high + 2 * width, most)
        serves = axis[0] <= low and high <= axis[-1] and high - low > 0.6 * width
        return (axis[0], axis[-1]) if serves else (low, high)

    def nodes_needed(self, k: int) -> int:
        """Along axis k. It is the present number if that is enough."""
        axis = self.axes[k]
        mean, std = self.moments
        if std[k] * (len(axis) - 1) < _NODES_PER_SIGMA * (axis[-1] - axis[0]):
            gaps = 1.1 * _NODES_PER_SIGMA * (axis[-1] - axis[0]) / max(std[k], (axis[1] - axis[0]) / 2)
            return 2 * math.ceil(gaps / 2) + 1
        every_other = self.costs.take(range(0, len(axis), 2), axis=k)
        halved = _Grid([*self.axes[:k], axis[::2], *self.axes[k + 1 :]], every_other)
        steady = np.all(np.abs(np.subtract(halved.moments, (mean, std))) <= _TOLERANCE * std)
        # A ridge thinner than the spacing can pass that test, if it meets the same few nodes in both grids.
        lines = np.moveaxis(self.costs, k, 0).reshape(len(axis), -1)
        node, line = divmod(int(lines.argmin()), lines.shape[1])
        around = lines[max(node - 1, 0) : node + 2, line]
        return len(axis) if steady and np.ptp(around) <= _STEEPEST else 2 * len(axis) - 1

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Samples of the linear interpolant, shaped (parameters, count)."""
        nodes = np.unravel_index(rng.permutation(resample(self.log_masses, count, rng)), self.costs.shape)
        samples = np.empty((len(self.axes), count))
        for row, axis, index in zip(samples, self.axes, nodes, strict=True):
            last = len(axis) - 1
            position = index + rng.random(count) - rng.random(count)
            position = last - np.abs(last - np.abs(position))  # An end node's tent folds inwards.
            row[:] = axis[0] + position * ((axis[-1] - axis[0]) / last)
        return samples


def integrate(cost: Cost, prior: Floats, count: int, rng: np.random.Generator) -> Samples:
    """`count` independent samples, within the box `prior` of lower and upper bounds. The moments are the grid's."""
    grid, converged = _resolve(cost, prior)
    if not converged:
        warn_unconverged('the grid has not resolved the posterior; narrow the priors, or try method="emcee"')
    covariance = np.atleast_2d(np.cov(_points(grid.axes), aweights=np.exp(grid.log_masses), bias=True))
    samples = grid.draw(count, rng).T
    mean = grid.moments[0]
    return Samples(samples=samples, mean=mean, covariance=covariance, effective_size=float(count), converged=converged)


def _resolve(cost: Cost, prior: Floats) -> tuple[_Grid, bool]:
    """Move the box until the posterior fills it, and add nodes until they are enough. Also says if both were done."""
    box = prior
    size = prior.shape[1]
    sizes = [_FIRST_NODES[size]] * size
    for _ in range(_ROUNDS):
        grid = _Grid.of(cost, box, sizes)
        wanted = np.array([grid.ends_needed(k, *prior[:, k]) for k in range(size)]).T
        needed = [grid.nodes_needed(k) for k in range(size)]
        if needed == sizes and np.all(box[0] <= wanted[0]) and np.all(wanted[1] <= box[1]):
            return grid, True
        if not np.array_equal(wanted, box):
            box = wanted
        elif math.prod(needed) <= _MOST_POINTS:
            sizes = needed
        else:
            break
    return grid, False


def _points(axes: list[Floats]) -> Floats:
    return np.array(np.meshgrid(*axes, indexing="ij", copy=False)).reshape(len(axes), -1)
