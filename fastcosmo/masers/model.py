"""The megamaser model and its options, which the posterior, the profile and the belt share."""

import math
from functools import partial
from typing import Any

import numpy as np

from .. import checks
from ..catalogs import Masers
from ..checks import Floats
from ..errors import InputError
from ..inference.objective import Objective
from ..inference.parameters import Parameters, ends
from ..kernels.distances.models import SPEED_OF_LIGHT
from ..kernels.masers import model as kernels
from ..kernels.pool import run_chunks
from ..records import Provenance

# A value, or the bounds between which the parameter is free.
Setting = float | tuple[float, float]

OMEGA_M0 = 0.315
SIGMA_PEC = 250.0  # km/s
NAMES = ("H0", "Omega_m0", "sigma_pec")


class Model:
    """Checked options, and the `table` and `parameters` that the kernels take."""

    def __init__(self, masers: Masers, Omega_m0: Setting, sigma_pec: Setting | None, two_sided: bool) -> None:
        if not isinstance(masers, Masers):
            raise InputError(f"masers is a {type(masers).__name__}, not a fastcosmo.Masers; see Masers.read")
        plus, minus = masers.distance_err_plus, masers.distance_err_minus
        if not two_sided:
            plus = minus = 0.5 * (plus + minus)
        self.masers = masers
        sigma_pec = masers.sigma_pec if sigma_pec is None else sigma_pec
        self.table = np.array([masers.velocity, masers.velocity_err, masers.distance, plus, minus])
        velocities = masers.velocity.tolist()
        z = max(velocities) / SPEED_OF_LIGHT
        if z > 1:
            checks.require(masers.velocity <= SPEED_OF_LIGHT, "velocity", masers.velocity, "km/s is beyond z = 1")

        matter, scatter = setting("Omega_m0", Omega_m0, -1e3, 1e3), setting("sigma_pec", sigma_pec, 0, 1e4)
        self.settings = {
            "Omega_m0": matter if matter[0] < matter[1] else matter[0],
            "sigma_pec": scatter if scatter[0] < scatter[1] else scatter[0],
            "two_sided": bool(two_sided),
        }
        # Below this, H² falls to zero before the farthest galaxy, and the likelihood is zero.
        least = -0.999 / math.expm1(3 * math.log1p(z))
        if matter[1] <= least:
            raise InputError(f"Omega_m0 = {Omega_m0} never reaches z = {z:.4g}; it must be above {least:.4g}")
        box = [[0.0, max(matter[0], least), scatter[0]], [math.inf, matter[1], scatter[1]]]
        guess = sum(velocities) / sum(masers.distance.tolist()), OMEGA_M0, SIGMA_PEC
        start = [min(max(value, low), high) for value, low, high in zip(guess, *box, strict=True)]
        self.parameters = Parameters(NAMES, np.array(start), np.array(box))
        # Profiled, the velocities would follow the data exactly, and a fitted σ_pec would collapse to zero.
        self.marginal = scatter[0] < scatter[1]

    @property
    def velocity_names(self) -> list[str]:
        """v1, v2, ..., in the catalogue's order."""
        return [f"v{i + 1}" for i in range(self.table.shape[1])]

    def objective(self) -> Objective:
        """The cost as a function of (H0, Ωm, σ_pec) alone."""
        if self.marginal:
            cost, entry, seconds = kernels.marginal_cost, kernels.marginal_entry, 3e-7
        else:
            cost, entry, seconds = kernels.profiled_cost, kernels.profiled_entry, 2e-8
        return Objective(cost, self.table, self.parameters, entry, kernels.TABLE_TYPE, seconds * self.table.shape[1])

    def fit_velocities(self, points: Floats) -> tuple[Floats, Floats]:
        """The least χ², and the true velocities shaped (galaxies, points), for parameters shaped (3, points)."""
        chi2, velocities = np.zeros(points.shape[1]), np.empty((self.table.shape[1], points.shape[1]))
        # Chunks hold whole vectors, since the scalar code for a remainder may round differently.
        task = partial(kernels.fit_velocities, points, self.table, chi2, velocities)
        run_chunks(lambda a, b: task(64 * a, 64 * b), math.ceil(len(chi2) / 64), 1.5e-6 * len(velocities))
        return chi2, velocities

    def galaxies(self, params: Floats) -> tuple[Floats, Floats, Floats]:
        """The best true velocities, their distances in Mpc, and the derivatives of those by the velocities."""
        velocities = self.fit_velocities(params[: len(NAMES), None].copy())[1].ravel()
        distances, slopes = np.empty((2, len(velocities)))
        kernels.true_distances(params, velocities, distances, slopes)
        return velocities, distances, slopes

    def provenance(self, seed: int | None = None, **settings: Any) -> Provenance:
        settings = self.settings | {"galaxies": self.masers.name.tolist()} | settings
        return Provenance({"masers": self.masers.digest}, settings, seed, self.masers.simulated)


def setting(name: str, value: Any, low: float, high: float) -> tuple[float, float]:
    """A value or a pair of bounds, within [low, high], as a pair."""
    if isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim):
        first, second = (checks.number(f"a bound of {name}", end, low, high) for end in ends(name, value))
        return first, second
    value = checks.number(name, value, low, high)
    return value, value
