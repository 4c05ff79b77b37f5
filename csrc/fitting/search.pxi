# Looking for other minima than the one that a fit has found.

cdef int MAX_MINIMA = 16
cdef int RAY_POINTS = 14
# A cost that has shown a second minimum, no more than RIVAL above the first, may have many. It gets more restarts.
cdef double RIVAL = 100.0
cdef int PERSISTENCE = 10


cdef void fit_guess(Problem* problem, int count, FitList* found) noexcept nogil:
    """Fit `problem.guess`, and add it to `found` if it is new there. A full list loses its worst."""
    guess = &problem.guess
    forget_shape(guess)
    minimise(problem, guess, count)
    worst = &found.fits[0]
    for j in range(found.count):
        known = &found.fits[j]
        # An exact tie is a symmetry, such as a sign or a period, and the copy that was found first stands for it.
        if fabs(known.chi2 - guess.chi2) <= 10 * SAME + 1e-12 * fabs(known.chi2):
            return
        if known.chi2 > worst.chi2:
            worst = known
    if found.count < found.capacity and guess.chi2 < INFINITY:
        copy_fit(guess, &found.fits[found.count])
        found.count += 1
    elif guess.chi2 < worst.chi2:
        copy_fit(guess, worst)


cdef bint find_dip(Problem* problem, int count, Fit* centre) noexcept nogil:
    """Whether the cost falls again on the ray from `centre` to the targets. `problem.guess` is left in the dip."""
    guess = &problem.guess
    copy_values(centre.params, guess.params, problem.size)
    length = 0.0
    for k in range(count):
        axis = &problem.axes[k]
        axis.origin = centre.params[axis.index]
        length += fabs(axis.target - axis.origin)
    if not length > 0:
        return False
    previous = centre.chi2
    lowest = INFINITY
    best_share = 0.0
    for point in range(1, RAY_POINTS + 1):
        share = square(<double> point / RAY_POINTS)
        chi2 = cost_at(problem, guess, count, share)
        if chi2 < lowest and chi2 + 1e-3 + 1e-6 * fabs(chi2) < previous:
            lowest = chi2
            best_share = share
        previous = chi2
    place(problem, guess, count, best_share)
    return best_share > 0


cdef inline double extent(Axis* axis, Fit* centre, const double* start) noexcept nogil:
    """The size of a parameter, for want of any other scale on which to look for minima."""
    i = axis.index
    return max(fabs(centre.params[i]), fabs(start[i]), 3 * width_of(centre, i))


cdef void search_ray(Problem* problem, int count, Fit* centre, Axis* axis, double end, FitList* found) noexcept nogil:
    """Fit from a dip between the centre and the `end` of one axis, if there is one."""
    for k in range(count):
        problem.axes[k].target = centre.params[problem.axes[k].index]
    axis.target = end
    if find_dip(problem, count, centre):
        fit_guess(problem, count, found)


cdef void search_axes(Problem* problem, int count, Fit* centre, const double* start, FitList* found) noexcept nogil:
    """Along each axis both ways: nearby, and then up to a bound that is farther."""
    for k in range(count):
        axis = &problem.axes[k]
        reach = 8 * extent(axis, centre, start)
        below = within_bounds(axis, centre.params[axis.index] - reach)
        above = within_bounds(axis, centre.params[axis.index] + reach)
        search_ray(problem, count, centre, axis, below, found)
        search_ray(problem, count, centre, axis, above, found)
        if -INFINITY < axis.lower_bound < below:
            search_ray(problem, count, centre, axis, axis.lower_bound, found)
        if above < axis.upper_bound < INFINITY:
            search_ray(problem, count, centre, axis, axis.upper_bound, found)


cdef inline double next_uniform(long long* state) noexcept nogil:
    """Lehmer's generator. A profile takes no seed, so its scattered points are the same in every run."""
    state[0] = state[0] * 48271 % 2147483647
    return fmod(state[0] * 0.6180339887498949, 1)


cdef void search_at_random(
    Problem* problem, int count, Fit* centre, const double* start, long long* random, FitList* found
) noexcept nogil:
    """Fit from a scattered point, or from a dip on the way there."""
    for k in range(count):
        axis = &problem.axes[k]
        low = axis.lower_bound
        high = axis.upper_bound
        if high - low == INFINITY:
            reach = 3 * extent(axis, centre, start)
            low = max(low, centre.params[axis.index] - reach)
            high = min(high, centre.params[axis.index] + reach)
        axis.target = low + (high - low) * next_uniform(random)
    if not find_dip(problem, count, centre):
        place(problem, &problem.guess, count, 1.0)
    fit_guess(problem, count, found)


cdef bint has_rivals(FitList* found, Fit* centre) noexcept nogil:
    contenders = 0
    for j in range(found.count):
        if found.fits[j].chi2 < centre.chi2 + RIVAL:
            contenders += 1
    return contenders > 1


cdef void explore(
    Problem* problem, int count, Fit* centre, const double* start, int restarts, FitList* found
) noexcept nogil:
    """Fill `found` with `centre`, a minimum over the first `count` axes, and with others.

    Fits start from the user's `start`, from `restarts` scattered points, and from every dip on rays from the centre.
    These points are guesses of our own, so a cost that raises at one is stepped around.
    """
    copy_fit(centre, &found.fits[0])
    found.count = 1
    problem.cost.lenient = True
    if 0 < count < problem.free:
        copy_fit(centre, &problem.guess)
        for k in range(count):
            i = problem.axes[k].index
            problem.guess.params[i] = start[i]
        fit_guess(problem, count, found)
    search_axes(problem, count, centre, start, found)
    cdef long long random = 1
    for restart in range(PERSISTENCE * restarts):
        if restart == restarts and not has_rivals(found, centre):
            break
        search_at_random(problem, count, centre, start, &random, found)
    problem.cost.lenient = False


cdef void find_best(Problem* problem, const double* start, int restarts, FitList* found, Fit* best) noexcept nogil:
    """Fill `found` with minima over all the axes, and `best` with the lowest. Its cost is inf if the start's is."""
    copy_values(start, best.params, problem.size)
    forget_shape(best)
    minimise(problem, best, problem.free)
    if best.chi2 == INFINITY:
        return
    explore(problem, problem.free, best, start, restarts, found)
    for j in range(found.count):
        if improves(&found.fits[j], best):
            copy_fit(&found.fits[j], best)
