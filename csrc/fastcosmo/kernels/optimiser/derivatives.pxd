# What other modules may use of derivatives.pyx.

from .problem cimport Fit, Nudge, Problem, evaluate


cdef bint differentiate(Problem* problem, Fit* fit, int count) noexcept nogil
cdef bint is_smooth(Problem* problem, Fit* fit, int count) noexcept nogil
cdef void measure_hessian(Problem* problem, Fit* fit, int count) noexcept nogil
cdef bint hessian_is_stale(Problem* problem, Fit* fit, int count) noexcept nogil
cdef bint update_hessian(Problem* problem, Fit* fit, int count) noexcept nogil


cdef inline Nudge nudge(Problem* problem, Fit* fit, int i, double offset) noexcept nogil:
    centre = fit.params[i]
    fit.params[i] = centre + offset
    offset = fit.params[i] - centre  # As it was rounded.
    rise = evaluate(problem, fit.params) - fit.chi2
    fit.params[i] = centre
    return Nudge(offset=offset, rise=rise)
