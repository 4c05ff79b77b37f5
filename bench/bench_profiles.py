"""Profiles and Feldman–Cousins belts of the megamasers, beside iminuit on the same jitted cost, on one thread.

iminuit gets its best case: one Minuit object, strategy 0, no Hesse, good step sizes, and every fit warm-started. It
only fits the grid. Our times also hold the search for the best fit, the curve to 5.5σ and the 68% interval.
"""

import math
from dataclasses import replace

import naive_masers
import numba
import numpy as np
import pytest

import fastcosmo as fc
from fastcosmo.inference.intervals import wilks

C = 299792.458
GRID = np.linspace(60, 90, 200)
MASERS = fc.datasets.megamasers()
DISTANCE_ERR, VELOCITY_ERR = (
    (MASERS.distance_err_plus + MASERS.distance_err_minus) / 2,
    np.hypot(MASERS.velocity_err, 250),
)
DATA = np.array([MASERS.velocity, VELOCITY_ERR, MASERS.distance, DISTANCE_ERR])
START = {"H0": 70.0} | {f"v{i + 1}": velocity for i, velocity in enumerate(MASERS.velocity.tolist())}


@numba.njit(error_model="numpy")
def distance(velocity, h0):
    """D_A by Simpson's rule, which is good to 1e-8 at these redshifts."""
    z = velocity / C
    middle, end = (1 / math.sqrt(0.315 * (1 + z / 2) ** 3 + 0.685), 1 / math.sqrt(0.315 * (1 + z) ** 3 + 0.685))
    return velocity * (1 + 4 * middle + end) / (6 * h0 * (1 + z))


@numba.njit(error_model="numpy")
def cost(params, data):
    total = 0.0
    for i in range(data.shape[1]):
        total += ((params[1 + i] - data[0, i]) / data[1, i]) ** 2
        total += ((distance(params[1 + i], params[0]) - data[2, i]) / data[3, i]) ** 2
    return total


@numba.njit
def simulate(params, rng):
    data = DATA.copy()
    for i in range(data.shape[1]):
        data[0, i] = rng.normal(params[1 + i], data[1, i])
        data[2, i] = rng.normal(distance(params[1 + i], params[0]), data[3, i])
    return data


C_COST = numba.float64(numba.uintc, numba.types.CPointer(numba.float64))
MOCK = DATA.copy()
MOCK_ADDRESS, SHAPE = MOCK.ctypes.data, MOCK.shape


@numba.cfunc(C_COST)
def c_cost(size, pointer):
    """iminuit calls this with no Python in between."""
    return cost(numba.carray(pointer, size), DATA)


@numba.extending.intrinsic
def doubles_at(typing_context, address):
    kind = numba.types.CPointer(numba.float64)
    return kind(numba.intp), lambda context, builder, _, given: builder.inttoptr(given[0], context.get_value_type(kind))


@numba.cfunc(C_COST)
def c_mock_cost(size, pointer):
    """The same for what MOCK holds now. Named directly, the array would be frozen at compile time."""
    return cost(numba.carray(pointer, size), numba.carray(doubles_at(MOCK_ADDRESS), SHAPE))


@pytest.fixture
def iminuit(bench):
    with bench.threads(1):
        yield bench.peer("iminuit") or pytest.skip("needs iminuit")


def new_minuit(iminuit, function):
    fit = iminuit.Minuit(function, np.array(list(START.values())))
    fit.errordef, fit.strategy, fit.errors = 1, 0, [3.0, 200, 250, 250, 230, 230, 8]
    return fit


def minuit_profile(iminuit, function):
    fit, chi2 = new_minuit(iminuit, function), np.empty(len(GRID))
    fit.fixed[0] = True
    for k, h0 in enumerate(GRID):
        fit.values[0] = h0
        chi2[k] = fit.migrad(iterate=1, use_simplex=False).fval
    return chi2


@pytest.mark.parametrize("general", [False, True], ids=["profile_h0", "fc.profile"])
def test_profile(bench, iminuit, general):
    def ours():
        result = (
            fc.profile(cost, DATA, start=START, scan="H0", grid=GRID) if general else fc.profile_h0(MASERS, grid=GRID)
        )
        result.interval()
        return result.chi2_min + result.delta_chi2

    peers = {
        "iminuit": lambda: minuit_profile(iminuit, lambda params: cost(params, DATA)),
        "iminuit, cost as a C function": lambda: minuit_profile(iminuit, c_cost),
    }
    error = max(np.abs(ours() - peer()).max() for peer in peers.values())
    assert error < 1e-3
    work = f"{'fc.profile' if general else 'profile_h0'}, 200 points"
    bench.compare(work, ours, peers, target=10 if general else 50, error=error, note="error in χ²")


@numba.njit
def simulate_many(truth, rng, count):
    mocks = np.empty((count, *SHAPE))
    for k in range(count):
        mocks[k] = simulate(truth, rng)
    return mocks


def minuit_ratios(iminuit, truth, count):
    """The likelihood ratios of mocks: a fit with H0 held at the truth, and then a free one."""
    mocks, ratios = simulate_many(truth, np.random.default_rng(1), count), np.empty(count)
    fit = new_minuit(iminuit, c_mock_cost)
    for mock in range(count):
        MOCK[:] = mocks[mock]
        fit.values, fit.fixed[0] = truth, True
        held = fit.migrad(iterate=1, use_simplex=False).fval
        fit.fixed[0] = False
        ratios[mock] = held - fit.migrad(iterate=1, use_simplex=False).fval
    return ratios


@pytest.mark.parametrize("general", [False, True], ids=["feldman_cousins_h0", "fc.feldman_cousins"])
def test_belt(bench, iminuit, general):
    grid, mocks, subset = np.linspace(64, 84, 40), 2_500 if general else 25_000, 2_000

    def ours():
        if general:
            belt = fc.feldman_cousins(cost, simulate, DATA, start=START, scan="H0", grid=grid, mocks=mocks, seed=1)
        else:
            belt = fc.feldman_cousins_h0(MASERS, grid=grid, mocks=mocks, seed=1)
        belt.interval()
        return belt

    belt, truth = ours(), np.array(list(fc.profile(cost, DATA, start=START, scan="H0").best_fit.values()))
    share = np.mean(minuit_ratios(iminuit, truth, subset) <= belt.critical().mean())
    assert not belt.failed.any()
    assert abs(share - 0.6827) < 4 * math.sqrt(0.6827 * 0.3173 / subset)
    total = len(grid) * mocks
    loop = bench.time(lambda: minuit_ratios(iminuit, truth, subset)) * total / subset
    work = f"{'fc.feldman_cousins' if general else 'feldman_cousins_h0'}, {total:,} mocks"
    note = f"iminuit has the cost as a C function, and is timed on {subset:,} mocks"
    bench.compare(work, ours, {"iminuit loop": loop}, target=None if general else 300, note=note)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "options", "trials", "mocks"),
    [
        ("fixed Ωm", {}, 10_000, 2000),
        ("Ωm in [0, 1]", {"Omega_m0": (0, 1)}, 4000, 400),
        ("σ_pec in [0, 1000]", {"sigma_pec": (0, 1000)}, 1000, 200),
    ],
    ids=["fixed", "free_matter", "free_scatter"],
)
def test_coverage(bench, model, options, trials, mocks):
    """How often the intervals hold H0 = 73, in catalogues from an independent simulator, each with its own belt."""
    rng, levels, held = np.random.default_rng(2), (0.6827, 0.95), []
    while len(held) < trials:
        velocity, measured = naive_masers.mock(MASERS, rng, 73.0)
        mock = replace(MASERS, velocity=velocity, distance=measured, simulated=True)
        belt = fc.feldman_cousins_h0(mock, **options, grid=[73, 74], mocks=mocks, seed=len(held))
        rise = belt.profile.delta_chi2[0]
        held.append([[rise <= belt.critical(cl)[0], rise <= wilks(cl)] for cl in levels])
    for cl, (ours, theirs) in zip(levels, 100 * np.mean(held, axis=0), strict=True):
        sigma = 100 * math.sqrt(cl * (1 - cl) / trials)
        limits = {"at_least": round(100 * cl - 3 * sigma, 1), "at_most": round(100 * cl + 3 * sigma, 1)}
        note = f"{trials:,} catalogues, ± {sigma:.1f}; Wilks' interval covers {theirs:.1f}%"
        bench.figure(f"Feldman–Cousins coverage at {cl:.0%}, {model}", ours, "%", **limits, note=note)
