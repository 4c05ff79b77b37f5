"""Which format a file is in, and the tables that it holds."""

import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..limits import MAX_ROWS, MAX_WORKBOOK_BYTES
from . import cds
from .arrays import array_table, arrow_units, as_text, memory_table
from .grid import Row, find_table
from .names import Wanted
from .raw_table import RawTable, check_rows, parsing
from .text import Text, check_bytes, open_bytes

Choices = dict[str, Callable[[], RawTable]]
"""The tables of a file, by name, each opened on demand."""


def existing(source: Any) -> Path:
    """The path of a regular file that is within the limit of size."""
    path = Path(os.path.expanduser(source))
    if not os.path.isfile(path):
        fault = "it is not a regular file" if os.path.exists(path) else "there is no such file"
        raise InputError(f"cannot read {path}: {fault}")
    check_bytes(path, path.stat().st_size)
    return path


def open_table(source: Any, wanted: Wanted, limit: int, sheet: str | None, readme: Any, stack: ExitStack) -> RawTable:
    """The table in `source`. The format is told from the content, not the name. `stack` closes what stays open."""
    if not isinstance(source, str | os.PathLike):
        return memory_table(source, limit)
    path = existing(source)
    with open_bytes(path) as file:
        magic = file.read(8)
    if magic.startswith(b"SIMPLE  "):
        choices = _fits(path, limit, stack)
    elif magic.startswith(b"PK\3\4"):
        choices = _workbook(path, wanted, limit, stack)
    elif magic.startswith(b"PAR1"):
        choices = {"1": partial(_parquet, path, limit, stack)}
    elif magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or encrypted Excel workbook; save it as .xlsx or .csv")
    elif (text := Text(path, MAX_ROWS)).start.lstrip().startswith("<") and "<VOTABLE" in text.start:
        choices = _votable(path, limit)
    elif text.start.startswith("# %ECSV"):
        choices = {"1": partial(_ecsv, text, limit)}
    else:
        choices = {"1": partial(_text, text, wanted, limit, readme)}
    return _choose(path, choices, wanted, sheet)


def _choose(path: Path, choices: Choices, wanted: Wanted, sheet: str | None) -> RawTable:
    names = ", ".join(map(repr, choices))
    if sheet is not None:
        if str(sheet) not in choices:
            raise InputError(f"{path} has no sheet or table {sheet!r}; it has {names}")
        return choices[str(sheet)]()
    tables = {}
    errors = [InputError(f"{path} holds no table")]
    for name, opener in choices.items():
        try:
            tables[name] = opener()
        except InputError as error:
            errors.append(error)
    complete = [name for name, table in tables.items() if wanted.is_complete(table.headers)]
    if len(complete) > 1:
        raise InputError(
            f"{path} has several such tables, {', '.join(map(repr, complete))}; choose with sheet= (--sheet)"
        )
    if not tables:
        raise errors[-1]
    return tables[complete[0]] if complete else max(tables.values(), key=lambda table: len(wanted.find(table.headers)))


def _text(text: Text, wanted: Wanted, limit: int, readme: Any) -> RawTable:
    if readme is not None:
        table = cds.cds_table(text, Text(existing(readme)), limit)
    elif cds.describes_itself(text):
        table = cds.cds_table(text, text, limit)
    else:
        table = find_table(str(text.path), text.splittings(), wanted, limit)
        table.preamble = "\n".join(islice(text.lines(), table.above))
        if not wanted.is_complete(table.headers) and (beside := cds.readme_beside(text.path)):
            table = cds.cds_table(text, beside, limit)
    return table


def _ecsv(text: Text, limit: int) -> RawTable:
    from astropy.io import ascii

    with parsing(text.path, "ECSV"):
        table = ascii.read(list(text.lines()), format="ecsv", guess=False)
    return memory_table(table, limit, str(text.path))


def _fits(path: Path, limit: int, stack: ExitStack) -> Choices:
    from astropy.io import fits
    from astropy.table import Table

    def read(hdu: Any) -> RawTable:
        with parsing(path, "FITS"):
            check_rows(path, hdu.header["NAXIS2"], limit)
            check_bytes(path, hdu.size)
            return memory_table(Table.read(hdu, unit_parse_strict="silent"), limit, str(path))

    with parsing(path, "FITS"):
        hdus = stack.enter_context(fits.open(stack.enter_context(path.open("rb"))))
        tables = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
        return _by_name([hdu.name for hdu in tables], [partial(read, hdu) for hdu in tables])


def _votable(path: Path, limit: int) -> Choices:
    from astropy.io import votable

    # astropy allocates what nrows declares, and fetches a stream that is kept elsewhere.
    with open_bytes(path) as file:
        rows = size = 0
        tail = b""
        while block := file.read(1 << 22):
            rows += block.count(b"<TR")
            size += len(block)
            declared = re.findall(rb"nrows\s*=\s*[\"'](\d{1,30})", tail + block)
            check_rows(path, max([rows, *map(int, declared)]), limit)
            check_bytes(path, size)
            if re.search(rb"STREAM\s[^<>]*href", tail + block):
                raise InputError(f"{path} only points to data that is kept elsewhere; save the table with its data")
            tail = block[-4096:]

    def read(table: Any) -> RawTable:
        with parsing(path, "a VOTable"):
            return memory_table(table.to_table(use_names_over_ids=True), limit, str(path))

    with parsing(path, "a VOTable"), path.open("rb") as file:
        tables = list(votable.parse(file, verify="ignore").iter_tables())
    return _by_name([table.name for table in tables], [partial(read, table) for table in tables])


def _parquet(path: Path, limit: int, stack: ExitStack) -> RawTable:
    from pyarrow import parquet

    with parsing(path, "Parquet"):
        file = stack.enter_context(parquet.ParquetFile(path))
        check_rows(path, file.metadata.num_rows, limit)
        schema = file.schema_arrow
        units = arrow_units(schema)

    def column(at: int) -> Any:
        with parsing(path, "Parquet"):
            return file.read([schema.names[at]]).column(0).to_pandas()

    return array_table(str(path), schema.names, units, column)


def _workbook(path: Path, wanted: Wanted, limit: int, stack: ExitStack) -> Choices:
    import openpyxl

    def rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # Some programs declare too few rows, and openpyxl would stop there.
        values = sheet.iter_rows(values_only=True)
        line = 0
        while True:
            with parsing(path, "an Excel workbook"):
                if (row := next(values, None)) is None:
                    return
            line += 1
            check_rows(path, line, MAX_ROWS)
            if any(cells := [as_text(value) for value in row]):
                yield line, cells

    def read(sheet: Any) -> RawTable:
        return find_table(f"{path}, sheet {sheet.title!r}", [partial(rows, sheet)], wanted, limit, placed=True)

    with parsing(path, "an Excel workbook"):
        with zipfile.ZipFile(path) as archive:
            check_bytes(path, sum(member.file_size for member in archive.infolist()), MAX_WORKBOOK_BYTES)
        book = openpyxl.load_workbook(stack.enter_context(path.open("rb")), read_only=True, data_only=True)
    return {sheet.title: partial(read, sheet) for sheet in book.worksheets}


def _by_name(names: list[str], openers: list[Callable[[], RawTable]]) -> Choices:
    """Tables by their names if those tell them apart, else by their numbers from 1."""
    if not all(names) or len(set(names)) < len(names):
        names = [str(at + 1) for at in range(len(names))]
    return dict(zip(names, openers, strict=True))
