"""What all catalogues share: validated, frozen columns that can be indexed together."""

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
from . import screening, units
from .columns import Column
from .limits import MAX_ROWS
from .overlap import Footprint, refuse_repeats
from .reading.raw_table import length

Rows = ArrayLike | slice


@dataclass(frozen=True, eq=False, repr=False)
class Catalog(Record):
    """Columns of equal length. `notes` say what reading assumed, converted or dropped.

    Like a file, arrays are screened for placeholders such as −999 and for values of another quantity. `screen=False`
    takes them as they are. Simulated data is not screened, nor is a selection from a catalogue.

    Screening also refuses repeated rows, and a fit refuses two catalogues that share objects. `independent=True` says
    that these rows are independent of each other and of any other catalogue's, however alike they look.
    """

    _: KW_ONLY
    simulated: bool = False
    notes: tuple[str, ...] = ()
    screen: bool = True
    independent: bool = False

    COLUMNS: ClassVar[tuple[Column, ...]]
    LIMIT: ClassVar[int] = MAX_ROWS

    def __post_init__(self) -> None:
        first = self.COLUMNS[0].name
        for column in self.COLUMNS:
            values = vars(self)[column.name] = checked(column, getattr(self, column.name), self.LIMIT)
            if len(values) != len(self):
                raise InputError(f"{column.name} has {len(values):,} rows but {first} has {len(self):,}")
        vars(self).update(self._other_fields())
        vars(self)["notes"] = tuple(self.notes)
        for flag in "simulated", "screen", "independent":
            vars(self)[flag] = checks.flag(flag, getattr(self, flag))
        if self.screen and not self.simulated:
            self._screen()
        vars(self).update(self._matrices())
        if self.screen and not (self.simulated or self.independent):
            self._refuse_repeats()
        super().__post_init__()

    @classmethod
    def from_format_2(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Earlier formats screened for less, or not at all, and what they stored must still open."""
        return fields | {"screen": False}

    def __len__(self) -> int:
        return len(getattr(self, self.COLUMNS[0].name))

    def __getitem__(self, rows: Rows) -> Self:
        """The rows that a mask, an array of indices or a slice selects."""
        index = self._indices(rows)
        part = self._part(index)
        parent, places = self.lineage
        vars(part)["lineage"] = parent, places[index]
        return part

    __iter__: ClassVar[None] = None  # Or Python would iterate by indexing until it met an InputError.

    @cached_property
    def lineage(self) -> tuple[object, NDArray[np.intp]]:
        """A token for the catalogue that these rows were selected from, and their places in it. It is not stored."""
        return object(), np.arange(len(self))

    @property
    def footprint(self) -> Footprint:
        """What the test of overlap compares."""
        raise NotImplementedError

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

    def _other_fields(self) -> dict[str, Any]:
        """Validated copies of the fields that are not in COLUMNS, which have been checked by now."""
        return {}

    def _matrices(self) -> dict[str, Floats]:
        """Validated copies of what relates the rows to each other, made once the cheaper checks have passed."""
        return {}

    def _measurements(self) -> Iterator[tuple[Column, Floats]]:
        return ((column, getattr(self, column.name)) for column in self.COLUMNS)

    def _screen(self) -> None:
        for column, values in self._measurements():
            screening.screen(column, values)

    def _refuse_repeats(self) -> None:
        refuse_repeats(np.column_stack([values for _, values in self._measurements()]))

    def _part(self, index: NDArray[np.intp]) -> Self:
        flags = {"simulated": self.simulated, "screen": False, "independent": self.independent}
        return type(self)(**self._select(index), **flags, notes=self.notes)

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


def checked(column: Column, given: Any, limit: int) -> Floats:
    """A validated copy, in the column's unit."""
    name = column.name
    if length(given) > limit:
        raise InputError(f"{name} has {len(given):,} rows, above the limit of {limit:,}")
    values = in_own_unit(column, given).copy()
    if values.ndim != 1:
        raise InputError(f"{name} has shape {values.shape}; it must be one-dimensional")
    if not len(values):
        raise InputError(f"{name} is empty; a catalogue needs at least one row")
    if not column.low < values.min() <= values.max() < column.high:
        for wrong, fault in column.faults(values):
            checks.require(~wrong, name, values, fault)
    return values


def in_own_unit(column: Column, given: Any) -> Floats:
    """An array of any shape, converted from the unit that it carries."""
    values = checks.floats(column.name, given)
    if not (unit := units.carried(given)):
        return values
    try:
        scale, offset = units.conversion(unit, column)
    except InputError as error:
        raise InputError(f"{column.name}: {error}") from None
    return values * scale + offset
