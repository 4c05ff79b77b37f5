"""The pooled posterior by quadrature, on a grid in (γ, δ) that finds its own range and spacing."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...checks import Floats
from ...inference.posterior import Samples
from ...kernels.candles import quadrature as kernels
from ...kernels.pool import run_chunks
from ..relation.design import Design
from .distance_draws import DistanceDraws
from .weighted_sums import FirstFit, WeightedSums, make_box, tabulate_sums

_REACH = 6.5  # Standard deviations on each side, to begin with.
_EDGE_MASS = 1e-7
# The trapezoid rule on a Gaussian with spacing h errs by exp(−2π²σ²/h²), under 1e-5 at these limits.
_SPACING = 1.25
_ODD_AGAINST_EVEN = 0.05
# An axis that reaches δ = 0 has a kink in |δ| there, which errs by h²/50σ² in the mean.
_SPACING_AT_ZERO = 0.2
_WEIGHT_BUDGET = 1e-4  # In ln p.
_MAX_NODES = 20_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pooled(Samples):
    """The equal mixture of the draws' posteriors of the pivoted vector, and each draw's ln Z_m."""

    log_evidences: Floats


@dataclass(frozen=True)
class _Axis:
    """Nodes at centre + scale · sinh((j + ½) step) for j from low to high: even near the centre, sparse in the tails.

    The posterior is even in δ, so an axis that reaches δ = 0 goes two nodes beyond, where it has no edge.
    """

    centre: float
    scale: float
    step: float
    low: int
    high: int
    floor: float

    @classmethod
    def covering(cls, centre: float, scale: float, low: float, high: float, step: float, floor: float) -> "_Axis":
        ends = [math.asinh((end - centre) / scale) / step - 0.5 for end in (low, high)]
        return cls(centre, scale, step, math.floor(ends[0]), math.ceil(ends[1]), floor).clipped()

    def clipped(self) -> "_Axis":
        return replace(self, low=int(self.floor)) if self.low <= self.floor + 2 else self

    def __len__(self) -> int:
        return self.high - self.low + 1

    def at(self, nodes: Floats) -> Floats:
        return self.centre + self.scale * np.sinh((nodes + (self.low + 0.5)) * self.step)

    def nodes(self) -> Floats:
        values = self.at(np.arange(float(len(self))))
        return np.array([values, self.step * np.hypot(values - self.centre, self.scale)])

    def improved(self, below: float, above: float, odd_against_even: float, spacing: float) -> "_Axis":
        """This axis if it passes the checks of `kernels.integrate_blocks`, else a wider or finer one."""
        more = max(2, len(self) // 4)
        low = self.low - more * (below > _EDGE_MASS)
        high = self.high + more * (above > _EDGE_MASS)
        axis = replace(self, low=low, high=high).clipped()
        coarseness = spacing / (_SPACING_AT_ZERO if self.low == self.floor and below > 1e-3 else _SPACING)
        if axis == self and (coarseness > 1 or odd_against_even > _ODD_AGAINST_EVEN):
            finer = min(max(1.4, 1.2 * coarseness), 4.0)
            low = math.floor((self.low + 0.5) * finer)
            high = math.ceil((self.high + 0.5) * finer)
            axis = replace(self, step=self.step / finer, low=low, high=high).clipped()
        return axis


def integrate(design: Design, draws: DistanceDraws, each: int, rng: np.random.Generator) -> Pooled | None:
    """Pool the draws' posteriors, and take `each` independent samples from every one, a round of the draws at a time.

    None if the form has no quadrature, or if its errors span so many decades that no table holds their weights.
    """
    if not design.has_quadrature:
        return None
    fit = FirstFit.of(design)
    covariance, moves, delta_moves = fit.shifts(draws, design.relation.lever(fit.coefficients[0]))
    gamma = float(fit.coefficients[0])
    gamma_error = float(covariance[0, 0]) ** 0.5
    delta = fit.delta2**0.5
    delta_error = fit.delta_error
    count = len(draws.mean)
    gamma_scale = gamma_error * count**0.5
    delta_scale = max(delta / 2, delta_error)
    gamma_ends = gamma + moves[0].min() - _REACH * gamma_error, gamma + moves[0].max() + _REACH * gamma_error
    # The posterior of δ is skewed to the right, by an amount that falls as 1/√N.
    skew = 1 + 6 / count**0.5
    delta_ends = (
        delta + delta_moves.min() - _REACH * delta_error / skew**0.5,
        delta + delta_moves.max() + _REACH * delta_error * skew,
    )
    axes = (
        _Axis.covering(gamma, gamma_scale, *gamma_ends, gamma_error / gamma_scale, -math.inf),
        _Axis.covering(0.0, delta_scale, *delta_ends, delta_error / math.hypot(delta, delta_scale), -2),
    )
    for _ in range(40):
        gammas, deltas = axes[0].nodes(), axes[1].nodes()
        if len(axes[0]) * len(axes[1]) > _MAX_NODES and draws.count > 1:
            apart = max(moves[0] / gamma_error, delta_moves / delta_error, key=np.ptp)
            if np.ptp(apart) > _REACH:
                return _in_two_parts(design, draws, each, rng, apart > (apart.min() + apart.max()) / 2)
        box = make_box((gammas[0, 0], gammas[0, -1]), (np.abs(deltas[0]).min(), deltas[0, -1]))
        tables = tabulate_sums(design, draws, fit.columns, box, _WEIGHT_BUDGET)
        if tables is None or len(axes[0]) * len(axes[1]) > 10 * _MAX_NODES:
            break
        origin = np.array([gamma, delta, *fit.coefficients[1:]])
        lattice = kernels.Lattice(gammas, deltas, design.relation.lever(gammas[0]), origin)
        verdict, pooled = _on_grid(draws, tables, axes, lattice, each, rng)
        better = axes[0].improved(*verdict[0]), axes[1].improved(*verdict[1])
        if better == axes:
            return pooled
        axes = better
    return None


def _on_grid(
    draws: DistanceDraws,
    tables: WeightedSums,
    axes: tuple[_Axis, _Axis],
    lattice: kernels.Lattice,
    each: int,
    rng: np.random.Generator,
) -> tuple[list[list[float]], Pooled]:
    """Each axis's worst verdict, and the posterior. The kernel's order of parameters is (γ, δ, β...)."""
    blocks, _, width = draws.blocks.shape
    origin = lattice.origin
    size = len(origin)
    nodes = len(axes[0]) * len(axes[1])
    terms = len(origin) - 2
    shared = kernels.Shared(
        weights=np.empty((nodes, len(tables.counts))),
        log_p=np.empty(nodes),
        inverses=np.zeros((nodes, terms, terms)),
        pulls=np.empty((nodes, terms)),
    )
    kernels.tabulate(lattice, tables.chosen, tables.counts, tables.gram, shared)
    out = kernels.Integrals(
        log_evidences=np.empty((blocks, width)),
        verdicts=np.zeros((blocks, 2, 4)),
        moments=np.zeros((blocks, size + 1, size + 1)),
        samples=np.empty((draws.count, each, size)),
    )
    out.samples[..., 2:] = rng.standard_normal((draws.count, each, terms))
    keys = rng.integers(2**64, size=draws.count if each else 0, dtype=np.uint64)
    task = partial(kernels.integrate_blocks, lattice, shared, tables.table, keys, out)
    run_chunks(task, blocks, width * (4e-9 * nodes + 1.2e-7 * each))

    total = out.moments.sum(axis=0) / draws.count
    shift = total[1:, 0]
    covariance = total[1:, 1:] + np.tril(total[1:, 1:], -1).T - np.outer(shift, shift)
    gamma_nodes, delta_nodes, *offsets = out.samples.T.reshape(size, -1)
    beta, *others = (offset + centre for offset, centre in zip(offsets, origin[2:], strict=True))
    order = [0, 2, 1, *range(3, size)]
    log_evidences = out.log_evidences.ravel()[: draws.count] + 0.5 * (terms * math.log(math.tau) - tables.constant)
    pooled = Pooled(
        samples=np.array([axes[0].at(gamma_nodes), beta, axes[1].at(delta_nodes), *others]).T,
        mean=(origin + shift)[order],
        covariance=covariance[np.ix_(order, order)],
        log_evidences=log_evidences,
        effective_size=draws.count * each,
        converged=True,
    )
    return out.verdicts.max(axis=0).tolist(), pooled


def _in_two_parts(
    design: Design, draws: DistanceDraws, each: int, rng: np.random.Generator, upper: np.ndarray
) -> Pooled | None:
    """Draws whose posteriors lie far apart get grids of their own."""
    groups = np.flatnonzero(~upper), np.flatnonzero(upper)
    one, other = (integrate(design.at(part.mean), part, each, rng) for part in map(draws.some, groups))
    if one is None or other is None:
        return None
    share = len(groups[1]) / draws.count
    gap = other.mean - one.mean
    back = np.argsort(np.concatenate(groups))
    rounds = [
        part.samples.reshape(each, len(group), len(gap)) for part, group in zip((one, other), groups, strict=True)
    ]
    return Pooled(
        samples=np.concatenate(rounds, axis=1)[:, back].reshape(-1, len(gap)),
        mean=one.mean + share * gap,
        covariance=(1 - share) * one.covariance + share * other.covariance + share * (1 - share) * np.outer(gap, gap),
        log_evidences=np.concatenate([one.log_evidences, other.log_evidences])[back],
        effective_size=one.effective_size + other.effective_size,
        converged=True,
    )
