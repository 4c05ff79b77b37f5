"""The look that all figures share, and their words."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec

import matplotlib
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from .. import checks
from ..errors import InputError
from ..tables.cells import Cell, number
from ..tables.escapes import in_legend, in_text
from ..tables.results import labelled, typeset_model, validity_tag
from ..tables.symbols import symbol

P = ParamSpec("P")

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE = "#0072B2"
ORANGE = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
GREY = "#666666"
_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, GREY, "#E69F00", "#56B4E9", "#000000")
# Dashes alone tell the lines apart, in grey print. The palest colours have the ones with the most ink.
_DASHES = ("-", "--", "-.", ":", (0, (3, 1, 1, 1, 1, 1)), (0, (10, 2)), (0, (5, 1, 2, 1)), (0, (1, 3.5)))

REDSHIFT = "redshift $z$"
DELTA_CHI2 = r"$\Delta\chi^2$"

# For print at the figure's own size.
_STYLE: dict[Any, Any] = {
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.labelsize": 9,
    "figure.titlesize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": True,
    "legend.edgecolor": "none",
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "text.usetex": False,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "xtick.top": True,
    "ytick.right": True,
    "xtick.minor.visible": True,
    "ytick.minor.visible": True,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.minor.width": 0.4,
    "ytick.minor.width": 0.4,
}


def styled(draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Draw in the package's style and then restore Matplotlib's settings, unless the user gives an `ax` or a `fig`.

    An argument that is annotated as one of the package's classes must be of that class.
    """
    signature = inspect.signature(draw)

    @functools.wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Figure:
        for name, given in signature.bind(*args, **kwargs).arguments.items():
            _check_class(signature.parameters[name], given, draw.__name__)
        if kwargs.get("ax") is not None or kwargs.get("fig") is not None:
            return draw(*args, **kwargs)
        with matplotlib.rc_context(_STYLE):
            figure = draw(*args, **kwargs)
            figure.draw_without_rendering()  # Ticks are made late, and must be made in this style too.
            return figure

    return checks.keywords()(wrapper)


def _check_class(parameter: inspect.Parameter, given: Any, figure: str) -> None:
    wanted = parameter.annotation
    if not (isinstance(wanted, type) and wanted.__module__.startswith("fastcosmo.")):
        return
    for each in given if parameter.kind is parameter.VAR_POSITIONAL else [given]:
        if not isinstance(each, wanted):
            raise InputError(f"plots.{figure} needs {wanted.__name__} as `{parameter.name}`, not {type(each).__name__}")


def look(rank: int) -> dict[str, Any]:
    """The line of the rank-th of several results. They differ in grey print too."""
    turn, place = divmod(rank, len(_COLOURS))
    return {"color": _COLOURS[place], "linestyle": _DASHES[(place + turn) % len(_DASHES)]}


def plain(text: str) -> str:
    """Text made safe from being read as mathematics, or as LaTeX where the user has that on."""
    return in_text(text) if matplotlib.rcParams["text.usetex"] else in_legend(text)


def label(name: str, with_unit: bool = True) -> str:
    """The axis label of a parameter."""
    return symbol(name).label(plain, with_unit)


def formula(quoted: Cell) -> str:
    """A quoted number. Outside a formula, only real LaTeX wants its per cent sign escaped."""
    return quoted.latex.replace(r"\%", plain("%"))


def plain_log_ticks(axis: Axis) -> None:
    """Numbers in place of powers of ten, and none between them."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def p_value(value: float, is_limit: bool) -> str:
    return f"$p {'<' if is_limit else '='} {number(value, '#.2g').latex.strip('$')}$"


def named(results: Any, kinds: Any, labels: Sequence[str] | None = None) -> list[tuple[str, Any]]:
    """One result, a list of them or a dict of them by name, as (key, result) pairs. A lone result needs no key."""
    if isinstance(results, Mapping):
        labels = list(results) if labels is None else labels
        results = list(results.values())
    results = list(results) if isinstance(results, list | tuple) else [results]
    if not results or not all(isinstance(result, kinds) for result in results):
        given = ", ".join(type(result).__name__ for result in results) or "nothing"
        wanted = " or ".join(kind.__name__ for kind in (kinds if isinstance(kinds, tuple) else [kinds]))
        raise InputError(f"this figure takes a {wanted}, or a list of them, and was given {given}")
    titles = [""] if labels is None and len(results) == 1 else labelled(results, labels)
    return [
        (typeset_model(plain(title + validity_tag(result))), result)
        for title, result in zip(titles, results, strict=True)
    ]
