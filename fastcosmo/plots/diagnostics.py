"""Figures that test a candle's relation."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..candles.calibration import Calibration
from ..candles.diagnostics.correlation import ResidualCorrelation
from ..candles.diagnostics.redshift_bins import RedshiftBins
from .canvas import Sheet, mark_simulated, panel, root, sheet
from .legends import key, key_below
from .points import arrows, binned, cloud, redshift_edges
from .style import BLUE, GREY, ORANGE, REDSHIFT, label, plain, plain_log_ticks, styled


@styled
def residuals(calibration: Calibration, *, fig: Sheet | None = None) -> Figure:
    """The normalised residuals against redshift, and their distribution on a scale that shows the tails.

    In the means and the histogram, an upper limit counts as a draw among the values below it.
    """
    figure = sheet(fig, 2.8)
    candles = calibration.candles
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=(2.4, 1))
    scatter = calibration.scatter()
    z = candles.z
    pulls = scatter.pulls()
    reach = max(4.5, np.ceil(np.abs(pulls).max()) + 0.5)
    limit, detected = candles.upper_limit, ~candles.upper_limit
    cloud(left, z[detected], pulls[detected], name=f"{detected.sum():,} {candles.noun}")
    heights = np.minimum(scatter.residual / np.sqrt(scatter.variance), reach)
    arrows(left, z[limit], heights[limit], f"{limit.sum():,} upper limits")
    binned(left, z, pulls, np.ones(len(z)), redshift_edges(z))
    for level in -3, 0, 3:
        left.axhline(level, color=GREY, lw=0.6, ls=":" if level else "-", zorder=1)
    left.set(xlabel=REDSHIFT, ylabel="residual / scatter", ylim=(-reach, reach))

    edges = np.linspace(-reach, reach, 41 if len(z) > 300 else 21)
    fine = np.linspace(-reach, reach, 300)
    right.hist(pulls, edges.tolist(), orientation="horizontal", color=BLUE, alpha=0.45, histtype="stepfilled")
    expected = len(z) * (edges[1] - edges[0]) * scatter.pull_density(fine)
    right.plot(expected, fine, color=ORANGE, label=scatter.pull_label)
    right.set(xscale="log", xlabel="number", xlim=(0.5, None))
    plain_log_ticks(right.xaxis)
    mark_simulated(figure, calibration)
    key_below(figure)
    return root(figure)


@styled
def redshift_bins(bins: RedshiftBins, calibration: Calibration | None = None, *, fig: Sheet | None = None) -> Figure:
    """γ and δ in each bin and their mean, beside a calibration of the whole sample if one is given."""
    figure = sheet(fig, 3.4)
    panels = figure.subplots(2, sharex=True)
    for axes, name in zip(panels, ("gamma", "delta"), strict=True):
        widths = (bins.z - bins.z_low, bins.z_high - bins.z)
        average = bins.average(name)
        axes.errorbar(bins.z, getattr(bins, name), getattr(bins, f"{name}_err"), widths, "o", ms=2.5, lw=0.8, c=BLUE)
        levels = [(average["mean"], average["std"], BLUE, "-", "mean of the bins")]
        if calibration is not None:
            levels.append((calibration[name].mean, calibration[name].std, ORANGE, "--", "one relation for all"))
        for mean, std, colour, dashes, text in levels:
            axes.axhspan(mean - std, mean + std, color=colour, alpha=0.2, linewidth=0)
            axes.axhline(mean, color=colour, ls=dashes, lw=0.9, label=text)
        axes.set_ylabel(label(name))
    panels[1].set_xlabel(REDSHIFT)
    figure.align_ylabels()
    mark_simulated(figure, bins)
    key_below(figure)
    return root(figure)


@styled
def residual_correlation(test: ResidualCorrelation, *, ax: Axes | None = None) -> Figure:
    """The residuals' means in redshift, with the most likely smooth trend and its 68% band."""
    axes = panel(ax)
    name = rf"likeliest trend, $\ln B = {test.log_bayes_factor:.1f}$"
    binned(axes, test.z, test.residuals, test.errors, redshift_edges(test.z))
    axes.plot(test.z, test.trend, color=ORANGE, label=name)
    if test.trend_err is not None:
        band = test.trend - test.trend_err, test.trend + test.trend_err
        axes.fill_between(test.z, *band, color=ORANGE, alpha=0.2, lw=0, label=plain("68% band"))
    axes.axhline(0, color=GREY, lw=0.6, zorder=1)
    axes.set(xlabel=REDSHIFT, ylabel=f"residual of {test.y_label}")
    mark_simulated(axes, test)
    key(axes, "upper left")
    return root(axes)
