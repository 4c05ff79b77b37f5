"""What the three catalogues share: validated, frozen columns that can be indexed together."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..records import Record, digest
from .limits import MAX_ROWS

Mask = NDArray[np.bool_]
Rows = ArrayLike | slice


@dataclass(frozen=True)
class Column:
    """A numeric column of a catalogue. Its values lie between `low` and `high`, and at `low` only if `closed`."""

    name: str
    low: float = 0.0
    high: float = math.inf
    closed: bool = False

    def faults(self, values: Floats) -> Iterator[tuple[Mask, str]]:
        """For each way in which a value can be wrong, the values that are, and what to say of them."""
        yield ~np.isfinite(values), "is not finite"
        if self.low == 0:
            yield values < 0, "is negative"
            if not self.closed:
                yield values == 0, "must be above zero"
        yield (values <= self.low) & (self.low < 0) | (values >= self.high), "is not a possible value"

    def checked(self, given: ArrayLike, limit: int) -> Floats:
        """A validated copy."""
        if hasattr(given, "__len__") and getattr(given, "ndim", 1) and len(given) > limit:
            raise InputError(f"{self.name} has {len(given):,} rows, above the limit of {limit:,}")
        values = checks.floats(self.name, given).copy()
        if values.ndim != 1:
            raise InputError(f"{self.name} has shape {values.shape}; it must be one-dimensional")
        if not len(values):
            raise InputError(f"{self.name} is empty; a catalogue needs at least one row")
        if not self.low < values.min() <= values.max() < self.high:
            for wrong, fault in self.faults(values):
                checks.require(~wrong, self.name, values, fault)
        return values


@dataclass(frozen=True, eq=False, repr=False)
class Catalog(Record):
    """Columns of equal length. `notes` say what reading assumed, converted or dropped."""

    _: KW_ONLY
    simulated: bool = False
    notes: tuple[str, ...] = ()

    COLUMNS: ClassVar[tuple[Column, ...]]
    LIMIT: ClassVar[int] = MAX_ROWS

    def __post_init__(self) -> None:
        first = self.COLUMNS[0].name
        for column in self.COLUMNS:
            values = vars(self)[column.name] = column.checked(getattr(self, column.name), self.LIMIT)
            if len(values) != len(self):
                raise InputError(f"{column.name} has {len(values):,} rows but {first} has {len(self):,}")
        vars(self).update(simulated=bool(self.simulated), notes=tuple(self.notes))
        super().__post_init__()

    def __len__(self) -> int:
        return len(getattr(self, self.COLUMNS[0].name))

    def __getitem__(self, rows: Rows) -> Self:
        """The rows that a mask, an array of indices or a slice selects."""
        return type(self)(**self._select(self._indices(rows)), simulated=self.simulated, notes=self.notes)

    __iter__: ClassVar[None] = None  # Or Python would iterate by indexing until it met an InputError.

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the numbers, in hexadecimal."""
        arrays = (each for each in self.__getstate__().values() if isinstance(each, np.ndarray))
        return digest(*(each for each in arrays if each.dtype == np.float64))

    def __repr__(self) -> str:
        column = self.COLUMNS[0].name
        values = getattr(self, column)
        title = f"{type(self).__name__}{' (simulated)' if self.simulated else ''}"
        return "\n  ".join([f"{title}: {len(self):,} rows, {column} {values.min():g} to {values.max():g}", *self.notes])

    def _select(self, index: NDArray[np.intp]) -> dict[str, Any]:
        return {column.name: getattr(self, column.name)[index] for column in self.COLUMNS}

    def _indices(self, rows: Rows) -> NDArray[np.intp]:
        if isinstance(rows, bool | np.bool_ | str):
            raise InputError(f"cannot select rows by {rows!r}; give a mask, an array of indices or a slice")
        try:
            index = np.atleast_1d(np.arange(len(self))[rows])  # type: ignore[index]
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(f"cannot select from {len(self):,} rows: {error}") from None
        if not index.size:
            raise InputError(f"the selection is empty: it keeps none of the {len(self):,} rows")
        return index
