# The search for the best fit. It does not depend on which parameter is scanned.

# A cost that has shown a second minimum or a flat valley may have many. It gets this many times the restarts for
# each of its parameters, and as many again after each that finds a lower minimum.
cdef int PERSISTENCE = 3
cdef int LEAST_RESTARTS_IF_FLAT = 4
# The Newton steps that the whole search may take, for each restart that was asked for.
cdef double STEPS_PER_RESTART = 10000
# A minimum that is no more than this above the best may matter to its profile.
cdef double RIVAL = 100.0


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
    forget_shape(best)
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
