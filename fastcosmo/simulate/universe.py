"""The truth that simulated catalogues share."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..models.cosmology import Cosmology

TRUTH = {"Omega_m0": 0.3, "gamma": 0.65, "beta": -9.48, "delta": 0.23}
TRUE_UNIVERSE = Cosmology(H0=70.0, Omega_m0=TRUTH["Omega_m0"])
_PERCENTS = (0, 1, 10, 25, 50, 75, 90, 99, 100)


class Universe(Protocol):
    """A `Cosmology`, or any model with these two."""

    @property
    def H0(self) -> Any: ...
    def luminosity_distance(self, z: ArrayLike) -> Floats: ...


@checks.keywords()
def log_distance(z: ArrayLike, cosmology: Universe | None = None) -> Floats:
    """The true log10(D_L·H0) in km/s. The default is flat ΛCDM with TRUTH's Ωm."""
    cosmology = TRUE_UNIVERSE if cosmology is None else cosmology
    z = checks.floats("z", z)
    distances = cosmology.luminosity_distance(z)
    if distances.shape != z.shape:
        raise InputError("a simulation takes one cosmology, not an array of them")
    checks.require(distances > 0, "z", z, "has no positive luminosity distance in this cosmology")
    return np.log10(distances * cosmology.H0)


def like(percentiles: tuple[float, ...], n: int, rng: np.random.Generator) -> Floats:
    """Positive numbers with these values at the percentiles 0, 1, 10, 25, 50, 75, 90, 99 and 100."""
    return np.exp(np.interp(rng.uniform(0, 100, n), _PERCENTS, np.log(percentiles)))
