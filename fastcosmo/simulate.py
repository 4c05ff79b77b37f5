"""Simulated catalogues with a known truth. They are marked `simulated`, and so is all that is made from them."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .catalogs import Quasars, Supernovae
from .catalogs.limits import MAX_ROWS, MAX_SUPERNOVAE
from .checks import Floats
from .cosmology import Cosmology
from .errors import InputError

TRUTH = {"Omega_m0": 0.3, "gamma": 0.65, "beta": -9.48, "delta": 0.23}
# The UV luminosity, as log F_UV + 2 log10(D_L·H0), about which the optional terms of the relation turn.
PIVOT = -16.0

# Rough likenesses of Pantheon and of Lusso et al. (2020), as percentiles.
_PERCENTS = (0, 1, 10, 25, 50, 75, 90, 99, 100)
_SUPERNOVA_Z = (0.01, 0.014, 0.03, 0.13, 0.25, 0.42, 0.74, 1.3, 2.26)
_QUASAR_Z = (0.01, 0.2, 0.57, 0.84, 1.3, 1.9, 2.45, 4.4, 7.54)
_X_ERROR = (0.002, 0.006, 0.017, 0.025, 0.04, 0.07, 0.115, 0.22, 0.32)
_UV_ERROR = (0.002, 0.006, 0.008, 0.009, 0.011, 0.016, 0.025, 0.1, 0.3)


class Distances(Protocol):
    """A `Cosmology`, or any model with these two."""

    @property
    def H0(self) -> Any: ...
    def luminosity_distance(self, z: ArrayLike) -> Floats: ...


def log_distance(z: Floats, cosmology: Distances | None = None) -> Floats:
    """The true log10(D_L·H0) in km/s. The default is flat ΛCDM with TRUTH's Ωm."""
    cosmology = Cosmology(H0=70.0, Omega_m0=TRUTH["Omega_m0"]) if cosmology is None else cosmology
    distances = cosmology.luminosity_distance(z)
    if distances.shape != z.shape:
        raise InputError("a simulation takes one cosmology, not an array of them")
    checks.require(distances > 0, "z", z, "has no positive luminosity distance in this cosmology")
    return np.log10(distances * cosmology.H0)


def supernovae(n: int = 1048, *, cosmology: Distances | None = None, seed: int | None = None) -> Supernovae:
    """A sample like Pantheon, from z = 0.01 to 2.26, with systematic errors that are correlated in redshift."""
    n, rng = checks.count("n", n, low=2, high=MAX_SUPERNOVAE), np.random.default_rng(checks.seed(seed))
    z = _like(_SUPERNOVA_Z, n, rng)
    z[z.argmax()] = _SUPERNOVA_Z[-1]
    errors, t = rng.uniform(0.1, 0.18, n), np.log1p(z)
    systematics = 0.015 * np.array([t, np.exp(-z / 0.1), np.sin(4 * t), np.cos(7 * t)])
    covariance = systematics.T @ systematics
    covariance[np.diag_indices(n)] += errors**2
    noise = errors * rng.standard_normal(n) + rng.standard_normal(len(systematics)) @ systematics
    return Supernovae(z, 5 * log_distance(z, cosmology) - 3.58 + noise, covariance, simulated=True)


def quasars(
    n: int = 2421, *, cosmology: Distances | None = None, seed: int | None = None, **relation: float
) -> Quasars:
    """A sample like that of Lusso et al., out to z = 7.5. `relation` takes the keywords of `observe`."""
    n, rng = checks.count("n", n, high=MAX_ROWS), np.random.default_rng(checks.seed(seed))
    z = _like(_QUASAR_Z, n, rng)
    distances = log_distance(z, cosmology)
    luminosity = -17.28 + 3.6 * np.log10(1 + z) + 0.43 * rng.standard_normal(n)
    log_fuv = luminosity - 2 * distances
    design = Quasars(z, log_fuv, _like(_UV_ERROR, n, rng), log_fuv, _like(_X_ERROR, n, rng))
    return observe(design, distances, rng, **relation)


def observe(
    design: Quasars,
    distances: Floats,
    rng: np.random.Generator,
    *,
    gamma: float = TRUTH["gamma"],
    beta: float = TRUTH["beta"],
    delta: float = TRUTH["delta"],
    beta_z: float = 0.0,
    gamma_z: float = 0.0,
    curvature: float = 0.0,
    nu: float | None = None,
    pivot: float = PIVOT,
) -> Quasars:
    """New measurements with the redshifts and errors of `design`, whose UV fluxes are taken as the true ones.

    `distances` is their true log10(D_L·H0). The parameters are those of `calibrate`; `nu` makes the intrinsic scatter
    Student's t.
    """
    n, zeta = len(design), np.log10(1 + design.z)
    u = design.log_fuv + 2 * distances
    scatter = rng.standard_normal(n) if nu is None else rng.standard_t(checks.number("nu", nu, low=1), n)
    v = beta + gamma * u + beta_z * zeta + (gamma_z * zeta + curvature * (u - pivot)) * (u - pivot)
    v += checks.number("delta", delta, low=0) * scatter
    log_fuv = design.log_fuv + design.log_fuv_err * rng.standard_normal(n)
    log_fx = v - 2 * distances + design.log_fx_err * rng.standard_normal(n)
    return Quasars(design.z, log_fuv, design.log_fuv_err, log_fx, design.log_fx_err, simulated=True)


def _like(percentiles: tuple[float, ...], n: int, rng: np.random.Generator) -> Floats:
    return np.exp(np.interp(rng.uniform(0, 100, n), _PERCENTS, np.log(percentiles)))
