"""A posterior's smooth densities, from GetDist."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..checks import Floats
from ..errors import InputError
from ..inference.posterior import ONE_SIGMA, Posterior, Samples
from ..tables.cells import percent
from .style import label, look, plain

# From the innermost region out.
_OPACITIES = (0.75, 0.35, 0.15)
# More results than this are outlines alone, since their fills would mix to colours that no key has.
MOST_FILLED = 4
# An axis goes no further beyond the shortest 95% interval than this many of its widths: to 3.9σ for a Gaussian.
_CORE = 0.95
_TAIL_REACH = 0.5
_NOTED_SHARE = 0.01
# Samples further from its middle than this many widths, which is 16σ, count only by their number.
_FAR_TAIL = 4.0


def marginal(posterior: Posterior, name: str) -> tuple[Floats, Floats]:
    """Values of one parameter, and its probability density at them."""
    with _samples(posterior, [name]) as (samples, share):
        density = samples.get1DDensityGridData(0)
    return density.x, density.P * share / density.norm_integral()


@contextmanager
def _samples(posterior: Posterior, names: Sequence[str]) -> Iterator[tuple[Any, float]]:
    """GetDist's samples of `names`, without the far tails that would coarsen its grid, and the share that is left.

    GetDist is kept quiet: it logs to the root logger, which installs a handler for good if it has none. Its own plotter
    is no use here: importing it changes Matplotlib's backend, and it draws through pyplot.
    """
    values = np.column_stack([posterior.column(name) for name in names])
    low, high = np.transpose([posterior.highest_density(name, _CORE) for name in names])
    if (constant := np.compress(low == high, names)).size:
        raise InputError(f"the samples of {constant[0]} are the same, so it has no density; leave it out of names")
    is_near = (abs(values - (low + high) / 2) < _FAR_TAIL * (high - low)).all(axis=1)
    near = Posterior(
        **vars(Samples.of(values[is_near], posterior.effective_size)),
        names=tuple(names),
        bounds={name: posterior.bounds[name] for name in names if name in posterior.bounds},
        provenance=posterior.provenance,
    )

    def from_elsewhere(record: logging.LogRecord) -> bool:
        return "getdist" not in record.pathname

    root = logging.getLogger()
    placeholder = logging.NullHandler()
    root.addHandler(placeholder)
    root.addFilter(from_elsewhere)
    try:
        yield near.to_getdist(), float(is_near.mean())
    finally:
        root.removeFilter(from_elsewhere)
        root.removeHandler(placeholder)


def usual_levels(count: int) -> tuple[float, ...]:
    """Of the regions of `count` results in one panel. A third would crowd an overlay."""
    return (ONE_SIGMA, 0.95, 0.99) if count == 1 else (ONE_SIGMA, 0.95)


def shade(depth: int, rank: int = 0, count: int = 1) -> tuple[float, float, float, float]:
    """The fill of the depth-th region of one of `count` results. Overlaid ones are paler, to show through."""
    overlaid = 0.5 if count <= MOST_FILLED else 0
    strength = 1 if count == 1 else overlaid
    return to_rgba(look(rank)["color"], _OPACITIES[min(depth, 2)] * strength)


def edge_width(depth: int, count: int) -> float:
    """Where there is no fill, a heavier line tells the inner region from the outer."""
    if count <= MOST_FILLED:
        return 0.7
    return 0.6 if depth else 1.2


def draw_regions(
    axes: Axes, posterior: Posterior, pair: Sequence[str], levels: Sequence[float], rank: int, count: int
) -> None:
    """The regions of two parameters that hold each of the ascending `levels`."""
    with _samples(posterior, pair) as (samples, share):
        density = samples.get2DDensityGridData(0, 1, get_density=True)
        # A region that would reach into the far tails holds all but a little of the rest.
        heights = density.getContourLevels([cl / share if cl < share else 0.999 for cl in levels])
    line = look(rank)
    grid = density.x, density.y, density.P
    for depth, height in reversed(list(enumerate(heights))):
        if count <= MOST_FILLED:
            axes.contourf(*grid, levels=[height, 2 * density.P.max()], colors=[shade(depth, rank, count)])
        if count > 1:
            edge = {"colors": line["color"], "linestyles": [line["linestyle"]], "linewidths": edge_width(depth, count)}
            axes.contour(*grid, levels=[height], **edge)


def region_keys(results: Sequence[tuple[str, Any]], levels: Sequence[float]) -> list[Artist]:
    """A key to each overlaid result, or else to each level."""
    shown = [plain(percent(round(cl, 3))) for cl in levels]
    count = len(results)
    if count == 1:
        fills = [Patch(facecolor=shade(depth), label=text) for depth, text in enumerate(shown)]
        return [*(_remark(title) for title, _ in results if title), *fills]
    keys: list[Artist] = []
    for rank, (title, _) in enumerate(results):
        line = look(rank)
        if count > MOST_FILLED:
            keys.append(Line2D([], [], lw=edge_width(0, count), label=title, **line))
        else:
            edge = {"edgecolor": line["color"], "ls": line["linestyle"], "lw": edge_width(0, count)}
            keys.append(Patch(facecolor=shade(0, rank, count), label=title, **edge))
    return [*keys, _remark(", ".join(shown))]


def limits(posteriors: Sequence[Posterior], name: str, marks: Sequence[float] = ()) -> tuple[float, float]:
    """The range that shows all these posteriors of a parameter, but for any thin tails, and the values `marks`."""
    ends = list(marks)
    for posterior in posteriors:
        low, high = without_tails(posterior.quantiles(name, 0.998), posterior.highest_density(name, _CORE))
        low, high = low - 0.1 * (high - low), high + 0.1 * (high - low)
        floor, ceiling = posterior.bounds.get(name, (None, None))
        ends += [low if floor is None else max(low, floor), high if ceiling is None else min(high, ceiling)]
    low, high = min(ends), max(ends)
    margin = 0.05 * (high - low)
    return low - margin * (low in marks), high + margin * (high in marks)


def without_tails(ends: Any, core: Any) -> Any:
    """The lower and upper `ends`, brought in to near those of the `core`, which holds 95%."""
    reach = _TAIL_REACH * (core[1] - core[0])
    return np.clip(ends, core[0] - reach, core[1] + reach)


def tail_keys(posteriors: Sequence[Posterior], ranges: Mapping[str, Sequence[float]]) -> list[Artist]:
    """A remark on each axis that leaves out enough of a posterior to matter."""
    keys = []
    for name, (low, high) in ranges.items():
        columns = [each.column(name) for each in posteriors if name in each]
        share = max((np.mean((values < low) | (values > high)) for values in columns), default=0)
        if share > _NOTED_SHARE:
            keys.append(_remark(f"{plain(f'{share:.0%}')} of {label(name, with_unit=False)} is off the axis"))
    return keys


def _remark(text: str) -> Artist:
    return Patch(color="none", label=text)
