"""Many fits that take Newton's steps side by side, so that their points are evaluated in batches."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats, Indices
from ..inference.landmarks import scatter
from ..inference.scanning import FitTable
from ..kernels._matrices import matmul, principal_axes
from ..kernels.fits._newton import Descents, Frame
from ..kernels.fits.chi2 import Evaluated, Tables
from ..kernels.fits.newton import Stencils
from ..kernels.models._cosmology import EVALUATE, link_batches
from ..models.nodes import NODES
from .combined import Combined
from .minimiser import Squeezed, minimise

_STEP = 1e-4  # Second differences then keep half of the digits.
_LEAST_UNIT = 0.01  # Of a range. With less, rounding would pass for curvature on the scale of that range.
_ROUNDS = 12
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
        self._low, self._high = np.ascontiguousarray(combined.box[:, self.free])
        width = self._high - self._low
        steps = _STEP * np.clip(np.maximum(abs(combined.start[self.free]), 1), _LEAST_UNIT * width, width)
        self._frame = Frame(np.array(self.free, np.int64), self._low, self._high, steps)
        self._seconds = _ROUNDS * self._frame.points * combined.objective(tables).seconds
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
        return (points[:, self.free] - self._low) / (self._high - self._low)

    def stencils(self, tables: Tables, data: Floats, points: Floats) -> Stencils:
        """About each of the points, whose own `data` these are."""
        shape = len(points), self._frame.points
        near = np.empty((*shape, points.shape[1]))
        steps = np.empty((len(points), len(self.free)))
        self._frame.lay_stencils(points, near, steps)
        at = self.combined.expected_data(tables, near.reshape(-1, points.shape[1]), self._modes)
        return Stencils(at.whitened.reshape(*shape, data.shape[1]), at.chi2.reshape(shape), data, steps)

    def fit(
        self, tables: Tables, data: Floats, starts: Floats, anchors: tuple[Stencils, Indices] | None = None
    ) -> FitTable:
        """One fit from each of the squeezed `starts`, which may be the centres of some `anchors`' stencils."""
        squeezed = self.squeezed(tables)
        fits = FitTable(starts.copy(), np.empty(len(starts)), np.zeros(len(starts), dtype=bool))
        slots = len(tables.layout.places)

        def task(start: int, stop: int) -> None:
            part = fits.at(slice(start, stop))
            values = np.empty((stop - start, slots))
            widths = slots, 0, 0, data.shape[1]
            found = Evaluated(np.empty(self._frame.batch), *(np.empty((self._frame.batch, each)) for each in widths))
            link = link_batches(squeezed.tables, self._modes, found)
            descents = Descents(self._frame, EVALUATE, link, found, data, part, values)
            if anchors:
                descents.leave_anchors(anchors[0], anchors[1][start:stop])
            descents.run(_ROUNDS)
            if squeezed.place is not None:
                part.params[:, squeezed.place] = values[:, squeezed.tables.layout.squeeze.slot]

        self.combined.integrator.run(task, len(starts), self._seconds)
        if (is_left := ~fits.converged).any():
            fits.put(is_left, minimise(self.combined, tables, fits.params[is_left], self.free))
        return fits


def data_sets(points: Floats) -> Indices:
    return points[:, -1].astype(np.int64)


def _telling_curves(combined: Combined, fisher: Floats, points: Floats) -> Floats:
    """curves[mode, node] of unit χ², whose sums give all that the data could tell of the differences between points."""
    if not len(fisher):
        return np.zeros((0, NODES))
    at = combined.evaluate(combined.tables(None), points, curves=True)
    shapes = combined.background(at).shapes[at.chi2 < np.inf]
    shapes -= shapes[0]
    squares, axes = principal_axes(matmul(matmul(shapes, fisher), shapes.T))
    kept = squares > _FAINTEST_MODE**2
    return matmul(axes[kept] / np.sqrt(squares[kept, None]), shapes)
