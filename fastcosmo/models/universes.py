"""Distances and their derived curves at any redshifts, for one universe or for many, wherever they come from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..cosmology import SPEED_OF_LIGHT, Cosmology
from ..errors import InputError

Trace = Callable[[Floats], tuple[Floats, Floats]]

_STEP = 1e-4  # Of the derivative of h, in ln(1+z).
_TINY = 1e-8


def transverse(curvature: Floats, comoving: Floats) -> Floats:
    """D_M in units of c/H0, given each universe's Ωk and comoving[universe, z], or one Ωk and any distances."""
    if not curvature.any():
        return comoving
    roots = np.sqrt(-curvature + 0j)
    return comoving * np.sinc((roots[:, None] if roots.ndim else roots) * comoving / np.pi).real


@dataclass(frozen=True)
class Universes:
    """`trace` gives the comoving distance in units of c/H0, and h, each by [universe, z].

    Each universe has a `curvature` Ωk and, if its model has one, a `matter` Ωm. Curves are (universes, *z.shape).
    """

    trace: Trace
    curvature: Floats
    matter: Floats | None = None

    def log_distance(self, z: ArrayLike) -> Floats:
        """log10 of D_L·H0 in km/s."""
        flat, shape = self._redshifts(z)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log10(SPEED_OF_LIGHT * (1 + flat) * transverse(self.curvature, self.trace(flat)[0])).reshape(
                shape
            )

    def h(self, z: ArrayLike) -> Floats:
        flat, shape = self._redshifts(z)
        return self.trace(flat)[1].reshape(shape)

    def om(self, z: ArrayLike) -> Floats:
        """(h² − 1) / ((1+z)³ − 1). A tiny redshift gives its limit at z = 0."""
        z = np.maximum(checks.redshifts(z), _TINY)
        return (self.h(z) ** 2 - 1) / np.expm1(3 * np.log1p(z))

    def q(self, z: ArrayLike) -> Floats:
        flat, shape = self._redshifts(z)
        return self._rate_and_deceleration(flat)[1].reshape(shape)

    def w(self, z: ArrayLike, Omega_m0: float | None = None) -> Floats:
        """Of all that is neither matter nor curvature. It has a pole where that density passes through zero."""
        if Omega_m0 is None and self.matter is None:
            raise InputError("w depends on the density of matter, which is not known here; give Omega_m0")
        matter = self.matter if Omega_m0 is None else checks.number("Omega_m0", Omega_m0, 0, 1)
        flat, shape = self._redshifts(z)
        h, q = self._rate_and_deceleration(flat)
        from_curvature = np.multiply.outer(self.curvature, (1 + flat) ** 2)
        density = h**2 - np.multiply.outer(np.asarray(matter), (1 + flat) ** 3) - from_curvature
        with np.errstate(divide="ignore", invalid="ignore"):
            return (((2 * q - 1) * h**2 + from_curvature) / (3 * density)).reshape(shape)

    def _rate_and_deceleration(self, z: Floats) -> tuple[Floats, Floats]:
        """From the parabola through three close values of ln h, which keep to z ≥ 0."""
        t = np.log1p(z)
        middle = np.maximum(t, _STEP)
        rates = self.trace(np.expm1(np.concatenate([middle - _STEP, middle, middle + _STEP])))[1]
        below, centre, above = np.split(np.log(rates), 3, axis=1)
        slope = (above - below) / (2 * _STEP)
        bend = (above - 2 * centre + below) / _STEP**2
        return np.exp(centre + slope * (t - middle)), slope + bend * (t - middle) - 1

    def _redshifts(self, z: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
        values = checks.redshifts(z)
        return values.ravel(), (len(self.curvature), *values.shape)


class ModelCosmology:
    """One universe of any `Model`, with the methods of a `Cosmology`. Its parameters are its attributes.

    `H0` is in km/s/Mpc, and distances are in Mpc. Given two redshifts, a distance runs from the first to the second.
    """

    shape = ()

    def __init__(self, H0: float, parameters: dict[str, float], universe: Universes) -> None:
        self.H0 = H0
        self.parameters = parameters
        self._universe = universe

    def __getattr__(self, name: str) -> float:
        try:
            return ({"Omega_k0": 0.0} | vars(self)["parameters"])[name]
        except KeyError:
            raise AttributeError(f"this cosmology has no {name!r}") from None

    def __repr__(self) -> str:
        values = {"H0": self.H0} | self.parameters
        return f"ModelCosmology({', '.join(f'{name}={value:.6g}' for name, value in values.items())})"

    @property
    def hubble_distance(self) -> float:
        """c/H0 in Mpc."""
        return SPEED_OF_LIGHT / self.H0

    def comoving_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The comoving distance along the line of sight."""
        first = self.hubble_distance * self._traced(z)[0]
        return first if z2 is None else self.comoving_distance(z2) - first

    def transverse_comoving_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The comoving size of an object per radian."""
        comoving = self.comoving_distance(z, z2) / self.hubble_distance
        return self.hubble_distance * transverse(self._universe.curvature[0], comoving)

    def angular_diameter_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The proper size of an object per radian."""
        return self.transverse_comoving_distance(z, z2) / (1 + np.asarray(z if z2 is None else z2))

    def luminosity_distance(self, z: ArrayLike) -> Floats:
        """The distance for which the inverse-square law gives the bolometric flux."""
        return self.transverse_comoving_distance(z) * (1 + np.asarray(z))

    def distmod(self, z: ArrayLike) -> Floats:
        """The distance modulus in magnitudes."""
        with np.errstate(divide="ignore"):
            return 5 * np.log10(np.abs(self.luminosity_distance(z))) + 25

    def H_over_H0(self, z: ArrayLike) -> Floats:
        """The expansion rate relative to today's."""
        return self._traced(z)[1]

    def H(self, z: ArrayLike) -> Floats:
        """The expansion rate in km/s/Mpc."""
        return self.H0 * self.H_over_H0(z)

    def _traced(self, z: ArrayLike) -> tuple[Floats, Floats]:
        z = checks.redshifts(z)
        comoving, rate = (each.reshape(z.shape) for each in self._universe.trace(z.ravel()))
        checks.require(
            np.isfinite(rate), "z", z, f"is beyond the reach of {self!r}, whose H² is not positive up to there"
        )
        return comoving[()], rate[()]


AnyCosmology = Cosmology | ModelCosmology
