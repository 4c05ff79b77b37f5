"""Profiles, contours and Feldman–Cousins belts of a user's own cost, beside iminuit, on one thread.

In a profile iminuit only fits the grid. Our times also hold the search for the best fit, the curve to 5.5σ and the
68% interval.
"""

import warnings
from collections import Counter

import dark_energy_cost
import hard_fits
import numpy as np
import pytest
from minuit_masers import DATA, GRID, START, c_cost, cost, minuit_profile, minuit_ratios, simulate
from scipy import optimize

import fastcosmo as fc


@pytest.fixture
def iminuit(bench):
    with bench.threads(1):
        yield bench.peer("iminuit") or pytest.skip("needs iminuit")


def test_profile(bench, iminuit):
    def ours():
        result = fc.profile(cost, DATA, start=START, scan="H0", grid=GRID)
        result.interval()
        return result.chi2_min + result.delta_chi2

    peers = {
        "iminuit": lambda: minuit_profile(iminuit, lambda params: cost(params, DATA)),
        "iminuit, cost as a C function": lambda: minuit_profile(iminuit, c_cost),
    }
    error = max(np.abs(ours() - peer()).max() for peer in peers.values())
    assert error < 1e-3
    bench.compare("fc.profile, 200 points", ours, peers, target=12, error=error, note="error in χ²")


def test_belt(bench, iminuit):
    grid, mocks, subset = np.linspace(64, 84, 40), 2_500, 2_000

    def ours(grid=grid, mocks=mocks, simulate=simulate):
        belt = fc.feldman_cousins(cost, simulate, DATA, start=START, scan="H0", grid=grid, mocks=mocks, seed=1)
        belt.interval()
        return belt

    # For the accuracy, both fit the very same mocks: iminuit's come from a generator of seed 1.
    truth = np.array(list(fc.profile(cost, DATA, start=START, scan="H0").best_fit.values()))
    rng = np.random.default_rng(1)
    drawn = iter([simulate(truth, rng) for _ in range(subset)])
    same = ours([truth[0], 80], subset, lambda params, _: next(drawn) if params[0] == truth[0] else DATA)
    error = np.abs(same.statistics[0] - np.sort(minuit_ratios(iminuit, truth, subset))).max()
    assert error < 2e-3 and not ours().failed.any()

    total = len(grid) * mocks
    loop = bench.time(lambda: minuit_ratios(iminuit, truth, subset)) * total / subset
    note = f"error in Δχ²; iminuit has the cost as a C function, and is timed on {subset:,} mocks"
    bench.compare(
        f"fc.feldman_cousins, {total:,} mocks", ours, {"iminuit loop": loop}, target=15, error=error, note=note
    )


def test_contours(bench):
    """DESI's BAO alone give a thin, curved region, with a second valley in which Ωm is on its bound."""
    start, bounds, data = dark_energy_cost.START, dark_energy_cost.BOUNDS, dark_energy_cost.BAO.value
    calls = Counter()

    def counted(params, data):
        calls["cost"] += 1
        return dark_energy_cost.cost(params, data)

    def miss(point, level, sigmas):
        """How far a point is from the true contour, in the two parameters' own σ, by SciPy's fits."""
        limits = [bounds["Omega_m0"], bounds["h_rd"]]
        fits = [optimize.minimize(joined, [matter, 100], args=(point,), bounds=limits) for matter in (0.05, 0.35)]
        fit = min(fits, key=lambda each: each.fun)
        slopes = optimize.approx_fprime(point, lambda moved: joined(fit.x, moved))
        return abs(fit.fun - level) / np.hypot(*slopes * sigmas)

    def joined(nuisances, point):
        return dark_energy_cost.cost([*point, *nuisances], data)

    result = fc.profile(counted, data, start=start, bounds=bounds, scan=("w0", "wa"))
    sigmas = [(each.upper - each.lower) / 2 for each in map(result.interval, result.names)]
    misses = []
    for cl in 0.6827, 0.95:
        points = np.vstack(result.contour(cl))
        misses += [miss(point, result.chi2_min + result.level(cl), sigmas) for point in points[:: len(points) // 40]]
    assert result.valid and max(misses) < 0.01
    note = f"plain Python, on DESI's BAO; within {max(misses):.1g}σ of the contours by SciPy's fits"
    bench.figure("68% and 95% contours in w0–wa", calls["cost"], "calls", at_most=100_000, note=note)


def minuit_outcome(iminuit, fit):
    """Migrad with its retries and simplex, Hesse, and then Minos for the scanned parameter."""
    minuit = iminuit.Minuit(lambda params: hard_fits.cost(params, fit.data), list(fit.start.values()), name=fit.start)
    minuit.migrad(ncall=100_000).hesse()
    valid = minuit.valid and minuit.minos(fit.scan).merrors[fit.scan].is_valid
    return valid, minuit.fval


def our_outcome(fit):
    with warnings.catch_warnings(action="ignore", category=fc.ConvergenceWarning):
        result = fc.profile(hard_fits.cost, fit.data, start=fit.start, scan=fit.scan)
    return result.valid, result.chi2_min


def verdict(fit, valid, chi2):
    return "not valid" if not valid else "right" if chi2 < fit.chi2_min + hard_fits.WRONG else "wrong"


@pytest.mark.slow
@pytest.mark.parametrize("kind", hard_fits.KINDS, ids=hard_fits.NAMES)
def test_hard_fits(bench, iminuit, kind):
    fits = [hard_fits.hard_fit(kind, seed) for seed in range(100, 150)]
    ours = Counter(verdict(fit, *our_outcome(fit)) for fit in fits)
    theirs = Counter(verdict(fit, *minuit_outcome(iminuit, fit)) for fit in fits)
    note = (
        f"{ours['right']} are valid and right, and {ours['not valid']} not valid; iminuit has {theirs['wrong']} "
        f"valid but wrong, {theirs['right']} right and {theirs['not valid']} not valid"
    )
    work = f"Valid but wrong, of {len(fits)} simulated {hard_fits.NAMES[kind]} from far starts"
    bench.figure(work, ours["wrong"], "fits", at_most=0, note=note)
    assert not ours["wrong"]
