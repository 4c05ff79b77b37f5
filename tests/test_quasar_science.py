"""The real catalogues against the values of an independent NumPy implementation, to its stated tolerances."""

import numpy as np
import pytest

import fastcosmo as fc
from fastcosmo.papers.quasar_errors import with_calibration_held, with_independent_noise


@pytest.fixture(scope="module")
def pantheon_plus(data_folder):
    return fc.datasets.pantheon_plus()


@pytest.fixture(scope="module")
def calibration(lusso, pantheon_expansion):
    return fc.calibrate(lusso, pantheon_expansion, seed=1)


def assert_calibration(fit, count, means, errors):
    assert fit.n_quasars == count and fit.converged and fit.effective_size >= 10_000
    assert (np.abs(fit.mean - means) < [0.002, 0.03, 0.001]).all()
    np.testing.assert_allclose(np.sqrt(np.diag(fit.covariance)), errors, rtol=0.1)


@pytest.mark.parametrize(
    ("sample", "best", "plus", "minus", "chi2"),
    [("pantheon", 0.2990, 0.0223, 0.0215, 1025.62), ("pantheon_plus", 0.3316, 0.0184, 0.0180, 1402.92)],
)
def test_omega_m_from_supernovae(request, sample, best, plus, minus, chi2):
    fit = fc.fit_cosmology(request.getfixturevalue(sample), seed=1)
    assert (fit.best["Omega_m0"], *fit.profile_interval) == pytest.approx((best, best - minus, best + plus), abs=5e-4)
    assert fit.chi2_min == pytest.approx(chi2, abs=0.01)


def test_pantheons_band(pantheon, pantheon_expansion):
    z, sd = [0.1, 0.5, 1, 2.26], np.array([0.0011, 0.0036, 0.0057, 0.0124])
    draws = pantheon_expansion.log_distance(z)
    assert (np.abs(np.median(draws, axis=0) - [4.5082, 5.2977, 5.6652, 6.1008]) < sd / 5).all()
    np.testing.assert_allclose(draws.std(axis=0), sd, rtol=0.2)
    fixed = fc.reconstruct(pantheon, Omega_m0_spread=0, seed=1).log_distance(z)
    np.testing.assert_allclose(fixed.std(axis=0), [0.0010, 0.0030, 0.0046, 0.0103], rtol=0.2)
    assert pantheon_expansion.weight_efficiency > 0.95


@pytest.mark.parametrize("method", ["quadrature", "emcee"])
def test_pantheon_calibrations(lusso, pantheon_expansion, method):
    inside = fc.calibrate(lusso, pantheon_expansion, method=method, seed=1)
    assert_calibration(inside, 2066, [0.6478, -9.515, 0.2342], [0.0096, 0.156, 0.0038])
    every = fc.calibrate(lusso, pantheon_expansion, method=method, extrapolate=True, seed=1)
    assert_calibration(every, 2421, [0.6648, -9.232, 0.2301], [0.0086, 0.140, 0.0036])


def test_pantheon_plus_calibration(lusso, pantheon_plus):
    fit = fc.calibrate(lusso, fc.reconstruct(pantheon_plus, seed=1), seed=1)
    assert_calibration(fit, 2067, [0.6469, -9.535, 0.2340], [0.0095, 0.154, 0.0038])


def test_omega_m_from_quasars(lusso, pantheon, calibration):
    diagram = calibration.hubble_diagram(lusso)
    fixed = fc.calibrate(lusso, fc.reconstruct(pantheon, Omega_m0_spread=0, seed=1), seed=1)
    for treated, medians, errors in [
        (diagram, (0.335, 0.325), (0.022, 0.022)),
        (with_calibration_held(diagram), (0.415, 0.343), (0.029, 0.028)),
        (with_independent_noise(fixed.hubble_diagram(lusso), fixed), (0.391, 0.313), (0.050, 0.046)),
    ]:
        for part, median in zip((treated, treated[lusso.z <= 2.26]), medians, strict=True):
            found = fc.fit_cosmology(part, seed=1)["Omega_m0"]
            assert found.median == pytest.approx(median, abs=0.01)
            assert (found.upper - found.median, found.median - found.lower) == pytest.approx(errors, rel=0.15)


def test_the_tails_are_heavy_and_a_ks_test_misses_it(calibration):
    tests = fc.residual_tests(calibration)
    assert tests.sd == pytest.approx(1, abs=0.005) and tests.excess_kurtosis == pytest.approx(0.87, abs=0.05)
    assert tests.outliers == 23 and tests.heavy_tails and tests.ks_p > 0.05


def test_the_relation_drifts(lusso, pantheon_expansion):
    fit = fc.calibrate(lusso, pantheon_expansion, evolve=["beta"], seed=1)
    assert fit["beta_z"].mean == pytest.approx(0.53, abs=0.04) and fit.delta_chi2 == pytest.approx(60, abs=1)
    assert fit["gamma"].mean == pytest.approx(0.582, abs=0.002) and fit["delta"].mean == pytest.approx(0.230, abs=0.001)


def test_the_departure_from_lcdm_goes_with_the_drift(lusso, pantheon_expansion, calibration):
    drifting = fc.calibrate(lusso, pantheon_expansion, evolve=["beta"], seed=1)
    plain, calm = (
        fc.reconstruct(each.hubble_diagram(lusso), hyperprior="log-flat", seed=1) for each in (calibration, drifting)
    )
    assert plain.bayes_factor().ln_b > 5 and abs(calm.bayes_factor().ln_b) < 1


def test_the_joint_fit_agrees_between_seeds(lusso, pantheon):
    fits = [fc.fit_jointly(lusso, pantheon, seed=seed) for seed in (1, 2)]
    error = np.sqrt(sum(1 / fit.effective_size for fit in fits))
    assert all(fit.converged for fit in fits) and error < 0.05
    assert (np.abs(fits[0].mean - fits[1].mean) < 3 * error * np.sqrt(np.diag(fits[0].covariance))).all()
    one, other = (fit.expansion.log_distance([0.5, 2, 4, 7]) for fit in fits)
    assert (np.abs(one.mean(axis=0) - other.mean(axis=0)) < 3 * error * one.std(axis=0)).all()
