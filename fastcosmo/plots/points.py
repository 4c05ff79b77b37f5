"""Clouds of quasars, with their means in bins."""

import numpy as np
from matplotlib.axes import Axes

from ..checks import Floats
from .style import BLUE

_MOST = 20_000


def cloud(axes: Axes, x: Floats, y: Floats, errors: Floats | None = None, name: str = "", colour: str = BLUE) -> None:
    """Faint points. Of very many, an even selection is drawn, and the legend says so."""
    stride = -(-len(x) // _MOST) or 1
    name += f" (1 in {stride} drawn)" if name and stride > 1 else ""
    if errors is not None:
        low, high = (y - errors)[::stride], (y + errors)[::stride]
        axes.vlines(x[::stride], low, high, color=colour, alpha=0.08, linewidth=0.5, rasterized=True)
    if len(x):
        axes.plot(x[::stride], y[::stride], ".", ms=2.5, mew=0, color=colour, alpha=0.55, rasterized=True, label=name)


def binned(axes: Axes, x: Floats, y: Floats, errors: Floats, edges: Floats) -> None:
    """The weighted means of y in bins of x that hold at least three points."""
    places, weights = np.digitize(x, edges[1:-1]), errors**-2.0
    kept = np.bincount(places) >= 3
    total, sum_x, sum_y = (np.bincount(places, weights * each)[kept] for each in (1, x, y))
    axes.errorbar(sum_x / total, sum_y / total, total**-0.5, fmt="o", color="black", ms=3.5, lw=1, label="binned means")


def redshift_edges(z: Floats) -> Floats:
    """Sixteen bins, even in ln(1+z)."""
    return np.expm1(np.linspace(np.log1p(z.min()), np.log1p(z.max()), 17))
