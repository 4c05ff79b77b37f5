"""A GaussianPrior as data, and the note on data that disagree."""

from dataclasses import replace

import naive_models as naive
import numpy as np
import pytest
from pytest import approx

import fastcosmo as fc

BAO, CMB = fc.datasets.desi_dr2(), fc.datasets.cmb()


def correlated(names, mean, errors, correlation):
    return fc.GaussianPrior(names, mean, np.outer(errors, errors) * np.array([[1, correlation], [correlation, 1]]))


def tensions(*data):
    return [note for note in fc.fit_cosmology(*data, effective_size=500, seed=1).notes if "in tension" in note]


def assert_is_the_grid(fit, values, chi2, cell):
    """`cell` is each cell's share of the prior."""
    weights = np.exp(-chi2 / 2)
    assert fit.log_evidence == approx(np.log(weights.sum() * cell), abs=0.01 + 3 * fit.log_evidence_error)
    assert fit.chi2_min == approx(chi2.min(), abs=0.02)
    for name, each in values.items():
        mean = np.average(np.broadcast_to(each, chi2.shape), weights=weights)
        std = np.average(np.broadcast_to(each - mean, chi2.shape) ** 2, weights=weights) ** 0.5
        assert (fit[name].mean, fit[name].std) == approx((mean, std), abs=0.04 * std)


def chi2_of(prior, values):
    offsets = np.stack(np.broadcast_arrays(*(values[name] for name in prior.names)), axis=-1) - prior.mean
    return np.sum(offsets @ np.linalg.inv(prior.covariance) * offsets, axis=-1)


def test_correlated_own_parameters_with_bao():
    prior = correlated(["Omega_m0", "h_rd"], [0.31, 100.0], [0.01, 1.0], 0.6)
    matter, h_rd = np.linspace(0.26, 0.35, 181), np.linspace(97, 105, 161)
    unit = np.array([naive.bao_values(BAO, naive.rate_of(lambda z: 1, each), 1.0) for each in matter])
    residuals = BAO.value - unit[:, None] / h_rd[:, None]
    values = {"Omega_m0": matter[:, None], "h_rd": h_rd}
    chi2 = np.sum(residuals @ np.linalg.inv(BAO.covariance) * residuals, axis=-1) + chi2_of(prior, values)
    assert_is_the_grid(fc.fit_cosmology(BAO, prior, seed=1), values, chi2, 0.0005 * 0.05 / 990)


def test_a_derived_parameter():
    prior = correlated(["omega_m", "H0"], [0.14, 70.0], [0.01, 4.0], -0.5)
    values = {"Omega_m0": np.linspace(0.1, 0.8, 701)[:, None], "H0": np.linspace(45, 95, 501)}
    values["omega_m"] = values["Omega_m0"] * (values["H0"] / 100) ** 2
    assert_is_the_grid(fc.fit_cosmology(prior, seed=1), values, chi2_of(prior, values), 0.001 * 0.1 / 180)


def test_the_cmb_against_a_grid():
    matter, h0, baryons = np.linspace(0.27, 0.36, 61), np.linspace(64.3, 70.6, 190), 0.0222
    cosmology = fc.Cosmology(h0, matter[:, None], Tcmb0=2.7255, m_nu=0.06, Ob0=baryons * (100 / h0) ** 2)
    # With errors ten times θ*'s own, so coarse a grid resolves the ridge.
    wide = replace(CMB, covariance=CMB.covariance * np.outer([10, 1, 1], [10, 1, 1]))
    values = {"Omega_m0": matter[:, None], "H0": h0, "theta_star": cosmology.theta_star, "r_d": cosmology.r_d}
    values["omega_m"] = matter[:, None] * (h0 / 100) ** 2
    fit = fc.fit_cosmology(wide, fixed={"omega_b": baryons}, seed=1)
    assert_is_the_grid(fit, values, chi2_of(wide, values | {"omega_b": baryons}), 0.0015 * (h0[1] - h0[0]) / 180)


def test_it_gives_the_posterior_of_the_same_prior_as_an_option():
    as_data = fc.fit_cosmology(BAO, fc.GaussianPrior("r_d", 147.1, 0.3**2), seed=1)
    as_option = fc.fit_cosmology(BAO, priors={"r_d": (147.1, 0.3)}, seed=1)
    assert as_data.best == approx(as_option.best, rel=1e-5)
    assert as_data["H0"].std == approx(as_option["H0"].std, rel=0.04)


def test_it_is_saved(tmp_path):
    CMB.save(tmp_path / "cmb.fcz")
    loaded = fc.load(tmp_path / "cmb.fcz")
    assert (loaded.digest, loaded.names, loaded.label) == (CMB.digest, CMB.names, "CMB")


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: fc.GaussianPrior(["H0", "H0"], [70, 70], np.eye(2)), "each once"),
        (lambda: fc.GaussianPrior(["H0", "r_d"], [70], np.eye(2)), "2 names"),
        (lambda: fc.GaussianPrior("theta_star", 1.04, 1e-7), "radians"),
        (lambda: fc.GaussianPrior("H0", 70, -1), "not positive definite"),
        (lambda: fc.GaussianPrior("H0", 70, 1, label=3), "label = 3"),
        (lambda: fc.fit_cosmology(BAO, fc.GaussianPrior("w0", -1, 1)), "'w0' is not one of"),
        (lambda: fc.fit_cosmology(BAO, fc.GaussianPrior("M", -19, 1)), "one set of supernovae"),
        (lambda: fc.fit_cosmology(CMB, fc.datasets.cmb("desi")), "twice"),
        (lambda: fc.compare_models(BAO, CMB, priors={"omega_m": (0.143, 1e-8)}), "an sd above 1.43e-06"),
        (lambda: fc.fit_cosmology(BAO, fc.GaussianPrior("theta_star", 0.0104, 1e-18)), "too narrow to fit"),
        (
            lambda: fc.fit_cosmology(BAO, correlated(["omega_b", "omega_bc"], [0.022, 0.14], [1e-4, 1e-3], 1 - 1e-9)),
            "holds omega_bc to 0.14 ± 4.5e-08",
        ),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(fc.InputError, match=message):
        attempt()


def test_tension_begins_at_three_sigma():
    def apart(sigmas):
        return [fc.GaussianPrior("H0", 70 + k * sigmas * 2**0.5, 1, label=label) for k, label in enumerate("AB")]

    assert not tensions(*apart(2.9))
    assert "the A and the B are in tension (Δχ² = 9.6 " in tensions(*apart(3.1))[0]


def test_tension_names_the_sets_that_disagree():
    (note,) = tensions(BAO, CMB, fc.GaussianPrior("H0", 73.04, 1.04**2, label="ladder"))
    assert note.startswith("the CMB and ladder are in tension")


def test_data_that_agree_are_seldom_in_tension():
    rng = np.random.default_rng(1)
    truth = fc.fit_cosmology(BAO, CMB, effective_size=500, seed=1)
    expected = BAO.lengths().of(truth.cosmology, BAO.z) / truth.best["r_d"]
    alarms = 0
    for _ in range(100):
        bao = replace(BAO, value=rng.multivariate_normal(expected, BAO.covariance), simulated=True)
        mean = [truth.best[name] for name in CMB.names] + np.linalg.cholesky(CMB.covariance) @ rng.standard_normal(3)
        alarms += len(tensions(bao, replace(CMB, mean=mean, simulated=True)))
    assert alarms <= 1
