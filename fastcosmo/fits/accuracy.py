"""Whether the distances that a fit used are those of a finer integral of the same model."""

import math

import numpy as np

from ..checks import Floats
from ..errors import InputError
from ..kernels.fits.chi2 import Tables
from ..kernels.models.friedmann import FAR
from ..models.nodes import INTERVALS, NODES
from .combined import Combined
from .search import Best

_FINER = 8  # Panels between two nodes, of four steps each.
# Errors that would have this χ² as a signal can move no estimate by more than a tenth of its error.
_HARMLESS_CHI2 = 0.01
_HARMLESS_DEX = 1e-5
_MASER_DEX = 0.005  # The error of the best maser's distance.
_STALLING_RATE = 0.5
_THETA_PRECISION = 2.5e-4


def check_distances(combined: Combined, best: Best, others: Floats | None = None) -> tuple[str, ...]:
    """Refuse a model that is too abrupt for the nodes, at the best point or at a quarter of the `others`.

    A smooth model is beyond them only if it all but stops expanding, and that is returned as a fault.
    """
    grid = combined.curves.grid
    integrator = combined.integrator
    tables = combined.tables(best.quadratic)
    at = combined.evaluate(tables, best.point[None] if others is None else np.vstack([best.point, others]), curves=True)
    between = np.expm1(grid.spacing * (np.arange(INTERVALS) + 0.5))
    z = np.concatenate([grid.redshifts()[1 : INTERVALS + 1], between, tables.sites.z[NODES:]])
    values = at.values
    comoving, rates = integrator.trace(values, z, grid.spacing / _FINER)
    with np.errstate(invalid="ignore", divide="ignore"):
        exact = np.log10(integrator.transverse(values, comoving) / np.log1p(z))
    on_grid = grid.evaluate(combined.background(at).shapes, z[: 2 * INTERVALS], np.zeros(2 * INTERVALS))
    errors = abs(exact - np.column_stack([on_grid, at.excess[:, NODES:]]))
    errors[:, 2 * INTERVALS :] += abs(np.log10(rates[:, 2 * INTERVALS :]) - at.log_rate[:, NODES:])

    signals = np.where(errors < _HARMLESS_DEX, 0, errors**2) * _weights(tables)
    if combined.theory.has_radiation:
        far = integrator.trace(values, np.array([FAR]))[0] / combined.columns(at, ["far_distance"]) - 1
        signals = np.column_stack([signals, (far / _THETA_PRECISION) ** 2])
        z = np.append(z, FAR)
    is_wrong = ~(signals.sum(axis=1) < _HARMLESS_CHI2)
    if not (is_wrong[0] or is_wrong.mean() > 0.25):
        return ()
    row = int(is_wrong.argmax())
    if np.nanmin(rates[row], initial=1) < _STALLING_RATE or combined.columns(at, ["Omega_k0"])[row, 0] < 0:
        return ("the best model all but stops expanding, and its distances are not accurate; narrow the bounds",)
    where = z[np.nan_to_num(signals[row], nan=np.inf).argmax()]
    raise InputError(
        f"{combined.theory.model.title} changes too abruptly for these data: by z = {where:.3g} its distances on the "
        f"fit's nodes, which are {grid.spacing:.2g} apart in ln(1+z), are not those of a finer integral; smooth it"
    )


def _weights(tables: Tables) -> Floats:
    """About the inverse variance, in dex, of the data that read each node, each interval and each other site."""
    fisher = tables.quadratic.fisher
    by_node = fisher.diagonal()[1 : INTERVALS + 1] / 2 if len(fisher) else np.zeros(INTERVALS)
    terms = len(tables.scaled.base)
    by_term = np.full(terms, math.log(10) ** 2 * np.sum(tables.scaled.data[:1] ** 2) / max(terms, 1))
    return np.concatenate([by_node, by_node, by_term, np.full(len(tables.galaxies.z), _MASER_DEX**-2)])
