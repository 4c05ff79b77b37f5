"""Distances and their derived curves at any redshifts, for one universe or for many, wherever they come from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..kernels.distances.models import SPEED_OF_LIGHT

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

    Each universe has a `curvature` Ωk and, if its model has one, a `matter` Ωm. Any `radiation` gives its part of h².
    Curves are shaped (universes, *z.shape).
    """

    trace: Trace
    curvature: Floats
    matter: Floats | None = None
    radiation: Callable[[Floats], Floats] | None = None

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
        """Of all that is not matter, radiation or curvature. It has a pole where that density passes through zero."""
        if Omega_m0 is None and self.matter is None:
            raise InputError("w depends on the density of matter, which is not known here; give Omega_m0")
        matter = self.matter if Omega_m0 is None else checks.number("Omega_m0", Omega_m0, 0, 1)
        flat, shape = self._redshifts(z)
        h, q = self._rate_and_deceleration(flat)
        from_matter = np.multiply.outer(np.asarray(matter), (1 + flat) ** 3)
        from_curvature = np.multiply.outer(self.curvature, (1 + flat) ** 2)
        density = h**2 - from_matter - from_curvature
        slope = 2 * (1 + q) * h**2 - 3 * from_matter - 2 * from_curvature
        if self.radiation is not None:
            below, centre, above = (self.radiation((1 + flat) * np.exp(side * _STEP) - 1) for side in (-1, 0, 1))
            density -= centre
            slope -= (above - below) / (2 * _STEP)
        with np.errstate(divide="ignore", invalid="ignore"):
            return (slope / (3 * density) - 1).reshape(shape)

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
