"""Weighted least squares with an unknown intrinsic scatter."""

import numpy as np

from ...checks import Floats
from ..elementary import dot, factorise, solve_lower, solve_upper
from ..jit import kernel
from .representatives import variance


@kernel
def regress(columns: Floats, y_variance: Floats, x_variance: Floats, coefficients: Floats, weights: Floats) -> tuple:
    """Fit columns[0] by the other columns, by Fisher scoring. The first of them has the errors `x_variance`.

    Replaces columns[0] by the residuals, and fills the coefficients and the weights 1 / s². Returns δ² and its error,
    which are NaN if the columns are not independent.
    """
    terms, n = len(coefficients), len(weights)
    step, normal, weighted = np.empty(terms), np.empty((terms, terms)), np.empty(n)
    residuals = columns[0]
    for c in range(terms):
        coefficients[c] = 0.0
    for i in range(n):
        weights[i] = 1.0
    delta2, information = 0.0, 1.0
    for _ in range(60):
        for c in range(terms):
            for i in range(n):
                weighted[i] = weights[i] * columns[c + 1, i]
            step[c] = dot(weighted, residuals)
            for d in range(c + 1):
                normal[c, d] = dot(weighted, columns[d + 1])
        factorise(normal, terms)
        total_weight = 0.0
        for i in range(n):
            total_weight += weights[i]
        for c in range(terms):  # This compares each term's own spread with 1e-6.
            if not normal[c, c] * normal[c, c] > 1e-12 * total_weight:
                return np.nan, np.nan
        solve_lower(normal, step, terms)
        moved = dot(step, step)
        solve_upper(normal, step, terms)
        for c in range(terms):
            change = step[c]
            coefficients[c] += change
            for i in range(n):
                residuals[i] -= change * columns[c + 1, i]
        gamma2 = coefficients[0] * coefficients[0]
        excess, information = 0.0, 0.0
        for i in range(n):
            square = weights[i] * weights[i]
            excess += square * (residuals[i] * residuals[i] - variance(y_variance[i], x_variance[i], gamma2, 0.0))
            information += square
        # A step towards zero is held back, so that an object with no errors keeps a finite weight.
        previous = delta2
        delta2 = max(excess / information, max(0.1 * delta2, 1e-12 if delta2 else 1e-4))
        for i in range(n):
            weights[i] = 1 / variance(y_variance[i], x_variance[i], gamma2, delta2)
        if previous and moved + 0.5 * information * (delta2 - previous) * (delta2 - previous) < 1e-3:
            break
    return delta2, np.sqrt(2 / information)
