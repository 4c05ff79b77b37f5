# One galaxy's χ² as a function of its true velocity, on any distance curve.
#
# A distance's likelihood is a shifted log-normal. Its pull is χ = ln(1 + skew · residual / width) / skew, where the
# residual is the true distance less the measured one, and `width` is the error at the peak. With no skew it is Gaussian.

from fastcosmo.kernels.distances.models import SPEED_OF_LIGHT

cdef double LIGHT = SPEED_OF_LIGHT
cdef double PER_LIGHT = 1 / LIGHT
# The log-normal ends where its error has shrunk to nothing. From this share of the width on, χ follows its tangent, so
# a fit that starts beyond the edge has a slope to lead it back. That blurs the edge by 1e-7 of its distance.
cdef double LEAST_STRETCH = 1e-8
# A velocity's fit ends when its next step would gain less than this. That gain is subtracted, which leaves 1e-9.
cdef double VELOCITY_TOLERANCE = 1e-6


cdef struct Galaxy:
    # The variance of the measured velocity, σ_pec's included; and the measured distance, with its width and skew.
    double variance, measured, width, skew


cdef struct Arc:
    # The true distance in Mpc at some velocity, and two derivatives by the velocity.
    double distance, slope, bend


cdef struct Term:
    # A distance's χ², and three derivatives of half of it by the residual.
    double chi2, first, second, third


cdef struct Move:
    # χ² at some true velocity, Newton's step from there, and what that step would gain.
    double chi2, step, gain


cpdef inline Term distance_term(double residual, double width, double skew) noexcept nogil:
    cdef double precision = 1 / width
    cdef double lean = skew * residual * precision
    cdef double stretch = max(1 + lean, LEAST_STRETCH)
    cdef double shrink = 1 / stretch
    cdef double log_stretch = log_of_normal(stretch)
    cdef bint inside = stretch > LEAST_STRETCH
    cdef double beyond = log_stretch + (1 + lean) * shrink - 1
    cdef double by_logarithm = (log_stretch if inside else beyond) * (1 / skew)
    # For a small lean, 1 + lean has lost the digits that the series keeps.
    cdef double by_series = residual * precision * (1 - lean * (0.5 - lean * (1.0 / 3)))
    cdef double pull = by_series if fabs(lean) < 1e-4 else by_logarithm
    cdef double steepness = precision * shrink
    cdef double second = steepness * steepness * (1 - log_stretch if inside else 1.0)
    cdef double third = steepness * steepness * steepness * skew * (2 * log_stretch - 3)
    return Term(pull * pull, pull * steepness, second, third if inside else 0.0)


cdef inline Arc along(Arc arc, double move) noexcept nogil:
    """The arc `move` km/s farther on, as a parabola."""
    return Arc(arc.distance + move * (arc.slope + 0.5 * arc.bend * move), arc.slope + arc.bend * move, arc.bend)


cdef inline double first_shift(Galaxy galaxy, Arc arc) noexcept nogil:
    """The best true velocity less the measured one, for a Gaussian error on the tangent at the measured velocity."""
    cdef double lever = arc.slope * galaxy.variance
    return (galaxy.measured - arc.distance) * lever / (galaxy.width * galaxy.width + arc.slope * lever)


cdef inline Move newton(Galaxy galaxy, double shift, Arc arc) noexcept nogil:
    """From a true velocity that is `shift` from the measured one."""
    cdef double slope = arc.slope
    cdef double weight = 1 / galaxy.variance
    cdef Term term = distance_term(arc.distance - galaxy.measured, galaxy.width, galaxy.skew)
    cdef double gradient = weight * shift + term.first * slope
    cdef double stiffness = weight + term.second * slope * slope + term.first * arc.bend
    # Far out in the long tail, χ² can curve downwards.
    cdef double softness = 1 / max(stiffness, 0.1 * (weight + fabs(term.second) * slope * slope))
    cdef double step = -gradient * softness
    # Chebyshev's correction for the third derivative mostly leaves nothing to do after one step but check it.
    cdef double correction = 0.5 * slope * (3 * term.second * arc.bend + term.third * slope * slope) * softness * step
    step -= step * correction if fabs(correction) < 0.2 else 0.0
    return Move(weight * shift * shift + term.chi2, step, gradient * gradient * softness)


cdef inline bint is_settled(Move move) noexcept nogil:
    return move.gain < VELOCITY_TOLERANCE * (1 + move.chi2)
