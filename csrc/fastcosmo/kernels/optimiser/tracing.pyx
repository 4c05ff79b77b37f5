"""A profile along the scanned parameter: sweeps through its nodes, their placing, and fits between them."""

from libc.math cimport INFINITY, NAN, fabs, isnan, sqrt

from .curve cimport Curve, Stencil, error_in_gap, locate, stencil_of, value_at, weight
from .minimiser cimport aim_in_bowl, fit_in_bowl, minimise, set_bowl
from .problem cimport (
    CEILING,
    SAME,
    Fit,
    FitList,
    Memory,
    Problem,
    allow_steps,
    clip,
    copy_curvature,
    copy_fit,
    copy_values,
    evaluate,
    forget_curvature,
    improves,
    is_halted,
    is_spent,
    room_for_fit,
    scanned_axis,
    settle_fit,
    width_of,
    within_bounds,
)
from .search cimport LEVEL, RIVAL, find_best, find_valleys


# Warm-started fits along a scanned parameter.

cdef int MAX_NODES = 1000


cdef Nodes new_nodes(Memory memory, int size, int scanned) except *:
    curve = Curve(x=memory.doubles(MAX_NODES), chi2=memory.doubles(MAX_NODES), count=0)
    fits = <Fit*> memory.take(MAX_NODES * sizeof(Fit))
    room = memory.doubles(MAX_NODES * room_for_fit(size))
    return Nodes(fits=fits, curve=curve, room=room, capacity=MAX_NODES, scanned=scanned)


cdef void set_node(Nodes* nodes, int node, Fit* fit) noexcept nogil:
    copy_fit(fit, &nodes.fits[node])
    nodes.curve.x[node] = fit.params[nodes.scanned]
    nodes.curve.chi2[node] = fit.chi2


cdef void insert_node(Nodes* nodes, Fit* fit, double apart) noexcept nogil:
    """Add a fit to the nodes, or let it replace a worse one that is no more than `apart` from it."""
    curve = &nodes.curve
    value = fit.params[nodes.scanned]
    above = locate(curve.x, curve.count, value)
    for node in range(max(above - 1, 0), min(above + 1, curve.count)):
        if fabs(curve.x[node] - value) <= apart:
            if not improves(&nodes.fits[node], fit):
                set_node(nodes, node, fit)
            return
    if curve.count == nodes.capacity:
        return
    for node in range(curve.count, above, -1):
        nodes.fits[node] = nodes.fits[node - 1]
        curve.x[node] = curve.x[node - 1]
        curve.chi2[node] = curve.chi2[node - 1]
    settle_fit(&nodes.fits[above], fit.size, nodes.room + curve.count * room_for_fit(fit.size))
    curve.count += 1
    set_node(nodes, above, fit)


cdef int nearest_node(Curve* curve, Stencil among, double value) noexcept nogil:
    """Of those with a finite cost. An empty stencil stands for the whole curve."""
    if among.first == among.stop:
        among = Stencil(first=0, stop=curve.count)
    cdef int nearest = 0
    distance = INFINITY
    for node in range(among.first, among.stop):
        if curve.chi2[node] < INFINITY and fabs(curve.x[node] - value) < distance:
            nearest = node
            distance = fabs(curve.x[node] - value)
    return nearest


cdef int predict(Problem* problem, Nodes* nodes, double value, Fit* fit) noexcept nogil:
    """Interpolate the nuisance parameters between the nodes, to where the scanned one is `value`.

    Returns the nearest node.
    """
    curve = &nodes.curve
    stencil = stencil_of(curve, locate(curve.x, curve.count, value))
    nearest_index = nearest_node(curve, stencil, value)
    nearest = &nodes.fits[nearest_index]
    copy_values(nearest.params, fit.params, problem.size)
    fit.params[nodes.scanned] = value
    # Offsets from the nearest node leave a parameter that sits on a bound exactly there.
    for node in range(stencil.first, stencil.stop):
        share = weight(curve, stencil, node, value)
        for k in range(problem.free - 1):
            i = problem.axes[k].index
            fit.params[i] += share * (nodes.fits[node].params[i] - nearest.params[i])
    for k in range(problem.free - 1):
        axis = &problem.axes[k]
        fit.params[axis.index] = within_bounds(axis, fit.params[axis.index])
    return nearest_index


cdef bint solve_at(Problem* problem, Nodes* nodes, double floor, double value, Fit* fit) noexcept nogil:
    """Fit with the scanned parameter at `value`, from what the nodes predict. `floor` is the best fit's cost.

    A poor prediction may lie between two valleys, so then the fit is repeated from each neighbour. Returns whether so.
    """
    nuisances = problem.free - 1
    copy_curvature(&nodes.fits[predict(problem, nodes, value, fit)], fit)
    predicted = minimise(problem, fit, nuisances)
    if nuisances == 0 or (fit.converged and predicted - fit.chi2 < 0.01 * (1 + fabs(fit.chi2 - floor))):
        return False
    curve = &nodes.curve
    retry = &problem.retry
    above = locate(curve.x, curve.count, value)
    for node in range(max(above - 1, 0), min(above + 1, curve.count)):
        if curve.chi2[node] < INFINITY:
            copy_fit(&nodes.fits[node], retry)
            retry.params[nodes.scanned] = value
            minimise(problem, retry, nuisances)
            if improves(retry, fit):
                copy_fit(retry, fit)
    return True


cdef void sweep(Problem* problem, Nodes* nodes, Fit* seed, double top) noexcept nogil:
    """Follow the valley of `seed` both ways through the nodes, and lower those that it beats.

    It stops where it has joined their own valley, or where it is beaten and its cost is above `top`.
    """
    curve = &nodes.curve
    carried = &problem.carried
    value = seed.params[nodes.scanned]
    above = locate(curve.x, curve.count, value)
    for direction in range(-1, 2, 2):
        copy_fit(seed, carried)
        node = above - 1 if direction < 0 else above
        if 0 <= node < curve.count and curve.x[node] == value:
            node += direction
        while 0 <= node < curve.count:
            carried.params[nodes.scanned] = curve.x[node]
            minimise(problem, carried, problem.free - 1)
            if improves(carried, &nodes.fits[node]):
                set_node(nodes, node, carried)
            elif carried.chi2 > top or not improves(&nodes.fits[node], carried):
                break
            node += direction


# Tracing a whole profile: the best fit, and nodes so placed that the cubic between them is accurate.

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


cdef bint trace_curve(Problem* problem, Trace* trace, FitList* valleys) noexcept nogil:
    """Place the nodes about the search's best fit. Returns whether they reached their accuracy under the ceiling.

    `valleys` is scratch.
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
    for row in range(trace.hint_count):
        copy_values(trace.hints + row * problem.size, hint.params, problem.size)
        forget_curvature(hint)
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


cdef bint trace_profile(Problem* problem, Trace* trace, FitList* valleys) noexcept nogil:
    """Find the best fit and trace its curve. If that leads to a lower minimum, begin again from there."""
    find_best(problem, trace.search, trace.first)
    if trace.best.chi2 == INFINITY:
        return False
    for attempt in range(ATTEMPTS):
        found_chi2 = trace.best.chi2
        complete = trace_curve(problem, trace, valleys)
        if not complete:
            polish_lowest(problem, trace)
        if trace.best.chi2 > found_chi2 - LEVEL or not trace.best.converged:
            return complete
        if attempt < ATTEMPTS - 1:
            find_best(problem, trace.search, trace.best.params)
    return False


# Fits at the points of a grid, between the nodes of a traced curve. Each depends on the nodes alone.

# Where the nodes predict the nuisance parameters to this, in the cost, the prediction is the fit.
cdef double PREDICTED = 1e-7


cdef void enter_gap(Problem* problem, Nodes* nodes, int above, Gap* gap) noexcept nogil:
    gap.above = above
    gap.bowl.usable = False
    gap.predictable = False
    if not (nodes.fits[above - 1].converged and nodes.fits[above].converged):
        return
    middle = &problem.retry
    predict(problem, nodes, (nodes.curve.x[above - 1] + nodes.curve.x[above]) / 2, middle)
    set_bowl(problem, &nodes.fits[above], &gap.bowl)
    if gap.bowl.usable:
        middle.chi2 = evaluate(problem, middle.params)
        gap.predictable = aim_in_bowl(problem, middle, &gap.bowl) < PREDICTED


cdef bint fit_from_nodes(Problem* problem, Nodes* nodes, double floor, double value, Fit* fit, Gap* gap) noexcept nogil:
    """Whether what the nodes predict at `value` is the fit there, or is one small step from it."""
    curve = &nodes.curve
    above = locate(curve.x, curve.count, value)
    if problem.free == 1 or not 0 < above < curve.count:
        return False
    if above != gap.above:
        enter_gap(problem, nodes, above, gap)
    if not gap.bowl.usable:
        return False
    predict(problem, nodes, value, fit)
    fit.chi2 = evaluate(problem, fit.params)
    expected = value_at(curve, value)
    fit.converged = gap.predictable and fabs(fit.chi2 - expected) < CURVE_TOLERANCE * (1 + fabs(expected - floor))
    if not fit.converged:
        fit.converged = fit_in_bowl(problem, fit, &gap.bowl, SAME, 1)
    return fit.converged


cdef bint undercuts(Nodes* nodes, Fit* fit, double floor, double ceiling) noexcept nogil:
    """Whether a fit lies below the best one, or below the nodes' curve where that matters."""
    rise = fit.chi2 - floor
    if rise < -10 * SAME - 1e-12 * fabs(floor):
        return True
    if not rise < ceiling - 1:
        return False
    return fit.chi2 < value_at(&nodes.curve, fit.params[nodes.scanned]) - 1e-3 * (1 + fabs(rise))
