# Elementary functions that vectorise. The C library's would keep their loops scalar.

import math

from libc.math cimport M_LN2, M_LOG2E
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

# Constants in C, so that no store can be suspected of changing them.
cdef extern from *:
    """
    static const double INVERSE_FACTORIALS[] = {
        1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880, 1. / 3628800,
        1. / 39916800
    };
    static const double LOG_SERIES[] = {2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17, 2. / 19};
    """
    const double INVERSE_FACTORIALS[12]
    const double LOG_SERIES[9]

ctypedef fused Real:
    float
    double


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, sizeof(bits))
    return value


cdef inline Real power_series(const double *coefficients, Py_ssize_t thirds, Real x) noexcept nogil:
    """With 3 · `thirds` coefficients, from the constant up. The processor overlaps three short chains of Horner's."""
    cdef const double *top = coefficients + 3 * (thirds - 1)
    cdef Real first = top[0], second = top[1], third = top[2], square = x * x, cube = square * x
    cdef Py_ssize_t n
    for n in range(1, thirds):
        first = first * cube + <Real> top[-3 * n]
        second = second * cube + <Real> top[1 - 3 * n]
        third = third * cube + <Real> top[2 - 3 * n]
    return first + x * second + square * third


cdef inline double exp_of_moderate(double x) noexcept nogil:
    """e^x to about 1e-14, for |x| ≤ 700."""
    # Adding 1.5 · 2⁵² leaves the nearest integer in the low bits.
    cdef double shifted = x * M_LOG2E + 6755399441055744.0
    cdef double r = x - (shifted - 6755399441055744.0) * M_LN2
    return power_series(INVERSE_FACTORIALS, 4, r) * from_bits((bits_of(shifted) + 1023) << 52)


cdef inline double exp_of_any(double x) noexcept nogil:
    """The same, with x held within that range."""
    return exp_of_moderate(min(max(x, -700.0), 700.0))


cdef inline double log_of_normal(double x) noexcept nogil:
    """ln x for a positive, normal x, to a few units in the last place."""
    cdef uint64_t one = bits_of(1.0)
    cdef uint64_t biased_power = (bits_of(x) + (one - bits_of(0.7071067811865476))) >> 52
    cdef double mantissa = from_bits(bits_of(x) + one - (biased_power << 52))
    # Most vector units cannot convert a 64-bit integer, so it goes into the low bits of 2⁵².
    cdef double power = from_bits(biased_power | bits_of(4503599627370496.0)) - 4503599627371519.0
    cdef double s = (mantissa - 1) / (mantissa + 1)
    return power * M_LN2 + s * (2 + s * s * power_series(LOG_SERIES, 3, s * s))
