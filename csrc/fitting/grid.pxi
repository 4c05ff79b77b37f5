# Fits at the points of a grid, between the nodes of a traced curve. Each depends on the nodes alone.

# Where the nodes predict the nuisance parameters to this, in the cost, the prediction is the fit.
cdef double PREDICTED = 1e-7


# What is known of the gap that the last point lay in.
cdef struct Gap:
    int above  # The node above it.
    Bowl bowl
    bint predictable  # Whether the prediction is the fit in its middle, where it is at its worst.


cdef void enter_gap(Problem* problem, Nodes* nodes, int above, Gap* gap) noexcept nogil:
    gap.above = above
    gap.bowl.usable = False
    gap.predictable = False
    if not (nodes.fits[above - 1].converged and nodes.fits[above].converged):
        return
    middle = &problem.retry
    predict(problem, nodes, (nodes.curve.x[above - 1] + nodes.curve.x[above]) / 2, middle)
    shape_bowl(problem, &nodes.fits[above], &gap.bowl)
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
