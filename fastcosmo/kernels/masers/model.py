"""The megamaser likelihood; docs/megamasers.md has the derivations.

A table has the rows named below and one column for each galaxy. Parameters are (H0, Ωm, σ_pec).
"""

import math

import numpy as np
from numba import types

from ...checks import Floats
from ..distances.models import SPEED_OF_LIGHT
from ..elementary import exp
from ..fitting.link import arguments, bare, inner
from ..jit import inline, kernel

VELOCITY, VELOCITY_ERR, DISTANCE, ERR_PLUS, ERR_MINUS = range(5)
TABLE_TYPE = types.float64[:, ::1]

# The measured velocity and its weight; the measured distance, and its weights where the true one is above and below.
Galaxy = tuple[float, float, float, float, float]

# A velocity's fit ends when its next step would gain less than this. That gain is subtracted, which leaves 1e-10.
_TOLERANCE = 1e-6


@inline
def hubble_distance(velocity: float, matter: float) -> tuple[float, float, float]:
    """H0 · D_A in km/s for flat ΛCDM at z = velocity / c, and its first two derivatives by the velocity.

    A Cosmology fits a polynomial to each model, and here every call has a new Ωm. The addition theorem of elliptic
    integrals gives ∫dz/E as a series in t, with |t| < 0.02 for any Ωm up to z = 1. It is NaN where E² < 0.
    """
    z = velocity * (1 / SPEED_OF_LIGHT)
    rate = math.sqrt(1 + matter * z * (3 + z * (3 + z)))
    root = math.sqrt((1 + rate) ** 2 - matter * z * z * (2 + z))
    shared = 1 / (root * rate * (1 + z))  # One division serves for three.
    half, a, slowness = z * shared * rate * (1 + z), shared * root * rate, shared * root * (1 + z)
    t = matter * matter * (1 - matter) * (half * half * half) ** 2
    series = 1 + t * (-1 / 14 + t * (3 / 104 + t * (-5 / 304 + t * (7 / 640 - t * (63 / 7936)))))
    distance = 2 * half * series * a
    slope = (slowness - distance) * a
    bend = (-1.5 * matter * (1 + z) ** 2 * slowness**3 - 2 * slope) * a
    return distance * SPEED_OF_LIGHT, slope, bend * (1 / SPEED_OF_LIGHT)


@inline
def galaxy_terms(table: Floats, i: int, sigma_pec: float) -> Galaxy:
    """The velocity's weight is 1 / (σ_v² + σ_pec²), kept finite for an exact one."""
    weight = 1 / (table[VELOCITY_ERR, i] ** 2 + sigma_pec * sigma_pec + 1e-8)
    return table[VELOCITY, i], weight, table[DISTANCE, i], 1 / table[ERR_PLUS, i] ** 2, 1 / table[ERR_MINUS, i] ** 2


@inline
def _newton(galaxy: Galaxy, scale: float, matter: float, velocity: float) -> tuple[float, float, float]:
    """χ² at a true velocity, Newton's step from there, and what that step would gain. `scale` is 1/H0."""
    observed, weight, measured, upper, lower = galaxy
    distance, slope, bend = hubble_distance(velocity, matter)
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
def _fit_quickly(galaxy: Galaxy, scale: float, matter: float) -> tuple[float, float]:
    """The least χ² and the true velocity there, or NaN if two steps do not find them. With no loop, it vectorises."""
    velocity = galaxy[0] + _newton(galaxy, scale, matter, galaxy[0])[1]
    chi2, step, gain = _newton(galaxy, scale, matter, velocity)
    unsettled = 0.0 if gain < _TOLERANCE * (1 + chi2) else math.nan
    return chi2 - gain + unsettled, velocity + step + unsettled


@inner
def _fit_galaxy(galaxy: Galaxy, scale: float, matter: float) -> tuple[float, float]:
    """The same as `_fit_quickly`, however many steps it takes."""
    velocity, step, least = galaxy[0], 0.0, math.inf
    for _ in range(200):
        chi2, onward, gain = _newton(galaxy, scale, matter, velocity + step)
        if chi2 <= least * (1 + 1e-12) + 1e-12:
            velocity, step, least = velocity + step, onward, chi2
            if gain < _TOLERANCE * (1 + chi2):
                return chi2 - gain, velocity + step
        elif step:
            step /= 2
        else:
            break
    return math.inf, math.nan


@bare
def profiled_cost(params: Floats, table: Floats) -> float:
    """χ² with each true velocity at its best."""
    scale, matter, sigma_pec, count, total = 1 / params[0], params[1], params[2], table.shape[1], 0.0
    for first in range(0, count, 8):
        for lane in range(8):  # A whole vector, since the compiler would leave a loop over six galaxies scalar.
            chi2 = _fit_quickly(galaxy_terms(table, min(first + lane, count - 1), sigma_pec), scale, matter)[0]
            total += chi2 if first + lane < count else 0.0
    if math.isnan(total):
        total = 0.0
        for i in range(count):
            total += _fit_galaxy(galaxy_terms(table, i, sigma_pec), scale, matter)[0]
    return total


@inner
def _integrate_galaxy(params: Floats, table: Floats, i: int) -> float:
    scale, matter, galaxy = 1 / params[0], params[1], galaxy_terms(table, i, params[2])
    _, weight, _, upper, lower = galaxy
    least, centre = _fit_galaxy(galaxy, scale, matter)
    # The trapezoid rule is all but exact for a smooth peak. Two-sided errors put a kink in it, which needs more nodes.
    width = 1 / math.sqrt(weight + max(upper, lower) * (scale * hubble_distance(centre, matter)[1]) ** 2)
    step, total = width * (0.85 if upper == lower else 0.25), 1.0
    for side in range(-1, 2, 2):
        for first in range(1, 2000, 8):
            counted = 0
            for lane in range(8):
                rise = _newton(galaxy, scale, matter, centre + side * step * np.int32(first + lane))[0] - least
                total += exp(-rise / 2) if rise < 45 else 0.0
                counted += rise < 45
            if counted < 8:
                break
    return least - math.log((total * step) ** 2 * weight / (2 * math.pi)) if least < math.inf else math.inf


@bare
def marginal_cost(params: Floats, table: Floats) -> float:
    """−2 ln ∫ dv N(v̂; v, σ_v² + σ_pec²) exp(−χ²_D / 2), summed over the galaxies."""
    total = 0.0
    for i in range(table.shape[1]):
        total += _integrate_galaxy(params, table, i)
    return total


@kernel
def profiled_entry(address: int, size: int) -> float:
    params, table = arguments(address, size, TABLE_TYPE)
    return profiled_cost(params, table)


@kernel
def marginal_entry(address: int, size: int) -> float:
    params, table = arguments(address, size, TABLE_TYPE)
    return marginal_cost(params, table)


@bare
def fit_velocities(points: Floats, table: Floats, chi2: Floats, out: Floats, start: int, stop: int) -> None:
    """For the parameters in points[:, k], add the least χ² to chi2[k], and put the true velocities in out[:, k]."""
    h0, matter, sigma_pec, total = points[0, start:stop], points[1, start:stop], points[2, start:stop], chi2[start:stop]
    for i in range(table.shape[1]):
        velocities = out[i, start:stop]
        for k in range(len(total)):
            least, velocities[k] = _fit_quickly(galaxy_terms(table, i, sigma_pec[k]), 1 / h0[k], matter[k])
            total[k] += 0.0 if math.isnan(least) else least
        for k in range(len(total)):
            if math.isnan(velocities[k]):
                least, velocities[k] = _fit_galaxy(galaxy_terms(table, i, sigma_pec[k]), 1 / h0[k], matter[k])
                total[k] += least


@bare
def true_distances(params: Floats, velocities: Floats, distances: Floats, slopes: Floats) -> None:
    """D_A in Mpc, and its derivative by the velocity."""
    for i in range(len(velocities)):
        distance, slope, _ = hubble_distance(velocities[i], params[1])
        distances[i], slopes[i] = distance / params[0], slope / params[0]


@bare
def log_likelihoods(points: Floats, table: Floats, out: Floats) -> None:
    """ln L of each row: the parameters, and then the true velocities, which are integrated out if they are absent."""
    for point in range(len(points)):
        params = points[point]
        cost = marginal_cost(params, table) if len(params) == 3 else 0.0
        for i in range(len(params) - 3):
            cost += _newton(galaxy_terms(table, i, params[2]), 1 / params[0], params[1], params[3 + i])[0]
        out[point] = -cost / 2 if cost < math.inf else -math.inf
