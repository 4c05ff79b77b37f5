# What other modules may use of tracing.pyx.

from .curve cimport Curve, Stencil
from .minimiser cimport Bowl
from .problem cimport Fit, FitList, Memory, Problem
from .search cimport Search


# Fits in ascending order of the scanned parameter, and the curve through them.
cdef struct Nodes:
    Fit* fits
    Curve curve
    double* room  # For `capacity` fits. Few are used, so each is laid out only when it is needed.
    int capacity
    int scanned  # The index of that parameter.


cdef struct Trace:
    Nodes* nodes
    Search* search
    Fit* best
    const double* first  # Where the search begins.
    const double* hints  # Rows of parameters that an earlier trace missed.
    int hint_count
    double ceiling  # The Δχ² up to which the curve is to be accurate.
    double steps  # The work that it may take before the ceiling comes down.
    # The curve covers at least this range of the scanned parameter. It is empty if low > high.
    double low
    double high


# What is known of the gap that the last point lay in.
cdef struct Gap:
    int above  # The node above it.
    Bowl bowl
    bint predictable  # Whether the prediction is the fit in its middle, where it is at its worst.


cdef Nodes new_nodes(Memory memory, int size, int scanned) except *
cdef int nearest_node(Curve* curve, Stencil among, double value) noexcept nogil
cdef bint solve_at(Problem* problem, Nodes* nodes, double floor, double value, Fit* fit) noexcept nogil
cdef bint trace_profile(Problem* problem, Trace* trace, FitList* valleys) noexcept nogil
cdef bint fit_from_nodes(Problem* problem, Nodes* nodes, double floor, double value, Fit* fit, Gap* gap) noexcept nogil
cdef bint undercuts(Nodes* nodes, Fit* fit, double floor, double ceiling) noexcept nogil
