"""Calibration of a candle's relation on distances from a reconstruction."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..catalogs import Candles
from ..checks import Floats
from ..errors import InputError
from ..expansion.reconstruction import Reconstruction
from ..inference.chains import EFFECTIVE_SIZE, MAX_STEPS
from ..inference.posterior import QUANTILES, Estimate, Posterior
from ..kernels.pool import beside
from ..records import Provenance
from ..tables import cells
from .diagram import FEWEST_DRAWS, HubbleDiagram, counts
from .distances.calibration_error import Anchor
from .distances.other_samples import Applied, apply
from .engines.best_fit import climbed_fit
from .engines.distance_draws import DistanceDraws, Distances, origin, pair
from .engines.pooling import Sampling, pool
from .relation.design import Design, Linearised
from .relation.form import LIMITS, Form, check_candles, parse_form
from .relation.parameters import PLAIN, Relation
from .relation.scatter import Scatter
from .trend.departure import hidden_slope
from .trend.extrapolation import departure_errors, doubtful_shift
from .trend.notes import term_notes, trend_note
from .trend.systematics import rival_fits


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Calibration(Posterior):
    """The pooled posterior of the relation, with the `candles` that fixed it and their `mean_distance`.

    `expansion` is None if the draws were given as an array. They are not kept, so `anchors` then holds what a diagram
    needs of them. `left_out` keeps the excluded candles if each has its own flux limit. `joint` marks `fit_jointly`.
    """

    relation: Relation
    candles: Candles
    mean_distance: Floats
    expansion: Reconstruction | None
    n_excluded: int = 0
    anchors: tuple[Anchor, ...] = ()
    left_out: Candles | None = None
    joint: bool = False

    @classmethod
    def from_format_1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        relation = fields["relation"]
        errors = {name: fields.pop(name) for name in ("peak_offset", "noise_covariance", "distance_covariance")}
        anchor = Anchor(relation=relation, pivoted=relation.shear(1) @ fields["mean"], draws=None, **errors)
        joint = fields["provenance"].settings.get("joint", False)
        return {"candles": fields.pop("quasars"), "anchors": (anchor,), "joint": joint} | fields

    @property
    def n_candles(self) -> int:
        """How many candles fixed the relation."""
        return len(self.candles)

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
        return self.gain_over(self._plain)

    def gain_over(self, simpler: Form) -> float:
        """How far the best −2 ln L lies below that of a simpler form."""
        rival = Design.of(simpler, self.candles, self.mean_distance)
        return max(0.0, climbed_fit(rival)[1] - climbed_fit(self.design())[1])

    def intercept(self, H0: float = 70.0) -> Estimate:
        """β in the field's usual luminosity form, for H0 in km/s/Mpc. With no such form, distances are in Mpc."""
        log_h0 = math.log10(checks.number("H0", H0, low=1))
        usual = self.candles.luminosity_form
        powers = (self.relation.y_power, *self.relation.x_powers)
        constants = [each.constant - each.origin for each in (usual.y, *usual.x)] if usual else [0.0] * len(powers)
        y_shift, *x_shifts = (constant - power * log_h0 for constant, power in zip(constants, powers, strict=True))
        mix = np.zeros(len(self.names))
        mix[self.relation.places(("beta", *self.relation.slopes))] = [1.0, *(-shift for shift in x_shifts)]
        lower, median, upper = np.quantile((self.samples * mix).sum(axis=1) + y_shift, QUANTILES).tolist()
        return Estimate(
            float(mix @ self.mean + y_shift), float(mix @ self.covariance @ mix) ** 0.5, median, lower, upper
        )

    def design(self, candles: Candles | None = None) -> Design:
        """The relation at the mean distances, over these candles or else the calibrating ones."""
        return self._applied(self.relation, self.candles if candles is None else candles).design

    def linearise(self, candles: Candles | None = None) -> Linearised:
        """The relation at its fit and at the mean distances, for these candles or else the calibrating ones."""
        return self.design(candles).linearise(self._typical)

    def scatter(self, candles: Candles | None = None) -> Scatter:
        """The law of the residuals of these candles, or else of the calibrating ones, at the relation's fit."""
        return self.design(candles).scatter(self._typical)

    def residuals(self, candles: Candles | None = None) -> Floats:
        """The normalised residuals r / s of y, for these candles or else the calibrating ones.

        With a flux limit they are corrected for it, so that they still follow a unit Gaussian. An upper limit has no
        residual, and gets a seeded draw among those that it allows.
        """
        return self.scatter(candles).pulls()

    def origin_with(self, candles: Candles | None) -> Provenance:
        """The provenance of a result that applies this calibration to these candles, or else to its own."""
        if candles is None:
            return self.provenance
        check_candles(candles)
        inputs = self.provenance.inputs | {"calibrators": self.candles.digest, candles.noun: candles.digest}
        notes = tuple(f"other {candles.noun}: {note}" for note in candles.notes if note not in self.candles.notes)
        simulated = self.provenance.simulated or candles.simulated
        return replace(self.provenance, inputs=inputs, simulated=simulated, notes=self.provenance.notes + notes)

    def with_drift(self) -> "Calibration":
        """The same calibration on its reconstruction, with β free to drift. That measures a trend in redshift."""
        form = self.relation.form.having("drift")
        settings = self.provenance.settings | vars(form)
        provenance = replace(self.provenance, settings=settings)
        sampling = Sampling(self.provenance.seed or 0)
        fit = calibrate_on(self.candles, form, self._draws, sampling, provenance, self.expansion)
        return replace(fit, n_excluded=self.n_excluded, left_out=self.left_out)

    def anchor(self, trend: bool) -> Anchor:
        """The relation's fit and errors, with β_z for a `trend` in redshift."""
        own = self.relation.form
        form = own.having("drift") if checks.flag("trend", trend) else own
        if form not in self._anchors and form == own:
            self._anchors[form] = Anchor.of(Design.of(own, self.candles, self.mean_distance), self._draws, self.pivoted)
        elif form not in self._anchors:
            self._anchors[form] = Anchor.with_drift(own, self.candles, self._draws)
        return self._anchors[form]

    def systematic(self, name: str) -> tuple[float, float]:
        """The lowest and highest value of a parameter, over this calibration and the rival explanations of a trend.

        Those are a drift, a flux limit and scatter in the covariate, each at its best fit. `audit` weighs them.
        """
        values = [self[name].mean, *(fit[name] for fit in self._rival_fits if name in fit)]
        return min(values), max(values)

    def hubble_diagram(self, candles: Candles, *, trend: bool = True) -> HubbleDiagram:
        """The distance of every given candle, with the full covariance that the calibration gives them.

        A trend of the residuals in redshift would pass for cosmology. So unless `trend` is false, the relation is
        fitted with β free to drift, and the covariance allows for a trend of any other shape. Beyond the calibrators'
        redshifts, a drift that the calibration did not ask for moves the points only if it is significant.
        """
        if self.joint:
            raise InputError("a joint fit's distances already hold the candles; use its `expansion`, or `calibrate`")
        anchor = self.anchor(trend)
        provenance = self.origin_with(candles)
        design, candles, calibrated = applied = self._applied(anchor.relation, candles)
        linear = design.linearise(anchor.pivoted)
        if np.abs(linear.lever).min() < 1e-3 or np.ptp(np.sign(linear.lever)):
            raise InputError(f"among these {candles.noun} the relation's slope cancels the distance, so they give none")
        # The covariance says that the calibrators have no scatter left along the terms of the relation, which is true
        # at the best fit. The posterior mean is a small part of σ away, but with a drift the error left is far smaller.
        residual = linear.residual - (anchor.peak_offset[:, None] * linear.terms).sum(axis=0)
        jacobian = linear.terms / linear.lever
        log_distance = design.distances - residual / linear.lever
        trend_errors = np.empty((0, len(candles)))
        if trend:
            own = self._applied(anchor.relation, self.candles).design
            hidden = hidden_slope(self.relation.form, self.candles, self.mean_distance)
            trend_errors = departure_errors(anchor, own, applied, linear, hidden)
        if trend and "beta_z" not in self:
            shift = doubtful_shift(anchor, self.candles.z, candles.z, jacobian)
            log_distance += shift
            trend_errors = np.vstack([trend_errors, shift])  # The drift may be real after all.
        expansion = self.expansion
        return HubbleDiagram(
            candles=candles,
            relation=anchor.relation,
            form=self.relation.form,
            trend=bool(trend),
            log_distance=log_distance,
            log_distance_err=linear.error / np.abs(linear.lever),
            to_limit=-linear.to_limit / linear.lever,
            jacobian=jacobian,
            trend_errors=trend_errors,
            calibrated=calibrated,
            noise_covariance=anchor.noise_covariance,
            distance_covariance=anchor.distance_covariance,
            draws=anchor.draws,
            calibrators=() if expansion is None else expansion.calibrators,
            supernova_omega_m=None if expansion is None else expansion.Omega_m0,
            provenance=provenance,
            faults=self.passed_on("the calibration"),
            cautions=self.cautions,
        )

    def summary(self) -> dict[str, Any]:
        numbers = counts(self.candles) | {"n_excluded": self.n_excluded, "pivot": self.relation.pivot}
        numbers["intercept_at_H0_70"] = vars(self.intercept())
        if self.relation.form != self._plain:
            numbers |= {"significance": self._significances, "delta_chi2": self.delta_chi2}
        numbers["systematic"] = {name: list(self.systematic(name)) for name in self.names if self._may_trend}
        return super().summary() | numbers

    def _systematic_cell(self, name: str) -> cells.Cell | None:
        if name != "gamma" or not self._may_trend:
            return None
        return cells.span(*self.systematic(name), self[name].std)

    def _remarks(self) -> list[str]:
        usual = self.candles.luminosity_form
        beyond = f"; {self.n_excluded:,} beyond the calibrators' redshifts left out" if self.n_excluded else ""
        gamma, beta = self.relation.places(("gamma", "beta"))
        correlation = self.covariance[gamma, beta] / (self["gamma"].std * self["beta"].std)
        remarks = [f"{self.n_candles:,} {self.candles.noun}{beyond}", f"gamma and beta correlate at {correlation:.4f}"]
        if usual:
            y, x = (f"{each.name} − {each.origin:g}" if each.origin else each.name for each in (usual.y, usual.x[0]))
            remarks.append(f"for H0 = 70, the intercept of {y} on {x} is {self.intercept()}")
        if span := self._systematic_cell("gamma"):
            remarks.append(f"systematic: gamma is {span.plain} over the rival explanations of a trend")
        remarks += self.relation.remarks
        if self.relation.form != self._plain:
            tests = [f"{name} is {sigmas:.1f}σ from 0" for name, sigmas in self._significances.items()]
            remarks.append("; ".join([*tests, f"Δχ² = {self.delta_chi2:.1f} against the plain relation"]))
        return remarks

    @property
    def _typical(self) -> Floats:
        """A flux limit's posterior is too skewed for its mean to be a good fit."""
        return self.pivoted if self.relation.form.flux_limit is None else self.anchor(trend=False).pivoted

    @property
    def _plain(self) -> Form:
        return Form(errors=self.relation.form.errors)

    @property
    def _significances(self) -> dict[str, float]:
        """Of the extra parameters for which zero is no bound."""
        names = [name for name in (*self.relation.linear, "delta_z") if name in self and name not in PLAIN]
        return {name: self.significance(name) for name in names}

    def _faults(self) -> list[str]:
        inherited = () if self.expansion is None else self.expansion.passed_on("the reconstruction")
        return [*inherited, *super()._faults()]

    def _cautions(self) -> list[str]:
        return [*super()._cautions(), *self._findings]

    @cached_property
    def _findings(self) -> list[str]:
        form = self.relation.form
        if form.fitted_trend_terms:
            return term_notes(form, self.candles, self.mean_distance)
        try:
            return list(trend_note(*self.anchor(trend=True).estimate("beta_z"), self.candles.noun))
        except InputError:  # Too few objects or redshifts to show a trend.
            return []

    @property
    def _may_trend(self) -> bool:
        """Whether the residuals trend, or the relation has a term that takes that up."""
        return bool(self.relation.form.fitted_trend_terms or self._findings)

    @cached_property
    def _rival_fits(self) -> list[dict[str, float]]:
        return rival_fits(self.relation.form, self.candles, self.mean_distance)

    @cached_property
    def _anchors(self) -> dict[Form, Anchor]:
        return {anchor.relation.form: anchor for anchor in self.anchors}

    @property
    def _draws(self) -> DistanceDraws:
        if self.expansion is None:
            raise InputError(
                "this calibration was made on an array of draws and has no fit with a trend in redshift; "
                "calibrate again, or pass trend=False"
            )
        return pair(self.candles, self.expansion, extrapolate=True)[1]

    def _applied(self, relation: Relation, candles: Candles) -> Applied:
        return apply(relation, candles, self.candles, self.mean_distance, self.expansion, self.left_out)


def check_calibration(calibration: object) -> None:
    if not isinstance(calibration, Calibration):
        raise InputError(f"the result of `calibrate` is needed, not a {type(calibration).__name__}")


@checks.keywords()
def calibrate(
    candles: Candles,
    expansion: Distances,
    *,
    errors: str = "latent",
    evolve: Sequence[str] = (),
    quadratic: bool = False,
    scatter: str = "gaussian",
    covariates: Sequence[str] = (),
    groups: str | None = None,
    flux_limit: ArrayLike | str | None = None,
    limit_width: float | None = None,
    covariate_scatter: bool = False,
    extrapolate: bool = False,
    method: str = "auto",
    effective_size: int = EFFECTIVE_SIZE,
    max_steps: int = MAX_STEPS,
    seed: int | None = None,
    progress: bool = False,
) -> Calibration:
    """The posterior of γ, β and δ under flat priors, pooled over the draws: each draw's own, mixed equally.

    `expansion` is a reconstruction, or an array (draws, len(candles)) of log10(D_L·H0) in km/s. Candles beyond a
    reconstruction's range are left out unless `extrapolate` is set. `method="emcee"` is a slow cross-check.
    errors="propagated" only adds γ²σ_x² to the variance, which leaves the slope flattened by errors in x.

    `evolve` lets "beta", "gamma" or "delta" change with redshift, adding `beta_z`, `gamma_z` or `delta_z`. `quadratic`
    adds `curvature`, and scatter="student" adds `nu`. `covariates` names columns of `candles.extra` that each get a
    slope `gamma_NAME`, and `groups` one whose values each get an `offset_VALUE`.

    `flux_limit` is a limit on y: a number, one for each object, a column's name, or "fit", which adds `limit`.
    `limit_width` is fitted unless it is given, and 0 makes a hard cut. `covariate_scatter` adds `delta_x`, a scatter
    in x beyond its errors. docs/methods/candles.md has the equations.
    """
    candles, form = parse_form(
        candles,
        errors=errors,
        evolve=evolve,
        quadratic=quadratic,
        scatter=scatter,
        covariates=covariates,
        groups=groups,
        flux_limit=flux_limit,
        limit_width=limit_width,
        covariate_scatter=covariate_scatter,
    )
    sampling = Sampling.checked(seed, method, effective_size, max_steps, progress)
    used, draws = pair(candles, expansion, extrapolate)
    settings = vars(form) | {name: getattr(sampling, name) for name in ("method", "effective_size", "max_steps")}
    settings["extrapolate"] = bool(extrapolate)
    provenance = beside(partial(origin, candles, form, expansion, settings, sampling.seed))  # It hashes the inputs.
    fields = _fitted(used, form, draws, sampling, expansion if isinstance(expansion, Reconstruction) else None)
    excluded = len(candles) - len(used)
    left_out = candles[candles.z > used.z.max()] if excluded and form.limit_column == LIMITS else None
    return Calibration(**fields, provenance=provenance(), n_excluded=excluded, left_out=left_out)


def calibrate_on(
    candles: Candles,
    form: Form,
    draws: DistanceDraws,
    sampling: Sampling,
    provenance: Provenance,
    expansion: Reconstruction | None,
) -> Calibration:
    """`calibrate`, after its validation."""
    return Calibration(**_fitted(candles, form, draws, sampling, expansion), provenance=provenance)


def _fitted(
    candles: Candles, form: Form, draws: DistanceDraws, sampling: Sampling, expansion: Reconstruction | None
) -> dict[str, Any]:
    """The fields of a `Calibration` that the fit gives."""
    design = Design.of(form, candles, draws.mean)
    relation = design.relation
    found = pool(design, draws, sampling)
    faults, cautions, anchors = [], [], []
    if not all(population.is_measured for population in design.populations):
        faults.append("a covariate varies no more than its errors explain, so the data do not measure its slope")
    if 1 < draws.count < FEWEST_DRAWS:
        cautions.append(f"{draws.count} draws give only a rough share of the error to the distances")
    if expansion is None:
        anchors.append(Anchor.of(design, draws, relation.shear(1) @ found.mean))
        if "beta_z" not in relation.names:
            with suppress(InputError):  # Too few objects or redshifts, which only a diagram has to say.
                anchors.append(Anchor.with_drift(form, candles, draws))
    return vars(found) | {
        "names": relation.names,
        "bounds": dict(relation.bounds),
        "faults": tuple(faults),
        "cautions": tuple(cautions),
        "relation": relation,
        "candles": candles,
        "mean_distance": draws.mean,
        "expansion": expansion,
        "anchors": tuple(anchors),
    }
