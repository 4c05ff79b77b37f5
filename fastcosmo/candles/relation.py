"""The relation between the X-ray and UV luminosities of quasars.

With d = log10(D_L·H0), u = log F_UV + 2d, v = log F_X + 2d and ζ = log10(1+z), its most general form is

    v = β + γ u + β_z ζ + γ_z ζ (u − u₀) + q (u − u₀)²

with scatter s² = σ_X² + (∂v/∂u)² σ_UV² + δ², Gaussian or Student's t. The pivot u₀ is the calibrating sample's mean u.
γ and β correlate at 0.999, so all fitting is done in a *pivoted* vector, whose second entry is β + γ u₀.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import checks
from ..catalogs import Quasars
from ..checks import Floats
from ..errors import InputError
from ..kernels.candles.relation import PARAMETERS
from ..records import Record

PLAIN = PARAMETERS[:3]
# The prior on ν is flat in ln ν. Above 2 the scatter has a variance, and by 100 it is Gaussian to any sample.
NU_RANGE = (2.0, 100.0)


def parameter_names(evolve: Sequence[str] | str, quadratic: bool, scatter: str) -> tuple[str, ...]:
    """The parameters that `calibrate`'s options ask for."""
    if not isinstance(evolve, str | Sequence | set):
        raise InputError(f"evolve = {evolve!r} is not a list such as ['beta']")
    drifting = [evolve] if isinstance(evolve, str) else evolve
    extras = {f"{checks.choice('evolve', name, ('beta', 'gamma'))}_z" for name in drifting}
    extras |= {"curvature"} if quadratic else set()
    extras |= {"nu"} if checks.choice("scatter", scatter, ("gaussian", "student")) == "student" else set()
    return tuple(name for name in PARAMETERS if name in PLAIN or name in extras)


@dataclass(frozen=True)
class Linearised:
    """The relation at given parameters and distances. Each array has one entry a quasar.

    `sensitivity` is ∂residual/∂d, `terms` is −∂residual/∂(each parameter of the mean), `scale` is s, and `error` the
    residual's standard deviation. `information` is the residual's Fisher weight: 1/s² for Gaussian scatter.
    `score` is −∂ln L/∂residual.
    """

    residual: Floats
    sensitivity: Floats
    terms: Floats
    scale: Floats
    error: Floats
    information: Floats
    score: Floats


@dataclass(frozen=True)
class Relation(Record):
    """Which parameters are free, and the pivot u₀."""

    names: tuple[str, ...]
    pivot: float

    @property
    def in_mean(self) -> list[int]:
        """The positions of the parameters on which the mean of v depends."""
        return [k for k, name in enumerate(self.names) if name not in ("delta", "nu")]

    @property
    def has_quadrature(self) -> bool:
        """Whether all but γ and δ integrate out in closed form."""
        return set(self.names) <= {*PLAIN, "beta_z"}

    def shear(self, sign: int) -> Floats:
        """The matrix that takes a public vector to a pivoted one (+1), or back (−1)."""
        matrix = np.eye(len(self.names))
        matrix[1, 0] = sign * self.pivot
        return matrix

    def full(self, pivoted: Floats) -> Floats:
        """Vectors of all PARAMETERS, with zero for those that are not free."""
        vectors = np.zeros((*pivoted.shape[:-1], len(PARAMETERS)))
        vectors[..., [PARAMETERS.index(name) for name in self.names]] = pivoted
        return vectors

    def variables(self, quasars: Quasars, log_distance: Floats) -> tuple[Floats, Floats, Floats]:
        """u − u₀, v and ζ."""
        twice = 2 * log_distance
        return quasars.log_fuv + twice - self.pivot, quasars.log_fx + twice, np.log10(1 + quasars.z)

    def terms(self, u: Floats, zeta: Floats) -> list[Floats]:
        """What each parameter of the mean multiplies."""
        factors = {"gamma": (1, 0), "beta": (0, 0), "beta_z": (0, 1), "gamma_z": (1, 1), "curvature": (2, 0)}
        return [u ** factors[name][0] * zeta ** factors[name][1] for name in self.names if name in factors]

    def linearise(self, pivoted: Floats, quasars: Quasars, log_distance: Floats) -> Linearised:
        gamma, _, delta, _, gamma_z, curvature, nu = self.full(pivoted)
        u, v, zeta = self.variables(quasars, log_distance)
        terms = np.array(self.terms(u, zeta))
        slope = gamma + gamma_z * zeta + 2 * curvature * u
        scale = np.sqrt(quasars.log_fx_err**2 + (slope * quasars.log_fuv_err) ** 2 + delta**2)
        residual = v - (pivoted[self.in_mean, None] * terms).sum(axis=0)
        return Linearised(
            residual=residual,
            sensitivity=2 - 2 * slope,
            terms=terms,
            scale=scale,
            error=scale * (np.sqrt(nu / (nu - 2)) if nu else 1),
            information=((nu + 1) / (nu + 3) if nu else 1) / scale**2,
            score=residual * ((nu + 1) / (nu * scale**2 + residual**2) if nu else 1 / scale**2),
        )
