"""The best fit of a model, with the candles expanded about it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..checks import Floats
from ..errors import InputError
from ..expansion.likelihood import NodeLikelihood
from ..inference.landmarks import Survey, scatter
from ..inference.scanning import fit_each
from .combined import Combined
from .curves import CurveTerms

_SETTLED = 1e-4
_EXPANSIONS = 50


@dataclass(frozen=True)
class Best:
    """The `point` of least `chi2`, its curve, and the supernovae and candles as a `quadratic` about that curve."""

    point: Floats
    chi2: float
    shape: Floats
    quadratic: NodeLikelihood | None
    converged: bool


class Search(Protocol):
    def shape(self, point: Floats) -> Floats: ...
    def chi2(self, quadratic: NodeLikelihood | None, point: Floats) -> float: ...
    def minimise(self, quadratic: NodeLikelihood | None) -> tuple[Floats, float, bool]: ...


def settle(curves: CurveTerms, search: Search, start: Floats) -> Best:
    """Minimise, expand the candles about the new curve, and repeat until nothing is gained."""
    point, quadratic = start, curves.near(search.shape(start))
    if not curves.candles:
        point, chi2, converged = search.minimise(quadratic)
        return Best(point, chi2, search.shape(point), quadratic, converged)
    chi2 = search.chi2(quadratic, point)
    for _ in range(_EXPANSIONS):
        target, expected, converged = search.minimise(quadratic)
        if chi2 - expected < _SETTLED:
            return Best(target, expected, search.shape(target), quadratic, converged)
        for share in 0.5 ** np.arange(8):  # Far from the curve, the quadratic can promise too much.
            trial = point + share * (target - point)
            if search.chi2(quadratic, trial) < np.inf:
                expanded = curves.near(search.shape(trial))
                if (found := search.chi2(expanded, trial)) < chi2:
                    break
        else:
            break
        point, quadratic, chi2 = trial, expanded, found
    return Best(point, chi2, search.shape(point), quadratic, chi2 - expected < 100 * _SETTLED)


class ManyStarts:
    """The fitting engine's search, from points scattered within the bounds. `held` parameters stay at `start`."""

    def __init__(self, combined: Combined, start: Floats, held: Collection[str] = ()) -> None:
        self.combined, self.free = combined, combined.free(held)
        self.points = scattered(combined, start, held)
        self.minima = combined.evaluate(combined.tables(None), self.points).chi2
        if self.minima.min() == np.inf:
            ranges = {name: combined.model.range(name) for name in combined.model.names}
            raise InputError(f"no model within the bounds {ranges} has distances at the data's redshifts")
        self.points, self.minima = self.points[self.minima < np.inf], self.minima[self.minima < np.inf]

    def best(self) -> Best:
        return settle(self.combined.curves, self, self.points[0])

    def shape(self, point: Floats) -> Floats:
        return self.combined.evaluate(self.combined.tables(None), point[None], curves=True).shapes[0]

    def chi2(self, quadratic: NodeLikelihood | None, point: Floats) -> float:
        return float(self.combined.evaluate(self.combined.tables(quadratic), point[None]).chi2[0])

    def minimise(self, quadratic: NodeLikelihood | None) -> tuple[Floats, float, bool]:
        """It keeps the distinct `points` at which fits ended, the best first, and starts from those the next time."""
        objective = self.combined.objective(self.combined.tables(quadratic), self.points[0])
        fits = fit_each(objective, self.points, self.free)
        order = np.argsort(fits.chi2)
        distinct = order[np.diff(fits.chi2[order], prepend=-np.inf) > 1e-3]
        self.points, self.minima = fits.params[distinct], fits.chi2[distinct]
        return self.points[0], float(self.minima[0]), bool(fits.converged[fits.chi2 < self.minima[0] + 1e-3].any())


def scattered(combined: Combined, start: Floats, held: Collection[str] = ()) -> Floats:
    """`start`, and then the same points each time: more of them for a model of more parameters."""
    moved = _shaping(combined, held)
    return np.vstack([start, scatter(start, combined.box, moved, len(moved) * (len(moved) + 1))])


def survey(combined: Combined, best: Best) -> Survey:
    """Quick fits all over the bounds, with the candles expanded about the best fit."""
    return Survey(combined.objective(combined.tables(best.quadratic), best.point), _shaping(combined))


def profile_starts(combined: Combined, best: Best, scanned: Collection[str], restarts: int) -> Floats | None:
    """Points from which a profile looks for other valleys, which only a parameter of the expansion can make."""
    count = 2 * restarts * len(_shaping(combined, scanned)) ** 2
    return scatter(best.point, combined.box, _shaping(combined), count) if count else None


def _shaping(combined: Combined, held: Collection[str] = ()) -> list[int]:
    """The free parameters that shape the expansion. A scale has one minimum, so its start need not be scattered."""
    return [k for k in combined.free(held) if k < len(combined.model.names)]
