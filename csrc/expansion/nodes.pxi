# Curves held by their values on nodes that are `spacing` apart in t = ln(1+z). models/nodes.py describes them.

cdef enum:
    # The time of each, in multiply-adds.
    A_POINT = 80
    A_NODE = 80


cdef inline double log_or_nan(double x) noexcept nogil:
    """NaN unless 0 < x < ∞."""
    cdef double value = log_of_normal(x) + (x - x)
    return value if x > 0 else NAN


def locate(const double[:] z, double spacing, Py_ssize_t size):
    """Each redshift's first node among `size` of them, and the weights of its four in the cubic through them."""
    firsts = np.empty(z.shape[0], np.int64)
    stencil = np.empty((z.shape[0], 4))
    cdef int64_t[::1] first = firsts
    cdef double[:, ::1] weights = stencil
    cdef Matrix redshifts = Matrix(&z[0], z.shape[0], 1, z.strides[0] // 8, 0)
    state = release_for(z.shape[0] * A_POINT)
    place(redshifts, spacing, size, &first[0], &weights[0, 0])
    reacquire(state)
    return firsts, stencil


cdef vector_void place(Matrix z, double spacing, Py_ssize_t size, int64_t *first, double *weights) noexcept nogil:
    cdef Py_ssize_t i
    cdef int node
    cdef double x, scale, last = size - 3
    for i in range(z.rows):
        scale = 1 + z.at[i * z.down]
        x = (log_or_nan(scale) + (z.at[i * z.down] - (scale - 1)) / scale) / spacing  # With what 1 + z rounded off.
        node = <int> (min(x, last) if x > 1 else 1) - 1
        first[i] = node
        x -= node
        weights[4 * i] = -(x - 1) * (x - 2) * (x - 3) * (1.0 / 6)
        weights[4 * i + 1] = x * (x - 2) * (x - 3) * 0.5
        weights[4 * i + 2] = -x * (x - 1) * (x - 3) * 0.5
        weights[4 * i + 3] = x * (x - 1) * (x - 2) * (1.0 / 6)


def interpolate(
    const double[:, :] curves,
    const int64_t[:] first,
    const double[:, :] weights,
    const double[:] base,
    double[:, ::1] out,
):
    """out[m, i] = base[i] + curve m at point i."""
    cdef Py_ssize_t m, i, k
    cdef double value
    state = release_for(A_POINT / 2.0 * curves.shape[0] * first.shape[0])
    for m in range(curves.shape[0]):
        for i in range(first.shape[0]):
            value = 0
            for k in range(4):
                value += weights[i, k] * curves[m, first[i] + k]
            out[m, i] = base[i] + value
    reacquire(state)


def flat_histories(const double[:] omega_m, double spacing, Py_ssize_t size):
    """g[model, node] and ln h[model, node] in flat ΛCDM."""
    cdef Py_ssize_t m, j, count = omega_m.shape[0]
    curves = np.empty((count, size)), np.empty((count, size))
    cdef double[:, ::1] shapes = curves[0], ln_h = curves[1]
    cdef double[::1] room = room_for(3 * size + 16)
    cdef double *growth = &room[2 * size + 16]
    state = release_for(1.5 * A_NODE * count * size)
    for j in range(size):
        growth[j] = expm1(3 * spacing * j)
    for m in range(count):
        flat_rate(omega_m[m], growth, size, &ln_h[m, 0])
        integrate_one(&ln_h[m, 0], spacing, size, &room[0], &shapes[m, 0])
    reacquire(state)
    return curves


cdef vector_void flat_rate(double omega_m, const double *growth, Py_ssize_t size, double *ln_h) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size):
        ln_h[j] = 0.5 * log_or_nan(1 + omega_m * growth[j])


def integrate(const double[:, ::1] ln_h, double spacing):
    """g = log10(∫dz/h / t) in a flat universe, for each of ln_h[curve, node]."""
    cdef Py_ssize_t m, size = ln_h.shape[1]
    curves = np.empty((ln_h.shape[0], size))
    cdef double[:, ::1] shapes = curves
    cdef double[::1] room = room_for(2 * size + 16)
    state = release_for(<double> A_NODE * ln_h.shape[0] * size)
    for m in range(ln_h.shape[0]):
        integrate_one(&ln_h[m, 0], spacing, size, &room[0], &shapes[m, 0])
    reacquire(state)
    return curves


cdef vector_void integrate_one(
    const double *ln_h, double spacing, Py_ssize_t size, double *room, double *shape
) noexcept nogil:
    """The room holds two rows that are filled up to whole vectors, which spares the series a scalar ending."""
    cdef int j, whole = (size + 7) // 8 * 8
    cdef double x
    cdef double *means = room + whole
    fill(room + whole - 8, 0, 8)
    fill(means + whole - 8, 1, 8)
    for j in range(<int> size):
        x = spacing * j - ln_h[j]
        room[j] = 700 if x > 700 else -700 if x < -700 else x
    for j in range(whole):
        room[j] = exp_of_moderate(room[j])
    running_mean(room, size, means)
    for j in range(whole):  # The cubic through a very rough integrand can dip below zero.
        means[j] = M_LOG10E * log_or_nan(1e-300 if means[j] < 1e-300 else means[j])
    memcpy(shape, means, size * sizeof(double))


cdef inline void running_mean(const double *f, int size, double *out) noexcept nogil:
    """out[j] is the mean of the interpolated f between nodes 0 and j."""
    cdef int j
    cdef double total = 0
    out[0] = f[0]
    out[1] = 9 * f[0] + 19 * f[1] - 5 * f[2] + f[3]
    for j in range(2, size - 1):
        out[j] = 13 * (f[j - 1] + f[j]) - f[j - 2] - f[j + 1]
    out[size - 1] = 9 * f[size - 1] + 19 * f[size - 2] - 5 * f[size - 3] + f[size - 4]
    for j in range(1, size):
        total += out[j]
        out[j] = total
    for j in range(1, size):
        out[j] /= 24 * j


def jacobian(const double[::1] ln_h, double spacing):
    """The derivatives of `integrate` for one curve: [k, j] is ∂g_j / ∂ln h_k."""
    cdef Py_ssize_t j, k, size = ln_h.shape[0]
    derivatives = np.empty((size, size))
    cdef double[:, ::1] shares = derivatives, room = np.empty((2, size))
    cdef double *integrand = &room[0, 0]
    cdef double *means = &room[1, 0]
    fill(integrand, 0, 2 * size)
    for k in range(size):
        integrand[k] = exp(spacing * k - ln_h[k])
        running_mean(integrand, size, &shares[k, 0])
        add_multiple(means, 1, &shares[k, 0], size)
        integrand[k] = 0
    for j in range(size):
        means[j] = -M_LOG10E / means[j]
    for k in range(size):
        for j in range(size):
            shares[k, j] *= means[j]
    return derivatives
