"""Finite differences that choose their own steps. `count` is the number of axes that a fit moves."""

from libc.math cimport INFINITY, NAN, fabs, isfinite, isnan, sqrt

from .problem cimport Axis, Fit, Nudge, Problem, clip, evaluate, square

# The second difference that a step aims for. It is some 0.002σ wide: far above rounding, far below the cubic term.
cdef double RISE = 1e-5


cdef inline bint has_room(Axis* axis, double value) noexcept nogil:
    return axis.lower_wall <= value <= axis.upper_wall


cdef void nudge_twice(Problem* problem, Fit* fit, Axis* axis, double step) noexcept nogil:
    """Step both ways, or twice the same way next to a bound or an undefined region."""
    centre = fit.params[axis.index]
    axis.lower_wall = axis.lower_bound
    axis.upper_wall = axis.upper_bound
    cdef bint first_undefined, second_undefined
    for _ in range(2):
        first = step if centre + step <= axis.upper_wall else -step
        second = -first if has_room(axis, centre - first) else 2 * first
        if not (has_room(axis, centre + first) and has_room(axis, centre + second)):
            axis.nudges[0] = Nudge(offset=first, rise=INFINITY)
            axis.nudges[1] = Nudge(offset=second, rise=INFINITY)
            return
        axis.nudges[0] = nudge(problem, fit, axis.index, first)
        axis.nudges[1] = nudge(problem, fit, axis.index, second)
        first_undefined = axis.nudges[0].rise == INFINITY
        second_undefined = axis.nudges[1].rise == INFINITY
        if first * second > 0 or first_undefined == second_undefined:
            return
        if (first if first_undefined else second) > 0:
            axis.upper_wall = centre
        else:
            axis.lower_wall = centre


cdef double fit_parabola(Axis* axis, double step, double chi2) noexcept nogil:
    """Set the slope and the curvature from the nudges. Returns the change in the cost by which a step is judged."""
    first = axis.nudges[0]
    second = axis.nudges[1]
    axis.curvature = 2 * (first.rise / first.offset - second.rise / second.offset) / (first.offset - second.offset)
    axis.slope = first.rise / first.offset - axis.curvature * first.offset / 2
    if not (isfinite(axis.curvature) and isfinite(axis.slope)):
        return INFINITY
    bend = fabs(axis.curvature) * step * step
    tilt = square(axis.slope * step) / (100 * (1 + fabs(chi2)))  # It holds the step where the cost is straight.
    return max(bend, tilt)


cdef void differentiate_along(Problem* problem, Fit* fit, Axis* axis) noexcept nogil:
    """Measure the slope, curvature and scale of one axis, and adapt its step."""
    magnitude = fabs(fit.params[axis.index])
    quarter_range = (axis.upper_bound - axis.lower_bound) / 4
    goal = RISE + 1e-10 * fabs(fit.chi2)
    first_guess = 1e-3 * magnitude if magnitude > 1e-200 else 1e-3
    step = fit.steps[axis.index] if fit.steps[axis.index] > 0 else first_guess
    # The step is bracketed, so that a cost that is far from a parabola cannot make it swing for ever.
    least = max(1e-14 * magnitude, 1e-150)
    most = min(quarter_range, 1e30 * max(1.0, magnitude))
    change = 0.0
    for _ in range(100):
        step = clip(step, least, most)
        nudge_twice(problem, fit, axis, step)
        change = fit_parabola(axis, step, fit.chi2)
        if goal / 10 < change < goal * 10 or most < 2 * least:
            break
        if change > goal:
            most = step / 1.5
        else:
            least = step * 1.5
        if most < least:
            break
        step *= clip(sqrt(goal / change), 1e-2, 1e3)
        if not least <= step <= most and most >= 4 * least:
            step = sqrt(least) * sqrt(most)

    if 0 < change < INFINITY:
        fit.steps[axis.index] = step
        axis.scale = step / sqrt(max(fabs(axis.curvature) * step * step, 1e-3 * change))
    else:
        fit.steps[axis.index] = min(first_guess, quarter_range)
        axis.slope = 0.0 if change == 0 else NAN
        axis.curvature = 0.0
        axis.scale = 0.0


cdef bint differentiate(Problem* problem, Fit* fit, int count) noexcept nogil:
    """Measure each axis. False if one of them has no slope, since the cost is undefined on both sides."""
    defined = True
    for k in range(count):
        differentiate_along(problem, fit, &problem.axes[k])
        if isnan(problem.axes[k].slope):
            defined = False
    return defined


cdef bint is_smooth(Problem* problem, Fit* fit, int count) noexcept nogil:
    """Just after `differentiate`: whether eight times the steps show the same curvatures, as no kink or noise would."""
    for k in range(count):
        axis = &problem.axes[k]
        centre = fit.params[axis.index]
        step = 8 * fabs(axis.nudges[0].offset)
        if axis.curvature > 0 and axis.lower_bound <= centre - step and centre + step <= axis.upper_bound:
            bend = nudge(problem, fit, axis.index, -step).rise + nudge(problem, fit, axis.index, step).rise
            if bend < 0.3 * axis.curvature * step * step:
                return False
    return True


cdef double mixed_derivative(Problem* problem, Fit* fit, Axis* one, Axis* other) noexcept nogil:
    """From the two corners that the axes' nudges span."""
    if one.scale == 0 or other.scale == 0:
        return 0.0
    one_centre = fit.params[one.index]
    other_centre = fit.params[other.index]
    total = 0.0
    corners = 0
    for side in range(2):
        along = one.nudges[side]
        across = other.nudges[side]
        fit.params[one.index] = one_centre + along.offset
        fit.params[other.index] = other_centre + across.offset
        rise = evaluate(problem, fit.params) - fit.chi2
        mixed = (rise - along.rise - across.rise) / along.offset / across.offset
        if isfinite(mixed):
            total += mixed
            corners += 1
    fit.params[one.index] = one_centre
    fit.params[other.index] = other_centre
    return total / max(corners, 1)


cdef void measure_hessian(Problem* problem, Fit* fit, int count) noexcept nogil:
    """Just after `differentiate`, whose nudges it reuses."""
    for k in range(count):
        one = &problem.axes[k]
        fit.hessian[one.index][one.index] = one.curvature
        for q in range(k):
            other = &problem.axes[q]
            mixed = mixed_derivative(problem, fit, one, other)
            fit.hessian[one.index][other.index] = mixed
            fit.hessian[other.index][one.index] = mixed


cdef bint hessian_is_stale(Problem* problem, Fit* fit, int count) noexcept nogil:
    """Whether its diagonal has parted from the curvatures that were just measured."""
    for k in range(count):
        axis = &problem.axes[k]
        if fabs(fit.hessian[axis.index][axis.index] - axis.curvature) * square(axis.scale) > 0.5:
            return True
    return False


cdef bint update_hessian(Problem* problem, Fit* fit, int count) noexcept nogil:
    """The BFGS update for the last move. False, with nothing changed, if the cost was not convex along it."""
    axes = problem.axes
    expected_change = problem.vector  # Of each slope.
    expected_bend = 0.0
    seen_bend = 0.0
    for k in range(count):
        row = fit.hessian[axes[k].index]
        expected_change[k] = 0.0
        for q in range(count):
            expected_change[k] += row[axes[q].index] * axes[q].move
        expected_bend += expected_change[k] * axes[k].move
        seen_bend += (axes[k].slope - axes[k].last_slope) * axes[k].move
    if not (expected_bend > 0 and seen_bend > 0):
        return False
    for k in range(count):
        row = fit.hessian[axes[k].index]
        gained = (axes[k].slope - axes[k].last_slope) / seen_bend
        lost = expected_change[k] / expected_bend
        for q in range(count):
            row[axes[q].index] += gained * (axes[q].slope - axes[q].last_slope) - lost * expected_change[q]
    return True
