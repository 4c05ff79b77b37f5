"""The posterior of a cosmological model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..inference.posterior import Posterior, Samples
from ..models.any_cosmology import AnyCosmology, ModelCosmology
from ..models.builtin import W0Wa, named_model
from ..models.formula import argument_names
from ..models.integrator import Integrator
from ..models.radiation import radiation_in, radiation_of
from ..models.stored import StoredCurves
from ..models.universes import Universes
from ..parameter import SHARED
from ..probes.labels import phrase
from .fitted import FittedData
from .given import used

# A bound cuts a posterior if it is within 2σ by the profile, or has the share of samples beside it that one at 1σ has.
_CUT_DELTA_CHI2 = 4.0
_PLAIN_CUT = 0.03


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CosmologyFit(Posterior):
    """The posterior of a model, of the scales that the data fix, and of each candle's relation.

    `best` has the least χ², `chi2_min`, in which a Gaussian prior counts as one of the `n_points`. `n_parameters`
    includes the supernovae's offset. For flat ΛCDM, `profile_interval` holds Ωm's ends at Δχ² = 1. `log_evidence`
    leaves out a constant of the data, and like `log_evidence_error` is None from emcee. `edge_delta_chi2` holds the
    profile's Δχ² at a sampled parameter's two bounds, or inf for one far from any sample. `data` has each set's rows
    beside the best fit.

    The data reach `z_max`, if that is known. A user's model has its `integrator`, or once it is stored its `curves`.
    """

    best: dict[str, float]
    chi2_min: float
    n_points: int
    profile_interval: tuple[float, float] | None
    data: tuple[FittedData, ...] = ()
    n_parameters: int | None = None
    log_evidence: float | None = None
    log_evidence_error: float | None = None
    edge_delta_chi2: dict[str, tuple[float, float]] = field(default_factory=dict)
    z_max: float | None = None
    integrator: Integrator | None = None
    curves: StoredCurves | None = None

    @classmethod
    def from_format_2(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """What the fit depends on was a `note` of its own."""
        note = fields.pop("note")
        return fields | {"cautions": (*filter(None, [note]), *fields.get("cautions", ()))}

    @property
    def cosmology(self) -> AnyCosmology:
        """The best fit, with H0 = 70 unless the data fix it. It is a `Cosmology` for ΛCDM, wCDM and w0–wa."""
        values = {name: self.best[name] for name in self._inputs if name != "H0"}
        h0 = self.best.get("H0", SHARED["H0"].usual)
        model = named_model(self.provenance.settings["model"]) if self._is_builtin else None
        if isinstance(model, W0Wa):
            return model.cosmology(h0, **values)
        # They are the fit's own, since finding them anew is refused where a fit is merely not valid.
        horizons = {name: self.best[name] for name in ("r_d", "theta_star") if self._has_radiation}
        return ModelCosmology(h0, values | horizons, self.universes(slice(-1, None)), model)

    @property
    def model(self) -> str:
        """As in "flat wCDM"."""
        settings = self.provenance.settings
        title = named_model(settings["model"]).title if self._is_builtin else settings["title"]
        return f"{'curved' if settings['curved'] else 'flat'} {title}"

    @property
    def cosmological_names(self) -> list[str]:
        """The `names` of the model and of the scales, without those of the candles' relations."""
        return [name for name in self.names if name in SHARED or name in self._shaping]

    @property
    def reach(self) -> float:
        """The highest redshift of the data. A fit that was stored without it has that of its rows, or else 2."""
        return self.z_max or max((float(each.z.max()) for each in self.data if len(each.z)), default=2.0)

    def log_distance(self, z: ArrayLike) -> Floats:
        """log10 of D_L·H0 in km/s, shaped (samples, *z.shape). It is NaN where a sample's model has none."""
        return self.universes().log_distance(z)

    def h(self, z: ArrayLike) -> Floats:
        """H(z) / H0, in the same shape."""
        return self.universes().h(z)

    def q(self, z: ArrayLike) -> Floats:
        """The deceleration, d ln h / d ln(1+z) − 1, in the same shape."""
        return self.universes().q(z)

    def w(self, z: ArrayLike, Omega_m0: float | None = None) -> Floats:
        """The equation of state of all that is neither matter nor curvature. A model with no Ωm needs `Omega_m0`."""
        return self.universes().w(z, Omega_m0)

    def derive(self, **functions: Callable[..., float]) -> "CosmologyFit":
        """This fit with further parameters, as in `derive(q0=lambda Omega_m0: 1.5 * Omega_m0 - 1)`.

        A function's arguments name parameters of the fit, or ones that are derived before it.
        """
        fit = self
        for name, function in functions.items():
            if name in fit.best:
                raise InputError(f"this fit already has {name}; derive it under another name")
            arguments = argument_names(name, function)
            for each in arguments:
                checks.choice(f"an argument of {name}", each, fit.best)
            columns = [np.append(fit._column(each), fit.best[each]) for each in arguments]
            values = checks.finite(name, [function(*row) for row in zip(*columns, strict=True)])
            if values.shape != (len(fit.samples) + 1,):
                raise InputError(f"{name} must be a function of some parameters that gives one number")
            samples = np.column_stack([fit.samples, values[:-1]])
            joined = Samples.of(samples, fit.effective_size, fit.converged, fit.log_likelihood)
            joined.mean[:-1], joined.covariance[:-1, :-1] = fit.mean, fit.covariance
            fit = replace(fit, **vars(joined), names=(*fit.names, name), best=fit.best | {name: float(values[-1])})
        return fit

    def universes(self, rows: slice = slice(-1)) -> Universes:
        """Those of some samples, which the best fit follows as one more row."""
        columns = {name: np.append(self._column(name), self.best[name])[rows] for name in self._inputs}
        if self.curves is not None:
            count = len(self.curves.weights[rows])
            radiation = radiation_in(radiation_of(), columns["H0"]) if self._has_radiation else None
            curvature = columns.get("Omega_k0", np.zeros(count))
            return Universes(self.curves.trace(rows), curvature, columns.get("Omega_m0"), radiation)
        best = {name: self.best[name] for name in self._inputs}
        integrator = self.integrator or named_model(self.provenance.settings["model"]).integrator(best)
        return integrator.universes(columns or {"Omega_k0": np.zeros(len(self.samples) + 1)[rows]})

    def __getstate__(self) -> dict[str, Any]:
        """A user's function is no part of a file or a pickle. Its curves take its place."""
        state = super().__getstate__()
        if state.pop("integrator") is not None:
            state["curves"] = self._stored_curves
        return state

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
        names = ["model", "best", "chi2_min", "chi2", "n_points", "profile_interval", "bounds"]
        names += ["n_parameters", "aic", "bic", "log_evidence", "log_evidence_error"]
        origin = {"data": used(self.provenance), "priors": self.provenance.settings.get("priors", {})}
        origin |= {"fixed": self.provenance.settings.get("fixed", {})}
        origin |= {"constraints": self.provenance.settings.get("constraints", [])}
        return super().summary() | {name: getattr(self, name) for name in names} | origin

    @property
    def _is_builtin(self) -> bool:
        return "source" not in self.provenance.settings

    @property
    def _shaping(self) -> list[str]:
        """The model's own parameters, fixed ones too."""
        settings = self.provenance.settings
        known = named_model(settings["model"]).parameters if self._is_builtin else settings["parameters"]
        return [name for name in settings.get("parameters", known) if name in self.best]

    @property
    def _has_radiation(self) -> bool:
        return self.provenance.settings.get("radiation", False)

    @property
    def _inputs(self) -> list[str]:
        """The parameters on which its curves depend."""
        return self._shaping + ["H0", "omega_b"] * self._has_radiation

    @cached_property
    def _stored_curves(self) -> StoredCurves:
        return StoredCurves.of(self.universes(slice(None)).trace, self.reach)

    def _column(self, name: str) -> Floats:
        """The samples of a parameter, even of one that is fixed."""
        return self.column(name) if name in self else np.full(len(self.samples), self.best[name])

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
        for name, value in self.provenance.settings.get("fixed", {}).items():
            remarks.append(f"with {name} fixed at {value:g}")
        remarks += [f"with the constraint {text}" for text in self.provenance.settings.get("constraints", ())]
        return remarks
