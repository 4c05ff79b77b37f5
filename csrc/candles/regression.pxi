# Weighted least squares with an unknown intrinsic scatter.


@cython.final
cdef class Regression:
    """Fits columns[0] by the other columns, by Fisher scoring, and replaces it by the residuals."""

    cdef double[:, ::1] columns, normal, room
    cdef double[::1] coefficients, weights, step
    # δ² and its error, which are NaN if the columns are not independent.
    cdef double delta2, error

    def __init__(self, columns, coefficients, weights):
        self.columns = columns
        self.coefficients = coefficients
        self.weights = weights
        self.normal = np.empty((len(coefficients), len(coefficients)))
        self.step = np.empty(len(coefficients))
        self.room = np.empty((2, len(weights)))

    cdef void run(self, const double *y_variance, const double *x_variance) noexcept nogil:
        """The first of the other columns has the errors `x_variance`, unless that is NULL."""
        cdef double *coefficients = &self.coefficients[0]
        cdef const double *errors_in_x = x_variance if x_variance else y_variance
        cdef double moved, previous, gamma2, delta2 = 0, information = 1
        fill(coefficients, 0, self.coefficients.shape[0])
        fill(&self.weights[0], 1, self.weights.shape[0])
        for _ in range(60):
            moved = move_coefficients(
                self.columns, &self.weights[0], coefficients, self.normal, &self.step[0], &self.room[0, 0]
            )
            if moved < 0:
                delta2 = information = NAN
                break
            previous = delta2
            gamma2 = coefficients[0] * coefficients[0] if x_variance else 0
            information = move_scatter(
                &self.columns[0, 0], y_variance, errors_in_x, gamma2, &delta2, self.weights, self.room
            )
            if previous and moved + 0.5 * information * (delta2 - previous) * (delta2 - previous) < 1e-3:
                break
        self.delta2 = delta2
        self.error = sqrt(2 / information)


def regress(columns, const double[::1] y_variance, const double[::1] x_variance, coefficients, weights):
    """Run a `Regression`, which fills the coefficients and the weights 1 / s². Returns δ² and its error."""
    cdef Regression fit = Regression(columns, coefficients, weights)
    with nogil:
        fit.run(&y_variance[0], &x_variance[0])
    return fit.delta2, fit.error


def fit_population(
    const double[::1] values,
    const double[::1] variances,
    const double[::1] log_z,
    const double[:, ::1] exact,
    Py_ssize_t powers,
):
    """The fields of a `Population` whose mean follows so many `powers` of ln z, from the 0th on, and exact[j].

    None if those terms are not independent.
    """
    cdef Py_ssize_t c, size = values.shape[0], terms = powers + exact.shape[0]
    cdef double[:, ::1] table = np.empty((1 + terms, size))
    cdef double[::1] deviation = np.empty(size), reliability = np.empty(size)
    cdef Regression fit = Regression(table.base, np.empty(terms), np.empty(size))
    cdef double variance
    with nogil:
        memcpy(&table[0, 0], &values[0], size * sizeof(double))
        fill_powers(&table[1, 0], &log_z[0], powers, size)
        for c in range(exact.shape[0]):
            memcpy(&table[1 + powers + c, 0], &exact[c, 0], size * sizeof(double))
        fit.run(&variances[0], NULL)
        # The first term undoes the bias of a fitted mean. The floor keeps a slope finite where errors hide the spread.
        variance = max(fit.delta2 + terms / sum_of(&fit.weights[0], size), fit.error)
        memcpy(&deviation[0], &table[0, 0], size * sizeof(double))
        fill_modes(fit, variance, &variances[0], &reliability[0])
    return None if isnan(fit.delta2) else (deviation.base, variance, fit.error, reliability.base, table.base)


cdef vector_void fill_powers(double *rows, const double *values, Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """So many powers of the values, once those have a mean of 0 and a spread of 1."""
    cdef Py_ssize_t c, i
    cdef double scale, mean = sum_of(values, size) / size
    for i in range(size):
        rows[i] = values[i] - mean
    scale = 1 / (sqrt(dot(rows, rows, size) / size) + 1e-6)
    fill(rows, 1, size)
    for c in range(1, count):
        for i in range(size):
            rows[c * size + i] = rows[(c - 1) * size + i] * ((values[i] - mean) * scale)


cdef vector_void fill_modes(Regression fit, double variance, const double *errors, double *reliability) noexcept nogil:
    """Turn a population's columns into its modes: that of τ², and then the terms of μ, made orthonormal."""
    cdef Py_ssize_t c, d, i, terms = fit.normal.shape[0], size = fit.weights.shape[0]
    cdef double *weights = &fit.weights[0]
    cdef double *row = &fit.columns[0, 0]
    cdef double scale = fit.error
    for i in range(size):
        weights[i] = 1 / (variance + errors[i])
        reliability[i] = variance * weights[i]
        row[i] *= scale * weights[i]
    factorise_normal(fit.columns, weights, fit.normal, &fit.step[0], &fit.room[0, 0])
    for c in range(terms):
        row = &fit.columns[1 + c, 0]
        for d in range(c):
            add_multiple(row, -fit.normal[c, d], &fit.columns[1 + d, 0], size)
        scale = 1 / fit.normal[c, c]
        for i in range(size):
            row[i] *= scale


def first_moves(
    double[:, ::1] columns, const double[::1] weights, double delta2, double lever, const double[:, :] sums
):
    """γ's error in a finished `Regression`, and to lowest order how each draw moves γ and δ, with the ends of those.

    sums[column, draw] holds Σ w e·column and, last, Σ w e². Each of its rows is contiguous.
    """
    cdef Py_ssize_t c, d, m, terms = columns.shape[0] - 1, draws = sums.shape[1]
    cdef double[:, ::1] normal = np.empty((terms, terms)), root = np.empty((terms, terms))
    cdef double[:, ::1] covariance = np.empty((terms, terms)), moves = np.empty((2, draws))
    cdef double[::1] pulls = np.empty(terms), room = np.empty(weights.shape[0])
    cdef double *of_term = &moves[0, 0]
    cdef double *changes = &moves[1, 0]
    cdef double delta = sqrt(delta2), total_weight = sum_of(&weights[0], weights.shape[0])
    factorise_normal(columns, &weights[0], normal, &pulls[0], &room[0])
    invert(&normal[0, 0], &root[0, 0], &covariance[0, 0], terms)
    for m in range(draws):
        changes[m] = 2 * sums[0, m] + lever * sums[1 + terms, m]  # Those of χ², over the lever.
    for c in range(terms - 1, -1, -1):  # γ comes last, so its moves stay.
        fill(of_term, 0, draws)
        for d in range(terms):
            add_multiple(of_term, lever * covariance[c, d], &sums[1 + d, 0], draws)
        for m in range(draws):
            changes[m] -= of_term[m] * sums[1 + c, m]
    for m in range(draws):
        changes[m] = sqrt(max(delta2 + lever / total_weight * changes[m], 0)) - delta
    return sqrt(covariance[0, 0]), moves.base, extent(moves[0]), extent(moves[1])


cdef inline void factorise_normal(
    double[:, ::1] columns, const double *weights, double[:, ::1] normal, double *pulls, double *weighted
) noexcept nogil:
    """Fill `normal` with the Cholesky factor of the normal equations, and `pulls` with their right-hand side."""
    cdef Py_ssize_t c, d, i, terms = normal.shape[0], size = columns.shape[1]
    cdef const double *column
    for c in range(terms):
        column = &columns[c + 1, 0]
        for i in range(size):
            weighted[i] = weights[i] * column[i]
        pulls[c] = dot(weighted, &columns[0, 0], size)
        for d in range(c + 1):
            normal[c, d] = dot(weighted, &columns[d + 1, 0], size)
    factorise(&normal[0, 0], terms)


cdef vector_double move_coefficients(
    double[:, ::1] columns,
    const double *weights,
    double *coefficients,
    double[:, ::1] normal,
    double *step,
    double *weighted,
) noexcept nogil:
    """Solve the normal equations, and update the residuals. Returns the fall in χ², or −1 if they are singular."""
    cdef Py_ssize_t c, terms = normal.shape[0], size = columns.shape[1]
    cdef double total_weight = sum_of(weights, size)
    factorise_normal(columns, weights, normal, step, weighted)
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
