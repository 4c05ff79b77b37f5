"""The megamasers' profile, belt and posterior, on one thread, and the coverage of the belt.

iminuit only fits the grid. Our times also hold the search for the best fit, the curve to 5.5σ and the 68% interval.
"""

import math

import coverage_masers
import minuit_masers as peer
import numpy as np
import pytest
from minuit_masers import MASERS

import fastcosmo as fc
from fastcosmo.inference.intervals import wilks

GRID = np.linspace(64, 84, 40)


@pytest.fixture(autouse=True)
def one_thread(bench):
    with bench.threads(1):
        yield


@pytest.fixture
def iminuit(bench):
    return bench.peer("iminuit") or pytest.skip("needs iminuit")


def test_profile(bench, iminuit):
    def ours():
        result = fc.profile_h0(MASERS, grid=peer.GRID)
        result.interval()
        return result.chi2_min + result.delta_chi2

    peers = {
        "iminuit": lambda: peer.minuit_profile(iminuit, lambda params: peer.cost(params, peer.DATA)),
        "iminuit, cost as a C function": lambda: peer.minuit_profile(iminuit, peer.c_cost),
    }
    error = max(np.abs(ours() - theirs()).max() for theirs in peers.values())
    assert error < 1e-3
    bench.compare("profile_h0, 200 points", ours, peers, target=40, error=error, note="error in χ²")


def test_belt(bench, iminuit):
    mocks, subset = 25_000, 2_000

    def ours():
        belt = fc.feldman_cousins_h0(MASERS, grid=GRID, mocks=mocks, seed=1)
        belt.interval()
        return belt

    belt, best = ours(), fc.profile_h0(MASERS).best_fit
    truth = np.array([best[name] for name in peer.START])
    share = np.mean(peer.minuit_ratios(iminuit, truth, subset) <= belt.critical().mean())
    assert not belt.failed.any()
    assert abs(share - 0.6827) < 4 * math.sqrt(0.6827 * 0.3173 / subset)
    total = len(GRID) * mocks
    loop = bench.time(lambda: peer.minuit_ratios(iminuit, truth, subset)) * total / subset
    note = f"iminuit has the cost as a C function, and is timed on {subset:,} mocks"
    bench.compare(f"feldman_cousins_h0, {total:,} mocks", ours, {"iminuit loop": loop}, target=300, note=note)


def test_posterior(bench):
    def sample(**options):
        return fc.sample_h0(MASERS, seed=1, **options)

    ours, chain = sample(), sample(method="emcee")
    assert ours.names == chain.names and min(ours.effective_size, chain.effective_size) >= 10_000
    error = max(
        max(abs(ours[name].mean - chain[name].mean), abs(ours[name].std - chain[name].std)) / ours[name].std
        for name in ours.names
    )
    assert error < 0.05
    # The flat prior's chain need not fit the velocities at each step. The target applies to the quicker one.
    peers = {
        'method="emcee"': lambda: sample(method="emcee"),
        'method="emcee", flat prior': lambda: sample(method="emcee", velocity_prior="flat"),
    }
    note = "10,000 effective samples of H0 and six velocities; error in σ, which is the chain's noise"
    bench.compare("sample_h0", sample, peers, target=100, error=error, note=note)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "options"),
    [("fixed Ωm", {}), ("Ωm in [0, 1]", {"Omega_m0": "free"}), ("σ_pec in [0, 1000]", {"sigma_pec": "free"})],
    ids=["fixed", "free_matter", "free_scatter"],
)
def test_coverage(bench, model, options):
    """How often the belt holds the true H0, in catalogues from an independent simulator, each with its own belt."""
    rng, trials, held = np.random.default_rng(2), 4000, []
    for trial in range(trials):
        grid = [coverage_masers.H0, coverage_masers.H0 + 1]
        belt = fc.feldman_cousins_h0(coverage_masers.mock_six(rng), **options, grid=grid, mocks=1000, seed=trial)
        rise = belt.profile.delta_chi2[0]
        held.append([[rise <= belt.critical(cl)[0], rise <= wilks(cl)] for cl in coverage_masers.LEVELS])
    for cl, (ours, theirs) in zip(coverage_masers.LEVELS, 100 * np.mean(held, axis=0), strict=True):
        sigma = 100 * math.sqrt(cl * (1 - cl) / trials)
        limits = {"at_least": round(100 * cl - 3 * sigma, 1), "at_most": round(100 * cl + 3 * sigma, 1)}
        note = f"{trials:,} catalogues, ± {sigma:.1f}; Wilks' interval covers {theirs:.1f}%"
        if "sigma_pec" in options:
            del limits["at_most"]
            note += "; mocks take the fitted σ_pec for the true one, so the belt is not exact, and may cover more"
        bench.figure(f"Feldman–Cousins coverage at {cl:.0%}, {model}", ours, "%", **limits, note=note)
