"""Candles and their diagrams in cosmological fits."""

import numpy as np
import numpy_cosmology as plain
import pytest
from scipy import optimize

import fastcosmo as fc

QUICK = {"effective_size": 2000, "seed": 1}
# The paper's relation, which the references below write out.
PLAIN = {"errors": "propagated", "trend": False}


@pytest.fixture(scope="module")
def bao():
    return fc.datasets.desi_dr2()


@pytest.fixture(scope="module")
def quasars():
    return fc.simulate.quasars(300, seed=5)


@pytest.fixture(scope="module")
def diagram(quasars, bao):
    return fc.calibrate(quasars, fc.reconstruct(bao, draws=100, seed=1), seed=1).hubble_diagram(quasars)


def relation_chi2(quasars, model, gamma, delta):
    """−2 ln L at the best β, and the information on β. The model's parameters are numbers."""
    d = np.log10((1 + quasars.z) * plain.Distances(quasars.z, 80)(model))
    residuals = quasars.log_fx - gamma * quasars.log_fuv - (2 * gamma - 2) * d
    weights = 1 / (quasars.log_fx_err**2 + gamma**2 * quasars.log_fuv_err**2 + delta**2)
    information = weights.sum(axis=-1)
    chi2 = np.sum(weights * residuals**2 - np.log(weights), axis=-1)
    return chi2 - np.sum(weights * residuals, axis=-1) ** 2 / information, information


def least_chi2(quasars, model):
    found = optimize.minimize(lambda p: relation_chi2(quasars, model, *p)[0], [0.65, 0.23], method="Nelder-Mead")
    return found.fun


@pytest.mark.parametrize(
    ("z_max", "trend", "omega_m", "relation"),
    [
        (9, True, 0.297, {"gamma": (0.577, 0.003), "beta_z": (0.585, 0.02)}),
        (9, False, 0.336, {"gamma": (0.663, 0.003)}),
        (2.26, False, 0.327, {}),
        (1.4999, False, 0.309, {}),
    ],
)
def test_pantheon_and_the_quasars(pantheon, lusso, z_max, trend, omega_m, relation):
    for errors in "latent", "propagated":
        fit = fc.fit_cosmology(pantheon, lusso[lusso.z <= z_max], trend=trend, errors=errors, **QUICK)
        assert fit["Omega_m0"].mean == pytest.approx(omega_m, abs=0.004)
        assert fit["Omega_m0"].std == pytest.approx(0.022, rel=0.1)
    for name, (value, tolerance) in relation.items():  # These references are for propagated errors.
        assert fit[name].mean == pytest.approx(value, abs=tolerance)
    assert z_max < 2 or any("trend with redshift" in note for note in fit.notes)


@pytest.mark.parametrize(("options", "name"), [({}, "Omega_m0"), ({"model": "wcdm"}, "w0")])
def test_candles_alone_match_a_grid(quasars, options, name):
    quasars, bounds = quasars[:80], {"Omega_m0": (0.299, 0.301)} if options else {}
    fit = fc.fit_cosmology(quasars, bounds=bounds, effective_size=3000, seed=1, **options, **PLAIN)
    low, high = fit.bounds[name]
    values = low + (high - low) * (np.arange(40) + 0.5) / 40
    gamma, delta = (each.reshape(-1, 1) for each in np.meshgrid(np.linspace(0.3, 1, 50), np.linspace(0.1, 0.4, 30)))
    chi2, information = np.swapaxes([relation_chi2(quasars, {name: each}, gamma, delta) for each in values], 0, 1)
    masses = np.exp((chi2.min() - chi2) / 2) / np.sqrt(information)
    for key, grid in (name, values[:, None]), ("gamma", gamma.T), ("delta", delta.T):
        mean = np.sum(masses * grid) / masses.sum()
        sd = np.sqrt(np.sum(masses * (grid - mean) ** 2) / masses.sum())
        assert (fit[key].mean, fit[key].std) == pytest.approx((mean, sd), abs=0.07 * sd)


def test_intervals_of_candles_alone_are_those_of_their_own_chi2(quasars):
    quasars = quasars[:150]
    fit, profile = fc.fit_cosmology(quasars, **PLAIN, **QUICK), fc.profile_cosmology(quasars, **PLAIN)
    floor, wide = least_chi2(quasars, fit.best), profile.interval(0.95)
    assert profile.best == pytest.approx(fit.best["Omega_m0"], abs=0.003)
    assert least_chi2(quasars, {"Omega_m0": fit.profile_interval[0]}) - floor == pytest.approx(1, abs=0.01)
    assert least_chi2(quasars, {"Omega_m0": wide.lower}) - floor == pytest.approx(3.841, rel=0.02)


def test_a_comparison_has_the_exact_delta_chi2(quasars, bao):
    test = fc.compare_models(bao, quasars, model="wcdm", mocks=1000, seed=1, **PLAIN)
    null, best = (plain.chi2([plain.term(bao)], at) + least_chi2(quasars, at) for at in (test.null_best, test.best))
    assert test.delta_chi2 == pytest.approx(null - best, abs=0.002) and test.notes == []
    assert test.p_value == pytest.approx(test.wilks_p_value, abs=4 * test.p_value_error)


def test_a_diagram_is_fitted_with_its_calibrators_or_with_what_is_beside_it(diagram, quasars, bao):
    def fit(*data, **options):
        return fc.fit_cosmology(*data, model="wcdm", **QUICK, **options)

    alone, clocks, near = fit(diagram), fc.datasets.chronometers(), quasars.z < 1.5
    assert alone.names == ("Omega_m0", "w0", "h_rd", "gamma", "beta", "delta", "beta_z")
    assert alone.label == "BAO and quasars" and "not independent" in repr(alone) and alone.n_parameters == 7
    for found, expected in [
        (alone, fit(bao, quasars)),
        (fit(clocks, diagram), fit(bao, clocks, quasars)),
        (fit(diagram[near]), fit(bao, quasars[near])),
        (fit(diagram, trend=False), fit(bao, quasars, trend=False)),
    ]:
        assert found.label == expected.label
        np.testing.assert_allclose(found.samples, expected.samples, rtol=1e-9)


def test_a_diagram_without_calibrators_gives_flat_lcdm_alone(quasars, bao):
    draws = fc.reconstruct(bao, draws=200, seed=1).log_distance(quasars.z)
    diagram = fc.calibrate(quasars, draws, seed=1).hubble_diagram(quasars)
    assert fc.fit_cosmology(diagram, **QUICK).names == ("Omega_m0",)
    for options in {"model": "wcdm"}, {"curved": True}:
        with pytest.raises(fc.InputError, match="pass them beside it"):
            fc.fit_cosmology(diagram, **options)
        assert fc.fit_cosmology(bao, diagram, **options, **QUICK).valid
    with pytest.raises(fc.InputError, match="trend"):
        fc.fit_cosmology(diagram, trend=False)


def test_each_of_several_candles_has_its_own_relation(quasars, bao):
    fit = fc.fit_cosmology(bao, quasars, fc.datasets.a118(), trend=False, **QUICK)
    assert fit["gamma_quasars"].mean == pytest.approx(0.65, abs=0.1)
    assert fit["gamma_bursts"].mean == pytest.approx(1.161, abs=0.03)
    assert sum(fit.chi2.values()) == pytest.approx(fit.chi2_min, abs=0.01)
    assert "gamma_quasars_2" in fc.fit_cosmology(bao, quasars[:150], quasars[150:], **QUICK)


def test_the_same_candles_twice_are_refused(quasars, diagram):
    columns = ("z", "log_fuv", "log_fuv_err", "log_fx", "log_fx_err")
    rounded = fc.Quasars(**{name: getattr(quasars, name).round(3) for name in columns})
    for other in quasars[:1], diagram, rounded[::2]:
        with pytest.raises(fc.InputError, match="given twice"):
            fc.fit_cosmology(quasars, other)
    with pytest.raises(fc.InputError, match="keeps its calibration's form"):
        fc.fit_cosmology(diagram, errors="propagated")
