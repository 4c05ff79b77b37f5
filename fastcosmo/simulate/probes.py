"""Simulated probes."""

import numpy as np

from .. import checks
from ..catalogs.limits import MAX_SUPERNOVAE
from ..probes.supernovae import Supernovae
from .universe import Universe, like, log_distance

# A rough likeness of Pantheon, as percentiles.
_SUPERNOVA_Z = (0.01, 0.014, 0.03, 0.13, 0.25, 0.42, 0.74, 1.3, 2.26)


def supernovae(n: int = 1048, *, cosmology: Universe | None = None, seed: int | None = None) -> Supernovae:
    """A sample like Pantheon, from z = 0.01 to 2.26, with systematic errors that are correlated in redshift."""
    n, rng = checks.count("n", n, low=2, high=MAX_SUPERNOVAE), np.random.default_rng(checks.seed(seed))
    z = like(_SUPERNOVA_Z, n, rng)
    z[z.argmax()] = _SUPERNOVA_Z[-1]
    errors, t = rng.uniform(0.1, 0.18, n), np.log1p(z)
    systematics = 0.015 * np.array([t, np.exp(-z / 0.1), np.sin(4 * t), np.cos(7 * t)])
    covariance = systematics.T @ systematics
    covariance[np.diag_indices(n)] += errors**2
    noise = errors * rng.standard_normal(n) + rng.standard_normal(len(systematics)) @ systematics
    return Supernovae(z, 5 * log_distance(z, cosmology) - 3.58 + noise, covariance, simulated=True)
