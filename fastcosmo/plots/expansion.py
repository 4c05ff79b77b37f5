"""Figures of a reconstructed expansion history."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..checks import Floats
from ..cosmology import Cosmology
from ..expansion import prior
from ..expansion.reconstruction import Reconstruction
from ..inference.posterior import QUANTILES
from .canvas import Sheet, inches, mark_simulated, root, sheet
from .keys import SMALLEST, key_below, points
from .style import BLUE, GREY, ORANGE, REDSHIFT, plain, styled

DISTANCE_LABEL = "$\\log D_L H_0$\n[km s$^{-1}$]"


def flat_label(omega_m: float) -> str:
    return rf"flat $\Lambda$CDM, $\Omega_\mathrm{{m}} = {omega_m:.3f}$"


def source(expansion: Reconstruction) -> str:
    """Which data it shows."""
    return plain(f"from {expansion.label}" + ("" if expansion.valid else " (NOT VALID)"))


@styled
def expansion_history(expansion: Reconstruction, *, fig: Sheet | None = None) -> Figure:
    """Bands for log10(D_L·H0) in km/s, h(z) and Om(z), beside the mean function."""
    figure = sheet(fig, 5.4)
    width, height = inches(figure)
    grid = figure.subplots(*((2, 2) if width > 1.1 * height else (4, 1)), sharex=True, squeeze=False)
    distance, excess, rate, om = grid.T.flat
    z = np.expm1(np.linspace(0, np.log1p(expansion.z_max), 200))[1:].clip(max=expansion.z_max)
    mean = Cosmology(H0=100.0, Omega_m0=expansion.Omega_m0)
    distances, mean_distance = expansion.log_distance(z), np.log10(100 * mean.luminosity_distance(z))
    oms = expansion.om(z)
    panels = (
        (distance, distances, mean_distance, DISTANCE_LABEL),
        (excess, distances - mean_distance, 0 * z, r"$\Delta\log D_L$"),
        (rate, expansion.h(z), mean.H_over_H0(z), "$H/H_0$"),
        (om, oms, 0 * z + expansion.Omega_m0, r"$\mathrm{Om}(z)$"),
    )
    for axes, draws, reference, name in panels:
        _band(axes, z, draws, source(expansion))
        axes.plot(z, reference, "--", color=ORANGE, lw=1, label=flat_label(expansion.Omega_m0))
        axes.set(ylabel=name, xlim=(0, expansion.z_max))
    # Where few data hold them, h and Om spread over decades. A logarithmic Om loses only the band's negative edge.
    if rate.get_ylim()[1] > 20:
        _logarithmic(rate)
    if om.get_ylim()[1] > 3:
        _logarithmic(om)
        om.set_ylim(0.1 * expansion.Omega_m0, 1.5 * om.dataLim.y1)
    for axes in grid[-1]:
        axes.set_xlabel(REDSHIFT)
    figure.align_ylabels()
    mark_simulated(figure, expansion)
    key_below(figure)
    return root(figure)


def _band(axes: Axes, z: Floats, draws: Floats, name: str) -> None:
    """The median of draws[draw, z], with its 68% and 95% bands."""
    lowest, lower, median, upper, highest = np.quantile(draws, [0.025, *QUANTILES, 0.975], axis=0)
    axes.fill_between(z, lowest, highest, color=BLUE, alpha=0.18, linewidth=0)
    axes.fill_between(z, lower, upper, color=BLUE, alpha=0.3, linewidth=0)
    axes.plot(z, median, color=BLUE, label=name + plain(": median, 68%, 95%"))


def _logarithmic(axes: Axes) -> None:
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")


@styled
def hyperparameters(expansion: Reconstruction, *, fig: Sheet | None = None) -> Figure:
    """The posterior of σ_f and ℓ on the cells over which they are summed, with the marginals beside the priors."""
    figure = sheet(fig, 3.6)
    (top, corner), (joint, side) = figure.subplots(
        2, 2, sharex="col", sharey="row", width_ratios=(3, 1.2), height_ratios=(1.2, 3)
    )
    edges, hyperprior = (prior.AMPLITUDE_EDGES, prior.LENGTH_EDGES), expansion.options.hyperprior
    masses = np.histogram2d(expansion.sigma_f, expansion.length, edges)[0].T / len(expansion)
    expected = np.exp(prior.log_cell_masses(hyperprior)).reshape(masses.shape)
    joint.pcolormesh(*edges, masses, cmap="Blues", rasterized=True)
    joint.set(xscale="log", yscale="log", xlabel=r"amplitude $\sigma_f$", ylabel=r"length $\ell$")
    joint.set_yticks([0.05, 0.1, 0.2, 0.5, 1, 2], labels=["0.05", "0.1", "0.2", "0.5", "1", "2"])
    joint.xaxis.set_major_formatter("{x:g}")
    found, assumed = f"posterior {source(expansion)}", f"{hyperprior} prior"
    for axis, axes, direction in (0, top, "vertical"), (1, side, "horizontal"):
        axes.stairs(masses.sum(axis), edges[axis], orientation=direction, color=BLUE, lw=1.2, label=found)
        axes.stairs(expected.sum(axis), edges[axis], orientation=direction, color=GREY, ls="--", label=assumed)
    lowest = np.clip(np.quantile(expansion.sigma_f, 0.001) / 2, edges[0][0], 0.03)
    top.set(ylabel="$P$(cell)", xlim=(lowest, edges[0][-1]))
    side.set(xlabel="$P$(cell)", ylim=edges[1][[0, -1]])
    corner.axis("off")
    text = rf"$\ln B = {expansion.log_bayes_factor:.1f}$" + "\nagainst\n" + r"flat $\Lambda$CDM"
    size = min(points("legend.fontsize"), max(SMALLEST, 2.3 * inches(figure)[0]))
    corner.text(0.5, 0.5, text, transform=corner.transAxes, ha="center", va="center", size=size, in_layout=False)
    mark_simulated(figure, expansion)
    key_below(figure)
    return root(figure)
