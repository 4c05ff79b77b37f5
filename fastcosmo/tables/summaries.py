"""Any result's summary as a table, for a notebook."""

from collections.abc import Iterator, Mapping
from typing import Any

from . import cells
from .cells import Cell
from .table import Table

_MOST_VALUES = 12


def summary_html(result: Any) -> str | None:
    """The numbers of `result.summary()` under the first line that it prints. None lets a notebook print it instead."""
    if not hasattr(result, "summary"):
        return None
    summary = result.summary()
    notes = summary.get("notes", ())
    shown = {key: value for key, value in summary.items() if key not in ("notes", "simulated")}
    title = repr(result).partition("\n")[0]
    return Table([cells.text("Quantity"), cells.text("Value")], list(_rows(shown, "")), title, notes).html()


def _rows(summary: Mapping[str, Any], prefix: str) -> Iterator[list[Cell]]:
    """A row for each entry. One that holds other tables is opened up."""
    for key, value in summary.items():
        if isinstance(value, list | tuple) and any(isinstance(each, Mapping) for each in value):
            value = dict(enumerate(value[:_MOST_VALUES], 1)) | ({"…": "…"} if len(value) > _MOST_VALUES else {})
        if isinstance(value, Mapping) and any(isinstance(each, Mapping | list) for each in value.values()):
            yield from _rows(value, "" if key == "parameters" else f"{prefix}{key}: ")
        elif shown := _plain(value):
            yield [cells.text(f"{prefix}{key}"), cells.text(shown)]


def _plain(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} = {_plain(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        more = ["…"] if len(value) > _MOST_VALUES else []
        return f"[{', '.join([*map(_plain, value[:_MOST_VALUES]), *more])}]" if value else ""
    if isinstance(value, float):
        return cells.number(value, ".5g").plain
    return "" if value is None else str(value)
