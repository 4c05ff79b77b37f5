"""A candle's relation: its parameters, their priors, and what they multiply.

With d = log10(D_L·H0), the response v = y + p_y d, the covariate u = x + p_x d and ζ = log10(1+z), the general form is

    v = β + γ u + β_z ζ + γ_z ζ (u − u₀) + q (u − u₀)² + Σ γ_k (further covariate k) + (its group's offset)

with scatter s² = σ_y² + (∂v/∂u)² σ_x² − 2 (∂v/∂u) σ_xy + δ² [(1+z) / (1+z₀)]^(2 δ_z), Gaussian or Student's t.
`latent` has the latent form of x and σ_x, and `scatter` the laws of the scatter.

The pivots u₀ and z₀ are the sample's means. γ and β correlate at 0.999, so all fitting is done in a *pivoted* vector,
which holds β + γ u₀ in the place of β.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...catalogs import Candles
from ...checks import Floats
from ...errors import InputError
from ...records import Record
from .form import FIT, Form
from .latent import Measurements
from .selection import limit_bounds

PLAIN = ("gamma", "beta", "delta")
# Above 2 Student's t has a variance, and by 100 it is Gaussian to any sample.
_FIXED_BOUNDS = {"delta": (0.0, None), "delta_z": (-5.0, 5.0), "nu": (2.0, 100.0)}
# Their priors are flat in the logarithm. All others are flat.
LOGARITHMIC = ("nu", "limit_width")
_MOST_GROUPS = 30


class RelationValues(NamedTuple):
    """Zero stands for what a form lacks, and nu = 0 for Gaussian scatter. `slopes` belong to the covariates."""

    slopes: Floats
    gamma_z: float
    curvature: float
    delta: float
    delta_z: float
    delta_x: float
    limit: float
    limit_width: float
    nu: float


@dataclass(frozen=True)
class Relation(Record):
    """A form made definite for one sample: the `names` of its parameters, its pivots, and its priors' `bounds`.

    `slopes` names the parameters of the measured covariates. `groups` are the sub-samples: β is the first one's.
    """

    names: tuple[str, ...]
    pivot: float
    form: Form
    y_power: float = 2.0
    x_powers: tuple[float, ...] = (2.0,)
    slopes: tuple[str, ...] = ("gamma",)
    groups: tuple[str, ...] = ()
    z_pivot: float = 0.0
    bounds: dict[str, tuple[float, float | None]] = field(default_factory=dict)

    @classmethod
    def of(cls, form: Form, candles: Candles, distances: Floats) -> "Relation":
        """The relation of these candles at these distances. A `Design` adds the bounds of `delta_x`."""
        first, *others = candles.covariates
        slopes = ("gamma", *(f"gamma_{each.name}" for each in others))
        groups = () if form.groups is None else _groups(candles, form.groups)
        free = {
            "beta_z": "beta" in form.evolve,
            "gamma_z": "gamma" in form.evolve,
            "curvature": form.quadratic,
            **dict.fromkeys([*slopes[1:], *_extra_names(form, groups)], True),
            "delta_z": "delta" in form.evolve,
            "delta_x": form.covariate_scatter,
            "limit": form.flux_limit == FIT,
            "limit_width": form.flux_limit is not None and form.limit_width is None,
            "nu": form.scatter == "student",
        }
        if clash := {"gamma_z", *slopes} & set(_extra_names(form, groups)):
            raise InputError(f"a column would give its slope the name {clash.pop()}, which is taken; rename it")
        names = (*PLAIN, *(name for name, there in free.items() if there))
        bounds = _FIXED_BOUNDS | ({} if form.flux_limit is None else limit_bounds(candles.y, form.limit_width == 0))
        return cls(
            names=names,
            pivot=float(first.values.mean() + first.power * distances.mean()),
            form=form,
            y_power=candles.y_power,
            x_powers=tuple(each.power for each in candles.covariates),
            slopes=slopes,
            groups=groups,
            z_pivot=float(np.expm1(np.log1p(candles.z).mean())) if "delta_z" in names else 0.0,
            bounds={name: bounds[name] for name in names if name in bounds},
        )

    @classmethod
    def from_format_1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        names = fields["names"]
        form = Form(
            errors="propagated",
            evolve=tuple(name for name in ("beta", "gamma") if f"{name}_z" in names),
            quadratic="curvature" in names,
            scatter="student" if "nu" in names else "gaussian",
        )
        return fields | {"form": form, "bounds": {name: _FIXED_BOUNDS[name] for name in names if name in _FIXED_BOUNDS}}

    @cached_property
    def coefficients(self) -> tuple[str, ...]:
        """The parameters that multiply exact columns: 1, ζ, then those of `Measurements.columns`."""
        drift = ("beta_z",) if "beta_z" in self.names else ()
        return ("beta", *drift, *_extra_names(self.form, self.groups))

    @cached_property
    def linear(self) -> tuple[str, ...]:
        """The parameters in which the mean of v is linear, in the order of `names`."""
        linear = {*self.slopes, *self.coefficients, "gamma_z", "curvature"}
        return tuple(name for name in self.names if name in linear)

    @property
    def remarks(self) -> list[str]:
        """What its parameters' names do not say."""
        return [f"the offsets are from {self.form.groups} = {group}" for group in self.groups[:1]]

    def places(self, names: tuple[str, ...]) -> list[int]:
        """Where these parameters stand in a vector."""
        return [self.names.index(name) for name in names]

    def lever(self, *slopes: Any) -> Any:
        """∂residual/∂d, given ∂v/∂u for the first covariates. For quasars it is 2 − 2γ."""
        return self.y_power - sum(slope * power for slope, power in zip(slopes, self.x_powers, strict=False))

    def shear(self, sign: int) -> Floats:
        """The matrix that takes a public vector to a pivoted one (+1), or back (−1)."""
        matrix = np.eye(len(self.names))
        matrix[self.names.index("beta"), self.names.index("gamma")] = sign * self.pivot
        return matrix

    def pivoted(self, public: Mapping[str, float]) -> Floats:
        """The pivoted vector of these values of the parameters."""
        return self.shear(1) @ [public[name] for name in self.names]

    def public(self, pivoted: Floats) -> dict[str, float]:
        """The inverse of `pivoted`."""
        return dict(zip(self.names, (self.shear(-1) @ pivoted).tolist(), strict=True))

    def named(self, pivoted: Floats) -> RelationValues:
        """A pivoted vector by name. What is not free has its fixed value."""
        values = {"limit_width": self.form.limit_width or 0.0} | dict(zip(self.names, pivoted, strict=True))
        scalars = [values.get(name, 0.0) for name in RelationValues._fields[1:]]
        return RelationValues(pivoted.take(self.places(self.slopes)), *scalars)

    def measure(self, candles: Candles) -> Measurements:
        """The candles' numbers as they were observed."""
        form = self.form
        covariates = candles.covariates
        count = len(candles)
        if (candles.y_power, *(each.power for each in covariates)) != (self.y_power, *self.x_powers):
            raise InputError(f"these {candles.noun} are another kind of candle than the calibrated one")
        x_covariance = np.zeros((len(covariates), len(covariates), count))
        for k, covariate in enumerate(covariates):
            x_covariance[k, k] = covariate.errors**2
        columns = [candles.numbers(name) for name in form.covariates] + self._memberships(candles)
        return Measurements(
            z=candles.z,
            y=candles.y,
            upper_limit=candles.upper_limit,
            x=np.array([each.values for each in covariates]),
            y_variance=candles.y_err**2,
            x_covariance=x_covariance,
            xy_covariance=np.array([each.xy_cov for each in covariates]),
            columns=np.array(columns, dtype=float).reshape(len(columns), count),
            headroom=candles.y - form.known_limit(candles),
            deviation=np.zeros(count),
            spread=np.ones(count),
        )

    def _memberships(self, candles: Candles) -> list[np.ndarray]:
        if self.form.groups is None:
            return []
        labels = _labels(candles, self.form.groups)
        if not (known := np.isin(labels, self.groups)).all():
            raise InputError(
                f"no calibrating object has {self.form.groups} = {labels[known.argmin()]}, so its offset is unknown; "
                "cut that group, or calibrate on it too (extrapolate=True)"
            )
        return [labels == group for group in self.groups[1:]]


def _extra_names(form: Form, groups: tuple[str, ...]) -> list[str]:
    return [*(f"gamma_{name}" for name in form.covariates), *(f"offset_{group}" for group in groups[1:])]


def _labels(candles: Candles, name: str) -> np.ndarray:
    values = candles.labels(name)
    whole = values.dtype.kind == "f" and np.array_equal(values, np.round(values))
    return (values.astype(np.int64) if whole else values).astype(str)


def _groups(candles: Candles, name: str) -> tuple[str, ...]:
    """The largest group, then the others in order."""
    groups, counts = np.unique(_labels(candles, name), return_counts=True)
    if len(groups) > _MOST_GROUPS:
        raise InputError(f"the column {name!r} has {len(groups):,} values, and at most {_MOST_GROUPS} can be groups")
    return str(groups[counts.argmax()]), *np.delete(groups, counts.argmax()).tolist()
