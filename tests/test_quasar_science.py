"""The real catalogues against the values of an independent NumPy implementation, to its stated tolerances."""

import numpy as np
import pytest

import fastcosmo as fc
from fastcosmo.candles.engines.best_fit import best_fit
from fastcosmo.candles.relation.design import Design
from fastcosmo.candles.relation.form import parse_form
from fastcosmo.papers.quasar_errors import with_calibration_held, with_independent_noise

PAPER_MEAN = {"w0_spread": 0, "wa_spread": 0}


@pytest.fixture(scope="module")
def pantheon_plus(data_folder):
    return fc.datasets.pantheon_plus()


@pytest.fixture(scope="module")
def paper_expansion(pantheon):
    return fc.reconstruct(pantheon, **PAPER_MEAN, seed=1)


@pytest.fixture(scope="module")
def calibration(lusso, paper_expansion):
    return fc.calibrate(lusso, paper_expansion, errors="propagated", seed=1)


def assert_calibration(fit, count, means, errors):
    assert fit.n_candles == count and fit.converged and fit.effective_size >= 10_000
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


def test_pantheons_band(pantheon, paper_expansion):
    z, sd = [0.1, 0.5, 1, 2.26], np.array([0.0011, 0.0036, 0.0057, 0.0124])
    draws = paper_expansion.log_distance(z)
    assert (np.abs(np.median(draws, axis=0) - [4.5082, 5.2977, 5.6652, 6.1008]) < sd / 5).all()
    np.testing.assert_allclose(draws.std(axis=0), sd, rtol=0.2)
    fixed = fc.reconstruct(pantheon, Omega_m0_spread=0, **PAPER_MEAN, seed=1).log_distance(z)
    np.testing.assert_allclose(fixed.std(axis=0), [0.0010, 0.0030, 0.0046, 0.0103], rtol=0.2)
    assert paper_expansion.weight_efficiency > 0.95


@pytest.mark.parametrize("method", ["quadrature", "emcee"])
def test_pantheon_calibrations(lusso, paper_expansion, method):
    inside = fc.calibrate(lusso, paper_expansion, errors="propagated", method=method, seed=1)
    assert_calibration(inside, 2066, [0.6478, -9.515, 0.2342], [0.0096, 0.156, 0.0038])
    every = fc.calibrate(lusso, paper_expansion, errors="propagated", method=method, extrapolate=True, seed=1)
    assert_calibration(every, 2421, [0.6648, -9.232, 0.2301], [0.0086, 0.140, 0.0036])


def test_pantheon_plus_calibration(lusso, pantheon_plus):
    fit = fc.calibrate(lusso, fc.reconstruct(pantheon_plus, **PAPER_MEAN, seed=1), errors="propagated", seed=1)
    assert_calibration(fit, 2067, [0.6469, -9.535, 0.2340], [0.0095, 0.154, 0.0038])


def test_omega_m_from_quasars(lusso, pantheon, calibration):
    diagram = calibration.hubble_diagram(lusso, trend=False)
    fixed = fc.calibrate(
        lusso, fc.reconstruct(pantheon, Omega_m0_spread=0, **PAPER_MEAN, seed=1), errors="propagated", seed=1
    )
    for treated, medians, errors in [
        (diagram, (0.335, 0.325), (0.022, 0.022)),
        (with_calibration_held(diagram), (0.415, 0.343), (0.029, 0.028)),
        (with_independent_noise(fixed.hubble_diagram(lusso, trend=False), fixed), (0.391, 0.313), (0.050, 0.046)),
    ]:
        for part, median in zip((treated, treated[lusso.z <= 2.26]), medians, strict=True):
            found = fc.fit_cosmology(part, seed=1)["Omega_m0"]
            assert found.median == pytest.approx(median, abs=0.01)
            assert (found.upper - found.median, found.median - found.lower) == pytest.approx(errors, rel=0.15)


def test_the_tails_are_heavy_and_a_ks_test_misses_it(calibration):
    tests = fc.residual_tests(calibration)
    assert tests.sd == pytest.approx(1, abs=0.005) and tests.excess_kurtosis == pytest.approx(0.87, abs=0.05)
    assert tests.outliers == 23 and tests.heavy_tails and tests.ks_p > 0.05


def test_the_residuals_trend(lusso, paper_expansion):
    fit = fc.calibrate(lusso, paper_expansion, evolve=["beta"], errors="propagated", seed=1)
    assert fit["beta_z"].mean == pytest.approx(0.53, abs=0.04) and fit.delta_chi2 == pytest.approx(60, abs=1)
    assert fit["gamma"].mean == pytest.approx(0.582, abs=0.002) and fit["delta"].mean == pytest.approx(0.230, abs=0.001)


def test_the_departure_from_lcdm_goes_with_the_drift(lusso, paper_expansion, calibration):
    drifting = fc.calibrate(lusso, paper_expansion, evolve=["beta"], errors="propagated", seed=1)
    plain, calm = (
        fc.reconstruct(each.hubble_diagram(lusso, trend=False), hyperprior="log-flat", **PAPER_MEAN, seed=1)
        for each in (calibration, drifting)
    )
    assert plain.bayes_factor().ln_b > 5 and abs(calm.bayes_factor().ln_b) < 1


def test_the_joint_fit_agrees_between_seeds(lusso, pantheon):
    fits = [fc.fit_jointly(lusso, pantheon, seed=seed) for seed in (1, 2)]
    error = np.sqrt(sum(1 / fit.effective_size for fit in fits))
    assert all(fit.converged for fit in fits) and error < 0.05
    assert (np.abs(fits[0].mean - fits[1].mean) < 3 * error * np.sqrt(np.diag(fits[0].covariance))).all()
    one, other = (fit.expansion.log_distance([0.5, 2, 4, 7]) for fit in fits)
    assert (np.abs(one.mean(axis=0) - other.mean(axis=0)) < 3 * error * one.std(axis=0)).all()


@pytest.mark.parametrize(
    ("z_max", "trend", "expected"),
    [
        (9, True, {"Omega_m0": 0.297, "gamma": 0.577, "beta_z": 0.585}),
        (9, False, {"Omega_m0": 0.336, "gamma": 0.663}),
        (2.26, False, {"Omega_m0": 0.327}),
        (1.4999, False, {"Omega_m0": 0.309}),
    ],
)
def test_one_likelihood_of_pantheon_and_the_quasars(z_max, trend, expected, lusso, calibration):
    fit = fc.fit_cosmology(calibration.hubble_diagram(lusso, trend=trend)[lusso.z <= z_max], seed=1)
    tolerances = {"Omega_m0": 0.004, "gamma": 0.003, "beta_z": 0.02}
    for name, value in expected.items():
        assert fit[name].mean == pytest.approx(value, abs=tolerances[name])
    assert fit["Omega_m0"].std == pytest.approx(0.022, rel=0.1)


def test_the_defaults_on_the_real_quasars(lusso, pantheon_expansion):
    latent, propagated = (
        fc.calibrate(lusso, pantheon_expansion, errors=each, seed=1) for each in ("latent", "propagated")
    )
    assert latent["gamma"].mean - propagated["gamma"].mean == pytest.approx(0.0007, abs=0.0002)
    assert fc.fit_cosmology(latent.hubble_diagram(lusso), seed=1)["Omega_m0"].mean == pytest.approx(0.297, abs=0.004)
    spreads = pantheon_expansion.log_distance([0.1, 0.5, 1, 2.2]).std(axis=0)
    np.testing.assert_allclose(spreads, [0.0024, 0.0044, 0.0059, 0.018], rtol=0.2)
    middle = lusso[(lusso.z > 1) & (lusso.z <= 2)]
    both = fc.calibrate(middle, pantheon_expansion, evolve=["beta", "gamma"], seed=1)
    assert fc.fit_cosmology(both.hubble_diagram(middle), seed=1).valid


@pytest.mark.parametrize(
    ("sample", "z_max", "count", "propagated", "delta", "latent"),
    [
        ("a118", 99, 118, (1.130, 0.085), 0.412, (1.161, 0.088)),
        ("a118", 2.26, 61, (1.202, 0.130), 0.449, (1.238, 0.134)),
        ("hii_galaxies", 99, 181, (3.81, 0.18), 0.293, (4.16, 0.17)),
    ],
)
def test_other_candles(sample, z_max, count, propagated, delta, latent, data_folder):
    candles = getattr(fc.datasets, sample)()
    candles = candles[candles.z <= z_max]
    assert len(candles) == count
    for errors, (gamma, error), share in ("latent", latent, 1 / 3), ("propagated", propagated, 1 / 20):
        fit = fc.calibrate(candles, fc.simulate.log_distance(candles.z)[None], errors=errors, seed=1)
        assert (fit["gamma"].mean, fit["gamma"].std) == pytest.approx((gamma, error), abs=share * error)
    assert fit["delta"].mean == pytest.approx(delta, abs=0.002)


@pytest.mark.parametrize(
    ("form", "gain", "expected"),
    [
        ({"evolve": ["beta"]}, 60.0, {"gamma": (0.581, 0.012), "beta_z": (0.53, 0.07)}),
        (
            {"covariate_scatter": True},
            61.4,
            {"gamma": (0.722, 0.013), "delta_x": (0.186, 0.011), "delta": (0.196, 0.006)},
        ),
        (
            {"flux_limit": "fit"},
            64.0,
            {"gamma": (0.654, 0.010), "limit": (-31.98, 0.07), "limit_width": (0.34, 0.04), "delta": (0.244, 0.004)},
        ),
        ({"flux_limit": "fit", "evolve": ["beta"]}, 68.5, {"gamma": (0.612, 0.019), "beta_z": (0.31, 0.13)}),
        (
            {"evolve": ["beta"], "covariates": ["photon_index"]},
            321,
            {"gamma": (0.576, 0.012), "gamma_photon_index": (-0.34, 0.02)},
        ),
    ],
)
def test_rival_explanations_of_the_trend(form, gain, expected, calibration):
    """By maximum likelihood, against the paper's plain relation. Each value is held to a quarter of its error."""
    errors = "latent" if "covariate_scatter" in form else "propagated"
    plain_chi2, (best, chi2) = best_at(calibration, errors="propagated")[1], best_at(calibration, errors=errors, **form)
    assert plain_chi2 - chi2 == pytest.approx(gain, abs=1.5)
    for name, (value, error) in expected.items():
        assert best[name] == pytest.approx(value, abs=error / 4)


def best_at(calibration, **options):
    candles, form = parse_form(calibration.candles, **options)
    design = Design.of(form, candles, calibration.mean_distance)
    pivoted, chi2 = best_fit(design)
    return dict(zip(design.relation.names, pivoted, strict=True)), chi2


def test_the_audit_cannot_choose_among_three(lusso, pantheon_expansion):
    report = fc.audit(lusso, pantheon_expansion, seed=1)
    assert report.survivors == ["drift", "flux_limit", "covariate_scatter"] and report["plain"].is_limit
    assert [each.name for each in report.oddities if each.found] == ["heavy tails"]
    assert "with a drift" in report.oddities[1].caveat
    assert report["plain"].log_bayes_factor > 5 and all(report[name].log_bayes_factor < 1 for name in report.survivors)
    assert "γ from 0.58 to 0.72" in report.verdict
