"""Values that are only limits: a sign before the number, or another column that says so."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ..columns import TEXT, Column
from ..screening import nines
from . import numbers
from .names import Wanted, key, split_unit, without_log
from .numbers import LOWER, UPPER
from .other_columns import MISSING
from .raw_table import Cells, RawTable

_SIGNS = {
    **dict.fromkeys(["<", "<=", "≤", "ul", "upper", "upper limit"], UPPER),
    **dict.fromkeys([">", ">=", "≥", "ll", "lower", "lower limit"], LOWER),
}
_YES = frozenset(["1", "true", "t", "yes", "y"])
_NO = frozenset(["0", "false", "f", "no", "n"])
_WHOLE = re.compile(r"^\+?(-?\d+)(?:[.,]0*)?(?:e[-+]?0+)?$")  # As 1.000e+00 is.
_DIGIT = re.compile(r"-?\d")
_NEITHER = MISSING | {"="}


class Meaning(NamedTuple):
    """The limit that a column's yes or no stands for. It may hold the limits' `values` instead.

    If it is not `certain` whose limits they are, any that it marks are refused.
    """

    yes: int = 0
    no: int = 0
    values: bool = False
    certain: bool = True


_FLAGS_UPPER = Meaning(yes=UPPER, values=True)
_UPPER_WORDS = r"up(per)?lim(it)?s?|censored|(non|un)det(ect(ed|ion))?"
# By what a header adds to the name of its quantity. CDS has l_X for a limit, and f_X for any flag.
_WORDS = {
    rf"ul|{_UPPER_WORDS}": _FLAGS_UPPER,
    r"ll|low?(er)?lim(it)?s?": Meaning(yes=LOWER, values=True),
    r"detect(ed|ion)|isdet|detflag": Meaning(no=UPPER),
    r"lim(it)?": Meaning(yes=UPPER),  # Numbers there are a survey's flux limits.
    r"l|f|flag|sign": Meaning(),
}


def flag_columns(
    table: RawTable, quantities: Mapping[int, Column], used: Collection[int], named: str | None
) -> dict[int, dict[int, Meaning]]:
    """For the position of each quantity, the other columns that may say where it is a limit.

    One that names no quantity is about the measured value, unless the user has `named` another, or "none".
    """
    headers = table.headers
    others = {at: key(split_unit(header)[0]) for at, header in enumerate(headers) if at not in used}
    response = next((of for of, column in quantities.items() if column.response), None)
    measured = next(of for of, column in quantities.items() if column.name != "z") if response is None else response
    found = {of: _about(headers, of, others, of == measured and named is None) for of in quantities}
    if response is not None and named is None:
        for at, name in others.items():
            says_limits = re.search(_UPPER_WORDS, name) or re.search(r"(?<![a-z])ul(?![a-z])", headers[at].lower())
            if says_limits and not any(_about(headers, of, {at: name}, of == response) for of in range(len(headers))):
                found[response][at] = Meaning(yes=UPPER, values=True, certain=False)
    elif named not in (None, "none"):
        wanted = Wanted([Column("upper_limit", unit=TEXT)], {"upper_limit": str(named)})
        at = wanted.resolve(headers, table.origin)["upper_limit"][0]
        if response is None or at in used:
            raise InputError(f"{table.origin}: upper_limit is for a column of flags beside the response of candles")
        found[response] = {at: _FLAGS_UPPER}
    return {
        of: {at: each for at, each in meanings.items() if _may_flag(table, at, each)} for of, meanings in found.items()
    }


def _may_flag(table: RawTable, at: int, meaning: Meaning) -> bool:
    """A column of numbers holds no signs, and is spared being turned into text."""
    return bool(meaning.yes or meaning.no or not table.column or np.asarray(table.column(at)).dtype.kind not in "fiub")


def _about(headers: Sequence[str], of: int, others: Mapping[int, str], or_nameless: bool) -> dict[int, Meaning]:
    stems = "|".join(without_log(key(each)) or "-" for each in (headers[of], split_unit(headers[of])[0]))
    name = f"(log10|log|lg)?({stems})"
    found = {of - 1: Meaning()} if others.get(of - 1) == "" else {}  # Signs before a value often have no header.
    for words, meaning in _WORDS.items() if others else ():
        word = f"(is|flag)?({words})(flag)?"
        pattern = re.compile(f"{word}{name}|{name}{word}" + f"|{word}" * or_nameless)
        found |= {at: meaning for at, header in others.items() if pattern.fullmatch(header)}
    return found


def take_flags(table: RawTable, cells: Cells, at: int, meaning: Meaning, of: int) -> bool:
    """Add what the column `at` says to the limits of the column `of`, and return whether it marks any row."""
    plain = {cell: _WHOLE.sub(r"\1", cell.lower()) for cell in set(cells.values[at])}
    words = [plain[cell] for cell in cells.values[at]]
    unknown = set(words) - _SIGNS.keys() - _NEITHER - _YES - _NO
    sides = _SIGNS if unknown else _SIGNS | dict.fromkeys(_YES, meaning.yes) | dict.fromkeys(_NO, meaning.no)
    marked = {row: sides[word] for row, word in enumerate(words) if sides.get(word)}
    odd = None
    if unknown and (meaning.yes or meaning.no):
        limits = numbers.parse(words, cells.marks)[0]
        values = cells.values[of]
        are_codes = all(word.lstrip("-").isdigit() for word in unknown) and any(map(_DIGIT.fullmatch, words))
        odd = next((row for row in np.flatnonzero(np.isnan(limits) | are_codes) if words[row] in unknown), None)
        if meaning.values:  # They stand for the rows that have no value of their own.
            is_given = np.isfinite(limits) & (limits != 0) & ~nines(limits, 9)
            rows = np.flatnonzero(is_given & (np.isnan(values) | nines(values, 9) | (values == limits)))
            values[rows] = limits[rows]
            marked |= dict.fromkeys(rows.tolist(), meaning.yes)
    if not meaning.certain and (marked or odd is not None):
        raise InputError(
            f"{table.origin}, column {table.headers[at]}: it may flag upper limits on {table.headers[of]}; if it does, "
            'name it with columns={"upper_limit": HEADER} (--column upper_limit=HEADER), and else give none for HEADER'
        )
    if odd is not None:
        raise InputError(
            f"{table.origin}, row {odd + 1}, column {table.headers[at]}: {cells.values[at][odd]!r} does not say "
            f"whether {table.headers[of]} is a limit; write < for an upper limit and = for a detection, "
            "or rename the column"
        )
    cells.limits[of] = marked | cells.limits.get(of, {})
    return bool(marked)
