"""The best fit of a model, with the candles expanded about it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from ..checks import Floats
from ..errors import InputError
from ..inference.landmarks import Survey, scatter
from ..inference.parameters import Parameters
from ..probes.nodal import NodeLikelihood
from .combined import Combined
from .curves import CurveTerms
from .minimiser import minimise

_SETTLED = 1e-4
_EXPANSIONS = 50
_SCREENED = 256  # Points for each parameter.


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
    point = start
    quadratic = curves.near(search.shape(start))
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
        self.combined = combined
        self.free = combined.free(held)
        self.points = scattered(combined, start, held)
        self.minima = np.full(len(self.points), np.inf)

    def best(self) -> Best:
        return settle(self.combined.curves, self, self.points[0])

    def shape(self, point: Floats) -> Floats:
        at = self.combined.evaluate(self.combined.tables(None), point[None], curves=True)
        return self.combined.background(at).shapes[0]

    def chi2(self, quadratic: NodeLikelihood | None, point: Floats) -> float:
        return float(self.combined.evaluate(self.combined.tables(quadratic), point[None]).chi2[0])

    def minimise(self, quadratic: NodeLikelihood | None) -> tuple[Floats, float, bool]:
        """It keeps the distinct `points` at which fits ended, the best first, and starts from those the next time."""
        fits = minimise(self.combined, self.combined.tables(quadratic), self.points, self.free)
        order = np.argsort(fits.chi2)
        distinct = order[np.diff(fits.chi2[order], prepend=-np.inf) > 1e-3]
        self.points = fits.params[distinct]
        self.minima = fits.chi2[distinct]
        return self.points[0], float(self.minima[0]), bool(fits.converged[fits.chi2 < self.minima[0] + 1e-3].any())


def scattered(combined: Combined, start: Floats, held: Collection[str] = ()) -> Floats:
    """`start`, and then the same points each time: more for a model of more parameters. Only those with a χ² count."""
    moved = _shaping(combined, held)
    count = len(moved) * (len(moved) + 1)
    points = np.vstack([start, scatter(start, combined.box, moved, count)])
    points = points[combined.evaluate(combined.tables(None), points).chi2 < np.inf]
    if moved and not (len(points) and combined.theory.is_tame):
        # A user's model may have many minima, or few points that are allowed. The best of many points stand for those.
        many = scatter(start, combined.box, moved, _SCREENED * len(moved))
        chi2 = combined.evaluate(combined.tables(combined.curves.without_candles()), many).chi2
        lowest = np.argsort(chi2)[: count + 2]
        points = np.vstack([points, many[lowest[chi2[lowest] < np.inf]]])
    if not len(points):
        theory = combined.theory
        ranges = {name: theory.range(name) for name in theory.names} | dict(theory.fixed)
        allowed = " that meets its constraint" if theory.constraints else ""
        raise InputError(
            f"no model within the bounds {ranges}{allowed} has distances at the data's redshifts; "
            "if only a small part of that box has any, narrow the bounds to it"
        )
    return points


def survey(combined: Combined, best: Best) -> Survey:
    """Quick fits all over the bounds, with the candles expanded about the best fit."""
    fit = partial(minimise, combined, combined.tables(best.quadratic))
    return Survey(Parameters(combined.names, best.point, combined.box), fit, _shaping(combined))


def profile_starts(combined: Combined, best: Best, scanned: Collection[str], restarts: int) -> Floats | None:
    """Points from which a profile looks for other valleys, which only a parameter of the expansion can make."""
    count = 2 * restarts * len(_shaping(combined, scanned)) ** 2
    return scatter(best.point, combined.box, _shaping(combined), count) if count else None


def _shaping(combined: Combined, held: Collection[str] = ()) -> list[int]:
    """The free parameters that shape the expansion. A scale has one minimum, so its start need not be scattered."""
    return [k for k in combined.free(held) if k < len(combined.theory.names)]
