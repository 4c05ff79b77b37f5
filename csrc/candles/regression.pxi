# Weighted least squares with an unknown intrinsic scatter.

cdef enum:
    STRETCH = 4096  # Rows that stay in the cache for all of a step's passes over them.


cdef struct Regression:
    # columns[0] is fitted by so many further `terms`, each of this `size`, and is replaced by the residuals.
    Py_ssize_t terms, size
    double *columns
    double *coefficients
    double *weights
    # The normal equations, with room for one more unknown, and three spare columns.
    double *normal
    double *step
    double *spare
    # δ² and its error, which are NaN if the columns are not independent.
    double delta2, error


cdef int start_regression(
    Regression *fit, double *columns, Py_ssize_t terms, Py_ssize_t size, Room room
) except -1 nogil:
    fit.terms = terms
    fit.size = size
    fit.columns = columns
    fit.coefficients = room.take(terms)
    fit.weights = room.take(size)
    fit.normal = room.take((terms + 1) * (terms + 1))
    fit.step = room.take(terms + 1)
    fit.spare = room.take(3 * size)
    return 0


cdef Regression regression_in(double[:, ::1] columns, double[::1] coefficients, double[::1] weights, Room room):
    """One that works in these arrays."""
    cdef Regression fit
    start_regression(&fit, &columns[0, 0], coefficients.shape[0], weights.shape[0], room)
    fit.coefficients = &coefficients[0]
    fit.weights = &weights[0]
    return fit


cdef void run_regression(Regression *fit, const double *y_variance, const double *x_variance) noexcept nogil:
    """By Fisher scoring. The first term has the errors `x_variance`, unless that is NULL."""
    cdef const double *errors_in_x = x_variance if x_variance else y_variance
    cdef double moved, previous, gamma2, information = 1
    fit.delta2 = 0
    fill(fit.coefficients, 0, fit.terms)
    fill(fit.weights, 1, fit.size)
    for _ in range(60):
        moved = move_coefficients(fit)
        if moved < 0:
            fit.delta2 = information = NAN
            break
        previous = fit.delta2
        gamma2 = fit.coefficients[0] * fit.coefficients[0] if x_variance else 0
        information = move_scatter(fit, y_variance, errors_in_x, gamma2)
        if previous and moved + 0.5 * information * (fit.delta2 - previous) * (fit.delta2 - previous) < 1e-3:
            break
    fit.error = sqrt(2 / information)


def regress(columns, const double[::1] y_variance, const double[::1] x_variance, coefficients, weights):
    """Run a `Regression`, which fills the coefficients and the weights 1 / s². Returns δ² and its error."""
    cdef Room room = Room()
    cdef Regression fit = regression_in(columns, coefficients, weights, room)
    with nogil:
        run_regression(&fit, &y_variance[0], &x_variance[0])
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
    cdef Py_ssize_t size = values.shape[0], terms = powers + exact.shape[0]
    cdef double[:, ::1] modes = np.empty((1 + terms, size))
    cdef double[::1] deviation = np.empty(size), reliability = np.empty(size)
    cdef Room room = Room()
    cdef Regression fit
    cdef double variance
    with nogil:
        start_regression(&fit, &modes[0, 0], terms, size, room)
        variance = populate(
            &fit, &values[0], &variances[0], &log_z[0], powers, &exact[0, 0], &deviation[0], &reliability[0]
        )
    return None if isnan(fit.delta2) else (deviation.base, variance, fit.error, reliability.base, modes.base)


cdef double populate(
    Regression *fit,
    const double *values,
    const double *variances,
    const double *log_z,
    Py_ssize_t powers,
    const double *exact,
    double *deviation,
    double *reliability,
) noexcept nogil:
    """Returns τ², and leaves the population's modes in the columns of the fit."""
    cdef Py_ssize_t size = fit.size
    memcpy(fit.columns, values, size * sizeof(double))
    fill_powers(fit.columns + size, log_z, powers, size)
    memcpy(fit.columns + (1 + powers) * size, exact, (fit.terms - powers) * size * sizeof(double))
    run_regression(fit, variances, NULL)
    # The first term undoes the bias of a fitted mean. The floor keeps a slope finite where errors hide the spread.
    cdef double variance = max(fit.delta2 + fit.terms / sum_of(fit.weights, size), fit.error)
    memcpy(deviation, fit.columns, size * sizeof(double))
    fill_modes(fit, variance, variances, reliability)
    return variance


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


cdef vector_void fill_modes(Regression *fit, double variance, const double *errors, double *reliability) noexcept nogil:
    """Turn a population's columns into its modes: that of τ², and then the terms of μ, made orthonormal."""
    cdef Py_ssize_t stretch, rows, c, d, i, terms = fit.terms, size = fit.size
    cdef double *weights = fit.weights
    cdef double *row = fit.columns
    cdef double scale = fit.error
    for i in range(size):
        weights[i] = 1 / (variance + errors[i])
        reliability[i] = variance * weights[i]
        row[i] *= scale * weights[i]
    fill_normal(fit, terms)
    factorise(fit.normal, terms)
    for stretch in range(stretches(fit)):
        rows = rows_in(fit, stretch)
        for c in range(terms):
            row = fit.columns + (1 + c) * size + stretch * STRETCH
            for d in range(c):
                add_multiple(row, -fit.normal[c * terms + d], row - (c - d) * size, rows)
            scale = 1 / fit.normal[c * terms + c]
            for i in range(rows):
                row[i] *= scale


cdef inline Py_ssize_t stretches(const Regression *fit) noexcept nogil:
    return (fit.size + STRETCH - 1) // STRETCH


cdef inline Py_ssize_t rows_in(const Regression *fit, Py_ssize_t stretch) noexcept nogil:
    return min(<Py_ssize_t> STRETCH, fit.size - stretch * STRETCH)


cdef inline void fill_normal(Regression *fit, Py_ssize_t width) noexcept nogil:
    """Fill the normal equations, whose matrix has rows of this `width`, and `step` with their right-hand side."""
    cdef Py_ssize_t stretch, rows, c, d, i
    cdef const double *weights
    cdef const double *columns
    cdef double *weighted = fit.spare
    fill(fit.step, 0, fit.terms)
    fill(fit.normal, 0, fit.terms * width)
    for stretch in range(stretches(fit)):
        rows = rows_in(fit, stretch)
        weights = fit.weights + stretch * STRETCH
        columns = fit.columns + stretch * STRETCH
        for c in range(fit.terms):
            for i in range(rows):
                weighted[i] = weights[i] * columns[(1 + c) * fit.size + i]
            fit.step[c] += dot(weighted, columns, rows)
            for d in range(c + 1):
                fit.normal[c * width + d] += dot(weighted, columns + (1 + d) * fit.size, rows)


cdef inline void take_step(Regression *fit) noexcept nogil:
    cdef Py_ssize_t stretch, c
    cdef double *columns
    add_multiple(fit.coefficients, 1, fit.step, fit.terms)
    for stretch in range(stretches(fit)):
        columns = fit.columns + stretch * STRETCH
        for c in range(fit.terms):
            add_multiple(columns, -fit.step[c], columns + (1 + c) * fit.size, rows_in(fit, stretch))


cdef vector_double move_coefficients(Regression *fit) noexcept nogil:
    """Solve the normal equations, and update the residuals. Returns the fall in χ², or −1 if they are singular."""
    cdef Py_ssize_t c, terms = fit.terms
    cdef double total_weight = sum_of(fit.weights, fit.size)
    fill_normal(fit, terms)
    factorise(fit.normal, terms)
    for c in range(terms):  # This compares each term's own spread with 1e-6.
        if not fit.normal[c * terms + c] * fit.normal[c * terms + c] > 1e-12 * total_weight:
            return -1
    solve_lower(fit.normal, fit.step, terms)
    cdef double moved = dot(fit.step, fit.step, terms)
    solve_upper(fit.normal, fit.step, terms)
    take_step(fit)
    return moved


cdef vector_double move_scatter(
    Regression *fit, const double *y_variance, const double *x_variance, double gamma2
) noexcept nogil:
    """Update δ² and the weights. Returns the information on δ², Σ w²."""
    cdef Py_ssize_t stretch, first, rows, i
    cdef const double *residuals = fit.columns
    cdef double *weights = fit.weights
    cdef double information = 0, excess = 0
    for stretch in range(stretches(fit)):
        first = stretch * STRETCH
        rows = rows_in(fit, stretch)
        for i in range(first, first + rows):
            fit.spare[i - first] = weights[i] * (
                residuals[i] * residuals[i] - variance(y_variance[i], x_variance[i], gamma2, 0)
            )
        excess += dot(weights + first, fit.spare, rows)
        information += dot(weights + first, weights + first, rows)
    # A step towards zero is held back, so that an object with no errors keeps a finite weight.
    cdef double least = max(0.1 * fit.delta2, 1e-12 if fit.delta2 else 1e-4)
    cdef double scatter = max(excess / information, least)
    for i in range(fit.size):
        weights[i] = 1 / variance(y_variance[i], x_variance[i], gamma2, scatter)
    fit.delta2 = scatter
    return information


def score_to_peak(
    columns, const double[::1] y_variance, const double[::1] x_variance, coefficients, weights, double delta2
):
    """Carry what `regress` found on to the likelihood's peak, in place. Now γ also feels its share of the scatter.

    Returns δ² and −2 ln L, which is NaN if Fisher scoring does not settle with δ² above 0.
    """
    cdef Room room = Room()
    cdef Regression fit = regression_in(columns, coefficients, weights, room)
    cdef Py_ssize_t unknowns = fit.terms + 1
    cdef double chi2 = NAN
    with nogil:
        for _ in range(40):
            fill_scores(&fit, &y_variance[0], &x_variance[0], delta2)
            factorise(fit.normal, unknowns)
            solve_lower(fit.normal, fit.step, unknowns)
            if dot(fit.step, fit.step, unknowns) < 1e-10:  # What a further step would gain in χ².
                chi2 = dot(fit.spare + fit.size, fit.columns, fit.size) - log_product(fit.weights, fit.size)
                break
            solve_upper(fit.normal, fit.step, unknowns)
            delta2 += fit.step[fit.terms]
            if not delta2 > 1e-30:
                break
            take_step(&fit)
    return delta2, chi2


cdef vector_void fill_scores(
    Regression *fit, const double *y_variance, const double *x_variance, double delta2
) noexcept nogil:
    """The weights, and the slopes of ln L and its Fisher matrix in the coefficients and δ². The second spare is w r."""
    cdef Py_ssize_t i, size = fit.size, terms = fit.terms
    cdef double gamma = fit.coefficients[0]
    cdef const double *residuals = fit.columns
    cdef double *weights = fit.weights
    cdef double *weighted = fit.spare
    cdef double *pulls = fit.spare + size
    cdef double *by_variance = fit.spare + 2 * size
    cdef double *of_delta = fit.normal + terms * (terms + 1)
    for i in range(size):
        weights[i] = 1 / variance(y_variance[i], x_variance[i], gamma * gamma, delta2)
    fill_normal(fit, terms + 1)
    for i in range(size):
        pulls[i] = weights[i] * residuals[i]
        by_variance[i] = 0.5 * (pulls[i] * pulls[i] - weights[i])
    for i in range(size):
        weighted[i] = weights[i] * x_variance[i]
    fit.step[0] += 2 * gamma * dot(by_variance, x_variance, size)
    fit.step[terms] = sum_of(by_variance, size)
    fit.normal[0] += 2 * gamma * gamma * dot(weighted, weighted, size)
    fill(of_delta, 0, terms)
    of_delta[0] = gamma * dot(weighted, weights, size)
    of_delta[terms] = 0.5 * dot(weights, weights, size)
