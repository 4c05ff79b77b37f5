"""The likelihood ratio of a mock data set."""

from libc.math cimport NAN, fabs, isnan

from .derivatives cimport differentiate, measure_hessian
from .minimiser cimport fit_in_bowl, minimise, new_bowl, set_bowl
from .problem cimport Memory, Problem, copy_fit, copy_values, evaluate, forget_curvature, improves

# Nothing is interpolated between mocks, so they need less precision than a curve.
MOCK_SLACK = 1e-5
cdef double MOCK_LAST_GAIN = 2e-4
# The first few mocks give the cost's curvature. Quick fits then use it, and are checked against full ones: the next
# few, and one in so many after them. One that differs by more than the tolerance ends the quick fits.
cdef int LEARNING_MOCKS = 4
cdef int CHECK_EVERY = 64
cdef double CHECK_TOLERANCE = 3e-4


cdef void set_up_mocks(Mocks* mocks, Problem* problem, Memory memory, int minima) except *:
    """Make room for mocks of data whose profile has so many `minima`. The caller fills in those, and the truth."""
    mocks.problem = problem
    problem.slack = MOCK_SLACK
    scratch = memory.fit_list(4, problem.size).fits
    mocks.truth = scratch[0]
    mocks.held = scratch[1]
    mocks.freed = scratch[2]
    mocks.typical = scratch[3]
    forget_curvature(&mocks.typical)
    mocks.held_bowl = new_bowl(memory, problem.free - 1)
    mocks.free_bowl = new_bowl(memory, problem.free)
    mocks.minima = memory.fit_list(minima, problem.size)
    # With fewer parameters a full fit is as cheap, and ties between discrete mocks need its precision.
    mocks.quick = problem.free > 2 and minima == 1


cdef double full_ratio(Mocks* mocks) noexcept nogil:
    problem = mocks.problem
    held = &mocks.held
    freed = &mocks.freed
    copy_fit(&mocks.truth, held)
    minimise(problem, held, problem.free - 1)
    copy_fit(&mocks.minima.fits[0], freed)  # For its Hessian, which covers the scanned parameter too.
    copy_values(held.params, freed.params, problem.size)
    minimise(problem, freed, problem.free)
    if mocks.minima.count > 1 or not freed.converged:
        retry = &problem.retry
        for j in range(mocks.minima.count):
            copy_fit(&mocks.minima.fits[j], retry)
            minimise(problem, retry, problem.free)
            if improves(retry, freed):
                copy_fit(retry, freed)
    return max(held.chi2 - freed.chi2, 0.0) if held.converged and freed.converged else NAN


cdef double quick_ratio(Mocks* mocks) noexcept nogil:
    problem = mocks.problem
    fit = &mocks.held
    copy_values(mocks.truth.params, fit.params, problem.size)
    fit.chi2 = evaluate(problem, fit.params)
    if not fit_in_bowl(problem, fit, &mocks.held_bowl, MOCK_LAST_GAIN, 8):
        return NAN
    held_chi2 = fit.chi2
    if not fit_in_bowl(problem, fit, &mocks.free_bowl, MOCK_LAST_GAIN, 8):
        return NAN
    return max(held_chi2 - fit.chi2, 0.0)


cdef void learn_curvature(Mocks* mocks) noexcept nogil:
    """Add the Hessian at the latest mock's best fit to the typical one."""
    problem = mocks.problem
    fit = &mocks.freed
    typical = &mocks.typical
    if not (fit.converged and differentiate(problem, fit, problem.free)):
        mocks.quick = False
        return
    measure_hessian(problem, fit, problem.free)
    for k in range(problem.free):
        i = problem.axes[k].index
        typical.steps[i] += fit.steps[i] / LEARNING_MOCKS
        for q in range(problem.free):
            j = problem.axes[q].index
            typical.hessian[i][j] += fit.hessian[i][j] / LEARNING_MOCKS
    if mocks.fitted == LEARNING_MOCKS:
        set_bowl(problem, typical, &mocks.held_bowl)
        set_bowl(problem, typical, &mocks.free_bowl)
        mocks.quick = mocks.held_bowl.usable and mocks.free_bowl.usable


cdef double likelihood_ratio(Mocks* mocks) noexcept nogil:
    """Δχ² of the truth for the data that the cost now reads, or NaN if a fit fails."""
    mocks.fitted += 1
    if not mocks.quick:
        return full_ratio(mocks)
    if mocks.fitted <= LEARNING_MOCKS:
        ratio = full_ratio(mocks)
        learn_curvature(mocks)
        return ratio

    quick = quick_ratio(mocks)
    if isnan(quick):
        mocks.missed += 1
        mocks.quick = mocks.missed < 20 + 0.7 * mocks.fitted
    elif mocks.fitted > 3 * LEARNING_MOCKS and mocks.fitted % CHECK_EVERY:
        return quick
    ratio = full_ratio(mocks)
    if fabs(quick - ratio) > CHECK_TOLERANCE:
        mocks.quick = False
    return ratio
