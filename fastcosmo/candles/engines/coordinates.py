"""Coordinates in which a relation's posterior has no bounds, and is as near to a Gaussian as it can be made.

δ becomes ln δ, and a bounded parameter the logit of the share of its prior that lies below it.

Scatter in the covariate needs more. With ρ = δ_x² / τ², the data fix the slope at one redshift, γ (1 − ρ), and the
whole scatter, δ² + γ² ρ (1 − ρ) τ². δ_x slides between them along a curved ridge, so those two take the places of γ
and δ, and δ_x becomes the angle that splits the scatter.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...checks import Floats
from ..relation.design import Design
from ..relation.latent import gram
from ..relation.parameters import LOGARITHMIC


@dataclass(frozen=True, eq=False)
class Coordinates:
    design: Design

    def constrain(self, free: Floats) -> tuple[Floats, Floats]:
        """Pivoted vectors from unbounded ones, and ln of the prior's density in the latter."""
        pivoted = free.copy()
        log_prior = np.zeros(free.shape[:-1])
        for k, name, low, high in self._bounded:
            t = np.minimum(np.maximum(free[..., k], -200), 200)
            if high is None:
                pivoted[..., k] = np.exp(t)
                log_prior += t
            else:
                share = 1 / (1 + np.exp(-t))
                if name in LOGARITHMIC:
                    pivoted[..., k] = low * np.exp(math.log(high / low) * share)
                else:
                    pivoted[..., k] = low + (high - low) * share
                log_prior += 2 * np.log(share) - t
        if self.design.relation.form.covariate_scatter:
            log_prior += self._split_scatter(pivoted)
        return pivoted, log_prior

    def pivoted(self, free: Floats) -> Floats:
        return self.constrain(free)[0]

    def free(self, pivoted: Floats) -> Floats:
        """The inverse of `pivoted`. A value on or beyond a bound is taken just inside it."""
        free = pivoted.copy()
        if self.design.relation.form.covariate_scatter:
            self._join_scatter(free)
        for k, name, low, high in self._bounded:
            value = free[..., k]
            if high is None:
                free[..., k] = np.log(value)
            else:
                share = (
                    np.log(value / low) / np.log(high / low) if name in LOGARITHMIC else (value - low) / (high - low)
                )
                share = np.clip(share, 1e-6, 1 - 1e-6)
                free[..., k] = np.log(share / (1 - share))
        return free

    @cached_property
    def _bounded(self) -> list[tuple[int, str, float, float | None]]:
        relation = self.design.relation
        bounds = relation.bounds | ({"delta_x": (0.0, np.pi / 2)} if "delta_x" in relation.names else {})
        return [(relation.names.index(name), name, low, high) for name, (low, high) in bounds.items()]

    @cached_property
    def _ridge(self) -> Floats:
        """How the linear parameters move when γ rises by 1 and the slope at one redshift stays as it is."""
        relation, data = self.design.relation, self.design.variables
        others = self.design.terms(data.covariates[0])
        mean_covariate = others.pop("gamma") - data.deviation
        sums = gram(np.array([mean_covariate, *others.values()]), np.ones(len(mean_covariate)))
        ridge = np.zeros(len(relation.names))
        ridge[relation.places(("gamma", *others))] = [1.0, *np.linalg.lstsq(sums[1:, 1:], -sums[1:, 0])[0]]
        return ridge

    def _split_scatter(self, vectors: Floats) -> Floats:
        """In place, from the local slope, the whole scatter and the angle to γ, δ and δ_x. Returns ln |Jacobian|."""
        gamma, delta, delta_x = self.design.relation.places(("gamma", "delta", "delta_x"))
        slope, whole, angle = (vectors[..., k].copy() for k in (gamma, delta, delta_x))
        spread = self.design.variables.spread
        steepness = np.abs(slope) + 1e-30
        odds = (whole * np.sin(angle) / steepness) ** 2 / spread  # ρ / (1 − ρ)
        vectors += (slope * odds)[..., None] * self._ridge
        vectors[..., delta] = whole * np.cos(angle)
        vectors[..., delta_x] = np.sqrt(spread * odds / (1 + odds))
        return np.log(whole / steepness) - 0.5 * np.log1p(odds)

    def _join_scatter(self, vectors: Floats) -> None:
        gamma, delta, delta_x = self.design.relation.places(("gamma", "delta", "delta_x"))
        slope, intrinsic, in_x = (vectors[..., k].copy() for k in (gamma, delta, delta_x))
        share = in_x**2 / self.design.variables.spread
        from_x = np.abs(slope) * in_x * np.sqrt(1 - share)
        vectors -= (slope * share)[..., None] * self._ridge
        vectors[..., delta] = np.hypot(intrinsic, from_x)
        vectors[..., delta_x] = np.arctan2(from_x, intrinsic)
