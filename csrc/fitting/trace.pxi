# Tracing a whole profile: the best fit, and nodes so placed that the cubic between them is accurate.

cdef int MAX_NODES = 1000
# The error allowed between nodes, as a share of 1 + Δχ². It moves the end of an interval by about 2e-5 σ.
cdef double CURVE_TOLERANCE = 2e-5
# No correlation that float64 can hold makes a profile this many times wider than the cost with the others held.
cdef double FARTHEST = 1e8
cdef int ROUNDS = 12
# Where this many fits have failed, more nodes would only fail too.
cdef int MOST_FAILURES = 30


cdef struct Trace:
    Nodes* nodes
    Fit* best
    FitList found  # Minima from the latest search.
    const double* start  # The user's.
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
    cdef bint climbing = chi2[last] - floor <= CEILING and fabs(x[end] - centre) < FARTHEST * best_width(trace)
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
    if rise > CEILING or curve.x[above] - curve.x[above - 1] < finest:
        return False
    if max(curve.chi2[above - 1], curve.chi2[above]) == INFINITY:
        return True
    return error_in_gap(curve, above) > CURVE_TOLERANCE * (1 + fabs(rise)) + 1e-12 * fabs(floor)


cdef bint is_hopeless(Trace* trace) noexcept nogil:
    nodes = trace.nodes
    failures = 0
    for node in range(nodes.curve.count):
        fit = &nodes.fits[node]
        if fit.chi2 < trace.best.chi2 + CEILING and not fit.converged:
            failures += 1
    return failures > MOST_FAILURES or nodes.curve.count == nodes.capacity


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
        surprised = solve_at(problem, nodes, trace.best.chi2, value, fit)
        count_before = nodes.curve.count
        insert_node(nodes, fit, 0.0)
        if surprised and fit.chi2 < INFINITY:
            sweep(problem, nodes, fit, -INFINITY)
        if nodes.curve.count == count_before:
            return


cdef inline void insert_minimum(Trace* trace, Fit* minimum) noexcept nogil:
    insert_node(trace.nodes, minimum, 1e-4 * best_width(trace))


cdef void follow_valley(Problem* problem, Trace* trace, Fit* fit) noexcept nogil:
    """Grow the curve, and then lower it wherever the valley of `fit` lies beneath it."""
    best = trace.best
    scanned = trace.nodes.scanned
    grow(problem, trace)
    if fit.params[scanned] == best.params[scanned] and fit.chi2 == best.chi2:
        return
    if fit.chi2 < best.chi2 + CEILING:
        insert_minimum(trace, fit)
    sweep(problem, trace.nodes, fit, best.chi2 + CEILING)


cdef bint sweep_back(Problem* problem, Trace* trace, int side) noexcept nogil:
    """From a cold start at one end, and from any other valley that is there. Returns whether there was one."""
    nodes = trace.nodes
    end = nodes.curve.count - 1 if side > 0 else 0
    while nodes.curve.chi2[end] == INFINITY:
        end -= side
    explore(problem, problem.free - 1, &nodes.fits[end], trace.start, 0, &trace.found)
    for j in range(1, trace.found.count):
        valley = &trace.found.fits[j]
        if improves(valley, &nodes.fits[end]):
            set_node(nodes, end, valley)
        sweep(problem, nodes, valley, INFINITY)
    return trace.found.count > 1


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
        if bottom.chi2 < min(fit.chi2 - SAME, best.chi2 + CEILING):
            insert_minimum(trace, bottom)
            changed = True
    return changed


cdef bint trace_curve(Problem* problem, Trace* trace, const double[:, ::1] hints) noexcept nogil:
    """Place the nodes, once `find_best` has run. Returns whether they reached their accuracy.

    `hints` are rows of parameters that an earlier trace missed.
    """
    insert_minimum(trace, trace.best)
    for j in range(trace.found.count):
        follow_valley(problem, trace, &trace.found.fits[j])
    hint = &problem.dip
    for row in range(hints.shape[0]):
        copy_values(&hints[row, 0], hint.params, problem.size)
        forget_shape(hint)
        minimise(problem, hint, problem.free - 1)
        follow_valley(problem, trace, hint)

    cdef bint changed
    for turn in range(ROUNDS):
        grow(problem, trace)
        changed = False
        if turn == 0 and problem.free > 1:
            changed |= sweep_back(problem, trace, -1)
            changed |= sweep_back(problem, trace, 1)
        changed |= polish_dips(problem, trace)
        if is_hopeless(trace):
            return False
        if not changed:
            return True
    return False
