"""The relation between the X-ray and UV luminosities of quasars.

With d = log10(D_L·H0), u = log F_UV + 2d, v = log F_X + 2d and ζ = log10(1+z), its most general form is

    v = β + γ u + β_z ζ + γ_z ζ (u − u₀) + q (u − u₀)²

with scatter s² = σ_X² + (∂v/∂u)² σ_UV² + δ², Gaussian or Student's t. The pivot u₀ is the calibrating sample's mean u.
γ and β correlate at 0.999, so all fitting is done in a *pivoted* vector, whose second entry is β + γ u₀.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import checks
from ..catalogs import Quasars
from ..checks import Floats
from ..errors import InputError
from ..kernels.candles.relation import Parameters
from ..records import Record

PLAIN = ("gamma", "beta", "delta")
# The powers of u − u₀ and of ζ that each parameter of the mean multiplies.
_TERMS = {"gamma": (1, 0), "beta": (0, 0), "beta_z": (0, 1), "gamma_z": (1, 1), "curvature": (2, 0)}
# The prior on ν is flat in ln ν. Above 2 the scatter has a variance, and by 100 it is Gaussian to any sample.
NU_RANGE = (2.0, 100.0)


def parameter_names(evolve: Sequence[str] | str = (), quadratic: bool = False, scatter: str = "gaussian") -> tuple:
    """The parameters that `calibrate`'s options ask for."""
    if not isinstance(evolve, str | Sequence | set):
        raise InputError(f"evolve = {evolve!r} is not a list such as ['beta']")
    drifting = [evolve] if isinstance(evolve, str) else evolve
    extras = {f"{checks.choice('evolve', name, ('beta', 'gamma'))}_z" for name in drifting}
    extras |= {"curvature"} if quadratic else set()
    extras |= {"nu"} if checks.choice("scatter", scatter, ("gaussian", "student")) == "student" else set()
    return tuple(name for name in Parameters._fields if name in PLAIN or name in extras)


def lever(slope: Floats) -> Floats:
    """∂residual/∂d."""
    return 2 - 2 * slope


@dataclass(frozen=True)
class Relation(Record):
    """Which parameters are free, and the pivot u₀."""

    names: tuple[str, ...]
    pivot: float

    @property
    def in_mean(self) -> list[int]:
        """The positions of the parameters on which the mean of v depends."""
        return [k for k, name in enumerate(self.names) if name in _TERMS]

    @property
    def has_quadrature(self) -> bool:
        """Whether all but γ and δ integrate out in closed form."""
        return set(self.names) <= {*PLAIN, "beta_z"}

    def shear(self, sign: int) -> Floats:
        """The matrix that takes a public vector to a pivoted one (+1), or back (−1)."""
        matrix = np.eye(len(self.names))
        matrix[self.names.index("beta"), self.names.index("gamma")] = sign * self.pivot
        return matrix

    def named(self, pivoted: Floats) -> Parameters:
        """A vector, or rows of them, by name. What is not free is zero."""
        values = dict(zip(self.names, np.ascontiguousarray(pivoted.T), strict=True))
        return Parameters(*(values.get(name, np.zeros(pivoted.shape[:-1])) for name in Parameters._fields))

    def terms(self, u: Floats, zeta: Floats) -> Floats:
        """What each parameter of the mean multiplies."""
        return np.array([u ** _TERMS[name][0] * zeta ** _TERMS[name][1] for name in self.names if name in _TERMS])


@dataclass(frozen=True)
class Linearised:
    """The relation at given parameters and distances. Each array has one entry a quasar.

    `lever` is ∂residual/∂d, `terms` is −∂residual/∂(each parameter of the mean), `scale` is s, and `error` the
    residual's standard deviation. `information` is the residual's Fisher weight: 1/s² for Gaussian scatter.
    `score` is −∂ln L/∂residual.
    """

    residual: Floats
    lever: Floats
    terms: Floats
    scale: Floats
    error: Floats
    information: Floats
    score: Floats


@dataclass(frozen=True, eq=False)
class Design:
    """A relation laid over quasars at given distances."""

    relation: Relation
    quasars: Quasars
    distances: Floats

    @classmethod
    def pivoted(cls, names: tuple[str, ...], quasars: Quasars, distances: Floats) -> "Design":
        """With the pivot at these quasars' mean."""
        return cls(Relation(names, float(quasars.log_fuv.mean() + 2 * distances.mean())), quasars, distances)

    @cached_property
    def variables(self) -> tuple[Floats, Floats, Floats]:
        """u − u₀, v and ζ."""
        quasars, twice = self.quasars, 2 * self.distances
        return quasars.log_fuv + twice - self.relation.pivot, quasars.log_fx + twice, np.log10(1 + quasars.z)

    @cached_property
    def variances(self) -> tuple[Floats, Floats]:
        """σ_X² and σ_UV²."""
        return self.quasars.log_fx_err**2, self.quasars.log_fuv_err**2

    def linearise(self, pivoted: Floats) -> Linearised:
        values, (u, v, zeta), (y_variance, x_variance) = self.relation.named(pivoted), self.variables, self.variances
        terms, nu = self.relation.terms(u, zeta), values.nu
        slope = values.gamma + values.gamma_z * zeta + 2 * values.curvature * u
        scale = np.sqrt(y_variance + slope**2 * x_variance + values.delta**2)
        residual = v - (pivoted[self.relation.in_mean, None] * terms).sum(axis=0)
        return Linearised(
            residual=residual,
            lever=lever(slope),
            terms=terms,
            scale=scale,
            error=scale * (np.sqrt(nu / (nu - 2)) if nu else 1),
            information=((nu + 1) / (nu + 3) if nu else 1) / scale**2,
            score=residual * ((nu + 1) / (nu * scale**2 + residual**2) if nu else 1 / scale**2),
        )
