"""The likelihood of any probe, in one small form that can be saved, compiled and redrawn."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..catalogs.overlap import Footprint
from ..checks import Floats
from ..kernels.elementary import matmul
from ..kernels.expansion.nodes import Indices
from ..records import Record
from .labels import numbered
from .nodes import NODES, Curves, Grid

_LN10 = math.log(10)
# A direction with less than this share of the best one's information is rounding.
_UNINFORMED = 1e-13


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProbeLikelihood(Record):
    """χ² = rest + |data − model|², where the `data` have unit, independent errors.

    Each term k is a logarithm, u_k = base_k + distance_power_k · g(z_k) + rate_power_k · log10 h(z_k). Magnitudes are
    linear in those and have no `scale`: model = design · u, with their offset already projected out. Other probes have
    model = scale^scale_power · design · 10^u. Likelihoods whose scales have one name share that scale.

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
    scale: str = ""
    scale_power: int = 0
    label: str
    digest: str
    n_points: int
    simulated: bool

    @classmethod
    def from_nodes(cls, grid: Grid, fisher: Floats, score: Floats, constant: float, **origin: Any) -> "ProbeLikelihood":
        """The likelihood whose χ² is constant − 2 score·g + gᵀ fisher g, in the directions that it constrains."""
        values, vectors = np.linalg.eigh(fisher)
        kept = np.flatnonzero(values > max(_UNINFORMED * values[-1], 1e-12))[::-1]
        directions, roots = vectors.T[kept], np.sqrt(values[kept])
        # LAPACK's choice of signs must not decide what a seed draws.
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
    def grid(self) -> Grid:
        return Grid(self.z_max)

    @property
    def stencil(self) -> tuple[Indices, Floats]:
        """Each term's first node on `grid`, and the weights of its four."""
        return self.grid.locate(self.z, NODES)

    @property
    def footprint(self) -> Footprint | None:
        """That of the probe, or None for magnitudes, whose rows are not kept."""
        if not self.scale:
            return None
        cholesky = np.linalg.inv(self.design)
        return footprint_of(self.label, self.z, cholesky @ self.data, cholesky @ cholesky.T, self)

    def terms(self, curves: Curves) -> Floats:
        """u[curve, k]."""
        zero = np.zeros(len(self.z))
        terms = self.base + self.distance_power * curves.grid.evaluate(curves.shapes, self.z, zero)
        if self.rate_power.any():
            terms += self.rate_power / _LN10 * curves.grid.evaluate(curves.ln_h, self.z, zero)
        return terms

    def model(self, curves: Curves) -> Floats:
        """The expected data[curve, row], at each curve's best scale."""
        unscaled = self._unscaled(curves)
        return unscaled * self._factor(unscaled)[:, None] if self.scale else unscaled

    def chi2(self, curves: Curves) -> Floats:
        """χ² of each curve at its best scale, on any grid that reaches `z_max`.

        This is also −2 ln L with the scale integrated out, under the prior that is flat in units of the errors.
        """
        residuals = self.data - self.model(curves)
        return self.rest + np.einsum("mr,mr->m", residuals, residuals)

    def best_scale(self, curves: Curves) -> Floats:
        """The scale that fits best, for each curve."""
        return self._factor(self._unscaled(curves)) ** self.scale_power

    def draw_scale(self, curves: Curves, rng: np.random.Generator) -> Floats:
        """One draw of the scale given each curve."""
        unscaled = self._unscaled(curves)
        noise = rng.standard_normal(len(unscaled)) / np.linalg.norm(unscaled, axis=1)
        return (self._factor(unscaled) + noise) ** self.scale_power

    def slopes(self, curve: Curves) -> tuple[Floats, Floats]:
        """The derivatives[row, node] of one curve's `model` by g and by ln h, as the best scale follows."""
        by_term = self.design.copy()
        if self.scale:
            unscaled = self._unscaled(curve)
            by_term *= self._factor(unscaled) * _LN10 * 10 ** self.terms(curve)
            along = unscaled / np.linalg.norm(unscaled)
            by_term -= along.T * matmul(along, by_term)
        nodes = curve.grid.matrix(self.z)
        return matmul(by_term * self.distance_power, nodes), matmul(by_term * (self.rate_power / _LN10), nodes)

    def redrawn(self, truth: Curves, rng: np.random.Generator) -> "ProbeLikelihood":
        """The likelihood of a mock: new data with the full covariance, about one true curve at its best scale."""
        data = self.model(truth)[0] + rng.standard_normal(len(self.data))
        unused = self.n_points - 1 - len(data)
        return replace(self, data=data, rest=rng.chisquare(unused) if unused > 0 else 0.0, simulated=True)

    def __repr__(self) -> str:
        count = f"{self.n_points:,} points of " if self.n_points else ""
        return f"ProbeLikelihood{' (simulated)' if self.simulated else ''}: {count}{self.label} to z = {self.z_max:.4g}"

    def _unscaled(self, curves: Curves) -> Floats:
        terms = self.terms(curves)
        return matmul(np.exp(_LN10 * terms) if self.scale else terms, self.design.T.copy())

    def _factor(self, unscaled: Floats) -> Floats:
        return np.einsum("mr,r->m", unscaled, self.data) / np.einsum("mr,mr->m", unscaled, unscaled)


def footprint_of(label: str, z: Floats, observed: Floats, covariance: Floats, terms: Any) -> Footprint:
    """A probe's footprint. The powers in its `terms` say whether a row measures the distance, the rate or both."""
    aspects = 1 * (terms.distance_power != 0) + 2 * (terms.rate_power != 0)
    return Footprint(label, (z,), observed[:, None], np.sqrt(covariance.diagonal())[:, None], aspects)


def share_scales(likelihoods: Sequence[ProbeLikelihood]) -> list[ProbeLikelihood]:
    """The same likelihoods, with those that share a scale joined into one."""
    groups: dict[str | int, list[ProbeLikelihood]] = {}
    for place, each in enumerate(likelihoods):
        groups.setdefault(each.scale or place, []).append(each)
    return [functools.reduce(_joined, group) for group in groups.values()]


def _joined(first: ProbeLikelihood, second: ProbeLikelihood) -> ProbeLikelihood:
    names = ("z", "base", "distance_power", "rate_power", "data")
    columns: dict[str, Any] = {name: np.append(getattr(first, name), getattr(second, name)) for name in names}
    apart = np.zeros((len(first.data), len(second.z))), np.zeros((len(second.data), len(first.z)))
    return replace(
        first,
        z_max=max(first.z_max, second.z_max),
        design=np.block([[first.design, apart[0]], [apart[1], second.design]]),
        rest=first.rest + second.rest,
        n_points=first.n_points + second.n_points,
        simulated=first.simulated or second.simulated,
        **columns,
    )


def digests(items: Sequence[Any]) -> dict[str, str]:
    """The digest of each probe or likelihood by its label, for a Provenance. A second of a kind is "BAO 2"."""
    labels = numbered([each.label for each in items])
    return {label: each.digest for label, each in zip(labels, items, strict=True)}
