"""Corner plots of a posterior, from GetDist's densities."""

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from .. import checks
from ..errors import InputError
from ..inference.posterior import Posterior
from .style import BLUE, GREY, ORANGE, label, mark_simulated, new_figure, styled

LEVELS = (0.68, 0.95, 0.99)
SHADES = (BLUE, "#73B1D5", "#CCE3F0")


@contextmanager
def densities(posterior: Posterior) -> Iterator[Any]:
    """The posterior as GetDist's samples, with GetDist kept quiet.

    GetDist logs to the root logger, which installs a handler for good if it has none. Its own plotter is no use here:
    importing it changes Matplotlib's backend, and it draws through pyplot.
    """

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


@styled
def corner(
    posterior: Posterior,
    names: Sequence[str] | None = None,
    truth: Mapping[str, float] | None = None,
    labels: Mapping[str, str] | None = None,
) -> Figure:
    """The marginal densities of `names` (default: all), and each pair's 68, 95 and 99% regions.

    `truth` maps names to values, which are marked, and `labels` maps them to axis labels.
    """
    names = posterior.names if names is None else [names] if isinstance(names, str) else list(names)
    if not names or len(set(names)) < len(names):
        raise InputError(f"names = {names!r} must name at least one parameter, and each once")
    for name in names:
        if not np.ptp(posterior.column(name)):
            raise InputError(f"every sample of {name} is the same, so it has no density; leave it out of names")
    marks = {name: checks.number(f"truth[{name!r}]", truth[name]) for name in names if truth and name in truth}
    limits = [_limits(posterior, name, marks.get(name)) for name in names]
    columns = [posterior.names.index(name) for name in names]
    # A unit goes on a line of its own, since a panel is narrow.
    titles = [(labels or {}).get(name, label(name).replace(" [", "\n[")) for name in names]

    size = len(names)
    # Margins in inches. An automatic layout would open uneven gaps for the titles and tick labels.
    side, left, bottom = max(3.0, size * (1.75 if size <= 4 else 1.3)), 1.15 if size > 1 else 0.3, 1.15
    top = 0.75 if posterior.provenance.simulated else 0.35
    width, height = left + side + 0.2, bottom + side + top
    figure = new_figure(width, height)
    figure.set_layout_engine("none")
    box = {"left": left / width, "right": (left + side) / width, "bottom": bottom / height, "top": 1 - top / height}
    cells = figure.add_gridspec(size, size, wspace=0.07, hspace=0.07, **box)
    with densities(posterior) as samples:
        for j, i in itertools.combinations_with_replacement(range(size), 2):
            axes = figure.add_subplot(cells[i, j])
            axes.minorticks_off()  # Panels this small do not need them, and they take most of the time to draw.
            if i == j:
                _marginal(axes, samples.get1DDensityGridData(columns[i]), posterior, names[i])
            else:
                _regions(axes, samples.get2DDensityGridData(columns[j], columns[i], get_density=True))
                axes.set(ylim=limits[i], ylabel=titles[i] if j == 0 else None)
                axes.set_yticks(_ticks(*limits[i]))
                if names[i] in marks:
                    axes.axhline(marks[names[i]], color=ORANGE, lw=1)
            if names[j] in marks:
                axes.axvline(marks[names[j]], color=ORANGE, lw=1)
            axes.set(xlim=limits[j], xlabel=titles[j] if i == size - 1 else None)
            axes.set_xticks(_ticks(*limits[j]))
            axes.ticklabel_format(useOffset=False)
            axes.tick_params(labelbottom=i == size - 1, labelleft=j == 0 and i > 0, labelsize=10)
            axes.tick_params(axis="x", labelrotation=45 if size > 1 else 0)

    keys: list[Artist] = [Patch(color=shade, label=f"{cl:.0%}") for cl, shade in zip(LEVELS, SHADES, strict=True)]
    keys = keys if size > 1 else []
    if marks:
        keys.append(Line2D([], [], color=ORANGE, lw=1, label="truth"))
    if keys or not posterior.converged:
        state = None if posterior.converged else "NOT CONVERGED"
        figure.legend(
            handles=keys, title=state, loc="upper right", bbox_to_anchor=(box["right"], box["top"]), fontsize=12
        )
    figure.align_labels()
    mark_simulated(figure, posterior.provenance.simulated)
    return figure


def _limits(posterior: Posterior, name: str, mark: float | None) -> tuple[float, float]:
    low, high = posterior.quantiles(name, 0.998)
    if mark is not None:
        low, high = min(low, mark), max(high, mark)
    margin = 0.1 * (high - low)
    floor, ceiling = posterior.bounds.get(name, (None, None))
    low, high = np.clip([low - margin, high + margin], floor, ceiling).tolist()
    return low, high


def _ticks(low: float, high: float) -> list[float]:
    """Round values, but none so near an edge that its label would meet the next panel's."""
    margin = 0.06 * (high - low)
    return [tick for tick in MaxNLocator(4).tick_values(low, high) if low + margin < tick < high - margin]


def _marginal(axes: Axes, density: Any, posterior: Posterior, name: str) -> None:
    estimate = posterior[name]
    height = density.P / density.P.max()
    axes.plot(density.x, height, color=BLUE)
    for end in (estimate.lower, estimate.upper):
        axes.plot([end, end], [0, np.interp(end, density.x, height)], color=GREY, lw=0.8, ls=":")
    places = max(0, 1 - int(np.floor(np.log10(estimate.std))))
    axes.set_title(rf"${estimate.mean:.{places}f} \pm {estimate.std:.{places}f}$", fontsize=11)
    axes.set_ylim(0, 1.1)
    axes.tick_params(which="both", left=False, right=False)


def _regions(axes: Axes, density: Any) -> None:
    heights = density.getContourLevels(LEVELS)
    for height, shade in zip(heights[::-1], SHADES[::-1], strict=True):
        axes.contourf(density.x, density.y, density.P, levels=[height, 2 * density.P.max()], colors=[shade])
