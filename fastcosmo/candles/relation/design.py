"""A relation laid over candles at given distances: its residuals, its linearisation and its mocks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...catalogs import Candles
from ...catalogs.columns import Mask
from ...checks import Floats
from ...errors import InputError
from .censoring import draw_thresholds
from .form import Form
from .latent import Measurements, Population, latent
from .parameters import Relation
from .scatter import Censored, Scatter, Student, Truncated
from .selection import NO_STATIONS, Stations, stations_for

# With flat priors, the variance of δ is finite only from about this many objects more than there are parameters.
_SPARE = 7
# The parameters of the scatter's law that can move the mean y, and the step of a finite difference in them.
_OF_THE_LAW = ("delta", "delta_z", "limit", "limit_width")
_STEP = 1e-6


class Variables(NamedTuple):
    """The candles at their mean distances, with the last axis over candles. `Measurements` describes the fields.

    `log_age` is ln[(1+z) / (1+z₀)]. `selected` says whether there is a flux limit, and `censored` any upper limit.
    """

    response: Floats
    covariates: Floats
    columns: Floats
    zeta: Floats
    log_age: Floats
    y_variance: Floats
    x_covariance: Floats
    xy_covariance: Floats
    deviation: Floats
    headroom: Floats
    spread: float
    y_power: float
    x_powers: Floats
    selected: bool
    censored: bool

    @property
    def variances(self) -> tuple[Floats, Floats]:
        """σ_y², and σ_x² of the first covariate."""
        return self.y_variance, self.x_covariance[0, 0]


class Prediction(NamedTuple):
    """For each candle: v less the relation's mean, its s² before any selection, and ∂residual/∂d.

    terms[name] is ∂mean/∂(that parameter).
    """

    residual: Floats
    variance: Floats
    lever: Floats
    terms: dict[str, Floats]


class Responses(NamedTuple):
    """[mock, candle]: what to add to each y, and whether the sum is only an upper limit."""

    changes: Floats
    upper_limit: Mask


@dataclass(frozen=True)
class Linearised:
    """The relation to first order about given parameters and distances. The last axis runs over the candles.

    `lever` is ∂residual/∂d, and `terms` is −∂residual/∂(each of `names`). The rest are those of `scatter.Working`.
    An upper limit lies `to_limit` above its working residual. That is 0 for a detection.
    """

    residual: Floats
    error: Floats
    lever: Floats
    names: tuple[str, ...]
    terms: Floats
    information: Floats
    score: Floats
    to_limit: Floats


@dataclass(frozen=True, eq=False)
class Design:
    """`distances` is log10(D_L·H0) for each candle. `populations` are those of the latent form, if it is used.

    `fitted_to_limits` says that the relation's calibrators have upper limits, whether or not these candles do.
    """

    relation: Relation
    measurements: Measurements
    distances: Floats
    noun: str
    populations: tuple[Population, ...] = ()
    fitted_to_limits: bool = False

    def __post_init__(self) -> None:
        form = self.relation.form
        if (form.flux_limit is not None or form.scatter == "student") and self.measurements.upper_limit.any():
            found = f"{np.count_nonzero(self.measurements.upper_limit):,} of these {self.noun} are upper limits"
            if form.scatter == "student":
                raise InputError(f"{found}, which are modelled for Gaussian scatter only; leave out scatter='student'")
            raise InputError(
                f"{found}, which are not modelled together with a flux limit. If the sample holds all of its "
                "non-detections, leave out flux_limit; if not, fit the detections alone: candles[~candles.upper_limit]"
            )

    @classmethod
    def of(cls, form: Form, candles: Candles, distances: Floats) -> "Design":
        """The design on which this form is fitted to these candles."""
        relation = Relation.of(form, candles, distances)
        limits = np.count_nonzero(candles.upper_limit)
        if len(candles) - limits < (needed := len(relation.names) + _SPARE):
            found = f"{len(candles) - limits} besides {limits:,} upper limits" if limits else len(candles)
            remedy = "; trend=False leaves out beta_z" if form.evolve == ("beta",) else ""
            raise InputError(f"too few {candles.noun} to calibrate on: {found}, where {needed} are needed{remedy}")
        design = cls.over(relation, relation.measure(candles), distances, candles.noun)
        if form.covariate_scatter:
            most = design.populations[0].variance ** 0.5
            design = replace(design, relation=replace(relation, bounds=relation.bounds | {"delta_x": (0.0, most)}))
        return design

    @classmethod
    def over(cls, relation: Relation, observed: Measurements, distances: Floats, noun: str) -> "Design":
        """A given relation, over measurements as they were observed."""
        form = relation.form
        censored = bool(observed.upper_limit.any())
        if form.errors == "propagated" or not (form.covariate_scatter or observed.x_covariance.any()):
            return cls(relation, observed, distances, noun, fitted_to_limits=censored)
        measurements, populations = latent(observed, np.outer(relation.x_powers, distances))
        return cls(relation, measurements, distances, noun, populations, censored)

    def at(self, distances: Floats) -> "Design":
        """At other distances. μ(z) moves with them, so the latent values stay as they are."""
        return replace(self, distances=distances)

    def __len__(self) -> int:
        return len(self.distances)

    @property
    def is_skewed(self) -> bool:
        """Whether a limit skews the scatter, so that δ and the limit's own parameters move the mean y."""
        return self.relation.form.flux_limit is not None or self.fitted_to_limits

    @cached_property
    def has_quadrature(self) -> bool:
        """Whether s² = σ_y² + γ² σ_x² + δ², and all other parameters multiply exact columns."""
        relation, data = self.relation, self.measurements
        if self.is_skewed or data.upper_limit.any() or data.xy_covariance.any():
            return False
        further_are_exact = not (data.x_covariance[1:].any() or any(relation.x_powers[1:]))
        return further_are_exact and set(relation.names) <= {"delta", *relation.slopes, *relation.coefficients}

    @cached_property
    def variables(self) -> Variables:
        """The arrays of the kernel."""
        relation, data = self.relation, self.measurements
        covariates = data.x + np.outer(relation.x_powers, self.distances)
        covariates[0] -= relation.pivot
        log_1_plus_z = np.log1p(data.z)
        zeta = log_1_plus_z / np.log(10)
        return Variables(
            response=data.y + relation.y_power * self.distances,
            covariates=covariates,
            columns=np.array([np.ones(len(self)), *[zeta] * ("beta_z" in relation.names), *data.columns]),
            zeta=zeta,
            log_age=log_1_plus_z - np.log1p(relation.z_pivot),
            y_variance=data.y_variance,
            x_covariance=np.ascontiguousarray(data.x_covariance),
            xy_covariance=np.ascontiguousarray(data.xy_covariance),
            deviation=data.deviation,
            headroom=data.headroom,
            spread=float(data.spread[0]),
            y_power=relation.y_power,
            x_powers=np.array(relation.x_powers),
            selected=relation.form.flux_limit is not None,
            censored=bool(data.upper_limit.any()),
        )

    @cached_property
    def stations(self) -> Stations:
        is_soft = self.variables.selected and self.relation.form.limit_width != 0
        return stations_for(self.variables.headroom) if is_soft else NO_STATIONS

    def terms(self, u: Floats) -> dict[str, Floats]:
        """What each of the relation's `linear` parameters multiplies, where the first covariate is u₀ + u."""
        relation, data = self.relation, self.variables
        terms = dict(zip(relation.coefficients, data.columns, strict=True))
        terms |= dict(zip(relation.slopes, [u, *data.covariates[1:]], strict=True))
        terms |= {"gamma_z": u * data.zeta, "curvature": u * u}
        return {name: terms[name] for name in relation.linear}

    def regression_columns(self) -> Floats:
        """[column, candle]: the response, and then the `terms` at the measured covariate."""
        data = self.variables
        return np.array([data.response, *self.terms(data.covariates[0]).values()])

    def predict(self, pivoted: Floats) -> Prediction:
        relation = self.relation
        data = self.variables
        spread = self.measurements.spread
        theta = relation.named(pivoted)
        # Scatter in the covariate is a share of its spread that the relation does not follow.
        share = np.minimum(theta.delta_x**2 / spread, 1.0) if theta.delta_x else 0.0
        u = data.covariates[0] - share * data.deviation
        terms = self.terms(u)
        mean = sum(pivoted[relation.names.index(name)] * term for name, term in terms.items())
        slopes = [theta.slopes[0] + theta.gamma_z * data.zeta + 2 * theta.curvature * u, *theta.slopes[1:]]

        from_x = share * (spread - data.x_covariance[0, 0]) * slopes[0] ** 2
        for slope, with_others, with_y in zip(slopes, data.x_covariance, data.xy_covariance, strict=True):
            from_x += slope * (sum(map(np.multiply, slopes, with_others)) - 2 * with_y)
        intrinsic = theta.delta**2 * (np.exp(2 * theta.delta_z * data.log_age) if theta.delta_z else 1)
        if "delta_x" in relation.names:
            terms["delta_x"] = -2 * theta.delta_x / spread * slopes[0] * data.deviation
        variance = data.y_variance + (1 - share) * from_x + intrinsic
        return Prediction(data.response - mean, variance, relation.lever(*slopes), terms)

    def scatter(self, pivoted: Floats, prediction: Prediction | None = None) -> Scatter:
        """The law that the residuals follow. `prediction` spares making that again."""
        residual, variance, _, _ = prediction or self.predict(pivoted)
        theta = self.relation.named(pivoted)
        if self.variables.selected:
            above = self.variables.headroom - theta.limit - residual
            return Truncated(residual, variance, above, float(theta.limit_width))
        if self.variables.censored:
            return Censored(residual, variance, self.measurements.upper_limit)
        return Student(residual, variance, float(theta.nu)) if theta.nu else Scatter(residual, variance)

    def linearise(self, pivoted: Floats, limit_terms: bool = True) -> Linearised:
        """`limit_terms` adds the terms of the parameters that move the mean y only through a limit."""
        prediction = self.predict(pivoted)
        scatter = self.scatter(pivoted, prediction)
        terms = prediction.terms
        if limit_terms and self.is_skewed:
            steps = zip(self.relation.names, _STEP * np.eye(len(pivoted)), strict=True)
            moved = {name: self.scatter(pivoted + step) for name, step in steps if name in _OF_THE_LAW}
            terms |= {name: scatter.bias_slope(each, _STEP) for name, each in moved.items()}
        working = scatter.working()
        return Linearised(
            **working._asdict(),
            to_limit=(prediction.residual - working.residual) * self.measurements.upper_limit,
            lever=prediction.lever,
            names=tuple(terms),
            terms=np.array(list(terms.values())),
        )

    def mocks(
        self, pivoted: Floats, count: int, rng: np.random.Generator, truth: Prediction | None = None
    ) -> Responses:
        """Fresh measurements of y by the same survey, given the same covariates.

        They scatter about the relation, or else about a `truth`, which may have a row for each mock.
        """
        scatter = self.scatter(pivoted, truth)
        return self.recorded(scatter.draw(count, rng) - scatter.residual, rng)

    def recorded(self, changes: Floats, rng: np.random.Generator) -> Responses:
        """What the survey would record if y were higher by changes[mock, candle]: below its threshold, only that."""
        if not self.variables.censored:
            return Responses(changes, np.zeros(changes.shape, dtype=bool))
        thresholds = draw_thresholds(self.measurements, len(changes), rng)
        return Responses(np.maximum(changes, thresholds), changes < thresholds)

    @cached_property
    def as_observed(self) -> Responses:
        return Responses(np.zeros((1, len(self))), np.array([self.measurements.upper_limit]))
