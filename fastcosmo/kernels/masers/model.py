"""The megamaser likelihood; docs/megamasers.md has the derivations.

A table has the rows named below and one column for each galaxy. Parameters are (H0, Ωm, σ_pec).
"""

import math
from functools import partial
from typing import NamedTuple

from numba import types

from ...checks import Floats
from ..distances.models import SPEED_OF_LIGHT
from ..elementary import log
from ..fitting.link import arguments
from ..jit import inline, kernel

# SCATTER_WEIGHT is that of `scatter_term`, and is zero for a galaxy that has no such term.
VELOCITY, VELOCITY_ERR, DISTANCE, ERR_PLUS, ERR_MINUS, SCATTER_WEIGHT = range(6)
TABLE_TYPE = types.float64[:, ::1]

# Added to a velocity's variance, so that the weight of an exact one is finite.
LEAST_VARIANCE = 1e-8
# A velocity's fit ends when its next step would gain less than this. That gain is subtracted, which leaves 1e-10.
_TOLERANCE = 1e-6


class Galaxy(NamedTuple):
    """The measured velocity and its variance; the measured distance, and its weights for a true one above and below."""

    observed: float
    variance: float
    measured: float
    upper: float
    lower: float


@inline
def hubble_distance(velocity: float, matter: float) -> tuple[float, float, float, float]:
    """H0 · D_A in km/s for flat ΛCDM at z = velocity / c, two derivatives by the velocity, and ∂ ln D_A / ∂Ωm.

    A Cosmology fits a polynomial to each model, and here every call has a new Ωm. The addition theorem of elliptic
    integrals gives ∫dz/E as a series in t, with |t| < 0.02 for any Ωm up to z = 1. It is NaN where E² < 0.
    """
    z = velocity * (1 / SPEED_OF_LIGHT)
    growth = z * (3 + z * (3 + z))  # (1 + z)³ − 1
    rate = math.sqrt(1 + matter * growth)
    root = math.sqrt((1 + rate) ** 2 - matter * z * z * (2 + z))
    shared = 1 / (root * rate * (1 + z))  # One division serves for three.
    inverse_root = shared * rate * (1 + z)
    a = shared * root * rate
    slowness = shared * root * (1 + z)
    half = z * inverse_root
    sixth_power = (half * half * half) ** 2
    t = matter * matter * (1 - matter) * sixth_power
    series = 1 + t * (-1 / 14 + t * (3 / 104 + t * (-5 / 304 + t * (7 / 640 - t * (63 / 7936)))))
    distance = 2 * half * series * a
    slope = (slowness - distance) * a
    bend = (-1.5 * matter * (1 + z) ** 2 * slowness**3 - 2 * slope) * a
    half_response = -0.5 * ((1 + slowness) * growth - z * z * (2 + z)) * inverse_root * inverse_root
    t_response = matter * (2 - 3 * matter) * sixth_power + 6 * t * half_response
    response = half_response + t_response * (-1 / 14 + t * (3 / 52 - 1 / 196))
    return distance * SPEED_OF_LIGHT, slope, bend * (1 / SPEED_OF_LIGHT), response


# Counting references to the table would keep the caller's loop scalar.
@partial(kernel, forceinline=True, _nrt=False)
def _galaxy(table: Floats, i: int) -> Galaxy:
    return Galaxy(
        table[VELOCITY, i],
        table[VELOCITY_ERR, i] ** 2 + LEAST_VARIANCE,
        table[DISTANCE, i],
        1 / table[ERR_PLUS, i] ** 2,
        1 / table[ERR_MINUS, i] ** 2,
    )


@inline
def scatter_term(weight: float, variance: float) -> float:
    """What a galaxy pays for σ_pec² = `variance`: ln of its total variance, whose other parts sum to 1 / `weight`."""
    return log(1 + weight * variance)


@inline
def _newton(galaxy: Galaxy, scale: float, matter: float, weight: float, velocity: float) -> tuple[float, float, float]:
    """χ² at a true velocity, Newton's step from there, and what that step would gain.

    `scale` is 1/H0, and `weight` is 1 / (σ_v² + σ_pec²).
    """
    observed, _, measured, upper, lower = galaxy
    distance, slope, bend, _ = hubble_distance(velocity, matter)
    residual, offset = scale * distance - measured, velocity - observed
    pull = upper if residual > 0 else lower
    gradient, stiffness = weight * offset + pull * residual * scale * slope, weight + pull * (scale * slope) ** 2
    softness = 1 / max(stiffness + pull * residual * scale * bend, 0.1 * stiffness)
    step = -gradient * softness
    # Chebyshev's correction for the third derivative mostly leaves nothing to do after one step but check it.
    correction = 1.5 * pull * scale * scale * slope * bend * softness * step
    step -= step * correction if abs(correction) < 0.1 else 0.0
    return weight * offset * offset + pull * residual * residual, step, gradient * gradient * softness


@inline
def _fit_quickly(galaxy: Galaxy, scale: float, matter: float, sigma_pec: float) -> tuple[float, float, bool]:
    """The least χ², the true velocity there, and whether two steps found them. With no loop, it vectorises."""
    weight = 1 / (galaxy.variance + sigma_pec * sigma_pec)
    velocity = galaxy.observed + _newton(galaxy, scale, matter, weight, galaxy.observed)[1]
    chi2, step, gain = _newton(galaxy, scale, matter, weight, velocity)
    return chi2 - gain, velocity + step, gain < _TOLERANCE * (1 + chi2)


@kernel
def _fit_galaxy(galaxy: Galaxy, scale: float, matter: float, sigma_pec: float) -> tuple[float, float]:
    """The least χ² and the true velocity there, however many steps it takes."""
    weight = 1 / (galaxy.variance + sigma_pec * sigma_pec)
    velocity, step, least = galaxy.observed, 0.0, math.inf
    for _ in range(200):
        chi2, onward, gain = _newton(galaxy, scale, matter, weight, velocity + step)
        if chi2 <= least * (1 + 1e-12) + 1e-12:
            velocity, step, least = velocity + step, onward, chi2
            if gain < _TOLERANCE * (1 + chi2):
                return chi2 - gain, velocity + step
        elif step:
            step /= 2
        else:
            break
    return math.inf, math.nan


@kernel
def cost(params: Floats, table: Floats) -> float:
    """χ² with each true velocity at its best, and the scatter terms."""
    scale, matter, sigma_pec = 1 / params[0], params[1], params[2]
    count, total, unsettled = table.shape[1], 0.0, 0
    for i in range(count):
        least, _, settled = _fit_quickly(_galaxy(table, i), scale, matter, sigma_pec)
        total += least if settled else 0.0
        unsettled += not settled
    if unsettled:
        total = 0.0
        for i in range(count):
            total += _fit_galaxy(_galaxy(table, i), scale, matter, sigma_pec)[0]
    for i in range(count):
        total += scatter_term(table[SCATTER_WEIGHT, i], sigma_pec * sigma_pec)
    return total


@kernel
def cost_entry(address: int, size: int) -> float:
    """The cost, for the profile engine."""
    params, table = arguments(address, size, TABLE_TYPE)
    return cost(params, table)


@kernel
def fit_velocities(points: Floats, table: Floats, costs: Floats, out: Floats, start: int, stop: int) -> None:
    """For the parameters in points[:, k], add the cost to costs[k], and put the true velocities in out[:, k]."""
    h0, matter, sigma_pec = points[0, start:stop], points[1, start:stop], points[2, start:stop]
    total = costs[start:stop]
    for i in range(table.shape[1]):
        galaxy, velocities, weight = _galaxy(table, i), out[i, start:stop], table[SCATTER_WEIGHT, i]
        for k in range(len(total)):
            least, velocity, settled = _fit_quickly(galaxy, 1 / h0[k], matter[k], sigma_pec[k])
            velocities[k] = velocity if settled else math.nan
            total[k] += least if settled else 0.0
        for k in range(len(total) if weight else 0):
            total[k] += scatter_term(weight, sigma_pec[k] * sigma_pec[k])
        for k in range(len(total)):
            if math.isnan(velocities[k]):
                least, velocities[k] = _fit_galaxy(galaxy, 1 / h0[k], matter[k], sigma_pec[k])
                total[k] += least


@kernel
def true_distances(points: Floats, velocities: Floats, distances: Floats, slopes: Floats) -> None:
    """D_A in Mpc and its derivative by the velocity, at velocities[:, k] for the parameters in points[:, k]."""
    for i in range(velocities.shape[0]):
        for k in range(velocities.shape[1]):
            distance, slope, _, _ = hubble_distance(velocities[i, k], points[1, k])
            scale = 1 / points[0, k]
            distances[i, k] = distance * scale
            slopes[i, k] = slope * scale
