"""Values that are legal but cannot be what their column means: placeholders, and other quantities.

Files and arrays get these same checks. `raw` values are as given, and `values` are in the column's own unit.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..checks import Floats
from ..errors import InputError
from .columns import Column, Mask
from .units import is_logarithmic

_NINES = np.array([float(f"{'9' * whole}.{'9' * part}") for whole in range(1, 10) for part in range(5)])
SMALLEST_DEX = 1e-4  # A logarithm, or its error, that is typically above 0 and below this is a linear flux.
WAY_OUT = "; if the values are right, pass screen=False"


class Mismatch(NamedTuple):
    """A `row` that is typical of a column which is as a whole something else. Another `unit` may be all it needs."""

    row: int
    fault: str
    unit: bool = False


def nines(raw: Floats, least: float) -> Mask:
    """Which values are made of nines, as −999 and 99.99 are, from `least` upwards in size."""
    size = np.abs(raw)
    found = size >= least
    if found.any():
        found[found] = np.isin(size[found], _NINES)
    return found


def mismatch(raw: Floats, values: Floats, column: Column, unit: str = "") -> Mismatch | None:
    """Judge a column by its median."""
    if not column.expected and not column.is_logarithm:
        return None
    rows = np.flatnonzero(np.isfinite(raw) & (raw != 0) & ~nines(raw, 9))
    if not len(rows):
        return None
    middle = (len(rows) - 1) // 2
    typical = np.partition(raw[rows], middle)[middle]
    row = int(np.argmax(raw == typical))
    if column.is_logarithm and typical > 0:
        must_be_negative = column.expected and column.expected.typical[1] < 0 and not is_logarithmic(unit)
        if typical < SMALLEST_DEX or must_be_negative:
            kind = "a linear flux or a luminosity" if typical > 1 else "linear"
            return Mismatch(row, f"is {kind}, where a logarithm belongs; give log10 of the flux, with errors in dex")
    if column.expected and not column.expected.typical[0] < values[row] < column.expected.typical[1]:
        return Mismatch(row, f"is not {column.expected.meaning} in {unit or column.unit}", unit=True)
    return None


def placeholders(raw: Floats, values: Floats, column: Column) -> Iterator[tuple[Mask, str]]:
    """The values that stand for a missing one, and what to say of them."""
    yield nines(raw, column.sentinel), "marks a missing value"
    finite = np.isfinite(values)
    if column.expected:
        low, high = column.expected.possible
        meaning = f"the logarithm of {column.expected.meaning}" if column.is_logarithm else column.expected.meaning
        cause = "it is linear, or a placeholder" if column.is_logarithm else "it is in another unit, or a placeholder"
        yield finite & (values > high), f"is not {meaning}: {cause}"
        yield finite & (values < low), "marks a missing value"
    elif column.unit == "mag" and column.low < 0 and 2 * np.sum(values > 10) > len(values):
        yield finite & (values <= 1), "marks a missing value"  # A magnitude of 0, −1 or −9 among apparent ones.


def screen(column: Column, values: Floats) -> None:
    """Refuse an array that a file would be refused for."""
    if found := mismatch(values, values, column):
        raise refusal(column.name, values, found.row, found.fault)
    for wrong, fault in placeholders(values, values, column):
        if wrong.any():
            raise refusal(column.name, values, int(wrong.argmax()), fault)


def refusal(name: str, values: Floats, row: int, fault: str) -> InputError:
    return InputError(f"{name}[{row}] = {values[row]:.10g} {fault}{WAY_OUT}")
