"""Mock data about one model, and their best fits."""

from collections.abc import Collection

import numpy as np

from ..checks import Floats
from ..inference.scanning import fit_each
from ..kernels.elementary import matmul
from ..kernels.fits.chi2 import Quadratic, Tables
from ..kernels.masers.curve import Hosts
from ..masers.hosts import mock_distances
from .combined import Combined
from .search import Best, scattered

# A start that gains less than this on the others, for every mock of the pilot, is left out for the rest.
_GAIN = 0.01


def mock_tables(combined: Combined, truth: Best, count: int, rng: np.random.Generator) -> Tables:
    """Tables with `count` data sets, drawn with the data's own errors. A Gaussian prior's mean is redrawn too."""
    tables = combined.tables(truth.quadratic)
    at = combined.evaluate(tables, truth.point[None], curves=True)
    _, quadratic, scaled, galaxies, priors = tables
    if len(quadratic.fisher):
        # Data enter only through their score, whose covariance is the Fisher matrix.
        variances, axes = np.linalg.eigh(quadratic.fisher)
        noise = matmul(rng.standard_normal((count, len(axes))), (axes * np.sqrt(np.maximum(variances, 0))).T.copy())
        expected = matmul(at.shapes, quadratic.fisher)
        constants = np.einsum("mj,j->m", expected + 2 * noise, at.shapes[0])  # So that χ² is 0 at the truth.
        quadratic = Quadratic(quadratic.fisher, expected + noise, constants)
    scaled = scaled._replace(data=at.whitened + rng.standard_normal((count, len(scaled.design))))
    if len(z := galaxies.z):
        hosts = Hosts(z, galaxies.velocity_variance, galaxies.distances[0], galaxies.distance_variance)
        transverse = np.log1p(z) * 10 ** combined.curves.grid.evaluate(at.shapes, z, np.zeros(len(z)))[0]
        galaxies = galaxies._replace(distances=mock_distances(hosts, transverse, at.columns(["H0"]).item(), count, rng))
    widths = np.where(priors.weights > 0, priors.weights, np.inf) ** -0.5
    priors = priors._replace(means=at.values + widths * rng.standard_normal((count, len(widths))))
    return Tables(tables.layout, quadratic, scaled, galaxies, priors)


class MockFitter:
    """Fits of one model to every data set in some tables, with the parameters `held` left at `truth`.

    The first call is a pilot. It fits from every start that the real data had, and keeps those that ever matter.
    """

    def __init__(self, combined: Combined, truth: Floats, held: Collection[str]) -> None:
        self.combined, self.free = combined, combined.free(held)
        self.starts, self.piloted = scattered(combined, truth, held)[1:], False

    def fit(self, tables: Tables, points: Floats) -> tuple[Floats, Floats, Floats]:
        """The best points[set, parameter], their χ² and whether they converged, starting at these points among others."""
        objective, sets = self.combined.objective(tables), np.arange(len(points))
        starts = [points, *(np.broadcast_to(start, points.shape) for start in self.starts)]
        fits = [fit_each(objective, np.column_stack([each, sets]), self.free) for each in starts]
        chi2 = np.array([each.chi2 for each in fits])
        if not self.piloted:
            self.starts, self.piloted = self.starts[_useful(chi2)], True
        best = chi2.argmin(axis=0)
        least = chi2[best, sets]
        converged = (np.array([each.converged for each in fits], bool) & (chi2 < least + _GAIN)).any(axis=0)
        return np.array([each.params for each in fits])[best, sets, :-1], least, converged


def _useful(chi2: Floats) -> list[int]:
    """Of chi2[1 + start, set], few starts that, with the first row, reach every set's least value."""
    reaches = chi2 < chi2.min(axis=0) + _GAIN
    missed, chosen = ~reaches[0] & reaches.any(axis=0), []
    while missed.any():
        chosen.append(int((reaches[1:] & missed).sum(axis=1).argmax()))
        missed &= ~reaches[1 + chosen[-1]]
    return chosen
