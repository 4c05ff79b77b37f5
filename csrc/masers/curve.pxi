# A megamaser's χ² on any distance curve, with its true velocity at its best.
#
# A true velocity lies within a few σ_pec of the measured one, so the curve is needed only at the measured redshift: its
# value, its slope and, roughly, its bend. Under the invariant prior, exp(−χ²/2) is also the integral over the velocity.

include "galaxy.pxi"


cpdef inline Arc arc_at(double z, double transverse, double rate, double curvature, double h0) noexcept nogil:
    """D_A about a redshift, where D_M is `transverse` · c/H0 and H is `rate` · H0. `curvature` is Ωk."""
    cdef double a = 1 / (1 + z)
    cdef double slowness = 1 / rate
    cdef double distance = transverse * a
    cdef double slope = (sqrt(1 + curvature * transverse * transverse) * slowness - distance) * a
    # The bend adds about a thousandth to χ², so the mean gradient of 1/h will do for the local one.
    cdef double bend = ((slowness - 1) / z - 2 * slope) * a
    cdef double scale = 1 / h0
    return Arc(distance * LIGHT * scale, slope * scale, bend * scale * PER_LIGHT)


cpdef inline double least_chi2(Galaxy galaxy, Arc arc) noexcept nogil:
    """On the parabola `arc`, about the measured velocity."""
    cdef double shift = first_shift(galaxy, arc)
    cdef double least = INFINITY
    cdef Move move
    for _ in range(100):
        move = newton(galaxy, shift, along(arc, shift))
        if is_settled(move):
            return move.chi2 - move.gain
        least = min(least, move.chi2)
        shift += move.step
    return least
