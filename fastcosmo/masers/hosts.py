"""The megamasers as one term of a cosmological fit."""

from typing import NamedTuple

import numpy as np

from ..catalogs import Masers
from ..checks import Floats
from ..kernels.distances.models import SPEED_OF_LIGHT
from ..kernels.masers.table import LEAST_VARIANCE
from .errors import measure, widths_and_skews


class Hosts(NamedTuple):
    """Each galaxy's redshift; its velocity's variance, σ_pec's included; and D_A in Mpc, with its width and skew."""

    z: Floats
    velocity_variance: Floats
    distance: Floats
    width: Floats
    skew: Floats


def hosts_of(masers: Masers, two_sided: bool = True) -> Hosts:
    """The kernels' form of a catalogue, with its own σ_pec."""
    width, skew = widths_and_skews(masers, two_sided)
    return Hosts(
        z=masers.velocity / SPEED_OF_LIGHT,
        velocity_variance=masers.velocity_err**2 + masers.sigma_pec**2 + LEAST_VARIANCE,
        distance=masers.distance,
        width=width,
        skew=skew,
    )


def mock_distances(
    hosts: Hosts, transverse: Floats, h0: float, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """`count` rows of measured distances, and of their widths, for a truth with D_M = `transverse` · c/H0 at `hosts.z`.

    The measured redshifts stay as they are, so one curve serves every mock. A peculiar velocity then moves the true
    distance along the curve's slope.
    """
    a = 1 / (1 + hosts.z)
    distance = transverse * a
    slowness = 2 * transverse / hosts.z - 1  # H0/H, to first order in z.
    slope = (slowness - distance) * a
    motions, normals = rng.standard_normal((2, count, len(a)))
    true = (SPEED_OF_LIGHT * distance + slope * np.sqrt(hosts.velocity_variance) * motions) / h0
    return measure(true, hosts.width, hosts.skew, normals)
