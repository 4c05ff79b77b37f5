"""Photons and neutrinos, and the points on which a model is followed through the early universe."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import chebyshev, laguerre, legendre

from ..checks import Floats
from ..kernels.models._cosmology import CHEBYSHEV_POINTS, GAUSS_POINTS, radiation_at_each
from ..kernels.models.friedmann import FAR, Early, Radiation
from .species import N_EFF, NEUTRINO_MASS, T_CMB, massless_density, photon_density

NO_RADIATION = Radiation(0.0, 0.0, 0.0, np.zeros(0), np.zeros(0), np.zeros(0))
NO_EARLY = Early(np.zeros(0), np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0), np.zeros(0))

_BOLTZMANN = 8.617333262e-5  # eV/K
_MOMENTA = 16


@functools.cache
def radiation_of(
    temperature: float = T_CMB, n_eff: float = N_EFF, masses: Sequence[float] = (NEUTRINO_MASS,)
) -> Radiation:
    """Three neutrinos share `n_eff`, as a slightly higher temperature. Some have these `masses`, in eV."""
    photons = photon_density(temperature)
    each_species = (massless_density(temperature, n_eff) - photons) / 3
    thermal_energy = _BOLTZMANN * temperature * (4 / 11) ** (1 / 3) * (n_eff / 3) ** (1 / 4)
    # The Fermi–Dirac integral, ∫ x² √(x² + y²) / (e^x + 1) dx, over its value with no mass.
    momenta, weights = laguerre.laggauss(_MOMENTA)
    weights = weights * momenta**2 / (1 + np.exp(-momenta))
    weights = np.tile(each_species * weights / (weights @ momenta), len(masses))
    momenta = np.tile(momenta, len(masses))
    rest = np.repeat(np.divide(masses, thermal_energy), _MOMENTA)
    return Radiation(
        photons=photons,
        massless=photons + (3 - len(masses)) * each_species,
        neutrinos=float(weights @ np.hypot(momenta, rest)),
        weights=weights,
        momenta=momenta,
        masses=rest,
    )


def densities(radiation: Radiation, z: Floats) -> Floats:
    """What radiation adds to ω = Ω h² at each redshift, beyond the neutrinos that Ωm counts."""
    out = np.zeros(len(z))
    if radiation.massless:
        radiation_at_each(radiation, 1 + z, out)
    return out


def radiation_in(radiation: Radiation, h0: Floats) -> Callable[[Floats], Floats] | None:
    """Its part of h² by [universe, z], for universes with these H0, if there is any."""
    return functools.partial(_parts_of_rate, radiation, h0) if radiation.massless else None


def _parts_of_rate(radiation: Radiation, h0: Floats, z: Floats) -> Floats:
    return np.outer((100 / h0) ** 2, densities(radiation, z))


def early_points(radiation: Radiation, z_edge: float) -> Early:
    """For the stretch beyond the last node, which is at `z_edge`."""
    x, integrals, tail, shares, weights = _rules()
    first, last = np.log1p([z_edge, FAR])
    t = np.concatenate([first + (last - first) * (x + 1) / 2, last - np.log(shares)])
    return Early(
        z=np.expm1(t),
        radiation=densities(radiation, np.expm1(t)),
        integrals=integrals * (last - first) / 2,
        tail=tail.copy(),
        steps=np.diff(t)[-GAUSS_POINTS:].copy(),
        weights=weights / (1 + FAR),
    )


@functools.cache
def _rules() -> tuple[np.ndarray, ...]:
    """Chebyshev–Lobatto points with their integrals and last terms, then falling Gauss points of [0, 1] and weights."""
    x = -np.cos(np.linspace(0, np.pi, CHEBYSHEV_POINTS))
    to_series = np.linalg.inv(chebyshev.chebvander(x, CHEBYSHEV_POINTS - 1))
    integrals = np.ascontiguousarray(chebyshev.chebval(x, chebyshev.chebint(to_series, lbnd=-1)))
    points, weights = legendre.leggauss(GAUSS_POINTS)
    return x, integrals, to_series[-2:], (1 - points) / 2, weights / 2
