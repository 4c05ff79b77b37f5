"""Limits, drawn as arrows."""

from matplotlib.axes import Axes
from matplotlib.path import Path

from ..checks import Floats
from .style import GREY

_MOST = 5000
_FEW = 100  # Fewer arrows than this can be told apart, and are drawn more boldly.
# A bar at the limit, a shaft and a head, each as a stroke of the pen.
_STROKES = ([(-0.25, 0), (0.25, 0)], [(0, 0), (0, 1)], [(-0.25, 0.6), (0, 1), (0.25, 0.6)])


def arrows(axes: Axes, x: Floats, y: Floats, name: str = "", up: bool = False, colour: str = GREY) -> None:
    """Each starts at its limit, and points to the values allowed. Of very many, an even selection is drawn."""
    if not len(x):
        return
    stride = -(-len(x) // _MOST)
    bold = len(x) < _FEW
    name += f" (1 in {stride} drawn)" if name and stride > 1 else ""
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
        color=colour,
        label=name,
        rasterized=not bold,
        zorder=1.5,
    )
