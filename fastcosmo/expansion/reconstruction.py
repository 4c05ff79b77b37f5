"""The expansion history as a Gaussian process: h(z) = h_mean(z) · exp(−[φ(z) − φ(0)])."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..catalogs.overlap import refuse_overlap
from ..checks import Floats
from ..errors import InputError
from ..inference.goodness import judge_chi2
from ..models.background import Background
from ..models.nodes import INTERVALS, NODES, Grid, base_distance
from ..models.universes import Universes
from ..probes.compressed import ProbeLikelihood, provenance_of
from ..probes.joint import JointLikelihood, share_scales
from ..probes.labels import join_labels
from ..probes.nodal import NodeLikelihood
from ..probes.probe import Probe
from ..progress import progress_bar
from ..records import Provenance, digest
from ..results import Result
from . import prior
from .flat import best_omega_m, mean_function
from .misfit import Misfit
from .mixture import Mixture, curves_about
from .options import ReconstructionOptions
from .sampler import Histories, null_log_evidence, sample_posterior

FEWEST_DRAWS = 100  # They give a standard deviation to 7%.
_FURTHEST = 100  # In units of ln(1 + z_max).


@runtime_checkable
class CalibratedDistances(Protocol):
    """What `reconstruct` needs of a Hubble diagram."""

    @property
    def z(self) -> Floats: ...
    @property
    def digest(self) -> str: ...
    @property
    def label(self) -> str: ...
    @property
    def provenance(self) -> Provenance: ...
    @property
    def supernova_omega_m(self) -> float | None: ...
    def node_likelihood(self) -> NodeLikelihood: ...
    def passed_on(self, name: str) -> tuple[str, ...]: ...


@dataclass(frozen=True)
class BayesFactor:
    """ln of the evidence relative to flat ΛCDM, with its Monte Carlo error and the priors behind it."""

    ln_b: float
    error: float
    hyperprior: str
    ranges: dict[str, tuple[float, float]]

    def __str__(self) -> str:
        (low, high), (shortest, longest) = self.ranges["sigma_f"], self.ranges["length"]
        ranges = f"σ_f {low:g} to {high:g}, ℓ {shortest:g} to {longest:g}"
        return f"ln B = {self.ln_b:.2f} ± {self.error:.2f} ({self.hyperprior} priors: {ranges})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reconstruction(Histories, Result):
    """Equally weighted draws of the expansion history, given data up to `z_max`. Beyond it they follow the prior.

    `Omega_m0` is the mean's. `calibrators` are the likelihoods of the probes that it was given. `likelihood` is that of
    all the data that are linear in the distances, or None if there are none or it was only approximate.
    `candles` names any candles among the data, and `diagram_points` counts them if they came as a Hubble diagram.
    """

    z_max: float
    Omega_m0: float
    extension_seed: int
    options: ReconstructionOptions
    provenance: Provenance
    likelihood: NodeLikelihood | None = None
    calibrators: tuple[ProbeLikelihood, ...] = ()
    candles: str = ""
    diagram_points: int = 0
    faults: tuple[str, ...] = ()

    @classmethod
    def from_format_1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        origin, likelihood = fields["provenance"], fields["likelihood"]
        asked = {name: origin.settings[name] for name in ("draws", "hyperprior", "Omega_m0_spread")}
        added = {
            "options": ReconstructionOptions(**asked, w0_spread=0, wa_spread=0),
            "w0_shift": np.zeros(len(fields["phi"])),
            "wa_shift": np.zeros(len(fields["phi"])),
            "candles": "" if origin.inputs.keys() == {"supernovae"} else "quasars",
        }
        if not added["candles"]:
            form = likelihood.grid, likelihood.fisher, likelihood.score, likelihood.constant
            known = {"digest": origin.inputs["supernovae"], "simulated": origin.simulated}
            added["calibrators"] = (ProbeLikelihood.from_nodes(*form, label="supernovae", n_points=0, **known),)
        return fields | added

    def __len__(self) -> int:
        return len(self.phi)

    @property
    def grid(self) -> Grid:
        return Grid(self.z_max)

    @cached_property
    def digest(self) -> str:
        dark_energy = [each for each in (self.w0_shift, self.wa_shift) if each.any()]
        return digest([self.z_max, self.Omega_m0, self.extension_seed], self.phi, self.omega_shift, *dark_energy)

    @property
    def label(self) -> str:
        """What it was made from, for messages and figures: "supernovae and BAO", say."""
        if not self.calibrators:
            return self.candles
        return join_labels(self.calibrators) + (f" with the {self.candles}" if self.candles else "")

    @property
    def chi2(self) -> float:
        """χ² of the mean curve against its probes, or against its Hubble diagram."""
        return sum((each.chi2 for each in self._misfits), 0.0)

    def scale(self, name: str) -> Floats:
        """A probe's scale for each draw: "h_rd" in Mpc from BAO, or "H0" in km/s/Mpc from chronometers or Cepheids."""
        scaled = self._scaled
        if name not in scaled:
            fixed = " and ".join(map(repr, scaled)) or "no scale"
            raise InputError(f"the {self.label} of this reconstruction fix {fixed}, and not {name!r}")
        rng = np.random.default_rng([self.extension_seed, 1 + list(scaled).index(name)])
        return scaled[name].draw_scale(self._curves(self.z_max), rng)

    def log_distance(self, z: ArrayLike) -> Floats:
        """log10 of D_L·H0 in km/s, shaped (draws, *z.shape). It is −inf at z = 0."""
        values = checks.redshifts(z)
        flat = values.ravel()
        distances = self.grid.evaluate(self.shapes(flat.max(initial=0)), flat, base_distance(flat))
        return distances.reshape(len(self), *values.shape)

    def mean_log_distance(self, z: Floats) -> Floats:
        """The mean of `log_distance` over the draws, at valid redshifts, in O(N)."""
        return self.grid.evaluate(self.shapes(z.max()).mean(axis=0, keepdims=True), z, base_distance(z))[0]

    def h(self, z: ArrayLike) -> Floats:
        """H(z) / H0, shaped (draws, *z.shape)."""
        return self.universes().h(z)

    def om(self, z: ArrayLike) -> Floats:
        """Om(z) = (h² − 1) / ((1+z)³ − 1), which flat ΛCDM holds at Ωm. Shaped (draws, *z.shape)."""
        return self.universes().om(z)

    def q(self, z: ArrayLike) -> Floats:
        """The deceleration, d ln h / d ln(1+z) − 1, shaped (draws, *z.shape)."""
        return self.universes().q(z)

    def w(self, z: ArrayLike, Omega_m0: float) -> Floats:
        """The equation of state of all but matter, shaped (draws, *z.shape). Distances alone do not fix `Omega_m0`."""
        return self.universes().w(z, Omega_m0)

    def universes(self) -> Universes:
        """One for each draw."""
        return Universes(lambda z: self._curves(z.max(initial=0)).trace(z), np.zeros(len(self)))

    def bayes_factor(self, hyperprior: str | None = None) -> BayesFactor:
        """The evidence for a departure from flat ΛCDM, under this reconstruction's hyperprior or the other one."""
        hyperprior = checks.choice("hyperprior", hyperprior or self.options.hyperprior, prior.HYPERPRIORS)
        source = self
        if hyperprior != self.options.hyperprior:
            if self.candles and self.likelihood is None:
                raise InputError(f"a joint fit has its own Bayes factor only; fit again with hyperprior={hyperprior!r}")
            draws = min(max(len(self), FEWEST_DRAWS), 4000)
            other = replace(self.options, hyperprior=hyperprior, draws=draws, Omega_m0=self.Omega_m0)
            scaled = [each for each in self.calibrators if not each.is_linear]
            source = condition(scaled, other, checks.seed(self.provenance.seed), distances=self.likelihood)
        return BayesFactor(
            source.log_bayes_factor, source.log_bayes_factor_error, hyperprior, prior.hyperprior_ranges(hyperprior)
        )

    def shapes(self, z_top: float) -> Floats:
        """g[draw, node], on enough of the grid's nodes to reach `z_top`."""
        return self._curves(z_top).shapes

    def summary(self) -> dict[str, Any]:
        return {
            "data": self.label,
            "draws": len(self),
            "z_max": self.z_max,
            "mean_Omega_m0": self.Omega_m0,
            "effective_size": self.effective_size,
            "converged": self.converged,
            "chi2": self.chi2,
            "n_points": sum(each.n_points for each in self._misfits) or None,
            "weight_efficiency": self.weight_efficiency,
            "bayes_factor": vars(self.bayes_factor()),
        } | super().summary()

    def __repr__(self) -> str:
        title = (
            f"Reconstruction{self.provenance.tag} from {self.label}: {len(self):,} draws ({self.effective_size:,.0f} "
            f"effective) to z = {self.z_max:.4g}, about Ωm = {self.Omega_m0:.4f}"
        )
        return self._printed(title, map(str, self._misfits))

    @property
    def _scaled(self) -> dict[str, ProbeLikelihood]:
        """What measures each scale. Cepheids' H0 is free in the draws, so no other measure of it can join them."""
        scaled = {each.scale: each for each in share_scales(self.calibrators) if each.powers.any()}
        for each in self.calibrators:
            if each.has_cepheids:
                scaled.setdefault("H0", each)
        return scaled

    @cached_property
    def _misfits(self) -> list[Misfit]:
        curves = self._curves(self.z_max)
        if self.calibrators or self.likelihood is None:
            probes = share_scales(self.calibrators)
            return [Misfit.of(each.label, each.chi2, curves, each.n_points, scales=1) for each in probes]
        diagram = JointLikelihood(self.grid, self.likelihood, ())
        return [Misfit.of("Hubble diagram", diagram.chi2, curves, self.diagram_points, scales=0)]

    def _faults(self) -> list[str]:
        faults = [] if self.converged else ["NOT CONVERGED: the draws may not follow the posterior"]
        if len(self) < FEWEST_DRAWS:
            faults.append(f"{len(self)} draws are too few to give the distances an error; make at least {FEWEST_DRAWS}")
        misfits = [fault for each in self._misfits for fault in judge_chi2(each.label, each.chi2, each.dof)[0]]
        return [*self.faults, *faults, *misfits]

    def _cautions(self) -> list[str]:
        cautions = [caution for each in self._misfits for caution in judge_chi2(each.label, each.chi2, each.dof)[1]]
        if any(each.has_cepheids and each is not self._scaled["H0"] for each in self.calibrators):
            cautions.append(
                f"some Cepheids' measure of H0 is not used: H0 is from the {self._scaled['H0'].label} alone, and "
                "only `fit_cosmology` combines the two"
            )
        return cautions

    def _curves(self, z_top: float) -> Background:
        """The draws on enough nodes to reach `z_top`. The longest made so far are kept."""
        size = self.grid.size(z_top)
        if size > _FURTHEST * INTERVALS:
            raise InputError(f"z = {z_top:g} is too far beyond the data's z_max = {self.z_max:g} to extrapolate")
        kept = vars(self).get("_kept")
        if kept is None or kept.shapes.shape[1] < size:
            phi = self.phi
            if size > NODES:
                phi = prior.extend(phi, self.sigma_f, self.length, size, np.random.default_rng(self.extension_seed))
            mean, templates = mean_function(self.Omega_m0, self.grid.redshifts(size))
            shifts = np.column_stack([self.omega_shift, self.w0_shift, self.wa_shift])
            kept = vars(self)["_kept"] = curves_about(self.grid, mean, templates, shifts, phi)
        shapes, ln_h = (np.ascontiguousarray(each[:, :size]) for each in (kept.shapes, kept.ln_h))
        return Background(self.grid, shapes, ln_h)


@checks.keywords()
def reconstruct(
    *probes: Probe | CalibratedDistances,
    draws: int = ReconstructionOptions.draws,
    hyperprior: str = ReconstructionOptions.hyperprior,
    Omega_m0: float | None = None,
    Omega_m0_spread: float = ReconstructionOptions.Omega_m0_spread,
    w0_spread: float = ReconstructionOptions.w0_spread,
    wa_spread: float = ReconstructionOptions.wa_spread,
    seed: int | None = None,
    progress: bool = False,
) -> Reconstruction:
    """Draw the expansion history of a flat universe, given any of supernovae, BAO and chronometers, or a diagram.

    The mean is flat ΛCDM at `Omega_m0`, by default the probes' best fit. Its Ωm, w0 and wa float with the standard
    deviations given as spreads (0 fixes one). σ_f and ℓ are marginalised under a "flat" or "log-flat" `hyperprior`,
    and so is each probe's scale.
    """
    options = ReconstructionOptions(draws, hyperprior, Omega_m0, Omega_m0_spread, w0_spread, wa_spread)
    given: Sequence[Any] = probes[0] if len(probes) == 1 and isinstance(probes[0], list | tuple) else probes
    if len(given) == 1 and isinstance(given[0], CalibratedDistances):
        return _from_diagram(given[0], options, checks.seed(seed), progress)
    if not given or not all(isinstance(each, Probe) for each in given):
        names = ", ".join(type(each).__name__ for each in given) or "nothing"
        raise InputError(f"reconstruct takes Supernovae, BAO and Chronometers, or one HubbleDiagram alone, not {names}")
    refuse_overlap(given)
    calibrators = [each.likelihood() for each in given]
    if all(each.n_points < 2 for each in share_scales(calibrators)):
        raise InputError(f"one row of {join_labels(given)} fixes only its own scale; a reconstruction needs more")
    return condition(calibrators, options, checks.seed(seed), progress=progress)


def _from_diagram(
    diagram: CalibratedDistances, options: ReconstructionOptions, seed: int, progress: bool
) -> Reconstruction:
    if options.Omega_m0 is None:
        if diagram.supernova_omega_m is None:
            raise InputError("this diagram was calibrated on an array of draws, so give the mean's Omega_m0")
        options = replace(options, Omega_m0=diagram.supernova_omega_m)
    result = condition((), options, seed, distances=diagram.node_likelihood(), progress=progress)
    origin = replace(
        result.provenance,
        inputs={"diagram": diagram.digest},
        simulated=diagram.provenance.simulated,
        notes=diagram.provenance.notes,
    )
    faults = diagram.passed_on("the diagram")
    return replace(result, provenance=origin, candles=diagram.label, diagram_points=len(diagram.z), faults=faults)


def condition(
    calibrators: Sequence[ProbeLikelihood],
    options: ReconstructionOptions,
    seed: int,
    *,
    distances: NodeLikelihood | None = None,
    exact_chi2: Callable[[Floats], Floats] | None = None,
    bayes_factor: bool = True,
    progress: bool = False,
) -> Reconstruction:
    """The reconstruction given probes, and perhaps the `distances` of candles, whose grid it then takes.

    If those only approximate the candles' likelihood, `exact_chi2` gives its −2 ln L for shapes[curve, node].
    Unless the `bayes_factor` is asked for, it is NaN.
    """
    if options.draws < FEWEST_DRAWS:
        raise InputError(
            f"draws = {options.draws} is too few to give the distances an error; ask for at least {FEWEST_DRAWS}"
        )
    rng = np.random.default_rng(seed)
    joint = (
        JointLikelihood.of(calibrators, distances.grid).having(distances)
        if distances
        else JointLikelihood.of(calibrators)
    )
    probes = share_scales(calibrators)

    def chi2(curves: Background) -> Floats:
        if exact_chi2 is None:
            return joint.chi2(curves)
        return sum((each.chi2(curves) for each in probes), exact_chi2(curves.shapes))

    omega_m = options.Omega_m0 or best_omega_m(calibrators if calibrators and distances else joint)
    mixture = Mixture(joint, omega_m, options)
    null = null_log_evidence(mixture, chi2) if bayes_factor else np.nan
    with progress_bar(progress, "reconstruction", None, " moves") as advance:
        drawn = sample_posterior(mixture, chi2, options.draws, null, rng, advance)
    return Reconstruction(
        z_max=joint.grid.z_max,
        Omega_m0=omega_m,
        extension_seed=int(rng.integers(2**32)),
        options=options,
        provenance=provenance_of(calibrators, options.settings, seed),
        likelihood=None if exact_chi2 else joint.quadratic,
        calibrators=tuple(calibrators),
        candles="candles" if distances else "",
        **vars(drawn),
    )
