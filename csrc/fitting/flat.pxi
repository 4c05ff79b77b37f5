# Telling whether the best fit is degenerate: whether it lies in a flat valley.

# Above this pivot, the Hessian is far enough from singular to be believed.
cdef double REGULAR = 1e-4


cdef double fit_aside(Problem* problem, Search* search, int held, double shift) noexcept nogil:
    """The rise in the cost with one axis moved from the best fit and the others refitted. Inf if out of bounds.

    If it is level or lower there, a free fit goes on from that point.
    """
    guess = &problem.guess
    axis = &problem.axes[held]
    copy_fit(search.best, guess)
    guess.params[axis.index] += shift
    if guess.params[axis.index] != within_bounds(axis, guess.params[axis.index]):
        return INFINITY
    last = problem.free - 1
    problem.axes[held], problem.axes[last] = problem.axes[last], problem.axes[held]
    minimise(problem, guess, last)
    problem.axes[held], problem.axes[last] = problem.axes[last], problem.axes[held]
    rise = guess.chi2 - search.best.chi2
    if rise < LEVEL:
        fit_guess(problem, problem.free, search.start, &search.found)
    return rise


cdef bint is_idle(Problem* problem, Fit* fit, Axis* axis) noexcept nogil:
    """Whether a parameter alone can move far one way at no cost, as on the tail of an exponential."""
    for side in range(-1, 2, 2):
        offset = side * width_of(fit, axis.index)
        value = fit.params[axis.index] + offset
        if value == within_bounds(axis, value) and nudge(problem, fit, axis.index, offset).rise < LEVEL:
            return True
    return False


cdef int find_flat(Problem* problem, Search* search) noexcept nogil:
    """The index of a parameter that can move far from the best fit at no cost, or −1.

    Where two components of a model merge, only the sum of their amplitudes matters. No Hessian from finite differences
    tells that valley from one that is merely narrow, so fits are made along it. Far along, it may also lead down.
    """
    fit = &problem.point
    copy_fit(search.best, fit)
    if not differentiate(problem, fit, problem.free):
        return -1
    for k in range(problem.free):
        if is_idle(problem, fit, &problem.axes[k]):
            return problem.axes[k].index
    measure_hessian(problem, fit, problem.free)
    step = aim(problem, fit, problem.free)
    if problem.moving < 2 or (step.pivot > REGULAR and step.ridge < INDEFINITE):
        return -1

    # How much wider each parameter's profile is than the cost with the others held, by the Hessian.
    widening = search.widening
    for k in range(problem.free):
        widening[k] = 0.0
    for row in range(problem.moving):
        for column in range(problem.moving):
            problem.vector[column] = column == row
        widening[problem.movers[row] - problem.axes] = sqrt(solve(problem.factor, problem.vector, problem.moving))

    for k in range(problem.free):
        if square(widening[k]) * REGULAR < 1 and step.ridge < INDEFINITE:
            continue
        index = problem.axes[k].index
        shift = max(0.3 * fabs(fit.params[index]), 0.3 * width_of(fit, index) * min(widening[k], 1e3))
        for side in range(-1, 2, 2):
            if fit_aside(problem, search, k, side * shift) < LEVEL:
                for power in range(1, 3):
                    fit_aside(problem, search, k, shift * pow(5, power))
                    fit_aside(problem, search, k, -shift * pow(5, power))
                return index
    return -1


cdef bint is_doubtful(Problem* problem, Search* search) noexcept nogil:
    """Whether the best fit is degenerate in a way that may hide a lower one.

    It is not if a bound explains it, as when an amplitude of zero leaves a shape idle, or if every fit that converged
    came to the same cost, as when two parameters only ever appear as their sum.
    """
    if search.flat < 0:
        return False
    for k in range(problem.free):
        axis = &problem.axes[k]
        value = search.best.params[axis.index]
        if value == 0 and (axis.lower_bound == 0 or axis.upper_bound == 0):
            return False
    for j in range(search.found.count):
        fit = &search.found.fits[j]
        if fit.converged and fit.chi2 > search.best.chi2 + LEVEL:
            return True
    return False
