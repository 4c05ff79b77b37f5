# What other modules may use of problem.pyx.

cimport cython
from libc.math cimport INFINITY, fabs
from libc.time cimport time, time_t

cdef double SAME
cdef double CEILING
cdef double RAISED


# A compiled cost. Its parameters lie at the address, and its data after them; see kernels/optimiser/link.py.
ctypedef double (*Entry)(Py_ssize_t address, Py_ssize_t size) noexcept nogil


cdef struct Cost:
    Entry entry  # NULL for a Python cost.
    void* owner  # The Fitter, which the next two take.
    double (*call_python)(void* owner) noexcept nogil
    void (*heed_signals)(void* owner) noexcept nogil
    double* params  # Where the cost reads its parameters.
    unsigned char* halted  # Shared by all threads. Once it is set, every cost is infinite, so the work runs out.
    time_t heeded  # When it last looked for a signal, such as Ctrl-C.
    long long calls
    long long allowance  # When the calls reach this, the task in hand starts no more fits.
    bint raised  # Whether it has raised an exception, and where it first did.
    double* raised_at


# A point, with what is known of the cost around it. The next fit nearby starts from that knowledge.
cdef struct Fit:
    int size  # The number of parameters, fixed ones included.
    double* params
    double* steps  # For finite differences. Zero if not yet known.
    double** hessian
    double chi2
    bint converged
    bint polished  # Whether it has been minimised over the scanned parameter too.


cdef struct FitList:
    Fit* fits
    int count
    int capacity


# A step along one axis, and how much the cost rose.
cdef struct Nudge:
    double offset
    double rise


# One free parameter, and what the current fit has measured along it.
cdef struct Axis:
    int index  # Its place in `Fit.params`.
    double lower_bound
    double upper_bound
    # The bounds, drawn in to the point itself on a side where the cost is undefined.
    double lower_wall
    double upper_wall
    Nudge[2] nudges
    double slope
    double last_slope
    double curvature
    double scale  # 1/√curvature, or 0 for a parameter that has no effect.
    # A line search runs from the origin towards the target, and has gone as far as `move`.
    double origin
    double target
    double move
    bint moving  # False while a bound holds it.


cdef struct Problem:
    Cost cost
    int size
    # The scanned parameters come last, so that a fit of the first few `axes` holds them.
    Axis* axes
    int free
    double slack  # What a fit may add to its tolerance.
    double bar  # A fit that is above this cost, and only crawling towards it, is given up.
    # The Cholesky factor of the scaled Hessian of the axes that are moving, and a vector in their space.
    Axis** movers
    int moving
    double** factor
    double* vector
    # Scratch fits, each named for its one use.
    Fit guess
    Fit retry
    Fit carried
    Fit point
    Fit dip


@cython.final
cdef class Memory:
    cdef list blocks

    cdef void* take(self, Py_ssize_t size) except NULL
    cdef double* doubles(self, Py_ssize_t count) except NULL
    cdef double** matrix(self, Py_ssize_t rows, Py_ssize_t columns) except NULL
    cdef FitList fit_list(self, Py_ssize_t capacity, int size) except *


cdef void copy_curvature(Fit* source, Fit* destination) noexcept nogil
cdef void copy_fit(Fit* source, Fit* destination) noexcept nogil
cdef void forget_curvature(Fit* fit) noexcept nogil
cdef double width_of(Fit* fit, int i) noexcept nogil
cdef void settle_fit(Fit* fit, int size, double* room) noexcept nogil
cdef void set_up_problem(Problem* problem, Memory memory, int size, int free) except *


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return min(max(value, low), high)


cdef inline double square(double value) noexcept nogil:
    return value * value


cdef inline double within_bounds(Axis* axis, double value) noexcept nogil:
    return clip(value, axis.lower_bound, axis.upper_bound)


cdef inline Axis* scanned_axis(Problem* problem) noexcept nogil:
    return &problem.axes[problem.free - 1]


cdef inline bint is_halted(Problem* problem) noexcept nogil:
    return problem.cost.halted[0]


cdef inline void allow_steps(Problem* problem, double steps) noexcept nogil:
    """From now on, allow the calls that so many Newton steps take, with a Hessian for each."""
    problem.cost.allowance = problem.cost.calls + <long long> (steps * (problem.free + 2) * (problem.free + 2))


cdef inline bint is_spent(Problem* problem) noexcept nogil:
    return is_halted(problem) or problem.cost.calls >= problem.cost.allowance


cdef inline double evaluate(Problem* problem, double* params) noexcept nogil:
    """The cost, or +inf where it is undefined or raises an exception."""
    cost = &problem.cost
    if is_halted(problem):
        return INFINITY
    cost.calls += 1
    if cost.calls % 16 == 0 and cost.heeded != time(NULL):
        cost.heeded = time(NULL)
        cost.heed_signals(cost.owner)
    copy_values(params, cost.params, problem.size)
    if cost.entry:
        value = cost.entry(<Py_ssize_t> cost.params, problem.size)
    else:
        value = cost.call_python(cost.owner)
    if value == RAISED and not cost.raised:
        cost.raised = True
        copy_values(params, cost.raised_at, problem.size)
    return value if RAISED < value < INFINITY else INFINITY


cdef inline void copy_values(const double* source, double* destination, int count) noexcept nogil:
    for i in range(count):
        destination[i] = source[i]


cdef inline bint improves(Fit* new, Fit* old) noexcept nogil:
    return beats(new, old.chi2, old.converged)


cdef inline bint beats(Fit* fit, double chi2, bint converged) noexcept nogil:
    """Whether a fit is lower than another, or is as low and has converged where the other has not."""
    margin = SAME + 1e-12 * fabs(fit.chi2)
    if fit.chi2 < chi2 - margin:
        return True
    return fit.chi2 < chi2 + margin and fit.converged and not converged


cdef inline Py_ssize_t room_for_fit(int size) noexcept nogil:
    """In doubles: for the parameters, the steps, the Hessian, and the pointers to its rows."""
    return size * (size + 3)
