"""Responses that are only upper limits, in every analysis of candles."""

import dataclasses

import naive_quasars as naive
import numpy as np
import pytest
from figure_checks import lettering_faults
from matplotlib.path import Path
from scipy import optimize, special, stats
from test_relation import any_candles, design_of

import fastcosmo as fc
from fastcosmo.candles.engines.best_fit import best_fit
from fastcosmo.candles.engines.density import Density
from fastcosmo.candles.likelihood import marginal
from fastcosmo.candles.relation.scatter import Censored
from fastcosmo.expansion.flat import flat_shapes
from fastcosmo.studies.repeat.analysis import Analysis

TRUTH = {"gamma": 0.65, "delta": 0.23}
DEPTH = -31.45  # About two fifths of simulated quasars are fainter.


@pytest.fixture(scope="module")
def censored():
    return fc.simulate.quasars(900, detection_limit=DEPTH, seed=1)


@pytest.fixture(scope="module")
def calibration(censored, mock_expansion):
    return fc.calibrate(censored, mock_expansion, effective_size=2000, seed=1)


def recorded(candles, thresholds):
    xs = [each.values for each in candles.covariates]
    return candles.remeasured(np.maximum(candles.y, thresholds), xs, candles.y < thresholds)


def as_detections(candles):
    return dataclasses.replace(candles, upper_limit=False)


@pytest.mark.parametrize("covariates", [1, 2, 3])
def test_the_likelihood_matches_gaussian_conditioning(covariates):
    rng = np.random.default_rng(covariates)
    whole, distances = any_candles(covariates, rng)
    candles = recorded(whole, whole.y + rng.normal(-0.5, 2, len(whole)))
    design = design_of(candles, distances, evolve=["delta"], covariate_scatter=covariates == 1)
    relation = design.relation
    theta = dict(zip(relation.names, rng.uniform(0.1, 0.4, len(relation.names)), strict=True))
    deviations = np.array([each.deviation for each in design.populations])
    means = np.array([each.values + each.power * distances for each in candles.covariates]) - deviations
    errors = np.diag([each.errors[0] ** 2 for each in candles.covariates])
    spread = np.linalg.inv(np.linalg.inv(design.measurements.x_covariance[..., 0]) - np.linalg.inv(errors))
    delta_x = theta.get("delta_x", 0.0)
    moments = naive.conditional(candles, distances, means, spread - delta_x**2, delta_x)
    scatters = theta["delta"] * ((1 + candles.z) / stats.gmean(1 + candles.z)) ** theta["delta_z"]
    slopes, intercepts = [theta[name] for name in relation.slopes], np.full(len(candles), theta["beta"])
    expected = naive.latent_log_likelihood(candles, distances, moments, slopes, intercepts, scatters)
    pivoted = relation.shear(1) @ [theta[name] for name in relation.names]
    assert 10 < candles.upper_limit.sum() < 50
    assert Density.at_mean(design).log_likelihood(pivoted[None], np.zeros(1, int))[0] == pytest.approx(expected)


def test_the_papers_likelihood_matches_the_direct_sum(censored, mock_expansion):
    quasars, weights = censored[:200], np.linspace(0, 1, 30)
    draws = mock_expansion.log_distance(quasars.z)[:30]
    likelihood = fc.QuasarLikelihood(quasars, draws, weights)
    theta = np.array([[0.65, -9.48, 0.23], [0.5, -11.0, 0.1]])
    expected = [naive.log_likelihood(quasars, draws, each, weights) for each in theta]
    np.testing.assert_allclose(likelihood(theta), expected, rtol=1e-8)
    assert likelihood((0.65, -9.48, -0.1)) == -np.inf
    with pytest.raises(fc.InputError, match="upper limits, which the fast tables do not hold"):
        _ = likelihood.tables


def test_a_working_residual_has_the_slope_and_curvature_of_its_limit():
    residual, step = np.linspace(-12, 1.2, 45), 1e-4
    working = Censored(residual, np.full(45, 0.09), np.ones(45, bool)).working()
    below, at, above = (special.log_ndtr((residual + shift) / 0.3) for shift in (-step, 0, step))
    np.testing.assert_allclose(working.score, (below - above) / (2 * step), rtol=1e-5)
    np.testing.assert_allclose(working.information, (2 * at - below - above) / step**2, rtol=1e-4)
    assert np.all(working.residual < residual)


def test_a_calibration_finds_the_truth_that_detections_would_miss(censored, calibration, mock_expansion):
    assert 0.3 < censored.upper_limit.mean() < 0.5 and calibration.valid
    assert all(abs(calibration[name].mean - true) < 2.5 * calibration[name].std for name, true in TRUTH.items())
    assert calibration.notes == []
    assert "trend with redshift" in fc.calibrate(as_detections(censored), mock_expansion, seed=1).notes[0]


def test_limits_far_above_the_relation_change_nothing(mock_expansion):
    quasars = fc.simulate.quasars(400, seed=2)
    shallow = recorded(quasars, np.where(np.arange(400) % 2, -20.0, -99.0))
    with_them, without = (
        fc.calibrate(each, mock_expansion, errors="propagated", seed=1) for each in (shallow, quasars[::2])
    )
    for name in TRUTH:
        assert with_them[name].mean == pytest.approx(without[name].mean, abs=0.05 * without[name].std)
        assert with_them[name].std == pytest.approx(without[name].std, rel=0.05)
    histories = [
        fc.reconstruct(fit.hubble_diagram(each, trend=False), draws=200, seed=1)
        for fit, each in ((with_them, shallow), (without, quasars[::2]))
    ]
    assert histories[0].log_bayes_factor == pytest.approx(histories[1].log_bayes_factor, abs=0.3)


def test_a_diagrams_shared_error_is_the_posteriors_even_where_most_are_limits():
    quasars = fc.simulate.quasars(1500, detection_limit=-30.9, seed=3)
    fit = fc.calibrate(quasars, naive.log_distance(quasars.z)[None], errors="propagated", seed=1)
    covariance, shear = fit.anchor(trend=False).noise_covariance, fit.relation.shear(1)
    assert quasars.upper_limit.mean() > 0.7
    np.testing.assert_allclose(covariance.diagonal(), (shear @ fit.covariance @ shear.T).diagonal(), rtol=0.12)


def test_a_diagram_may_have_limits_where_its_calibrators_have_none_or_the_reverse(censored, mock_expansion):
    near = censored[censored.z < 0.3]
    near = near[~near.upper_limit]
    for calibrators, others in (near, censored), (censored, near):
        diagram = fc.calibrate(calibrators, mock_expansion, effective_size=500, seed=1).hubble_diagram(others)
        assert np.linalg.eigvalsh(diagram.covariance)[0] > -1e-9


def test_a_cosmology_is_that_of_a_direct_search(censored):
    def cost(vector):
        omega_m, gamma, intercept, delta = vector
        distances = naive.log_distance(censored.z, omega_m)[None]
        return -2 * float(naive.per_draw(censored, distances, gamma, intercept + 16 * gamma, delta)[0])

    limits = [(0.01, 1), (0, 1), (-22, -18), (0.1, 1)]
    best = optimize.minimize(cost, [0.3, 0.65, -19.9, 0.23], bounds=limits, options={"ftol": 1e-13}).x
    fit = fc.fit_cosmology(censored, errors="propagated", trend=False, effective_size=500, seed=1)
    assert fit.best["Omega_m0"] == pytest.approx(best[0], abs=0.005)
    assert fit.best["gamma"] == pytest.approx(best[1], abs=0.001)
    assert 0.5 < fit.data[0].chi2 / len(censored) < 1.5


def test_a_fits_expansion_has_the_curvature_of_its_likelihood(censored):
    likelihood = marginal(censored, trend=False)
    (flat,) = flat_shapes(likelihood.grid, np.array([0.3]))
    shapes = flat + np.outer([-0.01, 0, 0.01], np.sin(np.linspace(0, 12, len(flat))))
    exact = [likelihood.best(shape)[1] for shape in shapes]
    assert np.diff(likelihood.near(shapes[1]).chi2(shapes), 2) == pytest.approx(np.diff(exact, 2), rel=0.05)


def test_residuals_and_bins_show_nothing_amiss(censored, calibration, mock_expansion):
    tests = fc.residual_tests(calibration)
    assert tests.ks_p > 0.05 and tests.sd == pytest.approx(1, abs=0.05) and not tests.heavy_tails
    assert f"{calibration.candles.upper_limit.sum()} are upper limits" in repr(tests)
    assert fc.residual_correlation(calibration).log_bayes_factor < 1
    for name, true in TRUTH.items():
        average = fc.redshift_bins(censored, mock_expansion, edges=[0, 0.8, 1.3, 2, 8]).average(name)
        assert abs(average["mean"] - true) < 3 * average["std"]


def test_linmix_is_told_of_the_limits(censored):
    quasars = censored[:80]
    assert fc.luminosity_relation(quasars, effective_size=200, seed=1).upper_limits == quasars.upper_limit.sum() > 0


def test_mocks_of_one_depth_keep_that_depth(censored):
    faint = censored[censored.z > 1]
    design = design_of(faint, naive.log_distance(faint.z))
    mocks = design.mocks(best_fit(design)[0], 20, np.random.default_rng(1))
    y = faint.y + mocks.changes
    np.testing.assert_allclose(y[mocks.upper_limit], DEPTH)
    assert y.min() > DEPTH - 1e-9 and (mocks.upper_limit & ~faint.upper_limit).any()


def test_mocks_are_censored_as_a_survey_of_varied_depth_was():
    rng, whole = np.random.default_rng(1), fc.simulate.quasars(3000, seed=4)
    thresholds = rng.normal(np.where(whole.z < 1.3, -31.2, -31.9), 0.3)
    quasars = recorded(whole, thresholds)
    design = design_of(quasars, naive.log_distance(quasars.z))
    mocks = design.mocks(best_fit(design)[0], 30, rng)
    for part in np.array_split(np.argsort(whole.z), 4):
        assert mocks.upper_limit[:, part].mean() == pytest.approx(quasars.upper_limit[part].mean(), abs=0.035)
        limits = (quasars.y + mocks.changes)[:, part][mocks.upper_limit[:, part]]
        assert limits.mean() == pytest.approx(quasars.y[part][quasars.upper_limit[part]].mean(), abs=0.06)


def test_each_mock_is_fitted_with_its_own_limits(censored):
    distances = naive.log_distance(censored.z)
    design = design_of(censored, distances, errors="propagated")
    pivoted, theta = design.relation.shear(1) @ [0.65, -9.48, 0.23], (0.65, -9.48, 0.23)
    mocks, order = design.mocks(pivoted, 3, np.random.default_rng(1)), np.array([0, 0, 2, 1])
    samples = [
        censored.remeasured(censored.y + change, [censored.x], flags) for change, flags in zip(*mocks, strict=True)
    ]
    expected = [float(naive.per_draw(samples[k], distances, *theta)) for k in order]
    np.testing.assert_allclose(Density.at_mean(design, mocks).log_likelihood(np.tile(pivoted, (4, 1)), order), expected)


@pytest.mark.parametrize("scheme", ["bootstrap", "mocks"])
def test_repeats_keep_the_limits(scheme, censored, calibration, mock_expansion, monkeypatch):
    shares, row = [], Analysis.row

    def watched(analysis, sample, seed, truth):
        shares.append(sample.used.upper_limit.mean())
        return row(analysis, sample, seed, truth)

    monkeypatch.setattr(Analysis, "row", watched)
    table = fc.repeat_calibration(censored, mock_expansion, scheme, 8, seed=1)
    assert np.mean(shares) == pytest.approx(calibration.candles.upper_limit.mean(), abs=0.03) and np.ptp(shares) > 0
    for name in TRUTH:
        assert np.mean(table[name]) == pytest.approx(calibration[name].mean, abs=1.2 * calibration[name].std)


def test_an_audit_tells_a_drift_from_limits_that_only_look_like_one(censored, mock_expansion):
    report = fc.audit(censored, mock_expansion, mocks=100, seed=1)
    assert "plain" in report.survivors and not any(each.found for each in report.oddities)
    assert len(report.notes) == 1 and report.notes[0].startswith("a flux limit was not tried")
    assert np.abs(report.residual / report.residual_err).max() < 3.5
    drifting = fc.simulate.quasars(900, beta_z=1.0, beta=-9.8, detection_limit=DEPTH, seed=1)
    report = fc.audit(drifting, mock_expansion, mocks=100, seed=1)
    assert "plain" not in report.survivors and "drift" in report.survivors


def test_what_is_not_modelled_or_not_measured_is_refused(censored, mock_expansion):
    survey = np.where(censored.upper_limit & (np.arange(900) < 100), "shallow", "deep")
    hidden = dataclasses.replace(censored, extra={"survey": survey})
    few = dataclasses.replace(censored, upper_limit=np.arange(900) >= 5)
    for candles, options, message in [
        (censored, {"scatter": "student"}, "upper limits, which are modelled for Gaussian scatter only"),
        (censored, {"flux_limit": "fit"}, "not modelled together with a flux limit"),
        (hidden, {"groups": "survey"}, "each group needs a detection"),
        (few, {}, r"too few quasars to calibrate on: \d besides \d+ upper limits"),
    ]:
        with pytest.raises(fc.InputError, match=message):
            fc.calibrate(candles, mock_expansion, **options)
    for limit, message in ([-31, -32], "detection_limit has shape"), (1e-31, "above every y"):
        with pytest.raises(fc.InputError, match=message):
            fc.simulate.quasars(50, detection_limit=limit, seed=1)


def test_a_simulated_survey_changes_only_what_it_missed(censored):
    whole = fc.simulate.quasars(900, seed=1)
    assert np.array_equal(censored.upper_limit, whole.y < DEPTH) and np.array_equal(censored.x, whole.x)
    assert np.array_equal(censored.y, np.maximum(whole.y, DEPTH))
    assert not fc.simulate.observe(censored, naive.log_distance(censored.z), np.random.default_rng(1)).upper_limit.any()


def arrows_in(axes):
    return [line for line in axes.lines if isinstance(line.get_marker(), Path)]


def test_figures_draw_limits_as_arrows(calibration):
    quasars, cosmology = calibration.candles, fc.Cosmology(H0=70, Omega_m0=0.3)
    relation = fc.plots.luminosity_relation(calibration, quasars, cosmology)
    for figure in relation, fc.plots.residuals(calibration):
        (arrows,) = arrows_in(figure.axes[0])
        assert len(arrows.get_xdata()) == quasars.upper_limit.sum() and arrows.get_marker().vertices[:, 1].min() < 0
        assert len(figure.axes[0].lines[0].get_xdata()) == np.sum(~quasars.upper_limit)
        assert lettering_faults(figure) == []


def test_a_fits_figure_draws_the_least_distance_that_each_limit_allows(censored):
    fit = fc.fit_cosmology(censored, errors="propagated", trend=False, effective_size=200, seed=1)
    (arrows,) = arrows_in(fc.plots.data_and_residuals(fit).axes[0])
    limits, gamma = censored[censored.upper_limit], fit.best["gamma"]
    np.testing.assert_allclose(arrows.get_ydata(), (limits.y - gamma * limits.x - fit.best["beta"]) / (2 * gamma - 2))
    assert arrows.get_marker().vertices[:, 1].max() > 0


def test_cobaya_gets_the_censored_likelihood(censored, tmp_path):
    cobaya = pytest.importorskip("cobaya")
    from test_cobaya import COLUMNS, QUASAR, run_of

    names = [*COLUMNS, "upper_limit"]
    table = np.column_stack([getattr(censored, name) for name in names])
    np.savetxt(tmp_path / "simulated.txt", table, fmt="%.17g", header=" ".join(names))
    model = cobaya.get_model(run_of(QUASAR, catalog=str(tmp_path / "simulated.txt"), errors="propagated", trend=False))
    found = model.loglike({"qso_gamma": 0.62, "qso_intercept": -19.9, "qso_delta": 0.24})[0]
    expected = naive.per_draw(censored, naive.log_distance(censored.z), 0.62, -19.9 + 16 * 0.62, 0.24)
    assert found == pytest.approx(float(expected), abs=1e-3)
