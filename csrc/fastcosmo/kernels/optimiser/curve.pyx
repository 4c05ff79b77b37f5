"""A profile between its nodes: the cubic through the four nearest at which the cost is defined.

A gap is named by the node `above` it.
"""

from libc.math cimport INFINITY, fabs, isfinite


cdef double value_at(Curve* curve, double value) noexcept nogil:
    """The curve at `value`, or +inf beyond its ends and next to an undefined node."""
    above = locate(curve.x, curve.count, value)
    if above < curve.count and curve.x[above] == value:
        return curve.chi2[above]
    stencil = stencil_of(curve, above)
    if not stencil.first < above < stencil.stop:
        return INFINITY
    total = 0.0
    for node in range(stencil.first, stencil.stop):
        total += weight(curve, stencil, node, value) * curve.chi2[node]
    return total


cdef double fourth_difference(Curve* curve, int first, double gap, double level) noexcept nogil:
    """The divided difference of five nodes, in units of `gap`. Taking off their `level` lessens the rounding."""
    difference = 0.0
    for node in range(first, first + 5):
        product = 1.0
        for other in range(first, first + 5):
            if other != node:
                product *= (curve.x[node] - curve.x[other]) / gap
        difference += (curve.chi2[node] - level) / product
    return difference


cdef double error_in_gap(Curve* curve, int above) noexcept nogil:
    """How far the cubic may be off in the middle of a gap between finite nodes, from the next node on either side."""
    stencil = stencil_of(curve, above)
    if stencil.stop - stencil.first < 4:
        return INFINITY
    middle = (curve.x[above - 1] + curve.x[above]) / 2
    gap = curve.x[above] - curve.x[above - 1]
    leverage = 1.0
    for node in range(stencil.first, stencil.stop):
        leverage *= (middle - curve.x[node]) / gap
    worst = -1.0
    for first in range(max(stencil.first - 1, 0), min(stencil.first, curve.count - 5) + 1):
        difference = fourth_difference(curve, first, gap, curve.chi2[above])
        if isfinite(difference):
            worst = max(worst, fabs(difference * leverage))
    return worst if worst >= 0 else INFINITY


cdef double crossing(
    Curve* curve, double inside, double inside_limit, double outside, double outside_limit
) noexcept nogil:
    """By bisection, the last point at which the curve is under a limit that is linear between two points."""
    for _ in range(30):
        middle = inside + (outside - inside) / 2
        limit = (inside_limit + outside_limit) / 2
        if value_at(curve, middle) <= limit:
            inside = middle
            inside_limit = limit
        else:
            outside = middle
            outside_limit = limit
    return inside
