"""The data folder: where the published catalogues are kept, checked and, if need be, downloaded."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from ..errors import InputError

if TYPE_CHECKING:
    from logging import Logger

_TIMEOUT = 15  # Seconds without an answer, after which an attempt has failed.
_RETRIES = 2  # At each address, after 1 s and then 2 s.
_downloading = threading.Lock()

_CDS = "https://cdsarc.cds.unistra.fr/ftp/J/A+A/642/A150/"
_GITHUB = "https://raw.githubusercontent.com/"
_LUSSO_COPY = _GITHUB + "matiasleize/fR-MCMC/e041d6f0e312ae3319019c456145d58fcb55626d/fr_mcmc/source/AGN/"
_PANTHEON = _GITHUB + "dscolnic/Pantheon/7eb29dc87ba223b4ec8457cd3cccba1216c36fb7/"
_PLUS = (
    _GITHUB + "PantheonPlusSH0ES/DataRelease/c447f0fea703fcd0fff57de5000947b5ca81286b/"
    "Pantheon%2B_Data/4_DISTANCES_AND_COVAR/"
)
_UNION3 = _GITHUB + "CobayaSampler/sn_data/61d96434cafc2770928322c38e5a750e686368ae/Union3/"
_DES = _GITHUB + "des-science/DES-SN5YR/f694603d1d7039e333ab11f7b42f5ab4b046e3ba/4_DISTANCES_COVMAT/"
_HII = _GITHUB + "blackdragonae/hiigs/037ff35d2478098a611423a4892464546c658bc0/dat/indat/"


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
    "union3/lcparam_full.txt": Source(
        "a840fe71c606bda11b869dbfcacc21c0199a5dc393f3790d10a7b58de97deae7",
        (_UNION3 + "lcparam_full.txt",),
    ),
    "union3/mag_covmat.txt": Source(
        "64c79abd24bf5154bc1e38ad0c031e31dd6247cdcc5ca930829698169809a146",
        (_UNION3 + "mag_covmat.txt",),
    ),
    "des_dovekie/DES-Dovekie_HD.csv": Source(
        "2f57019d783eaa976df80a41b0054171a2d994ee9808d715ce850c2df5720aaf",
        (_DES + "DES-Dovekie_HD.csv",),
    ),
    "des_dovekie/STAT+SYS.npz": Source(
        "ffd3124b32148b1372bd95fda9299269f0352a9f8eee02d416c610e38495463b",
        (_DES + "STAT%2BSYS.npz",),
    ),
    "hii/Union2020v16.dat": Source(
        "d037d162468ffaa57507468c7957ebc48ebd5932e42ab084be4c45eb967776c9",
        (_HII + "Union2020v16.dat",),
    ),
}


def folder() -> Path:
    """FASTCOSMO_DATA if it is set, else the user's cache."""
    if chosen := os.environ.get("FASTCOSMO_DATA"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("fastcosmo")


def status(name: str) -> Literal["present", "missing", "damaged"]:
    """Whether the data folder holds this file of SOURCES, with the right checksum."""
    path = folder() / name
    try:
        with path.open("rb") as file:
            return "present" if hashlib.file_digest(file, "sha256").hexdigest() == SOURCES[name].sha256 else "damaged"
    except (FileNotFoundError, NotADirectoryError):
        return "missing"
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def fetch(name: str, progress: bool = False) -> Path:
    """The path of a checked copy of this file of SOURCES, downloaded if it is missing. It replaces no file."""
    path = folder() / name
    state = status(name)
    if state == "damaged":
        raise InputError(
            f"{path} is damaged, or is not the published file: its SHA-256 is not {SOURCES[name].sha256}; "
            "move it away and run `fastcosmo data`"
        )
    if state == "missing":
        _download(SOURCES[name], path, progress)
    return path


def shipped(name: str) -> dict[str, np.ndarray]:
    """The columns, as text and by their headers, of a small table that is in the package instead."""
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    headers, *rows = (line.split(",") for line in lines if not line.startswith("#"))
    return dict(zip(headers, np.transpose(rows), strict=True))


@contextmanager
def _silenced(logger: "Logger") -> Iterator[None]:
    """pooch logs every download. The lock keeps threads from restoring each other's setting."""
    with _downloading:
        before = logger.disabled
        logger.disabled = True
        try:
            yield
        finally:
            logger.disabled = before


def _download(source: Source, path: Path, progress: bool) -> None:
    import pooch
    import requests

    reasons = []
    for url in source.urls:
        files = pooch.Pooch(
            path.parent,
            base_url="",
            registry={path.name: f"sha256:{source.sha256}"},
            urls={path.name: url},
            retry_if_failed=_RETRIES,
            allow_updates=False,
        )
        downloader = pooch.HTTPDownloader(progressbar=progress, chunk_size=1 << 16, timeout=_TIMEOUT)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with _silenced(pooch.get_logger()):
                files.fetch(path.name, downloader=downloader)
            path.chmod(path.parent.stat().st_mode & 0o666)  # A temporary file is private, but a folder may be shared.
            return
        except requests.HTTPError as error:
            reasons.append(f"the server answered {getattr(error.response, 'status_code', 'with an error')}")
        except requests.exceptions.ChunkedEncodingError:
            reasons.append("the connection was cut")
        except requests.RequestException:
            reasons.append("no connection")
        except ValueError:
            reasons.append("the file there has the wrong checksum")
        except OSError as error:
            reasons.append(f"cannot write there: {error.strerror or 'permission denied'}")
            break
    raise InputError(
        f"{path.name} is not in the data folder and could not be downloaded ({'; '.join(dict.fromkeys(reasons))}): "
        f"get it from {' or '.join(source.urls)} and save it as {path}, or set FASTCOSMO_DATA to a folder that has it; "
        "`fastcosmo data --list` names every file"
    )
