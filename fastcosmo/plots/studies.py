"""Figures of a tension, and of the influence of each part of the data."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..parameter import OF_DATA
from ..studies.influence import Influence
from ..studies.tension import Tension
from ..tables.results import UNCONSTRAINED, chosen
from .canvas import COLUMN, PAGE, Sheet, mark_simulated, root, sheet
from .corner import marginals
from .fits import draw_mock_tail
from .legends import key_below
from .profiles import contours
from .style import BLUE, DELTA_CHI2, GREY, ORANGE, label, plain, styled

# In standard deviations of the fit to all the data. One loose fit must not squash the other rows.
_REACH = 8.0


@styled
def tension(
    test: Tension, names: Sequence[str] | None = None, *, labels: Sequence[str] | None = None, fig: Sheet | None = None
) -> Figure:
    """Each group's posterior, above the share of the mocks whose Δχ² is beyond each value, with the data's marked.

    `names` are one or two parameters, by default those that the groups share and differ most in. `labels` name the
    two groups.
    """
    fits = dict(zip(test.labels, (test.first, test.second), strict=True))
    shared = [name for name in test.first.cosmological_names if name in test.second]
    names = _most_apart(test, shared) if names is None else chosen(names, shared)
    figure = sheet(fig, 4.9 if names else 2.4)
    if not names:
        _draw_mocks(figure.subplots(), test)
    else:
        upper, lower = figure.subplots(2, height_ratios=(3, 2))
        _draw_mocks(lower, test)
        if len(names) == 1:
            marginals(fits, names[0], labels=labels, ax=upper)
        else:
            contours(fits, names=names, labels=labels, ax=upper)
        upper.set_title("", loc="right")  # The whole figure says whether it is of simulated data.
    mark_simulated(figure, test)
    return root(figure)


def _most_apart(test: Tension, shared: list[str]) -> list[str]:
    """The model's own parameters and H0 come before those that follow from them. An unmeasured one is left out."""
    quotes = test.first.quotes(), test.second.quotes()
    shared = [name for name in shared if all(each[name] != UNCONSTRAINED for each in quotes)] or shared

    def rank(name: str) -> tuple[bool, float]:
        first = test.first[name]
        second = test.second[name]
        return name not in OF_DATA or name == "H0", abs(first.mean - second.mean) / np.hypot(first.std, second.std)

    kept = sorted(shared, key=rank)[-2:]
    return [name for name in shared if name in kept]


def _draw_mocks(axes: Axes, test: Tension) -> None:
    draw_mock_tail(axes, test, test.model, "the data", f"{DELTA_CHI2} when fitted apart", colours=(GREY, "black"))


@styled
def influence(study: Influence, names: Sequence[str] | None = None, *, fig: Sheet | None = None) -> Figure:
    """Each parameter's median and 68% interval without each part of the data, and the model's significance.

    `names` are by default the model's own parameters and H0. Where there is no σ, the last panel has Δχ². An interval
    that runs far from the others ends in an arrow.
    """
    known = study.full.cosmological_names
    names = [name for name in study.quoted if name in known] if names is None else chosen(names, known)
    count = len(names) + study.is_compared
    figure = sheet(fig, min(1.0 + 0.19 * len(study), 40), COLUMN if count == 1 else min(1.6 + 1.35 * count, PAGE))
    panels = figure.subplots(1, count, sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, names, strict=False):
        _draw_estimates(axes, study, name)
    if study.is_compared:
        _draw_gains(panels[-1], study)
    for axes in panels:
        axes.tick_params(axis="y", which="both", left=False, right=False)
        axes.grid(axis="y", color=GREY, alpha=0.15, lw=0.5)
        axes.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
    parts = [plain(row.data + ("" if row.fit else " (FAILED)")) for row in study.rows]
    panels[0].set_yticks(range(len(study)), parts)
    panels[0].set(ylabel="left out", ylim=(len(study) - 0.4, -0.6))
    mark_simulated(figure, study)
    key_below(figure)
    return root(figure)


def _draw_estimates(axes: Axes, study: Influence, name: str) -> None:
    whole = study.full[name]
    axes.axvspan(whole.lower, whole.upper, color=GREY, alpha=0.18, lw=0, label=plain("all the data, 68%"))
    axes.axvline(whole.median, color=GREY, lw=0.6)
    low, high = whole.median - _REACH * whole.std, whole.median + _REACH * whole.std
    for place, row in enumerate(study.rows):
        if row.fit and name in row.fit:
            estimate = row.fit[name]
            colour = BLUE if row.status == "ok" else ORANGE
            ends = np.clip([estimate.lower, estimate.upper], low, high)
            axes.plot(ends, [place, place], color=colour)
            for end, arrow, runs_off in (low, "<", estimate.lower < low), (high, ">", estimate.upper > high):
                if runs_off:
                    axes.plot(end, place, arrow, color=colour, ms=4)
            if low <= estimate.median <= high:
                _mark(axes, estimate.median, place, row.status)
    axes.set_xlabel(label(name))


def _draw_gains(axes: Axes, study: Influence) -> None:
    has_sigma = study.rows[0].sigma is not None
    values = [row.sigma if has_sigma else row.delta_chi2 for row in study.rows]
    for place, (value, row) in enumerate(zip(values, study.rows, strict=True)):
        if value is not None:
            axes.plot([0, value], [place, place], color=GREY, lw=0.6)
            _mark(axes, value, place, row.status, row.is_limit)
    if values[0] is not None:
        axes.axvline(values[0], color=GREY, lw=0.6)
    measure = (r"$\sigma$ (mocks)" if study.mocks else r"$\sigma$ (Wilks)") if has_sigma else DELTA_CHI2
    axes.set_xlabel(f"{measure}\nagainst {plain(study.null)}")
    if has_sigma:
        axes.set_xlim(0, 1.15 * max([1.0, *filter(None, values)]))


def _mark(axes: Axes, value: float, place: int, status: str, is_limit: bool = False) -> None:
    if status != "ok":
        axes.plot(value, place, "x", color=ORANGE, ms=4, label="not valid")
    elif is_limit:
        axes.plot(value, place, ">", color=BLUE, ms=4, label="lower limit")
    else:
        axes.plot(value, place, "o", color=BLUE, ms=3.5, clip_on=False)
