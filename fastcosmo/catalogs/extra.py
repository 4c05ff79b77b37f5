"""The columns that a catalogue carries without using them itself."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..checks import Floats
from ..errors import InputError
from .decoding import decoded_cells
from .screening import nines

_PLAIN_NUMBER = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?|")


class ExtraColumns:
    """For a catalogue that has the field `extra`."""

    extra: dict[str, np.ndarray]

    def column(self, name: str) -> np.ndarray:
        """The column of `extra` of this name, or the only one that differs from it just in case or punctuation."""
        if isinstance(name, str) and name in self.extra:
            return self.extra[name]
        fits = [each for each in self.extra if isinstance(name, str) and _letters(each) == _letters(name)]
        if len(fits) != 1:
            columns = ", ".join(map(repr, fits or self.extra)) or "none"
            raise InputError(f"{name!r} is not the name of one column of extra, which has {columns}")
        return self.extra[fits[0]]

    def numbers(self, name: str) -> Floats:
        """A column of `extra` to compute with. Refuses text, a missing value, and nines beyond all the other values."""
        column = self.column(name)
        label = f"extra[{name!r}]"
        if column.dtype.kind == "U":
            odd = next((cell for cell in column.tolist() if not _PLAIN_NUMBER.fullmatch(cell)), column[0].item())
            raise InputError(f"{label} holds text, such as {odd!r}; it must hold real numbers")
        values = checks.finite(label, column)
        suspect = nines(values, 99)
        if suspect.any() and not suspect.all():
            among = (values[~suspect].min() <= values) & (values <= values[~suspect].max())
            checks.require(among, label, values, "marks a missing value; leave out its row")
        return values

    def labels(self, name: str) -> np.ndarray:
        """A column of `extra` to group by. Refuses a missing label, and two that look like one typed in two ways."""
        column = self.column(name)
        missing = column == "" if column.dtype.kind == "U" else np.isnan(column)
        if missing.any():
            raise InputError(f"extra[{name!r}][{missing.argmax()}] is missing; give it a label, or leave out its row")
        seen: dict[str, str] = {}
        for label in np.unique(column).tolist() if column.dtype.kind == "U" else ():
            typed = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
            if seen.setdefault(typed, label) != label:
                raise InputError(
                    f"extra[{name!r}] has both {seen[typed]!r} and {label!r}; spell them alike, or tell them apart"
                )
        return column

    def _extra_at(self, index: NDArray[np.intp]) -> dict[str, np.ndarray]:
        return {name: values.take(index) for name, values in self.extra.items()}


def checked_extra(given: Any, rows: int) -> dict[str, np.ndarray]:
    """Read-only copies, of numbers or of text. A missing number is NaN, and missing text is empty."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"extra is a {type(given).__name__}; give a dict of columns, keyed by their names")
    columns = {}
    for name, column in given.items():
        if not isinstance(name, str):
            raise InputError(f"extra has the key {name!r}; a column's name must be text")
        try:
            values = columns[name] = plain(column)
        except (TypeError, ValueError) as error:
            raise InputError(f"extra[{name!r}] must hold numbers or text: {error}") from None
        if values.shape != (rows,):
            raise InputError(f"extra[{name!r}] has shape {values.shape} but z has {rows:,} rows")
        values.flags.writeable = False
    return columns


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def unmasked(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """A column of any library as an array, with bytes decoded, and which of its cells are missing."""
    values = np.asarray(column, dtype=object if isinstance(column, list | tuple) else None)
    mask = column.isna() if hasattr(column, "isna") else getattr(column, "mask", False)
    missing = np.broadcast_to(np.asarray(mask, dtype=bool), values.shape)
    cells = values if values.ndim == 1 and values.dtype.kind in "SO" else ()
    if encoded := [at for at, each in enumerate(cells) if isinstance(each, bytes)]:
        values = values.astype(object)
        values[encoded] = decoded_cells(values[encoded])
    return values, missing


def plain(column: Any) -> np.ndarray:
    """An array that can be saved without pickling."""
    if type(column) is np.ndarray and (column.dtype in (np.float64, np.int64) or column.dtype.kind == "U"):
        return column.copy()  # As in every cut and mock of a catalogue.
    values, missing = unmasked(column)
    if values.dtype == object and values.ndim == 1:
        missing = missing | [each is None or (isinstance(each, float) and np.isnan(each)) for each in values]
        cells = values[~missing].tolist()
        if any(isinstance(each, np.ndarray | list | tuple | dict) for each in cells):
            raise ValueError("a cell holds several values")
        present = np.array(cells)
        values = np.zeros(len(values), present.dtype)
        values[~missing] = present
    if values.dtype.kind in "fiub":
        numbers = np.where(missing, np.nan, values) if missing.any() else values
        return numbers.astype(np.float64 if numbers.dtype.kind == "f" else numbers.dtype.newbyteorder("="))
    return np.where(missing, "", values.astype(np.str_))
