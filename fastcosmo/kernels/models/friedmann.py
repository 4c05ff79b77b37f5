"""What the kernels in csrc/cosmology/ know of a model, and where they follow it."""

from typing import NamedTuple

from ...checks import Floats, Indices
from .entries import Functions

FORMS = ("w", "density", "rate", "distance")
# It stands for z = 0, where a function such as ln(1+z)/z has only a limit.
NEAREST = 1e-9
# Near last scattering.
FAR = 1090.0


class Radiation(NamedTuple):
    """Today's ω = Ω h² of the `photons`, of all that is `massless`, and of the massive `neutrinos`. All 0 means none.

    The neutrinos' density is a sum over `momenta` with these `weights`, where the `masses` are in the same unit.
    """

    photons: float
    massless: float
    neutrinos: float
    weights: Floats
    momenta: Floats
    masses: Floats


class Expansion(NamedTuple):
    """A model: which of FORMS its function has, that function followed by any constraints, and any radiation."""

    form: int
    functions: Functions
    radiation: Radiation


class Sites(NamedTuple):
    """Where a model is wanted: at t = ln(1+z) and z, which rise when they are taken in this `order`.

    The first are evenly spaced nodes from t = 0, if there are any. Each of the others lies among the four nodes from
    `first` on, which have these `weights` in it. `radiation` has its ω at each node.
    """

    t: Floats
    z: Floats
    order: Indices
    first: Indices
    weights: Floats
    radiation: Floats


class Early(NamedTuple):
    """The redshifts `z`, beyond the nodes, and `radiation` there. The first len(integrals) are the Chebyshev points.

    integrals[j, k] is the weight of the jth in an integral as far as the kth, and `tail` gives the last two terms of a
    series. Each other point has a `step` in ln(1+z) from the one before, and a weight in ∫ da.
    """

    z: Floats
    radiation: Floats
    integrals: Floats
    tail: Floats
    steps: Floats
    weights: Floats
