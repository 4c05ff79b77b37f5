"""Simulated candles."""

from dataclasses import replace
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..candles.relation.design import Design
from ..candles.relation.form import parse_form
from ..candles.relation.parameters import Relation
from ..catalogs import Bursts, Candles, HIIGalaxies, Quasars
from ..catalogs.limits import MAX_ROWS
from ..checks import Floats
from ..errors import InputError
from .universe import TRUTH, Universe, like, log_distance

Kind = TypeVar("Kind", bound=Candles)

# The UV luminosity, as log F_UV + 2 log10(D_L·H0), about which the optional terms of the relation turn.
PIVOT = -16.0
BURST_TRUTH = {"gamma": 1.15, "beta": 3.8, "delta": 0.41, "pivot": 2.7}
HII_TRUTH = {"gamma": 4.2, "beta": -11.7, "delta": 0.28, "pivot": 1.6}

# Rough likenesses of the published samples, as percentiles.
_QUASAR_Z = (0.01, 0.2, 0.57, 0.84, 1.3, 1.9, 2.45, 4.4, 7.54)
_X_ERROR = (0.002, 0.006, 0.017, 0.025, 0.04, 0.07, 0.115, 0.22, 0.32)
_UV_ERROR = (0.002, 0.006, 0.008, 0.009, 0.011, 0.016, 0.025, 0.1, 0.3)
_BURST_Z = (0.34, 0.5, 1.1, 1.6, 2.2, 3.1, 4.1, 6.5, 8.2)
_HII_Z = (0.009, 0.01, 0.02, 0.035, 0.1, 1.6, 2.25, 2.5, 2.55)


@checks.keywords()
def observe(
    design: Kind,
    distances: Floats,
    rng: np.random.Generator,
    *,
    gamma: ArrayLike = TRUTH["gamma"],
    beta: float = TRUTH["beta"],
    delta: float = TRUTH["delta"],
    beta_z: float = 0.0,
    gamma_z: float = 0.0,
    curvature: float = 0.0,
    delta_z: float = 0.0,
    delta_x: float = 0.0,
    nu: float | None = None,
    flux_limit: ArrayLike | None = None,
    limit_width: float = 0.0,
    detection_limit: ArrayLike | None = None,
    pivot: float = PIVOT,
) -> Kind:
    """New measurements with the redshifts and errors of any candles, whose covariates are taken as the true ones.

    `distances` is their true log10(D_L·H0). The parameters are those of `calibrate`, with one `gamma` a covariate.
    With a `flux_limit`, each y is drawn among the values that would pass it. A y below its `detection_limit`,
    which is one number or one for each object, is recorded as an upper limit there.
    """
    selection: dict[str, Any] = {} if flux_limit is None else {"flux_limit": flux_limit, "limit_width": limit_width}
    scatter = "gaussian" if nu is None else "student"
    # The design's own y is not used, so a detection that passes the limit stands in for it.
    stand_in = design.y if flux_limit is None else np.full(len(design), checks.finite("flux_limit", flux_limit).max())
    blank = design.remeasured(stand_in, [each.values for each in design.covariates], upper_limit=False)
    limited, form = parse_form(blank, evolve=("beta", "gamma", "delta"), quadratic=True, scatter=scatter, **selection)
    relation = Relation.of(form, limited, distances)
    slopes = checks.finite("gamma", gamma).ravel()
    if len(slopes) != len(relation.slopes):
        raise InputError(f"gamma has {len(slopes)} values, and these candles have {len(relation.slopes)} covariates")
    values = dict(zip(relation.slopes, slopes.tolist(), strict=True))
    values |= {"beta": beta, "beta_z": beta_z, "gamma_z": gamma_z, "curvature": curvature, "delta_z": delta_z}
    values |= {"delta": checks.number("delta", delta, low=0), "delta_x": checks.number("delta_x", delta_x, low=0)}
    values |= {} if nu is None else {"nu": checks.number("nu", nu, low=1)}
    whole = Survey(cast(Kind, limited), replace(relation, pivot=pivot), values, distances).observe(rng)
    return whole if detection_limit is None else _censored(whole, checks.finite("detection_limit", detection_limit))


@checks.keywords(observe)
def quasars(n: int = 2421, *, cosmology: Universe | None = None, seed: int | None = None, **relation: Any) -> Quasars:
    """A sample like that of Lusso et al., out to z = 7.5. `relation` takes the keywords of `observe`."""
    z, distances, rng = _redshifts(_QUASAR_Z, n, cosmology, seed)
    log_fuv = -17.28 + 3.6 * np.log10(1 + z) + 0.43 * rng.standard_normal(n) - 2 * distances
    design = Quasars(z, log_fuv, like(_UV_ERROR, n, rng), log_fuv, like(_X_ERROR, n, rng), simulated=True)
    return observe(design, distances, rng, **relation)


@checks.keywords(observe)
def bursts(n: int = 118, *, cosmology: Universe | None = None, seed: int | None = None, **relation: Any) -> Bursts:
    """Gamma-ray bursts like those of A118. `relation` replaces entries of BURST_TRUTH, or adds to them."""
    z, distances, rng = _redshifts(_BURST_Z, n, cosmology, seed)
    x = rng.normal(2.7, 0.43, n)
    x_err = rng.uniform(0.02, 0.15, n)
    y_err = rng.uniform(0.02, 0.1, n)
    design = Bursts(z, y=np.zeros(n), y_err=y_err, x=x, x_err=x_err, simulated=True)
    return observe(design, distances, rng, **BURST_TRUTH | relation)


@checks.keywords(observe)
def hii_galaxies(
    n: int = 181, *, cosmology: Universe | None = None, seed: int | None = None, **relation: Any
) -> HIIGalaxies:
    """HII galaxies like the published ones. `relation` replaces entries of HII_TRUTH, or adds to them."""
    z, distances, rng = _redshifts(_HII_Z, n, cosmology, seed)
    x = rng.normal(1.7 + 0.045 * np.log(z), 0.11)
    design = HIIGalaxies(
        z, y=np.zeros(n), y_err=rng.uniform(0.03, 0.2, n), x=x, x_err=rng.uniform(0.01, 0.07, n), simulated=True
    )
    return observe(design, distances, rng, **HII_TRUTH | relation)


def _censored(candles: Kind, limits: Floats) -> Kind:
    if limits.shape not in ((), (len(candles),)):
        raise InputError(
            f"detection_limit has shape {limits.shape}; give one number, or one for each of {len(candles)}"
        )
    if (below := candles.y < limits).all():
        raise InputError(f"detection_limit = {limits.flat[0]:g} is above every y, so it is not a log10 in y's units")
    return candles.remeasured(np.maximum(candles.y, limits), [each.values for each in candles.covariates], below)


class Survey(Generic[Kind]):
    """`observe` again and again, for any relation that has been fitted. `values` are its public parameters.

    Candles that have upper limits are censored as their survey was.
    """

    def __init__(self, candles: Kind, relation: Relation, values: dict[str, float], distances: Floats) -> None:
        observed = relation.measure(candles)
        exact = observed._replace(x_covariance=0 * observed.x_covariance, xy_covariance=0 * observed.xy_covariance)
        self.candles = candles
        self.design = Design(relation, exact, distances, candles.noun)
        self.scatter = self.design.scatter(relation.pivoted(values | {"delta_x": 0.0}))
        self.x_errors = np.array([each.errors for each in candles.covariates])
        self.xy_covariance = observed.xy_covariance if observed.xy_covariance.any() else None
        self.delta_x = values.get("delta_x", 0.0)

    def observe(self, rng: np.random.Generator) -> Kind:
        scatter = self.scatter
        residual = scatter.draw(1, rng)[0]
        units = rng.standard_normal(self.x_errors.shape)
        errors = self.x_errors * units
        if self.xy_covariance is not None:
            # Draw the errors with a residual of their own, then move them along their regression to the one above.
            shares = self.xy_covariance / np.where(self.x_errors > 0, self.x_errors, 1)
            rest = np.sqrt(np.maximum(scatter.variance - (shares**2).sum(axis=0), 0))
            own_residual = (shares * units).sum(axis=0) + rest * rng.standard_normal(len(rest))
            errors += self.xy_covariance / scatter.variance * (residual - own_residual)
        errors[0] += rng.normal(0, self.delta_x, len(residual))
        (change,), (upper_limit,) = self.design.recorded((residual - scatter.residual)[None], rng)
        return self.candles.remeasured(self.candles.y + change, list(self.design.measurements.x + errors), upper_limit)


def _redshifts(
    percentiles: tuple[float, ...], n: int, cosmology: Universe | None, seed: int | None
) -> tuple[Floats, Floats, np.random.Generator]:
    """Redshifts, their distances, and the generator that drew them."""
    rng = np.random.default_rng(checks.seed(seed))
    z = like(percentiles, checks.count("n", n, high=MAX_ROWS), rng)
    return z, log_distance(z, cosmology), rng
