"""Figures of H0 from megamasers."""

import numpy as np
from matplotlib.figure import Figure

from ..inference.posterior import Posterior
from ..inference.profile import Profile
from ..masers.leave_one_out import LeaveOneOut
from .corner import corner, densities
from .profiles import draw_profile, frame_profile
from .style import BLUE, GREY, ORANGE, label, mark_simulated, new_figure, plain, styled


def maser_corner(posterior: Posterior) -> Figure:
    """The corner plot of `sample_h0`'s result, with each velocity named for its galaxy."""
    galaxies = posterior.provenance.settings.get("galaxies", [])
    labels = {f"v{i}": f"$v_{{{i}}}$ [km s$^{{-1}}$]\n{plain(name)}" for i, name in enumerate(galaxies, 1)}
    return corner(posterior, labels=labels)


@styled
def posterior_and_profile(posterior: Posterior, profile: Profile) -> Figure:
    """The marginal posterior of H0 and its profile likelihood, each scaled to its peak, with their 68% intervals."""
    figure = new_figure(5.8, 4.4)
    axes = figure.subplots()
    estimate, interval, curve = posterior[profile.name], profile.interval(), profile.curve
    with densities(posterior) as samples:
        density = samples.get1DDensityGridData(posterior.names.index(profile.name))
    height = density.P / density.P.max()
    axes.plot(density.x, height, color=BLUE, label=f"posterior: {str(estimate).partition('  ')[0]}")
    inside = (estimate.lower <= density.x) & (density.x <= estimate.upper)
    axes.fill_between(density.x, height, where=inside, color=BLUE, alpha=0.15, lw=0)
    values = np.linspace(*curve.span(13), 600)
    text = f"profile likelihood: {profile.quote()}" + ("" if interval.valid else ", NOT VALID")
    axes.plot(values, np.exp(-curve(values) / 2), color=ORANGE, ls="--", label=text)
    ends = [end for end in (interval.lower, interval.upper) if values[0] < end < values[-1]]
    axes.vlines(ends, 0, np.exp(-0.5), color=ORANGE, lw=1, ls=":")
    axes.set(xlabel=label(profile.name), ylabel="relative to the peak", ylim=(0, 1.28))
    axes.legend(loc="upper left")
    mark_simulated(figure, posterior.provenance.simulated or profile.provenance.simulated)
    return figure


@styled
def matter_profiles(*profiles: Profile) -> Figure:
    """Profiles of H0 under different ranges of Ωm, above the Ωm that each needs."""
    figure, top = new_figure(6.0, 5.8), 5.6
    upper, lower = figure.subplots(2, 1, sharex=True, height_ratios=(2.2, 1))
    for rank, profile in enumerate(profiles):
        matter, (color, ls) = (
            profile.provenance.settings["Omega_m0"],
            ((BLUE, "-"), (ORANGE, "-"), (GREY, "-."))[rank % 3],
        )
        title = rf"\in [{matter[0]:g}, {matter[1]:g}]" if isinstance(matter, tuple) else f"= {matter:g}"
        draw_profile(upper, profile, color, rf"$\Omega_\mathrm{{m}} {title}$:  ", top, ls)
        if isinstance(matter, tuple):
            order = np.argsort(profile.grid)
            lower.plot(profile.grid[order], profile.nuisance["Omega_m0"][order], color=color, ls=ls, zorder=9 - rank)
            lower.plot(profile.best, profile.best_fit["Omega_m0"], "o", color=color, ms=4)
    frame_profile(upper, "H0", top)
    upper.set_xlabel("")
    figure.legend(loc="outside lower center", ncols=2, handlelength=1.8)
    lower.axhspan(0, 1, color=GREY, alpha=0.15, lw=0, label=r"physical $\Omega_\mathrm{m}$")
    lower.set_yscale("symlog", linthresh=1, linscale=0.6)
    lower.yaxis.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "−"))
    lower.tick_params(axis="y", which="minor", left=False, right=False)
    lower.set(xlabel=label("H0"), ylabel=f"best {label('Omega_m0')}")
    lower.legend(loc="upper right")
    mark_simulated(figure, any(profile.provenance.simulated for profile in profiles))
    return figure


@styled
def leave_one_out(result: LeaveOneOut) -> Figure:
    """H0 without each galaxy, against the 68% interval from all of them."""
    figure = new_figure(5.5, min(1.6 + 0.32 * len(result.names), 40))
    axes = figure.subplots()
    whole = result.full.interval()
    for row, profile in enumerate(result.profiles):
        interval = profile.interval()
        color = BLUE if interval.valid else ORANGE
        axes.plot([interval.lower, interval.upper], [row, row], color=color)
        axes.plot(profile.best, row, "o" if interval.valid else "x", color=color, ms=5)
    axes.axvline(result.full.best, color=GREY, lw=0.8)
    axes.axvspan(*np.clip([whole.lower, whole.upper], *axes.get_xlim()), color=GREY, alpha=0.15, lw=0)
    axes.set_yticks(range(len(result.names)), [f"without {plain(name)}" for name in result.names])
    axes.tick_params(axis="y", which="minor", left=False, right=False)
    axes.set(xlabel=label("H0"), ylim=(len(result.names) - 0.4, -0.6), title=f"all galaxies: {result.full.quote()}")
    mark_simulated(figure, result.provenance.simulated)
    return figure
