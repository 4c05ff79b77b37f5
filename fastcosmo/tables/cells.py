"""What a table's cells hold: text, symbols, and numbers rounded to their errors."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from .escapes import in_text
from .symbols import symbol

# Beyond this many decimal places, or zeros before the point, a power of ten is taken out.
_MOST_PLACES = 6
_MOST_ZEROS = 3
LIMIT_LEVEL = 0.95


@dataclass(frozen=True)
class Cell:
    """One entry, as LaTeX and as plain text. The LaTeX of a number is also good mathtext."""

    latex: str
    plain: str


def text(words: str) -> Cell:
    return Cell(in_text(words), words)


def joined(separator: str, parts: Sequence[Cell]) -> Cell:
    return Cell(separator.join(each.latex for each in parts), separator.join(each.plain for each in parts))


def parameter(name: str) -> Cell:
    """In plain text it keeps the name by which a result is indexed."""
    known = symbol(name)
    unit = f" [{known.unit.replace('$^{-1}$', '⁻¹')}]" if known.unit else ""
    return Cell(known.label(in_text), name + unit)


def number(value: float, form: str = ".3g") -> Cell:
    """A number in the format `form`."""
    plain = format(value, "z" + form)
    latex = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", plain).replace("inf", r"\infty")
    return Cell(f"${latex}$", plain.replace("-", "−"))


def measurement(value: float, above: float, below: float | None = None) -> Cell:
    """A value with its error, or its two errors, rounded so that the smaller has two figures."""
    errors = (above,) if below is None else (above, below)
    (centre, *rounded), power = _rounded(value, errors)
    if len(set(rounded)) == 1:
        latex = rf"{centre} \pm {rounded[0]}"
        plain = f"{centre} ± {rounded[0]}"
    else:
        latex = f"{centre}^{{+{rounded[0]}}}_{{-{rounded[1]}}}"
        plain = f"{centre} +{rounded[0]} -{rounded[1]}"
    if power:
        latex = rf"({latex})\times10^{{{power}}}"
        plain = f"({plain})e{power}"
    return Cell("$" + latex.replace("inf", r"\infty") + "$", plain.replace("-", "−").replace("inf", "∞"))


def limit(sign: str, value: float, width: float, cl: float = LIMIT_LEVEL) -> Cell:
    """A limit at the level `cl`, "<" or ">", rounded as if its error were `width`."""
    (end, _), power = _rounded(value, (width,))
    latex, plain = (rf"{end}\times10^{{{power}}}", f"{end}e{power}") if power else (end, end)
    level = text(f"({percent(cl)})")
    return Cell(rf"${{{sign}}}\,{latex}$ {level.latex}", f"{sign} {plain} {level.plain}".replace("-", "−"))


def percent(cl: float) -> str:
    return f"{100 * cl:.8g}%"


def span(lowest: float, highest: float, error: float) -> Cell:
    """A range, with its ends rounded as a value with this `error` would be."""
    return stretch(lowest, highest, max(1 - _exponent(error), 0))


def stretch(lowest: float, highest: float, places: int) -> Cell:
    return joined(" to ", [number(end, f".{places}f") for end in (lowest, highest)])


def _rounded(value: float, errors: tuple[float, ...]) -> tuple[list[str], int]:
    """The value and the errors as text, and the power of ten that multiplies them."""
    usable = [error for error in errors if 0 < error < math.inf]
    if not usable:
        return [f"{each:z.6g}" for each in (value, *errors)], 0
    # An error that is all but zero, as beside a bound, must not draw out the other's digits.
    smallest = max(min(usable), max(usable) / 100)
    places = 1 - _exponent(smallest)
    power = 0 if -_MOST_ZEROS <= places <= _MOST_PLACES else _exponent(max(abs(value), *usable))
    places += power
    return [f"{round(each / 10.0**power, places):z.{max(places, 0)}f}" for each in (value, *errors)], power


def _exponent(value: float) -> int:
    """Of the value once it is rounded to two figures, so that 0.0996 counts as 0.10."""
    return int(f"{value:.1e}".partition("e")[2])
