"""The pooled posterior by quadrature, on a grid in (γ, δ) that finds its own range and spacing."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ...inference.posterior import Samples
from ...kernels.candles._pooling import Lattice
from ...kernels.pool import run_chunks
from ..relation.design import Design
from .distance_draws import DistanceDraws
from .weighted_sums import FirstFit, Moves, make_box, tabulate_sums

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


class Axis(NamedTuple):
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
    def covering(cls, centre: float, scale: float, low: float, high: float, step: float, floor: float) -> "Axis":
        ends = [math.asinh((end - centre) / scale) / step - 0.5 for end in (low, high)]
        return cls(centre, scale, step, math.floor(ends[0]), math.ceil(ends[1]), floor).clipped()

    def clipped(self) -> "Axis":
        return self._replace(low=int(self.floor)) if self.low <= self.floor + 2 else self

    @property
    def size(self) -> int:
        return self.high - self.low + 1

    def at(self, j: int) -> float:
        return self.centre + self.scale * math.sinh((j + 0.5) * self.step)

    def improved(self, below: float, above: float, odd_against_even: float, spacing: float) -> "Axis":
        """This axis if it passes with these verdicts of a `Lattice`, else a wider or finer one."""
        more = max(2, self.size // 4)
        low = self.low - more * (below > _EDGE_MASS)
        high = self.high + more * (above > _EDGE_MASS)
        axis = self._replace(low=low, high=high).clipped()
        coarseness = spacing / (_SPACING_AT_ZERO if self.low == self.floor and below > 1e-3 else _SPACING)
        if axis == self and (coarseness > 1 or odd_against_even > _ODD_AGAINST_EVEN):
            finer = min(max(1.4, 1.2 * coarseness), 4.0)
            low = math.floor((self.low + 0.5) * finer)
            high = math.ceil((self.high + 0.5) * finer)
            axis = self._replace(step=self.step / finer, low=low, high=high).clipped()
        return axis


def integrate(
    design: Design, draws: DistanceDraws, each: int = 0, rng: np.random.Generator | None = None
) -> Pooled | None:
    """Pool the draws' posteriors, and with an `rng` take `each` independent samples from every one, a round at a time.

    None if the form has no quadrature, or if its errors span so many decades that no table holds their weights.
    """
    if not design.has_quadrature:
        return None
    relation = design.relation
    fit = FirstFit.of(design)
    moves = fit.moves(draws, relation.lever(float(fit.coefficients[0])))
    gammas, deltas = _first_axes(fit, moves)
    for _ in range(40):
        nodes = gammas.size * deltas.size
        if nodes > _MAX_NODES and draws.count > 1:
            apart = max(moves.by_draw / [[moves.gamma_error], [fit.delta_error]], key=np.ptp)
            if np.ptp(apart) > _REACH:
                return _in_two_parts(design, draws, each, rng, apart > (apart.min() + apart.max()) / 2)
        gamma_ends = gammas.at(gammas.low), gammas.at(gammas.high)
        delta_ends = deltas.at(max(deltas.low, 0)), deltas.at(deltas.high)
        sums = tabulate_sums(design, draws, fit.columns, make_box(gamma_ends, delta_ends), _WEIGHT_BUDGET)
        if sums is None or nodes > 10 * _MAX_NODES:
            break
        lattice = Lattice(gammas, deltas, fit, relation.y_power, relation.x_powers[0], sums, draws)
        if rng is not None:
            noise = rng.standard_normal((draws.count, each, len(relation.linear) - 1))
            lattice.ask_for_samples(noise, rng.integers(2**64, size=draws.count if each else 0, dtype=np.uint64))
        blocks, _, width = draws.blocks.shape
        seconds = width * (1.5e-9 * nodes + 6e-8 * each) + draws.seconds_to_contract(*sums.linear.shape[1:])
        run_chunks(lattice.integrate, blocks, seconds)
        of_gamma, of_delta = lattice.verdicts
        better = gammas.improved(*of_gamma), deltas.improved(*of_delta)
        if better == (gammas, deltas):
            mean, covariance = lattice.moments()
            return Pooled(
                samples=lattice.samples,
                mean=mean,
                covariance=covariance,
                log_evidences=lattice.log_evidences,
                effective_size=draws.count * each,
                converged=True,
            )
        gammas, deltas = better
    return None


def _first_axes(fit: FirstFit, moves: Moves) -> tuple[Axis, Axis]:
    """For γ and δ: a standard deviation apart, and wide enough for every draw if the first fit is a guide."""
    count = len(fit.weights)
    gamma = float(fit.coefficients[0])
    gamma_scale = moves.gamma_error * count**0.5
    gamma_reach = _REACH * moves.gamma_error
    gamma_ends = gamma + moves.of_gamma[0] - gamma_reach, gamma + moves.of_gamma[1] + gamma_reach
    delta = fit.delta2**0.5
    delta_scale = max(delta / 2, fit.delta_error)
    delta_reach = _REACH * fit.delta_error
    # The posterior of δ is skewed to the right, by an amount that falls as 1/√N.
    skew = 1 + 6 / count**0.5
    delta_ends = delta + moves.of_delta[0] - delta_reach / skew**0.5, delta + moves.of_delta[1] + delta_reach * skew
    return (
        Axis.covering(gamma, gamma_scale, *gamma_ends, moves.gamma_error / gamma_scale, -math.inf),
        Axis.covering(0.0, delta_scale, *delta_ends, fit.delta_error / math.hypot(delta, delta_scale), -2),
    )


def _in_two_parts(
    design: Design, draws: DistanceDraws, each: int, rng: np.random.Generator | None, upper: np.ndarray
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
