"""Mock data about one model."""

import numpy as np

from ..kernels.elementary import matmul
from ..kernels.fits.chi2 import Quadratic, Tables
from ..masers.hosts import Hosts, mock_distances
from .combined import Combined
from .linear import expected_rows
from .search import Best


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
