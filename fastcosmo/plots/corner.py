"""Corner plots of posteriors."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from .. import checks
from ..inference.posterior import Posterior
from ..tables.results import chosen
from ..tables.symbols import symbol
from .canvas import COLUMN, PAGE, OwnFigure, Sheet, inches, mark_simulated, panel, root, sheet
from .densities import MOST_FILLED, draw_regions, limits, marginal, region_keys, tail_keys, usual_levels
from .legends import SMALLEST, font_size, key, key_in_corner, lay_out
from .marks import Marks, checked_marks, draw_marks, mark_keys, marked
from .style import GREY, formula, label, look, named, plain, styled

_NARROW = 0.6  # inches: a panel narrower than this has room for only two ticks.


@styled
def corner(
    posterior: Posterior | Sequence[Posterior] | Mapping[str, Posterior],
    names: Sequence[str] | None = None,
    truth: Mapping[str, float] | None = None,
    labels: Mapping[str, str] | Sequence[str] | None = None,
    *,
    marks: Marks | None = None,
    fig: Sheet | None = None,
) -> Figure:
    """The marginal densities of `names` (default: all), and each pair's 68, 95 and 99% regions.

    A list of posteriors, or a dict of them by name, is overlaid, to 95%. `labels` is a list that names the
    posteriors, or a dict that maps parameters to axis labels. `marks` is "lcdm", or points by label, as in
    {"ΛCDM": "lcdm", "mine": {"w0": -0.9}}. `truth` is one more such point.
    """
    axis_labels, titles = (labels, None) if isinstance(labels, Mapping) else ({}, labels)
    results = named(posterior, Posterior, titles)
    posteriors = [result for _, result in results]
    names = chosen(names, list(dict.fromkeys(name for result in posteriors for name in result.names)))
    places = checked_marks(posteriors, names, marks, truth)
    size = len(names)
    levels = usual_levels(len(results))

    most_in_column, spacing = (4, 0.9) if len(results) <= MOST_FILLED else (2, 1.7)
    side = COLUMN if size <= most_in_column else min(PAGE, 0.5 + spacing * size)
    figure = sheet(fig, side if size > 1 else 2.7, side)
    if isinstance(figure, OwnFigure) or size > 4:
        root(figure).set_layout_engine("constrained", w_pad=0.025, h_pad=0.025)
    cells = figure.add_gridspec(size, size, wspace=0, hspace=0)
    pairs = itertools.combinations_with_replacement(range(size), 2)
    panels = {(names[j], names[i]): figure.add_subplot(cells[i, j]) for j, i in pairs}
    for rank, result in enumerate(posteriors):
        _draw(panels, result, levels, rank, len(results))

    cell = (min(inches(figure)) - 0.7) / size
    ranges = {name: limits([each for each in posteriors if name in each], name, marked(places, name)) for name in names}
    texts = {name: axis_labels.get(name, _axis_label(figure, name, cell)) for name in names}
    for (x, y), axes in panels.items():
        _frame(axes, "x", ranges[x], texts[x] if y == names[-1] else None, cell)
        draw_marks(axes, places, x, None if x == y else y)
        if x == y:
            axes.set(ylim=(0, 1.1), yticks=[])
            continue
        _frame(axes, "y", ranges[y], texts[y] if x == names[0] else None, cell)
    figure.align_labels()
    mark_simulated(figure, *posteriors)
    if len(results) == 1:
        _quote({name: panels[name, name] for name in names}, posteriors[0])

    further = [*mark_keys(places, has_lines=True), *tail_keys(posteriors, ranges)]
    if size > 1:
        key_in_corner(figure, [*region_keys(results, levels), *further], 0.96 * (size // 2) / size)
    else:
        lines = [Line2D([], [], label=title, **look(rank)) for rank, (title, _) in enumerate(results) if title]
        key(figure.axes[0], "upper left", [*lines, *further])
    return root(figure)


@styled
def marginals(
    posteriors: Posterior | Sequence[Posterior] | Mapping[str, Posterior],
    name: str,
    *,
    labels: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The marginal posterior of the parameter `name` in each result, with its estimate."""
    results = named(posteriors, Posterior, labels)
    curves = [marginal(result, name) for _, result in results]
    axes = panel(ax)
    for rank, ((title, result), curve) in enumerate(zip(results, curves, strict=True)):
        text = f"{title}: {formula(result.quotes()[name])}".removeprefix(": ")
        axes.plot(*curve, label=text, **look(rank))
    shown = [each for _, each in results]
    axes.set(xlabel=label(name), ylabel="posterior density", xlim=limits(shown, name))
    axes.set_ylim(bottom=0)
    mark_simulated(axes, *shown)
    key(axes, "upper left", [*axes.lines, *tail_keys(shown, {name: axes.get_xlim()})])
    return root(axes)


@checks.keywords()
def omega_m_posteriors(fits: Mapping[str, Posterior], *, ax: Axes | None = None) -> Figure:
    """The marginal posteriors of Ωm, under the given names."""
    return marginals(fits, "Omega_m0", ax=ax)


def _draw(
    panels: Mapping[tuple[str, str], Axes], posterior: Posterior, levels: Sequence[float], rank: int, count: int
) -> None:
    """Add a posterior to the panels of the parameters that it has."""
    for (x, y), axes in panels.items():
        if x not in posterior or y not in posterior:
            continue
        if x != y:
            draw_regions(axes, posterior, (x, y), levels, rank, count)
            continue
        values, density = marginal(posterior, x)
        heights = density / density.max()
        axes.plot(values, heights, **look(rank))
        if count == 1:
            ends = posterior.quantiles(x)
            axes.vlines(ends, 0, np.interp(ends, values, heights), color=GREY, lw=0.7, ls=":")


def _axis_label(figure: Sheet, name: str, cell: float) -> str:
    """On as many lines as a panel `cell` inches wide needs. A unit that is too long for it is left out."""
    size = _font("axes.labelsize", cell)
    known = symbol(name)
    letters = max(4, int(cell * 72 / (0.6 * size)))
    line = re.compile(rf".{{1,{letters}}}(?:$|(?<=[ _-]))|.{{{letters}}}")  # Best ended where a word ends.
    text = known.label(lambda words: "\n".join(map(plain, line.findall(words))), with_unit=False)
    text = text.replace("$ (", "$\n(", 1) if known.formula else text
    if not known.unit:
        return text
    with_slashes = re.sub(r" (\w+)\$\^\{-1\}\$", r"/\1", known.unit)
    for spelling in known.unit, with_slashes:
        trial = figure.text(0, 0, f"[{spelling}]", size=size)
        width = trial.get_window_extent().width / root(figure).dpi
        trial.remove()
        if width < 0.95 * cell:
            return f"{text}\n[{spelling}]"
    return text


def _font(setting: str, cell: float) -> float:
    """The user's size, or less in a small panel."""
    return min(font_size(setting), max(SMALLEST, 11 * cell))


def _frame(axes: Axes, which: Any, ends: tuple[float, float], text: str | None, cell: float) -> None:
    """Set one axis. Only an outer one has `text`, and numbers."""
    axis = getattr(axes, f"{which}axis")
    low, high = ends
    # Round values, but none so near an edge that its label would meet the next panel's.
    margin = max(0.06, 0.04 / cell) * (high - low)
    ticks = MaxNLocator(2 if cell < _NARROW else 4, steps=[1, 2, 3, 4, 5, 10]).tick_values(low + margin, high - margin)
    axis.set_ticks([tick for tick in ticks if low + margin <= tick <= high - margin])
    axes.set(**{f"{which}lim": ends})
    axes.minorticks_off()  # Panels this small do not need them, and they take most of the time to draw.
    axes.ticklabel_format(axis=which, useOffset=False)
    axis.set_tick_params(label1On=text is not None, labelsize=_font(f"{which}tick.labelsize", cell), length=2)
    if which == "x" and cell < 1.6:
        axis.set_tick_params(labelrotation=90)
    axis.set_label_text(text or "", fontsize=_font("axes.labelsize", cell))


def _quote(diagonal: Mapping[str, Axes], posterior: Posterior) -> None:
    """Each estimate above its density, if all of them fit at a size that can be read."""
    quotes = posterior.quotes()
    size = font_size("axes.titlesize")
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "center", "va": "bottom"}
    texts = [
        axes.annotate(formula(quotes[name]), (0.5, 1), (0, 2.5), fontsize=size, in_layout=False, **place)
        for name, axes in diagonal.items()
    ]
    first = next(iter(diagonal.values()))
    first.set_title(" ")  # It holds the place of the top one, which would otherwise widen its column.
    lay_out(first)
    size = min(size, size * 1.02 * first.bbox.width / max(text.get_window_extent().width for text in texts))
    for text in texts:
        text.set(fontsize=size, visible=size >= SMALLEST)
