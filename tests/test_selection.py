"""Flux limits and scatter in the covariate: found where they are, and not invented where they are not."""

import dataclasses

import mock_candles
import numpy as np
import pytest

import fastcosmo as fc

QUICK = {"effective_size": 1000, "seed": 1}


def mock(truth):
    return dataclasses.replace(truth, rows=1200).candles(np.random.default_rng(1))


@pytest.mark.parametrize(
    ("truth", "form"),
    [
        (mock_candles.Truth(limit=-31.6, width=0.2), {"flux_limit": "fit"}),
        (mock_candles.Truth(limit=-31.6, width=0.2), {"flux_limit": -31.6}),
        (mock_candles.Truth(limit=-31.6), {"flux_limit": -31.6, "limit_width": 0}),
        (mock_candles.Truth(limit=-31.6), {"flux_limit": "fit", "limit_width": 0}),
        (mock_candles.UV_SCATTER, {"covariate_scatter": True}),
    ],
)
def test_the_truth_is_found_and_the_distances_are_corrected(truth, form, mock_expansion):
    quasars = mock(truth)
    fit = fc.calibrate(quasars, mock_expansion, **form, **QUICK)
    values = vars(truth) | {"limit_width": truth.width}
    assert fit.valid and not any("show no" in note for note in fit.notes)
    assert all(abs(fit[name].mean - values[name]) < 3.5 * fit[name].std for name in fit.names)

    def slope_in_sigmas(diagram):
        errors = diagram.log_distance - mock_expansion.log_distance(quasars.z).mean(axis=0)
        (slope, _), covariance = np.polyfit(np.log1p(diagram.z), errors, 1, w=1 / diagram.log_distance_err, cov=True)
        return abs(slope) / covariance[0, 0] ** 0.5

    diagram, plain = fit.hubble_diagram(quasars), fc.calibrate(quasars, mock_expansion, **QUICK)
    assert "beta_z" in diagram.relation.names and np.linalg.eigvalsh(diagram.covariance).min() > 0
    assert slope_in_sigmas(diagram) < 3 < slope_in_sigmas(plain.hubble_diagram(quasars, trend=False))
    assert "residuals trend with redshift" in repr(plain)
    assert set(fit.names) < set(fc.fit_cosmology(diagram, effective_size=200, seed=1).names)


@pytest.mark.parametrize("form", [{"flux_limit": "fit"}, {"covariate_scatter": True, "evolve": ["beta"]}])
def test_emcee_agrees(form, mock_expansion):
    quasars = fc.simulate.quasars(200, seed=3, flux_limit=-31.4, limit_width=0.2)
    quick = fc.calibrate(quasars, mock_expansion, seed=1, **form)
    slow = fc.calibrate(quasars, mock_expansion, method="emcee", effective_size=3000, seed=1, **form)
    for name in quick.names:
        width = slow[name].upper - slow[name].lower
        assert np.allclose(quick.quantiles(name), slow.quantiles(name), rtol=0, atol=0.07 * width)


@pytest.mark.parametrize("form", [{"flux_limit": "fit"}, {"covariate_scatter": True}])
def test_a_term_that_is_not_there_is_not_invented(form, mock_quasars, mock_expansion, mock_calibration):
    fit = fc.calibrate(mock_quasars, mock_expansion, **form, **QUICK)
    assert fit.valid and any(note.startswith("the data show no") for note in fit.notes)
    assert abs(fit["gamma"].mean - mock_calibration["gamma"].mean) < fit["gamma"].std
    assert mock_calibration.notes == []


def test_a_known_limit_that_leaves_a_trend_does_not_pass_it_on(mock_expansion):
    quasars = mock(mock_candles.DRIFT)
    fit = fc.calibrate(quasars, mock_expansion, flux_limit=-34, limit_width=0, **QUICK)
    diagram = fit.hubble_diagram(quasars)
    assert "residuals trend with redshift" in repr(fit) and "beta_z" in diagram.relation.names
    assert "beta_z" in fc.fit_cosmology(diagram, effective_size=200, seed=1)


def test_a_limit_on_a_small_sample_does_not_run_away(mock_expansion):
    bursts = fc.datasets.a118()[:18]
    fit = fc.calibrate(bursts, mock_expansion, flux_limit="fit", extrapolate=True, **QUICK)
    assert fit.converged and 0 < fit["gamma"].mean < 4 and "the data show no flux limit" in repr(fit)
    assert "the data show no flux limit" in repr(fc.fit_cosmology(fit.hubble_diagram(bursts), **QUICK))


@pytest.mark.parametrize("width", [0.0, 0.01, 0.3])
def test_residuals_under_a_severe_limit_are_still_a_unit_gaussian(width):
    quasars = mock_candles.Truth(limit=-31.3, width=width, rows=1200).candles(np.random.default_rng(3))
    distances = mock_candles.log_distance(quasars.z)[None]
    tests = fc.residual_tests(fc.calibrate(quasars, distances, flux_limit=-31.3, limit_width=width, **QUICK))
    assert not tests.heavy_tails and tests.ks_p > 0.01 and tests.sd == pytest.approx(1, abs=0.05)


def test_degenerate_terms_are_named(mock_expansion):
    fit = fc.calibrate(mock(mock_candles.DRIFT), mock_expansion, evolve=["beta"], covariate_scatter=True, **QUICK)
    assert fit.converged and "degenerate: drift, scatter in the covariate" in fit.notes[-1]


def test_each_objects_own_limit_follows_it_into_any_diagram(mock_expansion, tmp_path):
    limits = np.random.default_rng(9).uniform(-32, -31.2, 800)
    limited = fc.simulate.quasars(800, seed=1, flux_limit=limits)
    quasars = dataclasses.replace(limited, extra={})
    assert (quasars.y > limits).all()
    fc.calibrate(quasars, mock_expansion, flux_limit=limits, limit_width=0, **QUICK).save(tmp_path / "fit")
    fit = fc.load(tmp_path / "fit")
    assert fit.n_excluded and abs(fit["gamma"].mean - 0.65) < 3 * fit["gamma"].std
    assert np.array_equal(fit.hubble_diagram(quasars[::-3]).candles.extra["flux_limit"], limits[::-3])
    named = dataclasses.replace(quasars, extra={"depth": limits})
    assert np.array_equal(
        fc.calibrate(named, mock_expansion, flux_limit="depth", limit_width=0, **QUICK).mean, fit.mean
    )
    with pytest.raises(fc.InputError, match="no known flux limit"):
        fit.hubble_diagram(fc.simulate.quasars(50, seed=2))


def test_bad_options_are_named(mock_quasars, mock_expansion):
    row = np.argmax(mock_quasars.y < -32)
    assert (mock_quasars.z[:row] > 2.26).any()  # So that a row among the kept ones would have another number.
    for options, message in [
        ({"flux_limit": -32, "limit_width": 0}, rf"row {row} .* below its hard flux limit of -32"),
        ({"flux_limit": 1e-32}, "not a log10"),
        ({"flux_limit": [-32, -31]}, r"shape \(2,\)"),
        ({"flux_limit": "depth"}, "depth"),
        ({"flux_limit": True}, "flux_limit"),
        ({"flux_limit": "fit", "limit_width": -1}, "limit_width = -1"),
        ({"limit_width": 0.1}, "needs a flux_limit"),
        ({"flux_limit": "fit", "scatter": "student"}, "Gaussian scatter only"),
        ({"covariate_scatter": True, "errors": "propagated"}, "needs the latent form"),
        ({"covariate_scatter": 0.2}, "not True or False"),
    ]:
        with pytest.raises(fc.InputError, match=message):
            fc.calibrate(mock_quasars, mock_expansion, **options)
