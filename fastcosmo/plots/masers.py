"""Figures of H0 from megamasers."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import checks
from ..inference.posterior import Posterior
from ..inference.profile import Profile
from ..masers.leave_one_out import LeaveOneOut
from ..tables.results import validity_tag
from .canvas import COLUMN, Sheet, inches, mark_simulated, panel, root, sheet
from .corner import corner
from .densities import marginal
from .legends import key, key_below
from .profiles import draw_profile, frame_profile, quoted
from .style import BLUE, GREY, ORANGE, formula, label, look, plain, styled


@checks.keywords()
def maser_corner(posterior: Posterior, *, fig: Sheet | None = None) -> Figure:
    """The corner plot of `sample_h0`'s result. Where there is room, each velocity is named for its galaxy."""
    wide = fig is None or inches(fig)[0] > 1.8 * COLUMN
    galaxies = posterior.provenance.settings.get("galaxies", []) if wide else []
    labels = {f"v{i}": f"{label(f'v{i}')}\n{plain(name)}" for i, name in enumerate(galaxies, 1)}
    return corner(posterior, labels=labels, fig=fig)


@styled
def posterior_and_profile(posterior: Posterior, profile: Profile, *, ax: Axes | None = None) -> Figure:
    """A parameter's marginal posterior and its profile likelihood, each scaled to its peak, with the 68% intervals."""
    estimate = posterior[profile.name]
    interval = profile.interval()
    curve = profile.curve
    grid, density = marginal(posterior, profile.name)
    heights = density / density.max()
    axes = panel(ax)
    title = f"posterior{validity_tag(posterior)}: {formula(posterior.quotes()[profile.name])}"
    axes.plot(grid, heights, color=BLUE, label=title)
    inside = (estimate.lower <= grid) & (grid <= estimate.upper)
    axes.fill_between(grid, heights, where=inside, color=BLUE, alpha=0.15, lw=0)
    values = np.linspace(*curve.span(13), 600)
    title = f"profile{validity_tag(profile)}: {quoted(profile)}"
    axes.plot(values, np.exp(-curve(values) / 2), color=ORANGE, ls="--", label=title)
    ends = [end for end in (interval.lower, interval.upper) if values[0] < end < values[-1]]
    axes.vlines(ends, 0, np.exp(-0.5), color=ORANGE, lw=0.8, ls=":")
    axes.set(xlabel=label(profile.name), ylabel="relative to the peak", ylim=(0, 1.03))
    mark_simulated(axes, posterior, profile)
    key(axes, "upper center")
    return root(axes)


@styled
def matter_profiles(*profiles: Profile, fig: Sheet | None = None) -> Figure:
    """Profiles of H0 under different ranges of Ωm, above the Ωm that each needs."""
    figure = sheet(fig, 4.0)
    top = 5.6
    upper, lower = figure.subplots(2, 1, sharex=True, height_ratios=(2, 1))
    for rank, profile in enumerate(profiles):
        matter = profile.provenance.settings["Omega_m0"]
        title = rf"\in [{matter[0]:g}, {matter[1]:g}]" if isinstance(matter, tuple) else f"= {matter:g}"
        draw_profile(upper, profile, rf"$\Omega_\mathrm{{m}} {title}${validity_tag(profile)}", top, rank)
        if isinstance(matter, tuple):
            order = np.argsort(profile.grid)
            lower.plot(profile.grid[order], profile.nuisance["Omega_m0"][order], zorder=9 - rank, **look(rank))
            lower.plot(profile.best, profile.best_fit["Omega_m0"], "o", color=look(rank)["color"], ms=3)
    frame_profile(upper, "H0", top)
    upper.set_xlabel("")
    lower.axhspan(0, 1, color=GREY, alpha=0.15, lw=0, label=r"physical $\Omega_\mathrm{m}$")
    lower.set_yscale("asinh", linear_width=0.5)
    ticks = (-100, -3, 0, 3 if lower.get_ylim()[1] > 3 else 1, 100)
    lower.set_yticks([tick for tick in ticks if tick == np.clip(tick, *lower.get_ylim())])
    lower.yaxis.set_major_formatter(lambda value, _: f"${value:g}$")
    lower.minorticks_off()
    lower.set(xlabel=label("H0"), ylabel=f"best {label('Omega_m0')}")
    mark_simulated(figure, *profiles)
    key_below(figure)
    return root(figure)


@styled
def leave_one_out(result: LeaveOneOut, *, ax: Axes | None = None) -> Figure:
    """H0 without each galaxy, against the 68% interval from all of them."""
    axes = panel(ax, min(1.3 + 0.2 * len(result.names), 40))
    whole = result.full.interval()
    for row, profile in enumerate(result.profiles):
        interval = profile.interval()
        color = BLUE if interval.valid else ORANGE
        axes.plot([interval.lower, interval.upper], [row, row], color=color)
        axes.plot(profile.best, row, "o" if interval.valid else "x", color=color, ms=3.5)
    count = len(result.names)
    axes.vlines(result.full.best, -0.6, count, color=GREY, lw=0.6)
    span = np.clip([whole.lower, whole.upper], *axes.get_xlim())
    axes.fill_between(span, -0.6, count, color=GREY, alpha=0.15, lw=0, label=f"all: {quoted(result.full)}")
    axes.set_yticks(range(count), [plain(name) for name in result.names])
    axes.tick_params(axis="y", which="minor", left=False, right=False)
    axes.set(xlabel=label("H0"), ylabel="galaxy left out", ylim=(count - 0.4, -0.6))
    mark_simulated(axes, result)
    key(axes, "upper center")
    return root(axes)
