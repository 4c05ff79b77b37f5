# The likelihood ratio of a mock data set.

# Nothing is interpolated between mocks, so they need less precision than a curve.
cdef double MOCK_SLACK = 1e-5
cdef double MOCK_LAST_GAIN = 2e-4
# The first few mocks give the shape of the cost. Quick fits then use it, and are checked against full ones: the next
# few, and one in so many after them. One that differs by more than the tolerance ends the quick fits.
cdef int SHAPE_MOCKS = 4
cdef int CHECK_EVERY = 64
cdef double CHECK_TOLERANCE = 3e-4


cdef struct Mocks:
    Problem* problem
    Fit truth
    FitList minima  # At the dips of the real data's profile, the best first.
    # The mock's fits with the scanned parameter held, and free.
    Fit held
    Fit freed
    Fit typical  # The mean of the first mocks' steps and Hessians.
    Bowl held_bowl
    Bowl free_bowl
    bint quick
    long long fitted
    long long missed  # By the quick fits.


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


cdef void learn_shape(Mocks* mocks) noexcept nogil:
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
        typical.steps[i] += fit.steps[i] / SHAPE_MOCKS
        for q in range(problem.free):
            j = problem.axes[q].index
            typical.hessian[i][j] += fit.hessian[i][j] / SHAPE_MOCKS
    if mocks.fitted == SHAPE_MOCKS:
        shape_bowl(problem, typical, &mocks.held_bowl)
        shape_bowl(problem, typical, &mocks.free_bowl)
        mocks.quick = mocks.held_bowl.usable and mocks.free_bowl.usable


cdef double likelihood_ratio(Mocks* mocks) noexcept nogil:
    """Δχ² of the truth for the data that the cost now reads, or NaN if a fit fails."""
    mocks.fitted += 1
    if not mocks.quick:
        return full_ratio(mocks)
    if mocks.fitted <= SHAPE_MOCKS:
        ratio = full_ratio(mocks)
        learn_shape(mocks)
        return ratio

    quick = quick_ratio(mocks)
    if isnan(quick):
        mocks.missed += 1
        mocks.quick = mocks.missed < 20 + 0.7 * mocks.fitted
    elif mocks.fitted > 3 * SHAPE_MOCKS and mocks.fitted % CHECK_EVERY:
        return quick
    ratio = full_ratio(mocks)
    if fabs(quick - ratio) > CHECK_TOLERANCE:
        mocks.quick = False
    return ratio
