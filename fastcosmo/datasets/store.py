"""The data folder: where the published catalogues are kept, checked and, if need be, downloaded."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..errors import InputError
from ..progress import progress_bar

_CDS = "https://cdsarc.cds.unistra.fr/ftp/J/A+A/642/A150/"
_GITHUB = "https://raw.githubusercontent.com/"
_LUSSO_COPY = _GITHUB + "matiasleize/fR-MCMC/e041d6f0e312ae3319019c456145d58fcb55626d/fr_mcmc/source/AGN/"
_PANTHEON = _GITHUB + "dscolnic/Pantheon/7eb29dc87ba223b4ec8457cd3cccba1216c36fb7/"
_PLUS = (
    _GITHUB + "PantheonPlusSH0ES/DataRelease/c447f0fea703fcd0fff57de5000947b5ca81286b/"
    "Pantheon%2B_Data/4_DISTANCES_AND_COVAR/"
)


@dataclass(frozen=True)
class Source:
    """A published file: its checksum, and the addresses to try, in order."""

    sha256: str
    urls: tuple[str, ...]


SOURCES = {
    "lusso2020/table3.dat": Source(
        "a4fad96569919526c15977819c48281184e16b4837028e9972c1e56d43a4763e",
        (_CDS + "table3.dat", _LUSSO_COPY + "table3.dat"),
    ),
    "pantheon/lcparam_full_long_zhel.txt": Source(
        "4e865e819eda499530b04da6965ab7aac0407878789b105732cb1f9b99a64323",
        (_PANTHEON + "lcparam_full_long_zhel.txt",),
    ),
    "pantheon/lcparam_DS17f.txt": Source(
        "085daafcc4ae19ece72e69d69ac84fb0a4a1f52626ac4782e46571e6d679b000",
        (_PANTHEON + "Binned_data/lcparam_DS17f.txt",),
    ),
    "pantheon/sys_DS17f.txt": Source(
        "642391b0a56ee4f0c3275e85376fbdb880c1c289503520fd32b3920c19f4d7d9",
        (_PANTHEON + "Binned_data/sys_DS17f.txt",),
    ),
    "pantheon_plus/Pantheon+SH0ES.dat": Source(
        "1cb0fc379ef066afdc2ffd1857681cc478024570d8a3eba284fb645775198cf8",
        (_PLUS + "Pantheon%2BSH0ES.dat",),
    ),
    "pantheon_plus/Pantheon+SH0ES_STAT+SYS.cov": Source(
        "abf806d966485e64afdb359c87bffc0ecc00d05eff0a31ced66f247385df0fdc",
        (_PLUS + "Pantheon%2BSH0ES_STAT%2BSYS.cov",),
    ),
}


def fetch(name: str, progress: bool = False) -> Path:
    return Path(os.environ["FASTCOSMO_DATA"]) / name
