"""What a user asks of a relation: its terms, its scatter and its selection."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ... import checks
from ...catalogs import Candles
from ...errors import InputError
from ...records import Record, digest

FIT = "fit"
# The column of `extra` that carries limits given one for each object, so that they follow cuts and resampling.
LIMITS = "flux_limit"
# The terms that can take up a trend of the residuals in redshift.
TERMS = {"drift": "drift", "flux_limit": "flux limit", "covariate_scatter": "scatter in the covariate"}
_DRIFTS = ("beta", "gamma", "delta")


class FormOptions(TypedDict, total=False):
    """The keywords of `calibrate` that choose the relation."""

    errors: str
    evolve: Sequence[str]
    quadratic: bool
    scatter: str
    covariates: Sequence[str]
    groups: str | None
    flux_limit: ArrayLike | str | None
    limit_width: float | None
    covariate_scatter: bool


@dataclass(frozen=True)
class Form(Record):
    """Validated `FormOptions`. `flux_limit` is None, "fit", a number or a column's name, and no width means "fit"."""

    errors: str = "latent"
    evolve: tuple[str, ...] = ()
    quadratic: bool = False
    scatter: str = "gaussian"
    covariates: tuple[str, ...] = ()
    groups: str | None = None
    flux_limit: float | str | None = None
    limit_width: float | None = None
    covariate_scatter: bool = False

    @property
    def trend_terms(self) -> tuple[str, ...]:
        """Those of TERMS that it has."""
        present = {
            "drift": "beta" in self.evolve,
            "flux_limit": self.flux_limit is not None,
            "covariate_scatter": self.covariate_scatter,
        }
        return tuple(term for term, there in present.items() if there)

    @property
    def fitted_trend_terms(self) -> tuple[str, ...]:
        """Those `trend_terms` that are free to follow the data. A known flux limit is not."""
        return tuple(term for term in self.trend_terms if term != "flux_limit" or self.flux_limit == FIT)

    @property
    def limit_column(self) -> str | None:
        return self.flux_limit if isinstance(self.flux_limit, str) and self.flux_limit != FIT else None

    def known_limit(self, candles: Candles) -> Any:
        """The given flux limit, as a number or one for each candle. It is 0 if there is none to give."""
        if self.limit_column:
            return candles.numbers(self.limit_column)
        return 0.0 if self.flux_limit in (None, FIT) else self.flux_limit

    def having(self, term: str) -> "Form":
        """With one of the three `trend_terms` added."""
        if term == "drift":
            return replace(self, evolve=tuple(name for name in _DRIFTS if name in ("beta", *self.evolve)))
        return replace(self, flux_limit=FIT) if term == "flux_limit" else replace(self, covariate_scatter=True)

    def lacking(self, term: str) -> "Form":
        """With one of the three `trend_terms` taken away."""
        if term == "drift":
            return replace(self, evolve=tuple(name for name in self.evolve if name != "beta"))
        if term == "flux_limit":
            return replace(self, flux_limit=None, limit_width=None)
        return replace(self, covariate_scatter=False)

    @property
    def without_fitted_terms(self) -> "Form":
        return reduce(Form.lacking, self.fitted_trend_terms, self)

    def inputs(self, candles: Candles) -> dict[str, str]:
        """The digests of the candles, and of those of their other columns that this form reads."""
        found = {candles.noun: candles.digest}
        for name in filter(None, (*self.covariates, self.groups, self.limit_column)):
            values = candles.column(name)
            numbers = np.unique(values, return_inverse=True)[1] if values.dtype.kind == "U" else values
            found[f"column {name}"] = digest(numbers)
        return found


def parse_form(candles: Candles, **options: Unpack[FormOptions]) -> tuple[Candles, Form]:
    """The validated form, and the candles, which gain a column if each was given its own flux limit."""
    check_candles(candles)
    known = [each.name for each in fields(Form)]
    given: dict[str, Any] = vars(Form()) | {checks.choice("an option", name, known): v for name, v in options.items()}
    drifting = [checks.choice("evolve", name, _DRIFTS) for name in _names("evolve", given["evolve"], "beta")]
    limit, width = given["flux_limit"], given["limit_width"]
    if isinstance(limit, bool):
        raise InputError(f"flux_limit = {limit} is not a number; flux_limit='fit' fits one")
    if limit is not None and not isinstance(limit, str):
        limit = checks.finite("flux_limit", limit)
        if limit.shape not in ((), (len(candles),)):
            raise InputError(f"flux_limit has shape {limit.shape}; give one number, or one for each of {len(candles)}")
        if limit.ndim:
            candles = replace(candles, extra=candles.extra | {LIMITS: limit})
        limit = LIMITS if limit.ndim else float(limit)
    form = Form(
        errors=checks.choice("errors", given["errors"], ("latent", "propagated")),
        evolve=tuple(name for name in _DRIFTS if name in drifting),
        quadratic=checks.flag("quadratic", given["quadratic"]),
        scatter=checks.choice("scatter", given["scatter"], ("gaussian", "student")),
        covariates=tuple(dict.fromkeys(_names("covariates", given["covariates"], "photon_index"))),
        groups=given["groups"],
        flux_limit=limit,
        limit_width=None if width is None or width == FIT else checks.number("limit_width", width, low=0),
        covariate_scatter=checks.flag("covariate_scatter", given["covariate_scatter"]),
    )
    check_form(form, candles)
    return candles, form


def check_form(form: Form, candles: Candles) -> None:
    """Refuse options that do not go together, or not with these candles."""
    if form.flux_limit is None and form.limit_width is not None:
        raise InputError("limit_width needs a flux_limit: a number, one for each object, or 'fit'")
    if form.flux_limit is not None and form.scatter == "student":
        raise InputError("a flux limit is modelled for Gaussian scatter only; leave out scatter='student'")
    if form.covariate_scatter and form.errors != "latent":
        raise InputError("scatter in the covariate needs the latent form; leave out errors='propagated'")
    if form.covariate_scatter and len(candles.covariates) > 1:
        raise InputError(f"covariate_scatter needs one covariate, and these {candles.noun} have several")
    try:
        for name in filter(None, (*form.covariates, form.limit_column)):
            candles.numbers(name)
        if form.groups is not None:
            candles.labels(form.groups)
    except InputError as error:
        raise InputError(f"of the {candles.noun}: {error}") from None
    if form.flux_limit not in (None, FIT):
        _check_limit(form, candles)


def _check_limit(form: Form, candles: Candles) -> None:
    limits = np.broadcast_to(form.known_limit(candles), len(candles))
    if (limits > candles.y.max()).all():
        raise InputError(f"flux_limit = {limits[0]:g} is above every y, so it is not a log10 in the units of y")
    if form.limit_width == 0 and (below := candles.y < limits).any():
        row = below.argmax()
        raise InputError(
            f"row {row} (z = {candles.z[row]:g}) has y = {candles.y[row]:g}, below its hard flux limit of "
            f"{limits[row]:g}; cut it, lower the limit, or leave limit_width free"
        )


def check_candles(candles: object) -> None:
    if not isinstance(candles, Candles):
        raise InputError(f"a catalogue of Quasars or other Candles is needed, not {type(candles).__name__}")


def _names(option: str, given: object, example: str) -> list[str]:
    if not isinstance(given, str | Sequence | set):
        raise InputError(f"{option} = {given!r} is not a list such as [{example!r}]")
    return checks.listed(given)
