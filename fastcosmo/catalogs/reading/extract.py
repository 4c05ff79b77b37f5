"""From a table to checked columns in the package's units."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple, TypedDict

import numpy as np

from ... import checks
from ...checks import Floats
from ...errors import InputError
from ...files import PathLike
from .. import screening
from ..columns import ANY_UNIT, TEXT, UNCHECKED, Column, Mask
from ..units import UnitError, conversion, is_relative
from . import declared_units
from .formats import open_table
from .kinds import AnyOf
from .names import Wanted
from .numbers import UPPER
from .other_columns import other_columns, other_positions
from .raw_table import Cells, RawTable
from .upper_limits import flag_columns, take_flags

_LONGEST_LABEL = 200


class Options(TypedDict, total=False):
    """The keywords of every catalogue's `read`."""

    columns: Mapping[str, str] | None
    """The header to take a column from, as in {"z": "zspec"}. "col3" is the third column.

    For candles, "upper_limit" names a column that flags upper limits, or is "none".
    """
    units: Mapping[str, Any] | None
    """The unit of a column, as in {"distance": "kpc"}, in place of any that the file declares."""
    drop_bad_rows: bool
    """Drop the rows that have a missing or impossible value, and count them in `notes`."""
    sheet: str | None
    """Which sheet, FITS extension or VOTable table to read, if several fit."""
    readme: PathLike | None
    """The CDS ReadMe that describes the file, if it is not beside it."""
    independent: bool
    """The rows are independent of each other and of other catalogues, however alike they look."""


@dataclass
class Found:
    """The `values` of the columns that were found, under these `headers`, for the `rows` of the table that are kept.

    `extra` has the other columns if they were asked for, and `kind` the kind of table if there was a choice.
    The user has `named` the headers of some columns, and `unused` are the headers that no column took. `units` are
    those that were declared. If there is a response, `values` has its "upper_limit" too.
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
    unused: Sequence[str] = ()
    units: dict[str, str] = field(default_factory=dict)

    def note(self, text: str) -> None:
        """Note something once, though both sides of an error may ask."""
        if text not in self.notes:
            self.notes.append(text)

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
    independent: bool = False,
) -> Found:
    """Read the wanted columns from a file or a table, or refuse with the row, the column and the cause.

    Given the columns of several kinds of table, by kind, it reads those of the kind that the headers suit.
    `independent` is for the catalogue, and changes nothing here.
    """
    for name, value in ("extra", extra), ("drop_bad_rows", drop_bad_rows):
        checks.flag(name, value)
    flags = None
    if isinstance(columns, Mapping) and "upper_limit" in columns:
        columns = dict(columns)
        flags = str(columns.pop("upper_limit"))
    if isinstance(wanted_columns, Mapping):
        wanted: Wanted = AnyOf(wanted_columns, columns, units)
    else:
        wanted = Wanted(wanted_columns, columns, layouts)
    with ExitStack() as stack:
        table = open_table(source, wanted, limit, sheet, readme, stack)
        kind = ""
        if isinstance(wanted, AnyOf):
            kind, wanted = wanted.chosen(table.headers, table.origin)
        given = wanted.by_column("units", units)
        places = wanted.resolve(table.headers, table.origin)
        used = {at for at, _ in places.values()}
        numeric = {places[each.name][0] for each in wanted.columns if each.name in places and each.unit != TEXT}
        others = other_positions(table, used) if extra else []
        quantities = {places[each.name][0]: each for each in wanted.measured(places) if not each.error_of}
        flagging = flag_columns(table, quantities, used, flags)
        cells = table.load(numeric, used.union(*flagging.values(), () if table.column else others) - numeric)
        count = len(cells.values.get(min(numeric), ()))
        if not count:
            raise InputError(f"{table.origin} has no rows of data")
        notes = table.notes + cells.notes
        for of, meanings in flagging.items():
            for at, meaning in meanings.items():
                if take_flags(table, cells, at, meaning, of):
                    notes.append(f"{table.headers[at]} is taken to say where {table.headers[of]} is only a limit")
        kept = other_columns(table, cells, others, count)

    if unused := sorted(given.keys() & wanted.passed_over(places)):
        raise InputError(
            f"{table.origin}: units has {unused[0]!r}, but the columns that are read are {', '.join(places)}"
        )
    headers = {name: " ".join(table.headers[at].split()) for name, (at, _) in places.items()}
    found = Found(
        table.origin,
        values={},
        headers=headers,
        rows=np.ones(count, dtype=bool),
        notes=notes,
        preamble=table.preamble,
        extra=kept,
        kind=kind,
        named=tuple(wanted.named),
        unused=[header for at, header in enumerate(table.headers) if at not in used],
    )
    faults = _take_limits(found, wanted, cells, places)
    blank = _blank_errors(found, wanted, cells, places)
    faults += _take_numbers(found, wanted, table, cells, places, given)
    for column in (each for each in wanted.columns if each.unit == TEXT):
        labels = cells.values[places[column.name][0]] if column.name in places else [""] * count
        names = [" ".join(str(each).split())[:_LONGEST_LABEL] or f"row {at + 1}" for at, each in enumerate(labels)]
        found.values[column.name] = np.array(names, dtype=object)
        for row, fault in enumerate(map(column.label_fault, labels) if column.label_fault else ()):
            if fault:
                faults.append(_Fault(row, f"{labels[row]!r} {fault}", headers[column.name]))
                found.rows[row] = False
    if faults:
        _drop_or_refuse(found, min(faults, key=lambda each: each.row), cells, drop_bad_rows)
    for error, rows in blank.items():
        _lend_errors(found, error, rows[found.rows])
    return found


def _take_limits(found: Found, wanted: Wanted, cells: Cells, places: Mapping[str, tuple[int, str]]) -> list[_Fault]:
    """Flag the response's upper limits. Any other limit is a fault of its row."""
    faults = []
    for column in wanted.measured(places):
        limits = cells.limits.get(places[column.name][0], {})
        modelled = [row for row, side in limits.items() if side == UPPER and column.response]
        if refused := sorted(limits.keys() - modelled):
            side = "an upper" if limits[refused[0]] == UPPER else "a lower"
            what = f"the value is {side} limit, and only upper limits on a candle's response are modelled"
            faults.append(_Fault(refused[0], what, found.headers[column.name]))
            found.rows[refused] = False
        if column.response:
            flags = found.values["upper_limit"] = np.zeros(len(found.rows), dtype=bool)
            flags[modelled] = True
    return faults


def _blank_errors(
    found: Found, wanted: Wanted, cells: Cells, places: Mapping[str, tuple[int, str]]
) -> dict[Column, Mask]:
    """The upper limits that have no error, for each of the response's errors. Those cells become 0, and so no fault."""
    responses = {column.name for column in wanted.columns if column.response}
    errors = {
        each: cells.values[places[each.name][0]] for each in wanted.measured(places) if each.error_of in responses
    }
    blank = {
        error: found.values["upper_limit"] & (~(raw >= 0) | screening.nines(raw, error.sentinel))
        for error, raw in errors.items()
    }
    for error, rows in blank.items():
        errors[error][rows] = 0
    return blank


def _lend_errors(found: Found, error: Column, rows: Mask) -> None:
    """A non-detection is a noisy measurement too, so these rows get the rms of the detections' errors, in dex."""
    detected = ~found.values["upper_limit"]
    if not (rows.any() and detected.any()):
        return
    is_linear = not error.is_logarithm and error.unit != ANY_UNIT
    scale = found.values[error.error_of] if is_linear else np.ones(len(rows))
    errors = found.values[error.name]
    rms = np.sqrt(np.mean((errors / scale)[detected] ** 2))
    found.values[error.name] = np.where(rows, rms * scale, errors)
    found.note(f"upper limits with no error are given the detections' rms error of {found.headers[error.error_of]}")


def _take_numbers(
    found: Found,
    wanted: Wanted,
    table: RawTable,
    cells: Cells,
    places: Mapping[str, tuple[int, str]],
    given: Mapping[str, str],
) -> list[_Fault]:
    """Put the numeric columns into `found`, in their own units, and clear its `rows` where one has a fault."""
    faults = []
    for column in (each for each in wanted.columns if each.name in places and each.unit != TEXT):
        name = column.name
        at, in_header = places[column.name]
        header = found.headers[name]
        raw = cells.values[at]
        if column.unit == UNCHECKED:
            found.values[name] = raw
            continue
        try:
            unit = given[name] if name in given else _unit(found, column, raw, table.units[at], in_header)
            is_share = is_relative(unit, column)
            values = raw * found.values[column.error_of] / 100 if is_share else _converted(raw, unit, column)
        except InputError as error:
            whole = name.removesuffix(f"_{column.side}")
            remedy = f'; give its unit with units={{"{whole}": UNIT}} (--unit {whole}=UNIT){wanted.other_forms(column)}'
            advice = remedy if isinstance(error, UnitError) else ""
            raise InputError(f"{table.origin}, column {header}: {error}{advice}") from None
        found.values[name] = values
        found.units[name] = unit
        if at in cells.unread and np.isnan(raw[cells.unread[at][0]]):
            faults.append(_Fault(*cells.unread[at], header))
        for wrong, fault in chain(screening.placeholders(raw, values, column), column.faults(values)):
            if wrong.any():
                row = int(wrong.argmax())
                faults.append(_Fault(row, f"{raw[row]:.10g} {fault}".replace("nan", "NaN", 1), header))
                found.rows &= ~wrong
    return faults


def _drop_or_refuse(found: Found, fault: _Fault, cells: Cells, drop: bool) -> None:
    good = found.rows
    count = len(found.rows)
    line = "" if cells.lines is None else f" (line {cells.lines[fault.row]})"
    first = f"row {fault.row + 1}{line}, column {fault.column}: {fault.what}"
    bad = count - int(good.sum())
    if bad == count:
        raise InputError(f"{found.origin}, {first}; no row is usable")
    if not drop:
        which = "this row" if bad == 1 else f"the {bad:,} bad rows"
        raise InputError(f"{found.origin}, {first}; drop_bad_rows=True (--drop-bad-rows) drops {which}")
    found.rows = np.ones(count, dtype=bool)
    found.keep(good)
    found.notes.append(f"dropped {bad:,} of {count:,} rows; the first was {first}")


def _unit(found: Found, column: Column, raw: Floats, in_file: str, in_header: str) -> str:
    """The unit that the table gives a column, wherever it does. An error with none has that of its quantity."""
    header = found.headers[column.name]
    unit = declared_units.declared(column, in_file, in_header)
    if not unit and (unit := declared_units.remarked(column, header, found.preamble)):
        found.note(f"{header} is taken to be in {unit}, as the text above the table says")
    declared_units.refuse_doubtful(column, header, unit, raw)
    return unit or found.units.get(column.error_of, "")


def _converted(raw: Floats, unit: str, column: Column) -> Floats:
    """The values in the column's unit. Refuses a column that is as a whole something else."""
    scale, offset = conversion(unit, column)
    with np.errstate(over="ignore"):
        values = raw if (scale, offset) == (1, 0) else raw * scale + offset
    if wrong := screening.mismatch(raw, values, column, unit):
        raise (UnitError if wrong.unit else InputError)(f"{raw[wrong.row]:g} in row {wrong.row + 1} {wrong.fault}")
    return values
