"""Users' text, written so that LaTeX prints it and does not obey it.

pdfLaTeX stops at any character that it has not been told of. So only those that are listed here reach it: any other is
taken apart by Unicode's own tables, or else printed as its number.
"""

import re
import unicodedata

# Only what LaTeX, with no package, and Matplotlib's mathtext both know.
_NAMED_SIGNS = """
    ≤ leq ⩽ leq ≦ leq ≥ geq ⩾ geq ≧ geq ≪ ll ≫ gg ≈ approx ≃ simeq ≅ cong ∼ sim ≠ neq ≡ equiv ∝ propto ∈ in ± pm ∓ mp
    × times ÷ div · cdot ⋅ cdot ∗ ast ⋆ star ★ star • bullet ∞ infty ☉ odot ⊙ odot ⊕ oplus ⊗ otimes ⊥ perp ∥ parallel
    † dagger ‡ ddagger → rightarrow ← leftarrow ↔ leftrightarrow ⇒ Rightarrow ↑ uparrow ↓ downarrow ∂ partial ∇ nabla
    ∆ Delta ∑ Sigma ∩ cap ∪ cup ⊂ subset ⟨ langle ⟩ rangle ℓ ell ℏ hbar ϵ epsilon ϑ vartheta ϕ phi ϖ varpi ς varsigma
"""
GREEK = {  # Unicode spells lambda without its b.
    char: (str.capitalize if char.isupper() else str.lower)(unicodedata.name(char).split()[-1]).replace("amd", "ambd")
    for char in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
}
_SIGNS = {char: "\\" + name for char, name in (*GREEK.items(), *re.findall(r"(\S) (\w\w+)", _NAMED_SIGNS))}
_SIGNS |= {"−": "-", "°": r"^\circ", "′": r"^\prime", "≲": r"{}^{<}_{\sim}", "≳": r"{}^{>}_{\sim}"}
_LOOKALIKES = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο⁄∕‐‑‒", "ABEZHIKMNOPTXo//---", strict=True))
# By combining character: the accent in text, and in a formula, which has to drop the last three.
_ACCENTS = {
    "\u0300": ("`", "grave"),
    "\u0301": ("'", "acute"),
    "\u0302": ("^", "hat"),
    "\u0303": ("~", "tilde"),
    "\u0304": ("=", "bar"),
    "\u0306": ("u", "breve"),
    "\u0307": (".", "dot"),
    "\u0308": ('"', "ddot"),
    "\u030a": ("r", "mathring"),
    "\u030b": ("H", "mathrm"),
    "\u030c": ("v", "mathrm"),
    "\u0327": ("c", "mathrm"),
}

_IN_TEXT = {char: f"${sign}$" for char, sign in _SIGNS.items()} | {char: char for char in "¡¿§£ÆØßæøŁłŒœı–—‘’“”"}
_IN_TEXT |= {char: "\\" + char for char in "#$%&_{}"} | {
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
    # Most journals' classes have these two.
    "≲": r"$\ifdefined\lesssim\lesssim\else{}^<_\sim\fi$",
    "≳": r"$\ifdefined\gtrsim\gtrsim\else{}^>_\sim\fi$",
}
_IN_MATH = {char: f"{{{sign}}}" for char, sign in _SIGNS.items()} | dict.fromkeys("–—", "-")
_IN_MATH |= {char: "{\\" + char + "}" for char in "#$%_{} "} | {
    "\\": r"\backslash{}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "&": r"\ and\ ",
    "'": r"{\prime}",
    '"': r"{\prime\prime}",
    "`": r"{\prime}",
}


def in_text(text: str) -> str:
    """For LaTeX's text mode, on one line."""
    return re.sub("-(?=-)", "-{}", _spelt(one_line(text), is_math=False))


def in_math(text: str) -> str:
    """Upright within a formula, for GetDist, which takes every label as one."""
    return rf"\mathrm{{{_spelt(one_line(text), is_math=True)}}}"


def in_legend(text: str) -> str:
    """For Matplotlib without LaTeX. A legend would leave out a label that begins with an underscore."""
    return (" " if text.startswith("_") else "") + one_line(text).replace("$", r"\$")


def in_spreadsheet(text: str) -> str:
    """For a cell of a CSV file, so that it is not run as a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def one_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def _spelt(text: str, is_math: bool) -> str:
    return "".join(_character(char, is_math) for char in unicodedata.normalize("NFC", text))


def _character(char: str, is_math: bool) -> str:
    char = _LOOKALIKES.get(char, char)
    known = _IN_MATH if is_math else _IN_TEXT
    if char in known or char.isascii():
        return known.get(char, char)
    kind = unicodedata.decomposition(char).partition(" ")[0]
    if kind in ("<sub>", "<super>"):
        script = f"{'_' if kind == '<sub>' else '^'}{{{_spelt(unicodedata.normalize('NFKC', char), is_math=True)}}}"
        return f"{{{{}}{script}}}" if is_math else f"${script}$"
    if (simpler := unicodedata.normalize("NFKC", char)) != char:
        return _spelt(simpler, is_math)
    parts = unicodedata.normalize("NFD", char)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent][is_math]}{{{letter}}}"
    return _spelt(f"[U+{ord(char):04X}]", is_math)
