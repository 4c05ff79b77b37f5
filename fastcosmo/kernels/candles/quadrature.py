"""Every draw's posterior on one grid in (γ, δ), with the intercept and its drift integrated in closed form.

An axis is an array [(value, weight), node]; a node's weight is the width that it stands for. The residual at the mean
distances is columns[0] − Δγ columns[1] − Σ_p Δβ_p columns[2 + p].
"""

from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ..elementary import dot, factorise, solve_lower
from ..jit import kernel
from ._pooling import integrate_blocks as integrate_blocks
from .representatives import evaluate


class Lattice(NamedTuple):
    """The two axes, ∂residual/∂d at each γ, and the first fit (γ, δ, β...) from which differences are counted."""

    gammas: Floats
    deltas: Floats
    levers: Floats
    origin: Floats


class Shared(NamedTuple):
    """What the draws share at each node: the representatives' weights, ln p, and the normal equations for Δβ.

    Those are given as L⁻¹, with L the Cholesky factor of their matrix, and as their right-hand side.
    """

    weights: Floats
    log_p: Floats
    inverses: Floats
    pulls: Floats


class Integrals(NamedTuple):
    """The results. The first three have one entry a block, as csrc/candles/integration.pxi describes them."""

    log_evidences: Floats
    verdicts: Floats
    moments: Floats
    samples: Floats


@kernel
def tabulate(lattice: Lattice, chosen: Floats, counts: Floats, gram: Floats, shared: Shared) -> None:
    """Fill `shared`, whose `inverses` start as zeros."""
    gammas, deltas, gamma0 = lattice.gammas, lattice.deltas, lattice.origin[0]
    weights, common, inverses, pulls = shared
    nodes, terms = pulls.shape
    normal, unit = np.empty((terms, terms)), np.empty(terms)
    for node in range(nodes):
        i, j = divmod(node, deltas.shape[1])
        w, slope = weights[node], gammas[0, i] - gamma0
        chi2 = evaluate(chosen, counts, gammas[0, i] ** 2, deltas[0, j] ** 2, w)
        chi2 += dot(gram[0, 0], w) - 2 * slope * dot(gram[1, 0], w) + slope**2 * dot(gram[1, 1], w)
        for p in range(terms):
            pulls[node, p] = dot(gram[2 + p, 0], w) - slope * dot(gram[2 + p, 1], w)
            for q in range(p + 1):
                normal[p, q] = dot(gram[2 + p, 2 + q], w)
        common[node] = np.log(gammas[1, i] * deltas[1, j]) - 0.5 * chi2 - factorise(normal, terms)
        for q in range(terms):
            for p in range(terms):
                unit[p] = p == q
            solve_lower(normal, unit, terms)
            for p in range(terms):
                inverses[node, p, q] = unit[p]
