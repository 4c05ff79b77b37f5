"""The published compilations of supernovae, which all share objects, recognised however they were read."""

import numpy as np

from ..catalogs.overlap import found_among
from ..checks import Floats

# Redshifts that no other of them has, spread over each. Pantheon+ has zHD and zCMB, and Union3's are spline nodes.
_LANDMARKS = (
    (
        "Pantheon",
        "0.01291 0.02189 0.02878 0.03837 0.05322 0.06441 0.08504 0.13045 0.17789 0.21163 0.24558 0.28391 "
        "0.34916 0.38048 0.44238 0.50016 0.55239 0.59116 0.64116 0.71538 0.75039 0.80991 0.89216 0.95039",
    ),
    (
        "Pantheon+",
        "0.01304 0.01718 0.02183 0.02434 0.03583 0.09089 0.13281 0.15536 0.17931 0.19635 0.21578 0.23472 "
        "0.25731 0.27776 0.29853 0.31623 0.34061 0.37095 0.42195 0.46887 0.53271 0.60626 0.71968 1.01988",
    ),
    (
        "Pantheon+",
        "0.01309 0.01646 0.02033 0.02324 0.02633 0.03053 0.03574 0.04265 0.05196 0.07113 0.12208 0.17729 "
        "0.20937 0.24072 0.26848 0.29947 0.32843 0.36648 0.41927 0.47196 0.54886 0.63071 0.72667 1.04819",
    ),
    (
        "DES-Dovekie",
        "0.19246 0.26767 0.31075 0.34291 0.36087 0.39201 0.42235 0.44419 0.46256 0.49238 0.51404 0.53739 "
        "0.55502 0.57606 0.59506 0.61224 0.62952 0.65253 0.67698 0.69516 0.74119 0.78512 0.83936 0.96296",
    ),
    ("Union3", "0.898138 0.996276 1.094415 1.232244 1.390961 2.26226"),
)
_LEAST_SCATTER = 0.06  # In mag. No single supernova is standardised better than this.


def recognise(z: Floats) -> str:
    """The name of the compilation that these redshifts are from, or ""."""
    for name, listed in _LANDMARKS:
        landmarks = np.array(listed.split(), dtype=np.float64)
        if found_among(landmarks[(z.min() <= landmarks) & (landmarks <= z.max())], z):
            return name
    return ""


def is_binned(covariance: Floats) -> bool:
    """Whether rows are too precise to be single supernovae. Differences of rows leave out the error of the offset."""
    variance = covariance.diagonal()
    of_differences = variance[1:] + variance[:-1] - 2 * covariance.diagonal(1)
    return len(variance) > 1 and bool(np.median(of_differences) < 2 * _LEAST_SCATTER**2)
