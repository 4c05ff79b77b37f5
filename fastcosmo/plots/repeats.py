"""The spread of repeated calibrations, and the coverage of their intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..errors import InputError
from .style import BLUE, GREY, ORANGE, label, mark_simulated, new_figure, styled

if TYPE_CHECKING:
    from ..repeat.result import Repeats


@styled
def repeats(table: "Repeats") -> Figure:
    """A histogram of each parameter's estimates and, for mocks, the coverage at each confidence level below it."""
    summary = table.summary()
    count, parameters = summary["repeats"] - summary["failed"], summary["parameters"]
    if not count:
        raise InputError("no repeat succeeded, so there is nothing to plot")
    rows = 2 if table.truth else 1
    figure = new_figure(3.2 * len(parameters), 0.8 + 2.7 * rows)
    grid = figure.subplots(rows, len(parameters), squeeze=False)
    for (name, entry), column in zip(parameters.items(), grid.T, strict=True):
        _spread(column[0], table, name, entry, count)
        if "truth" in entry:
            _coverage(column[1], table, name, count)
    grid[0, 0].set_ylabel("repeats")
    if table.truth:
        grid[1, 0].set_ylabel("coverage − level [points]")
    entries = {
        text: handle for axes in grid.flat for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=len(entries))
    mark_simulated(figure, table.provenance.simulated)
    return figure


def _spread(axes: Axes, table: "Repeats", name: str, entry: dict[str, Any], count: int) -> None:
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
        axes.plot(x, height * density, color="black", linewidth=1, label="Gaussian of the mean quoted error")
    if "truth" in entry:
        axes.axvline(entry["truth"], color=ORANGE, linestyle="--", label="truth")
    if outside := count - int(counts.sum()):
        axes.text(0.96, 0.94, f"{outside:,} outside", transform=axes.transAxes, ha="right", va="top", fontsize=9)
    axes.set_xlabel(label(name))
    axes.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
    axes.ticklabel_format(axis="x", useOffset=False)


def _coverage(axes: Axes, table: "Repeats", name: str, count: int) -> None:
    levels = np.linspace(0.005, 0.995, 100)
    sigma = 100 * np.sqrt(levels * (1 - levels) / count)
    for width, text in ((3, None), (1, "binomial 1σ and 3σ")):
        axes.fill_between(100 * levels, -width * sigma, width * sigma, color=GREY, alpha=0.2, linewidth=0, label=text)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.plot(100 * levels, 100 * (table.coverage(name, levels.tolist()) - levels), color=BLUE)
    axes.set(xlabel="confidence level [%]", xlim=(0, 100))
