"""On simulated catalogues, what is put in is found, and nothing else is."""

import dataclasses

import naive_quasars as naive
import numpy as np
import pytest
from scipy import integrate, special, stats

import fastcosmo as fc


class Faster:
    """Flat ΛCDM whose h(z) rises by a further 80% around z = 3, beyond the supernovae."""

    H0 = 70.0

    def h(self, z):
        return np.sqrt(0.3 * (1 + z) ** 3 + 0.7) * (1 + 0.8 * special.expit((z - 3) / 0.25))

    def luminosity_distance(self, z):
        grid = np.linspace(0, 8, 8001)
        return (
            naive.C
            / self.H0
            * (1 + z)
            * np.interp(z, grid, integrate.cumulative_simpson(1 / self.h(grid), x=grid, initial=0))
        )


@pytest.mark.parametrize(
    ("name", "value", "form"),
    [
        ("beta_z", 0.5, {"evolve": ["beta"]}),
        ("gamma_z", -0.5, {"evolve": ["gamma"]}),
        ("gamma_z", -0.5, {"evolve": ["gamma", "beta"]}),
        ("curvature", 0.06, {"quadratic": True}),
    ],
)
def test_an_injected_term_is_found_and_carried_to_the_cosmology(
    name, value, form, mock_expansion, mock_supernovae, mock_quasars
):
    quasars = fc.simulate.quasars(seed=7, **{name: value})
    fit = fc.calibrate(quasars, mock_expansion, seed=1, **form)
    assert abs(fit[name].mean - value) < 3 * fit[name].std and fit.significance(name) > 4
    if len(fit.names) == 4:
        assert fit.delta_chi2 == pytest.approx(fit.significance(name) ** 2, rel=0.25)
    omega_m = fc.fit_cosmology(fit.hubble_diagram(quasars), seed=1)["Omega_m0"]
    assert abs(omega_m.mean - fc.fit_cosmology(mock_supernovae).mean[0]) < omega_m.std
    assert fc.calibrate(mock_quasars, mock_expansion, seed=1, **form).significance(name) < 3


def test_an_injected_change_in_h_is_found_and_is_not_called_drift(mock_quasars, mock_calibration, mock_expansion):
    quasars = fc.simulate.quasars(60_000, cosmology=Faster(), seed=1)
    fit = fc.calibrate(quasars, mock_expansion, seed=1)
    history = fc.reconstruct(fit.hubble_diagram(quasars, trend=False), seed=1)
    assert min(history.bayes_factor(each).ln_b for each in ("flat", "log-flat")) > 5
    z = np.array([1.0, 2.0, 3.8])
    ln_h = np.log(history.h(z))
    assert (np.abs(ln_h.mean(axis=0) - np.log(Faster().h(z))) < 3 * ln_h.std(axis=0)).all()
    assert np.quantile(history.h(3.8), 0.025) > np.sqrt(0.3 * 4.8**3 + 0.7)
    assert history.converged and history.effective_size > 900
    assert fc.calibrate(quasars, mock_expansion, evolve=["beta"], seed=1).significance("beta_z") < 3
    assert fc.reconstruct(mock_calibration.hubble_diagram(mock_quasars), seed=1).bayes_factor().ln_b < 1


def test_heavy_tails_are_seen_and_fitted(mock_calibration, mock_expansion):
    assert not fc.residual_tests(mock_calibration).heavy_tails
    quasars = fc.simulate.quasars(seed=8, nu=5, delta=0.2)
    assert fc.residual_tests(fc.calibrate(quasars, mock_expansion, seed=1)).heavy_tails
    fit = fc.calibrate(quasars, mock_expansion, scatter="student", seed=1)
    assert fit["nu"].lower < 7 and fit["nu"].upper > 4 and fit.delta_chi2 > 50
    tests = fc.residual_tests(fit)
    assert not tests.heavy_tails and tests.sd == pytest.approx(1, abs=0.03)
    diagram = fit.hubble_diagram(quasars)
    pulls = (diagram.log_distance - fc.simulate.log_distance(quasars.z)) / diagram.log_distance_err
    assert np.mean(pulls**2) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(("n", "nu"), [(25, None), (300, None), (300, 5), (2000, 12)])
def test_the_residuals_p_values_match_scipys(n, nu, mock_expansion):
    fit = fc.calibrate(fc.simulate.quasars(n, seed=n, nu=nu), mock_expansion, extrapolate=True, seed=1)
    tests, pulls = fc.residual_tests(fit), fit.residuals()
    assert tests.kurtosis_p == pytest.approx(stats.kurtosistest(pulls).pvalue, rel=1e-6)
    assert tests.outliers_p == pytest.approx(stats.binom.sf(tests.outliers - 1, n, 2 * stats.norm.sf(3)), rel=1e-6)
    assert tests.ks_p == pytest.approx(stats.kstest(pulls, "norm").pvalue, rel=0.05)


def test_a_ripple_in_redshift_is_found(mock_quasars, mock_calibration, mock_expansion):
    assert fc.residual_correlation(mock_calibration, mock_quasars).log_bayes_factor < 1
    ripple = 0.06 * np.sin(12 * np.log1p(mock_quasars.z))
    quasars = dataclasses.replace(mock_quasars, log_fx=mock_quasars.log_fx + ripple)
    found = fc.residual_correlation(fc.calibrate(quasars, mock_expansion, seed=1), quasars)
    assert found.log_bayes_factor > 5 and 0.02 < found.amplitude < 0.15
    assert 0.5 < np.std((found.trend - 0.06 * np.sin(12 * np.log1p(found.z))) / found.trend_err) < 1.5
    assert np.corrcoef(found.trend, np.sin(12 * np.log1p(found.z)))[0, 1] > 0.85


def test_bins_see_the_true_slope_through_a_drift(mock_expansion):
    quasars = fc.simulate.quasars(seed=9, beta_z=1.0)
    bins = fc.redshift_bins(quasars, mock_expansion)
    assert bins.n_quasars.sum() + bins.n_excluded == len(quasars) and bins.n_quasars.min() >= 20
    assert abs(bins.average("gamma")["mean"] - 0.65) < 3 * bins.average("gamma")["std"]
    assert fc.calibrate(quasars, mock_expansion, seed=1)["gamma"].mean > 0.72
    own = fc.redshift_bins(quasars, mock_expansion.log_distance(quasars.z), edges=[1, 1.2])
    alone = fc.calibrate(quasars[(quasars.z >= 1) & (quasars.z <= 1.2)], mock_expansion, seed=1)
    assert (own.gamma[0], own.delta_err[0]) == pytest.approx((alone["gamma"].mean, alone["delta"].std), rel=1e-5)
    with pytest.raises(fc.InputError, match="no bin holds"):
        fc.redshift_bins(quasars[:25], mock_expansion)


def test_the_joint_fit_matches_brute_force_weighting_of_the_prior():
    rng = np.random.default_rng(1)
    z = np.array([0.05, 0.1, 0.3, 0.6, 1.0])
    supernovae = fc.Supernovae(z, 5 * naive.log_distance(z), 0.15**2 * np.eye(5))
    quasars = fc.simulate.quasars(40, seed=1, delta=0.12, beta_z=0.8)
    fit = fc.fit_jointly(
        quasars, supernovae, draws=2000, trend=False, errors="propagated", w0_spread=0, wa_spread=0, seed=1
    )

    every = np.concatenate([z, quasars.z])
    curves = naive.prior_curves(every, every.max(), fit.expansion.Omega_m0, 100_000, rng)[0]
    given_supernovae = special.softmax(
        -0.5 * naive.supernova_chi2(supernovae.magnitude, supernovae.covariance, curves[:, :5])
    )
    curves = curves[rng.choice(len(curves), 4000, p=given_supernovae), 5:]
    grids = np.linspace(0.3, 1.1, 33), np.linspace(0.04, 0.34, 21)
    each = [naive.pooled_on_a_grid(quasars, [curve], *grids) for curve in curves]
    weights, means = special.softmax([one[3][0] for one in each]), np.array([one[0] for one in each])
    error = np.sqrt(np.sum(weights**2) + 1 / 2000)
    assert error < 0.06
    assert (np.abs(fit.mean - weights @ means) < 4 * error * np.sqrt(np.diag(fit.covariance))).all()
    found = fit.expansion.log_distance(quasars.z)
    assert (np.abs(found.mean(axis=0) - weights @ curves) < 4 * error * found.std(axis=0)).all()
    with pytest.raises(fc.InputError, match="already hold the candles"):
        fit.hubble_diagram(quasars)
