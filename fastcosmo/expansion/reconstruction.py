"""The expansion history as a Gaussian process: h(z) = h_mean(z) · exp(−[φ(z) − φ(0)])."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..catalogs.limits import MAX_DRAWS
from ..checks import Floats
from ..errors import InputError
from ..kernels.expansion.nodes import shapes_of
from ..kernels.pool import run_chunks
from ..probes.supernovae import Supernovae
from ..progress import progress_bar
from ..records import Provenance, Record, digest
from . import prior
from .flat import mean_function, scan_omega_m
from .grid import INTERVALS, NODES, Grid, base_distance
from .likelihood import NodeLikelihood, SupernovaModel
from .sampler import Chi2, Draws, Mixture, sample_posterior

OMEGA_M_SPREAD = 0.1
# Below this, ∂ln h_mean/∂Ωm grows without bound at high redshift.
_LOWEST_OMEGA_M = 0.01
_PIECE = 512  # Draws whose temporary arrays stay in the cache.
_FURTHEST = 100  # In units of ln(1 + z_max).


@runtime_checkable
class CalibratedDistances(Protocol):
    """What `reconstruct` needs of a quasar Hubble diagram."""

    @property
    def z(self) -> Floats: ...
    @property
    def digest(self) -> str: ...
    @property
    def provenance(self) -> Provenance: ...
    @property
    def supernova_omega_m(self) -> float | None: ...
    def node_likelihood(self) -> NodeLikelihood: ...


@dataclass(frozen=True)
class BayesFactor:
    """ln of the evidence for σ_f > 0 over that for σ_f = 0, with its Monte Carlo error and the priors behind it."""

    ln_b: float
    error: float
    hyperprior: str
    ranges: dict[str, tuple[float, float]]

    def __str__(self) -> str:
        (low, high), (shortest, longest) = self.ranges["sigma_f"], self.ranges["length"]
        ranges = f"σ_f {low:g} to {high:g}, ℓ {shortest:g} to {longest:g}"
        return f"ln B = {self.ln_b:.2f} ± {self.error:.2f} ({self.hyperprior} priors: {ranges})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reconstruction(Draws, Record):
    """Equally weighted draws of the expansion history, given data up to `z_max`. Beyond it they follow the prior.

    `Omega_m0` is the mean's. `likelihood` is that of the data, kept for the Bayes factor under the other hyperprior.
    """

    z_max: float
    Omega_m0: float
    extension_seed: int
    provenance: Provenance
    likelihood: NodeLikelihood | None = None

    def __len__(self) -> int:
        return len(self.phi)

    @property
    def grid(self) -> Grid:
        return Grid(self.z_max)

    @cached_property
    def digest(self) -> str:
        return digest([self.z_max, self.Omega_m0, self.extension_seed], self.phi, self.omega_shift)

    def log_distance(self, z: ArrayLike) -> Floats:
        """log10 of D_L·H0 in km/s, shaped (draws, *z.shape). It is −inf at z = 0."""
        flat, shape = self._redshifts(z)
        return self.grid.evaluate(self.shapes(flat.max(initial=0)), flat, base_distance(flat)).reshape(shape)

    def mean_log_distance(self, z: Floats) -> Floats:
        """The mean of `log_distance` over the draws, at valid redshifts, in O(N)."""
        return self.grid.evaluate(self.shapes(z.max()).mean(axis=0, keepdims=True), z, base_distance(z))[0]

    def h(self, z: ArrayLike) -> Floats:
        """H(z) / H0, shaped (draws, *z.shape)."""
        flat, shape = self._redshifts(z)
        return np.exp(self._ln_h_at(flat)).reshape(shape)

    def om(self, z: ArrayLike) -> Floats:
        """Om(z) = (h² − 1) / ((1+z)³ − 1), which flat ΛCDM holds at Ωm. Shaped (draws, *z.shape)."""
        flat, shape = self._redshifts(z)
        # ln h keeps its relative accuracy near 0, so a tiny redshift gives the limit.
        flat = np.maximum(flat, 1e-9)
        return (np.expm1(2 * self._ln_h_at(flat)) / np.expm1(3 * np.log1p(flat))).reshape(shape)

    def bayes_factor(self, hyperprior: str | None = None) -> BayesFactor:
        """The evidence for a departure from the mean, under this reconstruction's hyperprior or the other one."""
        settings = self.provenance.settings
        hyperprior = checks.choice("hyperprior", hyperprior or settings["hyperprior"], prior.HYPERPRIORS)
        source = self
        if hyperprior != settings["hyperprior"]:
            if self.likelihood is None:
                raise InputError(f"a joint fit has its own Bayes factor only; fit again with hyperprior={hyperprior!r}")
            other = replace(
                self.provenance, settings=settings | {"hyperprior": hyperprior, "draws": min(len(self), 4000)}
            )
            source = condition(self.likelihood, self.Omega_m0, other)
        return BayesFactor(
            source.log_bayes_factor, source.log_bayes_factor_error, hyperprior, prior.hyperprior_ranges(hyperprior)
        )

    def shapes(self, z_top: float) -> Floats:
        """g[draw, node], on enough of the grid's nodes to reach `z_top`."""
        return self._curves(z_top)[1]

    def summary(self) -> dict[str, Any]:
        return {
            "draws": len(self),
            "z_max": self.z_max,
            "mean_Omega_m0": self.Omega_m0,
            "effective_size": self.effective_size,
            "converged": self.converged,
            "weight_efficiency": self.weight_efficiency,
            "bayes_factor": vars(self.bayes_factor()),
            "simulated": self.provenance.simulated,
        }

    def __repr__(self) -> str:
        return (
            f"Reconstruction{self.provenance.tag}: {len(self):,} draws ({self.effective_size:,.0f} effective"
            f"{'' if self.converged else ', NOT CONVERGED'}) to z = {self.z_max:.4g}, about Ωm = {self.Omega_m0:.4f}"
        )

    def _redshifts(self, z: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
        values = checks.finite("z", z)
        checks.require(values >= 0, "z", values, "is negative")
        return values.ravel(), (len(self), *values.shape)

    def _ln_h_at(self, z: Floats) -> Floats:
        return self.grid.evaluate(self._curves(z.max(initial=0))[0], z, np.zeros(len(z)))

    def _curves(self, z_top: float) -> tuple[Floats, Floats]:
        """ln h and g on the nodes. The longest made so far are kept."""
        size = self.grid.size(z_top)
        if size > _FURTHEST * INTERVALS:
            raise InputError(f"z = {z_top:g} is too far beyond the data's z_max = {self.z_max:g} to extrapolate")
        kept = vars(self).get("_kept")
        if kept is None or kept[0].shape[1] < size:
            phi = self.phi
            if size > NODES:
                phi = prior.extend(phi, self.sigma_f, self.length, size, np.random.default_rng(self.extension_seed))
            mean, template = mean_function(self.Omega_m0, self.grid.redshifts(size))
            ln_h, shapes = np.empty((2, *phi.shape))

            def task(i: int, j: int) -> None:
                for start in range(i, j, _PIECE):
                    part = slice(start, min(start + _PIECE, j))
                    ln_h[part] = mean + self.omega_shift[part, None] * template - (phi[part] - phi[part, :1])
                    shapes[part] = shapes_of(ln_h[part], self.grid.spacing)

            run_chunks(task, len(phi), 1.5e-8 * size)
            kept = vars(self)["_kept"] = ln_h, shapes
        return np.ascontiguousarray(kept[0][:, :size]), np.ascontiguousarray(kept[1][:, :size])


def reconstruct(
    data: Supernovae | CalibratedDistances,
    *,
    draws: int = 1000,
    hyperprior: str = "flat",
    Omega_m0: float | None = None,
    Omega_m0_spread: float = OMEGA_M_SPREAD,
    seed: int | None = None,
    progress: bool = False,
) -> Reconstruction:
    """Draw expansion histories given supernovae or a quasar Hubble diagram, with their full covariance.

    The mean is flat ΛCDM at `Omega_m0`, by default the supernovae's best fit, and its Ωm floats with the standard
    deviation `Omega_m0_spread` (0 fixes it). σ_f and ℓ are marginalised under a "flat" or "log-flat" `hyperprior`.
    """
    settings = prior_settings(draws, hyperprior, Omega_m0_spread)
    if isinstance(data, Supernovae):
        likelihood = SupernovaModel(data, float(data.z.max())).observed
        inputs, simulated = {"supernovae": data.digest}, data.simulated
    elif isinstance(data, CalibratedDistances):
        likelihood, inputs, simulated = data.node_likelihood(), {"diagram": data.digest}, data.provenance.simulated
        if Omega_m0 is None and (Omega_m0 := data.supernova_omega_m) is None:
            raise InputError("this diagram was calibrated on an array of draws, so give the mean's Omega_m0")
    else:
        raise InputError(f"reconstruct takes Supernovae or a HubbleDiagram, not {type(data).__name__}")
    if Omega_m0 is not None:
        Omega_m0 = checks.number("Omega_m0", Omega_m0, _LOWEST_OMEGA_M, 1)
    return condition(likelihood, Omega_m0, Provenance(inputs, settings, checks.seed(seed), simulated), progress)


def prior_settings(draws: int, hyperprior: str = "flat", spread: float = OMEGA_M_SPREAD) -> dict[str, Any]:
    """The validated settings that `condition` reads from its provenance."""
    return {
        "draws": checks.count("draws", draws, high=MAX_DRAWS),
        "hyperprior": checks.choice("hyperprior", hyperprior, prior.HYPERPRIORS),
        "Omega_m0_spread": checks.number("Omega_m0_spread", spread, 0, 1),
    }


def best_omega_m(likelihood: NodeLikelihood) -> float:
    """The Ωm of the mean function."""
    return max(scan_omega_m(likelihood).minimum[0], _LOWEST_OMEGA_M)


def condition(
    likelihood: NodeLikelihood,
    omega_m: float | None,
    provenance: Provenance,
    progress: bool = False,
    exact_chi2: Chi2 | None = None,
) -> Reconstruction:
    """The reconstruction given a likelihood, or given an `exact_chi2` that the likelihood only approximates."""
    settings, rng = provenance.settings, np.random.default_rng(provenance.seed)
    omega_m = best_omega_m(likelihood) if omega_m is None else omega_m
    mixture = Mixture(likelihood, omega_m, settings["Omega_m0_spread"], settings["hyperprior"])
    with progress_bar(progress, "reconstruction", None, " moves") as advance:
        drawn = sample_posterior(mixture, exact_chi2 or likelihood.chi2, settings["draws"], rng, advance)
    return Reconstruction(
        z_max=likelihood.z_max,
        Omega_m0=omega_m,
        extension_seed=int(rng.integers(2**32)),
        provenance=provenance,
        likelihood=None if exact_chi2 else likelihood,
        **vars(drawn),
    )
