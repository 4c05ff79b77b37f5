"""One universe of any model, with the methods of a `Cosmology`."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from .cosmology import SPEED_OF_LIGHT, Cosmology
from .universes import Universes, transverse

if TYPE_CHECKING:
    from .model import Model


class ModelCosmology:
    """One universe of any `Model`, with the methods of a `Cosmology`. Its parameters are its attributes, and
    so are `r_d` and `theta_star` if it has radiation.

    `H0` is in km/s/Mpc, and distances are in Mpc. Given two redshifts, a distance runs from the first to the second.
    """

    shape = ()

    def __init__(
        self, H0: float, parameters: dict[str, float], universe: Universes, model: "Model | None" = None
    ) -> None:
        self.model = model
        self.H0 = H0
        self.parameters = parameters
        self._universe = universe

    def __getattr__(self, name: str) -> float:
        try:
            return ({"Omega_k0": 0.0} | vars(self)["parameters"])[name]
        except KeyError:
            raise AttributeError(f"this cosmology has no {name!r}") from None

    def __repr__(self) -> str:
        values = {"H0": self.H0} | self.parameters
        return f"ModelCosmology({', '.join(f'{name}={value:.6g}' for name, value in values.items())})"

    @property
    def hubble_distance(self) -> float:
        """c/H0 in Mpc."""
        return SPEED_OF_LIGHT / self.H0

    def comoving_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The comoving distance along the line of sight."""
        first = self.hubble_distance * self._traced(z)[0]
        return first if z2 is None else self.comoving_distance(z2) - first

    def transverse_comoving_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The comoving size of an object per radian."""
        comoving = self.comoving_distance(z, z2) / self.hubble_distance
        return self.hubble_distance * transverse(self._universe.curvature[0], comoving)

    def angular_diameter_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The proper size of an object per radian."""
        return self.transverse_comoving_distance(z, z2) / (1 + np.asarray(z if z2 is None else z2))

    def luminosity_distance(self, z: ArrayLike) -> Floats:
        """The distance for which the inverse-square law gives the bolometric flux."""
        return self.transverse_comoving_distance(z) * (1 + np.asarray(z))

    def distmod(self, z: ArrayLike) -> Floats:
        """The distance modulus in magnitudes."""
        with np.errstate(divide="ignore"):
            return 5 * np.log10(np.abs(self.luminosity_distance(z))) + 25

    def H_over_H0(self, z: ArrayLike) -> Floats:
        """The expansion rate relative to today's."""
        return self._traced(z)[1]

    def H(self, z: ArrayLike) -> Floats:
        """The expansion rate in km/s/Mpc."""
        return self.H0 * self.H_over_H0(z)

    def _traced(self, z: ArrayLike) -> tuple[Floats, Floats]:
        z = checks.redshifts(z)
        comoving, rate = (each.reshape(z.shape) for each in self._universe.trace(z.ravel()))
        checks.require(
            np.isfinite(rate), "z", z, f"is beyond the reach of {self!r}, whose H² is not positive up to there"
        )
        return comoving[()], rate[()]


AnyCosmology = Cosmology | ModelCosmology
