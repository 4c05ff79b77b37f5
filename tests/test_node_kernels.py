"""The kernels of curves on nodes, each against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from fastcosmo.expansion import prior
from fastcosmo.expansion.flat import flat_curves
from fastcosmo.expansion.mixture import curves_about
from fastcosmo.kernels.expansion._curves import Cells
from fastcosmo.models.nodes import NODES, Grid


def test_a_cubic_is_interpolated_exactly_and_within_the_nodes():
    grid, cubic = Grid(2.26), np.polynomial.Polynomial([0, 1, -2, 0.5])
    z = np.concatenate([[0, 1e-12, 2.26], grid.redshifts(), np.random.default_rng(1).uniform(0, 2.26, 500)])
    first, _ = grid.locate(z, NODES)
    assert (first.min(), first.max()) == (0, NODES - 4)
    found = grid.evaluate(cubic(np.log1p(grid.redshifts()))[None], z, np.zeros(len(z)))[0]
    assert_allclose(found, cubic(np.log1p(z)), atol=1e-14)
    assert found[1] == pytest.approx(1e-12, rel=1e-3, abs=0)


@pytest.mark.parametrize("size", [NODES, 72, 97])
def test_the_distance_is_exact_for_a_cubic_integrand(size):
    grid, cubic = Grid(3.0), np.polynomial.Polynomial([1, 0.5, -0.3, 0.4])
    t = grid.spacing * np.arange(size)
    shapes = grid.integrate(np.array([t - np.log(cubic(t)), np.where(t > 1, np.nan, 0), np.full(size, 1e4)]))
    assert_allclose(shapes[0], np.log10((cubic.integ() // [0, 1])(t)), atol=2e-14)
    assert np.isnan(shapes[1, t > 1]).all()
    assert (shapes[2] == pytest.approx(-300)) and np.isfinite(shapes[1, t < 0.9]).all()


def test_flat_rates_are_nan_where_there_is_no_universe():
    grid, omega_m = Grid(7.5), np.array([0, 0.3, 1, 50, -0.01])
    with np.errstate(invalid="ignore"):
        expected = 0.5 * np.log(1 + omega_m[:, None] * ((1 + grid.redshifts()) ** 3 - 1))
    assert np.isnan(expected[-1, -1])
    assert_allclose(flat_curves(grid, omega_m).ln_h, expected, atol=1e-13)


def test_the_jacobian_of_a_shape_matches_differences():
    grid, ln_h = Grid(2.0), np.sin(np.linspace(0, 2, NODES))
    steps = 1e-5 * np.eye(NODES)
    differences = (grid.integrate(ln_h + steps) - grid.integrate(ln_h - steps)) / 2e-5
    assert_allclose(grid.jacobian(ln_h), differences, atol=1e-8)


def test_each_cell_is_a_dense_gaussian_posterior():
    rng = np.random.default_rng(3)
    templates, spreads = rng.normal(size=(3, NODES)), np.array([0.1, 0.0, 1.5])
    design = rng.normal(size=(30, NODES))
    fisher, score = design.T @ design, design.T @ rng.normal(size=30)
    curves, counts = prior.modes()
    log_prior = prior.log_cell_masses("flat")
    cells = Cells(templates, spreads, curves, counts, prior.AMPLITUDES, log_prior)
    mean = cells.solve(fisher, score)

    numbers = np.arange(len(log_prior))
    noise = rng.normal(size=(len(numbers), cells.ranks.max()))
    shifts, phi, log_ratios = cells.realise(numbers, noise.ravel(), noise.shape[1])
    log_masses, means, draws, ratios = [], [], [], []
    for cell in numbers:
        length, amplitude = divmod(cell, len(prior.AMPLITUDES))
        own = prior.AMPLITUDES[amplitude] * curves[length, : counts[length]]
        modes = np.vstack([spreads[:, None] * templates, own[:, :1] - own])
        factor = np.linalg.cholesky(np.eye(len(modes)) + modes @ fisher @ modes.T)
        centre, unit = np.linalg.solve(factor, modes @ score), noise[cell, : len(modes)]
        best, drawn = np.linalg.solve(factor.T, np.array([centre, centre + unit]).T).T
        log_volume = log_prior[cell] - np.log(factor.diagonal()).sum()
        log_masses.append(log_volume + centre @ centre / 2)
        means.append(best @ modes)
        draws.append(drawn @ modes)
        ratios.append(log_volume + (unit @ unit - drawn @ drawn) / 2)
    log_p = special.log_softmax(log_masses)
    assert_allclose(cells.log_probabilities, log_p, atol=1e-9)
    assert_allclose(mean, np.average(means, axis=0, weights=np.exp(log_p) * (log_p > np.log(1e-4))), atol=1e-10)
    assert_allclose(log_ratios, ratios - log_p, atol=1e-8)
    background = curves_about(Grid(2.0), np.zeros(NODES), templates, shifts, phi)
    assert_allclose(background.ln_h, draws, atol=1e-10)
    assert_array_equal(background.shapes, Grid(2.0).integrate(background.ln_h))

    is_used = np.arange(noise.shape[1]) < np.repeat(cells.ranks, len(prior.AMPLITUDES))[:, None]
    assert_array_equal(cells.realise(numbers, noise[is_used], 0)[1], phi)
    assert np.isnan(cells.solve(-1e6 * fisher, score)).all()
