# What other modules may use of minimiser.pyx.

from .problem cimport Fit, Memory, Problem, evaluate

cdef double INDEFINITE


cdef struct Aim:
    double gain  # The fall in the cost that the step should give.
    double ridge  # What the Hessian's diagonal needed to make it positive definite.
    double pivot  # The least pivot of its Cholesky factor, squared. It is small in a narrow valley.


# The curvature of a cost about its minimum, over the first `count` axes.
cdef struct Bowl:
    int count
    double* steps
    double* curvatures
    double** inverse  # Of the Hessian.
    bint usable


cdef double solve(double** factor, double* vector, int size) noexcept nogil
cdef Aim aim(Problem* problem, Fit* fit, int count) noexcept nogil
cdef void place(Problem* problem, Fit* fit, int count, double share) noexcept nogil
cdef double minimise(Problem* problem, Fit* fit, int count) noexcept nogil
cdef Bowl new_bowl(Memory memory, int count) except *
cdef void set_bowl(Problem* problem, Fit* fit, Bowl* bowl) noexcept nogil
cdef double aim_in_bowl(Problem* problem, Fit* fit, Bowl* bowl) noexcept nogil
cdef bint fit_in_bowl(Problem* problem, Fit* fit, Bowl* bowl, double last_gain, int steps) noexcept nogil


cdef inline double cost_at(Problem* problem, Fit* fit, int count, double share) noexcept nogil:
    place(problem, fit, count, share)
    return evaluate(problem, fit.params)
