"""Figures of cosmological fits, and of comparisons between models."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..checks import Floats
from ..errors import InputError
from ..fits.comparison import ModelComparison
from ..fits.fitted import HOSTED, FittedData
from ..fits.result import CosmologyFit
from ..inference.goodness import chi2_tail
from ..models.any_cosmology import AnyCosmology
from ..studies.tension import Tension
from ..tables.results import validity_tag
from .canvas import Sheet, inches, mark_simulated, panel, root, sheet
from .expansion import DISTANCE_LABEL
from .legends import key, key_below
from .points import MOST_UNBINNED, arrows, binned, cloud, measured, redshift_edges
from .style import BLUE, DELTA_CHI2, GREY, ORANGE, PURPLE, REDSHIFT, look, p_value, plain, styled

_AXES = {
    "supernovae": "magnitude",
    "BAO": r"$D\,/\,r_\mathrm{d}$",
    "chronometers": "$H$\n[km/s/Mpc]",
    "masers": "$D_A$ [Mpc]",
    "candles": DISTANCE_LABEL,
}
_ROUNDING = 0.05  # A Δχ² this little below 0 needs no room of its own.
_BAO = {"DM": "$D_M$", "DH": "$D_H$", "DV": "$D_V$"}


@styled
def data_and_residuals(fit: CosmologyFit, *, fig: Sheet | None = None) -> Figure:
    """Each data set of a fit with the best model, above its residuals Δ: over their errors, or binned if many.

    The errors are the covariance's diagonal, so correlated points scatter less than they suggest.
    """
    shown = [each for each in fit.data if len(each.z)]
    if not shown:
        if fit.data:
            raise InputError(f"the {fit.label} have no rows in redshift to draw; `corner` shows this fit")
        raise InputError("this fit does not hold its data, since an earlier version stored it; fit them again")
    figure = sheet(fig, 0.8 + 1.8 * len(shown))
    # As many columns as leave each data set a part of the figure that is wider than it is high.
    width, height = inches(figure)
    columns = int(np.clip(min(np.sqrt(len(shown) * width / height), width / 3), 1, len(shown)))
    rows = math.ceil(len(shown) / columns)
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[1.8, 1] * rows, hspace=0)
    for rank, data in enumerate(shown):
        row, column = divmod(rank, columns)
        upper = figure.add_subplot(grid[2 * row, column])
        lower = figure.add_subplot(grid[2 * row + 1, column], sharex=upper)
        _draw(upper, lower, data, fit.cosmology)
        lower.set_xlabel(REDSHIFT if rank + columns >= len(shown) else "")
    name = f"best {fit.model}" + (f" for {fit.label}" if len(shown) < len(fit.data) else "")
    upper.plot([], [], color="black", lw=0.8, label=plain(name + validity_tag(fit)))
    figure.align_ylabels()
    mark_simulated(figure, fit)
    key_below(figure)
    return root(figure)


def _draw(upper: Axes, lower: Axes, data: FittedData, cosmology: AnyCosmology) -> None:
    hosted = data.quantity == HOSTED
    fine = np.geomspace(0.9 * data.z[~hosted].min(), 1.03 * data.z.max(), 200)
    many = len(data.z) > MOST_UNBINNED
    residuals = data.value - data.prediction
    limit = data.to_limit != 0 if len(data.to_limit) else np.zeros(len(data.z), dtype=bool)
    if hosted.any():
        z = data.z[hosted]
        errors = data.error[hosted]
        name = "with a host's modulus"
        if many:
            cloud(upper, z, data.value[hosted], errors, name, PURPLE)
            binned(lower, z, residuals[hosted], errors, np.array([z.min(), z.max()]), PURPLE)
        else:
            measured(upper, z, data.value[hosted], errors, name, PURPLE, "s")
            measured(lower, z, residuals[hosted] / errors, np.ones(len(z)), "", PURPLE, "s")
    for rank, quantity in enumerate(dict.fromkeys(data.quantity[~hosted].tolist())):
        rows = data.quantity == quantity
        colour = look(rank)["color"]
        marker = "os^"[rank]
        detected = rows & ~limit
        z = data.z[detected]
        errors = data.error[detected]
        if data.kind in _AXES:
            upper.plot(fine, data.curve(cosmology, fine, quantity), color="black", lw=0.6, zorder=3)
        else:  # A user's own kind of probe is known only at its rows.
            upper.plot(np.sort(z), data.prediction[rows][np.argsort(z)], color="black", lw=0.6, zorder=3)
        if many:
            cloud(upper, z, data.value[detected], errors, colour=colour)
            binned(lower, data.z[rows], residuals[rows], data.error[rows], redshift_edges(data.z[rows]))
        else:
            measured(upper, z, data.value[detected], errors, _BAO.get(quantity, ""), colour, marker)
            measured(lower, z, residuals[detected] / errors, np.ones(len(z)), "", colour, marker)
    if limit.any():
        to_limit = data.to_limit[limit]
        arrows(upper, data.z[limit], data.value[limit] + to_limit, "limits", up=to_limit[0] < 0)
    lower.locator_params(axis="y", nbins=3, steps=[1, 2, 5, 10])
    lower.axhline(0, color=GREY, lw=0.6, zorder=1)
    upper.set_ylabel(_AXES.get(data.kind) or plain(str(data.quantity[0])))
    upper.tick_params(labelbottom=False)
    upper.set_title(rf"{plain(data.label)}: $\chi^2 = {data.chi2:.1f}$, $N = {data.n_points}$", fontsize="medium")
    lower.set_ylabel(r"$\langle\Delta\rangle$" if many else r"$\Delta/\sigma$")


@styled
def model_comparison(test: ModelComparison, *, ax: Axes | None = None) -> Figure:
    """The share of the mocks whose Δχ² is above each value, beside Wilks' where that applies, with the data marked."""
    axes = panel(ax)
    xlabel = f"{DELTA_CHI2} in favour of {plain(test.model)}"
    draw_mock_tail(axes, test, test.null, test.label, xlabel, test.dof if test.nested else None)
    mark_simulated(axes, test)
    return root(axes)


def draw_mock_tail(
    axes: Axes,
    test: ModelComparison | Tension,
    source: str,
    data: str,
    xlabel: str,
    dof: int | None = None,
    colours: tuple[str, str] = (BLUE, ORANGE),
) -> None:
    """The mocks of the model `source` and then the data, in their `colours`, and Wilks' law if it has `dof`."""
    mocks = np.sort(test.mock_delta_chi2)
    least = min(mocks[0], test.delta_chi2)
    bottom = 0.0 if least > -_ROUNDING else least - 1
    top = bottom + 1.08 * (max(mocks[-1], test.delta_chi2, bottom + 1) - bottom)
    title = f"{len(mocks):,} mocks of {plain(source)}"
    axes.stairs(*_tail(mocks, bottom), fill=True, color=colours[0], alpha=0.45, label=title)
    if dof is not None:
        fine = np.linspace(0, top, 200)
        wilks = [chi2_tail(value, dof) for value in fine]
        axes.plot(fine, wilks, "--", color="black", lw=0.9, label=rf"Wilks: $\chi^2_{{{dof}}}$")
    name = f"{plain(data)}: {p_value(test.p_value, test.is_limit)}{validity_tag(test)}"
    axes.vlines(test.delta_chi2, 0, 1, color=colours[1], label=name)
    axes.set(xlabel=xlabel, ylabel="share of mocks above", yscale="log")
    axes.set(xlim=(bottom, top), ylim=(0.3 / len(mocks), 1))
    key(axes, "upper right")
    axes.set_yticks(10.0 ** np.arange(np.ceil(np.log10(axes.get_ylim()[0])), 1))  # None beside the key, above 1.
    axes.set_yticks([], minor=True)


def _tail(ordered: Floats, bottom: float) -> tuple[Floats, Floats]:
    """The share above each step, and the steps' edges. Every one of the largest values is a step."""
    above = np.unique(np.geomspace(1, len(ordered), 1000).round().astype(int))[::-1]
    return above / len(ordered), np.append(bottom, ordered[len(ordered) - above])
