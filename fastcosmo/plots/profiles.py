"""Δχ² curves, contours and Feldman–Cousins belts."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from ..inference.belt import Belt
from ..inference.contours import Contours
from ..inference.intervals import percent, wilks
from ..inference.posterior import ONE_SIGMA
from ..inference.profile import Profile
from .corner import SHADES
from .style import BLUE, GREEN, GREY, ORANGE, PURPLE, label, mark_simulated, new_figure, styled

DELTA_CHI2 = r"$\Delta\chi^2$"


def draw_profile(axes: Axes, profile: Profile, color: str, title: str, top: float, ls: str = "-") -> None:
    """The curve up to Δχ² = `top`, with the ends of its 68% interval and any grid points whose fits failed."""
    curve, interval = profile.curve, profile.interval()
    values = np.linspace(*curve.span(1.05 * top), 600)
    above, below = (np.inf if np.isinf(end) else abs(end - profile.best) for end in (interval.upper, interval.lower))
    quoted = f"{profile.best:.{interval.places}f}^{{+{above:.{interval.places}f}}}_{{-{below:.{interval.places}f}}}"
    text = f"{title}${quoted}$".replace("inf}", r"\infty}") + ("" if interval.valid else ", NOT VALID")
    axes.plot(values, curve(values), color=color, ls=ls, label=text)
    ends = [end for piece in interval.pieces for end in piece if values[0] < end < values[-1]]
    axes.vlines(ends, 0, 1, color=color, lw=1, ls=":")
    failed = ~profile.converged & (profile.delta_chi2 < top)
    if failed.any():
        axes.plot(profile.grid[failed], profile.delta_chi2[failed], "x", color=ORANGE, ms=4, label="did not converge")


def frame_profile(axes: Axes, name: str, top: float) -> None:
    """Label the axes, and mark Δχ² = 1."""
    axes.axhline(1, color=GREY, lw=0.8, ls="--")
    axes.set(xlabel=label(name), ylabel=DELTA_CHI2, ylim=(0, top))


@styled
def delta_chi2(profile: Profile, top: float = 6.0) -> Figure:
    """A profile's curve up to Δχ² = `top`, and its 68% interval."""
    figure = new_figure()
    axes = figure.subplots()
    draw_profile(axes, profile, BLUE, f"{label(profile.name).partition(' [')[0]} = ", top)
    frame_profile(axes, profile.name, top)
    axes.legend(loc="upper center", fontsize=12)
    mark_simulated(figure, profile.provenance.simulated)
    return figure


@styled
def contours(result: Contours, levels: Sequence[float] = (ONE_SIGMA, 0.95, 0.99)) -> Figure:
    """The confidence regions of two scanned parameters."""
    figure = new_figure(5.2, 4.6)
    axes = figure.subplots()
    for rank, cl in reversed(list(enumerate(sorted(levels)))):
        region = Path.make_compound_path(*(Path(each, closed=True) for each in result.contour(cl)))
        text = f"{percent(cl)}, {DELTA_CHI2} = {result.level(cl):.2f}"
        axes.add_patch(PathPatch(region, facecolor=SHADES[min(rank, 2)], edgecolor=BLUE, lw=0.5, label=text))
    axes.plot(*result.best, "+", color=ORANGE, ms=9, mew=1.5, clip_on=False, label="best fit")
    axes.set(xlabel=label(result.names[0]), ylabel=label(result.names[1]))
    figure.legend(loc="outside lower center", ncols=2, reverse=True, title=None if result.valid else "NOT VALID")
    mark_simulated(figure, result.provenance.simulated)
    return figure


@styled
def belt(result: Belt, levels: Sequence[float] | None = None) -> Figure:
    """The critical Δχ² against the parameter, beside Wilks' constant and the real data's curve.

    `levels` defaults to 68% and, with enough mocks, 95%.
    """
    levels = [ONE_SIGMA, *[0.95] * result.resolves(0.95)] if levels is None else levels
    figure = new_figure(5.8, 4.6)
    axes = figure.subplots()
    values = np.linspace(result.grid[0], result.grid[-1], 600)
    axes.plot(values, result.profile.curve(values), color="black", label="the data")
    axes.plot([], [], color=GREY, lw=0.8, ls="--", label="Wilks' critical values")
    top = 0.0
    for rank, cl in enumerate(levels):
        color, critical, interval = (BLUE, ORANGE, GREEN, PURPLE)[rank % 4], result.critical(cl), result.interval(cl)
        ends = np.array([end for piece in interval.pieces for end in piece if values[0] < end < values[-1]])
        text = repr(interval).partition(";")[0].replace("-", "−") + ("" if interval.valid else ", NOT VALID")
        axes.plot(result.grid, critical, ".-", color=color, ms=3, lw=1, label=f"from mocks, {text}")
        axes.axhline(wilks(cl), color=color, lw=0.8, ls="--")
        axes.vlines(ends, 0, np.interp(ends, result.grid, critical), color=color, lw=1, ls=":")
        top = max(top, critical.max(), wilks(cl))
    axes.set(xlabel=label(result.name), ylabel=DELTA_CHI2, xlim=(values[0], values[-1]), ylim=(0, 1.4 * top))
    figure.legend(loc="outside lower center", ncols=2)
    mark_simulated(figure, result.provenance.simulated)
    return figure
