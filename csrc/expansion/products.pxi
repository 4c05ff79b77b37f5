# Small matrix products. They stay off BLAS, whose threads would fight the pool's and change the last bits.

cdef extern from "Python.h":
    ctypedef struct PyThreadState
    PyThreadState *PyEval_SaveThread() nogil
    void PyEval_RestoreThread(PyThreadState *) nogil

cdef enum:
    # So many sums stay in registers for each of two rows. Three strips hold a curve.
    STRIP = 24
    # In multiply-adds, some 30 µs. Handing the GIL to another thread and back takes longer than a smaller job.
    WORTH_A_RELEASE = 1000000


cdef inline PyThreadState *release_for(double work) noexcept nogil:
    return PyEval_SaveThread() if work > WORTH_A_RELEASE else NULL


cdef inline void reacquire(PyThreadState *state) noexcept nogil:
    if state:
        PyEval_RestoreThread(state)


cdef struct Matrix:
    # Entry (i, j) is at[i · down + j · across].
    const double *at
    Py_ssize_t rows, columns, down, across


cdef inline Matrix matrix_of(const double[:, :] array) noexcept nogil:
    return Matrix(&array[0, 0], array.shape[0], array.shape[1], array.strides[0] // 8, array.strides[1] // 8)


cdef inline Py_ssize_t in_strips(Py_ssize_t columns) noexcept nogil:
    return (columns + STRIP - 1) // STRIP * STRIP


cdef double[::1] room_for(Py_ssize_t size):
    """Scratch that starts on a cache line."""
    cdef double[::1] room = np.empty(size + 8)
    return room[(64 - <size_t> &room[0] % 64) // 8 :]


cdef inline void pack(Matrix matrix, double *packed) noexcept nogil:
    """Copy the rows, each filled up with zeros to a whole number of strips."""
    cdef Py_ssize_t i, j, width = in_strips(matrix.columns)
    for i in range(matrix.rows):
        for j in range(matrix.columns):
            packed[i * width + j] = matrix.at[i * matrix.down + j * matrix.across]
        fill(packed + i * width + matrix.columns, 0, width - matrix.columns)


cdef vector_void multiply(Matrix left, const double *packed, Py_ssize_t columns, double *out) noexcept nogil:
    """out[row, column] = left · packed. An entry's bits do not depend on the other rows or columns."""
    cdef double upper[STRIP]
    cdef double lower[STRIP]
    cdef double a, b
    cdef const double *right
    cdef Py_ssize_t pair, strip, i, k, m, below, size, width = in_strips(columns)
    for pair in range((left.rows + 1) // 2):
        i = 2 * pair
        below = min(i + 1, left.rows - 1)
        for strip in range(width // STRIP):
            for m in range(STRIP):
                upper[m] = lower[m] = 0
            for k in range(left.columns):
                a = left.at[i * left.down + k * left.across]
                b = left.at[below * left.down + k * left.across]
                right = packed + k * width + strip * STRIP
                for m in range(STRIP):
                    upper[m] += a * right[m]
                for m in range(STRIP):
                    lower[m] += b * right[m]
            size = min(<Py_ssize_t> STRIP, columns - strip * STRIP)
            store(out + i * columns + strip * STRIP, upper, size)
            store(out + below * columns + strip * STRIP, lower, size)


cdef inline void store(double *out, const double *sums, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t m
    for m in range(STRIP):
        if m < size:
            out[m] = sums[m]


def matmul(const double[:, :] left, const double[:, :] right):
    """left @ right, in any layout."""
    if left.shape[1] != right.shape[0]:
        raise ValueError(f"{left.shape[1]} columns cannot multiply {right.shape[0]} rows")
    product = np.empty((left.shape[0], right.shape[1]))
    cdef double[:, ::1] out = product
    cdef Py_ssize_t size = right.shape[0] * in_strips(right.shape[1])
    cdef double[::1] packed = room_for(size)
    cdef Matrix first = matrix_of(left), second = matrix_of(right)
    state = release_for((left.shape[0] + 16.0) * size)
    pack(second, &packed[0])
    multiply(first, &packed[0], second.columns, &out[0, 0])
    reacquire(state)
    return product


def quadratic_forms(const double[:, :] points, const double[:, :] fisher, const double[::1] score, double constant):
    """constant − 2 score·g + gᵀ fisher g, for each row g of the points."""
    cdef Py_ssize_t size = score.shape[0]
    if points.shape[1] != size:
        raise ValueError(f"a form in {size} values cannot take {points.shape[1]}")
    forms = np.empty(points.shape[0])
    cdef double[::1] out = forms, room = room_for((size + 2) * in_strips(size))
    cdef Matrix rows = matrix_of(points), form = matrix_of(fisher)
    state = release_for(<double> rows.rows * size * size)
    pack(form, &room[0])
    evaluate_forms(rows, &room[0], &score[0], constant, &room[size * in_strips(size)], &out[0])
    reacquire(state)
    return forms


cdef vector_void evaluate_forms(
    Matrix points, const double *fisher, const double *score, double constant, double *pulled, double *out
) noexcept nogil:
    cdef Py_ssize_t pair, i, j, size = points.columns
    cdef Matrix two = points
    cdef double *terms
    for pair in range((points.rows + 1) // 2):
        two.at = points.at + 2 * pair * points.down
        two.rows = min(2, points.rows - 2 * pair)
        multiply(two, fisher, size, pulled)
        for i in range(two.rows):
            terms = pulled + i * size
            for j in range(size):
                terms[j] = (terms[j] - 2 * score[j]) * two.at[i * two.down + j * two.across]
            out[2 * pair + i] = constant + sum_of(terms, size)
