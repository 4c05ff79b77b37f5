"""The quasar relation in its general form, one draw at a time."""

import math
from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ..elementary import dot, factorise, log, solve_lower, solve_upper
from ..expansion.nodes import Indices
from ..jit import kernel
from .representatives import variance
from .sums import BLOCK


class Parameters(NamedTuple):
    """One entry a row. `beta` is taken at the pivot, and nu = 0 stands for Gaussian scatter."""

    gamma: Floats
    beta: Floats
    delta: Floats
    beta_z: Floats
    gamma_z: Floats
    curvature: Floats
    nu: Floats


@kernel
def log_likelihood(theta: Parameters, row: int, u: Floats, v: Floats, zeta: Floats, a: Floats, b: Floats) -> float:
    """ln L, with no 2π term, of X-ray luminosities v given UV luminosities u (less the pivot) and ζ = log10(1+z)."""
    gamma, gamma_z, curvature = theta.gamma[row], theta.gamma_z[row], theta.curvature[row]
    beta, beta_z = theta.beta[row], theta.beta_z[row]
    delta, nu = theta.delta[row], theta.nu[row]
    if not 0 < delta < 1e100:
        return -np.inf
    total = 0.0
    for i in range(len(u)):
        chord = gamma + gamma_z * zeta[i] + curvature * u[i]
        slope = chord + curvature * u[i]
        s2 = variance(a[i], b[i], slope * slope, delta * delta)
        pull2 = (v[i] - beta - beta_z * zeta[i] - chord * u[i]) ** 2 / s2
        total += log(s2) + ((nu + 1) * log(1 + pull2 * (1 / nu)) if nu > 0 else pull2)
    if nu > 0:
        total -= 2 * len(u) * (math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - 0.5 * math.log(nu / 2))
    return -0.5 * total if np.isfinite(total) else -np.inf


@kernel
def log_likelihood_by_draw(
    theta: Parameters,
    draws: Indices,
    u: Floats,
    v: Floats,
    zeta: Floats,
    a: Floats,
    b: Floats,
    first: Indices,
    stencil: Floats,
    blocks: Floats,
    out: Floats,
) -> None:
    """out[row] = ln L of theta[row] on draw draws[row], where u and v are taken at the mean distances."""
    moved_u, moved_v, curve = np.empty(len(u)), np.empty(len(u)), np.empty(blocks.shape[1])
    for row in range(len(draws)):
        if row == 0 or draws[row] != draws[row - 1]:
            for j in range(len(curve)):
                curve[j] = blocks[draws[row] // BLOCK, j, draws[row] % BLOCK]
            for i in range(len(u)):
                deviation = 0.0
                for k in range(4):
                    deviation += stencil[i, k] * curve[first[i] + k]
                moved_u[i], moved_v[i] = u[i] + 2 * deviation, v[i] + 2 * deviation
        out[row] = log_likelihood(theta, row, moved_u, moved_v, zeta, a, b)


@kernel
def regress(columns: Floats, a: Floats, b: Floats) -> tuple[Floats, float, float, Floats]:
    """A first fit of columns[0] by the other columns, the first of which has the coefficient γ, by Fisher scoring.

    Replaces columns[0] by the residuals. Returns the coefficients, δ², its error, and the weights 1 / s². δ² is NaN
    if the columns are not independent.
    """
    terms, n = len(columns) - 1, len(a)
    coefficients, step, normal = np.zeros(terms), np.empty(terms), np.empty((terms, terms))
    weights, weighted, residuals = np.ones(n), np.empty(n), columns[0]
    delta2, information = 0.0, 1.0
    for _ in range(60):
        for c in range(terms):
            for i in range(n):
                weighted[i] = weights[i] * columns[c + 1, i]
            step[c] = dot(weighted, residuals)
            for d in range(c + 1):
                normal[c, d] = dot(weighted, columns[d + 1])
        factorise(normal, terms)
        for c in range(terms):  # Column 2 is all ones, so this compares each term's own spread with 1e-6.
            if not normal[c, c] ** 2 > 1e-12 * dot(weights, columns[2]):
                return coefficients, np.nan, np.nan, weights
        solve_lower(normal, step, terms)
        moved = dot(step, step)
        solve_upper(normal, step, terms)
        for c in range(terms):
            change = step[c]
            coefficients[c] += change
            for i in range(n):
                residuals[i] -= change * columns[c + 1, i]
        gamma2, excess, information = coefficients[0] ** 2, 0.0, 0.0
        for i in range(n):
            excess += weights[i] ** 2 * (residuals[i] ** 2 - variance(a[i], b[i], gamma2, 0.0))
            information += weights[i] ** 2
        # A step towards zero is held back, so that a quasar with no errors keeps a finite weight.
        previous, delta2 = delta2, max(excess / information, 0.1 * delta2, 1e-12 if delta2 else 1e-4)
        for i in range(n):
            weights[i] = 1 / variance(a[i], b[i], gamma2, delta2)
        if previous and moved + 0.5 * information * (delta2 - previous) ** 2 < 1e-3:
            break
    return coefficients, delta2, np.sqrt(2 / information), weights
