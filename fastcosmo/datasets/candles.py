"""The published candles.

The checksums fix each file's layout, so columns are taken by position, which spares importing a parser.
"""

import numpy as np

from .. import checks
from ..catalogs import Bursts, HIIGalaxies, Quasars
from .store import fetch, shipped

_NAME_ENDS = 25  # In the quasars' table. A name may hold spaces.
_A118_FLUENCE = 1e-5  # erg/cm²
_ROTATING = 1.83  # The HII sample leaves out a galaxy whose log σ is above this by more than its error.


@checks.keywords()
def lusso2020(progress: bool = False) -> Quasars:
    """The 2421 quasars of Lusso et al. (2020).

    `extra` has "name", "ra" and "dec" (J2000, degrees), "photon_index", "photon_index_err" and "group": 1 is the
    XMM-Newton sample at z ≈ 3, 2 its quasar at z ≈ 4, 3 the high-z sample, 4 XXL, 5 SDSS–4XMM, 6 SDSS–Chandra and
    7 local AGN.
    """
    lines = fetch("lusso2020/table3.dat", progress).read_text(encoding="ascii").splitlines()
    columns = np.loadtxt([line[_NAME_ENDS:] for line in lines], usecols=range(10), unpack=True)
    ra, dec, z, log_fuv, log_fuv_err, log_fx, log_fx_err, group, photon_index, photon_index_err = columns
    extra = {
        "name": np.array([line[:_NAME_ENDS].strip() for line in lines]),
        "ra": ra,
        "dec": dec,
        "group": group.astype(np.int64),
        "photon_index": photon_index,
        "photon_index_err": photon_index_err,
    }
    return Quasars(z, log_fuv, log_fuv_err, log_fx, log_fx_err, extra=extra)


@checks.keywords()
def a118() -> Bursts:
    """The 118 gamma-ray bursts of Khadka et al. (2021), with "name" in `extra`.

    GRB 081121 lies 1.3 dex off the relation, and keeps its printed value.
    """
    name, *columns = shipped("a118.csv").values()
    z, fluence, fluence_err, peak, peak_err = np.array(columns, dtype=np.float64)
    return Bursts(
        z,
        y=np.log10(fluence * _A118_FLUENCE / (1 + z)),
        y_err=fluence_err / fluence / np.log(10),
        x=np.log10(peak),
        x_err=peak_err / peak / np.log(10),
        extra={"name": name},
    )


@checks.keywords()
def hii_galaxies(progress: bool = False) -> HIIGalaxies:
    """The 181 HII galaxies of González-Morán et al. (2021), from the files of Chávez et al. (2024).

    `extra` has each one's "index" in that file, "z_err" and "group": 1 is local, 2 from the literature, 3 X-shooter,
    4 MOSFIRE and 5 KMOS.
    """
    columns = np.loadtxt(fetch("hii/Union2020v16.dat", progress), unpack=True)
    _, log_sigma, _, _, log_sigma_err, _, _, group = columns
    # Group 0 are anchors, whose column of redshifts holds a distance modulus.
    published = (group > 0) & (log_sigma - log_sigma_err <= _ROTATING)
    index, log_sigma, log_flux, z, log_sigma_err, log_flux_err, z_err, group = columns[:, published]
    extra = {"index": index.astype(np.int64), "z_err": z_err, "group": group.astype(np.int64)}
    return HIIGalaxies(z, y=log_flux, y_err=log_flux_err, x=log_sigma, x_err=log_sigma_err, extra=extra)
