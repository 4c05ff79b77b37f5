"""The expansion history as a Gaussian process: h(z) = h_mean(z) · exp(−[φ(z) − φ(0)])."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..kernels.expansion.nodes import shapes_of
from ..kernels.pool import run_chunks
from ..probes.compressed import ProbeLikelihood
from ..probes.nodes import INTERVALS, NODES, Grid, base_distance
from ..probes.probe import Probe
from ..progress import progress_bar
from ..records import Provenance, Record, digest
from . import prior
from .flat import best_omega_m, mean_function
from .likelihood import NodeLikelihood
from .options import ReconstructionOptions
from .sampler import Chi2, Draws, Mixture, sample_posterior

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
    options: ReconstructionOptions
    provenance: Provenance
    likelihood: NodeLikelihood | None = None

    @classmethod
    def migrate(cls, version: int, fields: dict[str, Any]) -> dict[str, Any]:
        settings = fields["provenance"].settings
        asked = {name: settings[name] for name in ("draws", "hyperprior", "Omega_m0_spread")}
        return fields | {"options": ReconstructionOptions(**asked)}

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
        hyperprior = checks.choice("hyperprior", hyperprior or self.options.hyperprior, prior.HYPERPRIORS)
        source = self
        if hyperprior != self.options.hyperprior:
            if self.likelihood is None:
                raise InputError(f"a joint fit has its own Bayes factor only; fit again with hyperprior={hyperprior!r}")
            other = replace(self.options, hyperprior=hyperprior, draws=min(len(self), 4000), Omega_m0=self.Omega_m0)
            source = condition((), other, checks.seed(self.provenance.seed), distances=self.likelihood)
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
    data: Probe | CalibratedDistances,
    *,
    draws: int = 1000,
    hyperprior: str = "flat",
    Omega_m0: float | None = None,
    Omega_m0_spread: float = ReconstructionOptions.Omega_m0_spread,
    seed: int | None = None,
    progress: bool = False,
) -> Reconstruction:
    """Draw expansion histories given supernovae or a quasar Hubble diagram, with their full covariance.

    The mean is flat ΛCDM at `Omega_m0`, by default the supernovae's best fit, and its Ωm floats with the standard
    deviation `Omega_m0_spread` (0 fixes it). σ_f and ℓ are marginalised under a "flat" or "log-flat" `hyperprior`.
    """
    options = ReconstructionOptions(draws, hyperprior, Omega_m0, Omega_m0_spread)
    if isinstance(data, Probe):
        return condition([data.likelihood()], options, checks.seed(seed), progress=progress)
    if not isinstance(data, CalibratedDistances):
        raise InputError(f"reconstruct takes Supernovae or a HubbleDiagram, not {type(data).__name__}")
    if Omega_m0 is None:
        if data.supernova_omega_m is None:
            raise InputError("this diagram was calibrated on an array of draws, so give the mean's Omega_m0")
        options = replace(options, Omega_m0=data.supernova_omega_m)
    result = condition((), options, checks.seed(seed), distances=data.node_likelihood(), progress=progress)
    origin = replace(result.provenance, inputs={"diagram": data.digest}, simulated=data.provenance.simulated)
    return replace(result, provenance=origin)


def condition(
    calibrators: Sequence[ProbeLikelihood],
    options: ReconstructionOptions,
    seed: int,
    *,
    distances: NodeLikelihood | None = None,
    exact_chi2: Chi2 | None = None,
    progress: bool = False,
) -> Reconstruction:
    """The reconstruction given probes and candles' `distances`, which may only approximate their `exact_chi2`."""
    parts = [NodeLikelihood.of(each) for each in calibrators]
    first, *others = [*parts, distances] if distances else parts
    likelihood, rng = sum(others, first), np.random.default_rng(seed)

    def chi2(shapes: Floats) -> Floats:
        return sum((each.chi2(shapes) for each in parts), exact_chi2(shapes)) if exact_chi2 else likelihood.chi2(shapes)

    omega_m = options.Omega_m0 or best_omega_m(likelihood)
    mixture = Mixture(likelihood, omega_m, options.Omega_m0_spread, options.hyperprior)
    with progress_bar(progress, "reconstruction", None, " moves") as advance:
        drawn = sample_posterior(mixture, chi2, options.draws, rng, advance)
    inputs = {each.label: each.digest for each in calibrators}
    return Reconstruction(
        z_max=likelihood.z_max,
        Omega_m0=omega_m,
        extension_seed=int(rng.integers(2**32)),
        options=options,
        provenance=Provenance(inputs, options.settings, seed, any(each.simulated for each in calibrators)),
        likelihood=None if exact_chi2 else likelihood,
        **vars(drawn),
    )
