"""The look that all figures share."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

P = ParamSpec("P")

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, PURPLE, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#666666"

_STYLE: dict[Any, Any] = {
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "font.size": 12,
    "axes.titlesize": 12,
    "legend.fontsize": 10.5,
    "legend.frameon": False,
    "text.usetex": False,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "xtick.top": True,
    "ytick.right": True,
    "xtick.minor.visible": True,
    "ytick.minor.visible": True,
}

_SYMBOLS = {
    "H0": r"$H_0$ [km s$^{-1}$ Mpc$^{-1}$]",
    "Omega_m0": r"$\Omega_\mathrm{m}$",
    "Omega_k0": r"$\Omega_k$",
    "w0": "$w_0$",
    "wa": "$w_a$",
    "sigma_pec": r"$\sigma_\mathrm{pec}$ [km s$^{-1}$]",
    "gamma": r"$\gamma$",
    "beta": r"$\beta$",
    "delta": r"$\delta$",
    "beta_z": r"$\beta_z$",
    "gamma_z": r"$\gamma_z$",
    "curvature": "$q$",
    "nu": r"$\nu$",
}


def styled(draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Make a figure in the package's style, and restore Matplotlib's settings afterwards."""

    @functools.wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Figure:
        with matplotlib.rc_context(_STYLE):
            figure = draw(*args, **kwargs)
            figure.draw_without_rendering()  # Ticks are made late, and must be made in this style too.
            return figure

    return wrapper


def new_figure(width: float = 5.5, height: float = 4.0) -> Figure:
    """A figure, sized in inches, that pyplot knows nothing of."""
    figure = Figure(figsize=(width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def plain(text: str) -> str:
    """A user's text, made safe from being read as mathematics."""
    return text.replace("$", r"\$")


def label(name: str) -> str:
    """The axis label of a parameter."""
    return _SYMBOLS.get(name, plain(name))


def mark_simulated(figure: Figure, simulated: bool) -> None:
    """Say on the figure that its data are simulated, if they are."""
    if simulated:
        figure.suptitle("simulated data", color=ORANGE, fontweight="bold")
