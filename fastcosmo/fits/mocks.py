"""Mock data about one model, and the same mocks as another model or a part of the data sees them."""

from collections import Counter
from collections.abc import Callable, Hashable

import numpy as np

from ..checks import Floats
from ..kernels._matrices import matmul, principal_axes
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
        variances, axes = principal_axes(quadratic.fisher)
        normals = rng.standard_normal((count, len(quadratic.fisher)))  # Rounding decides how many axes there are.
        noise = matmul(normals[:, : len(axes)], np.sqrt(variances)[:, None] * axes)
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
    tables = tables._replace(quadratic=quadratic, scaled=scaled, galaxies=galaxies, linear=linear)
    return _with_set_numbers(combined, tables)


def some_sets(mocks: Tables, rows: slice) -> Tables:
    """Those at these rows, numbered from 0."""
    quadratic, scaled, galaxies, linear = mocks.quadratic, mocks.scaled, mocks.galaxies, mocks.linear
    return mocks._replace(
        quadratic=Quadratic(quadratic.fisher, quadratic.scores[rows], quadratic.constants[rows]),
        scaled=scaled._replace(data=scaled.data[rows]),
        galaxies=galaxies._replace(distances=galaxies.distances[rows], widths=galaxies.widths[rows]),
        linear=linear._replace(data=linear.data[rows]),
    )


def carried(mocks: Tables, source: Combined, target: Combined) -> Tables:
    """The same mocks for any theory of some or all of their data, on the same grid. The quadratic stays as it is.

    A prior that only the target's theory has was not drawn, and keeps its mean.
    """
    if target is source:
        return mocks

    def taken(own: Floats, drawn: Floats, keys: Callable[[Combined], list[Hashable]]) -> Floats:
        places = {key: place for place, key in enumerate(_numbered(keys(source)))}
        columns = np.repeat(own, len(mocks.linear.data), axis=0)
        for place, key in enumerate(_numbered(keys(target))):
            if key in places:
                columns[:, place] = drawn[:, places[key]]
        return columns

    tables = target.tables(None)
    scaled, galaxies, linear = tables.scaled, tables.galaxies, tables.linear
    tables = tables._replace(
        quadratic=mocks.quadratic,
        scaled=scaled._replace(data=taken(scaled.data, mocks.scaled.data, _scaled_keys)),
        galaxies=galaxies._replace(
            distances=taken(galaxies.distances, mocks.galaxies.distances, _galaxy_keys),
            widths=taken(galaxies.widths, mocks.galaxies.widths, _galaxy_keys),
        ),
        linear=linear._replace(data=taken(linear.data, mocks.linear.data, _linear_keys)),
    )
    return _with_set_numbers(target, tables)


def _numbered(keys: list[Hashable]) -> list[tuple[Hashable, int]]:
    """Each key with the number of its like that follow, since a set of supernovae may have or lack its first row."""
    left = Counter(keys)
    numbered = []
    for key in keys:
        left[key] -= 1
        numbered.append((key, left[key]))
    return numbered


def _scaled_keys(combined: Combined) -> list[Hashable]:
    return [each.digest for each in combined.curves.joint.scaled for _ in each.data]


def _galaxy_keys(combined: Combined) -> list[Hashable]:
    return [each.digest for each in combined.data.masers for _ in range(len(each))]


def _linear_keys(combined: Combined) -> list[Hashable]:
    """The rows of the theory's own priors come first."""
    data = combined.data
    priors = combined.theory.priors
    digests = [each.digest for each in data.probes] + [each.digest for each in data.masers]
    digests += [each.digest for each in data.priors]
    return [*priors, *(digests[owner] for owner in combined.linear.owners[len(priors) :])]


def _with_set_numbers(combined: Combined, tables: Tables) -> Tables:
    """With a last parameter that says which data set is meant."""
    places = np.append(tables.layout.places[:-1], len(combined.names))
    return tables._replace(layout=tables.layout._replace(places=places))
