"""Clouds of points, limits as arrows, and means in bins."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.path import Path

from ..checks import Floats
from .style import BLUE, GREY

MOST_UNBINNED = 60
_MOST_POINTS = 20_000
_MOST_ARROWS = 5000
# Fewer than these can be told apart, and are drawn more boldly.
_FEW_POINTS = 300
_FEW_ARROWS = 100
# A bar at the limit, a shaft and a head, each as a stroke of the pen.
_STROKES = ([(-0.25, 0), (0.25, 0)], [(0, 0), (0, 1)], [(-0.25, 0.6), (0, 1), (0.25, 0.6)])


def cloud(axes: Axes, x: Floats, y: Floats, errors: Floats | None = None, name: str = "", colour: str = BLUE) -> None:
    """Faint points. Of very many, an even selection is drawn, and the legend says so."""
    if not len(x):
        return
    stride, name = _thinned(len(x), _MOST_POINTS, name)
    bold = len(x) < _FEW_POINTS
    common: dict[str, Any] = {"color": colour, "rasterized": not bold}
    axes.plot(
        x[::stride], y[::stride], ".", ms=4 if bold else 2, mew=0, alpha=0.8 if bold else 0.5, label=name, **common
    )
    if errors is not None:
        low = (y - errors)[::stride]
        high = (y + errors)[::stride]
        axes.vlines(x[::stride], low, high, alpha=0.3 if bold else 0.06, linewidth=0.4, zorder=1, **common)


def arrows(axes: Axes, x: Floats, y: Floats, name: str = "", up: bool = False) -> None:
    """Each starts at its limit, and points to the values allowed. Of very many, an even selection is drawn."""
    if not len(x):
        return
    stride, name = _thinned(len(x), _MOST_ARROWS, name)
    bold = len(x) < _FEW_ARROWS
    strokes = (Path([(across, along if up else -along) for across, along in stroke]) for stroke in _STROKES)
    axes.plot(
        x[::stride],
        y[::stride],
        ls="none",
        marker=Path.make_compound_path(*strokes),
        fillstyle="none",
        ms=12 if bold else 8,
        mew=0.6 if bold else 0.35,
        alpha=0.9 if bold else 0.6,
        color=GREY,
        label=name,
        rasterized=not bold,
        zorder=1.5,
    )


def _thinned(count: int, most: int, name: str) -> tuple[int, str]:
    """The stride that leaves at most so many, and a name for the legend that says so."""
    stride = math.ceil(count / most)
    return stride, f"{name} (1 in {stride} drawn)" if name and stride > 1 else name


def binned(
    axes: Axes,
    x: Floats,
    y: Floats,
    errors: Floats,
    edges: Floats,
    colour: str = "black",
    shared: tuple[Floats, Floats] | None = None,
) -> None:
    """The weighted means of y in bins of x that hold at least three points.

    `shared` is U and S, if the points' covariance has Uᵀ S U beside their own `errors`.
    """
    places = np.digitize(x, edges[1:-1])
    weights = errors**-2.0
    total = np.bincount(places, weights)
    kept = (np.bincount(places) >= 3) & (total > 0.1 * weights.mean())  # Shallow upper limits weigh next to nothing.
    total = total[kept]

    def means(values: Floats) -> Floats:
        return np.bincount(places, weights * values)[kept] / total

    variances = 1 / total
    if shared is not None:
        columns = np.array([means(column) for column in shared[0]])
        variances += np.einsum("jb,jk,kb->b", columns, shared[1], columns)
    # The fit of a relation can take up all of a bin's own scatter, and rounding a little more.
    measured(axes, means(x), means(y), np.sqrt(np.maximum(variances, 0)), "binned means", colour)


def measured(
    axes: Axes, x: Floats, y: Floats, errors: Floats, name: str = "", colour: str = "black", marker: str = "o"
) -> None:
    """A few points with their errors."""
    axes.errorbar(x, y, errors, fmt=marker, color=colour, ms=2.5, lw=0.8, zorder=4, label=name)


def redshift_edges(z: Floats) -> Floats:
    """Up to sixteen bins, even in ln(1+z)."""
    return np.expm1(np.linspace(np.log1p(z.min()), np.log1p(z.max()), bin_count(len(z)) + 1))


def bin_count(points: int) -> int:
    return int(np.clip(points // 12, 3, 16))
