"""H0 from megamasers, against the reference values and the slow fits of naive_masers."""

import json
import logging
import math
import pickle
import re
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import coverage_masers
import matplotlib
import naive_masers as naive
import numpy as np
import pytest
from scipy import optimize, special

import fastcosmo as fc
from fastcosmo.cli import maser_paper
from fastcosmo.cli.main import main
from fastcosmo.kernels.masers import _masers
from fastcosmo.kernels.models._cosmology import arc_at, least_chi2
from fastcosmo.masers import feldman_cousins, quadrature
from fastcosmo.masers.hosts import hosts_of, mock_distances
from fastcosmo.masers.tension import REFERENCES, Measurement

SIX = fc.datasets.megamasers()
NEARBY = {"distance": 3.0, "distance_err_plus": 0.1, "distance_err_minus": 0.1, "velocity": 300.0}


def galaxies(seed, count, h0=70.0, nearest=400, farthest=60_000, error=0.1):
    rng = np.random.default_rng(seed)
    velocity = np.exp(rng.uniform(np.log(nearest), np.log(farthest), count))
    distance = naive.distance(velocity, h0, 0.315)
    plus, minus = error * distance * rng.uniform(0.7, 1.3, (2, count))
    measured = distance + rng.normal(size=count) * (plus + minus) / 2
    names = [f"G{i}" for i in range(count)]
    return fc.Masers(names, measured, plus, minus, np.abs(rng.normal(velocity, 250)), np.ones(count), simulated=True)


def numbers_in(text):
    return [float(each) for each in re.findall(r"\d+\.\d+", text)]


@pytest.fixture(scope="module")
def paper():
    return maser_paper.paper(1, False)


def hubble_distance(velocity, matter):
    curve = _masers.hubble_distance(velocity, matter)
    return [curve[name] for name in ("distance", "slope", "bend", "response")]


def test_distance_and_its_derivatives():
    rng = np.random.default_rng(0)
    for matter in [0, 1, 100, -5, *rng.uniform(-5, 100, 10), *rng.uniform(0, 1, 10)]:
        top = min(naive.C, 0.95 * naive.C * ((1 - 1 / matter) ** (1 / 3) - 1)) if matter < 0 else naive.C
        for velocity in np.geomspace(10, top, 9):
            distance, slope, bend, response = hubble_distance(velocity, float(matter))
            assert distance == pytest.approx(naive.distance(velocity, 1, matter), rel=1e-11)
            below, above = (np.array(hubble_distance(velocity + step, float(matter))) for step in (-0.5, 0.5))
            np.testing.assert_allclose((above - below)[:2], [slope, bend], rtol=1e-5, atol=1e-11)
            lower, higher = (naive.distance(velocity, 1, matter + step) for step in (-1e-4, 1e-4))
            assert response == pytest.approx(math.log(higher / lower) / 2e-4, rel=1e-4)
    expected = fc.Cosmology(H0=1, Omega_m0=0.315).angular_diameter_distance(0.03)
    assert hubble_distance(0.03 * naive.C, 0.315)[0] == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    ("options", "expected", "tolerance"),
    [
        ({"two_sided": False}, (73.348, 3.064, 2.880), 0.005),
        ({"Omega_m0": (0, 1), "two_sided": False}, (72.41, 4.20, 2.84), 0.02),
        ({"Omega_m0": (-5, 100), "two_sided": False}, (63.46, 13.27, 13.66), 0.1),
        ({}, (73.058, 3.005, 2.913), 0.005),
    ],
)
@pytest.mark.parametrize("grid", [None, [100.0, 90.0]])
def test_reference_profiles(options, expected, tolerance, grid):
    profile = fc.profile_h0(SIX, **options, grid=grid)
    interval = profile.interval()
    found = profile.best, interval.upper - profile.best, profile.best - interval.lower
    assert found == pytest.approx(expected, abs=tolerance) and profile.valid and profile.converged.all()
    assert profile.at_bound == (("Omega_m0",) if options.get("Omega_m0") == (0, 1) else ())
    matter = {(0, 1): 1, (-5, 100): 9.8, None: 0.315}[options.get("Omega_m0")]
    assert profile.best_fit["Omega_m0"] == pytest.approx(matter, abs=0.1)
    if "Omega_m0" not in options:
        assert profile.chi2_min == pytest.approx(2.711 if options else 2.785, abs=0.001)


def test_reference_posteriors(paper):
    fixed, free = (paper[0].results[f"masers_posterior{name}"] for name in ("", "_free_omega_m"))
    assert (fixed["H0"].mean, fixed["H0"].std) == pytest.approx((73.88, 2.98), abs=0.15)
    mean, (lower, upper) = free["H0"].mean, free.highest_density("H0")
    assert (mean, upper - mean, mean - lower) == pytest.approx((73.62, 2.73, 3.17), abs=0.2)
    assert min(fixed.effective_size, free.effective_size) >= 10_000 and fixed.converged and free.converged
    assert fixed.names == ("H0", "v1", "v2", "v3", "v4", "v5", "v6") and fixed.bounds["v6"] == (500, 20_000)


@pytest.mark.parametrize(
    ("method", "prior", "expected", "tolerance"),
    [
        ("quadrature", "invariant", (73.63, 3.00), 0.1),
        ("emcee", "invariant", (73.63, 3.00), 0.1),
        ("quadrature", "flat", (73.88, 2.98), 0.15),
    ],
)
def test_reference_posteriors_of_each_prior(method, prior, expected, tolerance):
    posterior = fc.sample_h0(SIX, two_sided=False, velocity_prior=prior, method=method, seed=1)
    assert (posterior["H0"].mean, posterior["H0"].std) == pytest.approx(expected, abs=tolerance)
    assert posterior.names == ("H0", "v1", "v2", "v3", "v4", "v5", "v6") and posterior.valid and not posterior.notes


@pytest.mark.parametrize(
    ("velocities", "expected", "published"),
    [
        ("groups", (72.82, 2.82, 2.64), 73.3),
        ("2M++", (71.44, 2.72, 2.55), 71.8),
        ("cf3", (71.52, 2.72, 2.55), 71.8),
        ("m2000", (76.77, 2.92, 2.74), 76.9),
    ],
)
def test_flow_corrected_velocities_bring_their_own_scatter(velocities, expected, published, tmp_path):
    fc.datasets.megamasers(velocities=velocities)[:].save(tmp_path / "masers")
    masers = fc.load(tmp_path / "masers")
    profile = fc.profile_h0(masers, two_sided=False)
    interval = profile.interval()
    found = profile.best, interval.upper - profile.best, profile.best - interval.lower
    assert found == pytest.approx(expected, abs=0.01) and profile.provenance.settings["sigma_pec"] == 150
    assert fc.sample_h0(masers, two_sided=False, seed=1)["H0"].median == pytest.approx(published, abs=0.4)
    assert fc.profile_h0(masers, sigma_pec=250).provenance.settings["sigma_pec"] == 250


@pytest.mark.parametrize("method", ["Nelder-Mead", "Powell", "CG", "BFGS", "Newton-CG", "L-BFGS-B"])
def test_scipys_six_minimisers_agree(method):
    profile = fc.profile_h0(SIX, grid=[65, 70.5, 73.5, 80])
    scales = np.array([200, 250, 250, 250, 250, 8])
    for h0, expected in zip(profile.grid, profile.chi2_min + profile.delta_chi2, strict=True):

        def terms(u, h0=h0):
            return naive.terms(SIX, SIX.velocity + scales * u, h0)

        options = {"jac": lambda u: (terms(u + 1e-4) - terms(u - 1e-4)) / 2e-4} if method == "Newton-CG" else {}
        if method == "Nelder-Mead":
            options = {"options": {"initial_simplex": np.eye(7, 6), "maxfev": 5000}}
        fit = optimize.minimize(lambda u: terms(u).sum(), np.zeros(6), method=method, **options)
        assert fit.fun == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("seed", "matter"), [(1, 0.315), (2, 0.0), (3, 100.0), (4, -0.9), (5, 1.0)])
def test_profiles_of_other_galaxies(seed, matter):
    masers, options = galaxies(seed, 1 + 2 * seed), {"sigma_pec": 60.0 * seed, "two_sided": bool(seed % 2)}
    profile = fc.profile_h0(masers, Omega_m0=matter, grid=[20, 60, 75, 300], **options)
    ends = profile.interval(0.95)
    points = [*profile.grid, profile.best, ends.lower, ends.upper]
    expected = np.array([naive.profiled(masers, h0, matter=matter, **options) for h0 in points])
    found = np.array([*profile.delta_chi2, 0, 3.8415, 3.8415])
    possible = np.isfinite(expected)  # At H0 = 300, a curve may never reach the edge of a distance's likelihood.
    np.testing.assert_allclose(expected[possible] - profile.chi2_min, found[possible], atol=2e-4)
    assert np.all(found[~possible] > 1e5)
    assert profile.nuisance["v1"][2] == pytest.approx(naive.galaxy_fit(masers, 0, 75, matter=matter, **options).x)
    assert "simulated" in repr(profile) and profile.summary()["simulated"]


def test_omega_m_stops_where_the_farthest_galaxy_is_out_of_reach():
    masers = galaxies(1, 8, nearest=25_000)
    assert fc.profile_h0(masers, Omega_m0=(-5, 100)).valid
    with pytest.raises(fc.InputError, match="never reaches"):
        fc.profile_h0(masers, Omega_m0=-5)


@pytest.mark.parametrize("two_sided", [False, True])
def test_profile_with_fitted_scatter(two_sided):
    profile = fc.profile_h0(SIX, sigma_pec="free", two_sided=two_sided, grid=[67.0, 78.0])
    assert profile.valid and profile.provenance.settings["sigma_pec"] == (0, 1000)
    scatter = naive.scatter_terms(SIX, but_best=True, two_sided=two_sided)
    expected = [naive.profiled(SIX, h0, scatter=scatter, two_sided=two_sided) for h0 in (67, 78, profile.best)]
    np.testing.assert_allclose(profile.chi2_min + np.append(profile.delta_chi2, 0), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("prior", "method"), [("invariant", "quadrature"), ("flat", "quadrature"), ("invariant", "emcee")]
)
def test_posterior_with_fitted_scatter(prior, method):
    options = {"sigma_pec": (0, 600), "two_sided": False, "velocity_prior": prior, "method": method}
    posterior = fc.sample_h0(SIX, **options, effective_size=3000, seed=1)
    # Distances are all but linear in the velocities, which makes their integrals Gaussian.
    h0, scatter = np.meshgrid(np.linspace(55, 95, 161), np.arange(2.5, 600, 5))
    model = naive.distance(SIX.velocity, 1, 0.315) / h0[..., None]
    slope = (naive.distance(SIX.velocity + 1, 1, 0.315) / h0[..., None]) - model
    variance = ((SIX.distance_err_plus + SIX.distance_err_minus) / 2) ** 2 + (slope * scatter[..., None]) ** 2
    scatter_terms = naive.scatter_terms(SIX, but_best=False, two_sided=False)
    logs = np.log(variance).sum(axis=-1) if prior == "flat" else scatter_terms(scatter)
    weights = np.exp(-(((model - SIX.distance) ** 2 / variance).sum(axis=-1) + logs) / 2)
    for name, values in ("H0", h0), ("sigma_pec", scatter):
        error = posterior[name].mean - np.average(values, weights=weights)
        assert abs(error) < (0.07 if method == "emcee" else 0.005) * posterior[name].std


@pytest.mark.parametrize("prior", ["invariant", "flat"])
def test_the_posterior_and_its_velocities_with_lopsided_errors(prior):
    masers = fc.Masers(["A", "B"], [30.0, 95.0], [6.0, 3.0], [1.5, 6.0], [2000.0, 7000.0], [1.0, 1.0])
    posterior = fc.sample_h0(masers, two_sided=True, velocity_prior=prior, effective_size=100_000, seed=1)
    h0, cost = np.linspace(55, 115, 61), naive.marginal if prior == "flat" else naive.profiled
    weights = np.exp([-cost(masers, each, two_sided=True) / 2 for each in h0])
    curves = [naive.velocity_likelihood(masers, 0, each, two_sided=True) for each in h0]
    means = {"H0": [h0, h0**2], "v1": [[np.average(v**n, weights=density) for v, density in curves] for n in (1, 2)]}
    for name, powers in means.items():
        mean, square = np.average(powers, weights=weights, axis=1)
        std, samples = math.sqrt(square - mean**2), posterior.column(name)
        for found in (posterior[name].mean, posterior[name].std), (samples.mean(), samples.std()):
            assert found == pytest.approx((mean, std), abs=0.012 * std)


@pytest.mark.parametrize("seed", range(6))
def test_the_grid_finds_a_narrow_correlated_posterior(seed):
    rng = np.random.default_rng(seed)
    size, correlation = 1 + seed % 3, rng.uniform(0, 0.99 if seed % 3 < 2 else 0.8)
    centre, std = rng.uniform(0.3, 0.7, size), 10 ** rng.uniform(-5, -1.5, size)
    covariance = np.outer(std, std) * (correlation + (1 - correlation) * np.eye(size))

    def cost(points):
        offsets = points - centre[:, None]
        return np.sum(offsets * np.linalg.solve(covariance, offsets), axis=0)

    found = quadrature.integrate(cost, np.array([np.zeros(size), np.ones(size)]), 20_000, rng)
    assert found.converged and np.all(np.abs(found.mean - centre) < 1e-3 * std)
    np.testing.assert_allclose(found.covariance, covariance, rtol=1e-3)
    np.testing.assert_allclose(found.samples.std(axis=0), std, rtol=0.02)


def test_a_grid_that_cannot_resolve_the_posterior_says_so():
    box, rng = np.array([[0.0, 0.0], [1.0, 1.0]]), np.random.default_rng(1)
    with pytest.warns(fc.ConvergenceWarning, match="has not resolved"):
        found = quadrature.integrate(lambda p: ((p[1] - p[0] ** 2) / 1e-6) ** 2, box, 100, rng)
    assert not found.converged


@pytest.mark.parametrize("options", [{}, {"sigma_pec": "free"}])
def test_hundreds_of_nearby_galaxies_do_not_tilt_h0(options):
    masers = coverage_masers.mock_nearby(np.random.default_rng(1))
    best, unfitted = fc.profile_h0(masers, **options).best, fc.profile_h0(masers).best
    invariant, flat = (fc.sample_h0(masers, velocity_prior=each, **options)["H0"] for each in ("invariant", "flat"))
    assert (invariant.mean, best) == pytest.approx((unfitted, unfitted), abs=0.1 * invariant.std)
    assert invariant.std == pytest.approx(0.43, abs=0.03) and flat.mean - best > 2 * flat.std


@pytest.mark.parametrize("row", coverage_masers.ROWS)
def test_default_intervals_cover(row):
    mocks = 40 if "00 " in row else 300
    for shares in coverage_masers.ROWS[row](mocks).values():
        for share, cl in zip(shares, coverage_masers.LEVELS, strict=True):
            sigma = math.sqrt(cl * (1 - cl) / mocks)
            assert -3 * sigma < share - cl < 3 * sigma + (0.07 if row == "The six masers, σ_pec free" else 0)


@pytest.mark.parametrize("count", [3, 30])
def test_the_velocity_prior_follows_other_galaxies(count):
    masers = galaxies(2, count, nearest=25_000, error=0.03)
    masers = replace(masers, **{name: np.r_[value, getattr(masers, name)[1:]] for name, value in NEARBY.items()})
    posterior = fc.sample_h0(masers, two_sided=False, effective_size=300, seed=1)
    profile = fc.profile_h0(masers, two_sided=False)
    assert abs(posterior["H0"].mean - profile.best) < 0.2 * posterior["H0"].std and not posterior.notes
    assert posterior.names == ("H0",) if count == 30 else posterior["v1"].mean == pytest.approx(210, abs=10)


@pytest.mark.parametrize("method", ["quadrature", "emcee"])
def test_a_seed_repeats_the_samples_and_a_tight_prior_is_noted(tmp_path, method):
    first, second = (fc.sample_h0(SIX[:2], H0=(68, 200), method=method, effective_size=100, seed=3) for _ in range(2))
    np.testing.assert_array_equal(first.samples, second.samples)
    first.save(tmp_path / "p")
    assert "H0 = 68 cuts" in repr(fc.load(tmp_path / "p"))


@pytest.mark.parametrize(
    "options", [{}, {"two_sided": False, "sigma_pec": 100.0}, {"Omega_m0": (0, 1)}, {"sigma_pec": "free"}]
)
def test_mocks_ratios_match_slow_fits(options, monkeypatch, set_threads):
    drawn, draw = [], feldman_cousins._draw
    monkeypatch.setattr(feldman_cousins, "_draw", lambda *args: drawn.append(draw(*args)) or drawn[-1])
    set_threads(1)
    belt = fc.feldman_cousins_h0(SIX, grid=[68, 80], mocks=40, seed=1, **options)
    if options.get("sigma_pec") == "free":
        options = {"scatter": naive.scatter_terms(SIX, but_best=True)}
    skew = np.log(SIX.distance_err_plus / SIX.distance_err_minus) * options.get("two_sided", True)
    for velocity, distance, width in list(zip(*(each.T for each in drawn[0]), strict=True))[:2]:
        plus, minus = width * special.exprel([skew, -skew])
        errors = {"distance_err_plus": plus, "distance_err_minus": minus}
        mock = SimpleNamespace(velocity=velocity, velocity_err=SIX.velocity_err, distance=distance, **errors)
        expected = naive.likelihood_ratio(mock, 68, **options)
        assert np.abs(belt.statistics[0] - expected).min() < 1e-5


def test_mocks_with_both_nuisances_free_match_the_general_engine(monkeypatch):
    options = {"Omega_m0": "free", "sigma_pec": "free", "grid": [68, 80], "mocks": 100, "seed": 1}
    fast = fc.feldman_cousins_h0(SIX, **options)
    monkeypatch.setattr(feldman_cousins, "_fit_side_by_side", lambda *args: args[-1].fill(np.nan))
    np.testing.assert_allclose(fast.statistics, fc.feldman_cousins_h0(SIX, **options).statistics, atol=2e-4)


def test_two_sided_mocks_follow_the_two_sided_likelihood():
    lopsided = fc.Masers(["G"], [100.0], [8.0], [2.0], [7000.0], [1.0])
    belt = fc.feldman_cousins_h0(lopsided, sigma_pec=0, two_sided=True, grid=[60, 70], mocks=20_000, seed=1)
    np.testing.assert_allclose(belt.wilks_coverage(0.9), 0.9, atol=0.007)
    model = feldman_cousins.MaserModel(lopsided, 0.315, 0.0, True)
    _, distances, widths = feldman_cousins._draw(model, np.array([65, 0.315, 0]), 20_000, np.random.default_rng(1))
    edge = 100 - 8 * 2 / (8 - 2)
    logs = np.log((distances - edge) / (naive.distance(7000, 65, 0.315) - edge))
    assert (logs.mean(), logs.std()) == pytest.approx((0, math.log(4)), abs=0.03)
    np.testing.assert_allclose(widths, math.log(4) * (distances - edge))


def test_the_belt_does_not_depend_on_threads(set_threads):
    belts = []
    for threads in 1, 3:
        set_threads(threads)
        belts.append(fc.feldman_cousins_h0(SIX, grid=[70, 73, 77], mocks=12_000, seed=4))
    np.testing.assert_array_equal(belts[0].statistics, belts[1].statistics)


def test_belts_cover_the_truth():
    rng, trials, covered = np.random.default_rng(11), 300, np.zeros(2)
    for trial in range(trials):
        mock = coverage_masers.mock_six(rng)
        belt = fc.feldman_cousins_h0(mock, grid=np.linspace(55, 95, 5), mocks=1000, seed=trial)
        covered += [each.lower <= 73 <= each.upper for each in map(belt.interval, (0.6827, 0.95))]
    for count, cl in zip(covered, (0.6827, 0.95), strict=True):
        assert abs(count / trials - cl) < 3 * math.sqrt(cl * (1 - cl) / trials)


def test_leave_one_out():
    result = pickle.loads(pickle.dumps(fc.leave_one_out_h0(SIX, two_sided=True)))
    expected = optimize.minimize_scalar(lambda h0: naive.profiled(SIX[1:], h0, two_sided=True), bracket=(70, 75)).x
    assert result["UGC 3789"].best == pytest.approx(expected, abs=1e-3)
    assert result.shifts[0] == pytest.approx(expected - 73.058, abs=2e-3) and len(result.summary()["rows"]) == 6


def test_tension_uses_the_errors_that_face_each_other():
    assert Measurement(73.9, 9, 3).tension(REFERENCES["TDCOSMO+SLACS"]) == pytest.approx(6.5 / math.hypot(3, 4.1))
    assert Measurement(60, 3, 9).tension(REFERENCES["TDCOSMO+SLACS"]) == pytest.approx(7.4 / math.hypot(3, 3.2))


def test_tension_with_ones_own_references():
    profile = fc.profile_h0(SIX, two_sided=False)
    found = fc.tension_h0(profile, {"low": (70, 2), "high": (80, 9, 1), "same": profile})
    expected = {"low": 3.348 / math.hypot(2, 2.880), "high": 6.652 / math.hypot(1, 3.064), "same": 0}
    assert found == pytest.approx(expected, abs=1e-3)
    assert fc.tension_h0(profile)["SH0ES"] == pytest.approx(0.308 / math.hypot(1.04, 2.880), abs=1e-3)


def test_every_result_says_when_the_model_does_not_fit():
    wrong = replace(SIX, distance=SIX.distance * [1, 1, 1, 2, 1, 1])
    fits = fc.profile_h0, fc.sample_h0, fc.leave_one_out_h0, partial(fc.feldman_cousins_h0, mocks=400, seed=1)
    for fit in fits:
        bad, good = fit(wrong), fit(SIX)
        assert not bad.valid and not bad.summary()["valid"] and "far too high" in repr(bad) and bad.notes
        assert good.valid and not good.notes


def test_names_are_optional():
    columns = {name: values for name, values in vars(SIX).items() if name.startswith(("distance", "velocity"))}
    assert fc.leave_one_out_h0(fc.Masers(**columns))["row 2"].best == fc.profile_h0(SIX[SIX.name != "NGC 6264"]).best


def test_simulated_masers_follow_their_cosmology():
    truth = fc.Cosmology(H0=60, Omega_m0=0.8)
    masers = fc.simulate.masers(2000, cosmology=truth, velocities=(2000, 40_000), sigma_pec=600, seed=1)
    posterior = fc.sample_h0(masers, Omega_m0=0.8, sigma_pec="free", seed=1)
    for name, value in ("H0", 60), ("sigma_pec", 600):
        assert abs(posterior[name].mean - value) < 3 * posterior[name].std < 0.2 * value
    assert masers.sigma_pec == 600 and "simulated" in repr(posterior) and fc.profile_h0(masers, Omega_m0=0.8).valid


@pytest.mark.parametrize("curvature", [0.0, -0.4])
def test_chi2_on_any_curve(curvature, monkeypatch):
    truth, masers = fc.Cosmology(H0=1, Omega_m0=0.3, Omega_k0=curvature, w0=-0.6, wa=-1), galaxies(3, 8)
    monkeypatch.setattr(naive, "distance", lambda v, h0, _: truth.angular_diameter_distance(v / naive.C) / h0)
    hosts = hosts_of(masers)
    transverse = truth.angular_diameter_distance(hosts.z) * (1 + hosts.z) / naive.C

    def chi2(distances, widths, h0):
        rows = zip(hosts.velocity_variance, distances, widths, hosts.skew, strict=True)
        rows = (dict(zip(("variance", "measured", "width", "skew"), row, strict=True)) for row in rows)
        curves = zip(hosts.z, transverse, truth.H_over_H0(hosts.z), strict=True)
        return sum(least_chi2(row, arc_at(*at, curvature, h0)) for row, at in zip(rows, curves, strict=True))

    for h0 in 62.0, 70.0, 80.0:
        assert chi2(hosts.distance, hosts.width, h0) == pytest.approx(naive.profiled(masers, h0), abs=1e-3)
    mocks = zip(*mock_distances(hosts, transverse, 70.0, 2000, np.random.default_rng(1)), strict=True)
    assert np.mean([chi2(*mock, 70.0) for mock in mocks]) == pytest.approx(8, abs=0.3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fc.profile_h0("masers.csv"), "not a fastcosmo.Masers"),
        (lambda: fc.profile_h0(SIX, Omega_m0=(1, 0)), "lower one first"),
        (lambda: fc.profile_h0(SIX, Omega_m0=math.nan), "Omega_m0 = nan"),
        (lambda: fc.profile_h0(SIX, sigma_pec=-1), "sigma_pec = -1 is outside"),
        (lambda: fc.profile_h0(SIX, grid=[-1, 70]), r"grid\[0\] = -1"),
        (lambda: fc.profile_h0(replace(SIX, velocity=1e3 * SIX.velocity)), r"velocity\[0\] = 3319900 km/s is beyond"),
        (lambda: fc.sample_h0(SIX, H0=70), "two ends"),
        (lambda: fc.sample_h0(SIX, H0="free"), "H0 = 'free' is not"),
        (lambda: fc.sample_h0(SIX, sigma_pec="fit"), "a pair of bounds or 'free'"),
        (lambda: fc.sample_h0(SIX, velocity_prior="log"), "'invariant', 'flat'"),
        (lambda: fc.sample_h0(SIX, method="grid"), "'auto', 'emcee'"),
        (lambda: fc.sample_h0(SIX, velocity_bounds=(500, 2e4)), 'needs method="emcee"'),
        (lambda: fc.sample_h0(SIX, velocity_bounds=500, method="emcee"), "two ends"),
        (lambda: fc.datasets.megamasers(velocities="cf4"), "'cmb', 'groups'"),
        (lambda: fc.Masers([50], [5], [4], [3500], [1]), "needs velocity_err; without `name`"),
        (lambda: replace(SIX, sigma_pec=-1), "sigma_pec = -1 is outside"),
        (lambda: fc.simulate.masers(100, velocities=(10, 20), seed=1), "is negative; lower"),
        (lambda: fc.tension_h0((70, 1), {"mine": 73}), "references.'mine'. = 73 is not a result"),
        (lambda: fc.tension_h0((70, 1), {"mine": (73, 1, -1)}), "an error of references.'mine'. = -1"),
        (lambda: fc.tension_h0((70, 1), [(73, 1)]), "must map names"),
        (lambda: fc.leave_one_out_h0(SIX[:1]), "at least 2"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(fc.InputError, match=message):
        call()


def test_the_paper_has_its_rows_and_figures(paper):
    report, rows = paper
    # Ours are computed, and the paper's are typed in, so each pair checks the other.
    pairs = [(numbers_in(row.ours), numbers_in(row.published)) for row in rows if row.quantity.startswith("H0")]
    compared = [(ours, published) for ours, published in pairs if published]
    assert len(compared) == 4
    for ours, published in compared:
        assert ours == pytest.approx(published, abs=0.25)
    assert sum("Feldman–Cousins" in row.quantity for row in rows) == 4
    assert report.numbers["tension"]["Planck 2018"]["posterior"] == pytest.approx(2.13, abs=0.1)
    assert [name[:11] for name in report.figures] == [f"masers_fig{i}" for i in (1, 2, 3, 4)]
    legend = report.figures["masers_fig4_profile_free_omega_m"]().legends[0]
    assert "[-5, 100]" in legend.get_texts()[1].get_text() and "63.5" in legend.get_texts()[1].get_text()


def test_a_corner_plot_leaves_nothing_behind(paper, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    before = dict(dict.items(matplotlib.rcParams))
    figure = fc.plots.corner(paper[0].results["masers_posterior"], ["H0", "v6"], truth={"H0": 100.0})
    assert len(figure.axes) == 3 and figure.axes[0].get_xlim()[1] > 100 and len(figure.axes[1].collections) == 3
    assert dict(dict.items(matplotlib.rcParams)) == before and figure.canvas.manager is None
    assert not logging.root.handlers and not logging.root.filters and capsys.readouterr() == ("", "")


def test_the_command(tmp_path, capsys):
    table = tmp_path / "mine.csv"
    table.write_text(
        "name,distance,distance_err_plus,distance_err_minus,velocity,velocity_err\n"
        "A $x^$,50,5,4,3500,1\nB,120,9,8,8700,1\nC,90,6,6,6200,2\n"
    )
    options = "--sigma-pec free --two-sided --mocks 40 --leave-one-out --velocities 3600 8600 6300 --json --out"
    assert main(["masers", str(table), *options.split(), str(tmp_path / "out")]) == 0
    numbers = json.loads(capsys.readouterr().out)
    masers = replace(fc.Masers.read(table), velocity=[3600, 8600, 6300])
    expected = fc.profile_h0(masers, sigma_pec=(0, 1000), two_sided=True)
    assert "masers: the velocities are from --velocities" in numbers["profile"]["notes"].pop()
    assert numbers["profile"] == json.loads(json.dumps(expected.summary()))
    assert (
        set(numbers["parameters"]) == {"H0", "sigma_pec", "v1", "v2", "v3"}
        and numbers["feldman_cousins"]["mocks"] == 40
    )
    assert len(list((tmp_path / "out").glob("*.png"))) == 5
    assert main(["masers", "--velocities", "cf3", "--velocity-prior", "flat", "--no-two-sided"]) == 0
    assert "σ_pec = 150 km/s" in (printed := capsys.readouterr().out) and "H0 = 71.52 +2.72 −2.55" in printed
    assert main(["masers", str(table), "--velocities", "cf3"]) == 1
    assert "the six published galaxies" in capsys.readouterr().err
    assert main(["masers", "--omega-m", "0", "1", "2"]) == 1
    assert "give one value, two bounds" in capsys.readouterr().err
