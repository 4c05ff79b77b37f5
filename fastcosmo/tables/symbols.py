"""How each parameter is written, in tables, in figures and for GetDist."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..parameter import SHARED
from .escapes import GREEK, in_math

_SPEED = "km s$^{-1}$"


@dataclass(frozen=True)
class Symbol:
    """A `formula` without its dollar signs, a `unit` with them, and any `text` of the user's that qualifies it."""

    formula: str = ""
    unit: str = ""
    text: str = ""

    def label(self, escape: Callable[[str], str], with_unit: bool = True) -> str:
        """As running text, in which `escape` makes the user's part safe."""
        if not self.formula:
            return escape(self.text)
        qualifier = f" ({escape(self.text)})" if self.text else ""
        unit = f" [{self.unit}]" if self.unit and with_unit else ""
        return f"${self.formula}${qualifier}{unit}"

    @property
    def math(self) -> str:
        """As one formula, with no unit."""
        if self.formula and self.text:
            return rf"{self.formula}\,({in_math(self.text)})"
        return self.formula or in_math(self.text)


_SYMBOLS = {
    **{name: Symbol(each.symbol, each.unit) for name, each in SHARED.items()},
    "z_switch": Symbol(r"z_\dagger"),
    "sigma_pec": Symbol(r"\sigma_\mathrm{pec}", _SPEED),
    "gamma_z": Symbol(r"\gamma_z"),
    "curvature": Symbol("q"),
    "limit": Symbol(r"y_\mathrm{lim}"),
    "limit_width": Symbol(r"\sigma_\mathrm{lim}"),
    "chi2_min": Symbol(r"\chi^2_\mathrm{min}"),
    "aic": Symbol(r"\mathrm{AIC}"),
    "bic": Symbol(r"\mathrm{BIC}"),
    "log_evidence": Symbol(r"\ln Z"),
    "delta_chi2": Symbol(r"\Delta\chi^2"),
    "p_value": Symbol("p"),
    "log_bayes_factor": Symbol(r"\ln B"),
}
# What follows one of these is the name of the user's column or group.
_FAMILIES = {"gamma_": r"\gamma", "offset_": r"\Delta\beta"}
# In a fit of several sets, a parameter's name ends in the label of its own.
_OF_A_SET = re.compile(r"(.+)_((?:quasars|bursts|HII_galaxies|candles|supernovae)(?:_[0-9]+)?)")
# A Latin or Greek letter, and any subscript: A, w1, z_t, Omega_de0.
_LETTER = re.compile(f"([A-Za-z]|{'|'.join([*GREEK, *GREEK.values()])})(?:_?([0-9]+)|_([A-Za-z][A-Za-z0-9]*))?")


def symbol(name: str) -> Symbol:
    """A user's name that is more than a letter and a subscript stays text."""
    if name in _SYMBOLS:
        return _SYMBOLS[name]
    if re.fullmatch("v[1-9][0-9]*", name):
        return Symbol(f"v_{{{name[1:]}}}", _SPEED)
    if (parts := _OF_A_SET.fullmatch(name)) and (own := symbol(parts[1])).formula:
        return replace(own, text=f"{own.text}, {parts[2].replace('_', ' ')}".removeprefix(", "))
    for prefix, formula in _FAMILIES.items():
        if name.startswith(prefix):
            return Symbol(formula, text=name.removeprefix(prefix))
    if parts := _LETTER.fullmatch(name):
        return Symbol(_subscripted(GREEK.get(parts[1], parts[1]), parts[2] or parts[3]))
    return Symbol(text=name)


def _subscripted(letter: str, subscript: str | None) -> str:
    formula = letter if len(letter) == 1 else "\\" + letter
    if subscript is None:
        return formula
    return f"{formula}_{subscript}" if len(subscript) == 1 else rf"{formula}_\mathrm{{{subscript}}}"
