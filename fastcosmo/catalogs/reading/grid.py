"""Tables that are only rows of cells, as in text files and spreadsheets: find the header, then read what is below."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice

import numpy as np

from ...errors import InputError
from .. import units
from . import numbers
from .names import Wanted, key
from .raw_table import Cells, RawTable, check_rows

Row = tuple[int, list[str]]
"""A line number and the cells of that line."""
Rows = Callable[[], Iterator[Row]]

_HEAD = 2000  # The header must be within this many rows of the top.
_SAMPLE = 100
_BATCH = 256  # Few enough rows to stay in the cache, and to be freed before the garbage collector looks at them.
_RULE = re.compile(r"[-=:+\s]*")
_WORD = re.compile(r"\W*[^\W\d]")
_REMARKED_DATA = re.compile(r"[\d.][^#]*#")
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median):?", re.IGNORECASE)
_SHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
# CosmoMC reads these by position, and Pantheon's header ends in a name that has no column.
_COSMOMC = ["name", "zcmb", "zhel", "dz", "mb", "dmb"]


@dataclass
class _Header:
    rank: tuple[float, ...]
    rows: Rows
    above: list[Row]
    line: int
    names: list[str]
    below: list[Row]


def find_table(origin: str, splittings: Iterable[Rows], wanted: Wanted, limit: int, placed: bool = False) -> RawTable:
    """The table under the row that names the most wanted columns, in whichever of the `splittings` suits it best.

    In a spreadsheet each cell is `placed` in its column, so the length of a row means nothing.
    """
    errors = [InputError(f"{origin} holds no table")]
    candidates = [each for rows in splittings for each in _candidates(rows, wanted, placed, errors)]
    if not candidates:
        raise errors[-1]
    header = max(candidates, key=lambda each: each.rank)
    names = header.names
    declared, start = _units_row(header, wanted)

    below = (cells for line, cells in header.below if line > start and not _is_comment(cells))
    body = [_without_remark(cells, _filled(names)) for cells in below]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(names)
    if width >= len(_COSMOMC) and [key(name) for name in names[: len(_COSMOMC)]] == _COSMOMC:
        names = names[: max(map(_filled, body), default=width)]
    names = names[: max(_filled(names), width)]
    if width < len(names) or 2 * sum(_filled(cells) > len(names) for cells in body) >= len(body):
        width = len(names)  # Rows may be wider than the header only by separators at their ends.

    def load(numeric: Collection[int], text: Collection[int]) -> Cells:
        for line, cells in header.above:
            if not _is_comment(cells) and _holds_numbers(cells, width, numeric):
                raise InputError(f"{origin}, line {line}: a row of data is above the header, on line {header.line}")
        rows = dropwhile(lambda row: row[0] <= start, header.rows())
        if placed:
            return read_rows(origin, _fitted(rows, len(names)), len(names), len(names), limit, numeric, text)
        return read_rows(origin, rows, len(names), width, limit, numeric, text)

    assumed = header.names is wanted.layouts.get(len(names))
    notes = [f"there is no header, so the columns are taken as {', '.join(names)}"] if assumed else []
    preamble = "\n".join(" ".join(cells) for _, cells in header.above) if placed else ""
    return RawTable(origin, names, declared, load, start, notes, preamble)


def read_rows(
    origin: str,
    rows: Iterator[Row],
    named: int,
    width: int,
    limit: int,
    numeric: Collection[int],
    text: Collection[int],
) -> Cells:
    """Read columns from rows of `width` cells, of which those after the first `named` must be empty.

    A row may differ from the others by separators at its end, or by a comment there.
    """
    result = Cells()
    lines = []
    parts: dict[int, list[np.ndarray]] = {at: [] for at in (*numeric, *text)}
    marks: set[str] = set()
    last: list[Row] = []
    done = commented = 0
    uneven: InputError | None = None
    ends_filled = True
    while batch := list(islice(rows, _BATCH)):
        kept: list[Row] = []
        for row in batch:
            line, cells = row
            if "#" in cells[0] and _is_comment(cells):
                commented += _holds_numbers(_uncommented(cells), width, numeric)
                continue
            if not len(cells) == named == width or "#" in cells[-1]:
                cells = _without_remark(cells, named)
                row = line, cells
                if len(cells) != width or _filled(cells) > named:
                    error = _wrong_length(origin, done + len(kept), row, named, width)
                    if _filled(cells) != named:
                        raise error
                    uneven = uneven or error
            kept.append(row)
        # Where a row may end in an empty cell, one separator more may be a decimal comma, which shifts the rest.
        ends_filled = ends_filled and all(cells[named - 1] for _, cells in kept)
        if uneven and not ends_filled:
            raise uneven
        if not done:
            marks = numbers.decimal_marks(cells[at] for _, cells in kept[:_SAMPLE] for at in numeric)
        for at in numeric:
            values, fault, limits = numbers.parse_limits([cells[at] for _, cells in kept], marks)
            parts[at].append(values)
            result.limits.setdefault(at, {}).update({done + index: side for index, side in limits.items()})
            if fault:
                result.unread.setdefault(at, (done + fault[0], fault[1]))
        for at in text:
            parts[at].append(np.array([cells[at].strip() for _, cells in kept], dtype=object))
        lines.append(np.array([line for line, _ in kept], dtype=np.int64))
        done += len(kept)
        last = (last + kept[-5:])[-5:]
        check_rows(origin, done, limit)
    for line, cells in last:
        if _SUMMARY.fullmatch(label := next(filter(None, map(str.strip, cells)), "")):
            raise InputError(
                f"{origin}, line {line}: the row {label!r} sums up the others; remove it, or start it with #"
            )
    if done:
        result.marks = marks
        result.values = {at: np.concatenate(parts.pop(at)) for at in list(parts)}
        result.lines = np.concatenate(lines)
    if commented:
        result.notes.append(f"skipped {commented:,} row{'s' * (commented > 1)} that a # comments out")
    return result


def _wrong_length(origin: str, index: int, row: Row, named: int, width: int) -> InputError:
    line, cells = row
    expected = width if _filled(cells) <= named < width else named
    hint = "; quote a name that holds the separator" if len(cells) > width else ""
    return InputError(
        f"{origin}, row {index + 1} (line {line}): the row is {'longer' if len(cells) > expected else 'shorter'} "
        f"than the table, which has {expected} columns to its {len(cells)}{hint}"
    )


def _candidates(rows: Rows, wanted: Wanted, placed: bool, errors: list[InputError]) -> Iterator[_Header]:
    """Each row that could be the header, ranked. Failing a row with known names, there is one without."""
    head: list[Row] = []
    data: list[int] = []
    try:
        for row in islice(rows(), _HEAD):
            if not _is_comment(row[1]) and sum(map(numbers.is_number, row[1])) >= 2:
                data.append(len(head))
            head.append(row)
            if len(data) > _SAMPLE:
                break
    except InputError as error:
        # The wrong separator can make nonsense of quotes. If it is the right one, loading fails in turn.
        errors.append(error)
    if placed:
        widest = max((len(cells) for _, cells in head), default=0)
        head = list(_fitted(head, widest))

    def candidate(index: int, names: list[str], matches: int) -> _Header:
        below = head[index + 1 :]
        plain_rows = (_without_remark(cells, _filled(names)) for _, cells in below if not _is_comment(cells))
        body = list(islice(plain_rows, _SAMPLE))
        fit = sum(_filled(cells) <= _filled(names) <= len(cells) for cells in body) / max(len(body), 1)
        line, cells = head[index] if index >= 0 else (0, [""])
        plain = not _is_comment(cells)
        rank = (matches > 1 and fit > 0.5, matches, fit, plain, -line if plain else line)
        return _Header(rank, rows, head[: max(index, 0)], line, names, below)

    for index, (_, cells) in enumerate(head):
        names = _uncommented(cells)
        if (
            sum(bool(_WORD.match(name)) for name in names) > max(1, sum(map(numbers.is_number, names)))
            and not _REMARKED_DATA.match(" ".join(cells))
            and len(found := wanted.find(names)) > 1
        ):
            yield candidate(index, names, len(found))
    if data:
        index = data[0] - 1
        cells = head[data[0]][1]
        marked = next((at for at, cell in enumerate(cells) if "#" in cell), len(cells) - 1)
        first = _without_remark(cells, marked + 1 - _is_comment(cells[marked:]))
        first = first[: _filled(first)]
        names = _uncommented(head[index][1]) if index >= 0 else []
        if not len(first) <= len(names) <= len(cells):
            names = wanted.layouts.get(len(first)) or [f"col{at + 1}" for at in range(len(first))]
        nameless = candidate(index, names, 0)
        nameless.rank = (False, 0, nameless.rank[2], sum(map(numbers.is_number, first)))
        yield nameless


def _units_row(header: _Header, wanted: Wanted) -> tuple[list[str], int]:
    """The units in a row under the header, if there is one, and the last line before the data."""
    used = wanted.numeric(header.names)
    declared = [""] * len(header.names)
    start = header.line
    for index, (line, cells) in enumerate(header.below[:3]):
        plain = [_bare(cell) for cell in _uncommented(cells)]
        worded = len(plain) == len(declared) and not any(numbers.is_number(plain[at]) for at in used)
        ruled = any(_is_rule(each) for _, each in header.below[index + 1 : index + 2])
        if used and worded and not _is_rule(plain) and (ruled or any(units.suits(plain[at], used[at]) for at in used)):
            declared = plain
            start = line
        elif _is_rule(plain):
            start = line
        elif not _is_comment(cells):
            break
    return declared, start


def _fitted(rows: Iterable[Row], width: int) -> Iterator[Row]:
    return ((line, cells[:width] + [""] * (width - len(cells))) for line, cells in rows)


def _is_comment(cells: Sequence[str]) -> bool:
    return cells[0].lstrip().startswith("#") and not _SHEET_ERROR.fullmatch(cells[0])


def _without_remark(cells: list[str], named: int) -> list[str]:
    """A row less any comment after its last column. Before that, or within a name, a # is text."""
    if len(cells) < named or not named:
        return cells
    number, mark, _ = cells[named - 1].partition("#")
    if mark and numbers.is_number(number):
        return [*cells[: named - 1], number]
    return cells[:named] if _is_comment(["".join(cells[named:])]) else cells


def _uncommented(cells: Sequence[str]) -> list[str]:
    return [cells[0].lstrip("# ").strip(), *(cell.strip() for cell in cells[1:])]


def _is_rule(cells: Sequence[str]) -> bool:
    return all(map(_RULE.fullmatch, cells))


def _bare(unit: str) -> str:
    """A unit without its parentheses. Square brackets stay, since in CDS's notation they mean a logarithm."""
    return unit[1:-1] if unit.startswith("(") and unit.endswith(")") else unit


def _filled(cells: Sequence[str]) -> int:
    """How many cells there are, up to the last that is not empty."""
    return next((at + 1 for at in reversed(range(len(cells))) if cells[at].strip()), 0)


def _holds_numbers(cells: Sequence[str], width: int, numeric: Collection[int]) -> bool:
    return len(cells) == width and all(numbers.is_number(cells[at]) for at in numeric)
