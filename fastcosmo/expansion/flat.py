"""Flat ΛCDM, which is the Gaussian process's mean and the default fit."""

from collections.abc import Sequence

import numpy as np

from ..checks import Floats
from ..inference.tabulated import Tabulated
from ..kernels.expansion._curves import flat_histories
from ..models.background import Background
from ..models.nodes import NODES, Grid
from ..probes.compressed import ProbeLikelihood
from ..probes.joint import JointLikelihood

# Below this, ∂ln h_mean/∂Ωm grows without bound at high redshift.
LOWEST_OMEGA_M = 0.01


def flat_curves(grid: Grid, omega_m: Floats) -> Background:
    """One curve for each Ωm."""
    return Background(grid, *flat_histories(np.asarray(omega_m, float), grid.spacing, NODES))


def flat_shapes(grid: Grid, omega_m: Floats) -> Floats:
    """g[model, node] for each Ωm."""
    return flat_curves(grid, omega_m).shapes


def best_omega_m(data: JointLikelihood | Sequence[ProbeLikelihood]) -> float:
    """The Ωm of the mean function."""
    joint = data if isinstance(data, JointLikelihood) else JointLikelihood.of(data)
    curve = Tabulated.scan(lambda omega_m: joint.chi2(flat_curves(joint.grid, omega_m)), 0.0, 1.0)
    return max(curve.minimum[0], LOWEST_OMEGA_M)


def mean_function(omega_m: float, z: Floats) -> tuple[Floats, Floats]:
    """ln h, and its derivatives[parameter, z] by Ωm, w0 and wa."""
    t = np.log1p(z)
    growth = np.expm1(3 * t)
    square = 1 + omega_m * growth
    dark = 3 * (1 - omega_m)
    return 0.5 * np.log(square), np.array([growth, dark * t, dark * (t - z / (1 + z))]) / (2 * square)
