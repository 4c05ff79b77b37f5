import dataclasses

import naive_quasars as naive
import numpy as np
import pytest
from scipy import special, stats

import fastcosmo as fc

OMEGAS = np.linspace(0, 1, 401)


def moments(grid, chi2):
    weights = special.softmax(-0.5 * chi2)
    return weights @ grid, np.sqrt(weights @ (grid - weights @ grid) ** 2)


@pytest.mark.parametrize("evolve", [(), ("beta",)])
def test_the_diagram_and_its_fit_match_dense_algebra(evolve, mock_quasars, mock_expansion):
    quasars = mock_quasars[:400]
    calibrated = (quasars.z <= 2.26) & (np.arange(400) < 300)
    fit = fc.calibrate(quasars[:300], mock_expansion, evolve=evolve, errors="propagated", seed=1)
    points, covariance = naive.diagram(quasars, mock_expansion.log_distance(quasars.z), calibrated, *fit.mean)
    gamma, beta, _, *drift = fit.mean
    at_mean = quasars.log_fx - gamma * quasars.log_fuv - beta - sum(drift) * np.log10(1 + quasars.z)
    assert np.abs(points - at_mean / (2 * gamma - 2)).max() < 0.1 * fit["gamma"].std * np.ptp(
        quasars.log_fuv + 2 * points
    )
    shuffled = np.random.default_rng(1).permutation(400)[:350]
    for diagram in (
        fit.hubble_diagram(quasars[shuffled], trend=False),
        fit.hubble_diagram(quasars, trend=False)[shuffled],
    ):
        dense = covariance[np.ix_(shuffled, shuffled)]
        assert np.array_equal(diagram.calibrated, calibrated[shuffled])
        np.testing.assert_allclose(diagram.log_distance, points[shuffled], atol=1e-10)
        np.testing.assert_allclose(diagram.covariance, dense, atol=1e-11)
    residuals = diagram.log_distance - np.array([naive.log_distance(diagram.z, each) for each in OMEGAS])
    chi2 = (np.linalg.solve(dense, residuals.T) * residuals.T).sum(axis=0)
    found = fc.fit_cosmology(dataclasses.replace(diagram, calibrators=()), seed=1)
    assert (found["Omega_m0"].mean, found["Omega_m0"].std) == pytest.approx(moments(OMEGAS, chi2), abs=2e-5)
    assert found.chi2_min == pytest.approx(chi2.min(), abs=0.01) and "not independent" in repr(found)


def test_fits_to_a_drifting_diagram_ignore_the_chains_noise(mock_quasars, mock_expansion):
    quasars = mock_quasars[:500]
    options = [{}, {"method": "emcee", "effective_size": 500}]
    fits = [fc.calibrate(quasars, mock_expansion, evolve=["beta"], seed=1, **each) for each in options]
    quick, noisy = (
        fc.fit_cosmology(dataclasses.replace(fit.hubble_diagram(quasars), calibrators=()), seed=1)["Omega_m0"]
        for fit in fits
    )
    assert (noisy.mean, noisy.std) == pytest.approx((quick.mean, quick.std), abs=1e-4)


def test_a_repeated_quasar_counts_as_calibrated_only_as_often_as_it_was(mock_quasars, mock_expansion):
    rows = [*range(50), 0, 0]
    fit = fc.calibrate(mock_quasars[rows[:-1]], mock_expansion, extrapolate=True, seed=1)
    assert fit.hubble_diagram(mock_quasars[rows]).calibrated.tolist() == [True] * 51 + [False]


def test_a_calibration_on_an_array_serves_other_quasars(mock_quasars, mock_expansion, mock_calibration):
    inside = mock_calibration.candles
    fit = fc.calibrate(inside, mock_expansion.log_distance(inside.z), seed=1)
    ours, usual = (
        fc.fit_cosmology(dataclasses.replace(each.hubble_diagram(mock_quasars), calibrators=()), seed=1)
        for each in (fit, mock_calibration)
    )
    assert ours.mean == pytest.approx(usual.mean, abs=1e-3)
    with pytest.raises(fc.InputError, match="give the mean's Omega_m0"):
        fc.reconstruct(fit.hubble_diagram(inside))
    with pytest.raises(fc.InputError, match="pass them beside it"):
        fc.fit_cosmology(fit.hubble_diagram(inside), model="wcdm")
    for count in 1, 3:
        few = fc.calibrate(inside, mock_expansion.log_distance(inside.z)[:count], seed=1)
        with pytest.raises(fc.InputError, match=f"{count} draws? of the distances cannot give"):
            fc.fit_cosmology(few.hubble_diagram(inside))
        assert bool(few.notes) == (count > 1)


@pytest.mark.parametrize("trend", [True, False])
@pytest.mark.parametrize("decimals", [2, 3, 5])
def test_a_rounded_copy_of_the_calibrators_is_recognised(decimals, trend, mock_expansion):
    quasars = fc.simulate.quasars(seed=3, beta_z=0.5)
    inside = quasars[quasars.z <= 2.26]
    fit = fc.calibrate(inside, mock_expansion.log_distance(inside.z), seed=1)
    exact, rounded = (fit.hubble_diagram(each, trend=trend) for each in (quasars, rounded_to(decimals, quasars)))
    assert np.mean(exact.calibrated == rounded.calibrated) > 0.998
    exact, rounded = (fc.fit_cosmology(each, seed=1)["Omega_m0"] for each in (exact, rounded))
    assert (rounded.mean, rounded.std) == pytest.approx((exact.mean, exact.std), abs=0.1 * exact.std)


def rounded_to(decimals, quasars):
    return fc.Quasars(
        *np.round([quasars.z + 0.05 * (decimals < 2), quasars.x, quasars.x_err, quasars.y, quasars.y_err], decimals)
    )


def test_other_candles_are_not_taken_for_the_calibrators(mock_quasars, mock_calibration):
    assert mock_calibration.hubble_diagram(fc.simulate.quasars(seed=11)).calibrated.mean() < 0.005
    with pytest.raises(fc.InputError, match="rounded too coarsely"):
        mock_calibration.hubble_diagram(rounded_to(1, mock_quasars))
    with pytest.raises(fc.InputError, match="another kind of candle"):
        mock_calibration.hubble_diagram(fc.simulate.bursts(seed=1))
    bursts = fc.calibrate(fc.simulate.bursts(seed=1), mock_calibration.expansion, seed=1)
    with pytest.raises(fc.InputError, match="HII galaxies are another kind of candle"):
        bursts.hubble_diagram(fc.simulate.hii_galaxies(seed=1))


def test_candles_alone_report_no_trend_that_the_cosmology_could_be():
    fit = fc.fit_cosmology(fc.datasets.a118(), seed=1)
    assert abs(fit["beta_z"].mean) < fit["beta_z"].std and "trend" not in repr(fit)


def test_the_trend_is_marginalised_as_a_drift_would_be(mock_expansion, mock_supernovae):
    quasars = fc.simulate.quasars(seed=3, beta_z=1.0)
    plain, drifting = (fc.calibrate(quasars, mock_expansion, evolve=each, seed=1) for each in ([], ["beta"]))
    default, explicit = plain.hubble_diagram(quasars), drifting.hubble_diagram(quasars, trend=False)
    np.testing.assert_allclose(default.log_distance, explicit.log_distance, atol=0.005)
    alone, marginalised, naive_fit = (
        fc.fit_cosmology(each, seed=1)
        for each in (mock_supernovae, default, plain.hubble_diagram(quasars, trend=False))
    )
    shifts = np.array([marginalised.mean[0], naive_fit.mean[0]]) - alone.mean[0]
    assert abs(shifts[0]) < 0.3 * alone["Omega_m0"].std and shifts[1] > alone["Omega_m0"].std
    assert "nothing here allows" in repr(naive_fit) and "beta_z takes up" in repr(marginalised)
    assert fc.fit_cosmology(default, trend=False, seed=1).mean == pytest.approx(naive_fit.mean)


def test_cutting_a_diagram_equals_cutting_the_candles_first(mock_quasars, mock_expansion, mock_calibration):
    near = mock_quasars[mock_quasars.z < 1.5]
    first = fc.fit_cosmology(fc.calibrate(near, mock_expansion, seed=1).hubble_diagram(near), seed=1)
    later = fc.fit_cosmology(mock_calibration.hubble_diagram(mock_quasars)[mock_quasars.z < 1.5], seed=1)
    assert np.array_equal(first.samples, later.samples)


def test_sound_samples_are_not_refused(mock_expansion, mock_quasars):
    rng = np.random.default_rng(7)
    z = rng.uniform(0.003, 0.01, 50)
    distances, errors = naive.log_distance(z), np.full(50, 0.02)
    log_fuv = rng.normal(-17, 0.4, 50) - 2 * distances
    local = fc.simulate.observe(fc.Quasars(z, log_fuv, errors, log_fuv, errors, simulated=True), distances, rng)
    middle = mock_quasars[(mock_quasars.z > 1) & (mock_quasars.z <= 2)]
    for quasars, evolve in (local, []), (middle, ["beta", "gamma"]):
        diagram = fc.calibrate(quasars, mock_expansion, evolve=evolve, effective_size=500, seed=1).hubble_diagram(
            quasars
        )
        for each in diagram, dataclasses.replace(diagram, calibrators=()):
            omega_m = fc.fit_cosmology(each, effective_size=500, seed=1)["Omega_m0"]
            assert abs(omega_m.mean - 0.3) < 3 * omega_m.std and omega_m.std > 0.015


def test_both_samples_together_count_the_supernovae_once(mock_supernovae, mock_expansion):
    quasars = fc.simulate.quasars(300, seed=5, beta_z=0.4)
    diagram = fc.calibrate(quasars, mock_expansion, errors="propagated", seed=1).hubble_diagram(quasars, trend=False)
    omegas = np.linspace(0.15, 0.45, 31)
    curves = [[naive.log_distance(each.z, omega_m) for omega_m in omegas] for each in (quasars, mock_supernovae)]
    log_z = naive.pooled_on_a_grid(quasars, curves[0], np.linspace(0.55, 0.85, 40), np.linspace(0.17, 0.3, 30))[3]
    chi2 = naive.supernova_chi2(mock_supernovae.magnitude, mock_supernovae.covariance, curves[1]) - 2 * log_z
    both = fc.fit_cosmology(mock_supernovae, diagram, seed=1)
    assert (both["Omega_m0"].mean, both["Omega_m0"].std) == pytest.approx(moments(omegas, chi2), abs=2e-4)
    assert both["Omega_m0"].std > 0.9 * fc.fit_cosmology(mock_supernovae)["Omega_m0"].std


@pytest.mark.parametrize("form", [{}, {"scatter": "student"}])
def test_candles_alone_match_a_sum_over_every_parameter(form):
    bursts, rng = fc.simulate.bursts(60, seed=2, delta=0.15), np.random.default_rng(1)
    fit = fc.fit_cosmology(bursts, trend=False, errors="propagated", seed=1, **form)
    omegas = (np.arange(40) + 0.5) / 40
    centre, factor = fit.mean[1:4], np.linalg.cholesky(fit.covariance[1:4, 1:4])
    gamma, beta, delta = (centre + rng.uniform(-5, 5, (6000, 3)) @ factor.T).T[..., None]
    scale, nu = np.sqrt(bursts.y_err**2 + gamma**2 * bursts.x_err**2 + delta**2), 2 * 50 ** rng.random((6000, 1))
    noise = stats.t(nu, scale=scale) if form else stats.norm(scale=scale)
    residuals = [bursts.y + 2 * naive.log_distance(bursts.z, each) - beta - gamma * bursts.x for each in omegas]
    log_z = special.logsumexp([noise.logpdf(each).sum(axis=1) for each in residuals], axis=1)
    mean, sd = moments(omegas, -2 * log_z)
    assert (fit["Omega_m0"].mean, fit["Omega_m0"].std) == pytest.approx((mean, sd), abs=0.2 * sd)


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
        (lambda: fc.fit_cosmology(mock_supernovae, mock_supernovae), "twice"),
        (lambda: fc.fit_cosmology(mock_supernovae, model="mond"), "mond"),
        (lambda: fc.fit_cosmology(mock_supernovae, bounds={"w0": (-2, 0)}), "'w0' is not one of"),
        (lambda: fc.fit_cosmology(mock_supernovae, bounds={"Omega_m0": (1, 0)}), "not a possible"),
        (lambda: mock_calibration.hubble_diagram(mock_quasars)[[1, 1]], "twice"),
        (lambda: mock_calibration["Gamma"], "has gamma, beta, delta"),
    ]:
        with pytest.raises(fc.InputError, match=message):
            call()
