"""How each parameter is written, in tables, in figures and for GetDist."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ..parameter import SHARED
from .escapes import in_math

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
    "q0": Symbol("q_0"),
    "j0": Symbol("j_0"),
    "a2": Symbol("a_2"),
    "a3": Symbol("a_3"),
    "z_switch": Symbol(r"z_\dagger"),
    "sigma_pec": Symbol(r"\sigma_\mathrm{pec}", _SPEED),
    "gamma": Symbol(r"\gamma"),
    "beta": Symbol(r"\beta"),
    "delta": Symbol(r"\delta"),
    "beta_z": Symbol(r"\beta_z"),
    "gamma_z": Symbol(r"\gamma_z"),
    "delta_z": Symbol(r"\delta_z"),
    "delta_x": Symbol(r"\delta_x"),
    "curvature": Symbol("q"),
    "nu": Symbol(r"\nu"),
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


def symbol(name: str) -> Symbol:
    """A name that is not one of ours is the user's, and stays text."""
    if name in _SYMBOLS:
        return _SYMBOLS[name]
    if re.fullmatch("v[0-9]+", name):
        return Symbol(f"v_{{{name[1:]}}}", _SPEED)
    for prefix, formula in _FAMILIES.items():
        if name.startswith(prefix):
            return Symbol(formula, text=name.removeprefix(prefix))
    return Symbol(text=name)
