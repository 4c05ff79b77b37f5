# What other modules may use of curve.pyx.

from libc.math cimport INFINITY


cdef struct Curve:
    double* x  # Ascending.
    double* chi2
    int count


# The nodes from `first` up to, but without, `stop`.
cdef struct Stencil:
    int first
    int stop


cdef double value_at(Curve* curve, double value) noexcept nogil
cdef double error_in_gap(Curve* curve, int above) noexcept nogil
cdef double crossing(
    Curve* curve, double inside, double inside_limit, double outside, double outside_limit
) noexcept nogil


cdef inline int locate(const double* x, int count, double value) noexcept nogil:
    """The number of the ascending `x` that are below `value`."""
    cdef int low = 0
    cdef int high = count
    while low < high:
        middle = (low + high) // 2
        if x[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline Stencil stencil_of(Curve* curve, int above) noexcept nogil:
    """Up to four finite nodes in a row that are nearest to a gap."""
    cdef int first = above
    cdef int stop = above
    for _ in range(4):
        if stop - first < 4 and first > 0 and curve.chi2[first - 1] < INFINITY:
            first -= 1
        if stop - first < 4 and stop < curve.count and curve.chi2[stop] < INFINITY:
            stop += 1
    return Stencil(first=first, stop=stop)


cdef inline double weight(Curve* curve, Stencil stencil, int node, double value) noexcept nogil:
    """A node's weight at `value` in the polynomial through the stencil."""
    product = 1.0
    for other in range(stencil.first, stencil.stop):
        if other != node:
            product *= (value - curve.x[other]) / (curve.x[node] - curve.x[other])
    return product
