"""The early universe of a model that has radiation: the sound horizon, and its angle at last scattering.

The function is called once, on Chebyshev points of ln(1+z) from the last node out to z = FAR, and on Gauss points of
the scale factor beyond. The two redshifts that count lie so near FAR that one midpoint leads to each.
"""

import math
from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ...parameter import SLOTS
from ..distances.models import SPEED_OF_LIGHT
from ..elementary import combine, dot, exp, log
from ..jit import bare, inline, kernel
from .entries import apply
from .friedmann import (
    H0,
    OMEGA_K,
    OMEGA_M,
    Expansion,
    March,
    Sites,
    Trace,
    W,
    curving,
    dark_today,
    follow,
    march_to,
    radiation_at,
    rate_squared,
    trace_in,
    trace_size,
)
from .recombination import BARYONS, DRAG, LAST_SCATTERING, MATTER

OMEGA_B, OMEGA_BC, R_D, THETA, DARK_SHARE, FAR_DISTANCE = map(
    SLOTS.index, ("omega_b", "omega_bc", "r_d", "theta_star", "dark_share", "far_distance")
)
FAR = 1090.0

# The last two Chebyshev terms of a smooth model's integrand are below this, and its integral is a hundred times better.
_ROUGH = 3e-5
_DARK_WEIGHT = 0.1  # About what an error in w does to that integrand, at every later point, and so smoothly.
_LONGEST_PANEL = 0.1
_BEYOND_FIT = 1.5  # The polynomials are held where they are from here on, in units of their half range.


class Early(NamedTuple):
    """The redshifts `z`, and `radiation_at` each. The first len(integrals) are the Chebyshev points.

    integrals[j, k] is the weight of the jth in an integral as far as the kth, and `tail` gives the last two terms of a
    series. Each other point has a `step` in ln(1+z) from the one before, and a weight in ∫ da.
    """

    z: Floats
    radiation: Floats
    integrals: Floats
    tail: Floats
    steps: Floats
    weights: Floats


@inline
def _within(value: float, ends: tuple[float, float]) -> float:
    low, high = math.log(ends[0]), math.log(ends[1])
    return min(max((2 * log(value) - low - high) / (high - low), -_BEYOND_FIT), _BEYOND_FIT)


@inline
def _polynomial(coefficients: tuple[tuple[float, ...], ...], x: float, y: float) -> float:
    total = 0.0
    for i in range(len(coefficients) - 1, -1, -1):
        c = coefficients[i]
        total = total * x + c[0] + y * (c[1] + y * (c[2] + y * (c[3] + y * (c[4] + y * c[5]))))
    return total


@inline
def _last_terms(early: Early, curve: Floats) -> float:
    return abs(dot(early.tail[0], curve)) + abs(dot(early.tail[1], curve))


@inline
def _sound(expansion: Expansion, values: Floats, stretch: float, rate: float) -> float:
    """The sound horizon's rise with the scale factor, in units of c/H0, given h."""
    loading = 0.75 * values[OMEGA_B] / (expansion.radiation.photons * stretch)
    return stretch * stretch / (rate * np.sqrt(3 * (1 + loading)))


@bare
def _from_far(expansion: Expansion, values: Floats, z: float, density: float) -> tuple[float, float]:
    """What the comoving distance and the sound horizon gain from FAR to z. Dark energy is taken to thin as matter."""
    change = 1 / (1 + z) - 1 / (1 + FAR)
    stretch = 1 / (1 / (1 + FAR) + change / 2)
    radiation = radiation_at(expansion.radiation, stretch)
    rate = np.sqrt(rate_squared(expansion, values, stretch, density * (stretch / (1 + FAR)) ** 3, radiation))
    return -change * stretch * stretch / rate, change * _sound(expansion, values, stretch, rate)


@bare
def recombine(expansion: Expansion, early: Early, values: Floats, sites: Sites, trace: Trace) -> bool:
    """After `follow`, fill in the values from ω_bc to θ*. False if the model has no such past."""
    count, inner = len(early.z), len(early.integrals)
    density = trace.distance[:count]
    rate = trace.rate[:count]
    integrand, given = trace.block[:inner], trace.block[count : 2 * count]
    for j in range(count):
        trace.block[j] = early.z[j]
    apply(expansion.functions, 0, values, trace.block, count)
    impossible = 0
    roughness = 0.0
    if expansion.form == W:
        for j in range(count):
            given[j] = 3 * (1 + given[j])
        roughness = _DARK_WEIGHT * _last_terms(early, given[:inner])
        combine(given[:inner], early.integrals, density[:inner])
        for j in range(inner, count):
            density[j] = density[j - 1] + early.steps[j - inner] * (given[j - 1] + given[j]) / 2
        for j in range(count):
            impossible += not abs(density[j]) < math.inf
            given[j] = exp(trace.edge[1] + density[j])
    for j in range(count):
        density[j] = given[j]
        square = rate_squared(expansion, values, 1 + early.z[j], density[j], early.radiation[j])
        impossible += not 0 < square < math.inf
        rate[j] = np.sqrt(square)
    if impossible:
        return False

    distance = trace.edge[0]
    far_density = density[inner - 1]
    for j in range(inner):
        integrand[j] = (1 + early.z[j]) / rate[j]
        distance += early.integrals[j, inner - 1] * integrand[j]
    roughness += _last_terms(early, integrand)
    share = min(roughness / _ROUGH - 1, 1.0)
    if share > 0:
        edge = March(sites.t[len(sites.t) - len(sites.first) - 1], trace.edge[0], trace.edge[1], 1.0, _LONGEST_PANEL, 0)
        distance += share * (march_to(expansion, values, trace.block, edge, FAR, _LONGEST_PANEL).distance - distance)
    horizon = 0.0
    for j in range(inner, count):
        horizon += early.weights[j - inner] * _sound(expansion, values, 1 + early.z[j], rate[j])

    values[OMEGA_BC] = values[OMEGA_M] * (values[H0] / 100) ** 2 - expansion.radiation.neutrinos
    if not 0 < values[OMEGA_B] <= values[OMEGA_BC]:
        return False
    x, y = _within(values[OMEGA_B], BARYONS), _within(values[OMEGA_BC], MATTER)
    further, wider = _from_far(expansion, values, _polynomial(LAST_SCATTERING, x, y), far_density)
    angle_squared = values[OMEGA_K] * (distance + further) ** 2
    values[THETA] = (horizon + wider) / ((distance + further) * curving(angle_squared))
    wider = _from_far(expansion, values, _polynomial(DRAG, x, y), far_density)[1]
    values[R_D] = (horizon + wider) * SPEED_OF_LIGHT / values[H0]
    values[DARK_SHARE] = 0.0
    for j in range(inner - 1, count):  # A few points cannot follow a burst of it before recombination.
        values[DARK_SHARE] = max(values[DARK_SHARE], abs(dark_today(expansion, values) * density[j]) / rate[j] ** 2)
    values[FAR_DISTANCE] = distance
    return angle_squared > -(math.pi**2)


@kernel
def recombine_each(expansion: Expansion, early: Early, values: Floats, sites: Sites) -> None:
    """The same for each row of values, in place. They become NaN for a model that has no such past."""
    trace = trace_in(np.empty(trace_size(expansion, sites)), sites)
    for row in range(len(values)):
        if not (
            follow(expansion, values[row], sites, trace) and recombine(expansion, early, values[row], sites, trace)
        ):
            values[row] = math.nan
