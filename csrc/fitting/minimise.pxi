# A bounded quasi-Newton minimiser that needs neither gradient nor step size, and restarts from an earlier Hessian.
# Everything is measured in units of the cost, so the parameters' own scales never enter.

# A fit has converged when a Newton step would gain less than this.
cdef double TOLERANCE = 1e-8
cdef int ITERATIONS = 1000
# A fit that gains less than 0.001 in this many steps is crawling along a kink, or through noise.
cdef int PATIENCE = 30
# Below this pivot, a valley is too narrow for the Hessian to tell whether its floor is level.
cdef double NARROW = 1e-6


cdef bint descend(Problem* problem, Fit* fit, int count, double gain, int attempts) noexcept nogil:
    """Search the line towards the targets. False, with the fit as it was, if nothing on it is lower."""
    share = 1.0
    for k in range(count):  # Where the cost is straight, Newton's step has no length of its own.
        axis = &problem.axes[k]
        share = min(share, 1e6 * fit.steps[axis.index] / (fabs(axis.target - axis.origin) + 1e-300))
    for attempt in range(attempts):
        chi2 = cost_at(problem, fit, count, share)
        fall = fit.chi2 - chi2
        if chi2 < fit.chi2 - 1e-4 * share * gain:
            fit.chi2 = chi2
            if attempt == 0 and attempts > 1 and fall > 1.2 * gain:
                overshoot(problem, fit, count, share)
            return True
        if chi2 < INFINITY:  # To the minimum of the parabola through what is known, within limits.
            share *= clip(gain * share / (2 * gain * share - fall), 0.1, 0.5)
        else:
            share *= 0.5
    place(problem, fit, count, 0.0)
    return False


cdef void overshoot(Problem* problem, Fit* fit, int count, double share) noexcept nogil:
    """Double a step that gained more than it should, for as long as the cost falls."""
    for _ in range(30):
        chi2 = cost_at(problem, fit, count, 2 * share)
        if not chi2 < fit.chi2:
            break
        share *= 2
        fit.chi2 = chi2
    place(problem, fit, count, share)


cdef bint escape(Problem* problem, Fit* fit, int count) noexcept nogil:
    """Search along the softest direction, where a saddle or a long valley hides from the gradient."""
    aim_along_softest(problem, fit, count)
    lowest = fit.chi2 - SAME - 1e-12 * fabs(fit.chi2)
    best_share = 0.0
    for side in range(2):
        share = -0.03 if side else 0.03
        while fabs(share) < 1e5:
            chi2 = cost_at(problem, fit, count, share)
            if chi2 < lowest:
                lowest = chi2
                best_share = share
            if chi2 > fit.chi2 + 0.1:
                break
            share *= 3
    place(problem, fit, count, best_share)
    if best_share:
        fit.chi2 = lowest
    return best_share != 0


cdef bint is_held_by_undefined(Problem* problem, int count) noexcept nogil:
    """Whether the cost still falls towards a region where it is undefined."""
    for k in range(count):
        axis = &problem.axes[k]
        bound = axis.lower_bound if axis.slope > 0 else axis.upper_bound
        if wall_towards(axis, -axis.slope) != bound and fabs(axis.slope) * axis.scale > 1e-3:
            return True
    return False


cdef void conclude(Problem* problem, Fit* fit, int count, Aim step, double tolerance) noexcept nogil:
    """Judge a fit that can go no further, and take its last small step."""
    fit.converged = step.gain < tolerance
    # Rounding, or a jump in the curvature, stalls a fit just short of the tolerance. A kink stalls it anywhere.
    if not fit.converged and step.gain < 1e-4 + 100 * tolerance:
        fit.converged = count == 1 or is_smooth(problem, fit, count)
    if is_held_by_undefined(problem, count):
        fit.converged = False
    if 1e-12 < step.gain < tolerance and step.ridge < INDEFINITE and step.pivot >= NARROW:
        descend(problem, fit, count, step.gain, 1)


cdef double minimise(Problem* problem, Fit* fit, int count) noexcept nogil:
    """Minimise over the first `count` axes, in place. Returns the cost at the start."""
    first_chi2 = evaluate(problem, fit.params)
    fit.chi2 = first_chi2
    fit.polished = count == problem.free
    fit.converged = count == 0 and first_chi2 < INFINITY
    if count == 0 or first_chi2 == INFINITY:
        return first_chi2

    age = 0  # Of the Hessian, in steps since it was measured.
    cdef bint moved = True  # The gradient is out of date.
    cdef bint stepped = False  # The move was Newton's, so it can update the Hessian.
    cdef bint doubted = False  # The Hessian must be measured.
    cdef bint fresh, convex, trusted
    earlier_chi2 = first_chi2
    for iteration in range(ITERATIONS):
        if iteration and iteration % PATIENCE == 0:
            if earlier_chi2 - fit.chi2 < max(1e-3, 0.3 * (fit.chi2 - problem.bar)):
                break
            earlier_chi2 = fit.chi2
        if moved and not differentiate(problem, fit, count):
            break
        # A Hessian of two parameters costs less than a gradient. A larger one is kept for as long as it looks right.
        fresh = doubted or count <= 2 or age > count + 2
        if stepped and not fresh:
            fresh = not update_hessian(problem, fit, count)
        fresh = fresh or hessian_is_stale(problem, fit, count)
        if fresh:
            measure_hessian(problem, fit, count)
            age = 0

        step = aim(problem, fit, count)
        tolerance = TOLERANCE + problem.slack + 1e-14 * fabs(fit.chi2)
        convex = step.ridge < INDEFINITE
        # An old Hessian can understate the gain, by as much as the valley is narrow.
        trusted = fresh or (age <= 3 and convex and step.gain < tolerance * 100 * step.pivot)
        moved = stepped = doubted = False
        if not step.gain < tolerance and (fresh or convex):
            for k in range(count):
                problem.axes[k].last_slope = problem.axes[k].slope
            age += 1
            if descend(problem, fit, count, step.gain, 60 if step.gain > SAME else 4):
                moved = stepped = True
                continue
            trusted = fresh

        if not trusted:
            doubted = True
        elif fresh and (not convex or step.pivot < NARROW) and escape(problem, fit, count):
            moved = doubted = True
        else:
            conclude(problem, fit, count, step, tolerance)
            break
    return first_chi2
