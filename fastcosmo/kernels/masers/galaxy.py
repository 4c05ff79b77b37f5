"""One galaxy's χ² as a function of its true velocity, on any distance curve.

A distance's likelihood is a shifted log-normal. Its pull is χ = ln(1 + skew · residual / width) / skew, where the
residual is the true distance less the measured one, and `width` is the error at the peak. With no skew it is Gaussian.
"""

from typing import NamedTuple

from ..elementary import log
from ..jit import inline

# Added to a velocity's variance, so that the weight of an exact one is finite.
LEAST_VARIANCE = 1e-8
# The log-normal ends where its error has shrunk to nothing. From this share of the width on, χ follows its tangent, so
# a fit that starts beyond the edge has a slope to lead it back. That blurs the edge by 1e-7 of its distance.
_LEAST_STRETCH = 1e-8
# A velocity's fit ends when its next step would gain less than this. That gain is subtracted, which leaves 1e-9.
_TOLERANCE = 1e-6


class Galaxy(NamedTuple):
    """The variance of the measured velocity, σ_pec's included; and the measured distance, with its width and skew."""

    variance: float
    measured: float
    width: float
    skew: float


class Arc(NamedTuple):
    """The true distance in Mpc at some velocity, and two derivatives by the velocity."""

    distance: float
    slope: float
    bend: float


@inline
def distance_term(residual: float, width: float, skew: float) -> tuple[float, float, float, float]:
    """A distance's χ², and three derivatives of half of it by the residual."""
    precision = 1 / width
    lean = skew * residual * precision
    stretch = max(1 + lean, _LEAST_STRETCH)
    shrink = 1 / stretch
    log_stretch = log(stretch)
    inside = stretch > _LEAST_STRETCH
    if abs(lean) < 1e-4:  # Here 1 + lean has lost the digits that the series keeps.
        pull = residual * precision * (1 - lean * (1 / 2 - lean * (1 / 3)))
    else:
        pull = (log_stretch if inside else log_stretch + (1 + lean) * shrink - 1) * (1 / skew)
    steepness = precision * shrink
    second = steepness * steepness * (1 - log_stretch if inside else 1.0)
    third = steepness * steepness * steepness * skew * (2 * log_stretch - 3) if inside else 0.0
    return pull * pull, pull * steepness, second, third


@inline
def along(arc: Arc, move: float) -> Arc:
    """The arc `move` km/s farther on, as a parabola."""
    return Arc(arc.distance + move * (arc.slope + 0.5 * arc.bend * move), arc.slope + arc.bend * move, arc.bend)


@inline
def first_shift(galaxy: Galaxy, arc: Arc) -> float:
    """The best true velocity less the measured one, for a Gaussian error on the tangent at the measured velocity."""
    lever = arc.slope * galaxy.variance
    return (galaxy.measured - arc.distance) * lever / (galaxy.width * galaxy.width + arc.slope * lever)


@inline
def newton(galaxy: Galaxy, shift: float, arc: Arc) -> tuple[float, float, float]:
    """χ² at a true velocity `shift` from the measured one, Newton's step from there, and what that step would gain."""
    distance, slope, bend = arc
    weight = 1 / galaxy.variance
    chi2, first, second, third = distance_term(distance - galaxy.measured, galaxy.width, galaxy.skew)
    gradient = weight * shift + first * slope
    stiffness = weight + second * slope * slope + first * bend
    # Far out in the long tail, χ² can curve downwards.
    softness = 1 / max(stiffness, 0.1 * (weight + abs(second) * slope * slope))
    step = -gradient * softness
    # Chebyshev's correction for the third derivative mostly leaves nothing to do after one step but check it.
    correction = 0.5 * slope * (3 * second * bend + third * slope * slope) * softness * step
    step -= step * correction if abs(correction) < 0.2 else 0.0
    return weight * shift * shift + chi2, step, gradient * gradient * softness


@inline
def is_settled(chi2: float, gain: float) -> bool:
    return gain < _TOLERANCE * (1 + chi2)
