"""The published probes.

The checksums fix each file's layout, so columns are taken by position, which spares importing a parser.
"""

import numpy as np

from ..probes.supernovae import HUBBLE_FLOW, Supernovae
from .store import fetch


def pantheon(progress: bool = False) -> Supernovae:
    """The 1048 supernovae of Pantheon (Scolnic et al. 2018), with statistical and systematic errors.

    The systematic matrix is the 40-bin one interpolated linearly in redshift, which is how the release made its own.
    """
    table = fetch("pantheon/lcparam_full_long_zhel.txt", progress)
    z, z_helio, magnitude, error = np.loadtxt(table, usecols=(1, 2, 4, 5), unpack=True)
    bins = np.loadtxt(fetch("pantheon/lcparam_DS17f.txt", progress), usecols=1)
    binned = np.loadtxt(fetch("pantheon/sys_DS17f.txt", progress), skiprows=1).reshape(len(bins), -1)
    weights = np.stack([np.interp(z, bins, unit) for unit in np.eye(len(bins))], axis=1)
    return Supernovae(z, magnitude, np.diag(error**2) + weights @ binned @ weights.T, z_helio)


def pantheon_plus(progress: bool = False) -> Supernovae:
    """The 1590 light curves of Pantheon+ above z = 0.01 (Brout et al. 2022), with statistical and systematic errors."""
    table = fetch("pantheon_plus/Pantheon+SH0ES.dat", progress)
    z, z_helio, magnitude = np.loadtxt(table, usecols=(2, 6, 8), skiprows=1, unpack=True)
    matrix = np.loadtxt(fetch("pantheon_plus/Pantheon+SH0ES_STAT+SYS.cov", progress), skiprows=1).reshape(len(z), -1)
    keep = z > HUBBLE_FLOW
    return Supernovae(z[keep], magnitude[keep], matrix[np.ix_(keep, keep)], z_helio[keep])
