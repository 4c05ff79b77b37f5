"""ln[(1/M) Σ_m w_m L_m] of the quasar relation: from tabulated sums inside their box, by the exact loop outside."""

from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ..elementary import combine, dot, exp, log
from ..expansion.nodes import Indices
from ..jit import inline, kernel
from .representatives import evaluate, variance
from .sums import accumulate, quadratic_form


class Exact(NamedTuple):
    """The quasars and their draws. The residual at the mean distances is columns[0] − Δγ columns[1] − Δβ columns[2],
    with Δγ = γ − origin[0] and Δβ = β + γ origin[2] − origin[1]. `log_weights` is ln(w_m / M), in blocks."""

    y_variance: Floats
    x_variance: Floats
    columns: Floats
    first: Indices
    stencil: Floats
    blocks: Floats
    log_weights: Floats
    origin: Floats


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


@kernel
def exact_one(exact: Exact, gamma: float, beta: float, delta: float) -> float:
    """The sum over all quasars and draws, for any parameters."""
    if not 0 < delta < 1e100:
        return -np.inf
    n, nodes, columns = len(exact.first), exact.blocks.shape[1], exact.columns
    slope, shift = _offsets(exact.origin, gamma, beta)
    weights, residuals, common = np.empty((n, 1)), np.empty((1, n)), 0.0
    k = 2 - 2 * gamma
    for i in range(n):
        s2 = variance(exact.y_variance[i], exact.x_variance[i], gamma * gamma, delta * delta)
        residual = columns[0, i] - slope * columns[1, i] - shift
        common += residual * residual / s2 + log(s2)
        weights[i, 0], residuals[0, i] = -0.5 * k / s2, 2 * residual
    gram, linear, band = np.zeros((1, 1, 1)), np.zeros((nodes, 1, 1)), np.zeros((nodes, 4, 1))
    accumulate(weights, residuals, exact.first, exact.stencil, 0, gram, linear, band)
    flat = band.reshape(nodes, 4)
    for j in range(nodes):
        for d in range(4):
            flat[j, d] *= k
    terms = np.empty((len(exact.blocks), exact.blocks.shape[2]))
    for block in range(len(terms)):
        quadratic_form(linear.reshape(nodes), flat, exact.blocks[block], terms[block])
    value = _log_sum(terms.reshape(-1), exact.log_weights) - 0.5 * common
    return value if np.isfinite(value) else -np.inf  # Parameters so large that their squares overflow.


@inline
def _inside(box: Floats, origin: Floats, gamma: float, beta: float, delta: float) -> bool:
    gamma2, delta2 = gamma * gamma, delta * delta
    in_box = box[0, 0] <= gamma2 <= box[0, 2] and box[1, 0] <= delta2 <= box[1, 2]
    return in_box and delta > 0 and gamma * origin[0] >= 0 and abs(beta) < 1e3


@kernel
def coefficients(weights: Floats, gamma: float, slope: float, shift: float, out: Floats) -> None:
    """What multiplies each tabulated sum in a draw's ln L, given the representatives' weights, Δγ and Δβ."""
    rank, k = len(weights), 2 - 2 * gamma
    for r in range(rank):
        out[r], out[rank + r] = -k * weights[r], k * slope * weights[r]
        out[2 * rank + r], out[3 * rank + r] = k * shift * weights[r], -0.5 * k * k * weights[r]


@kernel
def fast_many(fast: Fast, origin: Floats, log_weights: Floats, theta: Floats, out: Floats) -> int:
    """Fill `out` for the rows (γ, β, δ) inside the box, and with NaN for the others. Returns how many those are."""
    rank, gram, (groups, depth, width) = len(fast.counts), fast.gram, fast.rows.shape
    weights, of_sums, common = np.empty(rank), np.empty((len(theta), 4 * rank)), np.empty(len(theta))
    outside = 0
    for row in range(len(theta)):
        gamma, beta, delta = theta[row, 0], theta[row, 1], theta[row, 2]
        if not _inside(fast.box, origin, gamma, beta, delta):
            out[row] = np.nan
            outside += 1
            continue
        total = fast.constant + evaluate(fast.chosen, fast.counts, gamma * gamma, delta * delta, weights)
        slope, shift = _offsets(origin, gamma, beta)
        mix = (1.0, -slope, -shift)
        for c in range(3):
            for d in range(c + 1):
                total += (1 if c == d else 2) * mix[c] * mix[d] * dot(gram[c, d], weights)
        coefficients(weights, gamma, slope, shift, of_sums[row])
        common[row], out[row] = total, -np.inf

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
        return exact_one(exact, theta[0, 0], theta[0, 1], theta[0, 2])
    return out[0]
