"""The nearest minimum: Newton's step within bounds, the minimiser that takes it, and quick fits of a known cost."""

from libc.math cimport INFINITY, M_PI, NAN, fabs, isfinite, sqrt

from .derivatives cimport differentiate, hessian_is_stale, is_smooth, measure_hessian, nudge, update_hessian
from .problem cimport SAME, Axis, Fit, Memory, Problem, clip, evaluate, square, within_bounds


# Newton's step within bounds. Each axis is measured in its own `scale`, so the Hessian has a unit diagonal.

# A Hessian that needs more than this added to its diagonal is truly indefinite, and not just rounded.
INDEFINITE = 1e-4


cdef bint cholesky(double** matrix, int size) noexcept nogil:
    """Overwrite the lower triangle with its factor L. False if the matrix is not positive definite."""
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i][j]
            for k in range(j):
                rest -= matrix[i][k] * matrix[j][k]
            if j < i:
                matrix[i][j] = rest / matrix[j][j]
            elif 0 < rest < INFINITY:
                matrix[i][i] = sqrt(rest)
            else:
                return False
    return True


cdef double solve(double** factor, double* vector, int size) noexcept nogil:
    """vector ← (L Lᵀ)⁻¹ vector. Returns the product of the vector before and after."""
    product = 0.0
    for i in range(size):
        rest = vector[i]
        for k in range(i):
            rest -= factor[i][k] * vector[k]
        vector[i] = rest / factor[i][i]
        product += square(vector[i])
    for i in reversed(range(size)):
        vector[i] /= factor[i][i]
        for k in range(i):
            vector[k] -= factor[i][k] * vector[i]
    return product


cdef bint factorise_with(Problem* problem, Fit* fit, double ridge) noexcept nogil:
    for row in range(problem.moving):
        one = problem.movers[row]
        for column in range(row + 1):
            other = problem.movers[column]
            problem.factor[row][column] = fit.hessian[one.index][other.index] * one.scale * other.scale
        problem.factor[row][row] += ridge
    return cholesky(problem.factor, problem.moving)


cdef double factorise(Problem* problem, Fit* fit, int count) noexcept nogil:
    """Factorise the scaled Hessian of the axes that are moving. Returns the ridge that it needed."""
    problem.moving = 0
    for k in range(count):
        if problem.axes[k].moving:
            problem.movers[problem.moving] = &problem.axes[k]
            problem.moving += 1
    ridge = 1e-13
    if factorise_with(problem, fit, ridge):
        return ridge
    while ridge < 1e30:
        ridge *= 100 if ridge < INDEFINITE else 3
        if factorise_with(problem, fit, ridge):
            ridge *= 2  # A ridge that only just suffices would give a huge step.
            if factorise_with(problem, fit, ridge):
                break
    return ridge


cdef inline double wall_towards(Axis* axis, double direction) noexcept nogil:
    return axis.upper_wall if direction > 0 else axis.lower_wall


cdef Aim aim(Problem* problem, Fit* fit, int count) noexcept nogil:
    """Set each axis's target by Newton's step. When one meets a wall it is held there, and the others go on."""
    cdef bint held_below, held_above
    for k in range(count):
        axis = &problem.axes[k]
        axis.origin = fit.params[axis.index]
        axis.target = axis.origin
        held_below = axis.origin <= axis.lower_wall and axis.slope > 0
        held_above = axis.origin >= axis.upper_wall and axis.slope < 0
        axis.moving = axis.scale > 0 and not (held_below or held_above)

    result = Aim(gain=0.0, ridge=0.0, pivot=1.0)
    step = problem.vector
    slope_left = 1.0  # The share of the gradient that the stages so far have not used up.
    cdef Axis* blocked
    for _ in range(count):
        ridge = factorise(problem, fit, count)
        result.ridge = max(result.ridge, ridge)
        for row in range(problem.moving):
            axis = problem.movers[row]
            step[row] = -slope_left * axis.slope * axis.scale
            result.pivot = min(result.pivot, square(problem.factor[row][row]))
        decrement = solve(problem.factor, step, problem.moving)

        share = 1.0
        blocked = NULL
        wall = 0.0
        for row in range(problem.moving):
            axis = problem.movers[row]
            step[row] *= axis.scale
            room = fabs(wall_towards(axis, step[row]) - axis.target)
            if room < share * fabs(step[row]):
                share = room / fabs(step[row])
                blocked = axis
                wall = wall_towards(axis, step[row])
        for row in range(problem.moving):
            problem.movers[row].target += share * step[row]
        result.gain += share * (1 - share / 2) * decrement
        if not blocked:
            break
        blocked.target = wall
        blocked.moving = False
        slope_left *= 1 - share
    return result


cdef void aim_along_softest(Problem* problem, Fit* fit, int count) noexcept nogil:
    """Set the targets a unit away along the eigenvector of the least eigenvalue, found by inverse iteration."""
    direction = problem.vector
    factorise(problem, fit, count)
    for row in range(problem.moving):
        direction[row] = 1 / (row + M_PI)
    for _ in range(12):
        solve(problem.factor, direction, problem.moving)
        largest = 0.0
        for row in range(problem.moving):
            largest = max(largest, fabs(direction[row]))
        for row in range(problem.moving):
            direction[row] /= largest
    for k in range(count):
        axis = &problem.axes[k]
        axis.origin = fit.params[axis.index]
        axis.target = axis.origin
    for row in range(problem.moving):
        axis = problem.movers[row]
        axis.target += direction[row] * axis.scale


cdef void place(Problem* problem, Fit* fit, int count, double share) noexcept nogil:
    """Put the parameters at a share of the way from their origins to their targets, within the bounds."""
    for k in range(count):
        axis = &problem.axes[k]
        value = axis.target if share == 1 else axis.origin + share * (axis.target - axis.origin)
        fit.params[axis.index] = within_bounds(axis, value) if isfinite(value) else axis.origin
        axis.move = fit.params[axis.index] - axis.origin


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


# Fits of a cost whose curvature is already known, as it is between two nodes or from one mock to the next.
# A slope then takes one call in place of two, and with the inverse Hessian kept, a step takes no factorisation.
# Anything unexpected is left to `minimise`.

# No parameter's profile may be more than √1000 times wider than the cost with the others held.
cdef double MOST_CORRELATED = 1e3


cdef Bowl new_bowl(Memory memory, int count) except *:
    steps = memory.doubles(count)
    curvatures = memory.doubles(count)
    return Bowl(count=count, steps=steps, curvatures=curvatures, inverse=memory.matrix(count, count), usable=False)


cdef void set_bowl(Problem* problem, Fit* fit, Bowl* bowl) noexcept nogil:
    """Take the curvature from a fit's steps and Hessian."""
    count = bowl.count
    bowl.usable = False
    for k in range(count):
        axis = &problem.axes[k]
        bowl.steps[k] = fit.steps[axis.index] / 4  # Shorter, since an error in a curvature now tilts the slope.
        bowl.curvatures[k] = fit.hessian[axis.index][axis.index]
        if not bowl.curvatures[k] > 0:
            return
        axis.scale = 1 / sqrt(bowl.curvatures[k])
        axis.moving = True
    if factorise(problem, fit, count) > 1e-10:
        return
    for k in range(count):
        row = bowl.inverse[k]
        for q in range(count):
            row[q] = q == k
        if solve(problem.factor, row, count) > MOST_CORRELATED:
            return
        for q in range(count):
            row[q] *= problem.axes[k].scale * problem.axes[q].scale
    bowl.usable = True


cdef double aim_in_bowl(Problem* problem, Fit* fit, Bowl* bowl) noexcept nogil:
    """Measure the slopes and set the targets by Newton's step. Returns its gain, or NaN if a bound is in the way."""
    axes = problem.axes
    slopes = problem.vector
    for k in range(bowl.count):
        axes[k].origin = fit.params[axes[k].index]
        if axes[k].origin + bowl.steps[k] > axes[k].upper_bound:
            return NAN
        ahead = nudge(problem, fit, axes[k].index, bowl.steps[k])
        slopes[k] = ahead.rise / ahead.offset - bowl.curvatures[k] * ahead.offset / 2
    gain = 0.0
    for k in range(bowl.count):
        step = 0.0
        for q in range(bowl.count):
            step -= bowl.inverse[k][q] * slopes[q]
        axes[k].target = axes[k].origin + step
        if not axes[k].lower_bound <= axes[k].target <= axes[k].upper_bound:
            return NAN
        gain -= step * slopes[k] / 2
    return gain


cdef bint fit_in_bowl(Problem* problem, Fit* fit, Bowl* bowl, double last_gain, int steps) noexcept nogil:
    """Minimise from a point whose cost is known, until a step has gained under `last_gain`. Returns whether so.

    That last step leaves a small share of its gain, which is the square of the error in the bowl's curvature.
    """
    for _ in range(steps):
        gain = aim_in_bowl(problem, fit, bowl)
        if not gain < INFINITY:
            return False
        if gain < 1e-3 * last_gain:
            return True
        chi2 = cost_at(problem, fit, bowl.count, 1.0)
        fall = fit.chi2 - chi2
        if not fabs(fall - gain) < 0.5 * gain + 1e-2 * last_gain:
            return False
        fit.chi2 = chi2
        if gain < last_gain:
            return True
    return False
