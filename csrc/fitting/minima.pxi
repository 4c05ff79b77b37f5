# Collecting other minima than the one that a fit has found.

cdef int MAX_MINIMA = 16
cdef int RAY_POINTS = 14
# The tolerance to which a guess is first fitted.
cdef double ROUGH = 1e-2
# A bound that is this many times farther than a parameter's size stands for no bound.
cdef double VAST = 1e6


cdef double remoteness(Fit* fit, const double* start) noexcept nogil:
    """From the start, with each parameter counted against its own size."""
    total = 0.0
    for i in range(fit.size):
        if fit.params[i] != start[i]:
            total += fabs(fit.params[i] - start[i]) / (fabs(fit.params[i]) + fabs(start[i]))
    return total


cdef bint is_near(Problem* problem, Fit* rough, Fit* known, int count) noexcept nogil:
    """Whether a rough fit has all but reached a known minimum."""
    if not (known.converged and -SAME < rough.chi2 - known.chi2 < 3 * ROUGH):
        return False
    for k in range(count):
        i = problem.axes[k].index
        if fabs(rough.params[i] - known.params[i]) > width_of(known, i):
            return False
    return True


cdef void fit_guess(Problem* problem, int count, const double* start, FitList* found) noexcept nogil:
    """Fit `problem.guess`, and add it to `found` if it is new there. A full list loses its worst."""
    guess = &problem.guess
    forget_shape(guess)
    # Most guesses lead to a minimum that is known already, or is far too high, and a rough fit tells that.
    problem.slack = ROUGH
    minimise(problem, guess, count)
    problem.slack = 0
    for j in range(found.count):
        if guess.converged and is_near(problem, guess, &found.fits[j], count):
            copy_fit(&found.fits[j], guess)
            return
    if guess.converged and guess.chi2 < problem.bar:
        minimise(problem, guess, count)
    worst = &found.fits[0]
    for j in range(found.count):
        known = &found.fits[j]
        if fabs(known.chi2 - guess.chi2) <= 10 * SAME + 1e-12 * fabs(known.chi2):
            # An exact tie is a symmetry, such as a sign or an order of components. One copy stands for it: the one
            # that the start itself led to, which is the first, or else the one that is most like the start.
            if guess.converged and not known.converged:
                copy_fit(guess, known)
            elif guess.converged and j > 0 and remoteness(guess, start) < remoteness(known, start) - 0.01:
                copy_fit(guess, known)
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


cdef void search_ray(
    Problem* problem, int count, Fit* centre, Axis* axis, double end, const double* start, FitList* found
) noexcept nogil:
    """Fit from a dip between the centre and the `end` of one axis, if there is one."""
    for k in range(count):
        problem.axes[k].target = centre.params[problem.axes[k].index]
    axis.target = end
    if find_dip(problem, count, centre):
        fit_guess(problem, count, start, found)


cdef void search_axes(Problem* problem, int count, Fit* centre, const double* start, FitList* found) noexcept nogil:
    """Along each axis both ways: nearby, and then up to a bound that is farther."""
    for k in range(count):
        axis = &problem.axes[k]
        reach = 8 * extent(axis, centre, start)
        below = within_bounds(axis, centre.params[axis.index] - reach)
        above = within_bounds(axis, centre.params[axis.index] + reach)
        search_ray(problem, count, centre, axis, below, start, found)
        search_ray(problem, count, centre, axis, above, start, found)
        if below - VAST * reach < axis.lower_bound < below:
            search_ray(problem, count, centre, axis, axis.lower_bound, start, found)
        if above < axis.upper_bound < above + VAST * reach:
            search_ray(problem, count, centre, axis, axis.upper_bound, start, found)


cdef void find_valleys(Problem* problem, Fit* centre, const double* start, FitList* found) noexcept nogil:
    """Fill `found` with `centre`, a minimum over the nuisance parameters, and with others at its scanned value."""
    nuisances = problem.free - 1
    copy_fit(centre, &found.fits[0])
    found.count = 1
    copy_fit(centre, &problem.guess)
    for k in range(nuisances):
        i = problem.axes[k].index
        problem.guess.params[i] = start[i]
    fit_guess(problem, nuisances, start, found)
    search_axes(problem, nuisances, centre, start, found)
