"""Flat ΛCDM, which is the Gaussian process's mean and the default fit."""

import numpy as np

from ..checks import Floats
from ..cosmology import Cosmology
from ..inference.tabulated import Tabulated
from ..probes.nodes import Grid
from .likelihood import NodeLikelihood

# Below this, ∂ln h_mean/∂Ωm grows without bound at high redshift.
LOWEST_OMEGA_M = 0.01


def flat_shapes(grid: Grid, omega_m: Floats) -> Floats:
    """g[model, node] for each Ωm."""
    return grid.shapes(Cosmology(H0=100.0, Omega_m0=omega_m))


def scan_omega_m(likelihood: NodeLikelihood, low: float = 0.0, high: float = 1.0) -> Tabulated:
    """χ² against Ωm."""
    return Tabulated.scan(lambda omega_m: likelihood.chi2(flat_shapes(likelihood.grid, omega_m)), low, high)


def best_omega_m(likelihood: NodeLikelihood) -> float:
    """The Ωm of the mean function."""
    return max(scan_omega_m(likelihood).minimum[0], LOWEST_OMEGA_M)


def mean_function(omega_m: float, z: Floats) -> tuple[Floats, Floats]:
    """ln h and ∂ln h/∂Ωm."""
    h = Cosmology(H0=100.0, Omega_m0=omega_m).H_over_H0(z)
    return np.log(h), ((1 + z) ** 3 - 1) / (2 * h**2)
