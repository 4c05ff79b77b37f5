"""ln L of a candle's relation in its general form, with no 2π term, as candles/relation/parameters.py gives it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats
from ..elementary import exp, subtract
from ..expansion.nodes import Indices
from ..jit import kernel
from .scatter import Residuals, Stations, censoring, gaussian, pasted, student, truncation


class RelationValues(NamedTuple):
    """One entry a row, and zero for what a form lacks. slopes[row, k] belong to the covariates, and
    coefficients[row, j] to the exact columns. nu = 0 stands for Gaussian scatter."""

    slopes: Floats
    coefficients: Floats
    gamma_z: Floats
    curvature: Floats
    delta: Floats
    delta_z: Floats
    delta_x: Floats
    limit: Floats
    limit_width: Floats
    nu: Floats


class Variables(NamedTuple):
    """The candles at their mean distances, with the last axis over candles. `Measurements` describes the fields.

    `log_age` is ln[(1+z) / (1+z₀)]. `selected` says whether there is a flux limit, and `censored` any upper limit.
    """

    response: Floats
    covariates: Floats
    columns: Floats
    zeta: Floats
    log_age: Floats
    y_variance: Floats
    x_covariance: Floats
    xy_covariance: Floats
    deviation: Floats
    headroom: Floats
    spread: float
    y_power: float
    x_powers: Floats
    selected: bool
    censored: bool


class Cases(NamedTuple):
    """What a row is evaluated on: a draw of the distances, laid out as in `sums`, and a row of `changes` to y.

    upper_limit[change, candle] says which of the changed y are upper limits.
    """

    first: Indices
    stencil: Floats
    blocks: Floats
    changes: Floats
    upper_limit: NDArray[np.bool_]
    draw: Indices
    change: Indices
    stations: Stations


class _Case(NamedTuple):
    """One case's deviations from the mean distances, and its candles' first covariate, response and headroom."""

    shift: Floats
    covariate: Floats
    response: Floats
    headroom: Floats


@pasted
def _enter(data: Variables, cases: Cases, row: int, curve: Floats, case: _Case) -> None:
    """Fill `case` for this row. `curve` is room for a draw's nodes."""
    first = cases.first
    stencil = cases.stencil
    draw = cases.draw[row]
    change = cases.changes[cases.change[row]]
    for j in range(len(curve)):
        curve[j] = cases.blocks[draw // cases.blocks.shape[2], j, draw % cases.blocks.shape[2]]
    shift, covariate, response, headroom = case
    for i in range(len(shift)):
        node = np.uint64(first[i])  # Unsigned, which spares the test for a negative index.
        near = stencil[i, 0] * curve[node] + stencil[i, 1] * curve[node + np.uint64(1)]
        shift[i] = near + stencil[i, 2] * curve[node + np.uint64(2)] + stencil[i, 3] * curve[node + np.uint64(3)]
    x_power = data.x_powers[0]
    at_mean = data.covariates[0]
    for i in range(len(shift)):
        covariate[i] = at_mean[i] + x_power * shift[i]
        response[i] = data.response[i] + change[i] + data.y_power * shift[i]
        headroom[i] = data.headroom[i] + change[i]


@pasted
def _find_limits(upper_limit: NDArray[np.bool_], limits: Indices) -> int:
    """Put the flagged rows at the start of `limits`, and return their number."""
    count = 0
    for i in range(len(upper_limit)):
        limits[count] = i
        count += upper_limit[i]
    return count


@pasted
def _predict(data: Variables, case: _Case, theta: RelationValues, row: int, work: Residuals) -> None:
    """Fill the residuals and their variances. Memory sets the pace, so the commonest terms share one pass."""
    residual, variance, _ = work
    gamma = theta.slopes[row, 0]
    gamma_z = theta.gamma_z[row]
    curvature = theta.curvature[row]
    beta = theta.coefficients[row, 0]
    delta2 = theta.delta[row] * theta.delta[row]
    share = theta.delta_x[row] * theta.delta_x[row] / data.spread  # Of the covariate's spread, which is noise.
    x_variance = data.x_covariance[0, 0]
    xy_covariance = data.xy_covariance[0]
    for i in range(len(residual)):
        u = case.covariate[i] - share * data.deviation[i]
        chord = gamma + gamma_z * data.zeta[i] + curvature * u
        slope = chord + curvature * u
        u_variance = x_variance[i] + share * (data.spread - x_variance[i])
        from_x = (1 - share) * slope * (slope * u_variance - 2 * xy_covariance[i])
        total = data.y_variance[i] + from_x + delta2
        residual[i] = case.response[i] - beta - chord * u
        variance[i] = total
    for j in range(1, len(data.columns)):
        subtract(residual, theta.coefficients[row, j], data.columns[j])

    for k in range(1, len(data.covariates)):
        own = theta.slopes[row, k]
        subtract(residual, own, data.covariates[k])
        subtract(residual, own * data.x_powers[k], case.shift)
        for i in range(len(residual)):
            slope = gamma + gamma_z * data.zeta[i] + 2 * curvature * case.covariate[i]
            mixed = slope * data.x_covariance[k, 0, i] - data.xy_covariance[k, i]
            variance[i] += own * (own * data.x_covariance[k, k, i] + 2 * mixed)
        for other in range(1, k):
            subtract(variance, -2 * own * theta.slopes[row, other], data.x_covariance[k, other])

    exponent = 2 * theta.delta_z[row]
    if exponent != 0:
        for i in range(len(residual)):
            variance[i] += delta2 * (exp(exponent * data.log_age[i]) - 1)


@kernel
def log_likelihoods(data: Variables, theta: RelationValues, cases: Cases, out: Floats, start: int, stop: int) -> None:
    """Fill out[start:stop]. Rows of one case should be neighbours."""
    n = len(data.response)
    curve = np.empty(cases.blocks.shape[1])
    case = _Case(np.empty(n), np.empty(n), np.empty(n), np.empty(n))
    work = Residuals(np.empty(n), np.empty(n), np.empty(n))
    limits = np.empty(n, np.int64)
    n_limits = 0
    for row in range(start, stop):
        if row == start or cases.draw[row] != cases.draw[row - 1] or cases.change[row] != cases.change[row - 1]:
            _enter(data, cases, row, curve, case)
        if data.censored and (row == start or cases.change[row] != cases.change[row - 1]):
            n_limits = _find_limits(cases.upper_limit[cases.change[row]], limits)
        _predict(data, case, theta, row, work)
        total = censoring(work, limits[:n_limits]) if n_limits else 0.0
        total += student(work, theta.nu[row]) if theta.nu[row] > 0 else gaussian(work)
        if data.selected:
            total += truncation(work, case.headroom, cases.stations, theta.limit[row], theta.limit_width[row])
        possible = 1e-30 < theta.delta[row] < 1e30 and abs(total) < np.inf
        out[row] = -0.5 * total if possible else -np.inf
