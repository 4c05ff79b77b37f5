"""Confidence regions of two parameters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..kernels.optimiser._engine import interpolate
from ..progress import progress_bar
from ..records import Provenance
from ..results import Result
from ..tables.cells import Cell, percent
from ..tables.results import Quoted, quote_interval
from .intervals import Curve, Interval
from .mesh import COVERED, WORST_ERROR, Plane
from .objective import Objective
from .posterior import ONE_SIGMA
from .scanning import best_fit, bound_notes, scan_parameter

_HIGHEST_LEVEL = 0.999
_DRAWING_POINTS = 900
_MAX_GRID = 10**7


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Contours(Quoted, Result):
    """The cost minimised over the nuisance parameters at each pair of values of the two `names`.

    `delta_chi2[i, j]`, `converged` and the arrays of `nuisance` belong to `grid[0][i]` and `grid[1][j]`. Contours come
    from `surface`, Δχ² on a `mesh` of their own, which `mesh_error` says how well cubics interpolate. `curves` are the
    two parameters' own profiles. The rest is as in a Profile.
    """

    names: tuple[str, str]
    best: tuple[float, float]
    chi2_min: float
    best_fit: dict[str, float]
    at_bound: tuple[str, ...]
    grid: tuple[Floats, Floats]
    delta_chi2: Floats
    nuisance: dict[str, Floats]
    converged: NDArray[np.bool_]
    mesh: tuple[Floats, Floats]
    surface: Floats
    mesh_error: float
    mesh_failures: int
    curves: tuple[Curve, Curve]
    provenance: Provenance
    faults: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for array in (*self.grid, *self.mesh, *self.nuisance.values()):
            array.flags.writeable = False

    @staticmethod
    def level(cl: float = ONE_SIGMA) -> float:
        """The Δχ² of two degrees of freedom that holds the probability `cl`: 2.30 for 68.27%."""
        return -2 * math.log1p(-checks.level(cl))

    def contour(self, cl: float = ONE_SIGMA) -> list[Floats]:
        """The edge of the region at the confidence level `cl`, as closed paths of shape (points, 2).

        Where the region meets a bound, or the end of the mesh, the path follows that.
        """
        import contourpy

        level = self.level(cl)
        if cl > _HIGHEST_LEVEL:
            raise InputError(f"cl = {cl} is beyond the {percent(_HIGHEST_LEVEL)} to which contours are traced")
        surface = self.surface
        axes = []
        for curve, nodes in zip(self.curves, self.mesh, strict=True):
            ends = curve.ends(1.05 * level)
            axes.append(np.linspace(max(ends[0], nodes[0]), min(ends[-1], nodes[-1]), _DRAWING_POINTS))
            columns = surface.T.copy()
            surface = np.empty((surface.shape[1], _DRAWING_POINTS))
            for column, out in zip(columns, surface, strict=True):
                interpolate(nodes, column, axes[-1], out)
        generator = contourpy.contour_generator(
            axes[0], axes[1], np.ma.masked_invalid(surface.T), fill_type="OuterOffset"
        )
        polygons: Any = generator.filled(-math.inf, level)
        return [path for points, offsets in zip(*polygons, strict=True) for path in np.split(points, offsets[1:-1])]

    def interval(self, name: str, cl: float = ONE_SIGMA) -> Interval:
        """The interval of one of the two parameters, with the other profiled too."""
        return self.curves[self.names.index(checks.choice("name", name, self.names))].interval(cl)

    def _faults(self) -> list[str]:
        faults = [*self.faults, *(each for name in self.names for each in self.interval(name).objections(name))]
        if self.mesh_failures:
            faults.append(f"NOT VALID: {self.mesh_failures} fits under the contours did not converge")
        if not self.mesh_error < WORST_ERROR:
            faults.append(f"NOT VALID: the mesh gives Δχ² only to {self.mesh_error:.2g}; try smoother parameters")
        return faults

    def _cautions(self) -> list[str]:
        notes = bound_notes(self.best_fit, self.at_bound)
        for name, curve in zip(self.names, self.curves, strict=True):
            reach = curve.interval(0.9976)  # As far as the 99% contour goes.
            if self.interval(name).valid and not reach.valid:
                notes.append(f"the outer contours may be cut short in {name}: {'; '.join(reach.notes)}")
        if failed := np.count_nonzero(~self.converged):
            notes.append(f"{failed} of {self.converged.size} grid points did not converge or have no finite cost")
        return [*notes, *self.curves[0].remarks, *self.curves[1].remarks, *self.cautions]

    def quotes(self, cl: float | None = None) -> dict[str, Cell]:
        return {name: quote_interval(self.best_fit[name], partial(self.interval, name), cl) for name in self.names}

    def summary(self) -> dict[str, Any]:
        return {
            "parameters": {name: {"best": self.best_fit[name]} | self.interval(name).summary() for name in self.names},
            "chi2_min": self.chi2_min,
            "best_fit": dict(self.best_fit),
            "at_bound": list(self.at_bound),
        } | super().summary()

    def __repr__(self) -> str:
        rows = [f"{name} = {self.best_fit[name]:.6g}, {self.interval(name).brief}" for name in self.names]
        return self._printed(f"Contours{self.provenance.tag}: χ² = {self.chi2_min:.3f}", rows)


class Chart(NamedTuple):
    """An `objective` in other coordinates, and the maps of rows of parameters into those and out again."""

    objective: Objective
    inward: Callable[[Floats], Floats] = np.copy
    outward: Callable[[Floats], Floats] = np.copy


def scan_pair(
    objective: Objective,
    names: tuple[str, str],
    grids: list[Floats],
    restarts: int,
    progress: bool,
    provenance: Provenance,
    starts: Floats | None = None,
    charts: Sequence[Chart] = (),
) -> Contours:
    """Profile a pair of parameters on a mesh, and on `grids` unless that is empty.

    Fits from the rows of `starts` look for valleys that are not joined to those that the profiles follow. Each
    parameter's own profile may be traced in one of two `charts`, which changes only the other parameter.
    """
    if grids:
        checks.count("the number of grid points", len(grids[0]) * len(grids[1]), high=_MAX_GRID)
    size = len(objective.parameters.names)
    hints = np.empty((0, size))
    one, other = charts or (Chart(objective), Chart(objective))
    for _ in range(4):
        first = scan_parameter(
            one.objective, names[0], None, restarts, hints=one.inward(hints), fit=False, starts=starts
        )
        minima = other.inward(one.outward(first.valley.minima))
        origin = None if charts else first.best
        # The search for the best fit is not made twice.
        second = scan_parameter(
            other.objective, names[1], None, 0, hints=minima, fit=False, origin=origin, starts=starts
        )
        floor = first.best.chi2
        with progress_bar(progress, "contours", None, " fits") as advance:
            plane = Plane(objective, names, (first, second), advance)
            coarse = plane.first_mesh(starts)
            mesh, error = plane.refine(coarse)
            fits = coarse.fits
            if grids:
                (x, x_order), (y, y_order) = (np.unique(grid, return_inverse=True) for grid in grids)
                fits = plane.sweep((x, y))
                if starts is not None:
                    plane.lower((x, y), fits, coarse.fits.params[::2, ::2].reshape(-1, size))
                fits = fits.at(np.ix_(x_order, y_order))
        fitted = mesh.fits.at(mesh.doubt == 0)
        lowest = [each.at(np.unravel_index(each.chi2.argmin(), each.chi2.shape)) for each in (fitted, fits)]
        candidates = [(each.params, float(each.chi2)) for each in lowest]
        candidates.append((other.outward(second.best.params[None])[0], second.best.chi2))
        hints = np.array([params for params, chi2 in candidates if chi2 < floor - 1e-4])
        if not len(hints):
            break
    failures = np.count_nonzero((fitted.chi2 < floor + COVERED) & ~fitted.converged) + len(hints)
    values, at_bound = best_fit(objective, first)
    values = dict(zip(values, one.outward(first.best.params[None])[0].tolist(), strict=True))
    return Contours(
        names=names,
        best=(values[names[0]], values[names[1]]),
        chi2_min=float(floor),
        best_fit=values,
        at_bound=at_bound,
        grid=(grids[0], grids[1]) if grids else coarse.axes,
        delta_chi2=np.maximum(fits.chi2 - floor, 0),
        nuisance={objective.parameters.names[i]: fits.params[..., i].copy() for i in plane.nuisances},
        converged=fits.converged,
        mesh=mesh.axes,
        surface=np.ascontiguousarray(mesh.fits.chi2 - floor),
        mesh_error=error,
        mesh_failures=int(failures),
        curves=(first.curve, second.curve),
        provenance=provenance,
    )
