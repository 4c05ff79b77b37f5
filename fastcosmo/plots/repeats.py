"""The spread of repeated calibrations, and the coverage of their intervals."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..errors import InputError
from ..studies.repeat.result import Repeats
from .canvas import Sheet, mark_simulated, root, sheet
from .legends import SMALLEST, key_below
from .style import BLUE, GREY, ORANGE, label, plain, styled


@styled
def repeats(table: Repeats, *, fig: Sheet | None = None) -> Figure:
    """A histogram of each parameter's estimates and, for mocks, the coverage at each confidence level beside it."""
    summary = table.summary()
    count = summary["repeats"] - summary["failed"]
    parameters = summary["parameters"]
    if not count:
        raise InputError("no repeat succeeded, so there is nothing to plot")
    rows = len(parameters) if table.truth else math.ceil(len(parameters) / 2)
    figure = sheet(fig, 0.7 + 1.2 * rows)
    cells = iter(range(1, 2 * rows + 1))
    for name, entry in parameters.items():
        _spread(figure.add_subplot(rows, 2, next(cells)), table, name, entry, count)
        if table.truth:
            cell = next(cells)
            if "truth" in entry:
                _coverage(figure.add_subplot(rows, 2, cell), table, name, count)
    mark_simulated(figure, table)
    key_below(figure)
    return root(figure)


def _spread(axes: Axes, table: Repeats, name: str, entry: dict[str, Any], count: int) -> None:
    # A jackknife's samples, and a scan's, are not meant to scatter by their quoted error.
    independent = table.plan.scheme in ("bootstrap", "mocks")
    half = 4.5 * (entry["spread"] or entry["mean_error"])
    edges = np.linspace(entry["mean"] - half, entry["mean"] + half, int(np.clip(np.sqrt(count), 12, 80)) + 1)
    counts = np.zeros(len(edges) - 1)
    for (values,) in table.successes(name):
        counts += np.histogram(values, edges)[0]
    text = f"{count:,} repeats ({table.plan.scheme})"
    axes.stairs(counts, edges, fill=True, color=BLUE, alpha=0.6, label=text)
    if independent:
        x = np.linspace(edges[0], edges[-1], 200)
        density = np.exp(-0.5 * ((x - entry["mean"]) / entry["mean_error"]) ** 2) / entry["mean_error"]
        height = count * (edges[1] - edges[0]) / np.sqrt(2 * np.pi)
        axes.plot(x, height * density, color="black", linewidth=1, label="the mean quoted error")
    if "truth" in entry:
        axes.axvline(entry["truth"], color=ORANGE, linestyle="--", label="truth")
    if outside := count - int(counts.sum()):
        axes.text(0.96, 0.94, f"{outside:,} outside", transform=axes.transAxes, ha="right", va="top", size=SMALLEST)
    axes.set(xlabel=label(name), ylabel="repeats")
    axes.locator_params(axis="x", nbins=2, steps=[1, 2, 3, 4, 5, 10], min_n_ticks=2)
    axes.ticklabel_format(axis="x", useOffset=False)


def _coverage(axes: Axes, table: Repeats, name: str, count: int) -> None:
    levels = np.linspace(0.005, 0.995, 100)
    sigma = 100 * np.sqrt(levels * (1 - levels) / count)
    for width, text in ((3, None), (1, r"binomial $1\sigma$, $3\sigma$")):
        axes.fill_between(100 * levels, -width * sigma, width * sigma, color=GREY, alpha=0.2, linewidth=0, label=text)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.plot(
        100 * levels,
        100 * (table.coverage(name, levels.tolist()) - levels),
        color=BLUE,
        label=plain("coverage beyond its level"),
    )
    axes.set(xlabel=plain("interval's level [%]"), ylabel=plain("excess [%]"), xlim=(0, 100))
