"""Distances for a user's own Numba code. Unlike the other kernels, these check their arguments."""

import ctypes
import math
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite.binding import add_symbol
from numba.types import ExternalFunction, float64, intp

from ...checks import Floats
from ...errors import InputError
from ..jit import kernel
from .models import ADDRESSES, MAX_REDSHIFT, SPEED_OF_LIGHT


def _from_c(name: str, signature: Any) -> Any:
    """A function of csrc/distances/table.pxi. Code that calls it by name can be cached, as an address could not."""
    if numba.config.DISABLE_JIT:
        kinds: dict[Any, Any] = {float64: ctypes.c_double, intp: ctypes.c_ssize_t}
        return ctypes.CFUNCTYPE(kinds[signature.return_type], *map(kinds.__getitem__, signature.args))(ADDRESSES[name])
    add_symbol(f"fastcosmo_table_{name}", ADDRESSES[name])
    return ExternalFunction(f"fastcosmo_table_{name}", signature)


_room = _from_c("room", intp())
_fill = _from_c("fill", intp(float64, float64, float64, float64, float64, float64, intp))
_reaches = _from_c("reaches", intp(float64, float64, float64, float64, float64, float64))
_distance = _from_c("distance", float64(intp, intp, float64, float64))


class DistanceTable(NamedTuple):
    """One model's distances up to `z_max`. Make it with `distance_table`."""

    panels: Floats
    hubble_distance: float
    Omega_k0: float
    z_max: float


@kernel
def _check(z_max: float, matter: float, curvature: float, radiation: float, w0: float, wa: float) -> None:
    if not 0 <= z_max <= MAX_REDSHIFT:
        raise InputError("z_max is negative, NaN or above the limit of 1e12")
    if not (math.isfinite(matter + curvature + radiation + w0 + wa) and radiation >= 0):
        raise InputError("a parameter of the model is not finite, or Omega_r0 is negative")


@kernel
def model_reaches(
    z_max: float, Omega_m0: float, Omega_k0: float = 0.0, Omega_r0: float = 0.0, w0: float = -1.0, wa: float = 0.0
) -> bool:
    """Whether the model ever had the redshift `z_max`."""
    request = float(z_max), float(Omega_m0), float(Omega_k0), float(Omega_r0), float(w0), float(wa)
    _check(*request)
    return _reaches(*request) != 0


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
    request = float(z_max), float(Omega_m0), float(Omega_k0), float(Omega_r0), float(w0), float(wa)
    _check(*request)
    if not 0 < H0 < math.inf:
        raise InputError("H0 is not positive and finite")
    panels = np.empty(_room())
    size = _fill(*request, np.intp(panels.ctypes.data))
    if size == 0:
        raise InputError("the model never had the redshift z_max; ask model_reaches first")
    return DistanceTable(panels[:size].copy(), SPEED_OF_LIGHT / float(H0), float(Omega_k0), float(z_max))


@kernel
def _in_mpc(table: DistanceTable, curvature: float, z: float) -> float:
    if not 0 <= z <= table.z_max:
        raise InputError("z is negative, NaN or above the table's z_max")
    return table.hubble_distance * _distance(np.intp(table.panels.ctypes.data), len(table.panels), curvature, float(z))


@kernel
def comoving_distance(table: DistanceTable, z: float) -> float:
    """In Mpc, at one redshift."""
    return _in_mpc(table, 0.0, z)


@kernel
def transverse_comoving_distance(table: DistanceTable, z: float) -> float:
    """In Mpc, at one redshift."""
    return _in_mpc(table, table.Omega_k0, z)


@kernel
def angular_diameter_distance(table: DistanceTable, z: float) -> float:
    """In Mpc, at one redshift."""
    return transverse_comoving_distance(table, z) / (1.0 + z)


@kernel
def luminosity_distance(table: DistanceTable, z: float) -> float:
    """In Mpc, at one redshift."""
    return transverse_comoving_distance(table, z) * (1.0 + z)
