"""Mocks, judged by least squares and distances written out here, which share no code with the simulator or the fits."""

import dataclasses

import numpy as np
import pytest
from repeat_inputs import inputs
from scipy import integrate, optimize, stats

import fastcosmo as fc
from fastcosmo.studies.repeat.analysis import Analysis

LIGHT = 299_792.458


def rate(z, omega_m):
    return np.sqrt(omega_m * (1 + z) ** 3 + 1 - omega_m)


def comoving(z, omega_m):
    """D_M·H0 in km/s."""
    grid = np.linspace(0, z.max(), 4001)
    return LIGHT * np.interp(z, grid, integrate.cumulative_simpson(1 / rate(grid, omega_m), x=grid, initial=0))


def log_distance(z, omega_m):
    return np.log10((1 + z) * comoving(z, omega_m))


def omega_m_by_least_squares(*probes):
    """The best Ωm and its error, with a free offset or scale for each probe."""

    def chi2(probe, omega_m):
        z, weights = probe.z, np.linalg.inv(probe.covariance)
        if isinstance(probe, fc.Supernovae):
            data, free = probe.magnitude - 5 * log_distance(z, omega_m), np.ones(len(z))
        elif isinstance(probe, fc.Chronometers):
            data, free = probe.H, rate(z, omega_m)
        else:
            across, along = comoving(z, omega_m), LIGHT / rate(z, omega_m)
            kinds = [probe.quantity == "DM", probe.quantity == "DH"]
            data, free = probe.value, np.select(kinds, [across, along], np.cbrt(z * across**2 * along))
        residual = data - free * (free @ weights @ data) / (free @ weights @ free)
        return residual @ weights @ residual

    def total(omega_m):
        return sum(chi2(probe, omega_m) for probe in probes)

    best = optimize.minimize_scalar(total, bounds=(0.05, 0.9), options={"xatol": 1e-6}).x
    return best, 0.01 / np.sqrt((total(best - 0.01) + total(best + 0.01)) / 2 - total(best))


@pytest.fixture
def samples(monkeypatch):
    """The mocks' data, which are then not fitted."""
    seen = []

    def keep(analysis, sample, seed, truth):
        seen.append(sample)
        return np.zeros(len(analysis.columns(ranked=True)))

    monkeypatch.setattr(Analysis, "row", keep)
    return seen


def at_distance(candles, omega_m):
    """The quasars' two log luminosities, up to a constant."""
    twice = 2 * log_distance(candles.z, omega_m)
    return candles.log_fuv + twice, candles.log_fx + twice


@pytest.mark.parametrize("kinds", [("supernovae",), ("bao", "chronometers")])
def test_omega_m_scatters_as_least_squares_on_the_calibrators_says(kinds):
    universe, count = fc.Cosmology(H0=70, Omega_m0=0.4), 60
    probes = [getattr(fc.simulate, kind)(cosmology=universe, seed=3) for kind in kinds]
    best, error = omega_m_by_least_squares(*probes)
    # So few bursts add next to nothing. The mean of the process is not the truth.
    bursts = fc.simulate.bursts(60, cosmology=universe, seed=1)
    table = fc.repeat_calibration(bursts, probes, "mocks", count, omega_m=True, draws=100, Omega_m0=0.35, seed=1)
    entry = table.summary()["parameters"]["Omega_m0"]
    assert entry["truth"] == pytest.approx(best, abs=0.01 * error)
    assert entry["mean_error"] == pytest.approx(error, rel=0.05)
    assert entry["mean"] == pytest.approx(best, abs=3.5 * error / np.sqrt(count))
    assert entry["spread"] == pytest.approx(error, rel=3.5 / np.sqrt(2 * count))
    for name in "Omega_m0", "gamma":
        below = stats.norm.cdf((table.truth[name] - table[name]) / table[f"{name}_err"])
        assert np.nanmax(np.abs(table[f"{name}_rank"] - below)) < 0.08
        assert stats.kstest(table[f"{name}_rank"], "uniform", nan_policy="omit").pvalue > 1e-3


def test_probes_that_share_a_scale_are_drawn_with_one(samples):
    z = np.linspace(0.1, 2, 30).reshape(15, 2).T
    clocks = [fc.Chronometers(z=z[k], H=(70 + 0.3 * k) * rate(z[k], 0.3), covariance=0.09 * np.eye(15)) for k in (0, 1)]
    fc.repeat_calibration(inputs()[0], clocks, "mocks", 30, draws=100, seed=1)
    whitened = np.array([np.concatenate([each.data for each in sample.expansion.calibrators]) for sample in samples])
    H0 = 0.3 * whitened.mean(axis=0) / rate(z.ravel(), 0.3)
    assert H0[:15].mean() == pytest.approx(H0[15:].mean(), abs=0.06)


def test_a_reconstruction_serves_as_its_probes_do():
    quasars, supernovae = inputs()
    expansion = fc.reconstruct(supernovae, draws=100, wa_spread=0.3, seed=5)
    one = fc.repeat_calibration(quasars, expansion, "mocks", 2, seed=5)
    other = fc.repeat_calibration(quasars, supernovae, "mocks", 2, draws=100, wa_spread=0.3, seed=5)
    assert one.to_pandas().equals(other.to_pandas())


def test_mock_fluxes_follow_the_relation_and_pass_the_limit(samples):
    supernovae, limit = inputs()[1], -31.4
    quasars = fc.simulate.quasars(600, flux_limit=limit, seed=2)
    quasars = dataclasses.replace(quasars, log_fuv_err=np.zeros(len(quasars)))
    options = {"flux_limit": limit, "limit_width": 0, "omega_m": True}
    truth = fc.repeat_calibration(quasars, supernovae, "mocks", 20, draws=100, seed=1, **options).truth
    levels = []
    for candles in (sample.candles for sample in samples):
        ultraviolet, x_ray = at_distance(candles, truth["Omega_m0"])
        scatter = np.hypot(truth["delta"], candles.log_fx_err)
        pulls = (x_ray - truth["gamma"] * ultraviolet - truth["beta"]) / scatter
        lowest = pulls - (candles.log_fx - limit) / scatter
        levels.append(stats.norm.sf(pulls) / stats.norm.sf(lowest))
        assert candles.log_fx.min() >= limit
        assert np.mean(lowest > -1) > 0.2  # The limit matters.
    assert stats.kstest(np.concatenate(levels), "uniform").pvalue > 1e-3


def test_mock_covariates_scatter_about_true_ones_and_vary_as_the_real_ones_do(samples):
    quasars = fc.simulate.quasars(1500, delta_x=0.25, delta=0.15, seed=2)
    options = {"covariate_scatter": True, "omega_m": True}
    truth = fc.repeat_calibration(quasars, inputs()[1], "mocks", 20, draws=100, seed=1, **options).truth
    assert truth["delta_x"] > 0.15
    measured = np.array([sample.candles.log_fuv for sample in samples])
    expected = truth["delta_x"] ** 2 + np.mean(quasars.log_fuv_err**2)
    assert measured.var(axis=0, ddof=1).mean() == pytest.approx(expected, rel=0.04)

    def spread(candles):
        log_z, values = np.log(candles.z), at_distance(candles, truth["Omega_m0"])[0]
        return np.std(values - np.polyval(np.polyfit(log_z, values, 3), log_z))

    assert np.mean([spread(sample.candles) for sample in samples]) == pytest.approx(spread(quasars), rel=0.02)
