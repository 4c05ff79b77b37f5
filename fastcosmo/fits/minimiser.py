"""Local minima of χ² within a theory's constraints, which the fitting engine knows nothing of."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from ..inference.scanning import FitTable, fit_each
from ..kernels.fits.chi2 import Tables
from ..kernels.models.constraints import Squeeze
from .combined import Combined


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
    # A squeeze slows every step. But a user's function may rely on its constraint, and fail without it.
    if squeezed.place is None or not combined.theory.model.is_tame:
        return _fit(squeezed, starts, free)
    unconstrained = tables._replace(layout=tables.layout._replace(is_constrained=False))
    fits = _fit(Squeezed(combined, unconstrained, None), starts, free)
    outside = combined.evaluate(tables, fits.params).chi2 == np.inf
    if outside.any():
        fits.put(outside, _fit(squeezed, fits.params[outside], free))
    return fits


def _fit(squeezed: Squeezed, starts: Floats, free: list[int]) -> FitTable:
    combined = squeezed.combined
    if not free:
        return FitTable(
            starts.copy(), combined.evaluate(squeezed.tables, starts).chi2, np.ones(len(starts), dtype=bool)
        )
    with combined.integrator.guard():
        fits = fit_each(combined.objective(squeezed.tables), squeezed.inward(starts), free)
    return fits._replace(params=squeezed.outward(fits.params))
