"""A trend in redshift of any shape must not pass for cosmology, on any route."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import naive_quasars as naive
import numpy as np
import pytest
from scipy import optimize

import fastcosmo as fc
from fastcosmo.candles import calibration as calibration_module
from fastcosmo.candles.likelihood import marginal
from fastcosmo.expansion.flat import flat_shapes

FORMATS = Path(__file__).parent / "formats"
LINE_ONLY = {"evolve": ["beta"], "trend": False}
SHAPES = {
    "cosmic time": lambda z: 0.9 * (1 - (1 + z) ** -1.5),
    "hump": lambda z: 0.25 * np.exp(-0.5 * ((np.log1p(z) - 0.9) / 0.25) ** 2),
    "step": lambda z: 0.3 * (z > 0.7),
}


def trending(shape, count=1500, seed=4):
    quasars = fc.simulate.quasars(count, seed=seed)
    return replace(quasars, log_fx=quasars.log_fx + SHAPES[shape](quasars.z))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_trend_that_is_no_line_is_no_cosmology(shape, mock_supernovae):
    quasars = trending(shape)
    gains = [
        fc.compare_models(mock_supernovae, quasars, curved=True, mocks=10, seed=1, **options).delta_chi2
        for options in ({}, LINE_ONLY)
    ]
    assert gains[0] < 4 and gains[1] > gains[0] + 3
    lower, upper = fc.fit_cosmology(quasars, effective_size=500, seed=1).quantiles("Omega_m0", 0.68)
    assert lower < 0.3 < upper


def test_a_hump_is_no_new_physics_in_a_diagram_or_a_joint_fit(mock_supernovae, mock_expansion):
    quasars = trending("hump")
    diagram = fc.calibrate(quasars, mock_expansion, effective_size=500, seed=1).hubble_diagram(quasars)
    assert fc.reconstruct(diagram, draws=200, seed=1).log_bayes_factor < 1
    line_only = replace(diagram, trend_errors=diagram.trend_errors[:0])
    free, line = (each.node_likelihood() for each in (diagram, line_only))
    truth = flat_shapes(free.grid, np.array([0.3]))
    assert line.chi2(truth) > free.chi2(truth) + 50
    joint = fc.fit_jointly(quasars, mock_supernovae, draws=200, seed=1)
    assert joint.expansion.log_bayes_factor < 1 and joint["gamma"].mean == pytest.approx(0.65, abs=0.04)
    assert joint.mean_distance == pytest.approx(joint.expansion.log_distance(quasars.z).mean(axis=0))


def test_a_narrow_feature_is_no_new_physics(mock_expansion):
    quasars = fc.simulate.quasars(seed=2)
    quasars = replace(quasars, log_fx=quasars.log_fx + 0.2 * ((quasars.z > 1) & (quasars.z < 1.3)))
    diagram = fc.calibrate(quasars, mock_expansion, effective_size=500, seed=1).hubble_diagram(quasars)
    history = fc.reconstruct(diagram, draws=200, seed=1)
    assert history.converged and history.log_bayes_factor < 1


def test_the_likelihood_is_that_of_a_fit_of_every_amplitude():
    quasars = trending("hump", 400)
    likelihood = marginal(quasars, errors="propagated")
    modes = likelihood.departure.modes @ likelihood.grid.matrix(quasars.z).T
    omegas = np.array([0.1, 0.3, 0.9])

    def least_chi2(distances):
        def chi2(values):
            (gamma, intercept, delta, beta_z), amplitudes = values[:4], values[4:]
            d = distances + amplitudes @ modes
            mean = intercept + gamma * (quasars.log_fuv + 2 * d + 16) + beta_z * np.log10(1 + quasars.z)
            variance = quasars.log_fx_err**2 + (gamma * quasars.log_fuv_err) ** 2 + delta**2
            return np.sum((quasars.log_fx + 2 * d - mean) ** 2 / variance + np.log(variance)) + amplitudes @ amplitudes

        return optimize.minimize(chi2, [0.65, -19.9, 0.23, 0, *np.zeros(len(modes))]).fun - likelihood.level

    expected = np.array([least_chi2(naive.log_distance(quasars.z, each)) for each in omegas])
    shapes = flat_shapes(likelihood.grid, omegas)
    found = np.array([likelihood.best(shape)[1] for shape in shapes])
    assert found == pytest.approx(expected, abs=0.1)
    for others in found, likelihood.near(shapes[1]).chi2(shapes), -2 * likelihood.log_evidence(shapes):
        assert others - others[1] == pytest.approx(expected - expected[1], abs=0.1)


def test_the_diagram_has_the_errors_that_a_departure_would_leave(mock_expansion):
    """Each row is a smooth curve in redshift, less its least-squares fit by the relation among the calibrators."""
    quasars = trending("hump", 500)
    diagram = fc.calibrate(quasars, mock_expansion, evolve=["beta"], seed=1).hubble_diagram(quasars)
    weighted = diagram.jacobian * diagram.calibrated / diagram.log_distance_err
    assert diagram.trend_errors / diagram.log_distance_err @ weighted.T == pytest.approx(0, abs=1e-8)
    basis = np.vstack([diagram.jacobian, diagram.node_likelihood().grid.matrix(diagram.z).T]).T
    smooth = basis @ np.linalg.lstsq(basis, diagram.trend_errors.T)[0]
    assert smooth == pytest.approx(diagram.trend_errors.T, abs=1e-6) and diagram.trend_errors.std() > 0.01

    residuals = diagram.log_distance - naive.log_distance(diagram.z, 0.3)
    nodes = diagram.node_likelihood()
    dense = residuals @ np.linalg.solve(diagram.covariance, residuals)
    assert nodes.chi2(flat_shapes(nodes.grid, np.array([0.3]))) == pytest.approx(dense, abs=0.01)


def test_a_sample_with_no_trend_keeps_its_precision(mock_supernovae):
    ratios = []
    for seed in range(4):
        quasars = fc.simulate.quasars(seed=seed)
        free, line = (
            fc.fit_cosmology(mock_supernovae, quasars, curved=True, effective_size=2000, seed=1, **options)["Omega_k0"]
            for options in ({}, LINE_ONLY)
        )
        ratios.append(free.std / line.std)
    assert 0.97 < np.mean(ratios) < 1.1


@pytest.mark.parametrize("term", [{"flux_limit": "fit"}, {"covariate_scatter": True}, {"flux_limit": -34.0}])
def test_a_drift_that_a_term_cannot_follow_is_still_marginalised(term, mock_supernovae):
    quasars = fc.simulate.quasars(700, beta_z=-1.0, seed=1)
    gains = [
        fc.compare_models(mock_supernovae, quasars, model="wcdm", mocks=10, trend=trend, seed=1, **term).delta_chi2
        for trend in (True, False)
    ]
    alone = fc.compare_models(mock_supernovae, model="wcdm", mocks=10, seed=1).delta_chi2
    assert gains[0] == pytest.approx(alone, abs=1) and abs(gains[1] - alone) > 2


def test_beta_z_is_the_line_that_scatter_in_the_covariate_leaves(mock_supernovae, mock_expansion):
    quasars = fc.simulate.quasars(1000, beta_z=-1.0, seed=1)
    scattered, plain = (
        fc.fit_cosmology(mock_supernovae, quasars, covariate_scatter=each, effective_size=500, seed=1)
        for each in (True, False)
    )
    assert scattered.best["beta_z"] == pytest.approx(plain.best["beta_z"], abs=plain["beta_z"].std)
    assert scattered["beta_z"].mean == pytest.approx(plain["beta_z"].mean, abs=plain["beta_z"].std)
    assert "only the line that it leaves" in repr(scattered)

    inside = quasars[quasars.z <= mock_expansion.z_max]
    for distances in mock_expansion, mock_expansion.log_distance(inside.z):
        diagram = fc.calibrate(inside, distances, covariate_scatter=True, seed=1).hubble_diagram(quasars)
        omega_m = fc.fit_cosmology(replace(diagram, calibrators=()), seed=1)["Omega_m0"]
        assert omega_m.mean == pytest.approx(mock_expansion.Omega_m0, abs=omega_m.std)


def test_only_a_significant_line_is_carried_beyond_the_calibrators(mock_expansion):
    bursts = fc.simulate.bursts(seed=2)
    far = bursts.z > mock_expansion.z_max
    for beta_z, is_significant in (0.0, False), (8.0, True):
        drifting = bursts.remeasured(bursts.y + beta_z * np.log10(1 + bursts.z), [bursts.x])
        plain, asked = (fc.calibrate(drifting, mock_expansion, evolve=each, seed=1) for each in ([], ["beta"]))
        default, full = plain.hubble_diagram(drifting), asked.hubble_diagram(drifting)
        none = plain.hubble_diagram(drifting, trend=False)
        assert np.abs(full.log_distance - none.log_distance)[far].max() > 0.03
        expected = full if is_significant else none
        assert default.log_distance[far] == pytest.approx(expected.log_distance[far], abs=0.01)
        assert default.log_distance[~far] == pytest.approx(full.log_distance[~far], abs=0.01)
        assert np.all(default.covariance.diagonal() > 0.98 * full.covariance.diagonal())


def test_the_figures_bins_have_the_shared_error(mock_expansion):
    from fastcosmo.plots.points import redshift_edges

    bursts = fc.simulate.bursts(seed=2)
    diagram = fc.calibrate(bursts, mock_expansion, seed=1).hubble_diagram(bursts)
    places = np.digitize(diagram.z, redshift_edges(diagram.z)[1:-1])
    weights = (places == np.flatnonzero(np.bincount(places) >= 3)[:, None]) / diagram.log_distance_err**2
    weights /= weights.sum(axis=1, keepdims=True)
    bars = fc.plots.hubble_diagram(diagram).axes[1].containers[0].lines[2][0].get_segments()
    expected = 5 * np.sqrt((weights @ diagram.covariance @ weights.T).diagonal())
    assert [np.ptp(bar[:, 1]) / 2 for bar in bars] == pytest.approx(expected)


def test_upper_limits_are_marked_in_the_diagram_its_export_and_its_figure(mock_expansion):
    whole = fc.simulate.quasars(300, seed=1)
    depth = np.quantile(whole.y, 0.25)
    quasars = whole.remeasured(np.maximum(whole.y, depth), [whole.x], whole.y < depth)
    diagram = fc.calibrate(quasars, mock_expansion, effective_size=500, seed=1).hubble_diagram(quasars)[quasars.z > 1]
    limit, table = diagram.candles.upper_limit, diagram.to_pandas()
    assert np.array_equal(table["upper_limit"], limit) and np.array_equal(
        table["distance_modulus_limit"].isna(), ~limit
    )
    # A fainter quasar is a farther one, so an upper limit on the flux is a lower one on the distance.
    assert np.all(table["distance_modulus_limit"][limit] < table["distance_modulus"][limit])
    assert f"{limit.sum()} only limits" in repr(diagram)
    lines = {line.get_label(): line for line in fc.plots.hubble_diagram(diagram).axes[0].lines}
    assert lines[f"{limit.sum()} limits"].get_ydata() == pytest.approx(table["distance_modulus_limit"][limit])


def test_the_systematic_range_spans_the_explanations_and_is_shown(mock_expansion, monkeypatch):
    quasars, calls = fc.simulate.quasars(1000, beta_z=0.8, seed=1), []
    rival_fits = calibration_module.rival_fits
    monkeypatch.setattr(calibration_module, "rival_fits", lambda *args: calls.append(1) or rival_fits(*args))
    fit = fc.calibrate(quasars, mock_expansion, seed=1)
    assert fit.valid and fit.notes and len(fit.hubble_diagram(quasars)) and not calls

    lowest, highest = fit.systematic("gamma")
    drifting, scattered = (
        fc.calibrate(quasars, mock_expansion, seed=1, **each)
        for each in ({"evolve": ["beta"]}, {"covariate_scatter": True})
    )
    assert (lowest, highest) == pytest.approx((drifting["gamma"].mean, scattered["gamma"].mean), abs=0.01)
    assert json.loads(json.dumps(fit.summary()))["systematic"]["gamma"] == [lowest, highest]
    assert f"gamma is {lowest:.3f} to {highest:.3f}" in repr(fit)
    assert f"systematic range & ${lowest:.3f}$ to ${highest:.3f}$" in fit.to_latex()
    assert len(calls) == 1
    assert drifting.systematic("gamma") == pytest.approx((lowest, highest), abs=0.01)
    assert drifting.systematic("beta_z")[0] == 0
    with pytest.raises(fc.InputError, match="has gamma, beta, delta"):
        fit.systematic("slope")


@pytest.mark.parametrize("form", [{}, {"scatter": "student"}, {"errors": "propagated"}, {"flux_limit": -34.0}])
def test_with_no_trend_the_range_is_there_but_is_not_shown(form, mock_expansion):
    fit = fc.calibrate(fc.simulate.quasars(400, seed=1), mock_expansion, effective_size=500, seed=1, **form)
    lowest, highest = fit.systematic("gamma")
    assert lowest <= fit["gamma"].mean <= highest and 0 < highest - lowest < 4 * fit["gamma"].std
    assert "systematic" not in repr(fit) + fit.to_latex() and not fit.summary()["systematic"]


def test_repeats_marginalise_the_same_trend_and_do_not_resume_one_of_a_single_shape(mock_supernovae, tmp_path):
    quasars = trending("hump", 600)
    expansion = fc.reconstruct(mock_supernovae, seed=1)
    rows = fc.repeat_calibration(quasars, expansion, scheme="jackknife", repeats=2, omega_m=True, seed=1).to_pandas()
    free, line = (
        fc.fit_cosmology(mock_supernovae, quasars[1:], seed=1, **options)["Omega_m0"].mean
        for options in ({}, LINE_ONLY)
    )
    assert abs(rows["Omega_m0"][0] - free) < 0.1 * abs(line - free)

    folder = shutil.copytree(FORMATS / "repeats-2", tmp_path / "run")
    with pytest.raises(fc.InputError, match=r"earlier fastcosmo \(format 2\)"):
        fc.repeat_calibration(quasars, expansion, repeats=8, omega_m=True, out=folder, seed=5)
    assert len(fc.Repeats.read(folder)) == 6


def test_a_diagram_too_narrow_to_fix_a_trend_is_refused_with_a_way_out():
    quasars = replace(fc.simulate.quasars(300, seed=1), z=np.linspace(1, 1.001, 300))
    calibration = fc.calibrate(quasars, fc.reconstruct(fc.simulate.supernovae(100, seed=1), seed=1), seed=1)
    with pytest.raises(fc.InputError, match="too close together to fix its trend"):
        fc.reconstruct(calibration.hubble_diagram(quasars), seed=1)
    assert fc.reconstruct(calibration.hubble_diagram(quasars, trend=False), seed=1).converged
