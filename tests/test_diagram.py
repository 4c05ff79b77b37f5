import naive_quasars as naive
import numpy as np
import pytest
from scipy import special

import fastcosmo as fc

OMEGAS = np.linspace(0, 1, 401)


def moments(grid, chi2):
    weights = special.softmax(-0.5 * chi2)
    return weights @ grid, np.sqrt(weights @ (grid - weights @ grid) ** 2)


@pytest.mark.parametrize("evolve", [(), ("beta",)])
def test_the_diagram_and_its_fit_match_dense_algebra(evolve, mock_quasars, mock_expansion):
    quasars = mock_quasars[:400]
    calibrated = (quasars.z <= 2.26) & (np.arange(400) < 300)
    fit = fc.calibrate(quasars[:300], mock_expansion, evolve=evolve, seed=1)
    points, covariance = naive.diagram(quasars, mock_expansion.log_distance(quasars.z), calibrated, *fit.mean)
    gamma, beta, _, *drift = fit.mean
    at_mean = quasars.log_fx - gamma * quasars.log_fuv - beta - sum(drift) * np.log10(1 + quasars.z)
    assert np.abs(points - at_mean / (2 * gamma - 2)).max() < 0.1 * fit["gamma"].std * np.ptp(
        quasars.log_fuv + 2 * points
    )
    shuffled = np.random.default_rng(1).permutation(400)[:350]
    for diagram in fit.hubble_diagram(quasars[shuffled]), fit.hubble_diagram(quasars)[shuffled]:
        dense = covariance[np.ix_(shuffled, shuffled)]
        assert np.array_equal(diagram.calibrated, calibrated[shuffled])
        np.testing.assert_allclose(diagram.log_distance, points[shuffled], atol=1e-10)
        np.testing.assert_allclose(diagram.covariance, dense, atol=1e-11)
    residuals = diagram.log_distance - np.array([naive.log_distance(diagram.z, each) for each in OMEGAS])
    chi2 = (np.linalg.solve(dense, residuals.T) * residuals.T).sum(axis=0)
    found = fc.fit_cosmology(diagram, seed=1)
    assert (found["Omega_m0"].mean, found["Omega_m0"].std) == pytest.approx(moments(OMEGAS, chi2), abs=2e-5)
    assert found.chi2_min == pytest.approx(chi2.min(), abs=0.01) and "not independent" in repr(found)


def test_fits_to_a_drifting_diagram_ignore_the_chains_noise(mock_quasars, mock_expansion):
    quasars = mock_quasars[:500]
    options = [{}, {"method": "emcee", "effective_size": 500}]
    fits = [fc.calibrate(quasars, mock_expansion, evolve=["beta"], seed=1, **each) for each in options]
    quick, noisy = (fc.fit_cosmology(fit.hubble_diagram(quasars), seed=1)["Omega_m0"] for fit in fits)
    assert (noisy.mean, noisy.std) == pytest.approx((quick.mean, quick.std), abs=1e-4)


def test_a_repeated_quasar_counts_as_calibrated_only_as_often_as_it_was(mock_quasars, mock_expansion):
    rows = [*range(50), 0, 0]
    fit = fc.calibrate(mock_quasars[rows[:-1]], mock_expansion, extrapolate=True, seed=1)
    assert fit.hubble_diagram(mock_quasars[rows]).calibrated.tolist() == [True] * 51 + [False]


def test_a_calibration_on_an_array_serves_other_quasars(mock_quasars, mock_expansion, mock_calibration):
    inside = mock_calibration.quasars
    fit = fc.calibrate(inside, mock_expansion.log_distance(inside.z), seed=1)
    ours, usual = (fc.fit_cosmology(each.hubble_diagram(mock_quasars), seed=1) for each in (fit, mock_calibration))
    assert ours.mean == pytest.approx(usual.mean, abs=1e-3)
    with pytest.raises(fc.InputError, match="give the mean's Omega_m0"):
        fc.reconstruct(fit.hubble_diagram(inside))
    with pytest.raises(fc.InputError, match="singular"):
        fc.fit_cosmology(fc.calibrate(inside, fit.mean_distance[None], seed=1).hubble_diagram(inside))


@pytest.mark.parametrize(
    ("options", "name", "key"), [({"model": "wcdm"}, "w0", "w0"), ({"curved": True}, "Omega_k0", "omega_k")]
)
def test_two_parameter_models_match_a_grid(options, name, key):
    supernovae = fc.simulate.supernovae(200, seed=4)
    bounds = {"Omega_m0": (0.1, 0.6), name: (-2.0, -0.5) if name == "w0" else (-0.3, 0.4)}
    fit = fc.fit_cosmology(supernovae, bounds=bounds, effective_size=4000, seed=1, **options)
    axes = [low + (high - low) * (np.arange(36) + 0.5) / 36 for low, high in bounds.values()]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    curves = [naive.log_distance(supernovae.z, omega_m, **{key: other}) for omega_m, other in points]
    chi2 = naive.supernova_chi2(supernovae.magnitude, supernovae.covariance, curves)
    for k, each in enumerate(fit.names):
        mean, sd = moments(points[:, k], chi2)
        assert (fit[each].mean, fit[each].std) == pytest.approx((mean, sd), abs=0.07 * sd)
    assert chi2.min() - 0.1 < fit.chi2_min <= chi2.min() + 1e-3


def test_both_samples_together_count_the_supernovae_once(mock_supernovae, mock_expansion):
    quasars = fc.simulate.quasars(300, seed=5, beta_z=0.4)
    diagram = fc.calibrate(quasars, mock_expansion, seed=1).hubble_diagram(quasars)
    omegas = np.linspace(0.15, 0.45, 31)
    curves = [[naive.log_distance(each.z, omega_m) for omega_m in omegas] for each in (quasars, mock_supernovae)]
    log_z = naive.pooled_on_a_grid(quasars, curves[0], np.linspace(0.55, 0.85, 40), np.linspace(0.17, 0.3, 30))[3]
    chi2 = naive.supernova_chi2(mock_supernovae.magnitude, mock_supernovae.covariance, curves[1]) - 2 * log_z
    both = fc.fit_cosmology(mock_supernovae, diagram, seed=1)
    assert (both["Omega_m0"].mean, both["Omega_m0"].std) == pytest.approx(moments(omegas, chi2), abs=2e-4)
    assert both["Omega_m0"].std > 0.9 * fc.fit_cosmology(mock_supernovae)["Omega_m0"].std


def test_the_widest_model_holds_the_truth_and_fits_no_worse(mock_supernovae, mock_quasars, mock_calibration):
    both = mock_supernovae, mock_calibration.hubble_diagram(mock_quasars)
    fit = fc.fit_cosmology(*both, model="w0wacdm", effective_size=1000, seed=1)
    for name, truth in {"Omega_m0": 0.3, "w0": -1, "wa": 0}.items():
        lower, upper = fit.quantiles(name, 0.997)
        assert lower < truth < upper
    assert fit.chi2_min <= fc.fit_cosmology(*both).chi2_min + 0.01


def test_bad_input_is_named(mock_supernovae, mock_quasars, mock_calibration):
    for call, message in [
        (lambda: fc.fit_cosmology(), "given nothing"),
        (lambda: fc.fit_cosmology(mock_quasars), "given Quasars"),
        (lambda: fc.fit_cosmology(mock_supernovae, mock_supernovae), "one of each"),
        (lambda: fc.fit_cosmology(mock_supernovae, model="mond"), "mond"),
        (lambda: fc.fit_cosmology(mock_supernovae, bounds={"w0": (-2, 0)}), "'w0' is not one of"),
        (lambda: fc.fit_cosmology(mock_supernovae, bounds={"Omega_m0": (1, 0)}), "not a possible"),
        (lambda: mock_calibration.hubble_diagram(mock_quasars)[[1, 1]], "twice"),
        (lambda: mock_calibration["Gamma"], "has gamma, beta, delta"),
    ]:
        with pytest.raises(fc.InputError, match=message):
            call()
