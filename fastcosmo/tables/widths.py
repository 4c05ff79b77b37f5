"""How wide LaTeX will set a table, and how to keep it within a journal's column or page.

Lengths are in points, for Computer Modern at 9 points, which is as wide as any of the journals' tables.
"""

import re
from collections.abc import Sequence

# The narrowest among MNRAS, the AAS journals and Physical Review.
COLUMN = 240.0
PAGE = 504.0
_GAP = 9.3  # A \quad.
# When space is short, longer entries and headings than these go on in a second line.
_LONGEST_ENTRY = 125.0
_LONGEST_HEADING = 55.0
_SCRIPT_SCALE = 0.83
_BOLD_SCALE = 1.15
_WIDTHS = {".,:;!'ijl[]": 2.6, " ft()-Ir": 3.6, "acesz": 4.2, "0123456789gov/*": 4.65, "bdhknpquxyJS": 5.2, "mMW": 9.0}
_LETTERS = {letter: width for letters, width in _WIDTHS.items() for letter in letters}
_WIDE = 7.3  # Any other letter or sign.
_OPERATOR = 11.4
# A word, with any formula in it, spaces and all.
WORD = re.compile(r"(?:\\\$|\$[^$]*\$|\S)+")
_TOKEN = re.compile(
    r"\^\{(?P<above>[^{}]*)\}(?:_\{(?P<below>[^{}]*)\})?|\\ifdefined.*?\\fi|(?P<operator> \\pm |\\times)"
    r"|(?P<unseen>\\math[a-z]+|\\text(?:bf|tt)|[${}^_])|\\[A-Za-z]+|\\?(?P<letter>.)"
)


def width(latex: str, is_math: bool = False) -> float:
    """Of one cell. It errs on the wide side."""
    total = 0.0
    for token in _TOKEN.finditer(latex):
        is_math ^= token[0] == "$"
        if token["above"] is not None:
            total += _SCRIPT_SCALE * max(width(token[side] or "", is_math=True) for side in ("above", "below"))
        elif token["operator"]:
            total += _OPERATOR
        elif token[0] == "-" and is_math:
            total += _WIDE
        elif not token["unseen"]:
            total += _LETTERS.get(token["letter"], _WIDE)
    return total * (_BOLD_SCALE if r"\textbf" in latex else 1)


def layout(columns: Sequence[Sequence[str]]) -> tuple[float, list[float]]:
    """The room that these columns need, `COLUMN` or `PAGE`, and their widths. The first cell of each is its heading."""
    natural = [max(map(width, column)) for column in columns]
    narrow = list(map(_narrowest, columns))
    for room in COLUMN, PAGE:
        for widths in natural, narrow:
            if sum(widths) + _GAP * (len(widths) - 1) <= room:
                return room, widths
    return PAGE, narrow


def blocks(widths: Sequence[float], room: float) -> list[list[int]]:
    """The columns, in runs that fit the `room`. Each run begins with the first column, which has the labels."""
    runs = [[0]]
    for k in range(1, len(widths)):
        if len(runs[-1]) > 1 and sum(widths[j] + _GAP for j in runs[-1]) + widths[k] > room:
            runs.append([0])
        runs[-1].append(k)
    return runs


def within(latex: str, room: float, is_label: bool) -> str:
    """A cell, on as many lines as this room needs."""
    if width(latex) <= room:
        return latex
    alignment = r"\raggedright" if is_label else r"\centering"
    return rf"\parbox[t]{{{room:.1f}pt}}{{{alignment}\strut {latex}\strut}}"


def _narrowest(column: Sequence[str]) -> float:
    heading, *entries = map(width, column)
    words = [width(word) for cell in column for word in WORD.findall(cell)]
    return max(min(heading, _LONGEST_HEADING), *(min(each, _LONGEST_ENTRY) for each in entries), *words, 0.0)
