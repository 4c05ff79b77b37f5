"""Local minima of χ² within a theory's constraints, which the fitting engine knows nothing of."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from ..inference.objective import Objective
from ..inference.scanning import FitTable, fit_each
from ..kernels.fits.chi2 import Squeeze, Tables
from .combined import Combined

_NO_GAIN = 1e-3
_HALVINGS = 16  # It stops short of the very end, where no room is left to fit in.


@dataclass(frozen=True)
class Squeezed:
    """`tables` in which the parameter at `place` ranges over just what the constraints allow, given the others.

    So the edge of a constraint is a bound. With no such parameter, `place` is None and points stay as they are.
    """

    combined: Combined
    tables: Tables
    place: int | None

    @classmethod
    def of(cls, combined: Combined, tables: Tables, movable: Collection[int]) -> "Squeezed":
        """It takes the movable parameter that most constraints share, and of those the last."""
        named = [name for each in combined.theory.constraints for name in each.names]
        candidates = [name for name in reversed(named) if name in combined.names]
        candidates = [name for name in candidates if combined.names.index(name) in movable]
        if not candidates:
            return cls(combined, tables, None)
        name = max(candidates, key=named.count)
        squeeze = Squeeze(combined.integrator.slots.index(name), *combined.theory.range(name))
        squeezed = tables._replace(layout=tables.layout._replace(squeeze=squeeze))
        return cls(combined, squeezed, combined.names.index(name))

    def outward(self, points: Floats) -> Floats:
        """The points[n, parameter] that these stand for."""
        points = points.copy()
        if self.place is not None:
            points[:, self.place] = self.combined.evaluate(self.tables, points).values[
                :, self.tables.layout.squeeze.slot
            ]
        return points

    def reach(self, place: int, point: Floats) -> Floats:
        """How far the constraints let another parameter go to each side of an allowed point, if this one follows."""
        inside = np.full(2, point[place])
        ends = self.combined.box[:, place].copy()
        trials = np.array([point, point])
        for halving in range(_HALVINGS):
            trials[:, place] = (inside + ends) / 2 if halving else ends
            values = self.combined.evaluate(self.tables, trials).values
            allowed = self.combined.integrator.allows(values)
            inside[allowed], ends[~allowed] = trials[allowed, place], trials[~allowed, place]
            if (inside == ends).all():
                break
        return inside

    def inward(self, points: Floats) -> Floats:
        """The inverse, for the nearest points that are allowed."""
        points = points.copy()
        if self.place is not None:
            _, low, high = self.tables.layout.squeeze
            ends = np.concatenate([points, points])
            ends[:, self.place] = np.repeat([low, high], len(points))
            least, most = self.outward(ends)[:, self.place].reshape(2, -1)
            share = (points[:, self.place] - least) / np.maximum(most - least, 1e-300)
            points[:, self.place] = np.minimum(low + (high - low) * np.clip(share, 0, 1), high)
        return points


def minimise(combined: Combined, tables: Tables, starts: Floats, free: list[int]) -> FitTable:
    """One fit of the parameters `free` from each row of `starts`."""
    squeezed = Squeezed.of(combined, tables, free)
    if squeezed.place is not None and not combined.theory.is_tame:
        return _fit_within_any_shape(squeezed, Squeezed(combined, tables, None), starts, free)
    # A squeeze slows every step, and tame models have distances beyond their constraint too. Early ones are slow there.
    if squeezed.place is None or combined.theory.has_radiation:
        return _fit(squeezed, starts, free)
    unconstrained = tables._replace(layout=tables.layout._replace(is_constrained=False))
    fits = _fit(Squeezed(combined, unconstrained, None), starts, free)
    outside = combined.evaluate(tables, fits.params).chi2 == np.inf
    if outside.any():
        fits.put(outside, _fit(squeezed, fits.params[outside], free))
    return fits


def _fit_within_any_shape(squeezed: Squeezed, plain: Squeezed, starts: Floats, free: list[int]) -> FitTable:
    """Constraints may allow several stretches of a parameter. A squeeze slants the gaps, or leaves stretches out."""
    fits = _fit(squeezed, starts, free, settles=False)
    if (is_stalled := ~fits.converged).any():
        along_gap = _fit(plain, fits.params[is_stalled], free)
        again = _fit(squeezed, along_gap.params, free)
        is_same = again.chi2 > along_gap.chi2 - _NO_GAIN
        fits.put(is_stalled, again._replace(converged=again.converged | (is_same & along_gap.converged)))
    is_lost = fits.chi2 > plain.combined.evaluate(plain.tables, starts).chi2 + _NO_GAIN
    if is_lost.any():
        fits.put(is_lost, _fit(plain, starts[is_lost], free))
    return fits


def _fit(squeezed: Squeezed, starts: Floats, free: list[int], settles: bool = True) -> FitTable:
    combined = squeezed.combined
    if not free:
        return FitTable(
            starts.copy(), combined.evaluate(squeezed.tables, starts).chi2, np.ones(len(starts), dtype=bool)
        )
    objective = combined.objective(squeezed.tables)
    with combined.integrator.guard():
        fits = fit_each(objective, squeezed.inward(starts), free)
        for held in free if settles and not combined.theory.is_tame and len(free) > 1 else ():
            _settle_at_jump(objective, fits, free, held)
    return fits._replace(params=squeezed.outward(fits.params))


def _settle_at_jump(objective: Objective, fits: FitTable, free: list[int], held: int) -> None:
    """A fit stalls where χ² jumps in one parameter. If the others settle there, and no free fit gains, it is done."""
    stalled = np.flatnonzero(~fits.converged & (fits.chi2 < np.inf))
    partial = fit_each(objective, fits.params[stalled], [k for k in free if k != held])
    whole = fit_each(objective, partial.params, free)
    is_settled = partial.converged & (whole.chi2 > partial.chi2 - _NO_GAIN)
    fits.put(stalled, whole._replace(converged=whole.converged | is_settled))
