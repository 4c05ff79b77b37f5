"""Clouds of points, with their means in bins."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..checks import Floats
from .style import BLUE

MOST_UNBINNED = 60
_MOST = 20_000
_FEW = 300  # Fewer points than this can be told apart, and are drawn more boldly.


def cloud(axes: Axes, x: Floats, y: Floats, errors: Floats | None = None, name: str = "", colour: str = BLUE) -> None:
    """Faint points. Of very many, an even selection is drawn, and the legend says so."""
    if not len(x):
        return
    stride, bold = -(-len(x) // _MOST), len(x) < _FEW
    name += f" (1 in {stride} drawn)" if name and stride > 1 else ""
    common: dict[str, Any] = {"color": colour, "rasterized": not bold}
    axes.plot(
        x[::stride], y[::stride], ".", ms=4 if bold else 2, mew=0, alpha=0.8 if bold else 0.5, label=name, **common
    )
    if errors is not None:
        low, high = (y - errors)[::stride], (y + errors)[::stride]
        axes.vlines(x[::stride], low, high, alpha=0.3 if bold else 0.06, linewidth=0.4, zorder=1, **common)


def binned(axes: Axes, x: Floats, y: Floats, errors: Floats, edges: Floats, colour: str = "black") -> None:
    """The weighted means of y in bins of x that hold at least three points."""
    places, weights = np.digitize(x, edges[1:-1]), errors**-2.0
    kept = np.bincount(places) >= 3
    total, sum_x, sum_y = (np.bincount(places, weights * each)[kept] for each in (1, x, y))
    measured(axes, sum_x / total, sum_y / total, 1 / np.sqrt(total), "binned means", colour)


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
