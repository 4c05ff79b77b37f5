"""A megamaser's χ² on any distance curve, with its true velocity at its best.

A true velocity lies within a few σ_pec of the measured one, so the curve is needed only at the measured redshift: its
value, its slope and, roughly, its bend. Under the invariant prior, exp(−χ²/2) is also the integral over the velocity.
"""

import math

from ..distances.models import SPEED_OF_LIGHT
from ..jit import inline
from .galaxy import Arc, Galaxy, along, first_shift, is_settled, newton


@inline
def arc_at(z: float, transverse: float, rate: float, curvature: float, h0: float) -> Arc:
    """D_A about a redshift, where D_M is `transverse` · c/H0 and H is `rate` · H0. `curvature` is Ωk."""
    a = 1 / (1 + z)
    slowness = 1 / rate
    distance = transverse * a
    slope = (math.sqrt(1 + curvature * transverse**2) * slowness - distance) * a
    # The bend adds about a thousandth to χ², so the mean gradient of 1/h will do for the local one.
    bend = ((slowness - 1) / z - 2 * slope) * a
    scale = 1 / h0
    return Arc(distance * SPEED_OF_LIGHT * scale, slope * scale, bend * scale * (1 / SPEED_OF_LIGHT))


@inline
def least_chi2(galaxy: Galaxy, arc: Arc) -> float:
    """On the parabola `arc`, about the measured velocity."""
    shift = first_shift(galaxy, arc)
    least = math.inf
    for _ in range(100):
        chi2, step, gain = newton(galaxy, shift, along(arc, shift))
        if is_settled(chi2, gain):
            return chi2 - gain
        least = min(least, chi2)
        shift += step
    return least
