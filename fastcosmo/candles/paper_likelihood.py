"""The paper's likelihood of the quasar relation, averaged over draws of the distances."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..catalogs import Quasars
from ..checks import Floats
from ..errors import InputError
from ..kernels._matrices import matmul
from ..kernels.candles.averaged import Exact, Fast, coefficients, exact_many, fast_many
from ..kernels.elementary import spanning_rows
from ..kernels.pool import run_chunks
from .engines.density import Density
from .engines.distance_draws import DistanceDraws, Distances, pair
from .engines.weighted_sums import FirstFit, WeightedSums, tabulate_sums
from .relation.design import Design
from .relation.form import Form
from .relation.parameters import Relation

# The fast path's box: at least this far from the best fit, which is 15σ and more for the published sample.
_GAMMA_REACH = 0.2
_DELTA_FACTOR = 1.6
# The error in ln L that each of its two approximations may add.
_BUDGET = 1e-7
_BATCH, _BATCH_VALUES = 16, 1 << 22  # Vectors that share a pass over the draws, and their most quasars in all.
_GROUP = 8  # Blocks of draws that are compressed together.


@checks.keywords()
class QuasarLikelihood:
    """ln[(1/M) Σ_m w_m L_m(γ, β, δ)] over M draws of the distances, with no 2π term.

    `expansion` is a reconstruction, or an array (draws, len(quasars)) of log10(D_L·H0) in km/s. Quasars beyond a
    reconstruction's range are left out, and counted in `n_excluded`, unless `extrapolate` is set. The w_m are 1 unless
    `weights`, or their natural logarithms `log_weights`, are given.

    With w_m = 1 a few draws carry all the weight, so do not sample this to calibrate: `calibrate` pools the draws.

    An upper limit contributes Φ(r / s). A sample that has any takes a plain loop over every draw and quasar.
    """

    def __init__(
        self,
        quasars: Quasars,
        expansion: Distances,
        weights: ArrayLike | None = None,
        *,
        log_weights: ArrayLike | None = None,
        extrapolate: bool = False,
    ) -> None:
        if not isinstance(quasars, Quasars):
            raise InputError(f"quasars must be a Quasars catalogue, not {type(quasars).__name__}")
        used, draws = pair(quasars, expansion, extrapolate)
        self.n_quasars = len(used)
        self.n_excluded = len(quasars) - len(used)
        self.draws = draws.count
        relation = Relation.of(Form(errors="propagated"), used, draws.mean)
        design = Design(relation, relation.measure(used), draws.mean, used.noun)
        self._log_weights = _log_weights(weights, log_weights, draws.count)
        self._censored = Density(design, draws) if used.upper_limit.any() else None
        if self._censored is None:
            self._tables = _build_tables(design, draws, self._log_weights)

    @property
    def tables(self) -> tuple[Exact, Fast]:
        """What `quasar_log_likelihood` takes in jitted code."""
        if self._censored is not None:
            raise InputError("these quasars have upper limits, which the fast tables do not hold; call the likelihood")
        return self._tables

    def __call__(self, theta: ArrayLike) -> float | Floats:
        """ln L at (γ, β, δ), or at each row of a (W, 3) batch. It is −inf for δ ≤ 0."""
        if self._censored is not None:
            return self.exact(theta)
        vectors = _vectors(theta)
        values = _evaluate(self._tables, vectors.reshape(-1, 3))
        return values if vectors.ndim == 2 else float(values[0])

    def exact(self, theta: ArrayLike) -> float | Floats:
        """The same by the exact loop alone, which a call otherwise takes only outside `fast_region`."""
        vectors = _vectors(theta)
        values = np.full(vectors.size // 3, np.nan)
        if self._censored is None:
            _fill_exactly(self._tables[0], vectors.reshape(-1, 3), values)
        else:
            _fill_censored(self._censored, self._log_weights, vectors.reshape(-1, 3), values)
        return values if vectors.ndim == 2 else float(values[0])

    @property
    def fast_region(self) -> dict[str, tuple[float, float]]:
        """The ranges of |γ| and of δ in which a call costs the same for any number of quasars."""
        (gamma_low, _, gamma_high), (delta_low, _, delta_high) = np.sqrt(self.tables[1].box).tolist()
        return {"gamma": (gamma_low, gamma_high), "delta": (delta_low, delta_high)}

    def __repr__(self) -> str:
        return f"QuasarLikelihood: {self.n_quasars:,} quasars ({self.n_excluded:,} left out), {self.draws:,} draws"


def _evaluate(tables: tuple[Exact, Fast], theta: Floats) -> Floats:
    """ln L for each row of a contiguous (W, 3) array."""
    exact, fast = tables
    out = np.empty(len(theta))

    def task(i: int, j: int) -> None:
        if fast_many(fast, exact.origin, exact.log_weights, theta[i:j], out[i:j]):
            outside.append(i)

    outside: list[int] = []
    run_chunks(task, len(theta), 1e-6 + 1.2e-10 * fast.rows.size)
    if outside:
        _fill_exactly(exact, theta, out)
    return out


def _fill_exactly(exact: Exact, theta: Floats, out: Floats) -> None:
    """Fill the places where `out` is NaN."""
    checks.require(~np.isnan(theta), "theta", theta, "is not a number")
    rows = np.flatnonzero(np.isnan(out))
    together = max(1, min(_BATCH, _BATCH_VALUES // len(exact.first)))

    def task(i: int, j: int) -> None:
        for start in range(i, j, together):
            chosen = rows[start : min(start + together, j)]
            values = np.empty(len(chosen))
            exact_many(exact, theta[chosen], values)
            out[chosen] = values

    run_chunks(task, len(rows), 4e-8 * len(exact.y_variance) + 1e-10 * exact.blocks.size)


def _fill_censored(density: Density, log_weights: Floats, theta: Floats, out: Floats) -> None:
    checks.require(~np.isnan(theta), "theta", theta, "is not a number")
    draws = np.arange(density.draws.count)
    for row, vector in enumerate(theta):
        pivoted = np.tile(density.design.relation.shear(1) @ vector, (len(draws), 1))
        out[row] = np.logaddexp.reduce(density.log_likelihood(pivoted, draws) + log_weights) - np.log(len(draws))


def _build_tables(design: Design, draws: DistanceDraws, log_weights: Floats) -> tuple[Exact, Fast]:
    """Everything that the kernels need, given ln w_m."""
    data = design.variables
    try:
        fit = FirstFit.of(design)
        columns = fit.columns
        gamma, beta = fit.coefficients
        delta = max(fit.delta2**0.5, fit.delta_error)
    except InputError:  # Too few quasars to fit still have a likelihood. Any centre serves.
        u = data.covariates[0]
        v = data.response
        gamma = 0.6
        beta = v.mean()
        delta = 0.2
        columns = np.array([v - gamma * u - beta, u, np.ones(len(u))])
    padded = np.full(len(draws.blocks) * draws.blocks.shape[2], -np.inf)
    padded[: draws.count] = log_weights - np.log(draws.count)
    origin = np.array([gamma, beta, design.relation.pivot])
    own_nodes = not draws.stencil[:, 1:].any() and np.array_equal(draws.first, np.arange(len(design)))
    variances = data.y_variance, data.x_covariance[0, 0]
    exact = Exact(*variances, columns, draws.first, draws.stencil, draws.blocks, padded, origin, own_nodes)

    budget = min(_BUDGET, 1e-10 * len(draws.mean))
    reach = 1.0
    while True:  # Only errors that span very many decades need a smaller box.
        gammas = (gamma - reach * _GAMMA_REACH, gamma + reach * _GAMMA_REACH)
        factor = _DELTA_FACTOR**reach
        if tables := tabulate_sums(design, draws, columns, (gammas, (delta / factor, delta * factor)), budget):
            break
        if (reach := reach / 4) < 0.01:
            nowhere = np.array([[np.inf, 0.0, 0.0]] * 2)
            none = np.zeros((0, 0, 0))
            return exact, Fast(nowhere, np.zeros((2, 0)), np.zeros(0), 0.0, none, none, none)

    mixing, rows = _compress(tables, draws, gamma, budget)
    return exact, Fast(tables.box, tables.chosen, tables.counts, tables.constant, tables.gram, mixing, rows)


def _compress(tables: WeightedSums, draws: DistanceDraws, gamma0: float, budget: float) -> tuple[Floats, Floats]:
    """Factor the table as mixingᵀ · rows. Across the box the draws' shares of ln L span far fewer rows than it has."""
    (gamma_low, _, gamma_high), (delta_low, _, delta_high) = np.sqrt(tables.box)
    points = (1 - np.cos(np.linspace(0, np.pi, 13))) / 2
    gammas = np.copysign(gamma_low + (gamma_high - gamma_low) * points, gamma0)
    deltas = delta_low * (delta_high / delta_low) ** points
    # The error is linear in Δβ, and beyond these values ln L itself grows faster.
    probes = list(itertools.product(gammas, deltas, (-delta_high, delta_high)))
    factors = np.empty((len(probes), 4 * len(tables.counts)))
    for (gamma, delta, shift), out in zip(probes, factors, strict=True):
        weights = 1 / (tables.chosen[0] + gamma**2 * tables.chosen[1] + delta**2)
        coefficients(weights, gamma, gamma - gamma0, shift, out)
    groups = []
    for start in range(0, len(draws.blocks), _GROUP):
        sums = draws.table(tables.linear, tables.band, slice(start, start + _GROUP)).reshape(factors.shape[1], -1)
        # A norm is at least the largest element, so this holds every probe's every draw within the budget.
        spanning = spanning_rows(matmul(factors, sums), budget).copy()
        groups.append((matmul(spanning, sums.T), spanning))
    depth = max(len(spanning) for _, spanning in groups)
    mixing, rows = (np.zeros((len(groups), depth, each.shape[1])) for each in groups[0])
    for k, (mix, spanning) in enumerate(groups):
        mixing[k, : len(mix)], rows[k, : len(mix), : spanning.shape[1]] = mix, spanning
    return mixing, rows


def _vectors(theta: ArrayLike) -> Floats:
    vectors = np.array(checks.floats("theta", theta), order="C")
    if vectors.ndim not in (1, 2) or vectors.shape[-1] != 3:
        raise InputError(f"theta has shape {vectors.shape}; give (gamma, beta, delta) or a batch of shape (W, 3)")
    return vectors


def _log_weights(weights: ArrayLike | None, log_weights: ArrayLike | None, draws: int) -> Floats:
    if weights is not None and log_weights is not None:
        raise InputError("give weights or log_weights, not both")
    if weights is not None:
        values = checks.finite("weights", weights)
        checks.require(values >= 0, "weights", values, "is negative")
        with np.errstate(divide="ignore"):
            logs = np.log(values)
    else:
        logs = np.zeros(draws) if log_weights is None else checks.floats("log_weights", log_weights)
        checks.require(logs < np.inf, "log_weights", logs, "is not the logarithm of a weight")
    if logs.shape != (draws,):
        raise InputError(f"the weights have shape {logs.shape}; {draws} draws need ({draws},)")
    if np.isneginf(logs).all():
        raise InputError("all the weights are zero")
    return logs
