"""Mock data about one model, and their best fits."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..kernels.elementary import matmul
from ..kernels.fits.chi2 import Quadratic, Tables
from ..masers.hosts import Hosts, mock_distances
from .combined import Combined
from .linear import expected_rows
from .minimiser import minimise
from .search import Best, scattered

# Fits that end this close in χ² have found the same minimum.
_SAME = 0.01
# A minimum this close to the best one in some mock may well be the best in another.
_RIVAL_CHI2 = 2.0
_SHORTCUTS = 4


def mock_tables(combined: Combined, truth: Best, count: int, rng: np.random.Generator) -> Tables:
    """Tables with `count` data sets, drawn with the data's own errors. A Gaussian prior's mean is redrawn too."""
    tables = combined.tables(truth.quadratic)
    at = combined.evaluate(tables, truth.point[None], curves=True)
    quadratic, scaled, galaxies, linear = tables.quadratic, tables.scaled, tables.galaxies, tables.linear
    shapes = combined.background(at).shapes
    if len(quadratic.fisher):
        # Data enter only through their score, whose covariance is the Fisher matrix.
        variances, axes = np.linalg.eigh(quadratic.fisher)
        noise = matmul(rng.standard_normal((count, len(axes))), (axes * np.sqrt(np.maximum(variances, 0))).T.copy())
        expected = matmul(shapes, quadratic.fisher)
        constants = np.einsum("mj,j->m", expected + 2 * noise, shapes[0])  # So that χ² is 0 at the truth.
        quadratic = Quadratic(quadratic.fisher, expected + noise, constants)
    scaled = scaled._replace(data=at.whitened + rng.standard_normal((count, len(scaled.design))))
    if len(z := galaxies.z):
        hosts = Hosts(z, galaxies.velocity_variance, galaxies.distances[0], galaxies.widths[0], galaxies.skew)
        transverse = np.log1p(z) * 10 ** at.excess[0, -len(z) :]
        distances, distance_widths = mock_distances(hosts, transverse, combined.columns(at, ["H0"]).item(), count, rng)
        galaxies = galaxies._replace(distances=distances, widths=distance_widths)
    expected_linear = expected_rows(linear, at.values[0], shapes[0])
    linear = linear._replace(data=expected_linear + rng.standard_normal((count, len(expected_linear))))
    return _numbered(combined, tables._replace(quadratic=quadratic, scaled=scaled, galaxies=galaxies, linear=linear))


def handed_over(mocks: Tables, source: Combined, target: Combined) -> Tables:
    """The same mocks for another theory of the same data, which has Gaussian priors on the same parameters."""
    if target is source:
        return mocks
    tables = target.tables(None)
    linear = tables.linear._replace(data=mocks.linear.data)
    return _numbered(target, mocks._replace(expansion=tables.expansion, layout=tables.layout, linear=linear))


def _numbered(combined: Combined, tables: Tables) -> Tables:
    """With a last parameter that says which data set is meant."""
    places = np.append(tables.layout.places[:-1], len(combined.names))
    return tables._replace(layout=tables.layout._replace(places=places))


class MockFitter:
    """Fits of one model to every data set in some tables, with the parameters `held` left at the truth.

    Fits from every start that the real data had would be slow. So those are tried on a few `pilot` mocks, and only as
    many starts are kept as it takes to reach all of their good minima.
    """

    def __init__(self, combined: Combined, truth: Floats, held: Collection[str], pilot: Tables) -> None:
        self.combined, self.free = combined, combined.free(held)
        starts = scattered(combined, truth, held)
        ends, chi2, _ = self._fit_from(pilot, starts)
        wanted = (chi2 < chi2.min(axis=0) + _RIVAL_CHI2) & (abs(chi2 - chi2[0]) > _SAME)
        self.starts = starts[:0]
        if wanted.any():
            # A rival minimum of one mock is a short way from that of the next.
            shortcuts = ends[wanted][np.linspace(0, wanted.sum() - 1, _SHORTCUTS).astype(int)]
            found = np.concatenate([self._fit_from(pilot, shortcuts)[1], chi2])[:, np.nonzero(wanted)[1]]
            self.starts = np.concatenate([shortcuts, starts])[_cover(found < chi2[wanted] + _SAME)]

    def fit(self, tables: Tables, points: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """The best points[set, parameter], their χ², and whether they converged. `points` are among the starts."""
        ends, chi2, converged = self._fit_from(tables, [points, *self.starts])
        best = chi2.argmin(axis=0), np.arange(len(points))
        return ends[best], chi2[best], (converged & (chi2 < chi2[best] + _SAME)).any(axis=0)

    def _fit_from(self, tables: Tables, starts: Iterable[Floats]) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """The end point, its χ² and whether it converged, each by [start, set]."""
        sets, size = len(tables.linear.data), len(self.combined.names)
        rows = np.array([np.column_stack([np.broadcast_to(each, (sets, size)), range(sets)]) for each in starts])
        # Set by set, so that every thread gets its share of the slow starts.
        fits = minimise(self.combined, tables, rows.swapaxes(0, 1).reshape(-1, size + 1), self.free)
        ends = fits.params[:, :size].reshape(sets, len(rows), size).swapaxes(0, 1)
        return ends, fits.chi2.reshape(sets, -1).T, fits.converged.astype(bool).reshape(sets, -1).T


def _cover(reaches: NDArray[np.bool_]) -> list[int]:
    """Few rows of reaches[start, minimum] that between them reach every minimum. Earlier rows are preferred."""
    missed, chosen = reaches.any(axis=0), []
    while missed.any():
        counts = (reaches & missed).sum(axis=1)
        chosen.append(int(np.argmax(counts >= 0.8 * counts.max())))
        missed &= ~reaches[chosen[-1]]
    return chosen
