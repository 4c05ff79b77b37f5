"""Distances for a user's own Numba code. Unlike the other kernels, these check their arguments."""

import math
from typing import NamedTuple

from ...checks import Floats
from ...errors import InputError
from ..jit import kernel
from .friedmann import Model
from .models import SPEED_OF_LIGHT, reaches, transverse
from .panels import MAX_REDSHIFT, chi_at, fit, new_panels


class DistanceTable(NamedTuple):
    """One model's distances up to `z_max`. Make it with `distance_table`."""

    panels: Floats
    hubble_distance: float
    Omega_k0: float
    z_max: float


@kernel
def _checked(z_max: float, matter: float, curvature: float, radiation: float, w0: float, wa: float) -> Model:
    if not 0 <= z_max <= MAX_REDSHIFT:
        raise InputError("z_max is negative, NaN or above the limit of 1e12")
    if not (math.isfinite(matter + curvature + radiation + w0 + wa) and radiation >= 0):
        raise InputError("a parameter of the model is not finite, or Omega_r0 is negative")
    return matter, curvature, radiation, w0, wa


@kernel
def model_reaches(
    z_max: float, Omega_m0: float, Omega_k0: float = 0.0, Omega_r0: float = 0.0, w0: float = -1.0, wa: float = 0.0
) -> bool:
    """Whether the model ever had the redshift `z_max`."""
    model = _checked(float(z_max), float(Omega_m0), float(Omega_k0), float(Omega_r0), float(w0), float(wa))
    return reaches(model, float(z_max), new_panels())


@kernel
def distance_table(
    z_max: float,
    H0: float,
    Omega_m0: float,
    Omega_k0: float = 0.0,
    Omega_r0: float = 0.0,
    w0: float = -1.0,
    wa: float = 0.0,
) -> DistanceTable:
    """Prepare one model's distances for redshifts from 0 to `z_max`."""
    model = _checked(float(z_max), float(Omega_m0), float(Omega_k0), float(Omega_r0), float(w0), float(wa))
    if not 0 < H0 < math.inf:
        raise InputError("H0 is not positive and finite")
    panels = new_panels()
    count = fit(model, float(z_max), panels)
    if count == 0:
        raise InputError("the model never had the redshift z_max; ask model_reaches first")
    return DistanceTable(panels[:count].copy(), SPEED_OF_LIGHT / float(H0), model[1], float(z_max))


@kernel
def _chi(table: DistanceTable, z: float) -> float:
    if not 0 <= z <= table.z_max:
        raise InputError("z is negative, NaN or above the table's z_max")
    return chi_at(table.panels, len(table.panels), float(z))


@kernel
def comoving_distance(table: DistanceTable, z: float) -> float:
    """In Mpc, at one redshift."""
    return table.hubble_distance * _chi(table, z)


@kernel
def transverse_comoving_distance(table: DistanceTable, z: float) -> float:
    """In Mpc, at one redshift."""
    return table.hubble_distance * transverse(table.Omega_k0, _chi(table, z))


@kernel
def angular_diameter_distance(table: DistanceTable, z: float) -> float:
    """In Mpc, at one redshift."""
    return transverse_comoving_distance(table, z) / (1.0 + z)


@kernel
def luminosity_distance(table: DistanceTable, z: float) -> float:
    """In Mpc, at one redshift."""
    return transverse_comoving_distance(table, z) * (1.0 + z)
