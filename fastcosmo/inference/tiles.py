"""Paving a thin, bent ridge of a density with as many small Student's t as it takes.

A tile has the density's own height and curvature at its centre, and is only as long as the ridge is straight there.
Draws from each new tile find the points beside it that nothing covers yet, and those become the next tiles. So the
paving spreads from its seeds over all that is joined to them, however far that reaches.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..checks import Floats, Indices
from ..kernels._mixture import add_bumps
from ..kernels.pool import run_chunks

LogDensity = Callable[[Floats], Floats]

MOST_TILES = 12_000
# A point is covered while the density there is below this many times the sum of the tiles.
_SLACK = 3.0
# A point is left out if its density is this far below the highest, in ln, and a tile there would hold next to nothing.
_DEPTH = 8.0
_LEAST_SHARE = 1e-5
# A round has so many draws from each tile at the front, and so many in all, at least. They reach wider than the tile.
_DRAWS_EACH = 30
_DRAWS = 600
_REACH = 1.25
_OFFERS_EACH = 3
_MOST_OFFERS = 1500
# Of finite differences, in a tile's widths. The second serves beside an edge.
_STEPS = (0.1, 0.01)
_SECONDS_A_PAIR = 2e-9


@dataclass(frozen=True, eq=False)
class Tiles:
    """Bumps of log_heights[k] at centres[k, d], each with the curvature of a Gaussian whose axes are axes[k, d, axis].

    A bump is (1 + r²/2m)^−m, which is a Student's t of 2m − d degrees, and is nowhere below that Gaussian.
    """

    centres: Floats
    axes: Floats
    log_heights: Floats
    whitenings: Floats  # Lower triangular. Each takes an offset from its centre into that tile's widths.

    @classmethod
    def of(cls, centres: Floats, axes: Floats, log_heights: Floats) -> "Tiles":
        upper = np.linalg.qr(np.linalg.inv(axes)[:, :, ::-1], mode="r")
        return cls(centres, axes, log_heights, np.flip(upper, (1, 2)).copy())

    @classmethod
    def none(cls, size: int) -> "Tiles":
        return cls.of(np.zeros((0, size)), np.zeros((0, size, size)), np.zeros(0))

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, rows: Indices | slice) -> "Tiles":
        return Tiles(*(array[rows] for array in vars(self).values()))

    def joined(self, other: "Tiles") -> "Tiles":
        return Tiles(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def _squarings(self) -> int:
        """log2 m. It leaves at least four degrees of freedom."""
        return max(3, math.ceil(math.log2(self.centres.shape[1] / 2 + 2)))

    @property
    def log_volumes(self) -> Floats:
        """ln of each bump's integral over its height."""
        size = self.centres.shape[1]
        power = 2**self._squarings
        unit = math.lgamma(power - size / 2) - math.lgamma(power) + size / 2 * math.log(math.tau * power)
        return unit - np.log(np.abs(np.einsum("kii->ki", self.whitenings))).sum(axis=1)

    @property
    def log_mass(self) -> float:
        """ln of the integral of them all."""
        return float(np.logaddexp.reduce(self.log_heights + self.log_volumes))

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """points[n, d] from the sum of the bumps."""
        shares = np.exp(self.log_heights + self.log_volumes - self.log_mass)
        return self.draw_from(rng.choice(len(self), n, p=shares / shares.sum()), rng)[0]

    def log_density(self, points: Floats) -> Floats:
        """The normalised ln q of those draws."""
        return self.log_sum(points) - self.log_mass

    def draw_from(self, rows: Indices, rng: np.random.Generator, reach: float = 1.0) -> tuple[Floats, Floats]:
        """A point from each of the tiles `rows`, widened by `reach`, and ln of that tile's own bump there."""
        size = self.centres.shape[1]
        power = 2**self._squarings
        stretch = reach * np.sqrt(2 * power / rng.chisquare(2 * power - size, len(rows)))
        whitened = rng.standard_normal((len(rows), size)) * stretch[:, None]
        points = self.centres[rows] + np.einsum("nij,nj->ni", self.axes[rows], whitened)
        return points, self.log_heights[rows] - power * np.log1p((whitened**2).sum(axis=1) / (2 * power))

    def log_sum(self, points: Floats) -> Floats:
        """ln of the sum of the bumps at points[n, d]."""
        top = self.log_heights.max(initial=-np.inf)
        sums = np.zeros(len(points))
        arrays = np.array(self.centres, order="C"), self.whitenings, np.exp(self.log_heights - top)
        points = np.array(points, order="C")

        def task(start: int, stop: int) -> None:
            add_bumps(points[start:stop], *arrays, self._squarings, sums[start:stop])

        run_chunks(task, len(points), _SECONDS_A_PAIR * len(self))
        with np.errstate(divide="ignore"):
            return top + np.log(sums)

    def needed(self, points: Floats, log_wants: Floats) -> Indices:
        """In turn, those tiles whose own one of `points` the tiles kept so far leave below its `log_wants`."""
        top = log_wants.max()
        sums = np.zeros(len(points))
        kept = []
        wants, heights = np.exp(log_wants - top), np.exp(np.minimum(self.log_heights - top, 500))
        for k in range(len(self)):
            if sums[k] <= wants[k]:
                kept.append(k)
                one = slice(k, k + 1)
                add_bumps(points[k:], self.centres[one], self.whitenings[one], heights[one], self._squarings, sums[k:])
        return np.array(kept)


def pave(
    log_density: LogDensity,
    log_covered: LogDensity,
    tiles: Tiles,
    seeds: Floats,
    widths: Floats,
    top: float,
    rng: np.random.Generator,
) -> Tiles:
    """`tiles` and more, spread from `seeds` until they and `log_covered` cover the density, or there are MOST_TILES.

    `widths` are a rough scale of each parameter, and `top` is the highest ln density that is known.
    """
    axes = np.tile(np.diag(1e-4 * widths), (len(seeds), 1, 1))
    for _ in range(2):  # The second pass takes its differences along better axes.
        offered = _shaped(log_density, seeds, axes, widths)
        axes = offered.axes
    points = seeds
    log_values = log_density(seeds)
    waiting = np.zeros(0, np.intp)
    top = max(top, log_values.max())
    first = len(tiles)
    swept = False
    while len(tiles) < MOST_TILES:
        if len(points):
            new = offered[offered.needed(points, log_values - math.log(_SLACK))]
            waiting = np.append(waiting, len(tiles) + np.arange(len(new)))
            tiles = tiles.joined(new)
            top = max(top, new.log_heights.max())
        elif swept:
            break
        else:  # The front may have halted by chance, so every new tile looks once more.
            waiting = np.arange(first, len(tiles))
            swept = True

        parents = np.repeat(waiting, max(_DRAWS_EACH, _DRAWS // len(waiting)))
        points, log_own = tiles.draw_from(parents, rng, _REACH)
        log_values = log_density(points)
        log_least = tiles.log_mass + math.log(_LEAST_SHARE) - tiles.log_volumes[parents]
        # The cheaper tests come first.
        bare = np.flatnonzero(log_values > np.maximum(np.minimum(top - _DEPTH, log_least), log_own + math.log(_SLACK)))
        bare = bare[log_values[bare] > log_covered(points[bare])]
        log_sums = tiles.log_sum(points[bare])
        short = log_values[bare] > log_sums + math.log(_SLACK)
        bare = bare[short]
        log_sums = log_sums[short]

        waiting = np.unique(parents[bare])
        # A point that is both high and far from the tiles makes the best centre.
        offers = _leaders(bare[np.argsort(log_sums - 2 * log_values[bare])], parents)[:_MOST_OFFERS]
        points = points[offers]
        log_values = log_values[offers]
        if len(points):
            offered = _shaped(log_density, points, tiles.axes[parents[offers]], widths)
    return tiles


def _leaders(rows: Indices, parents: Indices) -> Indices:
    """The first few of `rows` from each parent, in their order."""
    by_parent = np.argsort(parents[rows], kind="stable")
    ordered = parents[rows[by_parent]]
    ranks = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
    return rows[np.sort(by_parent[ranks < _OFFERS_EACH])]


def _shaped(log_density: LogDensity, points: Floats, axes: Floats, widths: Floats) -> Tiles:
    """A tile on the crest beside each of `points`, given the `axes` of a tile nearby."""
    heights = log_density(points)
    axes = axes.copy()
    slopes = np.zeros(points.shape)
    pending = np.arange(len(points))
    for step in _STEPS:
        steps = step * axes[pending]
        gradients, hessians = _differences(log_density, points[pending], heights[pending], steps)
        smooth = np.isfinite(hessians).all(axis=(1, 2))
        done, pending = pending[smooth], pending[~smooth]
        # In units of `widths`, the curvatures along a ridge are far below those across it, so the two do not mix.
        inverses = np.linalg.inv(steps[smooth] / widths[:, None])
        curvatures, directions = np.linalg.eigh(inverses.swapaxes(1, 2) @ hessians[smooth] @ inverses)
        slopes[done] = np.einsum("ki,kij->kj", gradients[smooth], inverses) / widths
        axes[done] = widths[:, None] * directions / np.sqrt(np.abs(curvatures) + 0.1)[:, None]

    axes = _shortened(log_density, points, heights, axes)
    moved = points + np.einsum("kij,kj->ki", axes, np.clip(np.einsum("ki,kij->kj", slopes, axes), -1.5, 1.5))
    new_heights = log_density(moved)
    higher = new_heights > heights
    centres, heights = np.where(higher[:, None], moved, points), np.where(higher, new_heights, heights)
    return Tiles.of(centres, _shortened(log_density, centres, heights, axes), heights)


def _differences(log_density: LogDensity, points: Floats, heights: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """The gradient of ln p and the Hessian of −ln p, in units of steps[k, d, axis]. Beside an edge, they are NaN."""
    size = points.shape[1]
    first, second = np.triu_indices(size, 1)
    ahead, behind = _both_ways(log_density, points, np.concatenate([steps, steps[..., first] + steps[..., second]], 2))
    hessians = np.empty(steps.shape)
    with np.errstate(invalid="ignore"):
        bends = 2 * heights[:, None] - ahead - behind
        hessians[:, range(size), range(size)] = bends[:, :size]
        mixed = (bends[:, size:] - bends[:, first] - bends[:, second]) / 2
        hessians[:, first, second] = hessians[:, second, first] = mixed
        return (ahead - behind)[:, :size] / 2, hessians


def _shortened(log_density: LogDensity, points: Floats, heights: Floats, axes: Floats) -> Floats:
    """The axes, cut to where ln p has fallen as a Gaussian's does at two widths, which is by 2."""
    for _ in range(3):
        ahead, behind = (heights[:, None] - each for each in _both_ways(log_density, points, 2 * axes))
        falls = np.abs(np.where(np.isfinite(ahead + behind), (ahead + behind) / 2, np.minimum(ahead, behind)))
        # Off a bent ridge, the fall goes as the fourth power of the length. Between two edges it is infinite.
        factors = np.where(np.isfinite(falls), (2 / np.maximum(falls, 2)) ** 0.25, 0.25)
        axes = axes * factors[:, None]
        if factors.min() > 0.8:
            break
    return axes


def _both_ways(log_density: LogDensity, points: Floats, offsets: Floats) -> Floats:
    """ln p[side, k, offset] at points[k, d] ± offsets[k, d, offset]."""
    moved = points[:, None] + np.multiply.outer([1, -1], offsets.swapaxes(1, 2))
    return log_density(moved.reshape(-1, points.shape[1])).reshape(moved.shape[:-1])
