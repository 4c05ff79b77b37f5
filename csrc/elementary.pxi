# Elementary functions that vectorise. The C library's would keep their loops scalar.

import math

from libc.math cimport M_LN2, M_LOG2E
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef double INVERSE_FACTORIALS[12]
INVERSE_FACTORIALS[:] = [1 / math.factorial(n) for n in range(12)]
cdef double LOG_SERIES[10]
LOG_SERIES[:] = [2.0 / (2 * n + 1) for n in range(10)]


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, sizeof(bits))
    return value


cdef inline double exp_of_moderate(double x) noexcept nogil:
    """e^x to about 1e-14, for |x| ≤ 700."""
    # Adding 1.5 · 2⁵² leaves the nearest integer in the low bits.
    cdef double shifted = x * M_LOG2E + 6755399441055744.0
    cdef double r = x - (shifted - 6755399441055744.0) * M_LN2
    cdef double series = INVERSE_FACTORIALS[11]
    cdef int n
    for n in range(10, -1, -1):
        series = series * r + INVERSE_FACTORIALS[n]
    return series * from_bits((bits_of(shifted) + 1023) << 52)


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
    cdef double series = LOG_SERIES[9]
    cdef int n
    for n in range(8, -1, -1):
        series = series * (s * s) + LOG_SERIES[n]
    return power * M_LN2 + s * series
