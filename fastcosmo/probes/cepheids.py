"""The distance moduli of supernovae's hosts, as arrays and tables give them."""

from typing import Any

import numpy as np

from .. import checks
from ..catalogs.columns import Mask
from ..catalogs.reading import Found
from ..catalogs.reading.names import key
from ..catalogs.reading.numbers import decimal_marks, parse
from ..catalogs.reading.other_columns import MISSING
from ..catalogs.screening import nines
from ..checks import Floats
from ..errors import InputError

_SPELLINGS = ("hostmodulus", "cephdist", "muhost", "hostmu", "muceph")
_FLAG = "iscalibrator"


def checked_moduli(given: Any, rows: int) -> Floats:
    """A validated copy, which is NaN where there is no host."""
    moduli = np.full(rows, np.nan) if given is None else checks.floats("host_modulus", given).copy()
    if moduli.shape != (rows,):
        raise InputError(f"host_modulus has shape {moduli.shape} but z has {rows:,} rows; give NaN for no host")
    is_possible = np.isnan(moduli) | _is_modulus(moduli)
    checks.require(is_possible, "host_modulus", moduli, "is not a galaxy's distance modulus; give NaN for no host")
    return moduli


def take_moduli(found: Found, named: str | None) -> Floats:
    """Take them out of a table's other columns. A blank, 0, −9 or 99 means no host, and so does IS_CALIBRATOR = 0."""
    headers = [each for each in found.extra if key(each) in (_SPELLINGS if named is None else [key(named)])]
    if len(headers) != 1:
        raise InputError(
            f"{found.origin} has {' and '.join(headers) or 'no column'} for {named or 'the moduli of hosts'}; name "
            'one with columns={"host_modulus": HEADER} (--column host_modulus=HEADER)'
        )
    header = headers[0]
    moduli = _numbers(found, header)
    has_host = ~(np.isnan(moduli) | np.isin(moduli, (0, -1)) | nines(moduli, 9))
    if flag := next((each for each in found.extra if key(each) == _FLAG), None):
        has_host = np.nan_to_num(_numbers(found, flag)) > 0
    if (wrong := has_host & ~_is_modulus(moduli)).any():
        row = np.flatnonzero(found.rows)[wrong][0] + 1
        why = f", and {flag} says that it has one" if flag else "; leave it blank for no host"
        raise InputError(
            f"{found.origin}, row {row}, column {header}: {moduli[wrong][0]:g} is not a galaxy's distance modulus{why}"
        )
    if not has_host.any():
        raise InputError(f"{found.origin}, column {header}: no supernova has its host's modulus")
    del found.extra[header]
    found.notes.append(
        f"{has_host.sum():,} supernovae have their host's modulus in {header}, and fix H0; the covariance is taken to "
        "hold those moduli's errors, with what they share"
    )
    return np.where(has_host, moduli, np.nan)


def note_unused(found: Found) -> None:
    """A column of our own name was surely meant for use."""
    for header in found.extra:
        if key(header) == _SPELLINGS[0]:
            found.notes.append(f"{header} is not used; cepheids=True (--cepheids) fixes H0 with it")


def _is_modulus(values: Floats) -> Mask:
    """Whether a galaxy could have it."""
    return (values > 10) & (values < 45)


def _numbers(found: Found, header: str) -> Floats:
    """A blank is NaN or 0."""
    column = found.extra[header]
    if column.dtype.kind != "U":
        return column.astype(np.float64)
    cells = ["0" if cell.lower() in MISSING else cell for cell in column.tolist()]
    values, fault = parse(cells, decimal_marks(cells))
    if fault:
        raise InputError(f"{found.origin}, row {np.flatnonzero(found.rows)[fault[0]] + 1}, column {header}: {fault[1]}")
    return values
