"""The best fits of many mocks, from what a few have shown of where their minima lie."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..inference.scanning import FitTable
from ..kernels.elementary import matmul
from ..kernels.fits.chi2 import Evaluated, Tables
from .combined import Combined
from .linear import expected_rows
from .minimiser import minimise
from .search import scattered

# Fits that end this close in χ² have found the same minimum.
_SAME = 0.01
# A minimum this close to the best one in some mock may well be the best in another.
_RIVAL_CHI2 = 6.0
# The nearest of a valley's few known points lies at most about this far above its floor.
_MARGIN = 4.0


class MockFitter:
    """Fits of one model to every data set in some tables, with the parameters `held` left at the truth.

    Fits from every start that the real data had would be slow, so those are tried only on a few `pilot` mocks. The
    rival minima that they reach are sorted into `valleys`. What a point expects of the data is the same in every mock,
    so one product of matrices gives each mock's χ² at all those points, and a valley is tried only where it is low.
    """

    def __init__(self, combined: Combined, truth: Floats, held: Collection[str], pilot: Tables) -> None:
        self.combined = combined
        self.free = combined.free(held)
        starts = scattered(combined, truth, held)
        sets = len(pilot.linear.data)
        fits = self._fit(pilot, np.tile(starts, (sets, 1)), np.repeat(np.arange(sets), len(starts)))
        ends, chi2 = fits.params.reshape(sets, len(starts), -1), fits.chi2.reshape(sets, -1)
        unplaced = (chi2 < chi2.min(axis=1, keepdims=True) + _RIVAL_CHI2) & (abs(chi2 - chi2[:, :1]) > _SAME)
        self.valleys: list[Floats] = []
        while unplaced.any():  # A valley is what one start reaches.
            start = unplaced.sum(axis=0).argmax()
            self.valleys.append(ends[unplaced[:, start], start])
            unplaced &= ~(unplaced[:, [start]] & (abs(chi2 - chi2[:, [start]]) < _SAME))

    def fit(self, tables: Tables, points: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """The best points[set, parameter], their χ², and whether they converged. `points` are among the starts."""
        sets = np.arange(len(points))
        best = self._fit(tables, points, sets)
        for valley in self.valleys:
            nearest = _rough_chi2(self.combined, tables, valley).argmin(axis=1)
            starts = np.column_stack([valley[nearest], sets])
            is_low = ~(self.combined.evaluate(tables, starts).chi2 > best.chi2 + _MARGIN) | ~best.converged
            rival = self._fit(tables, valley[nearest[is_low]], sets[is_low], near_edge=True)
            gain = best.chi2[is_low] - rival.chi2
            is_better = (gain > _SAME) | ((gain > -_SAME) & rival.converged & ((gain > 0) | ~best.converged[is_low]))
            best.put(sets[is_low][is_better], rival.at(is_better))
        return best

    def _fit(self, tables: Tables, starts: Floats, sets: NDArray[np.intp], near_edge: bool = False) -> FitTable:
        fits = minimise(self.combined, tables, np.column_stack([starts, sets]), self.free, near_edge)
        return fits._replace(params=fits.params[:, :-1])


def _rough_chi2(combined: Combined, tables: Tables, points: Floats) -> Floats:
    """χ²[set, point], but for a constant of each set and for the masers."""
    at = combined.evaluate(tables, np.column_stack([points, np.zeros(len(points))]), curves=True)
    shapes = combined.background(at).shapes
    linear = np.array([expected_rows(tables.linear, *each) for each in zip(at.values, shapes, strict=True)])
    chi2 = np.tile((linear**2).sum(axis=1), (len(tables.linear.data), 1))
    chi2 -= 2 * matmul(tables.linear.data, linear.T.copy())
    if len(tables.quadratic.fisher):
        chi2 += np.einsum("pj,pj->p", matmul(shapes, tables.quadratic.fisher), shapes)
        chi2 -= 2 * matmul(tables.quadratic.scores, shapes.T.copy())
    if at.whitened.size:
        chi2 += _scaled_chi2(tables, at)
    return chi2


def _scaled_chi2(tables: Tables, at: Evaluated) -> Floats:
    """That of the scaled probes, in which a loose scale is at its best for each set and point."""
    scaled = tables.scaled
    is_loose = (tables.layout.relative[scaled.scale] != 0) & (scaled.power != 0)
    chi2 = np.zeros((len(scaled.data), len(at.whitened)))
    for scale, loose in dict.fromkeys(zip(scaled.scale.tolist(), is_loose.tolist(), strict=True)):
        expected = at.whitened * ((scaled.scale == scale) & (is_loose == loose))
        overlap = matmul(scaled.data, expected.T.copy())
        square = (expected**2).sum(axis=1)
        chi2 += -(overlap**2) / square if loose else square - 2 * overlap
    return chi2
