# Distances at up to BLOCK redshifts. Each pass is a loop that vectorises, on arrays that stay in the first-level cache.

# The Taylor series of sinh(√y)/√y, which is exact to rounding for |y| up to the limit.
cdef double SINH_LIMIT = 10
cdef double SINH_SERIES[14]
SINH_SERIES[:] = [1 / math.factorial(2 * n + 1) for n in range(14)]


cdef inline double transverse_by_series(double curvature, double chi) noexcept nogil:
    cdef double y = curvature * chi * chi
    cdef double total = SINH_SERIES[13]
    cdef int n
    for n in range(12, -1, -1):
        total = total * y + SINH_SERIES[n]
    return chi * total


cdef inline double transverse(double curvature, double chi) noexcept nogil:
    """The transverse comoving distance that goes with χ, in units of c/H0."""
    if fabs(curvature) * chi * chi <= SINH_LIMIT:
        return transverse_by_series(curvature, chi)
    cdef double root = sqrt(fabs(curvature))
    return (sinh(root * chi) if curvature > 0 else sin(root * chi)) / root


cdef vector_void make_transverse(double curvature, Py_ssize_t size, double *chi) noexcept nogil:
    cdef Py_ssize_t i, beyond = 0
    for i in range(size):
        beyond += fabs(curvature) * chi[i] * chi[i] > SINH_LIMIT
    if beyond:
        for i in range(size):
            chi[i] = transverse(curvature, chi[i])
    else:  # Unlike sinh and sin, the series vectorises.
        for i in range(size):
            chi[i] = transverse_by_series(curvature, chi[i])


cdef struct Block:
    double u[BLOCK]
    double one_minus_u[BLOCK]
    double chi[BLOCK]


cdef inline void locate(Block *block, const double *z, Py_ssize_t i) noexcept nogil:
    cdef Place place = place_of(z[i])
    block.u[i] = place.u
    block.one_minus_u[i] = place.one_minus_u


cdef vector_void fill_block(
    Block *block, const Panel *panels, int count, const double *z, Py_ssize_t size
) noexcept nogil:
    """Evaluating every point in each panel beats looking up its own."""
    cdef Panel panel = panels[0]  # A copy, which no store to the block can change.
    cdef Py_ssize_t i, k, inside
    cdef Py_ssize_t lead = min(size, <Py_ssize_t> LEAD)
    cdef double value
    for i in range(lead):
        locate(block, z, i)
    # The divider works on later points while the multipliers work on this one.
    for i in range(size - lead):
        block.chi[i] = chi_across(&panel, block.one_minus_u[i])
        locate(block, z, i + LEAD)
    for i in range(size - lead, size):
        block.chi[i] = chi_across(&panel, block.one_minus_u[i])
    for k in range(1, count):
        panel = panels[k]
        inside = 0
        for i in range(size):
            inside += (block.u[i] > panel.end) & (block.u[i] <= panel.start)
        for i in range(size if inside else 0):
            value = panel.chi + chi_across(&panel, step_into(&panel, block.u[i], block.one_minus_u[i]))
            block.chi[i] = value if block.u[i] <= panel.start else block.chi[i]


cdef vector_void distances_of_block(
    const Model *model,
    const Panel *panels,
    int count,
    const double *near,
    const double *far,
    Py_ssize_t size,
    Kind kind,
    double *out,
) noexcept nogil:
    """Distances in Mpc from the redshifts `near` (from 0 if it is NULL) to `far`."""
    cdef Block source, observer
    cdef double hubble_distance = C / model.H0
    cdef Py_ssize_t i
    fill_block(&source, panels, count, far, size)
    if near:
        fill_block(&observer, panels, count, near, size)
        for i in range(size):
            source.chi[i] -= observer.chi[i]
    if kind != COMOVING and model.curvature != 0:
        make_transverse(model.curvature, size, source.chi)
    if kind == ANGULAR:
        for i in range(size):
            out[i] = source.chi[i] * (hubble_distance * (source.u[i] * source.u[i]))
    elif kind == LUMINOSITY:
        for i in range(size):
            out[i] = source.chi[i] * (hubble_distance * (1 + far[i]))
        for i in range(size if near else 0):
            out[i] /= (1 + near[i]) * (1 + near[i])
    else:
        for i in range(size):
            out[i] = source.chi[i] * hubble_distance
