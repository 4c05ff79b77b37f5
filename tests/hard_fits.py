"""A seeded family of simulated least-squares fits that are hard to minimise, each with a far start.

The reference is SciPy's Levenberg–Marquardt on the residuals, from the true parameters, which no other fit is given.
"""

import math
from typing import NamedTuple

import numba
import numpy as np
from scipy import optimize

KINDS = EXPONENTIALS, PEAKS, RATIONAL, GROWTH = range(4)
NAMES = "sums of exponentials", "sums of peaks", "rational functions", "growth curves"
# A fit whose χ² is this far above the reference's has the wrong minimum.
WRONG = 0.01


@numba.njit(error_model="numpy")
def model(kind, params, x):
    total = 0.0
    if kind == EXPONENTIALS:  # Pairs of amplitude and rate.
        for i in range(0, len(params), 2):
            total += params[i] * math.exp(-params[i + 1] * x)
    elif kind == PEAKS:  # A background, and triples of height, centre and width.
        total = params[0]
        for i in range(1, len(params), 3):
            total += params[i] * math.exp(-0.5 * ((x - params[i + 1]) / params[i + 2]) ** 2)
    elif kind == RATIONAL:  # The numerator's coefficients, and the denominator's after its leading 1.
        degree, below, power = len(params) // 2, 1.0, 1.0
        total = params[0]
        for i in range(1, degree + 1):
            power *= x
            total += params[i] * power
            below += params[degree + i] * power
        total /= below
    else:  # The logistic curve, or with a fourth parameter Richards'.
        total = 1 + math.exp(params[1] - params[2] * x)
        total = params[0] / (total if len(params) == 3 else total ** (1 / params[3]))
    return total


@numba.njit(error_model="numpy")
def cost(params, data):
    kind, x, y, error = data
    total = 0.0
    for i in range(len(x)):
        total += ((y[i] - model(kind, params, x[i])) / error) ** 2
    return total


def curve(kind, params, x):
    return np.array([model(kind, params, each) for each in x])


class HardFit(NamedTuple):
    data: tuple
    start: dict
    scan: str
    chi2_min: float


def draw_truth(kind, rng):
    """True parameters, the points, and the noise as a share of the curve's height."""
    count = rng.integers(2, 4)
    if kind == EXPONENTIALS:
        rates = np.cumprod(rng.uniform(2, 4, count)) / 3
        truth = np.column_stack([rng.uniform(0.3, 2, count), rates]).ravel()
        return truth, np.linspace(0, 2, 30), 10 ** rng.uniform(-4, -3) / 10 ** (count - 2)
    if kind == PEAKS:
        centres = (np.arange(count) + rng.uniform(0.7, 1.3, count)) * 10 / (count + 1)
        peaks = np.column_stack([rng.uniform(1, 3, count), centres, rng.uniform(0.4, 0.9, count)])
        return np.append(rng.uniform(0.2, 1), peaks), np.linspace(0, 10, 50), 10 ** rng.uniform(-2.5, -1.7)
    if kind == RATIONAL:
        roots = -np.cumprod(rng.uniform(3, 5, count)) / 10
        below = np.polynomial.polynomial.polyfromroots(roots)
        below /= below[0]
        above = below * rng.uniform(0.5, 3, count + 1) * (-1) ** np.arange(count + 1)
        return np.append(above, below[1:]), np.linspace(0, 3, 30) ** 2, 10 ** rng.uniform(-4, -3)
    rate, middle = rng.uniform(0.5, 1.2), rng.uniform(5, 9)
    truth = [10 ** rng.uniform(1, 3), rate * middle, rate, rng.uniform(0.7, 2)][: count + 1]
    return np.array(truth), np.linspace(1, 15, 20), 10 ** rng.uniform(-2.5, -1.5)


def hard_fit(kind, seed):
    rng = np.random.default_rng([kind, seed])
    truth, x, noise = draw_truth(kind, rng)
    exact = curve(kind, truth, x)
    error = noise * np.abs(exact).max()
    y = exact + error * rng.standard_normal(len(x))
    start = truth * 5 ** rng.uniform(-1, 1, len(truth))
    if kind == PEAKS:  # Anywhere in the range, so that two may start on one peak of the data and none on another.
        start[2::3] = rng.uniform(0, 10, len(truth) // 3)
    reference = optimize.least_squares(lambda params: (y - curve(kind, params, x)) / error, truth, method="lm")
    names = [f"p{i}" for i in range(len(truth))]
    return HardFit(
        (kind, x, y, error), dict(zip(names, start, strict=True)), names[seed % len(names)], 2 * reference.cost
    )
