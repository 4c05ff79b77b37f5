"""The megamasers' χ² on any distance curve, with their true velocities at their best.

A true velocity lies within a few σ_pec of the measured one, so the curve is needed only at the measured redshifts: its
value, its slope and, roughly, its bend. Under the invariant prior, exp(−χ²/2) is also the integral over the velocities.
"""

import math
from typing import NamedTuple

from ...checks import Floats
from ..distances.models import SPEED_OF_LIGHT
from ..jit import inline


class Hosts(NamedTuple):
    """Each galaxy's redshift; the variance of its velocity, σ_pec's included; and D_A in Mpc, with its variance."""

    z: Floats
    velocity_variance: Floats
    distance: Floats
    distance_variance: Floats


@inline
def hosts_chi2(
    hosts: Hosts, transverse: Floats, rate: Floats, curvature: float, h0: float
) -> tuple[float, float, float]:
    """χ², half its derivative by 1/H0, and the inverse variance of 1/H0.

    `transverse` is D_M in units of c/H0 and `rate` is H/H0, both at `hosts.z`. `curvature` is Ωk.
    """
    scale, chi2, gradient, information = 1 / h0, 0.0, 0.0, 0.0
    for i in range(len(hosts.z)):
        z, velocity_variance = hosts.z[i], hosts.velocity_variance[i]
        a, slowness = 1 / (1 + z), 1 / rate[i]
        distance = transverse[i] * a
        slope = (math.sqrt(1 + curvature * transverse[i] ** 2) * slowness - distance) * a
        # The bend adds about a thousandth to χ², so the mean gradient of 1/h will do for the local one.
        bend = ((slowness - 1) / z - 2 * slope) * a * (1 / SPEED_OF_LIGHT)
        shift, gap, weight = 0.0, 0.0, 0.0  # The shift is that of the true velocity from the measured one.
        tangent, lever = 0.0, 0.0
        for _ in range(2):  # On the tangent at the measured velocity, and then on that at the true one.
            tangent = SPEED_OF_LIGHT * distance - 0.5 * bend * shift * shift
            lever = slope + bend * shift
            gap = scale * tangent - hosts.distance[i]
            weight = 1 / (hosts.distance_variance[i] + (scale * lever) ** 2 * velocity_variance)
            shift = -gap * weight * scale * lever * velocity_variance
        true_distance = tangent + lever * shift
        chi2 += gap * gap * weight
        gradient += gap * weight * true_distance
        information += weight * true_distance * true_distance
    return chi2, gradient, information
