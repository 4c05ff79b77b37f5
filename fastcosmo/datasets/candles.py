"""The published candles.

The checksums fix each file's layout, so columns are taken by position, which spares importing a parser.
"""

import numpy as np

from ..catalogs import Quasars
from .store import fetch


def lusso2020(progress: bool = False) -> Quasars:
    """The 2421 quasars of Lusso et al. (2020)."""
    path = fetch("lusso2020/table3.dat", progress)
    # Counted from the end of a row, since a name may hold spaces: z, logFUV, e_logFUV, logFX, e_logFX.
    return Quasars(*np.loadtxt(path, usecols=range(-10, -5), unpack=True))
