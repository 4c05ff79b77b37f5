"""A calibrated relation, laid over candles that need not be the calibrating ones."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...catalogs import Candles
from ...catalogs.overlap import shared_rows
from ...checks import Floats, Indices
from ...errors import InputError
from ...expansion.reconstruction import Reconstruction
from ..engines.distance_draws import standard_distances
from ..relation.design import Design
from ..relation.form import LIMITS, check_candles, check_form
from ..relation.parameters import Relation


class Applied(NamedTuple):
    """The design, the candles with any flux limits of their own, and which of them `calibrated` the relation."""

    design: Design
    candles: Candles
    calibrated: NDArray[np.bool_]


def apply(
    relation: Relation,
    candles: Candles,
    calibrating: Candles,
    mean_distance: Floats,
    expansion: Reconstruction | None,
    left_out: Candles | None,
) -> Applied:
    """The last four arguments are a `Calibration`'s.

    A calibrating object keeps the very numbers that calibrated, and only others get a latent form of their own.
    """
    check_candles(candles)
    observed = relation.measure(calibrating)
    count = len(calibrating)
    own = Design.over(relation, observed, mean_distance, candles.noun)
    if candles is calibrating:
        return Applied(own, candles, np.ones(count, dtype=bool))
    if len({candles.kind, calibrating.kind} - {Candles.kind}) > 1:
        raise InputError(f"these {candles.noun} are another kind of candle than the calibrated {calibrating.noun}")
    if len(candles.covariates) != len(relation.slopes):
        raise InputError(f"these {candles.noun} have other covariates than the calibrated ones")
    rows = shared_rows(candles, calibrating)
    rows[candles.upper_limit != calibrating.upper_limit[rows]] = -1  # A limit is never the same datum as a detection.
    if relation.form.limit_column == LIMITS and LIMITS not in candles.extra:
        candles = _with_limits(candles, rows, calibrating, left_out)
    check_form(relation.form, candles)

    others = np.flatnonzero(rows < 0)
    distances = np.append(mean_distance, _distances_at(candles.z[others], calibrating.z, mean_distance, expansion))
    union = Design.over(relation, observed.joined(relation.measure(candles).take(others)), distances, candles.noun)
    places = np.where(rows < 0, count + np.cumsum(rows < 0) - 1, rows)
    measurements = own.measurements.joined(union.measurements.take(count + np.arange(len(others)))).take(places)
    if not np.array_equal(measurements.z, candles.z):
        candles = replace(candles, z=measurements.z)
    design = Design(relation, measurements, distances[places], candles.noun, fitted_to_limits=own.fitted_to_limits)
    return Applied(design, candles, rows >= 0)


def _distances_at(z: Floats, known_z: Floats, known: Floats, expansion: Reconstruction | None) -> Floats:
    """The mean over the draws of log10(D_L·H0), extrapolated where need be."""
    if not len(z):
        return z
    if expansion is not None:
        return expansion.mean_log_distance(z)
    # An array of draws says nothing of other redshifts. Follow its offset from a standard model there.
    standard_known, standard = np.split(standard_distances(np.append(known_z, z)), [len(known)])
    order = np.argsort(known_z)
    return standard + np.interp(z, known_z[order], (known - standard_known)[order])


def _with_limits(candles: Candles, rows: Indices, calibrating: Candles, left_out: Candles | None) -> Candles:
    """The candles with the flux limits that `calibrate` was given for each of them."""
    limits = np.where(rows >= 0, calibrating.extra[LIMITS][rows], np.nan)
    if left_out is not None:
        beyond = shared_rows(candles, left_out)
        limits = np.where(beyond >= 0, left_out.extra[LIMITS][beyond], limits)
    if np.isnan(limits).any():
        raise InputError(f"row {np.isnan(limits).argmax()} has no known flux limit; give them in extra[{LIMITS!r}]")
    return replace(candles, extra=candles.extra | {LIMITS: limits})
