# The likelihood ratio of a mock data set.

# Nothing is interpolated between mocks, so they need less precision than a curve.
cdef double MOCK_SLACK = 1e-5


cdef struct Mocks:
    Problem* problem
    Fit truth
    FitList minima  # At the dips of the real data's profile, the best first.
    # The mock's fits with the scanned parameter held, and free.
    Fit held
    Fit freed


cdef double likelihood_ratio(Mocks* mocks) noexcept nogil:
    """Δχ² of the truth for the data that the cost now reads, or NaN if a fit fails."""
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
