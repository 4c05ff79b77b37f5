# The comoving distance of one model as a piecewise polynomial; docs/methods/distances.md has the derivation.
#
# With u = 1/√(1+z), the distance in units of c/H0 is χ = ∫ 2u du / √Q from u to 1. A panel covers step = start − u
# from 0 to its width, and there χ = χ(start) + step · G(x), with x = 2 step / width − 1.

cdef double TOLERANCE = 1e-13


cdef struct Panel:
    double powers[TERMS]  # The coefficients of G.
    double start, end
    double scale  # 2 / width
    double chi  # At the start.


cdef struct Place:
    # Each to full relative precision.
    double u, one_minus_u


# Lobatto nodes on [0, 1]; the matrix from values there to Chebyshev coefficients; and from those to powers.
# The two matrices must stay apart: their product has entries of 1e10, whose rounding would not cancel.
cdef double NODES[TERMS]
cdef double TO_SERIES[TERMS][TERMS]
cdef double TO_POWERS[TERMS][TERMS]


cdef void fill_transforms() noexcept:
    cdef int i, n
    cdef int last = TERMS - 1
    for i in range(TERMS):
        NODES[i] = sin(M_PI * i / (2 * last)) ** 2
        for n in range(TERMS):
            TO_SERIES[i][n] = cos(M_PI * ((last - i) * n % (2 * last)) / last) * 2 / last
            if i == 0 or i == last:
                TO_SERIES[i][n] /= 2
            if n == 0 or n == last:
                TO_SERIES[i][n] /= 2
            if i < 2:
                TO_POWERS[i][n] = i == n
            else:
                TO_POWERS[i][n] = (2 * TO_POWERS[i - 1][n - 1] if n else 0) - TO_POWERS[i - 2][n]


fill_transforms()


cdef inline void transform(const double *values, const double *matrix, double *out) noexcept nogil:
    cdef double total[TERMS]
    cdef Py_ssize_t i, n
    for n in range(TERMS):
        total[n] = 0
    for i in range(TERMS):
        for n in range(TERMS):
            total[n] += values[i] * matrix[i * TERMS + n]
    memcpy(out, total, sizeof(total))


cdef inline Place place_of(double z) noexcept nogil:
    cdef double root = sqrt(1 + z)
    cdef double shared = 1 / (1 + z + root)
    cdef Place place
    place.u = (1 + root) * shared
    place.one_minus_u = z * shared
    return place


cdef inline double step_into(const Panel *panel, double u, double one_minus_u) noexcept nogil:
    """start − u, from whichever of u and 1 − u is known better."""
    return one_minus_u - (1 - panel.start) if panel.start > 0.5 else panel.start - u


cdef inline double chi_across(const Panel *panel, double step) noexcept nogil:
    """step · G(x), with G as four interleaved Horner chains, which the processor overlaps."""
    cdef double x = step * panel.scale - 1
    cdef double x2 = x * x
    cdef double x4 = x2 * x2
    cdef const double *top = &panel.powers[TERMS - 4]
    cdef double p0 = top[0], p1 = top[1], p2 = top[2], p3 = top[3]
    for _ in range(TERMS // 4 - 1):
        top -= 4
        p0 = p0 * x4 + top[0]
        p1 = p1 * x4 + top[1]
        p2 = p2 * x4 + top[2]
        p3 = p3 * x4 + top[3]
    return step * ((p0 + x * p1) + x2 * (p2 + x * p3))


cdef inline double chi_at(const Panel *panels, Py_ssize_t count, double z) noexcept nogil:
    """χ at one redshift that the panels cover."""
    cdef Place place = place_of(z)
    cdef const Panel *panel = panels
    while panel < panels + count - 1 and place.u <= panel.end:
        panel += 1
    return panel.chi + chi_across(panel, step_into(panel, place.u, place.one_minus_u))


cdef inline bint sample_integrand(const Model *model, double start, double end, double *values) noexcept nogil:
    """The integrand at a panel's nodes. False if H² is not positive at all of them."""
    cdef double origin[TERMS]
    cdef double step[TERMS]
    cdef double q[TERMS]
    cdef Py_ssize_t i, positive = 0
    # Each node is measured from its nearer end, so that a u far below `start` keeps its digits.
    for i in range(TERMS // 2):
        origin[i] = start
        step[i] = (start - end) * NODES[i]
        origin[TERMS - 1 - i] = end
        step[TERMS - 1 - i] = -step[i]
    friedmann(model, origin, step, TERMS, q)
    for i in range(TERMS):
        positive += q[i] > 0
        values[i] = 2 * (origin[i] - step[i]) / sqrt(q[i])
    return positive == TERMS


cdef vector_int fit(const Model *model, double z_max, Panel *panels) noexcept nogil:
    """Cover [0, z_max] with up to MAX_PANELS, and return how many that took: 0 if H² reaches zero on the way."""
    cdef double last = min(place_of(z_max).u, 1 - 2.0**-40)
    cdef double start = 1, width = 1, chi = 0
    cdef double end, least, error, carry, total
    cdef double values[TERMS]
    cdef double series[TERMS]
    cdef Panel *panel
    cdef int n, count = 0
    while count < MAX_PANELS:
        end = max(start - width, last)
        width = start - end
        if not (width > 0 and sample_integrand(model, start, end, values)):
            return 0
        panel = &panels[count]
        transform(values, &TO_SERIES[0][0], series)
        transform(series, &TO_POWERS[0][0], panel.powers)
        # The error is what the series leaves out, and what rounding will do to the sum of powers.
        error = fabs(series[TERMS - 1]) + fabs(series[TERMS - 2]) + fabs(series[TERMS - 3])
        least = INFINITY
        for n in range(TERMS):
            error += 2e-16 * fabs(panel.powers[n])
            least = min(least, values[n])
        if not error * width <= TOLERANCE * (chi + least * width):
            width *= 0.5
            continue
        # Integrate term by term from x = −1, and divide by x + 1.
        carry = total = 0
        for n in range(TERMS - 1, -1, -1):
            carry = panel.powers[n] / (n + 1) - carry
            panel.powers[n] = carry
            total += carry
        panel.start = start
        panel.end = end
        panel.scale = 2 / width
        panel.chi = chi
        count += 1
        if end == last:
            panel.end = 0  # So that no rounding of u puts z_max beyond the last panel.
            return count
        start = end
        chi += width * total
        width *= 2
    return 0


cdef bint reaches(const Model *model, double z_max) noexcept nogil:
    """Whether H² stays positive from today back to `z_max`."""
    cdef Panel panels[MAX_PANELS]
    if min(model.matter, model.curvature, model.radiation, dark_energy(model).high) >= 0:
        return True
    return fit(model, z_max, panels) > 0
