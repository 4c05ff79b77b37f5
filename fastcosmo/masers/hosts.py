"""The megamasers as one term of a cosmological fit."""

import numpy as np

from ..catalogs import Masers
from ..checks import Floats
from ..kernels.distances.models import SPEED_OF_LIGHT
from ..kernels.masers.curve import Hosts


def hosts_of(masers: Masers) -> Hosts:
    """The kernels' form of a catalogue, with its own σ_pec and the mean of each distance's two errors."""
    return Hosts(
        z=masers.velocity / SPEED_OF_LIGHT,
        velocity_variance=masers.velocity_err**2 + masers.sigma_pec**2,
        distance=masers.distance.copy(),
        distance_variance=(0.5 * (masers.distance_err_plus + masers.distance_err_minus)) ** 2,
    )


def mock_distances(hosts: Hosts, transverse: Floats, h0: float, count: int, rng: np.random.Generator) -> Floats:
    """`count` rows of measured distances, for a truth with D_M = `transverse` · c/H0 at `hosts.z`.

    The measured redshifts stay as they are, so one curve serves every mock. A peculiar velocity then moves the true
    distance along the curve's slope.
    """
    a = 1 / (1 + hosts.z)
    distance = transverse * a
    slowness = 2 * transverse / hosts.z - 1  # H0/H, to first order in z.
    slope = (slowness - distance) * a
    variance = hosts.distance_variance + (slope / h0) ** 2 * hosts.velocity_variance
    return SPEED_OF_LIGHT * distance / h0 + np.sqrt(variance) * rng.standard_normal((count, len(a)))
