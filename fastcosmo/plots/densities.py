"""A posterior's smooth densities, from GetDist."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from ..errors import InputError
from ..inference.intervals import percent
from ..inference.posterior import Posterior
from .style import look, plain

# From the innermost region out.
_OPACITIES = (0.75, 0.35, 0.15)


@contextmanager
def densities(posterior: Posterior, names: Sequence[str]) -> Iterator[Any]:
    """The posterior as GetDist's samples, with GetDist kept quiet. Each of `names` must have a density.

    GetDist logs to the root logger, which installs a handler for good if it has none. Its own plotter is no use here:
    importing it changes Matplotlib's backend, and it draws through pyplot.
    """
    for name in names:
        if not np.ptp(posterior.column(name)):
            raise InputError(f"every sample of {name} is the same, so it has no density; leave it out of names")

    def from_elsewhere(record: logging.LogRecord) -> bool:
        return "getdist" not in record.pathname

    root, placeholder = logging.getLogger(), logging.NullHandler()
    root.addHandler(placeholder)
    root.addFilter(from_elsewhere)
    try:
        yield posterior.to_getdist()
    finally:
        root.removeFilter(from_elsewhere)
        root.removeHandler(placeholder)


def marginal(posterior: Posterior, name: str) -> Any:
    """One parameter's density: its `x`, and `P`, whose peak is 1."""
    with densities(posterior, [name]) as samples:
        return samples.get1DDensityGridData(posterior.names.index(name))


def shade(depth: int, rank: int = 0, alone: bool = True) -> tuple[float, float, float, float]:
    """The fill of a result's depth-th region. Overlaid results are paler, so that each shows through."""
    return to_rgba(look(rank)["color"], _OPACITIES[min(depth, 2)] * (1 if alone else 0.5))


def draw_regions(axes: Axes, density: Any, levels: Sequence[float], rank: int, alone: bool) -> None:
    """The regions of a two-dimensional density that hold each of the ascending `levels`."""
    heights, line = density.getContourLevels(levels), look(rank)
    grid = density.x, density.y, density.P
    for depth, height in reversed(list(enumerate(heights))):
        axes.contourf(*grid, levels=[height, 2 * density.P.max()], colors=[shade(depth, rank, alone)])
    if not alone:
        axes.contour(
            *grid, levels=np.unique(heights), colors=line["color"], linestyles=line["linestyle"], linewidths=0.7
        )


def region_keys(results: Sequence[tuple[str, Any]], levels: Sequence[float]) -> list[Patch]:
    """A key to each overlaid result, or else to each level."""
    shown = [plain(percent(round(cl, 3))) for cl in levels]
    keys = [Patch(facecolor=shade(depth), label=text) for depth, text in enumerate(shown)]
    if len(results) > 1:
        keys = [Patch(color="none", label=", ".join(shown))]
        lines = [look(rank) for rank in range(len(results))]
        return [
            Patch(facecolor=shade(0, rank, False), edgecolor=line["color"], ls=line["linestyle"], lw=0.7, label=title)
            for rank, (line, (title, _)) in enumerate(zip(lines, results, strict=True))
        ] + keys
    return [Patch(color="none", label=title) for title, _ in results if title] + keys


def limits(posteriors: Sequence[Posterior], name: str, mark: float | None = None) -> tuple[float, float]:
    """The range that shows all these posteriors of a parameter, and the value `mark`."""
    ends = [] if mark is None else [mark]
    for posterior in posteriors:
        low, high = posterior.quantiles(name, 0.998)
        margin = 0.1 * (high - low)
        floor, ceiling = posterior.bounds.get(name, (None, None))
        ends += [low - margin if floor is None else max(low - margin, floor)]
        ends += [high + margin if ceiling is None else min(high + margin, ceiling)]
    low, high = min(ends), max(ends)
    margin = 0.05 * (high - low)
    return low - margin * (low == mark), high + margin * (high == mark)
