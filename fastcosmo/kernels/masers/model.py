"""The megamaser likelihood; docs/methods/masers.md has the derivations.

A table has the rows named below and one column for each galaxy. Parameters are (H0, Ωm, σ_pec).
"""

import math
from functools import partial

from numba import types

from ...checks import Floats
from ..distances.models import SPEED_OF_LIGHT
from ..elementary import log
from ..jit import inline, kernel
from ..optimiser.link import arguments
from .galaxy import LEAST_VARIANCE, Arc, Galaxy, along, first_shift, is_settled, newton

# SCATTER_WEIGHT is that of `scatter_term`, and is zero for a galaxy that has no such term.
VELOCITY, VELOCITY_ERR, DISTANCE, WIDTH, SKEW, SCATTER_WEIGHT = range(6)
TABLE_TYPE = types.float64[:, ::1]
_LANES = 8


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
    """With no peculiar velocity."""
    return Galaxy(table[VELOCITY_ERR, i] ** 2 + LEAST_VARIANCE, table[DISTANCE, i], table[WIDTH, i], table[SKEW, i])


@inline
def _moving(galaxy: Galaxy, sigma_pec: float) -> Galaxy:
    return Galaxy(galaxy.variance + sigma_pec * sigma_pec, galaxy.measured, galaxy.width, galaxy.skew)


@inline
def scatter_term(weight: float, variance: float) -> float:
    """What a galaxy pays for σ_pec² = `variance`: ln of its total variance, whose other parts sum to 1 / `weight`."""
    return log(1 + weight * variance)


@inline
def _arc(velocity: float, scale: float, matter: float) -> Arc:
    """`scale` is 1/H0."""
    distance, slope, bend, _ = hubble_distance(velocity, matter)
    return Arc(scale * distance, scale * slope, scale * bend)


@inline
def _fit_quickly(galaxy: Galaxy, observed: float, scale: float, matter: float) -> tuple[float, float, bool]:
    """The least χ², the true velocity there, and whether three steps found them. With no loop, it vectorises."""
    arc = _arc(observed, scale, matter)
    shift = first_shift(galaxy, arc)
    shift += newton(galaxy, shift, along(arc, shift))[1]
    chi2, step, gain = newton(galaxy, shift, _arc(observed + shift, scale, matter))
    return chi2 - gain, observed + shift + step, is_settled(chi2, gain)


@kernel
def _fit_galaxy(galaxy: Galaxy, observed: float, scale: float, matter: float) -> tuple[float, float]:
    """The least χ² and the true velocity there, however many steps it takes."""
    shift = 0.0
    step = first_shift(galaxy, _arc(observed, scale, matter))
    least = math.inf
    for _ in range(200):
        chi2, onward, gain = newton(galaxy, shift + step, _arc(observed + shift + step, scale, matter))
        if chi2 <= least * (1 + 1e-12) + 1e-12:
            shift = shift + step
            step = onward
            least = chi2
            if is_settled(chi2, gain):
                return chi2 - gain, observed + shift + step
        elif abs(step) > 0:
            step /= 2
        else:
            break
    return math.inf, math.nan


@kernel
def cost(params: Floats, table: Floats) -> float:
    """χ² with each true velocity at its best, and the scatter terms."""
    scale = 1 / params[0]
    matter = params[1]
    sigma_pec = params[2]
    count = table.shape[1]
    total = 0.0
    unsettled = 0
    # A remainder would run as scalar code, and six galaxies are all remainder. So the last one fills the spare lanes.
    for lane in range(_LANES * math.ceil(count / _LANES)):
        i = min(lane, count - 1)
        least, _, settled = _fit_quickly(_moving(_galaxy(table, i), sigma_pec), table[VELOCITY, i], scale, matter)
        total += least if settled and lane < count else 0.0
        unsettled += not settled
    if unsettled:
        total = 0.0
        for i in range(count):
            total += _fit_galaxy(_moving(_galaxy(table, i), sigma_pec), table[VELOCITY, i], scale, matter)[0]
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
        velocities = out[i, start:stop]
        weight = table[SCATTER_WEIGHT, i]
        observed = table[VELOCITY, i]
        at_rest = _galaxy(table, i)
        for k in range(len(total)):
            least, velocity, settled = _fit_quickly(_moving(at_rest, sigma_pec[k]), observed, 1 / h0[k], matter[k])
            velocities[k] = velocity if settled else math.nan
            total[k] += least if settled else 0.0
        for k in range(len(total) if weight else 0):
            total[k] += scatter_term(weight, sigma_pec[k] * sigma_pec[k])
        for k in range(len(total)):
            if math.isnan(velocities[k]):
                least, velocities[k] = _fit_galaxy(_moving(at_rest, sigma_pec[k]), observed, 1 / h0[k], matter[k])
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
