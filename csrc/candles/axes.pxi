# The axes of the lattice in γ and δ, which find their own range and spacing.

cdef double REACH = 6.5  # Standard deviations on each side, to begin with.
cdef double EDGE_MASS = 1e-7
# The trapezoid rule on a Gaussian with spacing h errs by exp(−2π²σ²/h²), under 1e-5 at these limits.
cdef double SPACING = 1.25
cdef double ODD_AGAINST_EVEN = 0.05
# An axis that reaches δ = 0 has a kink in |δ| there, which errs by h²/50σ² in the mean.
cdef double SPACING_AT_ZERO = 0.2
cdef double FARTHEST_NODE = 1e7  # Far beyond any lattice that is used, and within an int.


cdef struct Axis:
    # Nodes at centre + scale · sinh((j + ½) step) for j from low to high: even near the centre, sparse in the tails.
    # The posterior is even in δ, so an axis that reaches δ = 0 goes two nodes beyond, to its `bottom`.
    double centre, scale, step, bottom
    Py_ssize_t low, high, size


cdef void set_ends(Axis *axis, double low, double high) noexcept nogil:
    low = floor(low) if low > -FARTHEST_NODE else -FARTHEST_NODE
    axis.low = <Py_ssize_t> (axis.bottom if low <= axis.bottom + 2 else min(low, FARTHEST_NODE))
    axis.high = <Py_ssize_t> (ceil(max(high, -FARTHEST_NODE)) if high < FARTHEST_NODE else FARTHEST_NODE)
    axis.size = axis.high - axis.low + 1


cdef Axis covering(double centre, double scale, double low, double high, double step, double bottom) noexcept nogil:
    cdef Axis axis = Axis(centre, scale, step, bottom, 0, 0, 0)
    set_ends(&axis, asinh((low - centre) / scale) / step - 0.5, asinh((high - centre) / scale) / step - 0.5)
    return axis


cdef Axis first_gamma_axis(
    double gamma, double error, const double *moves, Py_ssize_t draws, double size
) noexcept nogil:
    """A standard deviation apart, and wide enough for every draw if the first fit of so many candles is a guide."""
    cdef double least, most, scale = error * sqrt(size)
    least, most = extent(moves, draws)
    return covering(gamma, scale, gamma + least - REACH * error, gamma + most + REACH * error, error / scale, -INFINITY)


cdef Axis first_delta_axis(
    double delta, double error, const double *moves, Py_ssize_t draws, double size
) noexcept nogil:
    """The same for δ, whose posterior is skewed to the right by an amount that falls as 1/√N."""
    cdef double least, most, scale = max(delta / 2, error), skew = 1 + 6 / sqrt(size)
    least, most = extent(moves, draws)
    cdef double low = delta + least - REACH * error / sqrt(skew), high = delta + most + REACH * error * skew
    return covering(0, scale, low, high, error / hypot(delta, scale), -2)


cdef bint improve(Axis *axis, const double *verdicts) noexcept nogil:
    """Make the axis wider or finer, unless it passes with these verdicts of `judge`. Returns whether it changed."""
    cdef double below = verdicts[0], above = verdicts[1], odd_against_even = verdicts[2], spacing = verdicts[3]
    cdef Py_ssize_t low = axis.low, high = axis.high, more = max(2, axis.size // 4)
    cdef double coarseness = spacing / (SPACING_AT_ZERO if low == axis.bottom and below > 1e-3 else SPACING)
    cdef double finer = min(max(1.4, 1.2 * coarseness), 4.0)
    set_ends(axis, low - more * (below > EDGE_MASS), high + more * (above > EDGE_MASS))
    if axis.low != low or axis.high != high:
        return True
    if not (coarseness > 1 or odd_against_even > ODD_AGAINST_EVEN):
        return False
    axis.step /= finer
    set_ends(axis, (low + 0.5) * finer, (high + 0.5) * finer)
    return True


cdef inline double value_at(Axis axis, double node) noexcept nogil:
    """Nodes are counted from the lowest."""
    cdef double rising = exp_of_moderate((node + (axis.low + 0.5)) * axis.step)
    return axis.centre + 0.5 * axis.scale * (rising - 1 / rising)


cdef inline double width_at(Axis axis, double value) noexcept nogil:
    """The stretch of the axis that a node stands for."""
    return axis.step * hypot(value - axis.centre, axis.scale)
