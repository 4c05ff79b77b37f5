"""Many fits that take Newton's steps side by side, so that each round is one large batch of points."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..inference.landmarks import scatter
from ..inference.scanning import FitTable
from ..kernels.elementary import matmul
from ..kernels.expansion.nodes import Indices
from ..kernels.fits.chi2 import Tables
from ..kernels.fits.newton import Aims, Stencils, aim_each
from ..models.nodes import NODES
from .combined import Combined
from .minimiser import Squeezed, minimise

_STEP = 1e-4  # Second differences then keep half of the digits.
_ROUNDS = 12
_SHARES = 0.4 ** np.arange(6)  # Of a step that gains too little.
# A fit has converged once a step that promises less than _LAST_GAIN has kept its promise to within _SURPRISE.
_LAST_GAIN = 0.01
_SURPRISE = 1e-4
_NO_GAIN = 1e-5
_CURVES = 64
_FAINTEST_MODE = 0.03  # In standard deviations, summed over those curves.


class Descent:
    """Fits of the parameters not `held` to data sets like those of `tables`. A point ends with its set's number.

    The supernovae's curve is cut down to the few modes along which the model can move it. That only guides the steps,
    since each is judged by the whole χ². Whatever does not converge so is left to the general minimiser.
    """

    def __init__(self, combined: Combined, tables: Tables, starts: Floats, held: Collection[str]) -> None:
        self.combined = combined
        self.free = combined.free(held)
        self._low, self._high = combined.box[:, self.free]
        self._width = self._high - self._low
        self._steps = _STEP * np.minimum(self._width, np.maximum(abs(combined.start[self.free]), 1))
        unit = np.eye(len(self.free))
        offsets = [np.zeros(len(unit))]
        for i, along in enumerate(unit):
            offsets += [along, *(along + unit[: i + 1])]
        self._offsets = np.array(offsets)
        shaping = [k for k in self.free if k < len(combined.theory.names)]
        spread = np.vstack([starts, scatter(starts[0], combined.box, shaping, _CURVES)])
        self._curves = _telling_curves(combined, tables.quadratic.fisher, spread)
        self._modes = matmul(self._curves, tables.quadratic.fisher) if len(self._curves) else self._curves
        # Where a constraint allows several stretches of a parameter, a squeeze may reach only some.
        squeezed = Squeezed.of(combined, combined.tables(None), self.free)
        self._movable = self.free if np.allclose(squeezed.outward(squeezed.inward(starts)), starts) else []

    def squeezed(self, tables: Tables) -> Squeezed:
        return Squeezed.of(self.combined, tables, self._movable)

    def data(self, tables: Tables) -> Floats:
        """The whitened data[set, row]."""
        sets = len(tables.linear.data)
        on_modes = matmul(tables.quadratic.scores, self._curves.T) if len(self._curves) else np.zeros((sets, 0))
        return np.hstack([on_modes, tables.scaled.data.reshape(sets, len(tables.scaled.design)), tables.linear.data])

    def squares(self, tables: Tables, data: Floats, points: Floats) -> Floats:
        """The part of χ² that those data hold, with one point for each set."""
        return ((data - self.combined.expected_data(tables, points, self._modes).whitened) ** 2).sum(axis=1)

    def loose_rows(self, tables: Tables) -> list[NDArray[np.bool_]]:
        """For each loose scale, the rows of those data that it multiplies."""
        scaled = tables.scaled
        others = len(self._modes), tables.linear.data.shape[1]
        loose = np.flatnonzero(tables.layout.relative)
        return [np.pad((scaled.scale == scale) & (scaled.power != 0), others) for scale in loose]

    def places(self, points: Floats) -> Floats:
        """Where the free parameters lie in their ranges, from 0 to 1."""
        return np.ascontiguousarray((points[:, self.free] - self._low) / self._width)

    def stencils(self, tables: Tables, data: Floats, points: Floats) -> Stencils:
        """About each of the points, whose own `data` these are. Its steps turn back from a bound."""
        steps = np.where(points[:, self.free] + 2 * self._steps > self._high, -self._steps, self._steps)
        near = np.repeat(points[:, None], len(self._offsets), axis=1)
        for k, place in enumerate(self.free):
            near[:, :, place] += steps[:, [k]] * self._offsets[:, k]
        at = self.combined.expected_data(tables, near.reshape(-1, points.shape[1]), self._modes)
        shape = near.shape[:2]
        steps = np.ascontiguousarray(steps / self._width)
        return Stencils(at.whitened.reshape(*shape, data.shape[1]), at.chi2.reshape(shape), data, steps)

    def fit(
        self, tables: Tables, data: Floats, starts: Floats, known: tuple[Stencils, Indices] | None = None
    ) -> FitTable:
        """One fit from each of the squeezed `starts`, for which stencils on other data may be `known` already."""
        squeezed = self.squeezed(tables)
        fits = FitTable(starts.copy(), np.empty(len(starts)), np.zeros(len(starts), dtype=bool))

        def task(start: int, stop: int) -> None:
            part = fits.at(slice(start, stop))
            self._descend(squeezed.tables, data, part, known and (known[0], known[1][start:stop]))
            part.params[:] = squeezed.outward(part.params)

        self.combined.integrator.run(task, len(starts), 2e-6 * len(self._offsets))
        if (is_left := ~fits.converged).any():
            fits.put(is_left, minimise(self.combined, tables, fits.params[is_left], self.free))
        return fits

    def _descend(self, tables: Tables, data: Floats, fits: FitTable, known: tuple[Stencils, Indices] | None) -> None:
        moving = np.arange(len(fits.chi2))
        if known:
            fits.chi2[:] = self.combined.evaluate(tables, fits.params).chi2
            aims = self._aims(*known, data[data_sets(fits.params)], fits.params)
            self._advance(tables, fits, moving, aims)
        for _ in range(_ROUNDS):
            points = fits.params[moving]
            stencils = self.stencils(tables, data[data_sets(points)], points)
            fits.chi2[moving] = stencils.chi2[:, 0]
            aims = self._aims(stencils, np.arange(len(points)), stencils.data, points)
            fall = self._advance(tables, fits, moving, aims)
            has_kept_promise = (aims.gain < _LAST_GAIN) & (abs(fall - aims.gain) < _SURPRISE)
            is_done = aims.is_convex & (has_kept_promise | (aims.gain < _NO_GAIN))
            fits.converged[moving] = is_done
            moving = moving[~is_done & (fits.chi2[moving] < stencils.chi2[:, 0])]
            if not len(moving):
                return

    def _aims(self, stencils: Stencils, which: Indices, data: Floats, points: Floats) -> Aims:
        shape = len(points), len(self.free)
        aims = Aims(np.zeros(shape), np.zeros(shape), np.empty(len(points)), np.zeros(len(points), dtype=bool))
        aim_each(stencils, which, data, self.places(points), aims)
        return aims

    def _advance(self, tables: Tables, fits: FitTable, moving: Indices, aims: Aims) -> Floats:
        """Move to the lowest point that is found along each aim, and return what its whole step gains."""
        points = fits.params[moving]
        trials = self._along(points, aims.velocity, aims.bend)
        chi2 = self.combined.evaluate(tables, trials).chi2
        with np.errstate(invalid="ignore"):
            fall = fits.chi2[moving] - chi2
        for_shorter = np.flatnonzero((fall < aims.gain / 4) & (aims.gain > _NO_GAIN))
        if len(for_shorter):
            rows = np.repeat(for_shorter, len(_SHARES))
            shares = np.tile(_SHARES, len(for_shorter))[:, None]
            shorter = self._along(points[rows], shares * aims.velocity[rows], shares**2 * aims.bend[rows])
            found = self.combined.evaluate(tables, shorter).chi2
            lowest = found.reshape(-1, len(_SHARES)).argmin(axis=1) + np.arange(0, len(rows), len(_SHARES))
            trials[for_shorter] = shorter[lowest]
            chi2[for_shorter] = found[lowest]
        is_lower = chi2 < fits.chi2[moving]
        fits.params[moving[is_lower]] = trials[is_lower]
        fits.chi2[moving[is_lower]] = chi2[is_lower]
        return fall

    def _along(self, points: Floats, velocity: Floats, bend: Floats) -> Floats:
        moved = points.copy()
        moved[:, self.free] = np.clip(points[:, self.free] + self._width * (velocity + bend), self._low, self._high)
        return moved


def data_sets(points: Floats) -> Indices:
    return points[:, -1].astype(np.int64)


def _telling_curves(combined: Combined, fisher: Floats, points: Floats) -> Floats:
    """curves[mode, node] of unit χ², whose sums give all that the data could tell of the differences between points."""
    if not len(fisher):
        return np.zeros((0, NODES))
    at = combined.evaluate(combined.tables(None), points, curves=True)
    shapes = combined.background(at).shapes[at.chi2 < np.inf]
    shapes -= shapes[0]
    squares, axes = np.linalg.eigh(matmul(matmul(shapes, fisher), shapes.T))
    kept = squares > _FAINTEST_MODE**2
    return matmul((axes[:, kept] / np.sqrt(squares[kept])).T, shapes)
