"""Text files: their lines, and the ways to split those into cells."""

import csv
import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..decoding import decoded
from ..limits import MAX_BYTES, MAX_LINE
from .grid import Row, Rows
from .raw_table import check_rows

_BLOCK = 1 << 20
_MANY_BYTES = 4 * MAX_LINE  # More than any line that is allowed.
_GAP = re.compile(r"\s{2,}|\t")
_CONTENT = re.compile(rb"[\r\n](?=[ \t,;\0]*[^\s,;#\0])")  # The start of a line that is not empty or a comment.


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """The file, decompressed if its name ends in .gz."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


class Text:
    """A text file, decoded. `start` is enough of it to tell its format by."""

    def __init__(self, path: Path, max_rows: int | None = None) -> None:
        _check_size(path, max_rows)
        with open_bytes(path) as file:
            text = decoded(file.read())
        if (nul := text.find("\0")) >= 0:
            line = text.count("\n", 0, nul) + 1
            raise InputError(
                f"{path} is not text in UTF-8, Windows-1252 or UTF-16 with a mark, nor a known format: "
                f"line {line} has a NUL character"
            )
        self.path = path
        self._text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
        self.start = self._text[:_BLOCK]

    def blocks(self) -> Iterator[str]:
        """Runs of whole lines, each ended by a line feed whatever the file has."""
        text = self._text
        start = 0
        while start < len(text):
            end = text.find("\n", start + _BLOCK // 16) + 1 or len(text)
            if end - start > MAX_LINE + _BLOCK // 16:
                raise _line_too_long(self.path)
            yield text[start:end] if text[end - 1] == "\n" else text[start:end] + "\n"
            start = end

    def lines(self) -> Iterator[str]:
        for block in self.blocks():
            yield from block[:-1].split("\n")

    def splittings(self) -> list[Rows]:
        """The rows under each separator that the file may have, the most definite first."""
        ways: list[tuple[str, Callable[[str], str]]] = [(each, str) for each in "\t;,|" if each in self.start]
        # Under a header of tabs alone, the space in NGC 4258 must not make up for a cell that the rows lack.
        tabbed = [line for line in self.start.splitlines() if line.count("\t") > 1]
        if len(tabbed) < 2 or " " in tabbed[0].strip("# "):
            ways.append((" ", _spaced))
        return [partial(self._rows, *way) for way in (*ways, ("\t", _aligned))]

    def _rows(self, separator: str, tidy: Callable[[str], str]) -> Iterator[Row]:
        lines = (tidy(_harmless(each) if each[:1] in "#`" else each) + "\n" for each in self.lines())
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        last = 0
        try:
            for cells in reader:
                first = last + 1
                last = reader.line_num
                if first < last and any("\n" in cell and cell.count(separator) >= len(cells) - 1 for cell in cells):
                    raise InputError(f"{self.path}, line {first}: a quote opens here and takes in the rows below")
                if cells and (cells[0].strip() or "".join(cells).strip()):
                    yield first, cells
        except csv.Error as error:
            raise InputError(f"{self.path}, line {last + 1}: {error}") from None


def _check_size(path: Path, max_rows: int | None) -> None:
    """Refuse a file that is past a limit, before it is held in memory."""
    if path.suffix.lower() != ".gz" and path.stat().st_size <= _MANY_BYTES:
        return
    size = rows = 0
    last = b""
    with open_bytes(path) as file:
        while block := file.read(_MANY_BYTES):
            size += len(block)
            check_bytes(path, size)
            if len(block) == _MANY_BYTES and b"\n" not in block and b"\r" not in block:
                raise _line_too_long(path)
            if max_rows:
                rows += len(_CONTENT.findall(last + block))
                last = block[-1:]
                check_rows(path, rows, max_rows)


def _line_too_long(path: Path) -> InputError:
    return InputError(f"{path} has a line longer than the limit of {MAX_LINE:,} characters")


def check_bytes(path: Path, size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise InputError(f"{path} holds more than the limit of {limit / 1e9:g} GB")


def _harmless(line: str) -> str:
    """Markdown's fence is no row, and a lone quote in a comment, as in 5" aperture, must not open a cell."""
    if line.startswith("```"):
        return ""
    return line.replace('"', "") if line.startswith("#") and line.count('"') % 2 else line


def _spaced(line: str) -> str:
    """A line whose cells are parted by any white space. What is in brackets stays whole, and with a name before it."""
    line = _unmarked(line).replace("\t", " ").replace("\xa0", " ")
    if "(" in line or "[" in line:
        line = re.sub(r"(?<=[^\W\d]) ([(\[][^\"]*?[)\]])(?= |$)", lambda unit: unit[1].replace(" ", "\xa0"), line)
        line = re.sub(r"(?<![^ #])\[[^][\"]*\](?= |$)", lambda phrase: phrase[0].replace(" ", "\xa0"), line)
    return line


def _aligned(line: str) -> str:
    """A line whose cells may hold single spaces, as NGC 4258 does, and are parted by wider gaps."""
    return _GAP.sub("\t", _unmarked(line))


def _unmarked(line: str) -> str:
    """Join a comment's mark to its first word, so that it is not a cell."""
    line = line.strip()
    return "#" + line.lstrip("# \t") if line[:1] == "#" else line
