# Tracing a whole profile: the best fit, and nodes so placed that the cubic between them is accurate.

cdef int MAX_NODES = 1000
# The error allowed between nodes, as a share of 1 + Δχ². It moves the end of an interval by about 2e-5 σ.
cdef double CURVE_TOLERANCE = 2e-5
# No correlation that float64 can hold makes a profile this many times wider than the cost with the others held.
cdef double FARTHEST = 1e8
cdef int ROUNDS = 14
cdef int ATTEMPTS = 4
# Under the ceiling there may be this many failed fits, and this many nodes. Any more, and the ceiling comes down.
cdef int MOST_FAILURES = 10
cdef int MOST_NODES = 400
cdef double STEPS_PER_CURVE = 20000  # Of Newton's method, likewise.
cdef double LOWEST_CEILING = 0.25


cdef struct Trace:
    Nodes* nodes
    Search* search
    Fit* best
    const double* first  # Where the search begins.
    double ceiling  # The Δχ² up to which the curve is to be accurate.
    double steps  # The work that it may take before the ceiling comes down.
    # The curve covers at least this range of the scanned parameter. It is empty if low > high.
    double low
    double high


cdef inline double best_width(Trace* trace) noexcept nogil:
    return width_of(trace.best, trace.nodes.scanned)


cdef double next_beyond(Trace* trace, int side, double bound, double reach) noexcept nogil:
    """Where the node beyond one end of the curve belongs, or NaN if it needs none. `side` is −1 or +1."""
    x = trace.nodes.curve.x
    chi2 = trace.nodes.curve.chi2
    count = trace.nodes.curve.count
    centre = trace.best.params[trace.nodes.scanned]
    floor = trace.best.chi2
    end = count - 1 if side > 0 else 0
    # A few steps through an undefined region find out whether it is only a hole.
    last = end
    while chi2[last] == INFINITY and side * (end - last) < 4 and 0 <= last - side < count:
        last -= side
    cdef bint climbing = chi2[last] - floor <= trace.ceiling and fabs(x[end] - centre) < FARTHEST * best_width(trace)
    if reach == bound:  # A bound such as 1e300 is not meant to be reached.
        reach = clip(reach, centre - FARTHEST * best_width(trace), centre + FARTHEST * best_width(trace))
    if x[end] == bound or not (climbing or side * (reach - x[end]) > 0):
        return NAN

    step = best_width(trace) / 2
    if count > 1:  # While climbing, aim for steps of 0.45σ.
        sigmas = fabs(sqrt(fabs(chi2[end] - floor)) - sqrt(fabs(chi2[end - side] - floor)))
        growth = clip(0.45 / sigmas, 0.5, 2.5) if climbing and sigmas < INFINITY else 2.0
        step = growth * fabs(x[end] - x[end - side])
    if not climbing:
        step = min(step, (max(trace.high, centre) - min(trace.low, centre)) / 16)
    step = max(step, 1e-12 * fabs(x[end]))
    limit = bound if climbing else reach
    return limit if fabs(limit - x[end]) < 1.3 * step else x[end] + side * step


cdef bint is_coarse(Trace* trace, int above) noexcept nogil:
    """Whether a gap should be halved."""
    curve = &trace.nodes.curve
    floor = trace.best.chi2
    rise = min(curve.chi2[above - 1], curve.chi2[above]) - floor
    width = best_width(trace)
    magnitude = max(fabs(curve.x[above - 1]), fabs(curve.x[above]))
    finest = max(1e-6 * min(width, magnitude), 1e-14 * width, 1e-13 * magnitude)
    if rise > trace.ceiling or curve.x[above] - curve.x[above - 1] < finest:
        return False
    if max(curve.chi2[above - 1], curve.chi2[above]) == INFINITY:
        return True
    if trace.nodes.fits[above - 1].converged != trace.nodes.fits[above].converged:
        # Where fits begin to fail is found to 0.1σ, so that an interval just short of there rests on good ones.
        if fabs(sqrt(fabs(curve.chi2[above] - floor)) - sqrt(fabs(curve.chi2[above - 1] - floor))) > 0.1:
            return True
    return error_in_gap(curve, above) > CURVE_TOLERANCE * (1 + fabs(rise)) + 1e-12 * fabs(floor)


cdef bint is_overreaching(Trace* trace) noexcept nogil:
    """Whether the curve under the ceiling has so many failed fits, or nodes, that more nodes would be wasted."""
    nodes = trace.nodes
    failures = 0
    total = 0
    for node in range(nodes.curve.count):
        fit = &nodes.fits[node]
        if fit.chi2 < trace.best.chi2 + trace.ceiling:
            total += 1
            if not fit.converged:
                failures += 1
    return failures > MOST_FAILURES or total > MOST_NODES


cdef inline bint is_hopeless(Trace* trace) noexcept nogil:
    return trace.ceiling < LOWEST_CEILING


cdef double next_node(Problem* problem, Trace* trace, int* gap) noexcept nogil:
    """Where the curve needs a node, or NaN: beyond an end, or else in the next coarse gap from `gap` on, in a ring."""
    axis = scanned_axis(problem)
    curve = &trace.nodes.curve
    value = next_beyond(trace, -1, axis.lower_bound, trace.low)
    if isnan(value):
        value = next_beyond(trace, 1, axis.upper_bound, trace.high)
    if not isnan(value):
        return value
    for _ in range(curve.count - 1):
        above = gap[0] if gap[0] < curve.count else 1
        gap[0] = above + 1
        if is_coarse(trace, above):
            gap[0] += 1  # Past both halves.
            return (curve.x[above - 1] + curve.x[above]) / 2
    return NAN


cdef void grow(Problem* problem, Trace* trace) noexcept nogil:
    """Extend the curve at both ends and halve its gaps until it needs no more."""
    nodes = trace.nodes
    fit = &problem.point
    cdef int gap = 1
    while not (is_halted(problem) or is_hopeless(trace)):
        value = next_node(problem, trace, &gap)
        if isnan(value):
            return
        if nodes.curve.count == nodes.capacity:
            trace.ceiling *= 0.8
            continue
        surprised = solve_at(problem, nodes, trace.best.chi2, value, fit)
        count_before = nodes.curve.count
        insert_node(nodes, fit, 0.0)
        if surprised and fit.chi2 < INFINITY:
            sweep(problem, nodes, fit, -INFINITY)
        if nodes.curve.count == count_before:
            return
        # Trouble far out must not cost the intervals further in.
        if is_spent(problem):
            trace.ceiling /= 2
            allow_steps(problem, trace.steps / 8)
        while is_overreaching(trace) and not is_hopeless(trace):
            trace.ceiling *= 0.8


cdef inline void insert_minimum(Trace* trace, Fit* minimum) noexcept nogil:
    insert_node(trace.nodes, minimum, 1e-4 * best_width(trace))


cdef void follow_valley(Problem* problem, Trace* trace, Fit* fit) noexcept nogil:
    """Grow the curve, and then lower it wherever the valley of `fit` lies beneath it."""
    best = trace.best
    scanned = trace.nodes.scanned
    grow(problem, trace)
    if fit.params[scanned] == best.params[scanned] and fit.chi2 == best.chi2:
        return
    # A fit that lies above the curve is no node of it, and nor is one that stalled on its way to a known minimum.
    margin = LEVEL if fit.converged else -LEVEL
    if fit.chi2 < min(best.chi2 + CEILING, value_at(&trace.nodes.curve, fit.params[scanned]) + margin):
        insert_minimum(trace, fit)
    sweep(problem, trace.nodes, fit, best.chi2 + CEILING)


cdef bint sweep_back(Problem* problem, Trace* trace, int side, FitList* valleys) noexcept nogil:
    """From a cold start at one end, and from any other valley that is there. Returns whether there was one."""
    nodes = trace.nodes
    end = nodes.curve.count - 1 if side > 0 else 0
    while nodes.curve.chi2[end] == INFINITY and 0 <= end - side < nodes.curve.count:
        end -= side
    find_valleys(problem, &nodes.fits[end], trace.search.start, valleys)
    for j in range(1, valleys.count):
        valley = &valleys.fits[j]
        if improves(valley, &nodes.fits[end]):
            set_node(nodes, end, valley)
        sweep(problem, nodes, valley, INFINITY)
    return valleys.count > 1


cdef bint is_dip(Curve* curve, int node) noexcept nogil:
    chi2 = curve.chi2[node]
    left = curve.chi2[max(node - 1, 0)]
    right = curve.chi2[min(node + 1, curve.count - 1)]
    return chi2 <= min(left, right) and chi2 + 1e-4 < max(left, right)


cdef bint polish_dips(Problem* problem, Trace* trace) noexcept nogil:
    """Follow every dip of the curve to its bottom, which may be the true best fit. Returns whether any was lower."""
    nodes = trace.nodes
    best = trace.best
    bottom = &problem.dip
    changed = False
    for node in reversed(range(nodes.curve.count)):
        fit = &nodes.fits[node]
        if not (improves(fit, best) or (is_dip(&nodes.curve, node) and not fit.polished)):
            continue
        fit.polished = True
        copy_fit(fit, bottom)
        minimise(problem, bottom, problem.free)
        if improves(bottom, best):
            copy_fit(bottom, best)
            changed = True
        if bottom.chi2 < min(fit.chi2 - SAME, best.chi2 + trace.ceiling):
            insert_minimum(trace, bottom)
            changed = True
    return changed


cdef void polish_lowest(Problem* problem, Trace* trace) noexcept nogil:
    """A curve that was given up must still not run below its best fit."""
    nodes = trace.nodes
    lowest = &nodes.fits[0]
    for node in range(nodes.curve.count):
        if nodes.fits[node].chi2 < lowest.chi2:
            lowest = &nodes.fits[node]
    if improves(lowest, trace.best):
        copy_fit(lowest, trace.best)
        minimise(problem, trace.best, problem.free)
        insert_minimum(trace, trace.best)


cdef bint trace_curve(Problem* problem, Trace* trace, const double[:, ::1] hints, FitList* valleys) noexcept nogil:
    """Place the nodes about the search's best fit. Returns whether they reached their accuracy under the ceiling.

    `hints` are rows of parameters that an earlier trace missed, and `valleys` is scratch.
    """
    trace.ceiling = CEILING
    # A failed best fit mostly means a failed curve, which is traced only in case it leads to a better one.
    trace.steps = STEPS_PER_CURVE if trace.best.converged else STEPS_PER_CURVE / 8
    allow_steps(problem, trace.steps)
    trace.nodes.curve.count = 0
    insert_minimum(trace, trace.best)
    for j in range(trace.search.found.count):
        minimum = &trace.search.found.fits[j]
        if minimum.chi2 < trace.best.chi2 + RIVAL and not is_hopeless(trace):
            follow_valley(problem, trace, minimum)
    hint = &problem.dip
    for row in range(hints.shape[0]):
        copy_values(&hints[row, 0], hint.params, problem.size)
        forget_shape(hint)
        minimise(problem, hint, problem.free - 1)
        follow_valley(problem, trace, hint)

    cdef bint changed
    for turn in range(ROUNDS):
        grow(problem, trace)
        if is_hopeless(trace):
            return False
        changed = False
        if turn == 0 and problem.free > 1:
            changed |= sweep_back(problem, trace, -1, valleys)
            changed |= sweep_back(problem, trace, 1, valleys)
        changed |= polish_dips(problem, trace)
        if not changed:
            return True
        if turn >= ROUNDS // 2:  # New dips keep appearing, mostly where fits are poor, far out.
            trace.ceiling /= 2
    return False


cdef bint trace_profile(Problem* problem, Trace* trace, const double[:, ::1] hints, FitList* valleys) noexcept nogil:
    """Find the best fit and trace its curve. If that leads to a lower minimum, begin again from there."""
    find_best(problem, trace.search, trace.first)
    if trace.best.chi2 == INFINITY:
        return False
    for attempt in range(ATTEMPTS):
        found_chi2 = trace.best.chi2
        complete = trace_curve(problem, trace, hints, valleys)
        if not complete:
            polish_lowest(problem, trace)
        if trace.best.chi2 > found_chi2 - LEVEL or not trace.best.converged:
            return complete
        if attempt < ATTEMPTS - 1:
            find_best(problem, trace.search, trace.best.params)
    return False
