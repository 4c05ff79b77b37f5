"""ln[(1/M) Σ_m w_m L_m] of the quasar relation: from tabulated sums inside their box, by the exact loop outside."""

from typing import NamedTuple

import numpy as np

from ...checks import Floats, Indices
from ..elementary import combine, dot, exp, log
from ..jit import inline, kernel


class Exact(NamedTuple):
    """The quasars and their draws. The residual at the mean distances is columns[0] − Δγ columns[1] − Δβ columns[2],
    with Δγ = γ − origin[0] and Δβ = β + γ origin[2] − origin[1]. `log_weights` is ln(w_m / M), in blocks.
    `own_nodes` says that the draws came as an array."""

    y_variance: Floats
    x_variance: Floats
    columns: Floats
    first: Indices
    stencil: Floats
    blocks: Floats
    log_weights: Floats
    origin: Floats
    own_nodes: bool


class Fast(NamedTuple):
    """The sums that stand for the quasars inside `box`. Draws come in groups that fit the cache. Their shares of ln L
    are a combination of the few rows[group], whose coefficients mixing[group] makes from those of the sums."""

    box: Floats
    chosen: Floats
    counts: Floats
    constant: float
    gram: Floats
    mixing: Floats
    rows: Floats


@inline
def _variance(y_variance: float, x_variance: float, gamma2: float, delta2: float) -> float:
    return y_variance + gamma2 * x_variance + delta2


@kernel
def _weigh(chosen: Floats, counts: Floats, gamma2: float, delta2: float, out: Floats) -> float:
    """Fill `out` with the representatives' weights 1 / s², and return Σ_r counts_r ln s²_r."""
    total = 0.0
    for r in range(len(out)):
        s2 = _variance(chosen[0, r], chosen[1, r], gamma2, delta2)
        out[r] = 1 / s2
        total += counts[r] * log(s2)
    return total


@inline
def _lever(gamma: float) -> float:
    return 2 - 2 * gamma


@inline
def _offsets(origin: Floats, gamma: float, beta: float) -> tuple[float, float]:
    return gamma - origin[0], beta + gamma * origin[2] - origin[1]


@kernel
def _log_sum(terms: Floats, log_weights: Floats) -> float:
    """ln Σ exp(terms + log_weights). Overwrites the terms, whose number is a multiple of 4."""
    for m in range(len(terms)):
        terms[m] += log_weights[m]
    # A running maximum does not vectorise, so keep four of them in flight.
    top0 = top1 = top2 = top3 = -np.inf
    for m in range(0, len(terms), 4):
        top0, top1 = max(top0, terms[m]), max(top1, terms[m + 1])
        top2, top3 = max(top2, terms[m + 2]), max(top3, terms[m + 3])
    top = max(top0, top1, top2, top3)
    if top == -np.inf:
        return top
    total = 0.0
    for m in range(len(terms)):
        total += exp(terms[m] - top)
    return top + np.log(total)


@inline
def _terms_of_quasars(exact: Exact, theta: Floats, weights: Floats, residuals: Floats) -> float:
    """A draw's ln L is the value returned, plus Σ weight · e · (residual + lever · e). Fills those two."""
    gamma = theta[0]
    delta = theta[2]
    columns = exact.columns
    slope, shift = _offsets(exact.origin, gamma, theta[1])
    common = 0.0
    for i in range(len(weights)):
        s2 = _variance(exact.y_variance[i], exact.x_variance[i], gamma * gamma, delta * delta)
        residual = columns[0, i] - slope * columns[1, i] - shift
        common += residual * residual / s2 + log(s2)
        weights[i] = -0.5 * _lever(gamma) / s2
        residuals[i] = 2 * residual
    return -0.5 * common


@inline
def _on_shared_nodes(exact: Exact, weights: Floats, residuals: Floats, lever: float, terms: Floats) -> None:
    """Fill terms[block, draw] for one vector, by way of the few nodes of a reconstruction."""
    nodes = exact.blocks.shape[1]
    stencil = exact.stencil
    linear = np.zeros(nodes)
    band = np.zeros((nodes, 4))
    for i in range(len(weights)):
        j = np.uint64(exact.first[i])  # Unsigned, which spares the test for a negative index.
        for k in range(4):
            node = j + np.uint64(k)
            share = weights[i] * stencil[i, k]
            linear[node] += share * residuals[i]
            for d in range(4 - k):
                band[node, d] += (2 * lever if d else lever) * share * stencil[i, k + d]
    for block in range(len(terms)):
        _quadratic_form(linear, band, exact.blocks[block], terms[block])


@kernel
def _quadratic_form(linear: Floats, band: Floats, block: Floats, out: Floats) -> None:
    """out = Σ_j E_j (linear[j] + Σ_k band[j, k] E_{j+k}), for each draw of one block."""
    last = len(block) - 1
    for m in range(len(out)):
        out[m] = 0.0
    for j in range(len(block)):
        a = linear[j]
        b0 = band[j, 0]
        b1 = band[j, 1]
        b2 = band[j, 2]
        b3 = band[j, 3]
        j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        for m in range(len(out)):
            out[m] += block[j, m] * (a + b0 * block[j, m] + b1 * block[j1, m] + b2 * block[j2, m] + b3 * block[j3, m])


@inline
def _on_own_nodes(blocks: Floats, linear: Floats, square: Floats, terms: Floats) -> None:
    """Add Σ e (linear + square · e) to terms[vector, block, draw], where each quasar is a node.

    An array of draws is too large for the cache, so eight quasars at a time serve every vector.
    """
    whole = linear.shape[1] - linear.shape[1] % 8
    for block in range(len(blocks)):
        for start in range(0, whole, 8):
            for row in range(len(terms)):
                l0, l1, l2, l3, l4, l5, l6, l7 = _eight(linear, row, start)
                s0, s1, s2, s3, s4, s5, s6, s7 = _eight(square, row, start)
                for m in range(blocks.shape[2]):
                    e0, e1, e2, e3, e4, e5, e6, e7 = _eight_nodes(blocks, block, start, m)
                    total = terms[row, block, m] + e0 * (l0 + s0 * e0) + e1 * (l1 + s1 * e1)
                    total = total + e2 * (l2 + s2 * e2) + e3 * (l3 + s3 * e3) + e4 * (l4 + s4 * e4)
                    terms[row, block, m] = total + e5 * (l5 + s5 * e5) + e6 * (l6 + s6 * e6) + e7 * (l7 + s7 * e7)
        for i in range(whole, linear.shape[1]):
            for row in range(len(terms)):
                for m in range(blocks.shape[2]):
                    terms[row, block, m] += blocks[block, i, m] * (
                        linear[row, i] + square[row, i] * blocks[block, i, m]
                    )


@inline
def _eight(table: Floats, row: int, i: int) -> tuple:
    low = table[row, i], table[row, i + 1], table[row, i + 2], table[row, i + 3]
    return low + (table[row, i + 4], table[row, i + 5], table[row, i + 6], table[row, i + 7])  # noqa: RUF005


@inline
def _eight_nodes(blocks: Floats, b: int, i: int, m: int) -> tuple:
    low = blocks[b, i, m], blocks[b, i + 1, m], blocks[b, i + 2, m], blocks[b, i + 3, m]
    return low + (blocks[b, i + 4, m], blocks[b, i + 5, m], blocks[b, i + 6, m], blocks[b, i + 7, m])  # noqa: RUF005


@kernel
def exact_many(exact: Exact, theta: Floats, out: Floats) -> None:
    """The sum over all quasars and draws, for any rows (γ, β, δ)."""
    n = len(exact.first)
    blocks, _, width = exact.blocks.shape
    weights, residuals = np.empty((len(theta), n)), np.empty((len(theta), n))
    terms = np.zeros((len(theta), blocks, width))
    for row in range(len(theta)):
        out[row] = _terms_of_quasars(exact, theta[row], weights[row], residuals[row])
        lever = _lever(theta[row, 0])
        if exact.own_nodes:
            for i in range(n):
                residuals[row, i] *= weights[row, i]
                weights[row, i] *= lever
        else:
            _on_shared_nodes(exact, weights[row], residuals[row], lever, terms[row])
    if exact.own_nodes:
        _on_own_nodes(exact.blocks, residuals, weights, terms)
    for row in range(len(theta)):
        value = out[row] + _log_sum(terms[row].reshape(-1), exact.log_weights)
        # Parameters may be so large that their squares overflow.
        out[row] = value if 0 < theta[row, 2] < 1e100 and abs(value) < np.inf else -np.inf


@inline
def _inside(box: Floats, origin: Floats, gamma: float, beta: float, delta: float) -> bool:
    gamma2 = gamma * gamma
    delta2 = delta * delta
    in_box = box[0, 0] <= gamma2 <= box[0, 2] and box[1, 0] <= delta2 <= box[1, 2]
    return in_box and delta > 0 and gamma * origin[0] >= 0 and abs(beta) < 1e3


@kernel
def coefficients(weights: Floats, gamma: float, slope: float, shift: float, out: Floats) -> None:
    """What multiplies each tabulated sum in a draw's ln L, given the representatives' weights, Δγ and Δβ."""
    rank = len(weights)
    lever = _lever(gamma)
    for r in range(rank):
        out[r] = -lever * weights[r]
        out[rank + r] = lever * slope * weights[r]
        out[2 * rank + r] = lever * shift * weights[r]
        out[3 * rank + r] = -0.5 * lever * lever * weights[r]


@kernel
def fast_many(fast: Fast, origin: Floats, log_weights: Floats, theta: Floats, out: Floats) -> int:
    """Fill `out` for the rows (γ, β, δ) inside the box, and with NaN for the others. Returns how many those are."""
    rank = len(fast.counts)
    gram = fast.gram
    groups, depth, width = fast.rows.shape
    weights, of_sums, common = np.empty(rank), np.empty((len(theta), 4 * rank)), np.empty(len(theta))
    outside = 0
    for row in range(len(theta)):
        gamma, beta, delta = theta[row, 0], theta[row, 1], theta[row, 2]
        if not _inside(fast.box, origin, gamma, beta, delta):
            out[row] = np.nan
            outside += 1
            continue
        total = fast.constant + _weigh(fast.chosen, fast.counts, gamma * gamma, delta * delta, weights)
        slope, shift = _offsets(origin, gamma, beta)
        mix = (1.0, -slope, -shift)
        for c in range(3):
            for d in range(c + 1):
                total += (1 if c == d else 2) * mix[c] * mix[d] * dot(gram[c, d], weights)
        coefficients(weights, gamma, slope, shift, of_sums[row])
        common[row] = total
        out[row] = -np.inf

    of_rows, terms = np.empty(depth), np.empty(width)
    for group in range(groups):
        own_weights = log_weights[group * width : (group + 1) * width]
        for row in range(len(theta)):
            if not np.isnan(out[row]):
                for j in range(depth):
                    of_rows[j] = dot(fast.mixing[group, j], of_sums[row])
                combine(of_rows, fast.rows[group], terms)
                share = _log_sum(terms[: len(own_weights)], own_weights) - 0.5 * common[row]
                out[row] = np.logaddexp(out[row], share)
    return outside


@kernel
def quasar_log_likelihood(tables: tuple[Exact, Fast], gamma: float, beta: float, delta: float) -> float:
    """What `QuasarLikelihood` returns, for use in jitted code. `tables` is its attribute of that name."""
    exact, fast = tables
    if np.isnan(gamma + beta + delta):
        raise ValueError("gamma, beta or delta is NaN")
    theta, out = np.empty((1, 3)), np.empty(1)
    theta[0, 0], theta[0, 1], theta[0, 2] = gamma, beta, delta
    if fast_many(fast, exact.origin, exact.log_weights, theta, out):
        exact_many(exact, theta, out)
    return out[0]
