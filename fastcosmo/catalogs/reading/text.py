"""Text files: their lines, and the ways to split those into cells."""

import csv
import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..limits import MAX_BYTES, MAX_LINE
from .grid import Row, Rows
from .table import check_rows

_BLOCK = 1 << 20
_GAP = re.compile(r"\s{2,}|\t")
_CONTENT = re.compile(r"\n(?=[ \t,;]*[^\s,;#])")


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """The file, decompressed if its name ends in .gz."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


class Text:
    """A text file that can be read again and again, in pieces."""

    def __init__(self, path: Path) -> None:
        from bs4.dammit import UnicodeDammit

        self.path = path
        with open_bytes(path) as file:
            start = UnicodeDammit(file.read(_BLOCK), user_encodings=["utf-8", "windows-1252", "latin-1"])
        self.encoding, self.start = start.original_encoding, start.unicode_markup or ""
        if "\0" in self.start:
            raise InputError(f"{path} is not text in UTF-8, Windows-1252 or UTF-16 with a mark, nor a known format")

    def blocks(self) -> Iterator[str]:
        """Runs of whole lines, each ended by a line feed whatever the file has."""
        with open_bytes(self.path) as raw, TextIOWrapper(raw, self.encoding, errors="replace") as file:
            size = 0
            while block := file.read(_BLOCK // 16):
                rest = file.readline(MAX_LINE)
                if len(rest) == MAX_LINE:
                    raise InputError(f"{self.path} has a line longer than the limit of {MAX_LINE:,} characters")
                block = (block if size else block.removeprefix("\ufeff")) + rest
                size += len(block)
                check_bytes(self.path, size)
                yield block if block.endswith("\n") else block.rstrip("\x1a") + "\n"

    def lines(self) -> Iterator[str]:
        for block in self.blocks():
            yield from block[:-1].split("\n")

    def check_length(self, limit: int, above: int) -> None:
        """Refuse a file of too many rows below its first `above` lines, without parsing them."""
        if self.path.suffix.lower() != ".gz" and self.path.stat().st_size <= limit:
            return
        rows = -len(_CONTENT.findall("\n" + "\n".join(islice(self.lines(), above))))
        for block in self.blocks():
            rows += len(_CONTENT.findall("\n" + block))
            check_rows(self.path, rows, limit)

    def splittings(self) -> list[Rows]:
        """The rows under each separator that the file may have, the most definite first."""
        ways: list[tuple[str, Callable[[str], str]]] = [(each, str) for each in "\t;,|" if each in self.start]
        # Under a header of tabs alone, the space in NGC 4258 must not make up for a cell that the rows lack.
        tabbed = [line for line in self.start.splitlines() if line.count("\t") > 1]
        if len(tabbed) < 2 or " " in tabbed[0].strip("# "):
            ways.append((" ", _spaced))
        return [partial(self._rows, *way) for way in (*ways, ("\t", _aligned))]

    def _rows(self, separator: str, tidy: Callable[[str], str]) -> Iterator[Row]:
        # A lone quote in a comment, as in 5" aperture, must not open a cell.
        lines = (
            tidy(each.replace('"', "") if each[:1] == "#" and each.count('"') % 2 else each) + "\n"
            for each in self.lines()
        )
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        last = 0
        try:
            for cells in reader:
                first, last = last + 1, reader.line_num
                if first < last and any("\n" in cell and cell.count(separator) >= len(cells) - 1 for cell in cells):
                    raise InputError(f"{self.path}, line {first}: a quote opens here and takes in the rows below")
                if cells and (cells[0].strip() or "".join(cells).strip()):
                    yield first, cells
        except csv.Error as error:
            raise InputError(f"{self.path}, line {last + 1}: {error}") from None


def check_bytes(path: Path, size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise InputError(f"{path} holds more than the limit of {limit / 1e9:g} GB")


def _spaced(line: str) -> str:
    """A line whose cells are parted by any white space. A unit in brackets stays with the name before it."""
    line = _unmarked(line).replace("\t", " ").replace("\xa0", " ")
    if "(" in line or "[" in line:
        line = re.sub(r"(?<=[^\W\d]) ([(\[][^\"]*?[)\]])(?= |$)", lambda unit: unit[1].replace(" ", "\xa0"), line)
    return line


def _aligned(line: str) -> str:
    """A line whose cells may hold single spaces, as NGC 4258 does, and are parted by wider gaps."""
    return _GAP.sub("\t", _unmarked(line))


def _unmarked(line: str) -> str:
    """Join a comment's mark to its first word, so that it is not a cell."""
    line = line.strip()
    return "#" + line.lstrip("# \t") if line[:1] == "#" else line
