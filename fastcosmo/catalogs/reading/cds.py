"""Fixed-width tables in the CDS format, described by a ReadMe or, as journals publish them, by themselves."""

import math
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path
from typing import Any

from ...errors import InputError
from .grid import Row, read_rows
from .raw_table import Cells, RawTable, parsing
from .text import Text

_DESCRIPTION = re.compile(r"^Byte-by-byte Description of file:(.*)$", re.IGNORECASE | re.MULTILINE)
# astropy misses a marker that follows the * of a note, or limits with a space in them.
_NULL = re.compile(r"\*?\s*(?:[\[\]][^?]*[\[\]])?\s*\*?\?(?:=(\S*))?")
_ORDER = re.compile(r"(?<=[\d.])[-+]=?$")  # After a marker, it says that the column is sorted.
_RULE = re.compile(r"-{7,}\s*|={7,}\s*")


def describes_itself(text: Text) -> bool:
    return bool(_DESCRIPTION.search(text.start))


def readme_beside(path: Path) -> Text | None:
    """The ReadMe in the same folder, if it describes this file."""
    for name in "ReadMe", "ReadMe.txt":
        if (candidate := path.with_name(name)).is_file() and _sections(readme := Text(candidate), path):
            return readme
    return None


def cds_table(text: Text, readme: Text, limit: int) -> RawTable:
    """astropy reads the description. The rows are cut here, since it passes over lines that are short or shifted."""
    from astropy.io import ascii

    sections = _sections(readme, text.path) or list(_DESCRIPTION.finditer(readme.start))
    if len(sections) != 1:
        raise InputError(f"{readme.path} has no single byte-by-byte description of {text.path.name}")
    with parsing(readme.path, "a CDS description"):
        header = ascii.Cds().header
        header.get_cols(readme.start[sections[0].start() :].splitlines())
    columns = header.cols
    if not columns:
        raise InputError(f"{readme.path} describes no columns")
    skip = 0
    if readme is text:
        skip = max((at + 1 for at, line in enumerate(islice(text.lines(), 5000)) if _RULE.fullmatch(line)), default=0)

    def load(numeric: Collection[int], labels: Collection[int]) -> Cells:
        rows = _rows(text, skip, columns, numeric, labels)
        return read_rows(str(text.path), rows, len(columns), len(columns), limit, numeric, labels)

    return RawTable(str(text.path), header.names, [str(column.unit or "") for column in columns], load, skip)


def _sections(readme: Text, path: Path) -> list[re.Match[str]]:
    name = path.name.removesuffix(".gz")
    sections = _DESCRIPTION.finditer(readme.start)
    return [each for each in sections if any(fnmatch(name, file) for file in each[1].replace(",", " ").split())]


def _rows(
    text: Text, skip: int, columns: list[Any], numeric: Collection[int], labels: Collection[int]
) -> Iterator[Row]:
    longest = max(column.end for column in columns)
    markers = [_null_marker(column) for column in columns]
    needed = [each for each, marker in zip(columns, markers, strict=True) if marker is None and each.raw_type[0] != "A"]
    shortest = max((column.start + 1 for column in needed), default=1)
    edges = {edge for at in numeric for edge in (columns[at].start - 1, columns[at].end) if edge >= 0}
    gaps = sorted(edge for edge in edges if not any(column.start <= edge < column.end for column in columns))
    nulls = [(at, marker, _value(marker)) for at in (*numeric, *labels) if (marker := markers[at])]
    row = 0
    for number, line in enumerate(islice(text.lines(), skip, None), skip + 1):
        if not (line := line.rstrip()) or line[0] == "#":
            continue
        row += 1
        where = f"{text.path}, row {row} (line {number})"
        if not shortest <= len(line) <= longest:
            size = "longer" if len(line) > longest else "shorter"
            raise InputError(f"{where}: the row is {size} than described, with {len(line)} characters for {longest}")
        if stray := [gap for gap in gaps if line[gap : gap + 1].strip()]:
            raise InputError(f"{where}: the row is shifted: byte {stray[0] + 1} is between columns, but is not blank")
        cells = [line[column.start : column.end] for column in columns]
        for at, marker, value in nulls:
            if cells[at].strip() == marker or _value(cells[at]) == value:
                cells[at] = ""
        yield number, cells


def _null_marker(column: Any) -> str | None:
    """What the description says stands for a missing value: empty for a blank, and None if none may be missing."""
    marker = getattr(column, "null", None)
    if marker is None and (found := _NULL.match(column.description)):
        marker = found[1] or ""
    return marker and _ORDER.sub("", marker)


def _value(cell: str) -> float:
    """A marker is compared as a number, since ?=0 is printed as 0.00. NaN equals nothing."""
    try:
        return float(cell.lower().replace("d", "e"))
    except ValueError:
        return math.nan
