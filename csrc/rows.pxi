# Loops over rows that vectorise. They add in a fixed order, so no result depends on the threads or on an address.

include "elementary.pxi"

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
    return with_lanes(total, partial)


cdef inline double with_lanes(double total, double *partial) noexcept nogil:
    """Add the lanes' sums by halves, so that few additions wait for each other."""
    cdef Py_ssize_t i
    for i in range(LANES // 2):
        partial[i] += partial[i + LANES // 2]
    for i in range(LANES // 4):
        total += partial[i] + partial[i + LANES // 4]
    return total


cdef inline double sum_of(const double *row, Py_ssize_t size) noexcept nogil:
    cdef double partial[LANES]
    cdef double total = 0
    cdef Py_ssize_t group, i
    fill(partial, 0, LANES)
    for group in range(size // LANES):
        add_multiple(partial, 1, row + group * LANES, LANES)
    for i in range(size - size % LANES, size):
        total += row[i]
    return with_lanes(total, partial)


cdef inline void add_multiple(double *row, double multiple, const double *other, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        row[i] += multiple * other[i]


cdef inline void fill(double *row, double value, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        row[i] = value


cdef inline double log_product(const double *factors, Py_ssize_t size) noexcept nogil:
    """Σ ln of factors between 1e-75 and 1e75, with one logarithm. Their powers of two are added up as integers."""
    cdef double mantissas[LANES]
    cdef uint64_t powers[LANES]
    cdef uint64_t bits, fraction = (<uint64_t> 1 << 52) - 1
    cdef const double *four
    cdef double product = 1
    cdef int64_t power = 0
    cdef Py_ssize_t group, i, groups = size // (4 * LANES)
    for i in range(LANES):
        mantissas[i] = 1
        powers[i] = 0
    for group in range(groups):
        four = factors + group * 4 * LANES
        for i in range(LANES):
            bits = bits_of((four[i] * four[LANES + i]) * (four[2 * LANES + i] * four[3 * LANES + i]) * mantissas[i])
            powers[i] += bits >> 52
            mantissas[i] = from_bits(bits & fraction | bits_of(1))
    for i in range(groups * 4 * LANES, size):
        bits = bits_of(factors[i])
        power += <int64_t> (bits >> 52) - 1023
        product *= from_bits(bits & fraction | bits_of(1))
    for i in range(LANES):
        power += <int64_t> powers[i] - 1023 * groups
    for i in range(LANES // 2):
        mantissas[i] *= mantissas[i + LANES // 2]
    for i in range(LANES // 4):
        product *= mantissas[i] * mantissas[i + LANES // 4]
    return power * M_LN2 + log(product)
