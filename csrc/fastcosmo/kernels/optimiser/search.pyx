"""The search for the lowest minimum, by rays and restarts, and for flat valleys that may hide it."""

from libc.math cimport INFINITY, fabs, pow, sqrt

from .derivatives cimport differentiate, measure_hessian, nudge
from .minimiser cimport INDEFINITE, aim, cost_at, minimise, place, solve
from .problem cimport (
    CEILING,
    SAME,
    Axis,
    Fit,
    FitList,
    Problem,
    allow_steps,
    copy_fit,
    copy_values,
    evaluate,
    forget_curvature,
    improves,
    is_spent,
    square,
    width_of,
    within_bounds,
)


# Collecting other minima than the one that a fit has found.

MAX_MINIMA = 16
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
    forget_curvature(guess)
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


# Fits from scattered points, in the search for the best fit.

# A fit is a new best if it is this much lower, and a valley is flat if it rises by less.
LEVEL = 1e-3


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


# The search for the best fit. It does not depend on which parameter is scanned.

# A cost that has shown a second minimum or a flat valley may have many. It gets this many times the restarts for
# each of its parameters, and as many again after each that finds a lower minimum.
cdef int PERSISTENCE = 3
cdef int LEAST_RESTARTS_IF_FLAT = 4
# The Newton steps that the whole search may take, for each restart that was asked for.
cdef double STEPS_PER_RESTART = 10000
# A minimum that is no more than this above the best may matter to its profile.
RIVAL = 100.0


cdef bint is_outlandish(Problem* problem, Search* search, Fit* fit) noexcept nogil:
    """Whether a fit has ended far above the best, and on a plateau or beyond a pole, as it can with most costs."""
    best = search.best
    if fit.chi2 < best.chi2 + RIVAL + 30 * fabs(best.chi2):
        return False
    for k in range(problem.free):
        axis = &problem.axes[k]
        value = fit.params[axis.index]
        if has_strayed(value, extent(axis, best, search.start)):
            return True
        if value * best.params[axis.index] < 0 and value * search.start[axis.index] < 0:
            return True
    return False


cdef bint is_unrivalled(Problem* problem, Search* search) noexcept nogil:
    """Whether the start and half of the restarts led to the best fit, and only outlandish fits ended elsewhere."""
    if search.improved or 2 * search.returns < search.attempts:
        return False
    for j in range(search.found.count):
        fit = &search.found.fits[j]
        if fit.chi2 > search.best.chi2 + LEVEL and not is_outlandish(problem, search, fit):
            return False
    return True


cdef bint take_best(Problem* problem, Search* search) noexcept nogil:
    """Make the lowest of the minima that were found the best fit. Returns whether that is a new one."""
    before = search.best.chi2
    lowest = &search.found.fits[0]
    for j in range(search.found.count):
        if improves(&search.found.fits[j], lowest):
            lowest = &search.found.fits[j]
    copy_fit(lowest, search.best)
    problem.bar = search.best.chi2 + CEILING
    return search.best.chi2 < before - LEVEL


cdef bint restart_up_to(Problem* problem, Search* search, long long attempts) noexcept nogil:
    """Go on until so many restarts in a row have found nothing lower. Returns whether one did."""
    while search.attempts < attempts and not is_spent(problem):
        restart(problem, search, search.attempts)
        search.attempts += 1
        if take_best(problem, search):
            return True
    return False


cdef bint search_around(Problem* problem, Search* search) noexcept nogil:
    """Look for a lower minimum than the best fit. Returns as soon as there is one."""
    search.attempts = 0
    search.returns = 0
    search.flat = -1
    search_axes(problem, problem.free, search.best, search.start, &search.found)
    if take_best(problem, search):
        return True
    cdef long long effort = search.restarts
    if restart_up_to(problem, search, effort):
        return True
    if not is_unrivalled(problem, search) and restart_up_to(problem, search, effort * PERSISTENCE * problem.free):
        return True
    search.flat = find_flat(problem, search)
    if take_best(problem, search):
        return True
    effort = max(effort, LEAST_RESTARTS_IF_FLAT) * PERSISTENCE * problem.free
    if search.flat >= 0 and restart_up_to(problem, search, effort):
        return True
    if is_doubtful(problem, search) or not (search.best.converged or is_crawling(search)):
        return restart_up_to(problem, search, 3 * effort)
    return False


cdef void move_axis(Problem* problem, int source, int destination) noexcept nogil:
    direction = 1 if destination > source else -1
    while source != destination:
        problem.axes[source], problem.axes[source + direction] = problem.axes[source + direction], problem.axes[source]
        source += direction


cdef void find_best(Problem* problem, Search* search, const double* first) noexcept nogil:
    """Search from the point `first`. The best fit's cost is inf if the cost there is."""
    # The scanned axis takes its place among the others until the search is over.
    last = problem.free - 1
    home = 0
    while problem.axes[home].index < problem.axes[last].index:
        home += 1
    move_axis(problem, last, home)

    best = search.best
    copy_values(first, best.params, problem.size)
    forget_curvature(best)
    problem.bar = INFINITY
    minimise(problem, best, problem.free)
    search.flat = -1
    search.found.count = 0
    if best.chi2 < INFINITY:
        copy_fit(best, &search.found.fits[0])
        search.found.count = 1
        take_best(problem, search)
        allow_steps(problem, STEPS_PER_RESTART * max(search.restarts, LEAST_RESTARTS_IF_FLAT))
        search.improved = False
        rounds = 0
        while search_around(problem, search):
            search.improved = True
            rounds += 1
            if is_spent(problem) or (rounds > 3 and is_crawling(search)):
                best.converged = False
                break
    move_axis(problem, home, last)


cdef bint is_crawling(Search* search) noexcept nogil:
    """Whether no fit at all has converged, as when the cost has no minimum."""
    for j in range(search.found.count):
        if search.found.fits[j].converged:
            return False
    return True
