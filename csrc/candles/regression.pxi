# Weighted least squares with an unknown intrinsic scatter.


def regress(double[:, ::1] columns, y_variance, x_variance, double[::1] coefficients, double[::1] weights):
    """Fit columns[0] by the other columns, by Fisher scoring. The first of them has the errors `x_variance`.

    Replaces columns[0] by the residuals, and fills the coefficients and the weights 1 / s². Returns δ² and its error,
    which are NaN if the columns are not independent.
    """
    cdef const double[::1] y_variances = np.ascontiguousarray(y_variance)
    cdef const double[::1] x_variances = np.ascontiguousarray(x_variance)
    cdef Py_ssize_t terms = coefficients.shape[0], size = weights.shape[0]
    cdef double[:, ::1] normal = np.empty((terms, terms)), room = np.empty((2, size))
    cdef double[::1] step = np.empty(terms)
    cdef double moved, previous, gamma2, delta2 = 0, information = 1
    with nogil:
        fill(&coefficients[0], 0, terms)
        fill(&weights[0], 1, size)
        for _ in range(60):
            moved = move_coefficients(columns, &weights[0], &coefficients[0], normal, &step[0], &room[0, 0])
            if moved < 0:
                delta2 = information = NAN
                break
            previous, gamma2 = delta2, coefficients[0] * coefficients[0]
            information = move_scatter(&columns[0, 0], &y_variances[0], &x_variances[0], gamma2, &delta2, weights, room)
            if previous and moved + 0.5 * information * (delta2 - previous) * (delta2 - previous) < 1e-3:
                break
    return delta2, sqrt(2 / information)


cdef vector_double move_coefficients(
    double[:, ::1] columns,
    const double *weights,
    double *coefficients,
    double[:, ::1] normal,
    double *step,
    double *weighted,
) noexcept nogil:
    """Solve the normal equations, and update the residuals. Returns the fall in χ², or −1 if they are singular."""
    cdef Py_ssize_t c, d, i, terms = normal.shape[0], size = columns.shape[1]
    cdef const double *column
    for c in range(terms):
        column = &columns[c + 1, 0]
        for i in range(size):
            weighted[i] = weights[i] * column[i]
        step[c] = dot(weighted, &columns[0, 0], size)
        for d in range(c + 1):
            normal[c, d] = dot(weighted, &columns[d + 1, 0], size)
    factorise(&normal[0, 0], terms)
    fill(weighted, 1, size)
    cdef double total_weight = dot(weighted, weights, size)
    for c in range(terms):  # This compares each term's own spread with 1e-6.
        if not normal[c, c] * normal[c, c] > 1e-12 * total_weight:
            return -1
    solve_lower(&normal[0, 0], step, terms)
    cdef double moved = dot(step, step, terms)
    solve_upper(&normal[0, 0], step, terms)
    for c in range(terms):
        coefficients[c] += step[c]
        add_multiple(&columns[0, 0], -step[c], &columns[c + 1, 0], size)
    return moved


cdef vector_double move_scatter(
    const double *residuals,
    const double *y_variance,
    const double *x_variance,
    double gamma2,
    double *delta2,
    double[::1] weights,
    double[:, ::1] room,
) noexcept nogil:
    """Update δ² and the weights. Returns the information on δ², Σ w²."""
    cdef Py_ssize_t i, size = weights.shape[0]
    cdef double *squares = &room[0, 0]
    cdef double *excess = &room[1, 0]
    for i in range(size):
        squares[i] = weights[i] * weights[i]
    for i in range(size):
        excess[i] = residuals[i] * residuals[i] - variance(y_variance[i], x_variance[i], gamma2, 0)
    cdef double information = dot(&weights[0], &weights[0], size)
    # A step towards zero is held back, so that an object with no errors keeps a finite weight.
    cdef double least = max(0.1 * delta2[0], 1e-12 if delta2[0] else 1e-4)
    cdef double scatter = max(dot(squares, excess, size) / information, least)
    for i in range(size):
        weights[i] = 1 / variance(y_variance[i], x_variance[i], gamma2, scatter)
    delta2[0] = scatter
    return information
