import pickle
import signal
import sys
import threading
import time

import numpy as np
import pytest
from naive_linmix import gibbs, mock
from scipy import stats

import fastcosmo as fc
from fastcosmo.inference.chains import autocorrelation_time
from fastcosmo.inference.linmix import _diagnose

LEVELS = [0.16, 0.5, 0.84]


def small(seed=1, n=40):
    return mock(np.random.default_rng(seed), n, x_err=0.2, y_err=0.2)


def test_quasar_luminosities(lusso):
    centimetres = fc.Cosmology(H0=70, Omega_m0=0.3).luminosity_distance(lusso.z) * 3.0856775814913673e24
    area = np.log10(4 * np.pi * centimetres**2)
    fit = fc.linmix(lusso.log_fuv + area - 30, lusso.log_fx + area - 26, lusso.log_fuv_err, lusso.log_fx_err, seed=1)
    for name, mean, std in ("slope", 0.667, 0.007), ("intercept", 0.260, 0.006), ("scatter", 0.230, 0.004):
        assert (fit[name].mean, fit[name].std) == pytest.approx((mean, std), abs=0.002)
    assert fit.converged and fit.effective_size >= 10_000 and max(fit.r_hat.values()) < 1.01


@pytest.mark.parametrize(("correlation", "censored", "components"), [(0.5, 0.0, 3), (-0.6, 0.3, 2)])
def test_agrees_with_the_plain_sampler(correlation, censored, components):
    rng = np.random.default_rng(3)
    data = mock(rng, 60, x_err=0.4, y_err=0.8, correlation=correlation, scatter=1.4)
    limit = np.quantile(data["y"], censored)
    data |= {"y": np.maximum(data["y"], limit), "upper_limit": data["y"] < limit, "components": components}
    reference = gibbs(rng, 30_000 if censored else 14_000, **data)[500:]
    fit = fc.linmix(**data, seed=1, effective_size=20_000)
    # With this many independent samples, the reference's quantiles are good to 0.04 of a standard deviation.
    assert len(reference) / autocorrelation_time(reference[:, None]) > 1500
    miss = (np.quantile(fit.samples, LEVELS, axis=0) - np.quantile(reference, LEVELS, axis=0)) / reference.std(axis=0)
    assert np.abs(miss).max() < 0.13


def test_with_eight_noisy_points_the_cap_on_the_spread_of_the_means_widens_the_slope():
    data = mock(np.random.default_rng(3), 8, x_err=1.0, y_err=0.3)
    fit = fc.linmix(**data, seed=1, effective_size=20_000)
    capped, uncapped = (gibbs(np.random.default_rng(1), 15_000, **data, cap=cap)[500:, 1] for cap in (1.5, np.inf))
    width, reference, narrow = (np.ptp(np.quantile(each, LEVELS)) for each in (fit.column("slope"), capped, uncapped))
    assert width == pytest.approx(reference, rel=0.08) and narrow < 0.85 * width


def test_notes_say_when_the_slope_is_barely_bounded():
    clean = fc.linmix(**small(), seed=1, effective_size=500)
    assert clean.valid and clean.notes == []
    noisy = fc.linmix(**mock(np.random.default_rng(1), 60, x_err=2.0, y_err=0.3), seed=1, effective_size=300)
    assert noisy.valid and "long tails" in noisy.notes[-1] and "long tails" in repr(noisy)


def test_without_errors_it_is_the_closed_form():
    rng, n = np.random.default_rng(4), 12
    x = np.round(rng.normal(100, 2, n))  # With ties.
    y = 3 - 0.5 * x + rng.normal(0, 0.7, n)
    fit = fc.linmix(x, y, 0, 0, seed=1, effective_size=40_000)
    line, (squares,), *_ = np.polyfit(x, y, 1, full=True)
    slope = stats.t(n - 4, line[0], np.sqrt(squares / (n - 4) / (n * x.var())))
    variance = stats.invgamma((n - 4) / 2, scale=squares / 2)
    assert slope.cdf(np.quantile(fit.column("slope"), LEVELS)) == pytest.approx(LEVELS, abs=0.01)
    assert variance.cdf(np.quantile(fit.column("scatter") ** 2, LEVELS)) == pytest.approx(LEVELS, abs=0.01)


def test_where_errors_swamp_the_scatter_it_matches_quadrature():
    rng, n = np.random.default_rng(5), 80
    x, y_err = rng.normal(size=n), rng.uniform(0.2, 2, n)
    y = 1 + 2 * x + y_err * rng.normal(size=n)
    scatter, design, density = np.linspace(0, 1.5, 1500), np.column_stack([np.ones(n), x]), []
    for sigma in scatter:
        weights = 1 / (sigma**2 + y_err**2)
        normal, pull = design.T @ (weights[:, None] * design), design.T @ (weights * y)
        chi2 = weights @ y**2 - pull @ np.linalg.solve(normal, pull)
        density.append(sigma * np.exp(-0.5 * (chi2 - np.log(weights).sum() + np.linalg.slogdet(normal)[1])))
    found = np.quantile(fc.linmix(x, y, 0, y_err, seed=1).column("scatter"), LEVELS)
    assert np.interp(found, scatter, np.cumsum(density) / np.sum(density)) == pytest.approx(LEVELS, abs=0.02)


@pytest.mark.parametrize("y_err", [0.2, 0.0])
def test_upper_limits_give_the_true_slope(y_err):
    data = mock(np.random.default_rng(6), 800, x_err=0.2, y_err=y_err)
    limited = data["y"] < 1.0
    data["y"] = np.maximum(data["y"], 1.0)
    fit = fc.linmix(**data, upper_limit=limited, seed=1, effective_size=500)
    for name, truth in ("intercept", 1.0), ("slope", 0.7), ("scatter", 0.4):
        assert abs(fit[name].mean - truth) < 3 * fit[name].std < 0.15
    assert fit.upper_limits == limited.sum() > 250
    assert fc.linmix(**data, seed=1, effective_size=500)["slope"].mean < 0.5  # Taken as detections, they flatten it.


def test_intervals_cover_the_truth():
    rng, pulls = np.random.default_rng(7), []
    for seed in range(40):
        slope, correlation = rng.uniform(-2, 2), rng.uniform(-0.8, 0.8)
        data = mock(rng, 100, x_err=0.3, y_err=0.2, correlation=correlation, slope=slope, scatter=0.8)
        fit = fc.linmix(**data, seed=seed, chains=2, effective_size=200)
        pulls.append((fit["slope"].mean - slope) / fit["slope"].std)
    assert abs(np.mean(pulls)) < 0.5 and 0.7 < np.std(pulls) < 1.3


def test_units_and_origin_do_not_matter():
    data = small()
    plain = fc.linmix(**data, seed=1)
    scaled = fc.linmix(1e44 * (data["x"] + 50), 1e-9 * data["y"], 1e44 * data["x_err"], 1e-9 * data["y_err"], seed=1)
    assert scaled["slope"].median * 1e53 == pytest.approx(plain["slope"].median, abs=0.06 * plain["slope"].std)
    assert scaled["scatter"].median * 1e9 == pytest.approx(plain["scatter"].median, abs=0.06 * plain["scatter"].std)


def test_the_seed_fixes_the_result_for_any_threads(set_threads):
    fits = []
    for threads, seed in (1, 1), (3, 1), (3, 2):
        set_threads(threads)
        fits.append(fc.linmix(**small(), seed=seed, effective_size=500).samples)
    assert np.array_equal(fits[0], fits[1]) and not np.array_equal(fits[0][:9], fits[2][:9])


def test_saves_and_pickles_whole(tmp_path):
    fit = fc.linmix(**small(), effective_size=500, simulated=True)
    fit.save(tmp_path / "fit")
    for copy in fc.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit)):
        assert copy.summary() == fit.summary() and copy.provenance == fit.provenance
    assert "simulated" in repr(fit) and "R̂" in repr(fit)
    assert np.array_equal(fc.linmix(**small(), effective_size=500, seed=fit.provenance.seed).samples, fit.samples)


def test_the_iteration_limit_is_reported():
    with pytest.warns(fc.ConvergenceWarning, match="after 50 sweeps"):
        fit = fc.linmix(**small(), seed=1, max_steps=50)
    assert not fit.valid and fit.steps == 50 and "NOT CONVERGED" in repr(fit)


def test_r_hat_sees_a_chain_that_is_shifted_or_wider():
    trace = np.random.default_rng(1).normal(size=(4, 2000, 3))
    trace[0, :, 1] += 1
    trace[0, :, 2] *= 3
    r_hat, _ = _diagnose(trace)
    assert r_hat[0] < 1.005 and r_hat[1:].min() > 1.05


def test_awkward_samples_get_an_answer_or_an_error():
    data = small(n=60)
    half = np.arange(60) % 2
    tied = fc.linmix(np.round(data["x"]).astype(int), data["y"], 0.3, 0.2 * (1 - half), seed=1, effective_size=500)
    assert abs(tied["slope"].mean - 0.7) < 0.2
    some_exact = fc.linmix(data["x"], data["y"], 0.3 * half, 0.2 * (1 - half), seed=1, effective_size=500)
    assert abs(some_exact["slope"].mean - 0.7) < 0.2
    with pytest.raises(fc.InputError, match="collapses on tied x"):
        fc.linmix(np.round(data["x"]), data["y"], 0.3 * half, 0.2, seed=1)
    locked = fc.linmix(**data | {"xy_cov": data["x_err"] * data["y_err"]}, seed=1, effective_size=500)
    assert abs(locked["slope"].mean - 0.7) < 0.2
    five = fc.linmix(data["x"][::12], data["y"][::12], 0.01, 0.01, seed=1, effective_size=500)
    assert np.isfinite(five.samples).all() and "few points" in repr(five)
    data["y"][0], data["y_err"][0] = -30, 0
    far_limit = fc.linmix(**data, upper_limit=np.arange(60) == 0, seed=1, effective_size=500)
    assert far_limit["scatter"].median > 3


X = np.arange(8.0)
Y = np.array([0.1, 1.3, 1.8, 3.4, 3.9, 5.2, 5.7, 7.1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": X[:4], "y": Y[:4]}, "needs 5 points .* has 4"),
        ({"x": [], "y": []}, "has 0"),
        ({"upper_limit": X > 2}, "has 3"),
        ({"upper_limit": np.arange(8)}, r"upper_limit\[2\] = 2"),
        ({"x": np.ones(8), "x_err": 0.1}, "x = 1, which leaves the slope"),
        ({"y": 2 * X + 1}, "exactly on a line"),
        ({"y": np.ones(8)}, "exactly on a line"),
        ({"y": Y[:7]}, r"y has shape \(7,\)"),
        ({"x": np.ones((2, 4))}, "one-dimensional"),
        ({"y": np.where(X == 3, np.nan, Y)}, r"y\[3\] = nan"),
        ({"y": Y * 1e200}, "too large"),
        ({"x_err": -0.1}, "x_err = -0.1 is negative"),
        ({"x_err": 0.1, "y_err": 0.1, "xy_cov": 0.5}, "not a correlation"),
        ({"components": 17}, "limit of 16"),
        ({"chains": 1}, "minimum of 2"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(fc.InputError, match=message):
        fc.linmix(**{"x": X, "y": Y} | change, seed=1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_it():
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    data = small(n=200_000)  # The first thousand sweeps would take most of a minute.
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    previous, start = signal.signal(signal.SIGINT, signal.default_int_handler), time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            fc.linmix(**data, seed=1)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - start < 10
