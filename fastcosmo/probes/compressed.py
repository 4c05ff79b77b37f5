"""The likelihood of any probe, in one small form that can be saved, compiled and redrawn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..catalogs.overlap import Footprint
from ..checks import Floats, Indices
from ..kernels._matrices import matmul, principal_axes
from ..models.background import Background
from ..models.nodes import NODES, Grid
from ..records import Provenance, Record, notes_on
from .labels import numbered

_LN10 = math.log(10)
# A direction with less than this share of the best one's information is rounding.
_UNINFORMED = 1e-13
_NEWTON_STEPS = 12
_KEPT_GRIDS = 8
MAGNITUDES = ""
"""The `scale` of a probe that is linear in log distances, and has an offset of its own."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProbeLikelihood(Record):
    """χ² = rest + |data − model|², where the `data` have unit, independent errors.

    Each term k is a logarithm, u_k = base_k + distance_power_k · g(z_k) + rate_power_k · log10 h(z_k). Magnitudes are
    linear in those and have no `scale`: model = design · u, with their offset already projected out. Other probes have
    model = scale^scale_power · design · 10^u. Likelihoods whose scales have one name share that scale, and
    where they are stacked each row has its own power.

    What was projected out is in `offsets`: a row that measures M and, given Cepheids, one that measures H0. Each has
    the weights of g's nodes, of 5 log10 H0 and of M, and then its datum. A mock has none, nor has an earlier format.

    `n_points` is 0 if it is not known, as for supernovae that a file of format 1 holds.
    """

    z_max: float
    z: Floats
    base: Floats
    distance_power: Floats
    rate_power: Floats
    design: Floats
    data: Floats
    rest: float = 0.0
    scale: str = MAGNITUDES
    scale_power: int | Indices = 0
    offsets: Floats = field(default_factory=lambda: np.zeros((0, NODES + 3)))
    label: str
    digest: str
    n_points: int
    simulated: bool
    notes: tuple[str, ...] = ()

    @classmethod
    def from_nodes(cls, grid: Grid, fisher: Floats, score: Floats, constant: float, **origin: Any) -> "ProbeLikelihood":
        """The likelihood whose χ² is constant − 2 score·g + gᵀ fisher g, in the directions that it constrains."""
        values, vectors = principal_axes(fisher)
        kept = values > max(_UNINFORMED * values.max(initial=0), 1e-12)
        directions = vectors[kept]
        roots = np.sqrt(values[kept])
        # Their signs are arbitrary, and must not decide what a seed draws.
        directions *= np.copysign(1.0, directions @ np.sin(np.arange(NODES) ** 2 + 1.0))[:, None]
        data = directions @ score / roots
        return cls(
            z_max=grid.z_max,
            z=grid.redshifts(),
            base=np.zeros(NODES),
            distance_power=np.ones(NODES),
            rate_power=np.zeros(NODES),
            design=roots[:, None] * directions,
            data=data,
            rest=max(constant - float(data @ data), 0.0),
            **origin,
        )

    @property
    def is_linear(self) -> bool:
        return self.scale == MAGNITUDES

    @property
    def has_cepheids(self) -> bool:
        return len(self.offsets) > 1

    @property
    def powers(self) -> Indices:
        """That of the scale in each row: 1, −1 or 0."""
        return np.full(len(self.data), self.scale_power, np.int64)

    @property
    def grid(self) -> Grid:
        return Grid(self.z_max)

    @property
    def stencil(self) -> tuple[Indices, Floats]:
        """Each term's first node on `grid`, and the weights of its four."""
        return self.grid.locate(self.z, NODES)

    @property
    def footprint(self) -> Footprint | None:
        """That of the probe, or None for magnitudes, whose rows are not kept."""
        if self.is_linear:
            return None
        cholesky = np.linalg.inv(self.design)
        return footprint_of(self.label, self.z, cholesky @ self.data, cholesky @ cholesky.T, self)

    def terms(self, background: Background) -> Floats:
        """u[curve, k]."""
        zero = np.zeros(len(self.z))
        terms = self.base + self.distance_power * background.grid.evaluate(background.shapes, self.z, zero)
        if self.rate_power.any():
            terms += self.rate_power / _LN10 * background.grid.evaluate(background.ln_h, self.z, zero)
        return terms

    def model(self, background: Background) -> Floats:
        """The expected data[history, row], at each history's best scale."""
        unscaled = self._unscaled(background)
        return unscaled if self.is_linear else unscaled * self._best_scale(unscaled)[:, None] ** self.powers

    def chi2(self, background: Background) -> Floats:
        """χ² of each history at its best scale, on any grid that reaches `z_max`.

        This is also −2 ln L with the scale integrated out, under the prior that is flat in units of the errors.
        """
        residuals = self.data - self.model(background)
        return self.rest + np.einsum("mr,mr->m", residuals, residuals)

    def draw_scale(self, background: Background, rng: np.random.Generator) -> Floats:
        """One draw of the scale given each history. It is Gaussian in the power of it that the first row has.

        That of Cepheids is H0, which is Gaussian in its logarithm.
        """
        if self.has_cepheids:
            by_node, (by_modulus, _, datum) = np.split(self.offsets[1], [NODES])
            left = datum - np.einsum("mj,j->m", self.terms(background), by_node)
            return 10 ** (rng.normal(left) / (5 * by_modulus))
        relative_error = 1 / np.linalg.norm(self.model(background), axis=1)
        ratio = 1 + relative_error * rng.standard_normal(len(relative_error))
        return self._best_scale(self._unscaled(background)) * ratio ** self.powers[0]

    def slopes(self, background: Background) -> tuple[Floats, Floats]:
        """The derivatives[row, node] of one history's `model` by g and by ln h, as the best scale follows."""
        by_term = self.design.copy()
        if not self.is_linear:
            unscaled = self._unscaled(background)
            factors = self._best_scale(unscaled) ** self.powers
            by_term *= np.outer(factors, _LN10 * 10 ** self.terms(background))
            if self.powers.any():
                along = unscaled * factors * self.powers
                along /= np.linalg.norm(along)
                by_term -= along.T * matmul(along, by_term)
        nodes = background.grid.matrix(self.z)
        return matmul(by_term * self.distance_power, nodes), matmul(by_term * (self.rate_power / _LN10), nodes)

    def on_nodes(self, grid: Grid) -> tuple[Floats, Floats, Floats]:
        """For magnitudes: the model's derivatives[row, node] by g, their Fisher matrix, and the model where g = 0."""
        kept = self._on_grids
        if (found := kept.get(grid)) is None:
            if len(kept) >= _KEPT_GRIDS:
                kept.clear()
            design = matmul(self.design * self.distance_power, grid.matrix(self.z))
            found = kept[grid] = design, matmul(design.T, design), matmul(self.base[None], self.design.T)[0]
        return found

    def redrawn(self, expected: Floats, rng: np.random.Generator) -> "ProbeLikelihood":
        """The likelihood of a mock: new data with the full covariance, about what `model` expects of the truth."""
        data = expected + rng.standard_normal(len(self.data))
        unused = self.n_points - 1 - len(data)
        rest = rng.chisquare(unused) if unused > 0 else 0.0
        mock = replace(self, data=data, rest=rest, offsets=self.offsets[:0], simulated=True)
        vars(mock)["_on_grids"] = self._on_grids  # None of that depends on the data.
        return mock

    def __repr__(self) -> str:
        count = f"{self.n_points:,} points of " if self.n_points else ""
        return f"ProbeLikelihood{' (simulated)' if self.simulated else ''}: {count}{self.label} to z = {self.z_max:.4g}"

    @cached_property
    def _on_grids(self) -> dict[Grid, tuple[Floats, Floats, Floats]]:
        return {}

    def _unscaled(self, background: Background) -> Floats:
        terms = self.terms(background)
        return matmul(terms if self.is_linear else np.exp(_LN10 * terms), self.design.T)

    def _best_scale(self, unscaled: Floats) -> Floats:
        """For each history. Rows of one power fix it in closed form, and opposite ones lead on by Gauss and Newton."""
        power = self.powers[0]
        if not power:
            return np.ones(len(unscaled))
        alike = unscaled * (self.powers == power)
        scale = (np.einsum("mr,r->m", alike, self.data) / np.einsum("mr,mr->m", alike, alike)) ** power
        for _ in range(_NEWTON_STEPS if np.ptp(self.powers) else 0):
            model = unscaled * scale[:, None] ** self.powers
            step = np.einsum("mr,mr->m", model * self.powers, self.data - model) / np.einsum("mr,mr->m", model, model)
            scale *= np.exp(np.clip(step, -1, 1))
        return scale


def footprint_of(label: str, z: Floats, observed: Floats, covariance: Floats, terms: Any) -> Footprint:
    """A probe's footprint. The powers in its `terms` say whether a row measures the distance, the rate or both."""
    aspects = 1 * (terms.distance_power != 0) + 2 * (terms.rate_power != 0)
    return Footprint(label, (z,), observed[:, None], np.sqrt(covariance.diagonal())[:, None], aspects)


def provenance_of(data: Sequence[Any], settings: dict[str, Any], seed: int | None) -> Provenance:
    """That of a result of these probes or likelihoods, each under its label. A second of a kind is "BAO 2"."""
    named = list(zip(numbered([each.label for each in data]), data, strict=True))
    inputs = {label: each.digest for label, each in named}
    return Provenance(inputs, settings, seed, any(each.simulated for each in data), notes=notes_on(named))
