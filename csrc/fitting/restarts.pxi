# Fits from scattered points, in the search for the best fit.

# A fit is a new best if it is this much lower, and a valley is flat if it rises by less.
cdef double LEVEL = 1e-3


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


cdef inline double uniform(Search* search) noexcept nogil:
    """Lehmer's generator. A profile takes no seed, so its scattered points are the same in every run."""
    search.random = search.random * 48271 % 2147483647
    turns = search.random * 0.6180339887498949  # The golden ratio spreads its first, small values too.
    return turns - <long long> turns


cdef inline bint has_strayed(double value, double start) noexcept nogil:
    """Whether a parameter may have run off with a component that the fit has lost."""
    return start != 0 and fabs(value) > 30 * fabs(start)


cdef double scatter(Search* search, Axis* axis, bint by_factor) noexcept nogil:
    """A random value for a parameter: between its bounds, or else about its start or its best fit."""
    low = axis.lower_bound
    high = axis.upper_bound
    start = search.start[axis.index]
    best = search.best.params[axis.index]
    reach = 3 * extent(axis, search.best, search.start)
    if has_strayed(best, start) and uniform(search) < 0.7:
        best = start
        reach = 10 * fabs(start)
    anchor = start if uniform(search) < 0.6 else best
    if by_factor and anchor != 0:  # A rate or a width keeps its sign, and is as likely to be smaller as larger.
        value = anchor * pow(10, uniform(search) - uniform(search))
        if low < value < high:
            return value
    if not high - low < VAST * reach:
        low = max(low, best - reach)
        high = min(high, best + reach)
    return low + (high - low) * uniform(search)


cdef void guess_on_ray(Problem* problem, Search* search) noexcept nogil:
    """A scattered point, or a dip on the way there from the best fit."""
    for k in range(problem.free):
        problem.axes[k].target = scatter(search, &problem.axes[k], False)
    if not find_dip(problem, problem.free, search.best):
        place(problem, &problem.guess, problem.free, 1.0)


cdef void guess_anew(Problem* problem, Search* search, int first, int stop, int draws) noexcept nogil:
    """A known minimum with the axes from `first` to `stop` scattered: the lowest of so many `draws`."""
    known = search.best
    if uniform(search) < 0.4:  # The best one may be a dead end.
        known = &search.found.fits[<int> (search.found.count * uniform(search))]
    trial = problem.retry.params
    copy_values(known.params, trial, problem.size)
    cdef bint recall = uniform(search) < 0.7
    lowest = INFINITY
    for draw in range(draws):
        for k in range(problem.free):
            axis = &problem.axes[k]
            if first <= k < stop or (recall and has_strayed(known.params[axis.index], search.start[axis.index])):
                trial[axis.index] = scatter(search, axis, True)
        chi2 = evaluate(problem, trial)
        if draw == 0 or chi2 < lowest:
            lowest = chi2
            copy_values(trial, problem.guess.params, problem.size)


cdef void restart(Problem* problem, Search* search, long long attempt) noexcept nogil:
    """Fit from one guess. They take turns, since each kind finds minima that the others miss."""
    if attempt % 6 == 2:
        guess_on_ray(problem, search)
    elif attempt < search.restarts or attempt % 2 == 0:
        guess_anew(problem, search, 0, problem.free, 5 * problem.free)
    else:  # Often one component of a model is astray, and its parameters stand together.
        length = min(2 + <int> (2 * uniform(search)), problem.free)
        first = <int> ((problem.free - length + 1) * uniform(search))
        guess_anew(problem, search, first, first + length, 4)
    fit_guess(problem, problem.free, search.start, &search.found)
    if fabs(problem.guess.chi2 - search.best.chi2) < LEVEL:
        search.returns += 1
