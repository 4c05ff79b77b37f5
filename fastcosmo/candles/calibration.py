"""Calibration of the quasar relation on distances from supernovae."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import checks
from ..catalogs import Quasars
from ..checks import Floats
from ..errors import InputError
from ..expansion.flat import flat_shapes
from ..expansion.reconstruction import Reconstruction
from ..inference.chains import EFFECTIVE_SIZE, MAX_STEPS
from ..inference.posterior import Posterior
from ..kernels.candles.relation import Parameters
from ..probes.nodes import Grid, base_distance
from ..progress import progress_bar
from ..records import Provenance
from .chain import sample_pooled
from .diagram import HubbleDiagram, shared_rows
from .draws import DistanceDraws, Distances, check_quasars, origin, pair
from .importance import importance_sample, maximise
from .quadrature import Pooled, integrate
from .relation import NU_RANGE, PLAIN, Design, Linearised, Relation, parameter_names

# With flat priors, the variance of δ is finite only from about this many quasars more than there are parameters.
_SPARE = 7


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Calibration(Posterior):
    """The pooled posterior of the relation, with the `quasars` that fixed it and their `mean_distance`.

    `noise_covariance` and `distance_covariance` are the shares of the quasars' scatter and of the draws in the error of
    the pivoted parameters of the mean, and `peak_offset` leads from their posterior mean to their best fit at the mean
    distances. `expansion` is None if the draws were given as an array.
    """

    relation: Relation
    quasars: Quasars
    n_excluded: int
    mean_distance: Floats
    noise_covariance: Floats
    distance_covariance: Floats
    peak_offset: Floats
    expansion: Reconstruction | None

    @property
    def n_quasars(self) -> int:
        return len(self.quasars)

    @property
    def pivoted(self) -> Floats:
        """The mean, with β + γ u₀ in the place of β."""
        return self.relation.shear(1) @ self.mean

    def significance(self, name: str) -> float:
        """How many standard deviations a parameter's mean is from zero."""
        estimate = self[name]
        return abs(estimate.mean) / estimate.std

    @cached_property
    def delta_chi2(self) -> float:
        """How much the extra parameters lower −2 ln L below the plain relation's, at the mean distances."""
        own, plain = (Design.pivoted(names, self.quasars, self.mean_distance) for names in (self.names, PLAIN))
        return max(0.0, 2 * (maximise(own)[1] - maximise(plain)[1]))

    def linearise(self, quasars: Quasars | None = None) -> Linearised:
        """The relation at its mean and at the mean distances, for these quasars or else the calibrating ones."""
        if quasars is None:
            return Design(self.relation, self.quasars, self.mean_distance).linearise(self.pivoted)
        return Design(self.relation, quasars, self.distances_of(quasars)).linearise(self.pivoted)

    def residuals(self, quasars: Quasars | None = None) -> Floats:
        """The normalised residuals r / s of log F_X, for these quasars or else the calibrating ones."""
        linear = self.linearise(quasars)
        return linear.residual / linear.scale

    def distances_of(self, quasars: Quasars) -> Floats:
        """The mean over the draws of log10(D_L·H0), extrapolated where need be."""
        check_quasars(quasars)
        if self.expansion is not None:
            return self.expansion.mean_log_distance(quasars.z)
        # An array of draws says nothing of other redshifts. Follow its offset from a standard model there.
        z = np.concatenate([self.quasars.z, quasars.z])
        grid = Grid(z.max())
        own, other = np.split(
            grid.evaluate(flat_shapes(grid, np.array([0.3])), z, base_distance(z))[0], [self.n_quasars]
        )
        order, rows = np.argsort(self.quasars.z), shared_rows(quasars, self.quasars)
        guessed = other + np.interp(quasars.z, self.quasars.z[order], (self.mean_distance - own)[order])
        return np.where(rows >= 0, self.mean_distance[rows], guessed)

    def origin_with(self, quasars: Quasars | None) -> Provenance:
        """The provenance of a result that applies this calibration to these quasars, or else to its own."""
        if quasars is None:
            return self.provenance
        check_quasars(quasars)
        inputs = self.provenance.inputs | {"calibrators": self.provenance.inputs["quasars"], "quasars": quasars.digest}
        return replace(self.provenance, inputs=inputs, simulated=self.provenance.simulated or quasars.simulated)

    def with_drift(self) -> "Calibration":
        """The same calibration with β free to drift, which is the test for a trend in redshift."""
        names = tuple(name for name in Parameters._fields if name in (*self.names, "beta_z"))
        _, draws = pair(self.quasars, self.expansion, extrapolate=True)
        design = Design.pivoted(names, self.quasars, draws.mean)
        return calibrate_design(design, draws, Sampling(self.provenance.seed), self.provenance, self.expansion)

    def hubble_diagram(self, quasars: Quasars) -> HubbleDiagram:
        """The distance of every given quasar, with the full covariance that the calibration gives them."""
        if self.provenance.settings.get("joint"):
            raise InputError("a joint fit's distances already hold the quasars; use its `expansion`, or `calibrate`")
        distances = self.distances_of(quasars)
        linear = Design(self.relation, quasars, distances).linearise(self.pivoted)
        if np.abs(linear.lever).min() < 1e-3 or np.ptp(np.sign(linear.lever)):
            raise InputError("the relation's slope reaches 1 among these quasars, and there fluxes give no distance")
        # The covariance says that the calibrators have no scatter left along the terms of the relation, which is true
        # at the best fit. The posterior mean is a small part of σ away, but with a drift the error left is far smaller.
        residual = linear.residual - (self.peak_offset[:, None] * linear.terms).sum(axis=0)
        return HubbleDiagram(
            quasars=quasars,
            relation=self.relation,
            log_distance=distances - residual / linear.lever,
            log_distance_err=linear.error / np.abs(linear.lever),
            jacobian=linear.terms / linear.lever,
            calibrated=shared_rows(quasars, self.quasars) >= 0,
            noise_covariance=self.noise_covariance,
            distance_covariance=self.distance_covariance,
            supernova_omega_m=None if self.expansion is None else self.expansion.Omega_m0,
            provenance=self.origin_with(quasars),
        )

    def summary(self) -> dict[str, Any]:
        counts = {"n_quasars": self.n_quasars, "n_excluded": self.n_excluded, "pivot": self.relation.pivot}
        if self.names == PLAIN:
            return super().summary() | counts
        significances = {name: self.significance(name) for name in self.names[3:] if name != "nu"}
        return super().summary() | counts | {"significance": significances, "delta_chi2": self.delta_chi2}

    def _remarks(self) -> list[str]:
        left_out = f"; {self.n_excluded:,} beyond the supernovae's range left out" if self.n_excluded else ""
        correlation = self.covariance[0, 1] / math.sqrt(self.covariance[0, 0] * self.covariance[1, 1])
        remarks = [f"{self.n_quasars:,} quasars{left_out}", f"gamma and beta correlate at {correlation:.4f}"]
        if self.names != PLAIN:
            tests = [f"{name} is {self.significance(name):.1f}σ from 0" for name in self.names[3:] if name != "nu"]
            remarks.append("; ".join([*tests, f"Δχ² = {self.delta_chi2:.1f} against the plain relation"]))
        return remarks


@dataclass(frozen=True)
class Sampling:
    """How a posterior is to be sampled."""

    seed: int
    method: str = "quadrature"
    effective_size: int = EFFECTIVE_SIZE
    max_steps: int = MAX_STEPS
    progress: bool = False


def calibrate(
    quasars: Quasars,
    expansion: Distances,
    *,
    method: str = "quadrature",
    evolve: Sequence[str] = (),
    quadratic: bool = False,
    scatter: str = "gaussian",
    extrapolate: bool = False,
    effective_size: int = EFFECTIVE_SIZE,
    max_steps: int = MAX_STEPS,
    seed: int | None = None,
    progress: bool = False,
) -> Calibration:
    """The posterior of γ, β and δ under flat priors, pooled over the draws: each draw's own, mixed equally.

    `expansion` is a reconstruction, or an array (draws, len(quasars)) of log10(D_L·H0) in km/s. Quasars beyond a
    reconstruction's range are left out unless `extrapolate` is set. `method` is "quadrature" or "emcee".

    `evolve` lets "beta", "gamma" or both drift with log10(1+z), adding `beta_z` and `gamma_z`. `quadratic` adds
    `curvature`, and scatter="student" adds `nu`. `fastcosmo.candles.relation` has the equations.
    """
    names = parameter_names(evolve, quadratic, scatter)
    method = checks.choice("method", method, ("quadrature", "emcee"))
    size, steps = checks.effective_size(effective_size), checks.count("max_steps", max_steps, low=10)
    sampling = Sampling(checks.seed(seed), method, size, steps, progress)
    used, draws = pair(quasars, expansion, extrapolate)
    settings = {"method": method, "parameters": names, "extrapolate": bool(extrapolate), "effective_size": size}
    provenance = origin(quasars, expansion, settings | {"max_steps": steps}, sampling.seed)
    reconstruction = expansion if isinstance(expansion, Reconstruction) else None
    design = Design.pivoted(names, used, draws.mean)
    return calibrate_design(design, draws, sampling, provenance, reconstruction, len(quasars) - len(used))


def pool(design: Design, draws: DistanceDraws, size: int, rng: np.random.Generator, progress: bool = False) -> Pooled:
    """The pooled posterior of the pivoted vector, with at least `size` effective samples."""
    if len(design.quasars) < (needed := len(design.relation.names) + _SPARE):
        raise InputError(f"{len(design.quasars)} quasars are too few to calibrate on; at least {needed} are needed")
    if design.relation.has_quadrature:
        return integrate(design, draws, math.ceil(size / draws.count), rng)
    with progress_bar(progress, "calibration", None, " rounds") as advance:
        return importance_sample(design, draws, max(size, 1), rng, advance)


def calibrate_design(
    design: Design,
    draws: DistanceDraws,
    sampling: Sampling,
    provenance: Provenance,
    expansion: Reconstruction | None,
    n_excluded: int = 0,
) -> Calibration:
    """`calibrate`, after its validation."""
    relation, names = design.relation, design.relation.names
    pooled = pool(design, draws, sampling.effective_size, np.random.default_rng(sampling.seed), sampling.progress)
    if sampling.method == "emcee":
        fields = sample_pooled(design, draws, pooled, **{k: v for k, v in vars(sampling).items() if k != "method"})
    else:
        # Neighbouring samples come from different draws, so any run of them is a fair sample too.
        samples = pooled.samples.transpose(1, 0, 2).reshape(-1, len(names))
        mean, covariance = pooled.public(relation)
        samples[:, 1] -= relation.pivot * samples[:, 0]
        fields = {
            "samples": samples,
            "mean": mean,
            "covariance": covariance,
            "effective_size": float(pooled.effective_size),
            "converged": pooled.converged,
        }

    linear = design.linearise(relation.shear(1) @ fields["mean"])
    information, sums = draws.responses(linear.information, linear.terms, linear.lever)
    noise_covariance = np.linalg.inv(information).astype(float)
    moves = np.einsum("jk,km->jm", noise_covariance, sums[:-1])
    return Calibration(
        names=names,
        provenance=provenance,
        bounds={"delta": (0.0, None), "nu": NU_RANGE} if "nu" in names else {"delta": (0.0, None)},
        relation=relation,
        quasars=design.quasars,
        n_excluded=n_excluded,
        mean_distance=draws.mean,
        noise_covariance=noise_covariance,
        distance_covariance=np.einsum("jm,km->jk", moves, moves) / max(draws.count - 1, 1),
        peak_offset=noise_covariance @ (linear.terms * linear.score).sum(axis=1),
        expansion=expansion,
        **fields,
    )
