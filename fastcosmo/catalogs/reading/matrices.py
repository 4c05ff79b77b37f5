"""A square matrix, from an array or from the kinds of file that covariances are published in."""

import os
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ... import checks
from ...checks import Floats
from ...errors import InputError
from ...kernels.pool import interruptibly
from . import numbers
from .formats import existing
from .raw_table import parsing
from .text import Text, open_bytes

_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*|```.*")  # A spreadsheet's #DIV/0! is a cell, and a bad one.


def read_matrix(source: Any, n: int, table: str, in_mag: bool) -> tuple[Floats, str, bool]:
    """An n × n matrix of our own, its origin, and whether it had to be inverted."""
    inverted = False
    if isinstance(source, str | os.PathLike):
        path = existing(source)
        with open_bytes(path) as file:
            magic = file.read(4)
        origin = str(path)
        inverted = magic == b"PK\3\4"
        if inverted:
            given = inverse_of_packed(path, n, table)
        elif magic == b"\x93NUM":
            with parsing(path, "a NumPy array"):
                given = np.load(path, mmap_mode="r")
        else:
            given = _text_matrix(Text(path), n, table, in_mag)
    else:
        origin = "the covariance"
        given = checks.floats("covariance", source).view()
    if given.shape != (n, n):
        raise _wrong_size(origin, f"has shape {given.shape}", n, table)
    matrix = checks.floats(origin, given)
    if not (finite := np.isfinite(matrix)).all():
        i, j = np.unravel_index(finite.argmin(), matrix.shape)
        raise InputError(f"{origin}, row {i + 1}, column {j + 1}: {matrix[i, j]} is not finite")
    return (matrix if matrix.flags.owndata else matrix.copy()), origin, inverted


def _wrong_size(origin: object, what: str, n: int, table: str) -> InputError:
    return InputError(f"{origin} is the wrong size: it {what}, but the {n:,} rows of {table} need {n:,} × {n:,}")


def _text_matrix(text: Text, n: int, table: str, in_mag: bool) -> Floats:
    """n² numbers in rows or in one column, perhaps after a title and after n, or n n."""
    top = [line for line in _COMMENT.sub("", text.start[: 1 << 16]).splitlines() if line.strip()][:200]
    words = (re.split(r'[\s,;"]+', line.strip()) for line in top)
    titles = next(
        (at for at, each in enumerate(words) if 2 * sum(map(numbers.is_number, each)) > sum(map(bool, each))), 0
    )
    # Commas part the numbers unless they are the only decimal mark.
    sample = "\n".join(top[titles:])
    has_runs = re.search(r"\d,\d+([eE][-+]?\d+)?,\d", sample)
    has_decimal_commas = "." not in sample and re.search(r"\d,\d", sample) and not has_runs
    separators = str.maketrans(dict.fromkeys(';"' if has_decimal_commas else ';",', " "))

    marks = {"," if has_decimal_commas else "."}
    matrix = np.empty((n, n))
    flat = matrix.reshape(-1)
    filled = 0
    size = None
    for block in text.blocks():
        block = _COMMENT.sub("", block) if "#" in block or "`" in block else block
        while titles and block.strip():
            block = block.lstrip().partition("\n")[2]
            titles -= 1
        cells = block.translate(separators).split()
        if size is None and cells:
            # No variance is a whole number of mag² above 1, so such a first number is the size.
            # In other units it may be, so the size has to stand on a line of its own.
            first = numbers.parse(cells[:1], marks)[0][0]
            top_line = sample.partition("\n")[0].translate(separators).split()
            is_shape = top_line == cells[:1] * 2 and (n != 2 or len(cells) != 4)
            apart = in_mag or is_shape or len(top_line) == 1
            size = int(first) if apart and first.is_integer() and (first > 1 or first == n) else 0
            if size not in (0, n):
                raise _wrong_size(text.path, f"is for {size:,} {'supernovae' if in_mag else 'rows'}", n, table)
            cells = cells[1 + is_shape :] if size else cells
        if filled + len(cells) > n * n:
            raise _wrong_size(text.path, f"has more than {n * n:,} numbers", n, table)
        values, fault = numbers.parse(cells, marks)
        if fault:
            i, j = divmod(filled + fault[0], n)
            raise InputError(f"{text.path}, row {i + 1}, column {j + 1}: {fault[1]}")
        flat[filled : filled + len(cells)] = values
        filled += len(cells)
    if filled < n * n:
        raise _wrong_size(text.path, f"has {filled:,} numbers", n, table)
    return matrix


def inverse_of_packed(path: Path, n: int, table: str) -> Floats:
    """The covariance from DES-Dovekie's .npz, whose `cov` is the upper triangle of the inverse, row by row."""
    size = n * (n + 1) // 2
    with parsing(path, "DES-Dovekie's packed inverse covariance"), zipfile.ZipFile(path) as archive:
        if (length := archive.getinfo("cov.npy").file_size) > 8 * size + 4096:
            raise _wrong_size(path, f"has {length:,} bytes", n, table)
        with archive.open("cov.npy") as file:
            packed = np.lib.format.read_array(file)
    if packed.shape != (size,):
        raise _wrong_size(path, f"has shape {packed.shape} for one triangle", n, table)
    inverse = np.empty((n, n))
    upper = ~np.tri(n, k=-1, dtype=bool)
    inverse[upper] = inverse.T[upper] = checks.finite(str(path), packed)
    try:
        return interruptibly(lambda: np.linalg.inv(inverse).astype(np.float64, copy=False))
    except np.linalg.LinAlgError:
        raise InputError(f"{path} holds a singular matrix") from None
