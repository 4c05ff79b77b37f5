# The calibrations of many selections from one sample, in one call without the GIL.

cdef enum:
    BLOCKS_AT_A_TIME = 32  # This bounds the wait after Ctrl-C, as CHUNK does for the candles.


cdef struct Whole:
    # What a `Resampler` of candles/engines/resampled.py holds. The table has `count` columns and three more rows.
    Py_ssize_t size, count, powers, exact, fewest
    double y_power, x_power, most_doubt
    const double *table
    const int64_t *first
    const double *stencil
    const int64_t *places


def calibrate_selections(sample, const int64_t[:, ::1] selections, Py_ssize_t fewest, double most_doubt):
    """The pivoted vector's mean and covariance for each of selections[:, row], and how many candles that uses.

    The mean is NaN in any unusual case, such as fewer than the `fewest` candles. The doubt of the latent form is
    Σ [(1 − λ) mode]², and may be `most_doubt` times δ²/γ².
    """
    cdef const double[:, ::1] table = sample.table, stencil = sample.draws.stencil
    cdef const int64_t[::1] first = sample.draws.first, places = sample.places
    cdef Whole whole = Whole(
        size=table.shape[1],
        count=table.shape[0] - 3,
        powers=sample.powers,
        exact=sample.exact,
        fewest=fewest,
        y_power=sample.relation.y_power,
        x_power=sample.relation.x_powers[0],
        most_doubt=most_doubt,
        table=&table[0, 0],
        first=&first[0],
        stencil=&stencil[0, 0],
        places=&places[0],
    )
    cdef Py_ssize_t k, cases = selections.shape[0]
    cdef double[:, ::1] means = np.empty((cases, whole.count))
    cdef double[:, :, ::1] covariances = np.zeros((cases, whole.count, whole.count))
    cdef double[::1] sizes = np.empty(cases)
    cdef Lattice lattice = Lattice.__new__(Lattice)
    cdef double *taken
    lattice.draws = draws_in(sample.draws.blocks, sample.draws.count)
    with nogil:
        for k in range(cases):
            taken = take_candles(&lattice.candles, &whole, &selections[k, 0], selections.shape[1], lattice.lasting)
            sizes[k] = lattice.candles.size
            if not calibrate_taken(lattice, &whole, taken, &means[k, 0], &covariances[k, 0, 0]):
                fill(&means[k, 0], NAN, whole.count)
            lattice.lasting.clear()
    return means.base, covariances.base, sizes.base


cdef double *take_candles(
    Measured *candles, const Whole *whole, const int64_t *rows, Py_ssize_t most, Room room
) except NULL nogil:
    """Fill `candles` with those of the rows that are calibrated on. Returns their table."""
    cdef Py_ssize_t c, i, size = 0, count = whole.count
    cdef int64_t *places = <int64_t *> room.take(most)
    for i in range(most):
        places[size] = whole.places[rows[i]]
        size += places[size] >= 0
    cdef double *taken = room.take((count + 3) * size)
    cdef double *stencil = room.take(4 * size)
    cdef int64_t *first = <int64_t *> room.take(size)
    for c in range(count + 3):
        for i in range(size):
            taken[c * size + i] = whole.table[c * whole.size + places[i]]
    for i in range(size):
        first[i] = whole.first[places[i]]
        memcpy(stencil + 4 * i, whole.stencil + 4 * places[i], 4 * sizeof(double))
    candles[0] = Measured(size, count, taken, taken + count * size, taken + (count + 1) * size, first, stencil)
    return taken


cdef int calibrate_taken(
    Lattice lattice, const Whole *whole, double *table, double *mean, double *covariance
) except -1 nogil:
    """Returns whether the case was a usual one."""
    cdef Py_ssize_t size = lattice.candles.size
    cdef double doubt = 0
    cdef Regression fit
    if size < whole.fewest:
        return False
    if whole.powers:
        doubt = make_latent(table, whole.count, size, whole.powers, whole.exact, lattice.scratch) / whole.most_doubt
        lattice.scratch.clear()
    if size > CHUNK:
        check_signals()
    start_regression(&fit, table, whole.count - 1, size, lattice.lasting)
    run_regression(&fit, lattice.candles.y_variance, lattice.candles.x_variance)
    if not (fit.delta2 > 1e-12 and doubt * fit.coefficients[0] * fit.coefficients[0] < fit.delta2):
        return False
    if size > CHUNK:
        check_signals()
    lattice.begin(&fit, whole.y_power, whole.x_power)
    for _ in range(MOST_LATTICES):
        if lattice.is_crowded() or not lattice.lay_out():
            return False
        integrate_all(lattice)
        if not lattice.improve_axes():
            lattice.mix(mean, covariance)
            return doubt * mean[0] * mean[0] < mean[2] * mean[2]
    return False


cdef int integrate_all(Lattice lattice) except -1 nogil:
    cdef Py_ssize_t stop, start = 0
    while start < lattice.draws.block_count:
        if start:
            check_signals()
        stop = min(start + BLOCKS_AT_A_TIME, lattice.draws.block_count)
        lattice.integrate_blocks(start, stop, lattice.scratch)
        start = stop
    return 0


cdef double make_latent(
    double *table, Py_ssize_t count, Py_ssize_t size, Py_ssize_t powers, Py_ssize_t exact, Room room
) except -1 nogil:
    """Give the covariate and σ_x² their latent values. Returns the doubt, or NaN unless τ² is plainly measured."""
    cdef Py_ssize_t c, i, terms = powers + exact
    cdef double *covariate = table + size
    cdef double *x_variance = table + (count + 1) * size
    cdef const double *log_z = x_variance + size
    cdef const double *columns = table + (count - exact) * size
    cdef double *deviation = room.take(size)
    cdef double *reliability = room.take(size)
    cdef double *modes = room.take((1 + terms) * size)
    cdef double doubt = 0
    cdef Regression fit
    start_regression(&fit, modes, terms, size, room)
    if not populate(&fit, covariate, x_variance, log_z, powers, columns, deviation, reliability) > 3 * fit.error:
        return NAN
    for i in range(size):
        covariate[i] -= (1 - reliability[i]) * deviation[i]
    for i in range(size):
        x_variance[i] *= reliability[i]
    for c in range(1 + terms):
        for i in range(size):
            deviation[i] = (1 - reliability[i]) * modes[c * size + i]
        doubt += dot(deviation, deviation, size)
    return doubt
