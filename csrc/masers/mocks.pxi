# Likelihood ratios of mock megamasers, fitted side by side, one to a vector lane.
#
# On the tangent to the distance curve, and with a parabola for the distance's χ², a galaxy's best velocity and its χ²
# have closed forms. Each pass moves the tangent and the parabola to that velocity, and takes one Newton step in the
# `scale` 1/H0, the `matter` Ωm and the `scatter` σ_pec².

cdef enum:
    LANES = 64
    PASSES = 25

cdef double MOCK_TOLERANCE = 1e-4  # The last Newton step's gain is subtracted too, which leaves about 1e-5.

ctypedef double Row[LANES]


cdef struct Span:
    # As in kernels/masers/table.py.
    double start, low, high, origin


cdef struct Copies:
    # Of one galaxy. The parabola is the χ² of a Gaussian of `variance` about `centre`, plus a constant.
    Row observed, measured, width, velocity, centre, variance


cdef struct Sums:
    # Derivatives are those of half the cost. `doubt` bounds the error that the tangents leave.
    Row cost, doubt
    Row by_scale, by_scale_twice
    Row by_matter, by_matter_twice, by_matter_and_scale
    Row by_scatter, by_scatter_twice, by_scatter_and_scale


cdef struct Fits:
    # `least` is the cost that the next step should reach, or NaN if that step is still large.
    Row scale, matter, scatter, least
    Sums sums
    # Of the galaxy in hand: the curve at its velocity, and its distance's χ² at the `contact`.
    Row distance, slope, bend, response
    Row contact, chi2, first, second, third


cdef inline void expand(Fits *fit, const Copies *galaxy, double own, double skew) noexcept nogil:
    """Expand the distance curve about each lane's velocity, and the distance's χ² about its best on the last parabola.

    In one loop, each root and quotient would wait for the one before, with no other lane's work in sight.
    """
    cdef Py_ssize_t l
    cdef Curve curve
    cdef Term term
    cdef double tangent, lever, blur, centre, variance
    for l in range(LANES):
        curve = hubble_distance(galaxy.velocity[l], fit.matter[l])
        fit.distance[l] = curve.distance
        fit.slope[l] = curve.slope
        fit.bend[l] = curve.bend
        fit.response[l] = curve.response
    for l in range(LANES):
        tangent = fit.distance[l] + fit.slope[l] * (galaxy.observed[l] - galaxy.velocity[l])
        lever = fit.scale[l] * fit.slope[l]
        blur = lever * lever * (own + fit.scatter[l])
        centre = galaxy.centre[l]
        variance = galaxy.variance[l]
        fit.contact[l] = centre + (fit.scale[l] * tangent - centre) * variance / (variance + blur)
    for l in range(LANES):
        term = distance_term(fit.contact[l] - galaxy.measured[l], galaxy.width[l], skew)
        fit.chi2[l] = term.chi2
        fit.first[l] = term.first
        fit.second[l] = term.second
        fit.third[l] = term.third


cdef inline void add_galaxy(
    Fits *fit, Copies *galaxy, double own, double scatter_weight, bint with_matter, bint with_scatter
) noexcept nogil:
    """Add an expanded galaxy's terms to each lane's sums, and move its velocities to the best on their tangents."""
    cdef Py_ssize_t l
    cdef double scale, velocity, velocity_variance, slope, bend, first, second, tangent, lever, blur, variance, centre
    cdef double gap, weight, pull, slip, twist, move, bow, fitted, mirrored, by_matter, relief, price
    for l in range(LANES):
        scale = fit.scale[l]
        velocity = galaxy.velocity[l]
        velocity_variance = own + fit.scatter[l]
        slope = fit.slope[l]
        bend = fit.bend[l]
        first = fit.first[l]
        second = fit.second[l]
        tangent = fit.distance[l] + slope * (galaxy.observed[l] - velocity)
        lever = scale * slope
        blur = lever * lever * velocity_variance
        # In the long tail the parabola opens downwards. That serves, while the velocity's term outweighs it.
        variance = 1 / (second if second * blur > -0.5 else NAN)
        centre = fit.contact[l] - first * variance
        galaxy.centre[l] = centre
        galaxy.variance[l] = variance
        gap = scale * tangent - centre
        weight = second / (1 + second * blur)  # 1 / (variance + blur), without waiting for the variance.
        pull = gap * weight
        slip = (pull - first) * variance  # From the contact to the best distance on this parabola.
        twist = fit.third[l] * slip * slip * slip * (1. / 3)  # What the parabola leaves out there.
        move = galaxy.observed[l] - pull * lever * velocity_variance - velocity
        galaxy.velocity[l] = velocity + move
        bow = pull * scale * bend * move * move  # What the curve's bend adds to χ² over that move.
        fitted = fit.distance[l] + slope * move
        mirrored = 2 * fitted - tangent  # The derivative of `pull` by the scale, over `weight`.

        fit.sums.cost[l] += fit.chi2[l] - first * first * variance + gap * pull + bow + twist
        fit.sums.doubt[l] += fabs(bow * bend * move) * 10 + fabs(twist) * 3
        fit.sums.by_scale[l] += pull * (fitted + 0.5 * bend * move * move)
        fit.sums.by_scale_twice[l] += weight * mirrored * mirrored - (pull * slope) * (pull * slope) * velocity_variance
        if with_matter:
            # To first order in z, the response grows as the distance, and the second derivative is 4 response² D.
            by_matter = fit.response[l] * (fitted + slope * move)
            fit.sums.by_matter[l] += pull * scale * by_matter
            fit.sums.by_matter_twice[l] += scale * by_matter * (weight * scale * by_matter + 4 * pull * fit.response[l])
            fit.sums.by_matter_and_scale[l] += (weight * mirrored * scale + pull) * by_matter
        if with_scatter:
            relief = (pull * lever) * (pull * lever)
            price = scatter_weight / (1 + scatter_weight * fit.scatter[l])
            fit.sums.cost[l] += scatter_term(scatter_weight, fit.scatter[l])
            fit.sums.by_scatter[l] += 0.5 * (price - relief)
            fit.sums.by_scatter_twice[l] += relief * lever * lever * weight - 0.5 * price * price
            fit.sums.by_scatter_and_scale[l] -= pull * lever * (lever * weight * mirrored + pull * slope)


cdef vector_void find_sums(Fits *fit, Copies *galaxies, Table table, Span matter, Span scatter) noexcept nogil:
    cdef Py_ssize_t i
    cdef double own
    memset(&fit.sums, 0, sizeof(Sums))
    for i in range(table.count):
        own = own_variance(table, i)
        expand(fit, galaxies + i, own, entry(table, SKEW, i))
        if scatter.low < scatter.high:  # With constants, each case compiles to a loop of its own.
            add_galaxy(fit, galaxies + i, own, entry(table, SCATTER_WEIGHT, i), True, True)
        elif matter.low < matter.high:
            add_galaxy(fit, galaxies + i, own, 0, True, False)
        else:
            add_galaxy(fit, galaxies + i, own, 0, False, False)


cdef inline Move bounded_step(double value, Span span, double gradient, double curvature) noexcept nogil:
    """Newton's step, as far as the span allows, and what it gains."""
    curvature = max(curvature, 1e-100)
    cdef double reach = value - span.origin
    cdef double step = min(max(-gradient / curvature, span.low - value, -0.5 * reach), span.high - value, reach)
    return Move(0, step, -step * (2 * gradient + curvature * step))


cdef vector_void take_steps(Fits *fit, bint is_free, Span matter, Span scatter) noexcept nogil:
    """Take each lane's step, with H0 free or held.

    With the scale eliminated, Ωm and σ_pec are all but independent, and each takes its own step.
    """
    cdef Py_ssize_t l
    cdef double scale, by_scale, matter_link, scatter_link, softness, scale_step, gain, freedom = is_free
    cdef Move in_matter, in_scatter
    for l in range(LANES):
        scale = fit.scale[l]
        by_scale = fit.sums.by_scale[l]
        matter_link = fit.sums.by_matter_and_scale[l]
        scatter_link = fit.sums.by_scatter_and_scale[l]
        softness = freedom / max(fit.sums.by_scale_twice[l], 1e-100)
        in_matter = bounded_step(
            fit.matter[l],
            matter,
            fit.sums.by_matter[l] - matter_link * by_scale * softness,
            fit.sums.by_matter_twice[l] - matter_link * matter_link * softness,
        )
        in_scatter = bounded_step(
            fit.scatter[l],
            scatter,
            fit.sums.by_scatter[l] - scatter_link * by_scale * softness,
            fit.sums.by_scatter_twice[l] - scatter_link * scatter_link * softness,
        )
        scale_step = -(by_scale + matter_link * in_matter.step + scatter_link * in_scatter.step) * softness
        fit.scale[l] = scale + min(max(scale_step, -0.4 * scale), 0.4 * scale)
        fit.matter[l] += in_matter.step
        fit.scatter[l] += in_scatter.step
        gain = by_scale * by_scale * softness + in_matter.gain + in_scatter.gain
        fit.least[l] = fit.sums.cost[l] - gain if gain + fit.sums.doubt[l] < MOCK_TOLERANCE else NAN


cdef void settle(Fits *fit, Copies *galaxies, Table table, bint is_free, Span matter, Span scatter) noexcept nogil:
    cdef Py_ssize_t l
    cdef bint is_unsettled
    if is_free:  # The held fit's last sums give the first step.
        take_steps(fit, is_free, matter, scatter)
    for _ in range(PASSES - is_free):
        find_sums(fit, galaxies, table, matter, scatter)
        take_steps(fit, is_free, matter, scatter)
        is_unsettled = False
        for l in range(LANES):
            is_unsettled |= isnan(fit.least[l])
        if not is_unsettled:
            return


def likelihood_ratios(
    double h0,
    matter_span,
    scatter_span,
    const double[:, ::1] given,
    const double[:, :] velocities,
    const double[:, :] distances,
    const double[:, :] widths,
    double[::1] out,
):
    cdef Span matter = matter_span._asdict(), scatter = scatter_span._asdict()
    cdef Table table = Table(given.shape[1], &given[0, 0])
    cdef double[::1] room = np.empty((sizeof(Fits) + table.count * sizeof(Copies)) // sizeof(double) + 8)
    cdef Fits *fit = <Fits *> ((<size_t> &room[0] + 63) // 64 * 64)  # On a cache line.
    cdef Copies *galaxies = <Copies *> (fit + 1)
    cdef Py_ssize_t group, first, count, i, l, mock
    with nogil:
        for group in range((out.shape[0] + LANES - 1) // LANES):
            first = group * LANES
            count = min(<Py_ssize_t> LANES, out.shape[0] - first)
            for i in range(table.count):
                for l in range(LANES):
                    mock = first + min(l, count - 1)
                    galaxies[i].observed[l] = galaxies[i].velocity[l] = velocities[i, mock]
                    galaxies[i].measured[l] = galaxies[i].centre[l] = distances[i, mock]
                    galaxies[i].width[l] = widths[i, mock]
                    galaxies[i].variance[l] = widths[i, mock] * widths[i, mock]
            for l in range(LANES):
                fit.scale[l] = 1 / h0
                fit.matter[l] = matter.start
                fit.scatter[l] = scatter.start
            settle(fit, galaxies, table, False, matter, scatter)
            memcpy(&out[first], fit.least, count * sizeof(double))
            settle(fit, galaxies, table, True, matter, scatter)
            for l in range(count):
                out[first + l] = fabs(out[first + l] - fit.least[l])
