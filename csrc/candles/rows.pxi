# Loops over rows that vectorise. They add in a fixed order, so no result depends on the threads or on an address.

cdef enum:
    LANES = 16


cdef inline double dot(const double *left, const double *right, Py_ssize_t size) noexcept nogil:
    cdef double partial[LANES]
    cdef double total = 0
    cdef Py_ssize_t group, i, whole = size - size % LANES
    for i in range(LANES):
        partial[i] = 0
    for group in range(size // LANES):
        for i in range(LANES):
            partial[i] += left[group * LANES + i] * right[group * LANES + i]
    for i in range(whole, size):
        total += left[i] * right[i]
    for i in range(LANES // 2):
        partial[i] += partial[i + LANES // 2]
    for i in range(LANES // 4):
        total += partial[i] + partial[i + LANES // 4]
    return total


cdef inline void add_multiple(double *row, double multiple, const double *other, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        row[i] += multiple * other[i]


cdef inline void fill(double *row, double value, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        row[i] = value


cdef inline double exp_of_moderate(double x) noexcept nogil:
    """e^x to about 1e-14, for |x| < 700. The C library's would keep its loop scalar."""
    # Adding 1.5 · 2⁵² leaves the nearest integer in the low bits.
    cdef double shifted = x * M_LOG2E + 6755399441055744.0
    cdef double r = x - (shifted - 6755399441055744.0) * M_LN2
    cdef double series = INVERSE_FACTORIALS[11], power_of_two
    cdef uint64_t bits
    cdef int n
    for n in range(10, -1, -1):
        series = series * r + INVERSE_FACTORIALS[n]
    memcpy(&bits, &shifted, sizeof(bits))
    bits = (bits + 1023) << 52
    memcpy(&power_of_two, &bits, sizeof(bits))
    return series * power_of_two


cdef double INVERSE_FACTORIALS[12]
INVERSE_FACTORIALS[:] = [1 / math.factorial(n) for n in range(12)]
