"""Luminosities in an assumed cosmology, and the relation between them by LINMIX."""

from dataclasses import replace
from typing import Any

import numpy as np

from ... import checks
from ...catalogs import Candles
from ...checks import Floats
from ...errors import InputError
from ...inference.linmix import Regression, linmix
from ...models.any_cosmology import AnyCosmology
from ...models.cosmology import Cosmology
from ...records import notes_on
from ..calibration import Calibration


@checks.keywords()
def luminosities(candles: Candles, cosmology: AnyCosmology) -> tuple[Floats, Floats]:
    """The first covariate and the response in the field's usual form: for quasars, log10 of L_UV and L_X in erg/s/Hz.

    Candles that have no such form are taken to 1 Mpc. The response is an upper limit where the candles' y is one.
    """
    if not isinstance(candles, Candles) or not isinstance(cosmology, AnyCosmology) or cosmology.shape:
        raise InputError("luminosities take a catalogue of candles and one Cosmology, or one cosmology of a Model")
    log_distance = np.log10(cosmology.luminosity_distance(candles.z))
    usual = candles.luminosity_form
    first = candles.covariates[0]
    x = first.values + first.power * log_distance
    y = candles.y + candles.y_power * log_distance
    return (x + usual.x[0].constant, y + usual.y.constant) if usual else (x, y)


def relation_line(calibration: Calibration, candles: Candles, cosmology: AnyCosmology) -> tuple[Floats, Floats]:
    """Points along the relation in the axes of `luminosities`, with all else at the candles' typical values."""
    x, y = luminosities(candles, cosmology)
    distances = np.log10(cosmology.luminosity_distance(candles.z) * cosmology.H0)
    design = calibration.design(candles).at(distances)
    relation = calibration.relation
    first = candles.covariates[0]
    x_offset = np.mean(x - first.values - first.power * distances) + relation.pivot
    y_offset = np.mean(y - candles.y - candles.y_power * distances)
    along = np.linspace(x.min() - 0.1, x.max() + 0.1)
    values = calibration.pivoted[relation.places(relation.linear)]
    terms = [[np.median(term) for term in design.terms(np.full(len(x), u)).values()] for u in along - x_offset]
    return along, np.array(terms) @ values + y_offset


@checks.keywords(linmix)
def luminosity_relation(candles: Candles, cosmology: AnyCosmology | None = None, **options: Any) -> Regression:
    """LINMIX in the field's usual form, as log L_X − 26 on log L_UV − 30. The default is H0 = 70 and flat Ωm = 0.3.

    It cross-checks `calibrate` with a mixture for the true covariate. `options` are `linmix`'s.
    """
    x, y = luminosities(candles, Cosmology(H0=70.0, Omega_m0=0.3) if cosmology is None else cosmology)
    first, *others = candles.covariates
    if others:
        raise InputError(f"LINMIX takes one covariate, and these {candles.noun} have {1 + len(others)}")
    if usual := candles.luminosity_form:
        x = x - usual.x[0].origin
        y = y - usual.y.origin
    options = {"upper_limit": candles.upper_limit} | options
    line = linmix(x, y, first.errors, candles.y_err, xy_cov=first.xy_cov, simulated=candles.simulated, **options)
    return replace(line, provenance=replace(line.provenance, notes=notes_on([(candles.noun, candles)])))
