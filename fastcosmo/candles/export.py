"""A Hubble diagram as a table of distance moduli, for other programs.

The covariance goes into columns, a few numbers a row, so that it fits any number of rows and survives a cut of them.
"""

import csv
import hashlib
import io
import json
import re
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..catalogs import Candles
from ..checks import Floats
from ..errors import InputError
from ..files import PathLike, atomic_write
from ..records import Provenance
from ..tables.escapes import in_spreadsheet

if TYPE_CHECKING:
    import astropy.table
    import pandas

_DESCRIPTIONS = {
    "z": "redshift",
    "distance_modulus": "5 log10(D_L / 10 pc), for the stated H0",
    "distance_modulus_err": "the object's own scatter, without the calibration's error",
    "calibrated": "whether the object was among those that fixed the relation",
    "upper_limit": "whether the object was not detected, so that it only bounds its modulus",
    "distance_modulus_limit": "where that bound lies",
}
_USE = (
    "Distance moduli of {count} {noun}, for H0 = {H0:g} km/s/Mpc. H0 is assumed: the data do not measure it.",
    "Covariance in mag^2: C[i,j] = distance_modulus_err[i]^2 (if i = j) + the sum over k of cov_plus_k[i] "
    "cov_plus_k[j] - the sum over k of cov_minus_k[i] cov_minus_k[j]. It holds for any subset of the rows.",
    "Use: plots, and comparisons with a distance curve at the same H0, with that covariance. The moduli rest on the "
    "data that calibrated them and are not independent of those.",
    "Do not fit them as supernovae, with a free offset or with independent errors: that gives a wrong cosmology. "
    "To fit one, give the diagram itself to fastcosmo.fit_cosmology.",
)
_TREND = (
    "The relation's trend in redshift is taken out of the moduli: beyond the calibrators' redshifts, only if it is "
    "significant or was asked for. Its error is in the covariance."
)
_LIMITS = (
    "Where upper_limit is true the object only bounds its modulus, at distance_modulus_limit: draw it there as an "
    "arrow. Its distance_modulus and error are no measurement, but give it its right weight in a fit."
)
_NO_TREND = "No trend in redshift is allowed for, so a drift or a flux limit would pass for cosmology."

# A file carries the checksum of the rest of itself. So one that we wrote is told from a copy that was worked on.
_STAMP, _DIGITS = "fastcosmo-export-", 32
_BLANK = _STAMP + "0" * _DIGITS
_HEADER_BYTES = 1 << 20
_FITS_NAME = 56  # letters


class Moduli(NamedTuple):
    """In mag, for `H0`. The covariance is diag(`errors`²) + Uᵀ S U, with U the `shared_columns` and S their core.

    `bounds` has the modulus at which each upper limit lies, and NaN for a detection.
    """

    candles: Candles
    H0: float
    values: Floats
    errors: Floats
    bounds: Floats
    calibrated: NDArray[np.bool_]
    shared_columns: Floats
    shared_core: Floats
    has_trend: bool
    provenance: Provenance


def to_pandas(moduli: Moduli) -> "pandas.DataFrame":
    """The columns that `write` writes. `attrs` holds the rest of the file."""
    import pandas

    frame = pandas.DataFrame(_columns(moduli))
    frame.attrs = {"H0": moduli.H0, "use": _use(moduli), "provenance": dict(vars(moduli.provenance))}
    return frame


def write(moduli: Moduli, path: PathLike) -> None:
    """Write the format that the suffix names. It replaces an earlier export that is unchanged, and no other file."""
    path = Path(path).expanduser()
    writers = {".csv": _csv, ".ecsv": _ecsv, ".fits": _fits, ".fit": _fits}
    if path.suffix.lower() not in writers:
        raise InputError(f"cannot tell a format from the name {path.name}; end it in .csv, .ecsv or .fits")
    try:
        if path.is_symlink() or (path.exists() and not _replaceable(path)):
            raise InputError(f"{path} was not exported by fastcosmo, or was edited; move it, or choose another name")
        content = writers[path.suffix.lower()](_table(moduli))
        with atomic_write(path) as file:
            file.write(content.replace(_BLANK.encode(), _stamp(content), 1))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _columns(moduli: Moduli) -> dict[str, np.ndarray]:
    """z is first, so that no line of a file begins with a user's text, which might pass for a comment."""
    own = {
        "z": moduli.candles.z,
        "distance_modulus": moduli.values,
        "distance_modulus_err": moduli.errors,
        "calibrated": moduli.calibrated,
    }
    if moduli.candles.upper_limit.any():
        own |= {"upper_limit": moduli.candles.upper_limit, "distance_modulus_limit": moduli.bounds}
    shared = _shared_errors(moduli)
    for name, values in moduli.candles.extra.items():
        while name.lower() in map(str.lower, [*own, *shared]):
            name = f"catalogue_{name}"
        own[name] = values
    return own | shared


def _shared_errors(moduli: Moduli) -> dict[str, Floats]:
    """The covariance less its diagonal part, as vectors whose outer products are added or taken away."""
    variances, directions = np.linalg.eigh(moduli.shared_core)
    vectors = np.sqrt(np.abs(variances))[:, None] * (directions.T @ moduli.shared_columns)
    # Readers know an exported diagram by cov_plus_1, so there always is one.
    added = np.append(variances[:-1] >= 0, True)
    signed = {"plus": vectors[added][::-1], "minus": vectors[~added]}
    return {f"cov_{sign}_{k}": vector for sign, rows in signed.items() for k, vector in enumerate(rows, 1)}


def _use(moduli: Moduli) -> list[str]:
    noun = ("SIMULATED " if moduli.provenance.simulated else "") + moduli.candles.noun
    trend = _TREND if moduli.has_trend else _NO_TREND
    limits = [_LIMITS] if moduli.candles.upper_limit.any() else []
    return [*(text.format(count=len(moduli.values), noun=noun, H0=moduli.H0) for text in _USE), trend, *limits]


def _table(moduli: Moduli) -> "astropy.table.Table":
    from astropy.table import Table

    table = Table(_columns(moduli), copy=False)
    for name, column in table.columns.items():
        column.description = _DESCRIPTIONS.get(name)
        if re.fullmatch(r"distance_modulus(_err|_limit)?|cov_(plus|minus)_\d+", name):
            column.unit = "mag"
    table.meta = {
        "STAMP": _BLANK,
        "H0": moduli.H0,
        "SIMULATE": moduli.provenance.simulated,
        "ORIGIN": json.dumps(vars(moduli.provenance), default=lambda value: value.tolist()),
        "comments": _use(moduli),
    }
    return table


def _lines(table: "astropy.table.Table", letters: int) -> list[str]:
    return [line for text in table.meta["comments"] for line in textwrap.wrap(text, letters)]


def _ecsv(table: "astropy.table.Table") -> bytes:
    table.write(text := io.StringIO(), format="ascii.ecsv")
    return text.getvalue().encode()


def _csv(table: "astropy.table.Table") -> bytes:
    """With the rest of the file as comments. A spreadsheet runs none of the user's text as a formula."""
    in_mag = [name for name, column in table.columns.items() if column.unit]
    # Within JSON's strings, a separator is spelt so that it begins no cell.
    origin = re.sub(r"[,;](?=\S)", lambda found: f"\\u{ord(found[0]):04x}", table.meta["ORIGIN"])
    comments = [*_lines(table, 110), f"In mag: {' '.join(in_mag)}", f"Provenance: {origin}", _BLANK]
    comments.insert(0, "To read this with pandas or astropy give comment='#'.")
    frame = table.to_pandas()
    for name in table.colnames:
        if table[name].dtype.kind == "U":
            frame[name] = [in_spreadsheet(text) for text in table[name].tolist()]
    frame.columns = [in_spreadsheet(name) for name in table.colnames]
    rows = frame.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    return ("".join(f"# {line}\n" for line in comments) + rows).encode()


def _fits(table: "astropy.table.Table") -> bytes:
    """FITS holds only printable ASCII, so other letters are written as Python escapes them.

    A column's name should have only letters, digits and "_". If it must change, its TCOMM keyword keeps the user's.
    """
    for number, name in enumerate(table.colnames, 1):
        if table[name].dtype.kind == "U":
            table[name] = [_ascii(text) for text in table[name].tolist()]
        if (allowed := re.sub(r"\W", "_", name, flags=re.ASCII)[:_FITS_NAME]) != name:
            while allowed.lower() in map(str.lower, table.colnames):
                allowed = f"col{number}_{allowed}"
            table.rename_column(name, allowed)
            table.meta[f"TCOMM{number}"] = _ascii(name)
    table.meta |= {"LONGSTRN": "OGIP 1.0", "comments": _lines(table, 70)}  # The provenance takes several cards.
    table.write(content := io.BytesIO(), format="fits")
    return content.getvalue()


def _ascii(text: str) -> str:
    return text if text.isascii() and text.isprintable() else text.encode("unicode_escape").decode()


def _stamp(blank: bytes) -> bytes:
    return (_STAMP + hashlib.sha256(blank).hexdigest()[:_DIGITS]).encode()


def _replaceable(path: Path) -> bool:
    """Whether the file is empty, or is an export as we wrote it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        found = re.search(f"{_STAMP}[0-9a-f]{{{_DIGITS}}}".encode(), header)
        if found is None:
            return not header
        return found[0] == _stamp(header.replace(found[0], _BLANK.encode(), 1) + file.read())
