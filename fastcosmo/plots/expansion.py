"""Figures of a reconstructed expansion history."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..checks import Floats
from ..cosmology import Cosmology
from ..expansion import prior
from ..expansion.reconstruction import Reconstruction
from ..inference.posterior import QUANTILES
from .style import BLUE, GREY, ORANGE, mark_simulated, new_figure, styled

DISTANCE_LABEL = r"$\log_{10}(D_L H_0\,/\,\mathrm{km\,s^{-1}})$"


def band(axes: Axes, z: Floats, draws: Floats, colour: str = BLUE, name: str = "reconstruction") -> None:
    """The median of draws[draw, z], with its 68% and 95% bands."""
    lowest, lower, median, upper, highest = np.quantile(draws, [0.025, *QUANTILES, 0.975], axis=0)
    axes.fill_between(z, lowest, highest, color=colour, alpha=0.18, linewidth=0)
    axes.fill_between(z, lower, upper, color=colour, alpha=0.3, linewidth=0)
    axes.plot(z, median, color=colour, label=f"{name}: median, 68%, 95%")


@styled
def expansion_history(expansion: Reconstruction) -> Figure:
    """Bands for D_L·H0, h(z) and Om(z), beside the mean function."""
    figure = new_figure(9.0, 6.5)
    (distance, rate), (excess, om) = figure.subplots(2, 2, sharex=True, gridspec_kw={"wspace": 0.06})
    z = np.expm1(np.linspace(0, np.log1p(expansion.z_max), 200))[1:].clip(max=expansion.z_max)
    mean = Cosmology(H0=100.0, Omega_m0=expansion.Omega_m0)
    distances, mean_distance = expansion.log_distance(z), np.log10(100 * mean.luminosity_distance(z))
    panels = (
        (distance, distances, mean_distance, DISTANCE_LABEL),
        (excess, distances - mean_distance, 0 * z, r"$\log_{10} D_L H_0$ less the mean function"),
        (rate, expansion.h(z), mean.H_over_H0(z), "$h(z) = H(z)/H_0$"),
        (om, expansion.om(z), 0 * z + expansion.Omega_m0, r"$\mathrm{Om}(z)$"),
    )
    for axes, draws, reference, name in panels:
        band(axes, z, draws)
        axes.plot(
            z, reference, "--", color=ORANGE, label=rf"flat ΛCDM, $\Omega_\mathrm{{m}}$ = {expansion.Omega_m0:.3f}"
        )
        axes.set(ylabel=name, xlim=(0, expansion.z_max))
    # Where few data hold them, h and Om spread over decades.
    rate.set_yscale("log")
    if om.get_ylim()[1] > 3:
        om.set_yscale("symlog", linthresh=1, linscale=1.5)
        om.set_ylim(-0.25, 1.5 * om.dataLim.y1)
        om.set_yticks([0, 0.5, *10.0 ** np.arange(np.log10(om.get_ylim()[1]))])
        om.set_ylabel(r"$\mathrm{Om}(z)$, logarithmic above 1")
    for axes in rate, om:
        axes.yaxis.set_major_formatter("{x:g}")
    rate.yaxis.set_minor_formatter("{x:g}" if rate.get_ylim()[1] < 10 else "")
    for axes in excess, om:
        axes.set_xlabel("redshift $z$")
    distance.legend(loc="lower right")
    mark_simulated(figure, expansion.provenance.simulated)
    return figure


@styled
def hyperparameters(expansion: Reconstruction) -> Figure:
    """The posterior of σ_f and ℓ on the cells over which they are summed, with the marginals beside the priors."""
    figure = new_figure(6.4, 5.6)
    (top, corner), (joint, side) = figure.subplots(
        2, 2, sharex="col", sharey="row", width_ratios=(3, 1.15), height_ratios=(1.15, 3)
    )
    edges, hyperprior = (prior.AMPLITUDE_EDGES, prior.LENGTH_EDGES), expansion.provenance.settings["hyperprior"]
    masses = np.histogram2d(expansion.sigma_f, expansion.length, edges)[0].T / len(expansion)
    expected = np.exp(prior.log_cell_masses(hyperprior)).reshape(masses.shape)
    mesh = joint.pcolormesh(*edges, masses, cmap="Blues", rasterized=True)
    joint.set(xscale="log", yscale="log", xlabel=r"amplitude $\sigma_f$", ylabel=r"length $\ell$")
    joint.set_yticks([0.05, 0.1, 0.2, 0.5, 1, 2], labels=["0.05", "0.1", "0.2", "0.5", "1", "2"])
    for axis, axes, direction in (0, top, "vertical"), (1, side, "horizontal"):
        axes.stairs(masses.sum(axis), edges[axis], orientation=direction, color=BLUE, lw=1.5, label="posterior")
        axes.stairs(expected.sum(axis), edges[axis], orientation=direction, color=GREY, ls="--", label="prior")
    top.set(
        ylabel="probability", xlim=(np.clip(np.quantile(expansion.sigma_f, 0.001) / 2, edges[0][0], 0.03), edges[0][-1])
    )
    side.set(xlabel="probability", ylim=edges[1][[0, -1]])
    top.legend(loc="upper left")
    corner.axis("off")
    text = f"{hyperprior} priors\n" + rf"$\ln B = {expansion.log_bayes_factor:.1f}$" + "\n" + r"against $\sigma_f = 0$"
    corner.text(0.5, 0.5, text, transform=corner.transAxes, ha="center", va="center")
    figure.colorbar(mesh, ax=joint, location="bottom", label="posterior probability of a cell", aspect=35)
    mark_simulated(figure, expansion.provenance.simulated)
    return figure
