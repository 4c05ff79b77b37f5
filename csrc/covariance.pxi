# A covariance's symmetry, its Cholesky factor L, and vectors whitened by it.
#
# Row i of L is the covariance's own row, whitened by the rows above it. So one forward substitution does both jobs. It
# takes a strip of vectors side by side.

cdef enum:
    REACH = 240  # So many entries of a strip's vectors stay in the nearest cache.
    BAND = 8  # So many rows of a matrix meet their columns at once.


def symmetrise(const double[:, :] given, double tolerance, double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
    cdef Matrix matrix = matrix_of(given)
    cdef double[::1] allowed = np.sqrt(tolerance * np.diagonal(given))
    cdef Py_ssize_t band, top, i, j, size = matrix.rows, faults = 0
    cdef double entry, mirrored
    cdef double *mean = &out[0, 0]
    with nogil:
        for band in range((stop - start + BAND - 1) // BAND):
            top = start + band * BAND
            for j in range(top, size):
                for i in range(top, min(top + BAND, stop, j + 1)):
                    entry = matrix.at[i * matrix.down + j * matrix.across]
                    mirrored = matrix.at[j * matrix.down + i * matrix.across]
                    faults += not fabs(entry - mirrored) <= allowed[i] * allowed[j]
                    mean[i * size + j] = mean[j * size + i] = 0.5 * (entry + mirrored)
    return not faults


def substitute(const double[:, :] factor, double[:, :] vectors, Py_ssize_t start, Py_ssize_t stop):
    cdef Matrix lower = matrix_of(factor)
    cdef double[::1] strip = room_for(lower.rows * STRIP)
    cdef double[:, :] some
    cdef Py_ssize_t number
    for number in range(start, stop):
        some = vectors[number * STRIP : (number + 1) * STRIP]
        with nogil:
            pack(transposed(matrix_of(some)), &strip[0])
            solve_entries(lower, &strip[0], 0, lower.rows)
            unpack(&strip[0], some)


def finish_rows(double[:, ::1] factor, Py_ssize_t first, Py_ssize_t last):
    cdef Matrix lower = matrix_of(factor)
    cdef double[::1] strip = room_for(last * STRIP)
    cdef double[:, :] some
    cdef Py_ssize_t top, bottom
    for top in range(first, last, STRIP):
        bottom = min(top + STRIP, last)
        some = factor[top:bottom, :bottom]
        with nogil:
            pack(transposed(matrix_of(some)), &strip[0])
            solve_entries(lower, &strip[0], first, top)
            unpack(&strip[first * STRIP], some[:, first:top])
            take_out_solved(lower, &strip[0], top, bottom)
            factorise_corner(&strip[top * STRIP], bottom - top)
            unpack(&strip[top * STRIP], some[:, top:])
            factor[top:bottom, bottom:last] = 0


cdef inline Matrix transposed(Matrix matrix) noexcept nogil:
    return Matrix(matrix.at, matrix.columns, matrix.rows, matrix.across, matrix.down)


cdef inline void unpack(const double *strip, double[:, :] vectors) noexcept nogil:
    cdef Py_ssize_t k, m
    for k in range(vectors.shape[1]):
        for m in range(vectors.shape[0]):
            vectors[m, k] = strip[k * STRIP + m]


cdef vector_void solve_entries(Matrix lower, double *strip, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Whiten some entries of the strip's vectors, given the earlier ones."""
    cdef Py_ssize_t i, k, m, end
    cdef double diagonal
    while start < stop:
        end = min(start + STRIP, stop)
        take_out_solved(lower, strip, start, end)
        for i in range(start, end):
            for k in range(start, i):
                add_multiple(strip + i * STRIP, -lower.at[i * lower.down + k * lower.across], strip + k * STRIP, STRIP)
            diagonal = lower.at[i * (lower.down + lower.across)]
            for m in range(STRIP):
                strip[i * STRIP + m] /= diagonal
        start = end


cdef inline void take_out_solved(Matrix lower, double *strip, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """From at most a STRIP of entries, subtract what all those before `start` explain."""
    cdef double explained[STRIP * STRIP]
    cdef Matrix block = lower
    cdef Py_ssize_t part, first
    block.rows = stop - start
    for part in range((start + REACH - 1) // REACH):
        first = part * REACH
        block.at = lower.at + start * lower.down + first * lower.across
        block.columns = min(<Py_ssize_t> REACH, start - first)
        multiply(block, strip + first * STRIP, STRIP, explained)
        add_multiple(strip + start * STRIP, -1, explained, block.rows * STRIP)


cdef inline void factorise_corner(double *corner, Py_ssize_t size) noexcept nogil:
    """Turn corner[size, STRIP] into Lᵀ. From the first row that is not positive definite, L's diagonal is 0 or NaN."""
    cdef Py_ssize_t i, k, m
    cdef double root
    for i in range(size):
        for k in range(i):
            add_multiple(corner + i * STRIP, -corner[k * STRIP + i], corner + k * STRIP, STRIP)
        root = sqrt(corner[i * STRIP + i])
        for m in range(STRIP):
            corner[i * STRIP + m] = corner[i * STRIP + m] / root if m > i else 0
        corner[i * STRIP + i] = root
