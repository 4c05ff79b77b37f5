"""The set-up of a pooled calibration against plain NumPy. test_calibration.py tests the integrals themselves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from fastcosmo.candles.engines.best_fit import climb
from fastcosmo.candles.engines.distance_draws import DistanceDraws
from fastcosmo.kernels.candles import _pooling as kernels


@pytest.mark.parametrize(("size", "terms"), [(15, 2), (501, 4), (9000, 3)])
def test_regress_stops_at_the_weighted_fit_and_the_likeliest_scatter(size, terms):
    rng = np.random.default_rng(size)
    design, (y_variance, x_variance) = rng.normal(size=(terms, size)), rng.uniform(0, 0.05, (2, size))
    y = design.sum(axis=0) + rng.normal(0, 0.5, size)
    columns, coefficients, weights = np.array([y, *design]), np.empty(terms), np.empty(size)
    delta2, error = kernels.regress(columns, y_variance, x_variance, coefficients, weights)
    assert_allclose(columns[0], y - coefficients @ design, atol=1e-12)
    assert_allclose(weights, 1 / (y_variance + coefficients[0] ** 2 * x_variance + delta2))
    normal = design * weights @ design.T
    step = np.linalg.solve(normal, design * weights @ columns[0])
    assert step @ normal @ step < 1e-3
    assert error == pytest.approx(np.sqrt(2 / np.sum(weights**2)), rel=0.02)
    assert abs(np.sum(weights**2 * columns[0] ** 2 - weights) / np.sum(weights**2)) < 0.03 * error
    twice = np.array([y, design[0], design[0]])
    assert np.isnan(kernels.regress(twice, y_variance, x_variance, np.empty(2), weights)).all()


@pytest.mark.parametrize(("size", "powers", "further"), [(20, 2, 0), (700, 4, 2), (9000, 4, 1)])
def test_a_population_is_the_weighted_fit_with_orthonormal_modes(size, powers, further):
    rng = np.random.default_rng(size)
    log_z, exact, variances = rng.normal(size=size), rng.normal(size=(further, size)), rng.uniform(0, 0.1, size)
    values = log_z + rng.normal(0, np.sqrt(0.25 + variances))
    deviation, variance, error, reliability, modes = kernels.fit_population(values, variances, log_z, exact, powers)
    basis, weights = np.vstack([np.vander(log_z, powers).T, exact]), 1 / (variance + variances)
    fitted = np.linalg.solve(basis * weights @ basis.T, basis * weights @ values) @ basis
    assert_allclose(deviation, values - fitted, atol=0.01)
    assert variance == pytest.approx(0.25, abs=3 * error)
    assert_allclose(reliability, variance * weights)
    assert_allclose(modes[0], error * weights * deviation)
    assert_allclose(modes[1:] * weights @ modes[1:].T, np.eye(len(basis)), atol=1e-12)
    assert_allclose(basis * weights @ modes[1:].T @ modes[1:], basis, atol=1e-10)
    assert kernels.fit_population(values, variances, log_z, log_z[None], powers) is None


@pytest.mark.parametrize("reach", [0, 1e-4, 0.01, 0.1, 0.3])
def test_each_candle_is_added_once_to_each_set_of_weights(reach):
    """There is one set, or else so many as stand for the candles' weights over this reach in γ and δ."""
    rng, nodes, size = np.random.default_rng(1), 9, 40
    columns, stencil = rng.normal(size=(3, size)), rng.normal(size=(size, 4))
    first = rng.integers(nodes - 3, size=size)
    variances = rng.uniform(0, 0.1, (2, size))
    weights = 1 / (np.array([1, 0.6**2]) @ variances + 0.4**2)[:, None]
    if reach:
        draws = DistanceDraws(np.zeros(size), first, stencil, np.zeros((1, nodes, 4)), 1)
        ranges = np.add.outer([0.6, 0.4], [-reach, reach])
        _, chosen, _, _, *sums = kernels.weighted_sums(columns, *variances, draws, *ranges, 1e-10)
        gram, linear, band = (each @ (1 / (np.array([1, 0.6**2]) @ chosen + 0.4**2))[:, None] for each in sums)
    else:
        gram, linear, band = kernels.accumulate(weights[:, 0], columns, first, stencil, nodes)
    dense = np.zeros((size, nodes + 3))
    np.put_along_axis(dense, first[:, None] + np.arange(4), stencil, axis=1)
    assert_allclose(gram, np.einsum("ci,di,ir,cd->cdr", columns, columns, weights, np.tri(3)), atol=1e-8)
    assert_allclose(linear, np.einsum("ij,ci,ir->jcr", dense[:, :nodes], columns, weights), atol=1e-8)
    for k in range(4):
        assert_allclose(
            band[:, k], (2 if k else 1) * (dense[:, :nodes] * dense[:, k : nodes + k]).T @ weights, atol=1e-8
        )


@pytest.mark.parametrize("width", [4, 32, 44, 128])
def test_contract_is_a_linear_and_a_banded_quadratic_form(width):
    rng, nodes = np.random.default_rng(width), 9
    linear, band, blocks = (rng.normal(size=shape) for shape in ((nodes, 3, 5), (nodes, 4, 5), (2, nodes, width)))
    table = np.empty((4, 5, 2 * width))
    kernels.Contraction(linear, band, blocks).fill(table, 0, 2)
    table = table.reshape(4, 5, 2, width).transpose(2, 0, 1, 3)
    assert_allclose(table[:, :3], np.einsum("jcr,bjm->bcrm", linear, blocks), atol=1e-12)
    squares = sum(
        np.einsum("jr,bjm->brm", band[: nodes - k, k], blocks[:, : nodes - k] * blocks[:, k:]) for k in range(4)
    )
    assert_allclose(table[:, 3], squares, atol=1e-12)


@pytest.mark.parametrize("size", [3, 300, 5000, 40_000])
def test_the_representatives_give_every_candles_weight(size):
    rng = np.random.default_rng(size)
    y_variance, x_variance = rng.uniform(0, 0.1, (2, size))
    draws = DistanceDraws.from_array(np.zeros((1, size)))  # Each candle is its own node, so the band has its weights.
    ranges = (0.45, 0.77), (0.17, 0.28)
    box, chosen, counts, constant, _, _, band = kernels.weighted_sums(
        np.ones((1, size)), y_variance, x_variance, draws, *ranges, 1e-4
    )
    assert_allclose(box[:, ::2], np.square(ranges))
    for gamma2, delta2 in rng.uniform(box[:, 0], box[:, 2], (5, 2)):
        exact, few = y_variance + gamma2 * x_variance + delta2, chosen[0] + gamma2 * chosen[1] + delta2
        assert np.abs(band[:size, 0] @ (1 / few) * exact - 1).sum() < 1e-4
        assert constant + counts @ np.log(few) == pytest.approx(np.log(exact).sum(), abs=1e-4)


@pytest.mark.parametrize(("size", "terms", "x_error"), [(25, 2, 0.1), (60, 3, 0.4), (2000, 4, 0.3), (9000, 2, 0.3)])
def test_scoring_ends_at_the_peak_of_the_likelihood(size, terms, x_error):
    rng = np.random.default_rng(size)
    design, (y_variance, x_variance) = rng.normal(size=(terms, size)), rng.uniform(0, x_error**2, (2, size))
    y = design.sum(axis=0) + rng.normal(0, np.sqrt(0.25 + y_variance + x_variance))

    def chi2(point):
        variance = y_variance + point[0] ** 2 * x_variance + point[-1]
        return np.sum((y - point[:-1] @ design) ** 2 / variance + np.log(variance))

    columns, coefficients, weights = np.array([y, *design]), np.empty(terms), np.empty(size)
    first, _ = kernels.regress(columns, y_variance, x_variance, coefficients, weights)
    expected = optimize.minimize(chi2, [*coefficients, first], method="L-BFGS-B", tol=1e-14)
    delta2, least = kernels.score_to_peak(columns, y_variance, x_variance, coefficients, weights, first)
    assert least == pytest.approx(expected.fun, abs=1e-7)
    assert_allclose([*coefficients, delta2], expected.x, atol=1e-5)
    assert_allclose(columns[0], y - coefficients @ design, atol=1e-12)
    assert_allclose(weights, 1 / (y_variance + coefficients[0] ** 2 * x_variance + delta2))
    assert np.isnan(kernels.score_to_peak(columns, y_variance + 5, x_variance, coefficients, weights, delta2)[1])


@pytest.mark.parametrize("size", [2, 5])
def test_each_climb_ends_at_scipys_peak_whatever_climbs_beside_it(size):
    """Up curved ridges that end in a cliff, from starts that take very different numbers of steps."""
    rng = np.random.default_rng(size)
    centres = rng.normal(size=(6, size))
    starts = centres + rng.normal(size=(6, size)) * np.geomspace(1e-3, 3, 6)[:, None]
    cliff = starts[:, 0].max() + 1

    def heights(points, problems):
        x = points - centres[problems, None]
        x[..., 1:] -= 0.3 * x[..., :1] ** 2
        return np.where(points[..., 0] < cliff, -(np.log(np.cosh(x)) * np.arange(1, size + 1)).sum(axis=-1), -np.inf)

    peaks, tops, _ = climb(heights, starts, np.eye(size), 1e-10)
    for k, start in enumerate(starts):
        expected = optimize.minimize(
            lambda x, k=k: -heights(x[None, None], [k]).item(), start, method="SLSQP", tol=1e-12
        )
        assert_allclose(peaks[k], expected.x, atol=1e-3)
        assert tops[k] == pytest.approx(-expected.fun, abs=1e-8)
        alone = climb(lambda points, rows, k=k: heights(points, rows + k), start[None], np.eye(size), 1e-10)
        assert alone[1] == tops[k]
