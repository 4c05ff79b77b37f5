"""Luminosities in an assumed cosmology, and the relation between them by LINMIX."""

import math
from typing import Any

import numpy as np

from ..catalogs import Quasars
from ..checks import Floats
from ..cosmology import Cosmology
from ..errors import InputError
from ..inference.linmix import Regression, linmix

_CM_PER_MPC = 3.0856775814913673e24
UV_ORIGIN, X_ORIGIN = 30.0, 26.0


def log_area(luminosity_distance: Floats) -> Floats:
    """log10(4π D_L²) in cm², for D_L in Mpc."""
    return math.log10(4 * math.pi) + 2 * np.log10(luminosity_distance * _CM_PER_MPC)


def luminosities(quasars: Quasars, cosmology: Cosmology) -> tuple[Floats, Floats]:
    """log10 of L_UV and L_X in erg s⁻¹ Hz⁻¹."""
    if not isinstance(quasars, Quasars) or not isinstance(cosmology, Cosmology) or cosmology.shape:
        raise InputError("luminosities take a Quasars catalogue and one Cosmology")
    area = log_area(cosmology.luminosity_distance(quasars.z))
    return quasars.log_fuv + area, quasars.log_fx + area


def luminosity_relation(quasars: Quasars, cosmology: Cosmology | None = None, **options: Any) -> Regression:
    """LINMIX of log L_X − 26 on log L_UV − 30, by default in flat ΛCDM with H0 = 70 and Ωm = 0.3.

    It cross-checks `calibrate`, with a model for the true L_UV but an assumed cosmology. `options` are `linmix`'s.
    """
    uv, x = luminosities(quasars, Cosmology(H0=70.0, Omega_m0=0.3) if cosmology is None else cosmology)
    errors = quasars.log_fuv_err, quasars.log_fx_err
    return linmix(uv - UV_ORIGIN, x - X_ORIGIN, *errors, simulated=quasars.simulated, **options)
