# Matrix products. They stay off BLAS, whose threads would fight the pool's and change the last bits.

cdef extern from "Python.h":
    ctypedef struct PyThreadState
    PyThreadState *PyEval_SaveThread() nogil
    void PyEval_RestoreThread(PyThreadState *) nogil

cdef extern from *:
    """
    #if defined(__GNUC__) && !defined(__clang__)
    #pragma GCC optimize("ira-region=one")  /* Or one of a product's sums goes on the stack, which halves its speed. */
    #endif
    """

cdef enum:
    # So many sums stay in registers for each of a few rows. Three strips hold a curve.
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
    cdef Py_ssize_t top = 0
    while HAS_WIDEST_VECTORS and top + 4 <= left.rows:
        multiply_rows(left, top, 4, packed, columns, out)
        top += 4
    while top + 2 <= left.rows:
        multiply_rows(left, top, 2, packed, columns, out)
        top += 2
    if top < left.rows:
        multiply_rows(left, top, 1, packed, columns, out)


cdef inline void multiply_rows(
    Matrix left, Py_ssize_t top, Py_ssize_t height, const double *packed, Py_ssize_t columns, double *out
) noexcept nogil:
    """As many rows as the registers can hold the sums of."""
    cdef double sums[4][STRIP]
    cdef double entry
    cdef const double *right
    cdef Py_ssize_t strip, i, k, m, width = in_strips(columns)
    for strip in range(width // STRIP):
        for i in range(height):
            fill(sums[i], 0, STRIP)
        for k in range(left.columns):
            right = packed + k * width + strip * STRIP
            for i in range(height):
                entry = left.at[(top + i) * left.down + k * left.across]
                for m in range(STRIP):
                    sums[i][m] += entry * right[m]
        for i in range(height):
            store(out + (top + i) * columns + strip * STRIP, sums[i], columns - strip * STRIP)


cdef inline void store(double *out, const double *sums, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t m
    for m in range(STRIP):
        if m < size:
            out[m] = sums[m]
