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
_FAINTEST = 1e-9  # At this share of h², rounding moves dark energy's w by some 0.002.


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
        _, slope = _value_and_slope(np.log(self.trace(_around(flat))[1]), flat)
        return (slope - 1).reshape(shape)

    def w(self, z: ArrayLike, Omega_m0: float | None = None) -> Floats:
        """Of all that is not matter, radiation or curvature. It has a pole where that density passes through zero.

        It is NaN where that is so small a part of h² that rounding hides it.
        """
        if Omega_m0 is None and self.matter is None:
            raise InputError("w depends on the density of matter, which is not known here; give Omega_m0")
        matter = self.matter if Omega_m0 is None else checks.number("Omega_m0", Omega_m0, 0, 1)
        flat, shape = self._redshifts(z)
        near = _around(flat)
        total = self.trace(near)[1] ** 2
        dark = total - np.multiply.outer(np.asarray(matter), (1 + near) ** 3)
        dark -= np.multiply.outer(self.curvature, (1 + near) ** 2)
        if self.radiation is not None:
            dark -= self.radiation(near)
        density, slope = _value_and_slope(dark, flat)
        density[abs(density) < _FAINTEST * total[:, : len(flat)]] = np.nan
        return (slope / (3 * density) - 1).reshape(shape)

    def _redshifts(self, z: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
        values = checks.redshifts(z)
        return values.ravel(), (len(self.curvature), *values.shape)


def _around(z: Floats) -> Floats:
    """All those just below, then those in the middle, then those just above. They keep to z ≥ 0."""
    middle = np.maximum(np.log1p(z), _STEP)
    return np.expm1(np.concatenate([middle - _STEP, middle, middle + _STEP]))


def _value_and_slope(curves: Floats, z: Floats) -> tuple[Floats, Floats]:
    """At z, and by ln(1+z), from the parabola through the three values that curves have `_around` it."""
    below, centre, above = np.split(curves, 3, axis=1)
    offset = np.minimum(np.log1p(z) - _STEP, 0)
    slope = (above - below) / (2 * _STEP)
    bend = (above - 2 * centre + below) / _STEP**2
    return centre + offset * (slope + bend * offset / 2), slope + bend * offset
