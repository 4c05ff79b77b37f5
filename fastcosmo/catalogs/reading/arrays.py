"""Tables whose columns are already arrays: those of astropy, pandas and Arrow, record arrays and dicts."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ...errors import InputError
from ..extra import unmasked
from ..units import carried
from . import numbers
from .raw_table import Cells, RawTable, check_rows, length, parsing


def memory_table(source: Any, limit: int, origin: str = "the table") -> RawTable:
    """A table that is in memory. A unit is on its column, or in the table's own description."""
    if hasattr(source, "reset_index") and hasattr(source, "columns"):
        frame = source.reset_index(allow_duplicates=True) if any(source.index.names) else source
        headers = list(frame.columns)
        columns = [frame.iloc[:, at] for at in range(frame.shape[1])]
        by_name = source.attrs.get("units")
        described = [by_name.get(name) if isinstance(by_name, Mapping) else None for name in headers]
    elif hasattr(source, "__arrow_c_stream__") and not hasattr(source, "colnames"):
        return _arrow_table(source, limit, origin)
    else:
        names = getattr(getattr(source, "dtype", None), "names", None)
        if not names and not isinstance(source, Mapping):
            raise InputError(f"cannot read a {type(source).__name__}; give a path, or a pandas or astropy table")
        headers = list(names or source)
        columns = [source[name] for name in headers]
        # The data of a FITS extension is a record array whose `columns` have the units.
        described = getattr(getattr(source, "columns", None), "units", None) or [None] * len(headers)
    for column in columns:
        check_rows(origin, length(column), limit)
    units = [carried(column) or str(unit or "") for column, unit in zip(columns, described, strict=True)]
    return array_table(origin, [str(header).strip() for header in headers], units, columns.__getitem__)


def _arrow_table(source: Any, limit: int, origin: str) -> RawTable:
    import pyarrow

    with parsing(origin, "an Arrow table"):
        table = pyarrow.table(source)
        units = arrow_units(table.schema)
    check_rows(origin, table.num_rows, limit)
    return array_table(origin, table.column_names, units, lambda at: table.column(at).to_pandas())


def arrow_units(schema: Any) -> list[str]:
    """The units in an Arrow schema: on each field, or where astropy describes the whole table."""
    described = {}
    if header := (schema.metadata or {}).get(b"table_meta_yaml"):
        from astropy.table.meta import get_header_from_yaml

        fields = get_header_from_yaml(header.decode().splitlines())["datatype"]
        described = {field["name"]: field.get("unit", "") for field in fields}
    notes = (field.metadata or {} for field in schema)
    own = (note.get(b"unit", note.get(b"units", b"")).decode() for note in notes)
    return [described.get(name) or unit for name, unit in zip(schema.names, own, strict=True)]


def array_table(origin: str, headers: Sequence[str], units: Sequence[str], column: Callable[[int], Any]) -> RawTable:
    """A table that gives the `column` at a position on demand."""

    def masked(at: int) -> Any:
        if (mask := f"{headers[at]}.mask") not in headers:  # How astropy writes a masked column to Parquet.
            return column(at)
        values, missing = unmasked(column(at))
        return np.ma.array(values, mask=missing | np.asarray(column(headers.index(mask)), dtype=bool))

    def load(numeric: Collection[int], text: Collection[int]) -> Cells:
        cells = Cells()
        strings = {}
        for at in (*numeric, *text):
            values, missing = unmasked(masked(at))
            if values.ndim != 1 or len(values) != len(next(iter(cells.values.values()), values)):
                raise InputError(f"{origin}, column {headers[at]}: its shape is {values.shape}, not one value a row")
            if at in numeric and values.dtype.kind in "fiu":
                cells.values[at] = np.where(missing, np.nan, values.astype(np.float64))
                if missing.any():
                    cells.unread[at] = int(missing.argmax()), "the cell is empty or NaN"
            else:
                words = ["" if gone else as_text(each) for each, gone in zip(values, missing, strict=True)]
                cells.values[at] = np.array(words, dtype=object)
                if at in numeric:
                    strings[at] = words
        marks = numbers.decimal_marks(word for words in strings.values() for word in words[:100])
        for at, words in strings.items():
            cells.values[at], fault, cells.limits[at] = numbers.parse_limits(words, marks)
            if fault:
                cells.unread[at] = fault
        return cells

    return RawTable(origin, list(headers), list(units), load, column=masked)


def as_text(value: object) -> str:
    """A cell as text. A float of three decimals gains a fourth, so that its point cannot be taken for thousands."""
    text = "" if value is None else str(value).strip()
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." else text
