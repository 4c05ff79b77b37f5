"""The columns of a table that nothing asked for, kept as numbers or as text."""

import re
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np

from ..extra import plain
from . import numbers
from .names import key
from .raw_table import Cells, RawTable

_LONGEST_TEXT = 200  # An array of text gives every row the room of its longest.
MISSING = frozenset(["", "-", "--", "---", "----", "...", "…", "—", "nan", "na", "n/a", "#n/a", "null", "none"])
_NAMES = frozenset(["name", "id", "object", "source", "galaxy", "grb", "burst", "target", "objid", "sourceid"])
_INTEGERS = re.compile(r"(?:[-+]?\d+\n)*+")
_PADDED = re.compile(r"^0\d+(?:\.\d*)?$", re.MULTILINE)  # As in GRB 090323: a number would lose the zero.


def other_positions(table: RawTable, used: Collection[int]) -> list[int]:
    masks = {f"{header}.mask" for header in table.headers}
    return [at for at, header in enumerate(table.headers) if at not in used and header not in masks]


def other_columns(table: RawTable, cells: Cells, positions: Sequence[int], rows: int) -> dict[str, np.ndarray]:
    """The columns by their headers. One that is not a number or a short text in each row is left out."""
    columns: dict[str, np.ndarray] = {}
    for at in positions:
        header = " ".join(table.headers[at].split())
        values = (
            _typed(table, at, rows) if table.column else _parsed(cells.values.pop(at).tolist(), header, cells.marks)
        )
        if values is not None and (header or values.dtype.kind != "U" or any(values)):
            # A header that is missing or repeated gives way to the position.
            columns[header if header and header not in columns else f"col{at + 1}"] = values
    return columns


def _typed(table: RawTable, at: int, rows: int) -> np.ndarray | None:
    assert table.column
    try:
        values = plain(table.column(at))
    except (TypeError, ValueError):
        return None
    is_long = values.dtype.kind == "U" and np.char.str_len(values).max() > _LONGEST_TEXT
    return values if values.shape == (rows,) and not is_long else None


def _parsed(cells: list[str], header: str, marks: set[str]) -> np.ndarray | None:
    if max(map(len, cells)) > _LONGEST_TEXT:
        return None
    present = np.array([cell.lower() not in MISSING for cell in cells])
    filled = cells if present.all() else [cell for cell, there in zip(cells, present, strict=True) if there]
    joined = "\n".join(filled) + "\n"
    if not filled or key(header) in _NAMES or _PADDED.search(joined):
        return _text(cells)
    if _INTEGERS.fullmatch(joined):
        digits = max(map(len, filled))
        if present.all() and digits <= 18:
            return np.array(filled).astype(np.int64)
        if digits > 15:  # More than a float holds.
            return _text(cells)
    marks = marks or numbers.decimal_marks(filled[:100])
    if numbers.parse(filled[:100], marks)[1] is None:  # Spares most columns of text the slow parse of every row.
        parsed, fault = numbers.parse(filled, marks)
        if fault is None:
            values = np.full(len(cells), np.nan)
            values[present] = parsed
            return values
    return _text(cells)


def _text(cells: list[str]) -> np.ndarray:
    """macOS stores an accent as a character of its own, which would make another label of the same word."""
    return np.array([unicodedata.normalize("NFC", cell) for cell in cells], dtype=np.str_)
