"""From a table to checked columns in the package's units."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, TypedDict

import numpy as np

from ...checks import Floats
from ...errors import InputError
from ...files import PathLike
from .. import screening
from ..columns import ANY_UNIT, TEXT, UNCHECKED, Column, Mask
from ..units import conversion, is_blank, suits
from .formats import open_table
from .kinds import AnyOf
from .names import Wanted
from .others import other_columns, other_positions
from .raw_table import Cells, RawTable

_LONGEST_LABEL = 200
_AMOUNT = re.compile(r"(?!1[eE]|10(?:\^|\*\*|[-⁻]))[\d.]")  # "e_v: 10 km/s" gives a value, and not a unit.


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
    """The `values` of the columns that were found, under these `headers`, for the `rows` of the table that are kept.

    `extra` has the other columns if they were asked for, and `kind` the kind of table if there was a choice.
    The user has `named` the headers of some columns.
    """

    origin: str
    values: dict[str, Any]
    headers: dict[str, str]
    rows: Mask
    notes: list[str]
    preamble: str = ""
    extra: dict[str, np.ndarray] = field(default_factory=dict)
    kind: str = ""
    named: Collection[str] = ()

    def keep(self, which: Mask) -> None:
        self.values = {name: values[which] for name, values in self.values.items()}
        self.extra = {name: values[which] for name, values in self.extra.items()}
        self.rows[self.rows.copy()] = which


class _Fault(NamedTuple):
    row: int
    what: str
    column: str


def read_columns(
    source: Any,
    wanted_columns: Sequence[Column] | Mapping[str, Sequence[Column]],
    limit: int,
    *,
    layouts: Sequence[Sequence[str]] = (),
    extra: bool = False,
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, Any] | None = None,
    drop_bad_rows: bool = False,
    sheet: str | None = None,
    readme: PathLike | None = None,
) -> Found:
    """Read the wanted columns from a file or a table, or refuse with the row, the column and the cause.

    Given the columns of several kinds of table, by kind, it reads those of the kind that the headers suit.
    """
    if isinstance(wanted_columns, Mapping):
        wanted: Wanted = AnyOf(wanted_columns, columns, units)
    else:
        wanted = Wanted(wanted_columns, columns, layouts)
    with ExitStack() as stack:
        table, kind = open_table(source, wanted, limit, sheet, readme, stack), ""
        if isinstance(wanted, AnyOf):
            kind, wanted = wanted.chosen(table.headers, table.origin)
        given = wanted.by_column("units", units)
        places = wanted.resolve(table.headers, table.origin)
        used = {at for at, _ in places.values()}
        numeric = {places[each.name][0] for each in wanted.columns if each.name in places and each.unit != TEXT}
        others = other_positions(table, used) if extra else []
        cells = table.load(numeric, used.union(() if table.column else others) - numeric)
        count = len(cells.values.get(min(numeric), ()))
        if not count:
            raise InputError(f"{table.origin} has no rows of data")
        kept = other_columns(table, cells, others, count)

    if unused := sorted(given.keys() & wanted.passed_over(places)):
        raise InputError(
            f"{table.origin}: units has {unused[0]!r}, but the columns that are read are {', '.join(places)}"
        )
    headers = {name: " ".join(table.headers[at].split()) for name, (at, _) in places.items()}
    found = Found(table.origin, {}, headers, np.ones(count, dtype=bool), table.notes + cells.notes)
    found = replace(found, preamble=table.preamble, extra=kept, kind=kind, named=tuple(wanted.named))
    faults = _take_numbers(found, wanted, table, cells, places, given)
    for column in wanted.columns:
        if column.unit == TEXT:
            labels = cells.values[places[column.name][0]] if column.name in places else [""] * count
            names = [" ".join(str(each).split())[:_LONGEST_LABEL] or f"row {at + 1}" for at, each in enumerate(labels)]
            found.values[column.name] = np.array(names, dtype=object)
    if faults:
        _drop_or_refuse(found, min(faults, key=lambda each: each.row), cells, drop_bad_rows)
    return found


def _take_numbers(
    found: Found,
    wanted: Wanted,
    table: RawTable,
    cells: Cells,
    places: Mapping[str, tuple[int, str]],
    given: Mapping[str, str],
) -> list[_Fault]:
    """Put the numeric columns into `found`, in their own units, and clear its `rows` where one has a fault."""
    declared: dict[str, str] = {}
    faults = []
    for column in (each for each in wanted.columns if each.name in places and each.unit != TEXT):
        name, (at, in_header) = column.name, places[column.name]
        header, raw = found.headers[name], cells.values[at]
        if column.unit == UNCHECKED:
            found.values[name] = raw
            continue
        unit = given.get(name, _declared(column, table.units[at], in_header or _remarked(table, header, column)))
        # An error with no unit of its own has that of its quantity.
        declared[name] = unit = declared.get(column.error_of, "") if is_blank(unit) and name not in given else unit
        try:
            values = found.values[name] = _converted(raw, unit, column, wanted.other_forms(column))
        except InputError as error:
            raise InputError(f"{table.origin}, column {header}: {error}") from None
        note = f"converted {header} from {unit} to {column.unit}"
        if values is not raw and note not in found.notes:
            found.notes.append(note)
        if at in cells.unread:
            faults.append(_Fault(*cells.unread[at], header))
        for wrong, fault in chain(screening.placeholders(raw, values, column), column.faults(values)):
            if wrong.any():
                row = int(wrong.argmax())
                faults.append(_Fault(row, f"{raw[row]:.10g} {fault}".replace("nan", "NaN", 1), header))
                found.rows &= ~wrong
    return faults


def _drop_or_refuse(found: Found, fault: _Fault, cells: Cells, drop: bool) -> None:
    good, count = found.rows, len(found.rows)
    line = "" if cells.lines is None else f" (line {cells.lines[fault.row]})"
    first, bad = f"row {fault.row + 1}{line}, column {fault.column}: {fault.what}", count - int(good.sum())
    if bad == count:
        raise InputError(f"{found.origin}, {first}; no row is usable")
    if not drop:
        which = "this row" if bad == 1 else f"the {bad:,} bad rows"
        raise InputError(f"{found.origin}, {first}; drop_bad_rows=True (--drop-bad-rows) drops {which}")
    found.rows = np.ones(count, dtype=bool)
    found.keep(good)
    found.notes.append(f"dropped {bad:,} of {count:,} rows; the first was {first}")


def _remarked(table: RawTable, header: str, column: Column) -> str:
    """The unit that a sentence above the table gives a column, as in "Sbolo: 1e-5 erg/cm^2."."""
    if column.unit in ("", ANY_UNIT):
        return ""
    sentence = rf"(?:^|[#.;])\s*{re.escape(header)}(?: ?:| is in| in) ([^;,\n]{{1,40}}?)(?=\.\s|;|[.,\s]*$)"
    remarks = re.findall(sentence, table.preamble, re.MULTILINE | re.IGNORECASE)
    return next((unit for unit in remarks if suits(unit, column) and not _AMOUNT.match(unit)), "")


def _declared(column: Column, in_file: str, in_header: str) -> str:
    unit = " ".join((in_header if is_blank(in_file) else in_file).split())
    if not column.is_logarithm and unit.startswith("[") and unit.endswith("]"):
        return unit[1:-1]  # Brackets that a person typed. CDS's, for a logarithm, arrive as dex(...).
    return unit


def _converted(raw: Floats, unit: str, column: Column, other_forms: str) -> Floats:
    """The values in the column's unit. Refuses a column that is as a whole something else."""
    remedy = f'give its unit with units={{"{column.name}": UNIT}} (--unit {column.name}=UNIT){other_forms}'
    try:
        scale, offset = conversion(unit, column)
    except InputError as error:
        raise InputError(f"{error}; if that is not what it is in, {remedy}") from None
    with np.errstate(over="ignore"):
        values = raw if (scale, offset) == (1, 0) else raw * scale + offset
    if wrong := screening.mismatch(raw, values, column, unit):
        raise InputError(f"{raw[wrong.row]:g} in row {wrong.row + 1} {wrong.fault}" + f"; {remedy}" * wrong.unit)
    return values
