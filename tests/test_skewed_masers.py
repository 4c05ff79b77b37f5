"""The shifted log-normal of a maser's distance: its edge, both signs of skew, and its use in cosmological fits."""

import json
from dataclasses import replace

import coverage_masers
import naive_masers as naive
import numpy as np
import pytest

import fastcosmo as fc
from fastcosmo.cli.main import main
from fastcosmo.kernels.masers import _masers
from fastcosmo.kernels.models._cosmology import least_chi2
from fastcosmo.masers import feldman_cousins
from fastcosmo.masers.errors import widths_and_skews

SIX, BAO = fc.datasets.megamasers(), fc.datasets.desi_dr2()


def lopsided(seed, count, most=4.0):
    """Galaxies whose errors differ by a factor of up to `most`, either way. Each lies at a pull drawn from N(0, 1)."""
    rng = np.random.default_rng(seed)
    velocity, ratio = rng.uniform(2000, 12_000, count), most ** rng.uniform(-1, 1, count)
    true = naive.distance(velocity, 70, 0.315)
    reach = rng.uniform(0.02, 0.06, count) * true / np.log(ratio)  # From the edge to the truth.
    measured = reach * ratio ** rng.normal(size=count)
    return fc.Masers(
        distance=true - reach + measured,
        distance_err_plus=measured * (ratio - 1),
        distance_err_minus=measured * (1 - 1 / ratio),
        velocity=rng.normal(velocity, 250),
        velocity_err=np.ones(count),
        simulated=True,
        screen=False,
    )


def distance_term(residual, width, skew):
    term = _masers.distance_term(residual, width, skew)
    return [term[name] for name in ("chi2", "first", "second", "third")]


@pytest.mark.parametrize("minus", [5.0, 5.0 + 1e-13, 5.0 - 1e-7, 4.999, 4.0, 1.0, 7.0, 40.0])
def test_chi2_is_one_at_the_quoted_ends_and_has_its_derivatives(minus):
    one = fc.Masers(["G"], [100.0], [5.0], [minus], [7000.0], [1.0], screen=False)
    (width,), (skew,) = widths_and_skews(one, two_sided=True)
    for residual in 5.0, -minus:
        assert distance_term(residual, width, skew)[0] == pytest.approx(1, abs=1e-10)
    for residual in np.linspace(-minus, 5, 7):
        below, at, above = (np.array(distance_term(residual + step, width, skew)) for step in (-1e-4, 0, 1e-4))
        assert at[0] == pytest.approx(naive.pull(residual, np.float64(5), minus) ** 2, rel=1e-9, abs=1e-14)
        np.testing.assert_allclose((above - below)[:3] / [4e-4, 2e-4, 2e-4], at[1:], rtol=1e-4, atol=1e-7)


def test_the_best_velocity_is_found_from_either_side_of_the_edge():
    rng, pulls = np.random.default_rng(1), np.linspace(-12, 12, 48_001)
    for _ in range(400):
        skew, blur = rng.uniform(-1.4, 1.4), 10 ** rng.uniform(-1, 0.7)
        gap = np.expm1(skew * rng.uniform(-4, 4)) / skew + blur * rng.uniform(-4, 4)
        expected = np.min(pulls**2 + ((np.expm1(skew * pulls) / skew - gap) / blur) ** 2)
        galaxy = {"variance": blur**2, "measured": 0.0, "width": 1.0, "skew": skew}
        found = least_chi2(galaxy, {"distance": gap, "slope": 1.0, "bend": 0.0})
        assert expected - 0.01 - (np.exp(4 * abs(skew)) * 3e-4 / blur) ** 2 < found < expected + 1e-4


@pytest.mark.parametrize(("seed", "sigma_pec"), [(1, 250), (2, 250), (3, 30), (4, 900)])
def test_profiles_of_lopsided_galaxies(seed, sigma_pec):
    masers = replace(lopsided(seed, 6), sigma_pec=sigma_pec)
    profile = fc.profile_h0(masers, grid=[50, 65, 75, 95])
    expected = [naive.profiled(masers, h0, sigma_pec=sigma_pec) for h0 in [*profile.grid, profile.best]]
    np.testing.assert_allclose(profile.chi2_min + np.append(profile.delta_chi2, 0), expected, rtol=1e-5, atol=1e-5)
    fit = fc.fit_cosmology(masers, priors={"Omega_m0": (0.315, 1e-4)}, effective_size=100, seed=1)
    assert (fit.best["H0"], fit.chi2_min) == pytest.approx((profile.best, profile.chi2_min), rel=1e-3)


@pytest.mark.parametrize("options", [{}, {"Omega_m0": "free"}])
def test_lopsided_mocks_match_the_general_engine(options, monkeypatch):
    masers, options = lopsided(5, 6, most=3), options | {"grid": [68, 72], "mocks": 300, "seed": 1}
    fast = fc.feldman_cousins_h0(masers, **options)
    monkeypatch.setattr(feldman_cousins, "_fit_side_by_side", lambda *args: args[-1].fill(np.nan))
    np.testing.assert_allclose(fast.statistics, fc.feldman_cousins_h0(masers, **options).statistics, atol=5e-4)


def test_errors_that_follow_the_measured_distance_do_not_tilt_h0():
    rng = np.random.default_rng(1)
    mocks = [coverage_masers.mock_skewed(rng) for _ in range(30)]
    skewed, mean = (np.mean([fc.profile_h0(each, two_sided=way).best for each in mocks]) for way in (True, False))
    assert abs(skewed - 73) < 0.3 and mean - 73 > 1


def test_simulated_errors_are_even_in_the_logarithm_or_gaussian():
    skewed, plain = (fc.simulate.masers(3000, distance_err=0.2, two_sided=way, seed=1) for way in (True, False))
    np.testing.assert_allclose(np.log1p(skewed.distance_err_plus / skewed.distance), 0.2)
    np.testing.assert_allclose(np.log1p(-skewed.distance_err_minus / skewed.distance), -0.2)
    np.testing.assert_array_equal(plain.distance_err_plus, plain.distance_err_minus)
    for profile in map(fc.profile_h0, (skewed, plain)):
        assert profile.curve(70) < 9 and profile.chi2_min == pytest.approx(3000, abs=250)


@pytest.mark.parametrize(("two_sided", "r_d", "chi2"), [(True, 138.94, 2.785), (False, 138.39, 2.711)])
def test_cosmological_fits_take_the_choice(two_sided, r_d, chi2, capsys):
    options = {} if two_sided else {"two_sided": False}
    fit = fc.fit_cosmology(BAO, SIX, **options, effective_size=100, seed=1)
    assert (fit.best["r_d"], fit.chi2["masers"]) == pytest.approx((r_d, chi2), abs=0.01)
    assert fit.provenance.settings["two_sided"] is two_sided
    assert fc.profile_cosmology(BAO, SIX, scan="r_d", **options).best == pytest.approx(r_d, abs=0.01)
    test = fc.compare_models(BAO, SIX, model="wcdm", mocks=10, seed=1, **options)
    assert test.null_best["r_d"] == pytest.approx(r_d, abs=0.01)
    assert main(["fit", "desi_dr2", "megamasers", "--json", *["--no-two-sided"] * (not two_sided)]) == 0
    assert json.loads(capsys.readouterr().out)["fit"]["best"]["r_d"] == pytest.approx(r_d, abs=0.01)
