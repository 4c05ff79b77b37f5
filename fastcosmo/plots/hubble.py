"""The Hubble diagram of calibrated candles."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from .. import checks
from ..candles.diagram import HubbleDiagram
from ..checks import Floats
from ..errors import InputError
from ..expansion.reconstruction import Reconstruction
from ..inference.posterior import QUANTILES
from ..models.cosmology import Cosmology
from ..parameter import SHARED
from ..probes.bao import BAO
from ..probes.probe import Probe
from ..probes.supernovae import Supernovae
from ..records import Record
from .canvas import Sheet, mark_simulated, panel, root, sheet
from .expansion import flat_label
from .legends import key
from .points import MOST_UNBINNED, arrows, binned, cloud, measured, redshift_edges
from .style import BLUE, GREEN, ORANGE, PURPLE, REDSHIFT, plain, styled

_CURVE_POINTS = 300


@styled
def hubble_diagram(
    diagram: HubbleDiagram,
    expansion: Reconstruction | ArrayLike | None = None,
    *,
    calibrators: Probe | Sequence[Probe] = (),
    H0: float = 70.0,
    Omega_m0: float | None = None,
    ax: Axes | None = None,
    fig: Sheet | None = None,
) -> Figure:
    """The candles' distance moduli for `H0`, beside flat ΛCDM and the distances that they were calibrated on.

    `expansion` is the reconstruction, or the array of draws. Supernovae or BAO given as `calibrators` are drawn as
    points too. `Omega_m0` is by default the calibrators' best fit. A second panel shows the difference from ΛCDM,
    unless `ax` is given. Its error bars include the error that the points share, so neighbours move together.
    """
    if ax is not None and fig is not None:
        raise InputError("give ax for one panel or fig for two, not both")
    if isinstance(expansion, Record) and not isinstance(expansion, Reconstruction):
        raise InputError(
            f"expansion must be a reconstruction or its draws, not {type(expansion).__name__}; "
            "give probes as calibrators=, and a fit's Ωm as Omega_m0="
        )
    probes = [calibrators] if isinstance(calibrators, Probe) else list(calibrators)
    if Omega_m0 is None:
        Omega_m0 = expansion.Omega_m0 if isinstance(expansion, Reconstruction) else diagram.supernova_omega_m
    flat = Cosmology(H0=H0, Omega_m0=SHARED["Omega_m0"].usual if Omega_m0 is None else Omega_m0)
    z = diagram.z
    moduli, errors = diagram.distance_modulus(H0)
    bands = [] if expansion is None else _bands(diagram, expansion, H0)
    anchors = [(probe, *_distances(probe, flat, expansion)) for probe in probes]

    panels = [panel(ax)] if ax is not None else sheet(fig, 3.9).subplots(2, sharex=True, height_ratios=(2.4, 1))
    upper = panels[0]
    noun = diagram.label
    whole = diagram.calibrated.all() or not diagram.calibrated.any()
    limit = diagram.candles.upper_limit
    for group, colour, role in (diagram.calibrated, BLUE, "calibrating "), (~diagram.calibrated, GREEN, "other "):
        chosen = group & ~limit
        name = f"{chosen.sum():,} {'' if whole else role}{noun}"
        cloud(upper, z[chosen], moduli[chosen], errors[chosen], name, colour)
    if limit.any():
        gaps = 5 * diagram.to_limit[limit]
        arrows(upper, z[limit], moduli[limit] + gaps, f"{limit.sum():,} limits", up=bool(gaps[0] < 0))
    if "beta_z" in diagram.relation.names:
        upper.plot([], [], " ", label="(trend in $z$ allowed for)")

    reach = np.concatenate([z, *(at for _, at, _, _ in anchors)])
    fine = np.geomspace(reach.min(), 1.02 * reach.max(), _CURVE_POINTS)
    for axes in panels:
        for at, quantiles, name, dashes in bands:
            low, median, high = quantiles - (0 if axes is upper else flat.distmod(at))
            axes.plot(at, median, color=ORANGE, ls=dashes, lw=0.9, label=name)
            axes.fill_between(at, low, high, color=ORANGE, alpha=0.2, lw=0)
        curve = flat.distmod(fine) * (axes is upper)
        axes.plot(fine, curve, "--", color="black", lw=0.6, label=flat_label(float(flat.Omega_m0)), zorder=3)
    for probe, at, excess, excess_err in anchors:
        if isinstance(probe, Supernovae):
            cloud(upper, at, flat.distmod(at) + excess, name=f"{len(at):,} {probe.label}", colour=PURPLE)
        elif len(at):
            measured(upper, at, flat.distmod(at) + excess, excess_err, probe.label, PURPLE, "s")
    for lower in panels[1:]:
        columns, core = diagram.low_rank()
        binned(lower, z, moduli - flat.distmod(z), errors, redshift_edges(z), BLUE, shared=(5 * columns, core))
        for probe, at, excess, excess_err in anchors:
            if len(at) > MOST_UNBINNED:
                binned(lower, at, excess, excess_err, redshift_edges(at), PURPLE)
            else:
                measured(lower, at, excess, excess_err, probe.label, PURPLE, "s")
        lower.set_ylabel(r"binned $\Delta\mu$")
    # Even in ln(1+z), so that the few furthest objects do not crowd the rest.
    upper.set_xscale("function", functions=(np.log1p, np.expm1))
    upper.locator_params(axis="x", nbins=8, steps=[1, 2, 5, 10])
    upper.set(ylabel=f"distance modulus $\\mu$\nfor $H_0 = {H0:g}$", xlim=(0, fine[-1]))
    panels[-1].set_xlabel(REDSHIFT)
    mark_simulated(upper if ax is not None else upper.figure, diagram, *probes)
    key(upper, "lower right", clear=(np.append(z, fine), np.append(moduli, flat.distmod(fine))), share=0.75)
    return root(upper)


def _modulus(log_distance: Floats, H0: ArrayLike) -> Floats:
    """μ, from log10(D_L·H0) in km/s."""
    return 5 * (log_distance - np.log10(H0)) + 25


def _bands(
    diagram: HubbleDiagram, expansion: Reconstruction | ArrayLike, H0: float
) -> list[tuple[Floats, Floats, str, str]]:
    """For each stretch of the calibrating distances: redshifts, the QUANTILES of μ there, a name and a line style."""
    z = diagram.z

    def moduli(log_distances: Floats) -> Floats:
        return _modulus(np.quantile(log_distances, QUANTILES, axis=0), H0)

    if isinstance(expansion, Reconstruction):
        edge = min(expansion.z_max, 1.02 * z.max())
        name = plain(f"GP from {expansion.label}, 68%")
        stretches = [(min(z.min(), edge / 2), edge, name, "-"), (edge, z.max(), "extrapolated", ":")]
        found = [(np.geomspace(a, b, _CURVE_POINTS), name, dashes) for a, b, name, dashes in stretches if a < b]
        return [(at, moduli(expansion.log_distance(at)), name, dashes) for at, name, dashes in found]
    draws = np.atleast_2d(checks.finite("expansion", expansion))
    if draws.shape[1] != len(z):
        z = z[diagram.calibrated]
    if draws.shape[1:] != z.shape:
        raise InputError(
            f"the draws have shape {draws.shape}, but the diagram has {len(diagram):,} points; "
            "give a column for each point, or leave the draws out"
        )
    order = np.argsort(z)[np.unique(np.linspace(0, len(z) - 1, 10 * _CURVE_POINTS).astype(int))]
    return [(z[order], moduli(draws[:, order]), plain("the given distances, 68%"), "-")]


def _distances(
    probe: Probe, cosmology: Cosmology, expansion: Reconstruction | ArrayLike | None
) -> tuple[Floats, Floats, Floats]:
    """The redshifts of the rows that measure a distance, their excess in μ over the cosmology, and its error.

    A probe's scale is free, so its points are put on the reconstruction if there is one, and else on the cosmology.
    """
    z, excess, errors = _excess(probe, cosmology)
    if isinstance(expansion, Reconstruction) and len(z):
        curve = _modulus(expansion.mean_log_distance(z), cosmology.H0) - cosmology.distmod(z)
        excess = excess - np.average(excess - curve, weights=errors**-2)
    return z, excess, errors


def _excess(probe: Probe, cosmology: Cosmology) -> tuple[Floats, Floats, Floats]:
    if not isinstance(probe, Probe):
        raise InputError(f"calibrators must be Supernovae, BAO or Chronometers, not {type(probe).__name__}")
    observed = probe.observed
    predicted = probe.predict(cosmology)
    errors = np.sqrt(probe.covariance.diagonal())
    if isinstance(probe, Supernovae):
        return probe.z, observed - predicted, errors
    rows = probe.quantity == "DM" if isinstance(probe, BAO) else np.zeros(len(probe), bool)
    return probe.z[rows], 5 * np.log10(observed / predicted)[rows], 5 / np.log(10) * (errors / observed)[rows]
