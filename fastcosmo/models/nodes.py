"""The nodes on which every distance curve lives.

A curve is log10(D_L·H0) = log10[c (1+z) t] + g(t), with t = ln(1+z). Its shape g is smooth and zero at t = 0, so
cubics through evenly spaced nodes follow a cosmological model's to about 1e-8.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..checks import Floats, Indices
from ..kernels.expansion import _curves as kernels
from ..kernels.pool import run_chunks
from .cosmology import SPEED_OF_LIGHT

# Stored reconstructions and likelihoods hold values on these nodes, so this number is part of the file format.
INTERVALS = 64
# Two nodes beyond z_max keep every value within the range the same when the grid is extended.
NODES = INTERVALS + 3
_ANY_SIZE = 2**30


@dataclass(frozen=True)
class Grid:
    """Nodes in t = ln(1+z), with INTERVALS of them between 0 and `z_max`."""

    z_max: float

    @property
    def spacing(self) -> float:
        return math.log1p(self.z_max) / INTERVALS

    def size(self, z_top: float) -> int:
        """How many nodes reach the redshift `z_top`."""
        return NODES if z_top <= self.z_max else int(math.log1p(z_top) / self.spacing) + 4

    def redshifts(self, size: int = NODES) -> Floats:
        return np.expm1(self.spacing * np.arange(size))

    def locate(self, z: Floats, size: int | None = None) -> tuple[Indices, Floats]:
        """Each redshift's first node, and the weights of its four. With a `size`, they lie among that many nodes."""
        return kernels.locate(z, self.spacing, size or _ANY_SIZE)

    def matrix(self, z: Floats) -> Floats:
        """The weights[point, node] that interpolate a curve on the NODES."""
        first, weights = self.locate(z, NODES)
        matrix = np.zeros((len(z), NODES))
        matrix[np.arange(len(z))[:, None], first[:, None] + np.arange(4)] = weights
        return matrix

    def evaluate(self, curves: Floats, z: Floats, base: Floats) -> Floats:
        """base + each of curves[draw, node] at the redshifts, shaped (draws, len(z))."""
        first, weights = self.locate(z, curves.shape[1])
        out = np.empty((len(curves), len(z)))
        seconds = 3e-9 * len(z)
        run_chunks(lambda i, j: kernels.interpolate(curves[i:j], first, weights, base, out[i:j]), len(curves), seconds)
        return out

    def integrate(self, ln_h: Floats) -> Floats:
        """g = log10(∫dz/h / t) in a flat universe, for each of ln_h[curve, node]."""
        return kernels.integrate(np.ascontiguousarray(ln_h), self.spacing)

    def jacobian(self, ln_h: Floats) -> Floats:
        """The derivatives of `integrate` for one curve: [k, j] is ∂g_j / ∂ln h_k."""
        return kernels.jacobian(ln_h, self.spacing)


def base_distance(z: Floats, z_helio: Floats | None = None) -> Floats:
    """log10(D_L·H0) in km/s for g = 0."""
    with np.errstate(divide="ignore"):
        return np.log10(SPEED_OF_LIGHT * (1 + (z if z_helio is None else z_helio)) * np.log1p(z))
