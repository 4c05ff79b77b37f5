"""Figures that test the quasar relation."""

import numpy as np
from matplotlib.figure import Figure

from ..candles.bins import RedshiftBins
from ..candles.calibration import Calibration
from ..candles.correlation import ResidualCorrelation
from .points import binned, cloud, redshift_edges
from .style import BLUE, GREY, ORANGE, label, mark_simulated, new_figure, styled


@styled
def residuals(calibration: Calibration) -> Figure:
    """The normalised residuals against redshift, and their distribution on a scale that shows the tails."""
    from scipy import stats

    figure = new_figure(8.5, 4.2)
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=(2.2, 1))
    z, pulls = calibration.candles.z, calibration.residuals()
    reach = max(4.5, np.ceil(np.abs(pulls).max()) + 0.5)
    cloud(left, z, pulls, name=f"{len(z):,} quasars")
    binned(left, z, pulls, np.ones(len(z)), redshift_edges(z))
    for level in -3, 0, 3:
        left.axhline(level, color=GREY, lw=0.8, ls=":" if level else "-", zorder=1)
    left.set(xlabel="redshift $z$", ylabel=r"normalised residual of $\log_{10} F_\mathrm{X}$", ylim=(-reach, reach))
    left.legend(loc="lower right", ncols=2).legend_handles[0].set_markersize(6)

    edges, fine = np.linspace(-reach, reach, 41), np.linspace(-reach, reach, 300)
    model, name = (
        (stats.t(calibration["nu"].mean), "Student's $t$") if "nu" in calibration else (stats.norm, "unit Gaussian")
    )
    right.hist(pulls, edges, orientation="horizontal", color=BLUE, alpha=0.45, histtype="stepfilled")
    right.plot(len(z) * (edges[1] - edges[0]) * model.pdf(fine), fine, color=ORANGE, label=name)
    right.set(xscale="log", xlabel="quasars per bin", xlim=(0.5, None))
    right.legend(loc="lower right")
    mark_simulated(figure, calibration.provenance.simulated)
    return figure


@styled
def redshift_bins(bins: RedshiftBins, calibration: Calibration | None = None) -> Figure:
    """γ and δ in each bin and their mean, beside a calibration of the whole sample if one is given."""
    figure = new_figure(6.2, 5.4)
    panels = figure.subplots(2, sharex=True)
    for axes, name in zip(panels, ("gamma", "delta"), strict=True):
        widths, average = (bins.z - bins.z_low, bins.z_high - bins.z), bins.average(name)
        axes.errorbar(bins.z, getattr(bins, name), getattr(bins, f"{name}_err"), widths, "o", ms=4, lw=1, color=BLUE)
        levels = [(average["mean"], average["std"], BLUE, "-", "mean of the bins")]
        if calibration is not None:
            levels.append((calibration[name].mean, calibration[name].std, ORANGE, "--", "one relation for all"))
        for mean, std, colour, dashes, text in levels:
            axes.axhspan(mean - std, mean + std, color=colour, alpha=0.2, linewidth=0)
            axes.axhline(mean, color=colour, ls=dashes, lw=1, label=text)
        axes.set_ylabel(label(name))
    panels[0].legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    panels[1].set_xlabel("redshift $z$")
    mark_simulated(figure, bins.provenance.simulated)
    return figure


@styled
def residual_correlation(test: ResidualCorrelation) -> Figure:
    """The residuals' means in redshift, with the most likely smooth trend."""
    figure = new_figure(6.2, 4.0)
    axes = figure.subplots()
    binned(axes, test.z, test.residuals, test.errors, redshift_edges(test.z))
    axes.plot(test.z, test.trend, color=ORANGE, label=rf"Gaussian process, $\ln B = {test.log_bayes_factor:.1f}$")
    axes.axhline(0, color=GREY, lw=0.8, zorder=1)
    axes.set(xlabel="redshift $z$", ylabel=r"residual of $\log_{10} F_\mathrm{X}$")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    mark_simulated(figure, test.provenance.simulated)
    return figure
