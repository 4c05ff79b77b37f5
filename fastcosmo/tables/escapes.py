"""Users' text, written so that LaTeX prints it and does not obey it."""

import re
import unicodedata

_IN_TEXT = {char: "\\" + char for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    # At the start of a row, these would be read as options of the line break before it.
    "[": "{[}",
    "*": "{*}",
}
# Only what LaTeX and Matplotlib's mathtext both know.
_IN_MATH = {char: "{\\" + char + "}" for char in "#$%_{} "} | {
    "\\": r"\backslash{}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "&": r"\ and\ ",
    "'": r"{\prime}",
    '"': r"{\prime\prime}",
    "`": r"{\prime}",
}
# pdfLaTeX stops at these characters, which are common in the names of models and cuts.
_SIGNS = {"−": "-", "≤": r"\leq", "≥": r"\geq", "≈": r"\approx", "≠": r"\neq", "∞": r"\infty", "☉": r"\odot"}
_SIGNS |= {char: f"_{digit}" for digit, char in enumerate("₀₁₂₃₄₅₆₇₈₉")}
_SIGNS |= {char: f"^{digit}" for digit, char in zip("0456789-", "⁰⁴⁵⁶⁷⁸⁹⁻", strict=True)}
_SIGNS |= {
    char: "\\" + (str.capitalize if char.isupper() else str.lower)(unicodedata.name(char).split()[-1])
    for char in "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΥΦΨΩ"
} | {"λ": r"\lambda", "Λ": r"\Lambda"}  # Unicode spells it "lamda".


def in_text(text: str) -> str:
    """For LaTeX's text mode, on one line."""
    escaped = (f"${_SIGNS[char]}$" if char in _SIGNS else _IN_TEXT.get(char, char) for char in one_line(text))
    return re.sub("-(?=-)", "-{}", "".join(escaped))


def in_math(text: str) -> str:
    """Upright within a formula, for GetDist, which takes every label as one."""
    escaped = (f"{{{_SIGNS[char]}}}" if char in _SIGNS else _IN_MATH.get(char, char) for char in one_line(text))
    return rf"\mathrm{{{''.join(escaped)}}}"


def one_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())
