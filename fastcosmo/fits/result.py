"""What a cosmological fit is asked, and what it returns."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..checks import Floats
from ..cosmology import SPEED_OF_LIGHT, Cosmology
from ..inference.chains import EFFECTIVE_SIZE, MAX_STEPS
from ..inference.posterior import Posterior, Samples
from ..probes.labels import phrase
from ..records import Record
from .given import used
from .models import CosmologicalModel, cosmology_of
from .search import Best

METHODS = ("auto", "emcee")
# A bound cuts a posterior if it is within 2σ by the profile, or has the share of samples beside it that one at 1σ has.
_CUT_DELTA_CHI2, _PLAIN_CUT = 4.0, 0.03


@dataclass(frozen=True)
class FitSampling:
    """How to sample a posterior. `max_steps` limits emcee alone.

    Without `relations`, the candles' are neither drawn nor profiled, and there is no `profile_interval`.
    """

    method: str = "auto"
    effective_size: int = EFFECTIVE_SIZE
    max_steps: int = MAX_STEPS
    progress: bool = False
    relations: bool = True

    def __post_init__(self) -> None:
        checks.choice("method", self.method, METHODS)
        checks.effective_size(self.effective_size)
        checks.count("max_steps", self.max_steps, low=10)

    @property
    def settings(self) -> dict[str, Any]:
        """For a provenance."""
        return {"method": self.method, "effective_size": int(self.effective_size), "max_steps": int(self.max_steps)}


@dataclass(frozen=True)
class Solution:
    """What either route to a posterior finds. `log_integral` is ln ∫ exp(−χ²/2) over the parameters."""

    best: Best
    values: dict[str, float]
    samples: Samples
    log_integral: float | None
    log_integral_error: float | None
    profile_interval: tuple[float, float] | None
    edge_delta_chi2: dict[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FittedData(Record):
    """One data set beside the best fit. The arrays are empty for calibrators, which are known only by their likelihood.

    Each row's `quantity` is "magnitude"; "DM", "DH" or "DV" over r_d; "H" in km/s/Mpc; "D_A" in Mpc; or
    "log_distance", log10(D_L·H0) in km/s. `scale` is the supernovae's magnitude less 5 log10(D_L·H0), or BAO's h_rd.
    A candle that is only an upper limit bounds its distance at `value + to_limit`, which is 0 for a detection and
    empty for other data.
    """

    label: str
    kind: str
    chi2: float
    n_points: int
    z: Floats = field(default_factory=lambda: np.zeros(0))
    quantity: NDArray[np.str_] = field(default_factory=lambda: np.zeros(0, np.str_))
    value: Floats = field(default_factory=lambda: np.zeros(0))
    error: Floats = field(default_factory=lambda: np.zeros(0))
    prediction: Floats = field(default_factory=lambda: np.zeros(0))
    scale: float = 0.0
    to_limit: Floats = field(default_factory=lambda: np.zeros(0))

    def curve(self, cosmology: Cosmology, z: ArrayLike, quantity: str) -> Floats:
        """A model's `quantity` at any redshifts, in the units of `value`."""
        return predict(cosmology, checks.floats("z", z), quantity, self.scale)

    def __repr__(self) -> str:
        return f"{self.label}: χ² = {self.chi2:.2f}" + (f" for {self.n_points:,} points" if self.n_points else "")


def predict(cosmology: Cosmology, z: Floats, quantity: str, scale: float) -> Floats:
    """A quantity of FittedData."""
    if quantity == "H":
        return cosmology.H(z)
    if quantity == "D_A":
        return cosmology.angular_diameter_distance(z)
    transverse = cosmology.H0 * cosmology.transverse_comoving_distance(z)
    if quantity in ("log_distance", "magnitude"):
        log_distance = np.log10((1 + z) * transverse)
        return log_distance if quantity == "log_distance" else 5 * log_distance + scale
    radial = SPEED_OF_LIGHT / cosmology.H_over_H0(z)
    lengths = {"DM": transverse, "DH": radial, "DV": np.cbrt(z * transverse**2 * radial)}
    return lengths[checks.choice("quantity", quantity, lengths)] / (100 * scale)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CosmologyFit(Posterior):
    """The posterior of a model, of the scales that the data fix, and of each candle's relation.

    `best` has the least χ², `chi2_min`, in which a Gaussian prior counts as one of the `n_points`. `n_parameters`
    includes the supernovae's offset. For flat ΛCDM, `profile_interval` holds Ωm's ends at Δχ² = 1. `log_evidence`
    leaves out a constant of the data, and is None from emcee. `note` says what the result depends on.
    `edge_delta_chi2` holds the profile's Δχ² at a sampled parameter's two bounds, or inf for one far from any sample.
    """

    best: dict[str, float]
    chi2_min: float
    n_points: int
    profile_interval: tuple[float, float] | None
    note: str
    data: tuple[FittedData, ...] = ()
    n_parameters: int | None = None
    log_evidence: float | None = None
    log_evidence_error: float | None = None
    edge_delta_chi2: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def cosmology(self) -> Cosmology:
        """The best fit, with H0 = 70 unless the data fix it."""
        return cosmology_of(self.best)

    @property
    def model(self) -> str:
        """As in "flat wCDM"."""
        return CosmologicalModel(self.provenance.settings["model"], self.provenance.settings["curved"]).title

    @property
    def label(self) -> str:
        """The data that were used, as in "supernovae and BAO"."""
        return phrase(used(self.provenance))

    @property
    def chi2(self) -> dict[str, float]:
        """Each data set's part of `chi2_min`, and that of any "priors"."""
        parts = {each.label: each.chi2 for each in self.data}
        if priors := self.provenance.settings.get("priors"):
            parts["priors"] = sum(((self.best[name] - mean) / sd) ** 2 for name, (mean, sd) in priors.items())
        return parts

    @property
    def aic(self) -> float | None:
        """Akaike's criterion, χ² + 2k. None for a fit that was stored without k."""
        return None if self.n_parameters is None else self.chi2_min + 2 * self.n_parameters

    @property
    def bic(self) -> float | None:
        """The Bayesian information criterion, χ² + k ln N. None where k or N was not stored."""
        if self.n_parameters is None or not all(each.n_points for each in self.data):
            return None
        return self.chi2_min + self.n_parameters * math.log(self.n_points)

    def summary(self) -> dict[str, Any]:
        names = ["model", "best", "chi2_min", "chi2", "n_points", "profile_interval", "bounds", "note"]
        names += ["n_parameters", "aic", "bic", "log_evidence", "log_evidence_error"]
        origin = {"data": used(self.provenance), "priors": self.provenance.settings.get("priors", {})}
        return super().summary() | {name: getattr(self, name) for name in names} | origin

    def _is_cut(self, name: str, side: int, end: float) -> bool:
        """From the profile where it is known, since the few samples beside a bound come and go with the seed."""
        if name not in self.edge_delta_chi2:
            return super()._is_cut(name, side, end)
        return self.edge_delta_chi2[name][side] < _CUT_DELTA_CHI2 or self._share_at_edge(name, end) > _PLAIN_CUT

    def _remarks(self) -> list[str]:
        total = f"χ² = {self.chi2_min:.2f}"
        if all(each.n_points for each in self.data):
            total += f" for {self.n_points:,} points"
        if len(self.chi2) > 1:
            total += f" ({', '.join(f'{label} {chi2:.2f}' for label, chi2 in self.chi2.items())})"
        remarks = [f"{self.model} on the {self.label}", total]
        scores = {"AIC": self.aic, "BIC": self.bic, "ln evidence": self.log_evidence}
        if known := [f"{name} = {value:.2f}" for name, value in scores.items() if value is not None]:
            remarks.append(", ".join(known))
        for name, (mean, sd) in self.provenance.settings.get("priors", {}).items():
            remarks.append(f"with the prior {name} = {mean:g} ± {sd:g}")
        return [*remarks, self.note] if self.note else remarks
