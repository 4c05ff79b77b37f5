"""Figures of an expansion history."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..expansion import prior
from ..expansion.reconstruction import Reconstruction
from ..fits.result import CosmologyFit
from ..inference.posterior import QUANTILES
from ..models.cosmology import Cosmology
from ..models.universes import Universes
from ..parameter import SHARED
from ..tables.results import typeset_model, validity_tag
from .canvas import Sheet, inches, mark_simulated, root, sheet
from .legends import SMALLEST, font_size, key_below
from .style import BLUE, GREY, ORANGE, REDSHIFT, plain, plain_log_ticks, styled

DISTANCE_LABEL = "$\\log D_L H_0$\n[km s$^{-1}$]"
_LABELS = {
    "distance": DISTANCE_LABEL,
    "excess": r"$\Delta\log D_L$",
    "h": "$H/H_0$",
    "om": r"$\mathrm{Om}(z)$",
    "q": "$q(z)$",
    "w": "$w(z)$",
}
_DRAWS = 2000  # Of a fit's samples.


def flat_label(omega_m: float) -> str:
    return rf"flat $\Lambda$CDM, $\Omega_\mathrm{{m}} = {omega_m:.3f}$"


def source(expansion: Reconstruction | CosmologyFit) -> str:
    """Which data it shows."""
    model = f"{expansion.model} " if isinstance(expansion, CosmologyFit) else ""
    return typeset_model(plain(f"{model}from {expansion.label}{validity_tag(expansion)}"))


@styled
def expansion_history(
    result: Reconstruction | CosmologyFit,
    curves: Sequence[str] | None = None,
    *,
    Omega_m0: float | None = None,
    fig: Sheet | None = None,
) -> Figure:
    """Bands against redshift, beside flat ΛCDM. `curves` picks among "distance", "excess", "h", "om", "q" and "w".

    By default a reconstruction has the first four, and a fit "excess", "h", "q" and, if it has an Ωm, "w". `Omega_m0`
    is that of the flat ΛCDM, and the one that "w" assumes where the result has none.
    """
    if isinstance(result, Reconstruction):
        universes = result.universes()
        z_max = result.z_max
        usual = result.Omega_m0
        default = ["distance", "excess", "h", "om"]
    elif isinstance(result, CosmologyFit):
        universes = result.universes(slice(0, -1, max(len(result.samples) // _DRAWS, 1)))
        z_max = result.reach
        usual = result.best.get("Omega_m0", SHARED["Omega_m0"].usual)
        has_matter = universes.matter is not None or Omega_m0 is not None
        default = ["excess", "h", "q", "w"] if has_matter else ["excess", "h", "q"]
    else:
        raise InputError(f"expansion_history takes a reconstruction or a fit, not {type(result).__name__}")
    names = checks.listed(default if curves is None else curves)
    if not names:
        raise InputError(f"curves is empty; choose among {', '.join(_LABELS)}")
    omega_m = usual if Omega_m0 is None else checks.number("Omega_m0", Omega_m0, 0, 1)
    assumed = Omega_m0 if universes.matter is None else None
    flat = Cosmology(H0=100.0, Omega_m0=omega_m)
    reference = Universes(
        lambda z: (flat.comoving_distance(z)[None] / flat.hubble_distance, flat.H_over_H0(z)[None]), np.zeros(1)
    )
    z = np.expm1(np.linspace(0, np.log1p(z_max), 200))[1:].clip(max=z_max)

    figure = sheet(fig, 0.6 + 1.2 * len(names))
    width, height = inches(figure)
    columns = 2 if width > 1.1 * height and len(names) % 2 == 0 else 1
    grid = figure.subplots(len(names) // columns, columns, sharex=True, squeeze=False)
    for axes, name in zip(grid.T.flat, names, strict=True):
        draws = _curve(universes, checks.choice("a curve", name, _LABELS), z, assumed)
        line = np.full(len(z), -1.0) if name == "w" else _curve(reference, name, z, None)[0]
        zero = line if name == "excess" else 0
        _band(axes, z, draws - zero, source(result))
        axes.plot(z, line - zero, "--", color=ORANGE, lw=1, label=flat_label(omega_m))
        axes.set(ylabel=_LABELS[name], xlim=(0, z_max))
        _limit(axes, name, omega_m)
    for axes in grid[-1]:
        axes.set_xlabel(REDSHIFT)
    figure.align_ylabels()
    mark_simulated(figure, result)
    key_below(figure)
    return root(figure)


def _curve(universes: Universes, name: str, z: Floats, omega_m: float | None) -> Floats:
    if name in ("distance", "excess"):
        return universes.log_distance(z)
    return universes.w(z, omega_m) if name == "w" else getattr(universes, name)(z)


def _limit(axes: Axes, name: str, omega_m: float) -> None:
    """Where few data hold them, h and Om spread over decades, and q and w have no bound."""
    low, high = axes.get_ylim()
    if name == "h" and high > 20:
        _logarithmic(axes)
    elif name == "om" and high > 3:  # This loses only the band's negative edge.
        _logarithmic(axes)
        axes.set_ylim(0.1 * omega_m, 1.5 * axes.dataLim.y1)
    elif name == "q":
        axes.set_ylim(max(low, -2), min(high, 2))
    elif name == "w":
        axes.set_ylim(np.clip(low, -3, -1.1), np.clip(high, -0.9, 1))


def _band(axes: Axes, z: Floats, draws: Floats, name: str) -> None:
    """The median of draws[draw, z], with its 68% and 95% bands."""
    lowest, lower, median, upper, highest = np.nanquantile(draws, [0.025, *QUANTILES, 0.975], axis=0)
    axes.fill_between(z, lowest, highest, color=BLUE, alpha=0.18, linewidth=0)
    axes.fill_between(z, lower, upper, color=BLUE, alpha=0.3, linewidth=0)
    axes.plot(z, median, color=BLUE, label=name + plain(": median, 68%, 95%"))


def _logarithmic(axes: Axes) -> None:
    axes.set_yscale("log")
    plain_log_ticks(axes.yaxis)


@styled
def hyperparameters(expansion: Reconstruction, *, fig: Sheet | None = None) -> Figure:
    """The posterior of σ_f and ℓ on the cells over which they are summed, with the marginals beside the priors."""
    figure = sheet(fig, 3.6)
    (top, corner), (joint, side) = figure.subplots(
        2, 2, sharex="col", sharey="row", width_ratios=(3, 1.2), height_ratios=(1.2, 3)
    )
    edges = (prior.AMPLITUDE_EDGES, prior.LENGTH_EDGES)
    hyperprior = expansion.options.hyperprior
    masses = np.histogram2d(expansion.sigma_f, expansion.length, edges)[0].T / len(expansion)
    expected = np.exp(prior.log_cell_masses(hyperprior)).reshape(masses.shape)
    joint.pcolormesh(*edges, masses, cmap="Blues", rasterized=True)
    joint.set(xscale="log", yscale="log", xlabel=r"amplitude $\sigma_f$", ylabel=r"length $\ell$")
    joint.set_yticks([0.05, 0.1, 0.2, 0.5, 1, 2], labels=["0.05", "0.1", "0.2", "0.5", "1", "2"])
    joint.xaxis.set_major_formatter("{x:g}")
    found = f"posterior {source(expansion)}"
    assumed = f"{hyperprior} prior"
    for axis, axes, direction in (0, top, "vertical"), (1, side, "horizontal"):
        axes.stairs(masses.sum(axis), edges[axis], orientation=direction, color=BLUE, lw=1.2, label=found)
        axes.stairs(expected.sum(axis), edges[axis], orientation=direction, color=GREY, ls="--", label=assumed)
    lowest = np.clip(np.quantile(expansion.sigma_f, 0.001) / 2, edges[0][0], 0.03)
    top.set(ylabel="$P$(cell)", xlim=(lowest, edges[0][-1]))
    side.set(xlabel="$P$(cell)", ylim=edges[1][[0, -1]])
    corner.axis("off")
    text = rf"$\ln B = {expansion.log_bayes_factor:.1f}$" + "\nagainst\n" + r"flat $\Lambda$CDM"
    size = min(font_size("legend.fontsize"), max(SMALLEST, 2.3 * inches(figure)[0]))
    corner.text(0.5, 0.5, text, transform=corner.transAxes, ha="center", va="center", size=size, in_layout=False)
    mark_simulated(figure, expansion)
    key_below(figure)
    return root(figure)
