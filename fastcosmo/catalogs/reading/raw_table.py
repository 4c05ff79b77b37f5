"""What every format is reduced to."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..units import quietly


@dataclass
class Cells:
    """Some of a table's columns, keyed by position.

    A cell that holds no number is NaN, and `unread` has the row and the reason for the first such cell of a column.
    `lines` are the rows' line numbers in the file, where it has lines. `marks` are its decimal marks.
    `limits` has, for each column, the rows whose value is only an upper or a lower limit.
    """

    values: dict[int, np.ndarray] = field(default_factory=dict)
    unread: dict[int, tuple[int, str]] = field(default_factory=dict)
    limits: dict[int, dict[int, int]] = field(default_factory=dict)
    lines: NDArray[np.int64] | None = None
    marks: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


@dataclass
class RawTable:
    """A table whose headers are known. `load(numeric, text)` reads the columns at those positions.

    In a text file, the data come after `above` lines. The `preamble` is what a person wrote above the data.
    A table whose columns have types gives the `column` at a position as it is.
    """

    origin: str
    headers: list[str]
    units: list[str]
    load: Callable[[Collection[int], Collection[int]], Cells]
    above: int = 0
    notes: list[str] = field(default_factory=list)
    preamble: str = ""
    column: Callable[[int], Any] | None = None


def length(column: Any) -> int:
    """The rows in something that may be a column, found without converting it."""
    try:
        return len(column)
    except TypeError:
        return 1


def check_rows(origin: object, rows: int, limit: int) -> None:
    if rows > limit:
        raise InputError(f"{origin} has more rows than the limit of {limit:,}")


@contextmanager
def parsing(origin: object, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one line."""
    try:
        with quietly():
            yield
    except InputError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{origin} cannot be read as {kind}: {reason}") from error
