# Loops over rows that vectorise. They add in a fixed order, so no result depends on the threads or on an address.

cdef enum:
    LANES = 16

# Constants in C, so that no store can be suspected of changing them.
cdef extern from *:
    """
    static const double INVERSE_FACTORIALS[] = {
        1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040,
        1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800
    };
    """
    const double INVERSE_FACTORIALS[12]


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


cdef inline double sum_of(const double *row, Py_ssize_t size) noexcept nogil:
    cdef double partial[LANES]
    cdef double total = 0
    cdef Py_ssize_t group, i
    fill(partial, 0, LANES)
    for group in range(size // LANES):
        add_multiple(partial, 1, row + group * LANES, LANES)
    for i in range(size - size % LANES, size):
        total += row[i]
    for i in range(LANES):
        total += partial[i]
    return total


cdef inline void add_multiple(double *row, double multiple, const double *other, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        row[i] += multiple * other[i]


cdef inline void fill(double *row, double value, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        row[i] = value


cdef inline uint64_t to_bits(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, sizeof(bits))
    return value


cdef inline double polynomial(const double *coefficients, Py_ssize_t thirds, double x) noexcept nogil:
    """With 3 · `thirds` coefficients, from the constant up. The processor overlaps three short chains of Horner's."""
    cdef const double *top = coefficients + 3 * (thirds - 1)
    cdef double first = top[0], second = top[1], third = top[2], square = x * x, cube = square * x
    cdef Py_ssize_t n
    for n in range(1, thirds):
        first = first * cube + top[-3 * n]
        second = second * cube + top[1 - 3 * n]
        third = third * cube + top[2 - 3 * n]
    return first + x * second + square * third


cdef inline double exp_of_moderate(double x) noexcept nogil:
    """e^x to about 1e-14, for |x| < 700. The C library's would keep its loop scalar."""
    # Adding 1.5 · 2⁵² leaves the nearest integer in the low bits.
    cdef double shifted = x * M_LOG2E + 6755399441055744.0
    cdef double r = x - (shifted - 6755399441055744.0) * M_LN2
    return polynomial(INVERSE_FACTORIALS, 4, r) * from_bits((to_bits(shifted) + 1023) << 52)


cdef inline double log_product(const double *factors, Py_ssize_t size) noexcept nogil:
    """Σ ln of factors between 1e-75 and 1e75, with one logarithm. Their powers of two are added up as integers."""
    cdef double mantissas[LANES]
    cdef uint64_t powers[LANES]
    cdef uint64_t bits, fraction = (<uint64_t> 1 << 52) - 1
    cdef const double *four
    cdef double product = 1, total = 0
    cdef Py_ssize_t group, i, groups = size // (4 * LANES)
    for i in range(LANES):
        mantissas[i] = 1
        powers[i] = 0
    for group in range(groups):
        four = factors + group * 4 * LANES
        for i in range(LANES):
            bits = to_bits((four[i] * four[LANES + i]) * (four[2 * LANES + i] * four[3 * LANES + i]) * mantissas[i])
            powers[i] += bits >> 52
            mantissas[i] = from_bits(bits & fraction | to_bits(1))
    for i in range(LANES):
        product *= mantissas[i]
        total += <int64_t> powers[i] - 1023 * groups
    for i in range(groups * 4 * LANES, size):
        bits = to_bits(factors[i])
        total += <int64_t> (bits >> 52) - 1023
        product *= from_bits(bits & fraction | to_bits(1))
    return total * M_LN2 + log(product)
