"""Every draw's posterior on one grid in (γ, δ), with the intercept and its drift integrated in closed form.

An axis is an array [(value, weight), node]; a node's weight is the width that it stands for. The residual at the mean
distances is columns[0] − Δγ columns[1] − Σ_p Δβ_p columns[2 + p].
"""

from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ..elementary import combine, dot, exp, factorise, solve_lower
from ..expansion.nodes import cubic_weights
from ..jit import inline, kernel
from .representatives import evaluate
from .sums import BLOCK

# How far the density in a cell can exceed its highest corner: e^0.4 for the coarsest grid that passes the checks.
_ENVELOPE = 1.65
# Far tails are levelled off, or the cubics that interpolate ln p would ring.
_FLOOR = -60.0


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
    """The results. The first three have one entry a block, as `_normalise` and `_add_moments` describe them."""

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


@kernel
def _fill(lattice: Lattice, shared: Shared, table: Floats) -> tuple[Floats, Floats]:
    """For one block's table[column, r, draw]: ln p[node, draw], and the conditional mean Δβ[p, node, draw]."""
    weights, common, inverses, pulls = shared
    (nodes, terms), (columns, rank, width) = pulls.shape, table.shape
    rows, mix = table.reshape(columns * rank, width), np.empty(2 * rank)
    log_p, betas = np.empty((nodes, width)), np.zeros((terms, nodes, width))
    sums, whitened = np.empty((terms + 1, width)), np.empty(width)
    for node in range(nodes):
        i = node // lattice.deltas.shape[1]
        lever, slope, base = lattice.levers[i], lattice.gammas[0, i] - lattice.origin[0], common[node]
        for r in range(rank):
            mix[r] = -lever * weights[node, r]
            mix[rank + r] = lever * slope * weights[node, r]
        combine(mix, rows, log_p[node])
        for p in range(terms + 1):
            combine(weights[node], table[2 + p], sums[p])
        for m in range(width):
            log_p[node, m] += base - 0.5 * lever * lever * sums[terms, m]
        for p in range(terms):
            pull = pulls[node, p]
            for m in range(width):
                sums[p, m] = pull + lever * sums[p, m]
            combine(inverses[node, p, : p + 1], sums, whitened)
            for m in range(width):
                log_p[node, m] += 0.5 * whitened[m] ** 2
            for q in range(p + 1):
                factor = inverses[node, p, q]
                for m in range(width):
                    betas[q, node, m] += factor * whitened[m]
    return log_p, betas


@kernel
def _normalise(log_p: Floats, deltas: Floats, log_evidence: Floats, verdict: Floats) -> Floats:
    """Normalise each draw's ln p in place, and return p. Nodes at δ < 0, which mirror those above, carry no mass.

    Fills verdict[axis] with the worst draw's mass on the lowest and on the highest node, and with two measures of
    coarseness: how far its odd and even nodes disagree, and the spacing over its standard deviation.
    """
    (nodes, width), across = log_p.shape, deltas.shape[1]
    top, total, p = np.full(width, -np.inf), np.zeros(width), np.empty(log_p.shape)
    for node in range(nodes):
        for m in range(width):
            top[m] = max(top[m], log_p[node, m])
    marginals = (np.zeros((nodes // across, width)), np.zeros((across, width)))
    for node in range(nodes):
        i, j = divmod(node, across)
        for m in range(width):
            log_p[node, m] = max(log_p[node, m] - top[m], _FLOOR)
            p[node, m] = exp(log_p[node, m])
        if deltas[0, j] > 0:
            for sums in (marginals[0][i], marginals[1][j], total):
                for m in range(width):
                    sums[m] += p[node, m]
    for m in range(width):
        log_evidence[m], total[m] = top[m] + np.log(total[m]), 1 / total[m]
        top[m] -= log_evidence[m]
    for node in range(nodes):
        for m in range(width):
            p[node, m] *= total[m]
            log_p[node, m] += top[m]

    mirrored = deltas[0, 0] < 0
    for axis in range(2):
        marginal, worst = marginals[axis], verdict[axis]
        for m in range(width):
            alternating = mean = square = 0.0
            for j in range(len(marginal)):
                mass = marginal[j, m] * total[m]
                alternating, mean, square = mass - alternating, mean + j * mass, square + j * j * mass
            worst[0] = max(worst[0], marginal[2 if axis and mirrored else 0, m] * total[m])
            worst[1] = max(worst[1], marginal[-1, m] * total[m])
            worst[3] = max(worst[3], 1 / np.sqrt(max(square - mean * mean, 1e-2)))
            # Half of an even function gives its odd and even nodes unequal shares, by about half its first node's.
            expected = 0.5 * marginal[2, m] * total[m] if axis and mirrored else 0.0
            worst[2] = max(worst[2], abs(alternating) - expected)
    return p


@kernel
def _add_moments(p: Floats, betas: Floats, inverses: Floats, lattice: Lattice, draws: int, out: Floats) -> None:
    """Add to the lower triangle of `out` the first `draws` draws' ⟨x xᵀ⟩, for x = (1, Δγ, Δδ, Δβ...)."""
    gammas, deltas, _, origin = lattice
    terms, weighted = len(betas), np.empty(draws)
    for node in range(len(p)):
        i, j = divmod(node, deltas.shape[1])
        if deltas[0, j] < 0:
            continue
        shared, mass = (1.0, gammas[0, i] - origin[0], deltas[0, j] - origin[1]), 0.0
        for m in range(draws):
            mass += p[node, m]
        for c in range(3):
            for d in range(c + 1):
                out[c, d] += mass * shared[c] * shared[d]
        for c in range(terms):
            first = 0.0
            for m in range(draws):
                weighted[m] = p[node, m] * betas[c, node, m]
                first += weighted[m]
            for d in range(3):
                out[3 + c, d] += first * shared[d]
            for d in range(c + 1):
                out[3 + c, 3 + d] += dot(weighted, betas[d, node])
                for q in range(terms):
                    out[3 + c, 3 + d] += mass * inverses[node, q, c] * inverses[node, q, d]


@inline
def _uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64 (Steele, Lea and Flood 2014). A stream for each draw keeps samples independent of the threads."""
    state += np.uint64(0x9E3779B97F4A7C15)
    x = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, np.int64((x ^ (x >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inline
def _bicubic(values: Floats, column: int, corner: int, across: int, along_i: tuple, along_j: tuple) -> float:
    total = 0.0
    for i in range(4):
        for j in range(4):
            total += along_i[i] * along_j[j] * values[corner + i * across + j, column]
    return total


@kernel
def _sample(
    log_p: Floats, p: Floats, betas: Floats, inverses: Floats, deltas: Floats, keys: np.ndarray, out: Floats
) -> None:
    """Draw by rejection from the interpolated density: out[draw, sample] = (γ's node, δ's node, Δβ...).

    Nodes are fractional. On entry the places of Δβ hold unit normal noise.
    """
    terms, across = len(betas), deltas.shape[1]
    inner = across - 3
    cumulative, noise = np.empty((len(p) // across - 3) * inner), np.empty(terms)
    ceilings, factors = np.empty(len(cumulative)), inverses.reshape(len(p), terms * terms)
    lowest = 1.5 if deltas[0, 0] < 0 else 0.0
    for m in range(len(out)):
        total, state = 0.0, keys[m]
        for i in range(len(cumulative) // inner):
            for j in range(inner):
                near, far, cell = (i + 1) * across + j + 1, (i + 2) * across + j + 1, i * inner + j
                ceilings[cell] = max(max(p[near, m], p[near + 1, m]), max(p[far, m], p[far + 1, m]))
                total = cumulative[cell] = total + ceilings[cell]
        done = 0
        while done < out.shape[1]:
            state, pick = _uniform(state)
            state, x = _uniform(state)
            state, y = _uniform(state)
            state, height = _uniform(state)
            cell, span = 0, len(cumulative)
            while span > 1:
                half = span // 2
                cell, span = cell + half * (cumulative[cell + half - 1] < pick * total), span - half
            i, j = divmod(cell, inner)
            corner, along_i, along_j = i * across + j, cubic_weights(1 + x), cubic_weights(1 + y)
            density = exp(_bicubic(log_p, m, corner, across, along_i, along_j))
            if height * _ENVELOPE * ceilings[cell] > density or j + 1 + y <= lowest:
                continue
            out[m, done, 0], out[m, done, 1] = i + 1 + x, j + 1 + y
            for c in range(terms):
                noise[c] = out[m, done, 2 + c]
            for c in range(terms):
                value = _bicubic(betas[c], m, corner, across, along_i, along_j)
                for q in range(c, terms):
                    value += noise[q] * _bicubic(factors, q * terms + c, corner, across, along_i, along_j)
                out[m, done, 2 + c] = value
            done += 1


@kernel
def integrate_blocks(
    lattice: Lattice, shared: Shared, tables: Floats, keys: np.ndarray, out: Integrals, start: int, stop: int
) -> None:
    """Fill `out` for some blocks of draws, in one call so that threads seldom meet at the GIL."""
    for block in range(start, stop):
        first, last = block * BLOCK, (block + 1) * BLOCK
        samples = out.samples[first:last]
        log_p, betas = _fill(lattice, shared, tables[block])
        p = _normalise(log_p, lattice.deltas, out.log_evidences[block], out.verdicts[block])
        _add_moments(p, betas, shared.inverses, lattice, len(samples), out.moments[block])
        if samples.size:
            _sample(log_p, p, betas, shared.inverses, lattice.deltas, keys[first:last], samples)
