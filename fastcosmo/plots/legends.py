"""Legends that fit, however narrow the figure and however large the user's font."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from ..tables.widths import WORD
from .canvas import Sheet, root

SMALLEST = 7.0  # points
_COMPACT = {"handlelength": 1.6, "handletextpad": 0.5, "columnspacing": 1.0, "labelspacing": 0.25, "borderpad": 0.2}
# Beyond so many lines, a key must be long enough to show each one's whole pattern of dashes.
_FEW_LINES = 4
_LONG_HANDLE = {"handlelength": 2.8}


def font_size(setting: Any) -> float:
    """In points, from one of Matplotlib's settings."""
    return FontProperties(size=matplotlib.rcParams[setting]).get_size_in_points()


def key(
    axes: Axes,
    loc: str,
    handles: Sequence[Any] | None = None,
    clear: tuple[ArrayLike, ArrayLike] | None = None,
    share: float = 1.0,
) -> None:
    """A legend within the axes, taking up to `share` of their width. Call it last, since it measures them.

    The y axis grows until the legend is clear of all that they show, or else of the points `clear`, as (x, y).
    """
    handles = axes.get_legend_handles_labels()[0] if handles is None else handles
    if not handles:
        return
    lay_out(axes)
    legend = _fitted(axes.legend, handles, 0.94 * share * axes.bbox.width, 0.4 * axes.bbox.height, loc=loc)
    legend.set_in_layout(False)

    # Heights are shares of the axes, counted from the side that is further from the legend.
    box = legend.get_window_extent().transformed(axes.transAxes.inverted())
    upper = loc.startswith("upper")
    free = max(0.4, (box.y0 if upper else 1 - box.y1) - 0.02)
    reach = 1.0
    if clear is not None:
        axes.autoscale_view()
        x, y = (axes.transData + axes.transAxes.inverted()).transform(np.column_stack(clear)).T
        reach = np.max(y if upper else 1 - y, where=(box.x0 < x) & (x < box.x1), initial=0)
    if reach > free:
        scale = axes.yaxis.get_transform()
        low, high = scale.transform(np.array(axes.get_ylim()))
        span = (high - low) * reach / free
        axes.set_ylim(*scale.inverted().transform(np.array((low, low + span) if upper else (high - span, high))))


def key_below(figure: Sheet, handles: Sequence[Any] | None = None) -> None:
    """A legend under all the panels. By default it has each of their labels once."""
    if handles is None:
        found = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
        handles = list({text: handle for pairs in found for handle, text in pairs}.values())
    _fitted(figure.legend, handles, 0.97 * figure.bbox.width, 0.25 * figure.bbox.height, loc="outside lower center")


def key_in_corner(figure: Sheet, handles: Sequence[Any], share: float) -> None:
    """A legend in the empty half of a corner plot, taking up to `share` of its width and height."""
    lay_out(figure)
    corner = figure.axes[-1].bbox.x1, figure.axes[0].bbox.y1
    anchor = tuple(figure.transSubfigure.inverted().transform(corner))
    room = share * (corner[0] - figure.axes[0].bbox.x0)
    _fitted(
        figure.legend, handles, room, room, most_columns=1, loc="upper right", bbox_to_anchor=anchor, borderaxespad=0
    )


def lay_out(part: Axes | Sheet) -> None:
    """Give the panels the sizes that they will be drawn at."""
    figure = root(part)
    if engine := figure.get_layout_engine():
        engine.execute(figure)


def wrapped(text: str, letters: int) -> str:
    """Broken into lines of about this many letters, and never inside a formula."""
    lines = [""]
    for word in WORD.findall(text):
        if lines[-1] and len(re.sub(r"\\[a-z]+|[$^_{}]", "", f"{lines[-1]} {word}")) > letters:
            lines.append(word)
        else:
            lines[-1] = f"{lines[-1]} {word}".strip()
    return "\n".join(lines)


def _fitted(
    make: Callable[..., Legend],
    handles: Sequence[Any],
    width: float,
    height: float,
    most_columns: int = 3,
    **place: Any,
) -> Legend:
    """The first legend that fits in `width` by `height` pixels, or else the lowest that is narrow enough."""
    lines = sum(isinstance(handle, Line2D) and handle.get_linestyle() != "None" for handle in handles)
    spacing = _COMPACT | _LONG_HANDLE if lines > _FEW_LINES else _COMPACT

    def attempt(size: float, columns: int, letters: int) -> Legend:
        texts = [wrapped(handle.get_label(), letters) for handle in handles]
        legend = make(handles, texts, fontsize=size, ncols=columns, **spacing, **place)
        for shown in legend.legend_handles:
            if isinstance(shown, Line2D) and shown.get_marker() == ".":  # One point of a cloud is too faint.
                shown.set(markersize=7, alpha=1)
        return legend

    narrow = {}
    for options in _choices(min(most_columns, len(handles))):
        legend = attempt(*options)
        box = legend.get_window_extent()
        if box.width <= width and box.height <= height:
            return legend
        legend.remove()
        narrow[options] = max(box.width, width), box.height
    return attempt(*min(narrow, key=narrow.__getitem__))


def _choices(most_columns: int) -> Iterator[tuple[float, int, int]]:
    """Font sizes, numbers of columns and lengths of a line, from the most wanted."""
    usual = font_size("legend.fontsize")
    sizes = [usual, *(size for size in (10.0, 8.0, SMALLEST) if size < usual)]
    for size in sizes:
        for columns in range(most_columns, 0, -1):
            yield size, columns, 1000
    for letters in 44, 32, 24, 16, 10:
        yield sizes[-1], 1, letters
