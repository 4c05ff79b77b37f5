"""Conversion from the unit that a file or a quantity declares to the unit of a column."""

import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

from ..errors import InputError
from .columns import ANY_UNIT, Column

_LOGARITHM = re.compile(r"\[(.*)\]|(?:log10|log|lg|dex) ?[(\[](.*)[)\]]|(?:log10|log|lg|dex)(?: (.*))?", re.IGNORECASE)
_NO_UNIT = re.compile(r"[-–—\s]*|1|none|unitless|dimensionless", re.IGNORECASE)
_PER_CENT = re.compile(r"(?:in )?(?:%|per ?cent|pct)", re.IGNORECASE)
_INFORMAL = {"mpc": "Mpc", "kms": "km/s", "km/sec": "km/s", "mag(ab)": "mag", "mags": "mag", "kev": "keV", "mev": "MeV"}
_filters = threading.RLock()


class UnitError(InputError):
    """A refusal that the right unit may end."""


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back a parser's remarks on a file's style. The lock keeps threads from restoring each other's filters."""
    with _filters, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def carried(column: Any) -> str:
    """The unit that an array carries: astropy names it `unit`, and pint, unyt and xarray `units`."""
    found = (getattr(column, "unit", None), getattr(column, "units", None))
    of_dtype = getattr(getattr(column, "dtype", None), "units", None)  # pint's columns in pandas.
    return next((str(each) for each in (*found, of_dtype) if each is not None), "")


def is_blank(unit: str) -> bool:
    return bool(_NO_UNIT.fullmatch(unit))


def is_logarithmic(unit: str) -> bool:
    return bool(_LOGARITHM.fullmatch(unit))


def is_relative(unit: str, column: Column) -> bool:
    """Whether the column holds the errors of a linear quantity, in per cent of its values."""
    is_linear = not column.is_logarithm and column.unit not in (ANY_UNIT, "mag")
    return bool(column.error_of and is_linear and _PER_CENT.fullmatch(_unwrapped(unit)))


def is_magnitude(unit: str) -> bool:
    return bool(re.search(r"(?<![a-z])(?:ab|vega)?mag(?:nitude)?s?\b", unit, re.IGNORECASE))


def suits(text: str, column: Column) -> bool:
    """Whether `text`, perhaps in brackets, names a unit that the column could be in."""
    if _PER_CENT.fullmatch(_unwrapped(text)):
        return True  # Where it cannot be honoured it has to be refused, and not passed over.
    try:
        conversion(_unwrapped(text) if text.startswith("[") else text, column)
    except InputError:
        return False
    return not is_blank(text)


def conversion(unit: str, column: Column) -> tuple[float, float]:
    """The scale and offset that take values in `unit` to the column's own. No unit means that they are in it."""
    if "%" in unit or _PER_CENT.fullmatch(_unwrapped(unit)):  # astropy would take it for a factor.
        raise UnitError(f"the unit {unit!r} is not understood: only the error of a linear quantity may be in %")
    if is_blank(unit) or column.unit in (unit, ANY_UNIT):
        return 1.0, 0.0
    inner = _unwrapped(unit)
    if column.is_logarithm:
        if is_blank(inner):
            return 1.0, 0.0
        target = _unwrapped(column.unit)
        # Catalogues leave out the Hz⁻¹: CDS gives the Lusso et al. flux densities in [mW/m2].
        if factor := _factor(inner, target) or _factor(inner, target.removesuffix("/Hz")):
            return 1.0, 0.0 if column.error_of else round(math.log10(factor), 12)
    elif not is_logarithmic(unit) and (factor := _factor(inner, column.unit)):
        return factor, 0.0
    raise UnitError(f"the unit {unit!r} cannot be converted to {column.unit or 'a pure number'}")


def _unwrapped(unit: str) -> str:
    if logarithm := _LOGARITHM.fullmatch(unit):
        return next(filter(None, logarithm.groups()), "")
    return unit


def _parse(text: str) -> Any:
    from astropy import units

    text = _INFORMAL.get(text.lower(), text).replace("ergs", "erg")
    with quietly():
        # CDS's dialect comes first since it alone reads its own powers of ten, as in 10-7W/m2.
        spellings = (text, text.lower()) if text.isupper() else (text,)  # A header in capitals has KM/S.
        ways = product(spellings, ("cds", "generic"))
        parsed = (units.Unit(each, format=dialect, parse_strict="silent") for each, dialect in ways)
        return next((each for each in parsed if not isinstance(each, units.UnrecognizedUnit)), None)


def _factor(text: str, target: str) -> float | None:
    unit = _parse(text)
    wanted = _parse(target) if target else ""
    return float(f"{unit.to(wanted):.15g}") if unit is not None and unit.is_equivalent(wanted) else None
