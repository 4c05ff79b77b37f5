"""From a table to checked columns in the package's units."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypedDict

import numpy as np

from ...checks import Floats
from ...errors import InputError
from ...files import PathLike
from .. import screening
from ..columns import TEXT, UNCHECKED, Column, Mask
from ..units import conversion, is_blank
from .formats import open_table
from .names import Wanted

_LONGEST_LABEL = 200


class Options(TypedDict, total=False):
    """The keywords of every catalogue's `read`."""

    columns: Mapping[str, str] | None
    """The header to take a column from, as in {"z": "zspec"}. "col3" is the third column."""
    units: Mapping[str, Any] | None
    """The unit of a column, as in {"distance": "kpc"}, in place of any that the file declares."""
    drop_bad_rows: bool
    """Drop the rows that have a missing or impossible value, and count them in `notes`."""
    sheet: str | None
    """Which sheet, FITS extension or VOTable table to read, if several fit."""
    readme: PathLike | None
    """The CDS ReadMe that describes the file, if it is not beside it."""


@dataclass
class Found:
    """The `values` of the columns that were found, under these `headers`, for the `rows` of the table that are kept."""

    origin: str
    values: dict[str, Any]
    headers: dict[str, str]
    rows: Mask
    notes: list[str]

    def keep(self, which: Mask) -> None:
        self.values = {name: values[which] for name, values in self.values.items()}
        self.rows[self.rows.copy()] = which


def read_columns(
    source: Any,
    wanted_columns: Sequence[Column],
    limit: int,
    *,
    layouts: Sequence[Sequence[str]] = (),
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, Any] | None = None,
    drop_bad_rows: bool = False,
    sheet: str | None = None,
    readme: PathLike | None = None,
) -> Found:
    """Read the wanted columns from a file or a table, or refuse with the row, the column and the cause."""
    wanted = Wanted(wanted_columns, columns, layouts)
    given = wanted.by_column("units", units)
    with ExitStack() as stack:
        table = open_table(source, wanted, limit, sheet, readme, stack)
        places = wanted.resolve(table.headers, table.origin)
        numeric = [column for column in wanted_columns if column.name in places and column.unit != TEXT]
        positions = {places[column.name][0] for column in numeric}
        cells = table.load(positions, {at for at, _ in places.values()} - positions)
    count = len(cells.values.get(min(positions), ()))
    if not count:
        raise InputError(f"{table.origin} has no rows of data")

    headers = {name: " ".join(table.headers[at].split()) for name, (at, _) in places.items()}
    found = Found(table.origin, {}, headers, np.ones(count, dtype=bool), table.notes + cells.notes)
    declared: dict[str, str] = {}
    faults = []
    for column in numeric:
        name, (at, in_header) = column.name, places[column.name]
        if column.unit == UNCHECKED:
            found.values[name] = cells.values[at]
            continue
        unit = given.get(name, _declared(column, table.units[at], in_header))
        # An error with no unit of its own has that of its quantity.
        declared[name] = unit = declared.get(column.error_of, "") if is_blank(unit) and name not in given else unit
        raw = cells.values[at]
        try:
            values = found.values[name] = _converted(raw, unit, column)
        except InputError as error:
            raise InputError(f"{table.origin}, column {headers[name]}: {error}") from None
        note = f"converted {headers[name]} from {unit} to {column.unit}"
        if values is not raw and note not in found.notes:
            found.notes.append(note)
        if at in cells.unread:
            faults.append((*cells.unread[at], name))
        for wrong, fault in chain(screening.placeholders(raw, values, column), column.faults(values)):
            if wrong.any():
                row = int(wrong.argmax())
                faults.append((row, f"{raw[row]:.10g} {fault}".replace("nan", "NaN", 1), name))
                found.rows &= ~wrong

    for column in wanted_columns:
        if column.unit == TEXT:
            labels = cells.values[places[column.name][0]] if column.name in places else [""] * count
            names = [" ".join(str(each).split())[:_LONGEST_LABEL] or f"row {at + 1}" for at, each in enumerate(labels)]
            found.values[column.name] = np.array(names, dtype=object)

    if faults:
        row, fault, name = min(faults, key=lambda each: each[0])
        line = "" if cells.lines is None else f" (line {cells.lines[row]})"
        first, bad = f"row {row + 1}{line}, column {headers[name]}: {fault}", count - int(found.rows.sum())
        if bad == count:
            raise InputError(f"{table.origin}, {first}; no row is usable")
        if not drop_bad_rows:
            which = "this row" if bad == 1 else f"the {bad:,} bad rows"
            raise InputError(f"{table.origin}, {first}; drop_bad_rows=True (--drop-bad-rows) drops {which}")
        found.values = {name: values[found.rows] for name, values in found.values.items()}
        found.notes.append(f"dropped {bad:,} of {count:,} rows; the first was {first}")
    return found


def _declared(column: Column, in_file: str, in_header: str) -> str:
    unit = " ".join((in_header if is_blank(in_file) else in_file).split())
    if not column.is_logarithm and unit.startswith("[") and unit.endswith("]"):
        return unit[1:-1]  # Brackets that a person typed. CDS's, for a logarithm, arrive as dex(...).
    return unit


def _converted(raw: Floats, unit: str, column: Column) -> Floats:
    """The values in the column's unit. Refuses a column that is as a whole something else."""
    remedy = f'give its unit with units={{"{column.name}": UNIT}} (--unit {column.name}=UNIT)'
    try:
        scale, offset = conversion(unit, column)
    except InputError as error:
        raise InputError(f"{error}; if that is not what it is in, {remedy}") from None
    with np.errstate(over="ignore"):
        values = raw if (scale, offset) == (1, 0) else raw * scale + offset
    if wrong := screening.mismatch(raw, values, column, unit):
        raise InputError(f"{raw[wrong.row]:g} in row {wrong.row + 1} {wrong.fault}" + f"; {remedy}" * wrong.unit)
    return values
