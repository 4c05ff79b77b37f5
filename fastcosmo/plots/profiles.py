"""Δχ² curves, contours and Feldman–Cousins belts."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from ..checks import Floats
from ..errors import InputError
from ..inference.belt import Belt
from ..inference.contours import Contours
from ..inference.intervals import wilks
from ..inference.posterior import ONE_SIGMA, Posterior
from ..inference.profile import Profile
from ..tables.cells import percent
from .canvas import mark_simulated, panel, root
from .densities import (
    MOST_FILLED,
    draw_regions,
    edge_width,
    limits,
    region_keys,
    shade,
    tail_keys,
    usual_levels,
    without_tails,
)
from .legends import key, key_below
from .marks import Marks, Values, checked_marks, draw_marks, mark_keys, marked
from .style import DELTA_CHI2, GREY, ORANGE, label, look, named, plain, styled

Regions = Contours | Posterior


def quoted(profile: Profile) -> str:
    """The best fit with its 68% interval, as it prints."""
    best, above, below = profile.quote().replace("−", "-").replace("inf", r"\infty").split()
    return f"${best}^{{{above}}}_{{{below}}}$"


def draw_profile(axes: Axes, profile: Profile, title: str, top: float, rank: int) -> None:
    """The curve up to Δχ² = `top`, with the ends of its 68% interval and any grid points whose fits failed."""
    curve = profile.curve
    line = look(rank)
    values = np.linspace(*curve.span(1.05 * top), 600)
    axes.plot(values, curve(values), label=f"{title}: {quoted(profile)}", **line)
    ends = [end for piece in profile.interval().pieces for end in piece if values[0] < end < values[-1]]
    axes.vlines(ends, 0, 1, color=line["color"], lw=0.8, ls=":")
    failed = ~profile.converged & (profile.delta_chi2 < top)
    if failed.any():
        axes.plot(profile.grid[failed], profile.delta_chi2[failed], "x", color=ORANGE, ms=4, label="did not converge")


def frame_profile(axes: Axes, name: str, top: float) -> None:
    """Label the axes, and mark Δχ² = 1."""
    axes.axhline(1, color=GREY, lw=0.6, ls="--")
    axes.set(xlabel=label(name), ylabel=DELTA_CHI2, ylim=(0, top))


@styled
def delta_chi2(
    profile: Profile | Sequence[Profile] | Mapping[str, Profile],
    top: float = 6.0,
    *,
    labels: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A profile's curve up to Δχ² = `top`, and its 68% interval. A list or a dict of profiles is overlaid."""
    results = named(profile, Profile, labels)
    name, *others = dict.fromkeys(each.name for _, each in results)
    if others:
        raise InputError(f"profiles of {name} and of {others[0]} cannot share an axis")
    axes = panel(ax)
    for rank, (title, each) in enumerate(results):
        draw_profile(axes, each, title if len(results) > 1 else f"{label(name, False)} {title}".strip(), top, rank)
    frame_profile(axes, name, top)
    mark_simulated(axes, *(each for _, each in results))
    key(axes, "upper center", clear=([], []) if len(results) == 1 else None)
    return root(axes)


@styled
def contours(
    result: Regions | Sequence[Regions] | Mapping[str, Regions],
    levels: Sequence[float] | None = None,
    *,
    names: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
    marks: Marks | None = None,
    truth: Values | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The regions of two parameters: a profile's confidence regions, or a posterior's credible ones.

    A list or a dict of either is overlaid. `names` is the pair to show, by default the one that was scanned.
    `levels` defaults to 68, 95 and 99%, or the first two in an overlay. `marks` and `truth` are as in `corner`.
    """
    results = named(result, (Contours, Posterior), labels)
    regions = [each for _, each in results]
    count = len(results)
    pair = _pair(regions, names)
    places = checked_marks(regions, pair, marks, truth)
    levels = sorted(usual_levels(count) if levels is None else levels)
    is_crowded = count > MOST_FILLED and ax is None
    axes = panel(ax, 3.7 if is_crowded else 3.1)
    corners = []
    for rank, each in enumerate(regions):
        if isinstance(each, Contours):
            corners += list(_draw_contours(axes, each, pair, levels, rank, count))
            continue
        draw_regions(axes, each, pair, levels, rank, count)
        corners += zip(*(limits([each], name) for name in pair), strict=True)
    draw_marks(axes, places, *pair)
    ranges = {}
    for name, ends in zip(pair, np.transpose(corners), strict=True):
        held = np.append(ends, marked(places, name))
        ranges[name] = held.min() - 0.04 * np.ptp(held), held.max() + 0.04 * np.ptp(held)
    axes.set(xlabel=label(pair[0]), ylabel=label(pair[1]), xlim=ranges[pair[0]], ylim=ranges[pair[1]])
    mark_simulated(axes, *regions)
    tails = tail_keys([each for each in regions if isinstance(each, Posterior)], ranges)
    keys = [*region_keys(results, levels), *mark_keys(places, has_lines=False), *tails]
    if is_crowded:
        key_below(root(axes), keys)
    else:
        key(axes, "upper center", keys)
    return root(axes)


def _pair(results: Sequence[Regions], names: Sequence[str] | None) -> tuple[str, ...]:
    pair = min((each.names for each in results), key=len) if names is None else tuple(names)
    if len(pair) != 2 or pair[0] == pair[1] or isinstance(names, str):
        raise InputError(f"contours show two parameters; choose them with names=, not {', '.join(pair)}")
    for each in results:
        if not set(pair) <= set(each.names):
            raise InputError(f"a result has {', '.join(each.names)}, and so no contours of {' and '.join(pair)}")
    return pair


def _draw_contours(
    axes: Axes, result: Contours, pair: Sequence[str], levels: Sequence[float], rank: int, count: int
) -> Floats:
    """Draw the regions and the best fit, and return the lower and the upper corner of what the axes must hold."""
    order = [result.names.index(name) for name in pair]
    line = look(rank)
    best = np.array(result.best)[order]
    boxes = {}
    for depth, cl in reversed(list(enumerate(levels))):
        edges = [each[:, order] for each in result.contour(cl)]
        region = Path.make_compound_path(*(Path(each, closed=True) for each in edges))
        edge = {"edgecolor": line["color"], "ls": line["linestyle"], "lw": edge_width(depth, count)}
        axes.add_patch(PathPatch(region, facecolor=shade(depth, rank, count), **edge))
        boxes[cl] = np.quantile(np.vstack([best, *edges]), [0, 1], axis=0)
    axes.plot(*best, "+", color="black" if count == 1 else line["color"], ms=6, mew=1)
    return without_tails(boxes[levels[-1]], boxes[min((cl for cl in levels if cl >= 0.95), default=levels[-1])])


@styled
def belt(result: Belt, levels: Sequence[float] | None = None, *, ax: Axes | None = None) -> Figure:
    """The critical Δχ² against the parameter, beside Wilks' constant and the real data's curve.

    `levels` defaults to 68% and, with enough mocks, 95%.
    """
    if levels is None:
        levels = [ONE_SIGMA, 0.95] if result.resolves(0.95) else [ONE_SIGMA]
    axes = panel(ax, 3.0)
    top = 0.0
    allowed = ~result.excluded
    for rank, cl in enumerate(levels):
        color = look(rank)["color"]
        critical = result.critical(cl)
        interval = result.interval(cl)
        ends = np.array([end for piece in interval.pieces for end in piece if result.grid[0] < end < result.grid[-1]])
        span = f"[{interval.lower:z.{interval.places}f}, {interval.upper:z.{interval.places}f}]".replace("-", "−")
        text = f"mocks, {percent(round(cl, 3))}: {span}" + ("" if interval.valid else ", NOT VALID")
        axes.plot(result.grid, critical, "o-", color=color, ms=1.5, lw=0.9, label=plain(text))
        axes.axhline(wilks(cl), color=color, lw=0.6, ls="--")
        axes.vlines(ends, 0, np.interp(ends, result.grid[allowed], critical[allowed]), color=color, lw=0.8, ls=":")
        top = max(top, 1.15 * critical[allowed].max(), 1.15 * wilks(cl))
    values = np.linspace(result.grid[0], result.grid[-1], 600)
    curve = result.profile.curve(values)
    axes.plot(values, np.where(curve <= top, curve, np.nan), color="black", label="the data")
    axes.plot([], [], color=GREY, lw=0.6, ls="--", label="Wilks")
    axes.set(xlabel=label(result.name), ylabel=DELTA_CHI2, xlim=values[[0, -1]], ylim=(0, top))
    mark_simulated(axes, result)
    key(axes, "upper center")
    return root(axes)
