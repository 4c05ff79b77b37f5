# Fits of a cost whose shape is already known, as it is between two nodes or from one mock to the next.
# With the curvatures known, a slope takes one call in place of two, and with the inverse Hessian kept, a step takes no
# factorisation. Anything unexpected is left to `minimise`.

# No parameter's profile may be more than √1000 times wider than the cost with the others held.
cdef double MOST_CORRELATED = 1e3


# The shape of a cost about its minimum, over the first `count` axes.
cdef struct Bowl:
    int count
    double* steps
    double* curvatures
    double** inverse  # Of the Hessian.
    bint usable


cdef Bowl new_bowl(Memory memory, int count) except *:
    steps = memory.doubles(count)
    curvatures = memory.doubles(count)
    return Bowl(count=count, steps=steps, curvatures=curvatures, inverse=memory.matrix(count, count), usable=False)


cdef void shape_bowl(Problem* problem, Fit* fit, Bowl* bowl) noexcept nogil:
    """Take the shape from a fit's steps and Hessian."""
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

    That last step leaves a small share of its gain, which is the square of the error in the bowl's shape.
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
