"""Numbers from text, with a decimal point or a decimal comma."""

import contextlib
import re
from collections.abc import Iterable, Sequence

import numpy as np

from ...checks import Floats

UPPER = -1
LOWER = 1
_SIGNS = {"<": UPPER, "≤": UPPER, ">": LOWER, "≥": LOWER}
_NUMBER = re.compile(r"[-+−–]?(\d[\d.,' ’\xa0\u202f]*|[.,]\d+)([eEdD][-+−]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' ’\xa0\u202f])\d{3}(?:\1\d{3})*((?!\1)[.,]\d*)?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_PLAIN = str.maketrans("−–dD", "--ee")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that these cells prove to be decimal ones: 0,25 does, and 1,250 does not."""
    numbers = (cell.strip().translate(_PLAIN) for cell in cells if is_number(cell))
    plain = (_ungrouped(each) for each in numbers if not _AMBIGUOUS.fullmatch(each))
    return {mark for each in plain for mark in ".," if mark in each}


def parse(cells: Sequence[str], marks: set[str]) -> tuple[Floats, tuple[int, str] | None]:
    """The cells' values, NaN where there is none, and the index of the first such cell with the reason."""
    text = "".join(cells)
    if "_" not in text:  # Python would read 1_0 as ten.
        with contextlib.suppress(ValueError):
            if "," not in marks:
                return np.array(cells, dtype=np.float64), None
            if "." not in marks and "." not in text:
                return np.array([cell.replace(",", ".") for cell in cells], dtype=np.float64), None
    values = np.full(len(cells), np.nan)
    first = None
    for index, cell in enumerate(cells):
        try:
            values[index] = _value(cell.strip(), marks)
        except ValueError as error:
            first = first or (index, str(error))
    return values, first


def parse_limits(cells: Sequence[str], marks: set[str]) -> tuple[Floats, tuple[int, str] | None, dict[int, int]]:
    """As `parse`, but a number may follow a sign such as <. Those cells' indices come last, with UPPER or LOWER."""
    values, fault = parse(cells, marks)
    signs = (cell.lstrip()[:1] for cell in cells) if fault else ()
    if limits := {index: _SIGNS[sign] for index, sign in enumerate(signs) if sign in _SIGNS}:
        bare = [cell.lstrip("<>≤≥= ") if index in limits else cell for index, cell in enumerate(cells)]
        values, fault = parse(bare, marks)
    return values, fault, limits


def _ungrouped(number: str) -> str:
    grouped = _GROUPED.fullmatch(number)
    return number.replace(grouped[1], "") if grouped else number


def _value(cell: str, marks: set[str]) -> float:
    if not cell:
        raise ValueError("the cell is empty")
    number = cell.translate(_PLAIN)
    if not (unsure := _AMBIGUOUS.fullmatch(number)):
        number = _ungrouped(number)
    elif (marks or {"."}) != {unsure[1]}:
        raise ValueError(
            f"{cell!r} is ambiguous, as its {unsure[1]!r} may mark decimals or thousands; "
            "write the file with one decimal mark and no thousands separators"
        )
    if is_number(cell):
        with contextlib.suppress(ValueError):
            return float(number.replace(",", "."))
    raise ValueError(f"{cell[:40]!r} is not a number")
