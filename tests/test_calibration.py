import dataclasses

import naive_quasars as naive
import numpy as np
import pytest
from scipy import special

import fastcosmo as fc
from fastcosmo.candles.engines import quadrature
from fastcosmo.candles.engines.distance_draws import pair
from fastcosmo.candles.relation.design import Design
from fastcosmo.candles.relation.form import Form


def assert_same_posterior(fit, mean, covariance, tolerance):
    sd = np.sqrt(np.diag(covariance))
    assert np.abs((fit.mean - mean) / sd).max() < tolerance
    assert np.abs((fit.covariance - covariance) / np.outer(sd, sd)).max() < 2 * tolerance


@pytest.mark.parametrize(
    ("n", "delta", "uv_scale", "drift"),
    [
        (12, 0.23, 1, False),
        (40, 0.23, 1, False),
        (40, 0.0, 1, False),
        (40, 0.1, 15, True),
        (200, 0.23, 1, True),
        (200, 0.0, 1, False),
    ],
)
def test_quadrature_matches_a_fine_fixed_grid(n, delta, uv_scale, drift, mock_expansion):
    design, rng = fc.simulate.quasars(n, seed=n), np.random.default_rng(n)
    design = dataclasses.replace(design, log_fuv_err=np.minimum(design.log_fuv_err * uv_scale, 0.3))
    quasars = fc.simulate.observe(design, fc.simulate.log_distance(design.z), rng, delta=delta)
    draws = mock_expansion.log_distance(quasars.z)[:3] + rng.normal(0, 0.02 * delta, (3, n))
    fit = fc.calibrate(quasars, draws, evolve=["beta"] * drift, errors="propagated", effective_size=200_000, seed=1)
    reach = 9 if n > 20 else 25
    gammas = fit["gamma"].mean + reach * fit["gamma"].std * np.linspace(-1, 1, 20 * reach + 1)
    deltas = (fit["delta"].mean + 1.5 * reach * fit["delta"].std) * (np.arange(400) + 0.5) / 400
    mean, covariance, marginals, _ = naive.pooled_on_a_grid(quasars, draws, gammas, deltas, drift)
    assert_same_posterior(fit, mean, covariance, 2e-3)

    sampled = dataclasses.replace(fit, mean=fit.samples.mean(axis=0), covariance=np.cov(fit.samples.T))
    assert_same_posterior(sampled, mean, covariance, 0.012)
    for name, grid, marginal in zip(("gamma", "delta"), (gammas, deltas), marginals, strict=True):
        below = np.searchsorted(np.sort(fit.column(name)), grid + (grid[1] - grid[0]) / 2) / len(fit.samples)
        assert np.abs(below - np.cumsum(marginal)).max() < 0.005
    assert fit.column("delta").min() > 0


def test_draws_that_lie_far_apart_are_pooled_equally(monkeypatch):
    quasars = fc.simulate.quasars(300, seed=1, delta=0.05)
    draws = fc.simulate.log_distance(quasars.z) + np.outer([0, 0.4, 0.02, -0.3], np.log1p(quasars.z))
    grids = np.linspace(0.4, 0.85, 250), np.linspace(0.02, 0.12, 120)
    mean, covariance, _, log_z = naive.pooled_on_a_grid(quasars, draws, *grids)
    _, paired = pair(quasars, draws, False)
    design = Design.of(Form(errors="propagated"), quasars, paired.mean)
    for most in 20_000, 500:  # On one grid, and on several.
        monkeypatch.setattr("fastcosmo.kernels.candles._pooling.MAX_NODES", most)
        assert_same_posterior(fc.calibrate(quasars, draws, errors="propagated", seed=1), mean, covariance, 1e-3)
        found = quadrature.integrate(design, paired, 0, np.random.default_rng(0)).log_evidences
        np.testing.assert_allclose(found - found[0], log_z - log_z[0], atol=1e-3)


@pytest.mark.parametrize(("n", "delta"), [(30, 0.0), (300, 0.0), (300, 0.23)])
def test_errors_of_very_different_sizes_are_integrated(n, delta, mock_expansion):
    design, rng = fc.simulate.quasars(n, seed=1), np.random.default_rng(2)
    errors = rng.choice([0.003, 0.4], (2, n))
    design = dataclasses.replace(design, log_fuv_err=errors[0], log_fx_err=errors[1])
    quasars = fc.simulate.observe(design, fc.simulate.log_distance(design.z), rng, delta=delta)
    fit = fc.calibrate(quasars, mock_expansion, seed=1)
    assert fit.valid and abs(fit["gamma"].mean - 0.65) < 3 * fit["gamma"].std


def test_the_general_engine_agrees_with_the_quadrature_on_draws_far_apart(monkeypatch):
    quasars, rng = fc.simulate.quasars(100, seed=1, delta=0.1), np.random.default_rng(3)
    draws = fc.simulate.log_distance(quasars.z) + np.outer(rng.normal(0, 0.15, 300), np.log1p(quasars.z))
    exact = fc.calibrate(quasars, draws, seed=1)
    monkeypatch.setattr("fastcosmo.candles.engines.pooling.integrate", lambda *_: None)
    assert_same_posterior(fc.calibrate(quasars, draws, seed=1), exact.mean, exact.covariance, 0.03)


def test_draws_in_another_unit_are_refused(mock_quasars):
    cosmology, z = fc.Cosmology(H0=70, Omega_m0=0.3), mock_quasars.z
    for draws in cosmology.distmod(z), np.log10(cosmology.luminosity_distance(z)), cosmology.luminosity_distance(z):
        with pytest.raises(fc.InputError, match="not a log10 of D_L·H0"):
            fc.calibrate(mock_quasars, draws[None])


def test_a_large_sample_recovers_the_truth(mock_expansion):
    quasars = fc.simulate.quasars(100_000, seed=1)
    exact = fc.calibrate(quasars, fc.simulate.log_distance(quasars.z)[None], seed=1)
    pooled = fc.calibrate(quasars, mock_expansion, seed=1)
    for name in "gamma", "beta", "delta":
        assert abs(exact[name].mean - fc.simulate.TRUTH[name]) < 3.5 * exact[name].std
        assert abs(pooled[name].mean - fc.simulate.TRUTH[name]) < 3.5 * pooled[name].std
    assert pooled["gamma"].std > 1.2 * exact["gamma"].std


@pytest.mark.parametrize("form", [{}, {"evolve": ["beta"]}, {"evolve": ["gamma"], "scatter": "student"}])
def test_emcee_agrees_with_the_default(form, mock_expansion):
    quasars = fc.simulate.quasars(150, seed=3, nu=4)
    quick = fc.calibrate(quasars, mock_expansion, seed=1, **form)
    slow = fc.calibrate(quasars, mock_expansion, method="emcee", effective_size=3000, seed=1, **form)
    assert quick.converged and quick.effective_size >= 10_000 and slow.converged and slow.effective_size >= 3000
    for name in quick.names:
        width = slow[name].upper - slow[name].lower
        assert np.allclose(quick.quantiles(name), slow.quantiles(name), rtol=0, atol=0.07 * width)


def test_importance_sampling_matches_brute_force_on_a_small_sample():
    quasars, rng = fc.simulate.quasars(30, seed=2, curvature=0.1), np.random.default_rng(2)
    distances = fc.simulate.log_distance(quasars.z)
    fit = fc.calibrate(quasars, distances[None], quadratic=True, errors="propagated", seed=1)
    theta = fit.mean + rng.uniform(-6, 6, (200_000, 4)) @ np.linalg.cholesky(fit.covariance).T
    theta = theta[theta[:, 2] > 0]
    gamma, beta, delta, curvature = theta.T[..., None]
    weights = special.softmax(
        naive.general_log_likelihood(quasars, distances, fit.relation.pivot, gamma, beta, delta, curvature=curvature)
    )
    assert_same_posterior(fit, weights @ theta, np.cov(theta.T, aweights=weights), 0.06)


@pytest.mark.parametrize("form", [{}, {"quadratic": True}, {"method": "emcee", "effective_size": 100}])
def test_the_seed_decides_the_samples_and_the_threads_do_not(form, mock_quasars, mock_expansion, set_threads):
    runs = []
    for threads, seed in (1, 5), (3, 5), (3, 6):
        set_threads(threads)
        runs.append(fc.calibrate(mock_quasars[:300], mock_expansion, seed=seed, **form).samples)
    assert np.array_equal(runs[0], runs[1]) and not np.array_equal(runs[0][:50], runs[2][:50])


def test_a_reconstruction_and_its_array_give_the_same_calibration(mock_calibration, mock_expansion, mock_quasars):
    inside = mock_calibration.candles
    assert mock_calibration.n_excluded == np.sum(mock_quasars.z > 2.26) == len(mock_quasars) - len(inside)
    again = fc.calibrate(inside[::-1], mock_expansion.log_distance(inside.z[::-1]), seed=9)
    assert_same_posterior(again, mock_calibration.mean, mock_calibration.covariance, 1e-6)
    assert "simulated" in repr(again) and again.summary()["simulated"]


def test_bad_input_is_named(mock_quasars, mock_expansion):
    for quasars, options, message in [
        (mock_quasars[:5], {}, "too few"),
        (mock_quasars[np.zeros(30, int)], {"extrapolate": True}, "must vary"),
        (dataclasses.replace(mock_quasars, z=np.ones(2421)), {"evolve": ["beta"]}, "redshifts must vary"),
        (mock_quasars, {"method": "nested"}, "'nested' is not one of"),
        (mock_quasars, {"evolve": ["nu"]}, "'nu' is not one of"),
        (mock_quasars, {"evolve": True}, "not a list"),
        (mock_quasars, {"scatter": "cauchy"}, "cauchy"),
        (mock_quasars.z, {}, "not ndarray"),
    ]:
        with pytest.raises(fc.InputError, match=message):
            fc.calibrate(quasars, mock_expansion, **options)
