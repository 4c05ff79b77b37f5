"""Figures of calibrated quasars."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..candles.calibration import Calibration
from ..candles.diagram import HubbleDiagram
from ..candles.luminosity import luminosities, relation_line
from ..catalogs import Quasars
from ..cosmology import Cosmology
from ..expansion.reconstruction import Reconstruction
from ..inference.posterior import QUANTILES, Posterior
from .corner import densities
from .expansion import DISTANCE_LABEL
from .points import binned, cloud, redshift_edges
from .style import BLUE, GREEN, GREY, ORANGE, PURPLE, label, mark_simulated, new_figure, plain, styled


@styled
def hubble_diagram(diagram: HubbleDiagram, expansion: Reconstruction) -> Figure:
    """The quasars' distances beside the supernovae's median curve, and their difference from it."""
    figure = new_figure(7.0, 5.8)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(2.3, 1))
    z, distances, errors, edges = diagram.z, diagram.log_distance, diagram.log_distance_err, redshift_edges(diagram.z)
    for chosen, colour, name in (diagram.calibrated, BLUE, "calibrating"), (~diagram.calibrated, GREEN, "other"):
        cloud(upper, z[chosen], distances[chosen], errors[chosen], f"{chosen.sum():,} {name} quasars", colour)

    fine = np.union1d(np.geomspace(z.min(), max(z.max(), expansion.z_max), 300), expansion.z_max)
    low, median, high = np.quantile(expansion.log_distance(fine), QUANTILES, axis=0)
    inside, beyond = fine <= expansion.z_max, fine >= expansion.z_max
    for axes, curve in (upper, median), (lower, 0 * median):
        axes.plot(fine[inside], curve[inside], color=ORANGE, label="supernovae, GP median")
        if beyond.sum() > 1:
            axes.plot(fine[beyond], curve[beyond], "--", color=ORANGE, label="its extrapolation")
    shade = lower.fill_between(fine, low - median, high - median, color=ORANGE, alpha=0.2, lw=0, label="its 68% band")
    binned(lower, z, distances - np.interp(np.log(z), np.log(fine), median), errors, edges)
    upper.set(ylabel=DISTANCE_LABEL, xlim=(0, 1.02 * fine[-1]))
    lower.set(xlabel="redshift $z$", ylabel="quasars − GP")
    # In the lower panel, a key would pass for a point.
    keys = upper.get_legend_handles_labels()[0]
    legend = upper.legend(handles=[*keys, shade, lower.containers[0]], loc="lower right", ncols=2)
    for key in legend.legend_handles[: len(keys)]:
        key.set_markersize(7)
    mark_simulated(figure, diagram.provenance.simulated)
    return figure


@styled
def omega_m_posteriors(fits: Mapping[str, Posterior]) -> Figure:
    """The marginal posteriors of Ωm, under the given names."""
    figure = new_figure(5.8, 4.4)
    axes = figure.subplots()
    for k, (name, fit) in enumerate(fits.items()):
        with densities(fit) as samples:
            density = samples.get1DDensity("Omega_m0")
        estimate = fit["Omega_m0"]
        errors = f"^{{+{estimate.upper - estimate.median:.3f}}}_{{-{estimate.median - estimate.lower:.3f}}}"
        look: dict[str, Any] = {
            "color": (BLUE, ORANGE, GREY, GREEN, PURPLE)[k % 5],
            "linestyle": ("-", "--", ":", "-.")[k % 4],
        }
        axes.plot(
            density.x,
            density.P / density.norm_integral(),
            label=f"{plain(name)}: ${estimate.median:.3f}{errors}$",
            **look,
        )
    axes.set(
        xlabel=label("Omega_m0"), ylabel="posterior density", ylim=(0, (1.05 + 0.13 * len(fits)) * axes.get_ylim()[1])
    )
    axes.legend(loc="upper left")
    mark_simulated(figure, any(fit.provenance.simulated for fit in fits.values()))
    return figure


@styled
def luminosity_relation(calibration: Calibration, quasars: Quasars, cosmology: Cosmology) -> Figure:
    """L_X against L_UV in the given cosmology, with the calibrated relation and the residuals from it.

    Where the relation drifts, the line is that at the median redshift; the residuals are each from its own.
    """
    figure = new_figure(6.2, 6.0)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(2.3, 1))
    uv, x = luminosities(quasars, cosmology)
    distances = np.log10(cosmology.luminosity_distance(quasars.z) * cosmology.H0)
    design = calibration.design(quasars).at(distances)
    linear, (line, curve) = design.linearise(calibration.pivoted), relation_line(calibration, quasars, cosmology)
    delta = calibration["delta"].mean

    cloud(upper, uv, x, quasars.log_fx_err, f"{len(quasars):,} quasars")
    cloud(lower, uv, linear.residual)
    for axes, centre in (upper, curve), (lower, 0 * curve):
        axes.plot(line, centre, color=ORANGE, label=rf"calibration, $\gamma$ = {calibration['gamma'].mean:.3f}")
        axes.plot(line, centre + delta, ":", color=ORANGE, label=rf"$\pm\delta$ = {delta:.3f}")
        axes.plot(line, centre - delta, ":", color=ORANGE)
    binned(lower, uv, linear.residual, linear.error, np.linspace(uv.min(), uv.max(), 15))
    unit = r"\,/\,\mathrm{erg\,s^{-1}\,Hz^{-1}})$"
    upper.set(ylabel=r"$\log_{10}(L_\mathrm{X}" + unit, xlim=line[[0, -1]])
    lower.set(xlabel=r"$\log_{10}(L_\mathrm{UV}" + unit, ylabel=r"$\Delta\log_{10} L_\mathrm{X}$")
    title = rf"$H_0$ = {cosmology.H0:g} km s$^{{-1}}$ Mpc$^{{-1}}$, $\Omega_\mathrm{{m}}$ = {cosmology.Omega_m0:.3f}"
    upper.legend(loc="upper left", markerscale=3, title=title, alignment="left")
    lower.legend(handles=[lower.containers[0]], loc="lower left")
    mark_simulated(figure, calibration.provenance.simulated or quasars.simulated)
    return figure
