"""The best fits of many mocks, from what a few have shown of where their minima lie."""

from collections.abc import Collection

import numpy as np

from ..checks import Floats, Indices
from ..inference.scanning import FitTable
from ..kernels.fits._newton import choose_anchors
from ..kernels.fits.chi2 import Tables
from .anchors import MOST_SLACK, forecasts_from
from .combined import Combined
from .descent import Descent, data_sets
from .minimiser import minimise
from .search import scattered

# Fits that end this close in χ² have found the same minimum.
_SAME = 0.01
# A minimum this close to the best one in some mock may well be the best in another.
_RIVAL_CHI2 = 20.0
_MOST_MINIMA = 16  # Of one pilot, since the forecasts compare every pair of anchors.
_ROUNDING = 1e-5
# A forecast may be this far off, or as far as its slack, before it is doubted.
_SURPRISE = 0.5
_WIDEST_PILOT = 2.5  # Its noise, over that of a mock.


class MockFitter:
    """Fits of one model to every data set in some tables, with the parameters `held` left at the truth.

    Fits from every start that the real data had would be slow, so those are tried only on a few `pilot` mocks, whose
    minima become anchors. What a point expects of the data is the same in every mock, so one product of matrices
    forecasts the χ² that a mock can reach from each anchor. It is fitted from each dip in those that might be lowest,
    and from every start if the forecast turns out wrong.
    """

    def __init__(self, combined: Combined, truth: Floats, held: Collection[str], pilot: Tables) -> None:
        self.combined = combined
        self.free = combined.free(held)
        self.most_minima = 1
        self._starts = scattered(combined, truth, held)
        if self.free:
            self._descent = Descent(combined, pilot, self._starts, held)
            self._find_anchors(_widened(pilot))

    def fit(self, tables: Tables, points: Floats) -> FitTable:
        """The best fit of each data set, which is no worse than its row of `points`."""
        points = np.column_stack([points, np.arange(len(points))])
        given = FitTable(points, self.combined.evaluate(tables, points).chi2, np.ones(len(points), dtype=bool))
        best = self._from_anchors(tables) if self.free else given
        if (is_short := best.chi2 > given.chi2 + _ROUNDING).any():
            best.put(is_short, minimise(self.combined, tables, points[is_short], self.free))
        return best._replace(params=best.params[:, :-1])

    def _find_anchors(self, pilot: Tables) -> None:
        descent = self._descent
        data = descent.data(pilot)
        fits = self._from_every_start(pilot, data, np.arange(len(data)))
        order = np.lexsort([fits.chi2, data_sets(fits.params)]).reshape(len(data), -1)
        chi2 = fits.chi2[order]
        is_anchor = chi2 < chi2[:, :1] + _RIVAL_CHI2
        is_anchor[:, 1:] &= chi2[:, 1:] > chi2[:, :-1] + _SAME
        is_anchor &= is_anchor.cumsum(axis=1) <= _MOST_MINIMA
        self.most_minima = int(is_anchor.sum(axis=1).max())
        squeezed = descent.squeezed(pilot)
        anchors = squeezed.inward(fits.params[order[is_anchor]])
        self._anchors = anchors[self.combined.evaluate(squeezed.tables, anchors).chi2 < np.inf]
        self._stencils = descent.stencils(squeezed.tables, data[data_sets(self._anchors)], self._anchors)
        self._forecasts = forecasts_from(self._stencils, descent.places(self._anchors), descent.loose_rows(pilot))
        if self.combined.data.masers:  # The forecasts know nothing of them.
            self._forecasts.slack[:] = MOST_SLACK

    def _from_every_start(self, tables: Tables, data: Floats, sets: Indices) -> FitTable:
        starts = np.column_stack([np.tile(self._starts, (len(sets), 1)), np.repeat(sets, len(self._starts))])
        return self._descent.fit(tables, data, self._descent.squeezed(tables).inward(starts))

    def _from_anchors(self, tables: Tables) -> FitTable:
        descent = self._descent
        data = descent.data(tables)
        chosen = np.full((len(data), 2 * self.most_minima), -1)
        forecast = np.empty(len(data))
        choose_anchors(self._forecasts, data, chosen, forecast)
        sets, tries = np.nonzero(chosen >= 0)
        anchors = chosen[sets, tries]
        starts = np.column_stack([self._anchors[anchors, :-1], sets])
        best = _best_of_each(descent.fit(tables, data, starts, (self._stencils, anchors)))
        # Where the lowest forecast has failed, so may those that it was preferred to.
        surprise = abs(descent.squares(tables, data, best.params) - forecast)
        doubted = np.flatnonzero(~(surprise < np.maximum(self._forecasts.slack[chosen[:, 0]], _SURPRISE)))
        if len(doubted):
            both = zip(best.at(doubted), self._from_every_start(tables, data, doubted), strict=True)
            best.put(doubted, _best_of_each(FitTable._make(map(np.concatenate, both))))
        return best


def _best_of_each(fits: FitTable) -> FitTable:
    """One for each data set, in their order. Of fits that end in one minimum, one that converged counts."""
    sets = data_sets(fits.params)
    order = np.lexsort([fits.chi2 + _SAME * ~fits.converged, sets])
    return fits.at(order[np.diff(sets[order], prepend=-1) > 0])


def _widened(pilot: Tables) -> Tables:
    """With ever more noise, since a p-value rests on the rare mocks that stray furthest. χ² shifts by a constant."""

    def wider(data: Floats) -> Floats:
        if not data.size:
            return data
        mean = data.mean(axis=0)
        return mean + (data - mean) * np.geomspace(1, _WIDEST_PILOT, len(data))[:, None]

    return pilot._replace(
        quadratic=pilot.quadratic._replace(scores=wider(pilot.quadratic.scores)),
        scaled=pilot.scaled._replace(data=wider(pilot.scaled.data)),
        linear=pilot.linear._replace(data=wider(pilot.linear.data)),
    )
