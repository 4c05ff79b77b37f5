"""Products, axes and factors of matrices, against LAPACK."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import solve_triangular

from fastcosmo import InputError
from fastcosmo.kernels._matrices import matmul, principal_axes, quadratic_forms
from fastcosmo.models.nodes import NODES
from fastcosmo.probes.covariance import cholesky_factor, symmetrised, whiten


def covariance_of(size, rng):
    """With strong correlations, and errors that span six decades."""
    shared = rng.standard_normal((size, 5))
    errors = 10 ** rng.uniform(-3, 3, size)
    return (shared @ shared.T + np.diag(rng.uniform(0.01, 1, size))) * np.outer(errors, errors)


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 7, 9), (4, 33, 24), (301, 67, 67), (3, 0, 2), (0, 2, 25), (2, 3, 0)])
def test_a_product_in_any_layout(shape):
    rng = np.random.default_rng(shape)
    left, right = rng.normal(size=shape[:2]), rng.normal(size=shape[1:])
    product = matmul(left, right)
    assert_allclose(product, left @ right, atol=1e-13)
    assert_array_equal(matmul(np.asfortranarray(left), np.asfortranarray(right)), product)
    assert_array_equal(matmul(left[::-2], right[:, 1:]), product[::-2, 1:])
    with pytest.raises(ValueError, match="cannot multiply"):
        matmul(left, np.ones((100, 2)))


@pytest.mark.parametrize("count", [0, 1, 4, 301])
def test_quadratic_forms(count):
    rng = np.random.default_rng(count)
    points, fisher, score = rng.normal(size=(count, NODES)), rng.normal(size=(NODES, NODES)), rng.normal(size=NODES)
    expected = 3 - 2 * points @ score + np.einsum("mi,ij,mj->m", points, fisher, points)
    assert_allclose(quadratic_forms(points, fisher, score, 3.0), expected, atol=1e-11)


@pytest.mark.parametrize(("size", "rank"), [(1, 1), (3, 0), (5, 5), (67, 67), (67, 20), (150, 67)])
@pytest.mark.parametrize("decades", [0, 12])
def test_principal_axes(size, rank, decades):
    rng = np.random.default_rng([size, rank])
    directions = np.linalg.qr(rng.standard_normal((size, size)))[0][:rank]
    sizes = np.geomspace(1e8, 1e8 / 10**decades, rank)
    matrix = directions.T * sizes @ directions
    values, axes = principal_axes(matrix)
    assert_allclose(values[:rank], sizes, rtol=0, atol=1e-5)
    assert (values[rank:] < 1e-5).all()
    assert_allclose(axes @ axes.T, np.eye(len(axes)), atol=1e-13)
    assert_allclose(axes.T * values @ axes, matrix, rtol=0, atol=1e-5)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_principal_axes_at_any_scale(scale):
    values, axes = principal_axes(scale * np.array([[2.0, 1.0], [1.0, 2.0]]))
    assert_allclose(values, [3 * scale, scale])
    assert_allclose(abs(axes), 0.5**0.5)
    with pytest.raises(np.linalg.LinAlgError):
        principal_axes(np.array([[scale, np.nan], [np.nan, scale]]))


@pytest.mark.parametrize("size", [1, 2, 23, 24, 25, 47, 48, 49, 290, 1013])
def test_a_factor_and_what_it_whitens_are_the_same_on_any_threads(size, set_threads):
    rng = np.random.default_rng(size)
    covariance = covariance_of(size, rng)
    errors = np.sqrt(covariance.diagonal())[:, None]
    columns = errors * rng.standard_normal((size, 53))
    found = []
    for threads in 1, 3:
        set_threads(threads)
        factor = cholesky_factor(covariance, "row")
        whitened = columns.copy()
        whiten(factor, whitened)
        found.append(np.hstack([factor, whitened]))
    assert_array_equal(*found)
    expected = np.linalg.cholesky(covariance)
    assert_allclose(factor / errors, expected / errors, rtol=0, atol=1e-12)
    assert not np.triu(factor, 1).any()
    assert_allclose(whitened, solve_triangular(expected, columns, lower=True), rtol=0, atol=1e-8)


@pytest.mark.parametrize("row", [1, 23, 24, 47, 48, 130, 199])
@pytest.mark.parametrize("share", [1.0, 0.5])
def test_the_first_row_that_is_not_positive_definite_is_named(row, share):
    covariance = covariance_of(200, np.random.default_rng(row))
    covariance[row] = covariance[row - 1]
    covariance[:, row] = covariance[:, row - 1]
    covariance[row, row] *= share
    with pytest.raises(InputError, match=rf"covariance\[{row}, {row}\]"):
        cholesky_factor(covariance, "row")


@pytest.mark.parametrize("size", [2, 8, 9, 70])
def test_every_entry_is_checked_and_averaged(size):
    rng = np.random.default_rng(size)
    covariance = covariance_of(size, rng)
    rounded = covariance * rng.normal(1, 1e-6, (size, size))
    records = np.zeros(size, [("name", "S3"), ("row", float, size)])
    records["row"] = rounded
    for given in rounded, rounded.T, rounded[::-1, ::-1], records["row"]:
        assert_array_equal(symmetrised(given, size, "rows"), (given + given.T) / 2)
    for i, j in [(0, size - 1), (size - 1, size - 2), *(rng.permutation(size)[:2] for _ in range(10))]:
        wrong = covariance.copy()
        wrong[i, j] += 2e-4 * np.sqrt(covariance[i, i] * covariance[j, j])
        with pytest.raises(InputError, match=rf"not symmetric: \[{min(i, j)}, {max(i, j)}\]"):
            symmetrised(wrong, size, "rows")
        for place in (i, j), (i, i):
            for value in np.nan, np.inf:
                wrong = covariance.copy()
                wrong[place] = value
                with pytest.raises(InputError, match=rf"\[{place[0]}, {place[1]}\] = {value} is not finite"):
                    symmetrised(wrong, size, "rows")
