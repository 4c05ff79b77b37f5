"""The six megamasers as a plain jitted cost of seven parameters, and iminuit's fits of it.

iminuit gets its best case: one Minuit object, strategy 0, no Hesse, good step sizes, and every fit warm-started.
"""

import math

import numba
import numpy as np
from scipy.special import exprel

import fastcosmo as fc

C = 299792.458
GRID = np.linspace(60, 90, 200)
MASERS = fc.datasets.megamasers()
PLUS, MINUS = MASERS.distance_err_plus, MASERS.distance_err_minus
# A distance's χ is ln(1 + residual · skew / width) / skew, or residual / width where its two errors are equal.
SKEW = np.log(PLUS / MINUS)
DATA = np.array([MASERS.velocity, np.hypot(MASERS.velocity_err, 250), MASERS.distance, PLUS / exprel(SKEW), SKEW])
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
        pull, skew = (distance(params[1 + i], params[0]) - data[2, i]) / data[3, i], data[4, i]
        total += (math.log1p(max(skew * pull, -0.999999)) / skew if skew else pull) ** 2
    return total


@numba.njit
def simulate(params, rng):
    data = DATA.copy()
    for i in range(data.shape[1]):
        data[0, i] = rng.normal(params[1 + i], data[1, i])
        true, skew = distance(params[1 + i], params[0]), data[4, i]
        if skew:  # Log-normal about the likelihood's edge.
            edge = data[2, i] - data[3, i] / skew
            data[2, i] = edge + (true - edge) * math.exp(rng.normal() * skew)
            data[3, i] = (data[2, i] - edge) * skew
        else:
            data[2, i] = rng.normal(true, data[3, i])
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
