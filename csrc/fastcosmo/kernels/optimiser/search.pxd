# What other modules may use of search.pyx.

from .problem cimport Fit, FitList, Problem

cdef int MAX_MINIMA
cdef double LEVEL
cdef double RIVAL


cdef struct Search:
    const double* start  # The user's.
    int restarts
    FitList found
    Fit* best
    long long random
    long long attempts  # Restarts since the best fit was found.
    long long returns  # How many of them came back to it.
    bint improved  # Whether the start led somewhere else.
    double* widening  # Scratch, with a place for each axis.
    int flat  # The index of a parameter that can move far from the best fit at no cost, or −1.


cdef void find_valleys(Problem* problem, Fit* centre, const double* start, FitList* found) noexcept nogil
cdef bint is_doubtful(Problem* problem, Search* search) noexcept nogil
cdef void find_best(Problem* problem, Search* search, const double* first) noexcept nogil
