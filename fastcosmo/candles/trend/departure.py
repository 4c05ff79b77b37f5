"""How a trend in redshift may depart from the line β_z ζ, where ζ = log10(1+z).

A drift in cosmic time, or a survey that is deeper far away, is no line in ζ, and what the line leaves of it would pass
for cosmology. So the trend gains a smooth random curve: Legendre polynomials in ζ over the candles' redshifts, with
Gaussian amplitudes. A change of the relation's intercept is a change of the candles' distances, so the curve lives on
the nodes, and no engine has to know of it.

Its size comes from the residuals. Two parts add in quadrature: a share of the line, since a trend has no reason to be
straight, and the likeliest size and roughness given what the line leaves, since a hump may have no line at all. A
sample with no trend then keeps its precision, and one with a trend gives up whatever that trend could mimic.
"""

import functools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...catalogs import Candles
from ...checks import Floats
from ...kernels._matrices import matmul
from ...models.nodes import NODES, Grid
from ...probes.nodal import NodeLikelihood
from ..distances.calibration_error import inverse
from ..distances.on_nodes import NodeSums, distance_sums, node_sums
from ..engines.best_fit import Scored, best_fit
from ..relation.design import Design
from ..relation.form import Form
from ..relation.parameters import Relation

_DEGREES = np.arange(2, 16)
# [roughness, degree]: shares of the variance, for a smooth departure and for one with narrow features.
_SPECTRA = np.array([_DEGREES**-power / (_DEGREES**-power).sum() for power in (3.0, 0.0)])
_SHARE_OF_LINE = 0.5  # In rms.
# The sizes that are tried, in units of the error of the candles' mean distance.
_SIZES = np.geomspace(0.3, 1e4, 120)
_COST_OF_A_SIZE = 2.0  # In χ², as for any parameter in Akaike's criterion.
_FEWEST_NODES = 16  # That the polynomials span, so that the nodes resolve them.
_FREE_SLOPE = 10.0  # In dex of distance per unit ζ: a prior far wider than any trend.


@dataclass(frozen=True, eq=False)
class Departure:
    """Shifts of the candles' distances by modes[k, node], whose amplitudes have unit Gaussian priors.

    On a curve g the best amplitudes are `offset` − `gain` g, and `spread` is a factor of their covariance. If the
    relation has no β_z of its own, a last mode is the line. With no modes at all, nothing is shifted.
    """

    modes: Floats
    offset: Floats
    gain: Floats
    spread: Floats

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty((0, NODES)), np.empty(0), np.empty((0, NODES)), np.empty((0, 0)))

    @classmethod
    def of(cls, design: Design, candles: Candles, grid: Grid, shape: Floats) -> Self:
        """Sized by the residuals from the design's distances, which are those of the curve `shape`."""
        relation = design.relation
        hidden = hidden_slope(relation.form, candles, design.distances)
        pivoted, sums = _fitted_sums(design, grid)
        if "beta_z" not in relation.names:  # A line that is left in biases γ, so the expansion is made without it.
            line = _zeta(grid)[None]
            slope = _line_left(line, *_without_terms(sums, relation, line))[0]
            shape = shape - slope * line[0]
            pivoted, sums = _fitted_sums(design.at(design.distances - slope * design.variables.zeta), grid)
        modes, by_node, pull = _sized_modes(grid, candles.z, sums, relation, pivoted, hidden)
        covariance = np.linalg.inv(np.eye(len(modes)) + matmul(by_node, modes.T)).astype(float)
        count = len(_DEGREES) if "beta_z" in relation.names else len(modes)
        gain = matmul(covariance[:count], by_node)
        return cls(
            modes=modes[:count],
            offset=matmul(shape[None], gain.T)[0] - covariance[:count] @ pull,
            gain=gain,
            spread=np.linalg.cholesky(covariance[:count, :count]),
        )

    @property
    def curved(self) -> Floats:
        """The modes other than the line."""
        return self.modes[: len(_DEGREES)]

    @property
    def has_line(self) -> bool:
        return len(self.modes) > len(_DEGREES)

    @property
    def log_volume(self) -> float:
        """ln of the amplitudes' posterior volume over their prior's."""
        return float(np.log(self.spread.diagonal()).sum())

    def best(self, shapes: Floats) -> Floats:
        """[curve, mode]: the best amplitudes on each of shapes[curve, node]."""
        return self.offset - matmul(shapes, self.gain.T)

    def draw(self, shapes: Floats, rng: np.random.Generator) -> Floats:
        """[curve, mode]: one draw of the amplitudes on each curve."""
        noise = rng.standard_normal((len(shapes), len(self.modes)))
        return self.best(shapes) + matmul(noise, self.spread.T)

    def shifted(self, shapes: Floats, amplitudes: Floats) -> Floats:
        """The curves as the relation sees them. Modes beyond the `amplitudes` are left out."""
        return shapes + matmul(amplitudes, self.modes[: amplitudes.shape[1]])

    def slopes(self, amplitudes: Floats, levers: Floats) -> Floats:
        """[curve, 1]: the β_z that the line's amplitude stands for, or [curve, 0] if there is no line."""
        return -_FREE_SLOPE * amplitudes[:, len(_DEGREES) :] * levers[:, None]

    def folded_into(self, seen: NodeLikelihood) -> NodeLikelihood:
        """The χ² of a curve with the amplitudes at their best, from the χ² of the curve that the relation sees."""
        kept = np.eye(NODES) - matmul(self.gain.T, self.modes)
        shift = np.einsum("k,kj->j", self.offset, self.modes)
        fisher = matmul(kept, matmul(seen.fisher, kept.T)) + matmul(self.gain.T, self.gain)
        score = (kept * (seen.score - (seen.fisher * shift).sum(axis=1))).sum(axis=1) + self.offset @ self.gain
        constant = float(seen.chi2(shift[None])[0] + self.offset @ self.offset)
        return NodeLikelihood(seen.z_max, (fisher + fisher.T) / 2, score, constant)


def hidden_slope(form: Form, candles: Candles, distances: Floats) -> float:
    """The β_z for which a fitted limit or scatter in the covariate stands in. Its shape may be as wrong as a line's."""
    if form.fitted_trend_terms in ((), ("drift",)):
        return 0.0
    design = Design.of(form.without_fitted_terms.having("drift"), candles, distances)
    return float(best_fit(design)[0][design.relation.names.index("beta_z")])


def curved_modes(grid: Grid, z: Floats, sums: NodeSums, relation: Relation, pivoted: Floats, hidden: float) -> Floats:
    """[degree, node]: the departure's modes in log10 of the distance, at the size that the residuals ask for.

    `sums` are the `distance_sums` of candles at the redshifts `z`, about `pivoted`. `hidden` is their `hidden_slope`.
    """
    return _sized_modes(grid, z, sums, relation, pivoted, hidden)[0][:-1]


def _sized_modes(
    grid: Grid, z: Floats, sums: NodeSums, relation: Relation, pivoted: Floats, hidden: float
) -> tuple[Floats, Floats, Floats]:
    """The `curved_modes` and then the free line, and what `_without_terms` gives for them."""
    lines = np.array([np.ones(NODES), _zeta(grid)])
    weighted = matmul(lines, sums.nodes)
    moments = matmul(weighted, lines.T)
    modes = _polynomials(*(np.log1p([z.min(), z.max()]) / grid.spacing).tolist())
    modes = modes - matmul(matmul(modes, weighted.T) @ inverse(moments), lines)  # So β_z stays the trend's best line.

    modes = np.concatenate([modes, lines[1:]])
    by_node, pulls = _without_terms(sums, relation, modes)
    slope_left, fisher, pull = _line_left(modes, by_node, pulls)
    total_weight = moments[0, 0]
    likeliest = _likeliest_variances(fisher, pull, total_weight)

    values = dict(zip(relation.names, pivoted.tolist(), strict=True))
    lever = relation.lever(*(np.float64(values[name]) for name in relation.slopes))
    slope = max(abs(values.get("beta_z", 0.0) / lever + slope_left), abs(hidden / lever))
    zeta_variance = max(moments[1, 1] / total_weight - (moments[0, 1] / total_weight) ** 2, 0)
    sizes = np.append(np.sqrt((_SHARE_OF_LINE * slope) ** 2 * zeta_variance * _SPECTRA[0] + likeliest), _FREE_SLOPE)
    return modes * sizes[:, None], by_node * sizes[:, None], pulls * sizes


def _likeliest_variances(fisher: Floats, pull: Floats, total_weight: float) -> Floats:
    """Each degree's variance, at the size and roughness that the residuals favour. They may favour none at all."""
    roots = np.sqrt(_SPECTRA)[:, None]
    strengths, axes = np.linalg.eigh(fisher * roots * roots.transpose(0, 2, 1))
    variances = _SIZES[:, None] ** 2 / total_weight
    widenings = 1 + variances * np.maximum(strengths, 0)[:, None]  # [roughness, size, axis]
    chi2 = (np.log(widenings) - variances * (pull * roots @ axes) ** 2 / widenings).sum(axis=2)
    roughness, size = divmod(chi2.argmin(), len(_SIZES))
    return variances[size] * _SPECTRA[roughness] * (chi2[roughness, size] < -_COST_OF_A_SIZE)


def _fitted_sums(design: Design, grid: Grid) -> tuple[Floats, NodeSums]:
    if fit := Scored.of(design):  # It has the residuals and the terms at hand, and one lever for all the candles.
        lever = design.relation.lever(fit.pivoted[0])
        nodes, mixed, columns = node_sums(grid, design.measurements.z, fit.weights, fit.columns)
        return fit.pivoted, NodeSums(lever**2 * nodes, lever * mixed, columns)
    pivoted = best_fit(design)[0]
    return pivoted, distance_sums(grid, design.measurements.z, design.linearise(pivoted, limit_terms=False))


def _line_left(curves: Floats, by_node: Floats, pull: Floats) -> tuple[float, Floats, Floats]:
    """The residuals' slope along the last curve, ζ, and the curvature and pull of the others once that is fitted."""
    fisher = matmul(by_node, curves.T)
    with_line = fisher[:-1, -1]
    variance = 1 / (fisher[-1, -1] + _FREE_SLOPE**-2)
    slope = float(variance * pull[-1])
    return slope, fisher[:-1, :-1] - variance * with_line * with_line[:, None], pull[:-1] - slope * with_line


def _zeta(grid: Grid) -> Floats:
    return grid.spacing / math.log(10) * np.arange(NODES, dtype=np.float64)


@functools.lru_cache(maxsize=16)
def _polynomials(first: float, last: float) -> Floats:
    """[degree, node], each with an rms of 1 between these two places among the nodes."""
    x = (2 * np.arange(NODES) - first - last) / max(last - first, _FEWEST_NODES)
    # Outside that range they would grow without bound.
    values = np.polynomial.legendre.legvander(np.clip(x, -1, 1), _DEGREES[-1])[:, _DEGREES]
    return np.ascontiguousarray((values * np.sqrt(2 * _DEGREES + 1)).T)


def _without_terms(sums: NodeSums, relation: Relation, curves: Floats) -> tuple[Floats, Floats]:
    """Half of χ²'s curvature[curve, node] and slope[curve], with the linear parameters refitted, all but β_z."""
    rows = [1 + k for k, name in enumerate(relation.linear) if name != "beta_z"]
    along = matmul(curves, sums.mixed.T)
    regression = along[:, rows] @ inverse(sums.columns[rows][:, rows])
    by_node = matmul(curves, sums.nodes) - matmul(regression, sums.mixed[rows])
    return by_node, along[:, 0] - regression @ sums.columns[rows, 0]
