"""A candle's relation, in the luminosities that its field uses."""

import numpy as np
from matplotlib.figure import Figure

from ..candles.calibration import Calibration
from ..candles.diagnostics.luminosity import luminosities, relation_line
from ..catalogs import Candles, Intrinsic, LuminosityForm
from ..models.any_cosmology import AnyCosmology
from .canvas import Sheet, mark_simulated, root, sheet
from .legends import key
from .points import arrows, bin_count, binned, cloud
from .style import ORANGE, plain, styled


@styled
def luminosity_relation(
    calibration: Calibration, candles: Candles, cosmology: AnyCosmology, *, fig: Sheet | None = None
) -> Figure:
    """The response against the first covariate, at the distances of `cosmology`, with the relation and the residuals.

    Where the relation has other terms, the line holds them at typical values; the residuals are each from its own.
    """
    x, y = luminosities(candles, cosmology)
    form = _form(candles)
    distances = np.log10(cosmology.luminosity_distance(candles.z) * cosmology.H0)
    linear = calibration.design(candles).at(distances).linearise(calibration.pivoted)
    line, curve = relation_line(calibration, candles, cosmology)
    gamma = calibration["gamma"].mean
    delta = calibration["delta"].mean

    figure = sheet(fig, 3.9)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(2.2, 1))
    limit, detected = candles.upper_limit, ~candles.upper_limit
    cloud(upper, x[detected], y[detected], candles.y_err[detected], plain(f"{detected.sum():,} {candles.noun}"))
    cloud(lower, x[detected], linear.residual[detected])
    arrows(upper, x[limit], y[limit], plain(f"{limit.sum():,} upper limits"))
    arrows(lower, x[limit], (linear.residual + linear.to_limit)[limit])
    for axes, centre in (upper, curve), (lower, 0 * curve):
        axes.plot(line, centre, color=ORANGE, label=rf"$\gamma = {gamma:.3f}$")
        axes.plot(line, centre + delta, ":", color=ORANGE, label=rf"$\pm\delta = {delta:.3f}$")
        axes.plot(line, centre - delta, ":", color=ORANGE)
    binned(lower, x, linear.residual, linear.error, np.linspace(x.min(), x.max(), bin_count(len(x)) + 1))
    matter = rf", $\Omega_\mathrm{{m}} = {cosmology.Omega_m0:.3f}$" if hasattr(cosmology, "Omega_m0") else ""
    upper.plot([], [], " ", label=f"$H_0 = {cosmology.H0:g}${matter}")
    upper.set(ylabel=form.y.label, xlim=line[[0, -1]])
    lower.set(xlabel=form.x[0].label, ylabel="residual")
    figure.align_ylabels()
    mark_simulated(figure, calibration, candles)
    key(upper, "upper left" if gamma > 0 else "upper right", clear=(x, y), share=0.6)
    return root(figure)


def _form(candles: Candles) -> LuminosityForm:
    """The field's own, or else each measurement with its power of the distance in Mpc."""

    def scaled(label: str, power: float) -> Intrinsic:
        return Intrinsic("", label + (rf"$\,{power:+g}\,\log\,(D_L\,/\,\mathrm{{Mpc}})$" if power else ""))

    x = scaled(candles.x_labels[0], candles.covariates[0].power)
    return candles.luminosity_form or LuminosityForm(scaled(candles.y_label, candles.y_power), (x,))
