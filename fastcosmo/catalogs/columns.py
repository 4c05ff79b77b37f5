"""What a catalogue says about each of its columns: its range, its unit, and the names that files give it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..checks import Floats

Mask = NDArray[np.bool_]

# Besides a real unit, or log10(...) of one, a column may have one of these.
TEXT = "text"
UNCHECKED = "unchecked"  # Its cells need not even be numbers.
ANY_UNIT = "any"


class Expected(NamedTuple):
    """Where real values lie, in the column's unit.

    A column whose median is outside `typical` is another quantity, and a value outside `possible` is a placeholder.
    """

    meaning: str
    typical: tuple[float, float]
    possible: tuple[float, float] = (-math.inf, math.inf)


@checks.keywords()
@dataclass(frozen=True)
class Column:
    """One column. Its values lie strictly between `low` and `high`, or at `low` too if it is `closed`.

    `spellings` are groups of headers, written as `reading.names.key` reduces them. The first group that a table has
    is used, and two of one group are ambiguous. A column that is the `error_of` another is first spelled after that
    one, and may be its error on one `side`. From `sentinel` upwards, a number made of nines marks a missing value.
    Columns with the same `choice` are forms of one quantity, of which a table needs one. Only a candle's `response`
    may be an upper limit. Of a cell of text, `label_fault` says what is wrong, if anything.
    """

    name: str
    spellings: tuple[str, ...] = ()
    unit: str = ""
    low: float = 0.0
    high: float = math.inf
    closed: bool = False
    error_of: str = ""
    side: str = ""
    optional: bool = False
    sentinel: float = 99.0
    expected: Expected | None = None
    choice: str = ""
    response: bool = False
    label_fault: Callable[[str], str] | None = None

    @property
    def is_logarithm(self) -> bool:
        """Whether the values are base-10 logarithms or, for the error of one, dex."""
        return self.unit.startswith("log10(")

    def faults(self, values: Floats) -> Iterator[tuple[Mask, str]]:
        """For each way in which a value can be wrong, the values that are, and what to say of them."""
        yield ~np.isfinite(values), "is not finite"
        if self.low == 0:
            yield values < 0, "is negative"
            if not self.closed:
                yield values == 0, "must be above zero"
        else:
            yield values <= self.low, f"must be above {self.low:g}"
        yield values >= self.high, f"must be below {self.high:g}"
