"""The unit that a table gives a column: in its metadata, in the header, or in a sentence above the table."""

import re

import numpy as np

from ...checks import Floats
from ..columns import ANY_UNIT, Column
from ..units import UnitError, conversion, is_blank, is_logarithmic, is_magnitude, is_relative, suits
from .names import key

_AMOUNT = re.compile(r"(?!1[eE]|10(?:\^|\*\*|[-⁻]))[\d.]")  # "e_v: 10 km/s" gives a value, and not a unit.


def declared(column: Column, in_file: str, in_header: str) -> str:
    """The unit in the metadata or the header. If there is one in each, they must agree."""
    first, *rest = [_tidied(each, column) for each in (in_file, in_header) if not is_blank(each)] or [""]
    if rest and rest[0] != first and conversion(first, column) != conversion(rest[0], column):
        raise UnitError(f"its unit is both {first!r} and {rest[0]!r}")
    return first


def remarked(column: Column, header: str, preamble: str) -> str:
    """The unit in a sentence such as "Sbolo: 1e-5 erg/cm^2."."""
    sentence = rf"(?:^|[#.;])\s*{re.escape(header)}(?: ?:| is in| in) ([^;,\n]{{1,40}}?)(?=\.\s|;|[.,\s]*$)"
    remarks = re.findall(sentence, preamble, re.MULTILINE | re.IGNORECASE)
    if column.unit in ("", ANY_UNIT):  # Nearly any words would pass for a unit of these.
        remarks = [unit for unit in remarks if is_relative(unit, column) or is_magnitude(unit)]
    return next((_tidied(unit, column) for unit in remarks if suits(unit, column) and not _AMOUNT.match(unit)), "")


def refuse_doubtful(column: Column, header: str, unit: str, values: Floats) -> None:
    """Refuse a unit that may not mean what it says, where no range of the column would show it."""
    if is_relative(unit, column) and not np.any(values >= 1):
        raise UnitError("all are below 1, so they may be in % or be fractions, which is how a spreadsheet stores %")
    is_y_or_x = column.unit == ANY_UNIT and column.spellings and not column.name.endswith("cov")
    if not (unit and is_y_or_x) or is_logarithmic(unit) or is_magnitude(unit) or key(header).startswith(("log", "lg")):
        return
    if unit.lower().startswith("ln") or not np.any(values < 0):
        raise UnitError(f"{unit!r} is not the unit of a log10, which is 'dex'")


def _tidied(unit: str, column: Column) -> str:
    unit = " ".join(unit.split())
    if not column.is_logarithm and column.unit != ANY_UNIT and unit.startswith("[") and unit.endswith("]"):
        return unit[1:-1]  # Brackets that a person typed. CDS's, for a logarithm, arrive as dex(...).
    return unit
