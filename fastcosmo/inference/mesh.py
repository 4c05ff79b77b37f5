"""The cost minimised over the nuisance parameters, on a plane of two others.

A mesh starts coarse and is halved until cubics through it are accurate. A new point is fitted only where the cubics
are not yet good enough and a contour may pass. So a thin, curved region costs fits along its length alone.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..kernels.pool import run_chunks
from ..progress import Advance
from .objective import Objective
from .scanning import LOWER, FitTable, Scan, fit_each

# The mesh covers this Δχ². Contours are drawn up to 99.9%, which is 13.8.
COVERED = 15.0
# It is refined until cubics through it are this good in Δχ², out to the 95% contour. That is 0.002σ there.
TOLERANCE = 0.01
# Along a crease between two valleys the error falls slowly. The last halving is made only to bring it under this.
WORST_ERROR = 0.1
_FIRST_POINTS = 21
_MANY_POINTS = 321
_TRIES = 4  # Of each scattered start, at as many points of the first mesh.
_NEIGHBOURS = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
_MOST_VALUES = 10**7  # Of parameters, which bounds the memory.


class Mesh(NamedTuple):
    """`fits` on two uniform `axes`. Those only interpolated have a `doubt`, their likely error in the cost."""

    axes: tuple[Floats, Floats]
    fits: FitTable
    doubt: Floats

    def turned(self) -> "Mesh":
        """The same with its axes exchanged."""
        fits = FitTable(self.fits.params.swapaxes(0, 1), self.fits.chi2.T, self.fits.converged.T)
        return Mesh((self.axes[1], self.axes[0]), fits, self.doubt.T)


@dataclass(frozen=True)
class Plane:
    """The plane of the two parameters whose own profiles are `scans`."""

    objective: Objective
    names: tuple[str, str]
    scans: tuple[Scan, Scan]
    advance: Advance

    @property
    def floor(self) -> float:
        return self.scans[0].best.chi2

    @property
    def nuisances(self) -> list[int]:
        """The indices of the parameters that are fitted at each point."""
        return self.objective.parameters.free(*self.names)[:-2]

    def sweep(self, axes: tuple[Floats, Floats]) -> FitTable:
        """Fit along every row and then every column, outwards from each parameter's own profile; keep the lower fit."""
        objective = self.objective
        fits = FitTable.blank((len(axes[0]), len(axes[1])), len(objective.parameters.names))

        def sweep_lines(held: int) -> None:
            free = objective.parameters.free(self.names[1 - held], self.names[held])

            def task(start: int, stop: int) -> None:
                with objective.fitter(free) as fitter:
                    for line in range(start, stop):
                        out = fits.at(np.s_[:, line] if held else line)
                        fitter.fit_line(self.scans[held].valley, axes[held][line], axes[1 - held], *out)
                        self.advance(len(out.chi2))

            seconds = 2 * len(axes[1 - held]) * objective.calls_per_fit(free) * objective.seconds
            objective.run(lambda: run_chunks(task, len(axes[held]), seconds, threads=objective.threads))

        sweep_lines(0)
        sweep_lines(1)
        return fits

    def lower(self, axes: tuple[Floats, Floats], fits: FitTable, starts: Floats) -> None:
        """Fit from each of `starts` at the point nearest to it. A fit that is lower spreads while it stays so."""
        scanned = [scan.free[-1] for scan in self.scans]
        starts = starts[np.isfinite(starts).all(axis=1)]
        nearest = [np.interp(starts[:, k], axis, np.arange(len(axis))) for k, axis in zip(scanned, axes, strict=True)]
        places = np.rint(nearest).astype(np.intp).T
        while len(starts):
            rows, columns = places.T
            starts[:, scanned] = np.column_stack([axes[0][rows], axes[1][columns]])
            found = fit_each(self.objective, starts, self.nuisances, self.advance)
            better = np.flatnonzero(found.chi2 < np.minimum(fits.chi2[rows, columns], self.floor + 2 * COVERED) - LOWER)
            better = better[np.argsort(found.chi2[better])]
            better = better[np.unique(places[better], axis=0, return_index=True)[1]]
            fits.put((rows[better], columns[better]), found.at(better))
            places = np.clip((places[better, None] + _NEIGHBOURS).reshape(-1, 2), 0, np.subtract(fits.chi2.shape, 1))
            starts = np.repeat(found.params[better], len(_NEIGHBOURS), axis=0)

    def first_mesh(self, starts: Floats | None) -> Mesh:
        """41 × 41 fits that span both profiles. The nuisance parameters of `starts` are tried all over them."""
        first, second = (np.linspace(*scan.curve.span(COVERED), _FIRST_POINTS) for scan in self.scans)
        mesh = Mesh((first, second), self.sweep((first, second)), np.zeros((_FIRST_POINTS, _FIRST_POINTS)))
        if starts is not None:
            spread = np.tile(starts, (_TRIES, 1))
            rng = np.random.default_rng(0)
            for scan, values in zip(self.scans, mesh.axes, strict=True):
                spread[:, scan.free[-1]] = rng.choice(values, len(spread))
            self.lower(mesh.axes, mesh.fits, spread)
        for axis in range(2):
            mesh = self._halve(mesh, axis, everywhere=True)
        return mesh

    def refine(self, mesh: Mesh) -> tuple[Mesh, float]:
        """A mesh that is fine enough, if there can be one, and the error of cubics through it."""
        while True:
            surface = mesh.fits.chi2 - self.floor
            errors = _error_where_low(surface), _error_where_low(surface.T)
            coarse = [axis for axis, rows in enumerate((surface, surface.T)) if _is_coarse(rows, errors[axis])]
            if not coarse or 2 * mesh.fits.params.size > _MOST_VALUES:
                return mesh, max(errors)
            mesh = self._halve(mesh, max(coarse, key=errors.__getitem__), everywhere=False)

    def _halve(self, mesh: Mesh, axis: int, everywhere: bool) -> Mesh:
        """Halve the steps along one axis."""
        mesh = _interleave(mesh.turned() if axis else mesh)
        params = mesh.fits.params
        np.clip(params, *self.objective.parameters.box, out=params)
        params[..., self.scans[axis].free[-1]] = mesh.axes[0][:, None]
        params[..., self.scans[1 - axis].free[-1]] = mesh.axes[1]
        if everywhere:
            pending = np.zeros(mesh.doubt.shape, dtype=bool)
            pending[1::2] = True
        else:
            least = mesh.fits.chi2 - self.floor - 2 * mesh.doubt
            pending = _widen(_widen(least < COVERED).T).T & (mesh.doubt > TOLERANCE / 2 * _leeway(least))
        self._fit(mesh, *np.nonzero(pending))
        return mesh.turned() if axis else mesh

    def _fit(self, mesh: Mesh, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> None:
        """Fit some points of the mesh, from their interpolated nuisance parameters."""
        best = self.scans[0].best
        nuisances = self.nuisances
        starts = mesh.fits.params[rows, columns]
        fits = fit_each(self.objective, starts, nuisances, self.advance, best)

        # A start that was poor may lie between two valleys, so then the fit is repeated from each neighbour.
        before, after = (mesh.fits.at((np.clip(rows + side, 0, len(mesh.doubt) - 1), columns)) for side in (-1, 1))
        widths = np.array([best.width(i) for i in nuisances])
        expected = 0.2 * np.abs(after.params - before.params)[:, nuisances] + 0.3 * widths
        surprising = (np.abs(fits.params - starts)[:, nuisances] > expected).any(axis=1) | ~fits.converged
        for neighbour in (before, after) if nuisances else ():
            again = np.flatnonzero(surprising & np.isfinite(neighbour.chi2))
            starts[:, nuisances] = neighbour.params[:, nuisances]
            retries = fit_each(self.objective, starts[again], nuisances, self.advance, best)
            # As low and converged is better too.
            lower = retries.chi2 - 1e-4 * retries.converged < fits.chi2[again] - 1e-4 * fits.converged[again]
            fits.put(again[lower], retries.at(lower))
        mesh.fits.put((rows, columns), fits)
        mesh.doubt[rows, columns] = 0


def _is_coarse(rows: Floats, error: float) -> bool:
    """Whether the steps between these rows of Δχ² are to be halved."""
    if len(rows) < _MANY_POINTS:
        return error >= TOLERANCE or _meets_a_wall(rows)
    return len(rows) == _MANY_POINTS and error >= WORST_ERROR


def _meets_a_wall(rows: Floats) -> bool:
    """Whether a region ends where the cost does, as at a constraint. Its edge there is only as fine as the mesh."""
    low = rows < COVERED
    undefined = ~np.isfinite(rows)
    return bool((low[:-1] & undefined[1:]).any() or (low[1:] & undefined[:-1]).any())


def _interleave(mesh: Mesh) -> Mesh:
    """The mesh with an interpolated row between each two."""
    params, chi2, converged = mesh.fits
    with np.errstate(invalid="ignore"):
        new_params, new_chi2 = _midpoints(params), _midpoints(chi2)
        new_doubt = _error_between(chi2) + np.maximum(mesh.doubt[:-1], mesh.doubt[1:])
    # A parameter that a bound holds on both sides stays exactly there.
    new_params = np.where(params[:-1] == params[1:], params[1:], new_params)
    # Next to an undefined region there is no cubic, and the lower neighbour is the best guess.
    blind = ~np.isfinite(new_doubt)
    new_params[blind] = np.where((chi2[:-1] < chi2[1:])[..., None], params[:-1], params[1:])[blind]
    new_chi2[blind] = np.minimum(chi2[:-1], chi2[1:])[blind]
    new_doubt[blind] = COVERED

    new = new_params, new_chi2, converged[:-1] & converged[1:]
    fits = FitTable(*(_alternate(old, between) for old, between in zip(mesh.fits, new, strict=True)))
    axis = np.linspace(mesh.axes[0][0], mesh.axes[0][-1], len(fits.chi2))
    return Mesh((axis, mesh.axes[1]), fits, _alternate(mesh.doubt, new_doubt))


def _alternate(even: NDArray[Any], odd: NDArray[Any]) -> NDArray[Any]:
    both = np.empty((len(even) + len(odd), *even.shape[1:]), even.dtype)
    both[::2], both[1::2] = even, odd
    return both


def _midpoints(rows: Floats) -> Floats:
    """Cubics through uniform rows, halfway between each two."""
    first = 5 * rows[0] + 15 * rows[1] - 5 * rows[2] + rows[3]
    inner = 9 * (rows[1:-2] + rows[2:-1]) - rows[:-3] - rows[3:]
    last = 5 * rows[-1] + 15 * rows[-2] - 5 * rows[-3] + rows[-4]
    return np.concatenate([first[None], inner, last[None]]) / 16


def _error_between(rows: Floats) -> Floats:
    """The error of those cubics: 3/128 of the larger fourth difference that spans each gap."""
    errors = np.pad(np.abs(np.diff(rows, 4, axis=0)), ((2, 2), (0, 0)), mode="edge")
    return np.maximum(errors[:-1], errors[1:]) * 3 / 128


def _error_where_low(surface: Floats) -> float:
    """The largest such error in a gap that a contour may cross, over its leeway."""
    with np.errstate(invalid="ignore"):
        errors = _error_between(surface)
        middle = np.where(np.isfinite(errors), _midpoints(surface), np.inf)
    least = np.minimum(np.minimum(surface[:-1], surface[1:]), middle)
    low = least < COVERED
    return float((errors / _leeway(least))[low & np.isfinite(errors)].max(initial=0.0)) if low.any() else math.inf


def _leeway(delta_chi2: Floats) -> Floats:
    """How many times the tolerance will do. Beyond the 95% contour it grows, to 0.008σ at the last."""
    return (np.clip(delta_chi2, 6, COVERED) / 6) ** 2


def _widen(marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Also mark the rows that the cubics and their errors draw on."""
    wide = marked.copy()
    for shift in range(1, 3):
        wide[shift:] |= marked[:-shift]
        wide[:-shift] |= marked[shift:]
    return wide
