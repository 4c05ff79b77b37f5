"""The published probes.

The checksums fix each file's layout, so columns are taken by position, which spares importing a parser.
"""

import numpy as np

from .. import checks
from ..catalogs.reading.matrices import inverse_of_packed
from ..probes.bao import BAO
from ..probes.chronometers import Chronometers
from ..probes.supernovae import HUBBLE_FLOW, Supernovae
from .store import fetch, shipped

_PANTHEON_PLUS_EXTRA = {"ra": 26, "dec": 27, "z_cmb": 4, "color": 15, "stretch": 17}


@checks.keywords()
def pantheon(progress: bool = False) -> Supernovae:
    """The 1048 supernovae of Pantheon (Scolnic et al. 2018), with statistical and systematic errors.

    The systematic matrix is the 40-bin one interpolated linearly in redshift, which is how the release made its own.
    `extra` has "name".
    """
    table = fetch("pantheon/lcparam_full_long_zhel.txt", progress)
    z, z_helio, magnitude, error = np.loadtxt(table, usecols=(1, 2, 4, 5), unpack=True)
    bins = np.loadtxt(fetch("pantheon/lcparam_DS17f.txt", progress), usecols=1)
    binned = np.loadtxt(fetch("pantheon/sys_DS17f.txt", progress), skiprows=1).reshape(len(bins), -1)
    weights = np.stack([np.interp(z, bins, unit) for unit in np.eye(len(bins))], axis=1)
    covariance = np.diag(error**2) + weights @ binned @ weights.T
    extra = {"name": np.array([row.split()[0] for row in table.read_text(encoding="utf-8").splitlines()[1:]])}
    return Supernovae(z, magnitude, covariance, z_helio, release="Pantheon", extra=extra)


@checks.keywords()
def pantheon_plus(progress: bool = False, *, cepheids: bool = False) -> Supernovae:
    """The 1590 light curves of Pantheon+ above z = 0.01 (Brout et al. 2022), with statistical and systematic errors.

    With `cepheids` it is Pantheon+SH0ES: 1657, of which 77 have their hosts' moduli (Riess et al. 2022), and fix H0.
    `extra` has "name", "survey" (the release's IDSURVEY), "ra" and "dec" (degrees), "z_cmb", "color" and "stretch".
    """
    table = fetch("pantheon_plus/Pantheon+SH0ES.dat", progress)
    z, z_helio, magnitude, modulus, calibrates = np.loadtxt(table, usecols=(2, 6, 8, 12, 13), skiprows=1, unpack=True)
    matrix = np.loadtxt(fetch("pantheon_plus/Pantheon+SH0ES_STAT+SYS.cov", progress), skiprows=1).reshape(len(z), -1)
    hosts = np.where((calibrates == 1) & checks.flag("cepheids", cepheids), modulus, np.nan)
    keep = (z > HUBBLE_FLOW) | np.isfinite(hosts)
    extra = _names_and_surveys(table.read_text(encoding="utf-8").splitlines()[1:], first=0)
    others = np.loadtxt(table, usecols=tuple(_PANTHEON_PLUS_EXTRA.values()), skiprows=1, unpack=True)
    extra |= zip(_PANTHEON_PLUS_EXTRA, others, strict=True)
    return Supernovae(
        z[keep],
        magnitude[keep],
        matrix[np.ix_(keep, keep)],
        z_helio[keep],
        release="Pantheon+",
        host_modulus=hosts[keep],
        extra={name: values[keep] for name, values in extra.items()},
    )


@checks.keywords()
def union3(progress: bool = False) -> Supernovae:
    """Union3 (Rubin et al., arXiv:2311.12098), as its 22 spline nodes with their whole covariance."""
    z, z_helio, magnitude = np.loadtxt(fetch("union3/lcparam_full.txt", progress), usecols=(1, 2, 4), unpack=True)
    matrix = np.loadtxt(fetch("union3/mag_covmat.txt", progress), skiprows=1).reshape(len(z), -1)
    return Supernovae(z, magnitude, matrix, z_helio, release="Union3")


@checks.keywords()
def des_dovekie(progress: bool = False) -> Supernovae:
    """The 1820 supernovae of DES-Dovekie (Popovic et al., arXiv:2511.07517), with statistical and systematic errors.

    `extra` has "name" and "survey" (the release's IDSURVEY).
    """
    lines = fetch("des_dovekie/DES-Dovekie_HD.csv", progress).read_text(encoding="utf-8").splitlines()
    rows = [each for each in lines if each.startswith("SN:")]
    z, z_helio, modulus = np.loadtxt(rows, usecols=(3, 4, 5), unpack=True)
    covariance = inverse_of_packed(fetch("des_dovekie/STAT+SYS.npz", progress), len(z), "DES-Dovekie")
    return Supernovae(z, modulus, covariance, z_helio, release="DES-Dovekie", extra=_names_and_surveys(rows, first=1))


@checks.keywords()
def desi_dr2() -> BAO:
    """The 13 BAO measurements of DESI's second data release (arXiv:2503.14738 and 2503.14739)."""
    z, quantity, value, variance, with_previous = shipped("desi_dr2.csv").values()
    beside = np.diag(with_previous[1:].astype(float), 1)
    return BAO(z, quantity, value, np.diag(variance.astype(float)) + beside + beside.T)


@checks.keywords()
def chronometers() -> Chronometers:
    """The 15 chronometers of Moresco et al. (2012, 2015, 2016), with the systematic errors of Moresco et al. (2020).

    The values are from a second-hand copy of their table.
    """
    z, rate, error, *percents = (column.astype(float) for column in shipped("chronometers.csv").values())
    systematics = rate * np.array(percents) / 100
    return Chronometers(z, rate, np.diag(error**2) + systematics.T @ systematics)


def _names_and_surveys(rows: list[str], first: int) -> dict[str, np.ndarray]:
    """From SNANA's columns CID and IDSURVEY, of which the first has this position."""
    names, surveys = np.array([row.split(maxsplit=first + 2)[first : first + 2] for row in rows]).T
    return {"name": names, "survey": surveys.astype(np.int64)}
