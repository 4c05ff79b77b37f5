"""The megamaser model and its options, which the posterior, the profile and the belt share."""

import math
from functools import partial
from typing import Any, Literal

import numpy as np

from .. import checks
from ..catalogs import Masers
from ..catalogs.masers import MAX_SIGMA_PEC, SIGMA_PEC
from ..checks import Floats
from ..errors import InputError
from ..inference.goodness import judge_chi2
from ..inference.objective import Installed, Objective
from ..inference.parameters import Parameters, ends
from ..kernels.distances.models import SPEED_OF_LIGHT
from ..kernels.masers._masers import COST, fit_velocities, link_to
from ..kernels.masers.table import DISTANCE, SCATTER_WEIGHT, VELOCITY, WIDTH
from ..kernels.pool import run_chunks
from ..records import Provenance, notes_on
from .errors import widths_and_skews
from .tangents import Tangents

# A value, or the bounds between which the parameter is free. "free" stands for those in FREE.
Setting = float | tuple[float, float] | Literal["free"]

OMEGA_M0 = 0.315
NAMES = ("H0", "Omega_m0", "sigma_pec")
FREE = {"Omega_m0": (0.0, 1.0), "sigma_pec": (0.0, 1000.0)}


class MaserModel:
    """Checked options, and the `table` and `parameters` that the kernels take.

    Its cost is χ² at the best true velocities, plus a scatter term for each galaxy if σ_pec is free. A fit that
    minimises over H0, and does not integrate over it, is `profiled`.
    """

    def __init__(
        self, masers: Masers, Omega_m0: Setting, sigma_pec: Setting | None, two_sided: bool, profiled: bool = True
    ) -> None:
        if not isinstance(masers, Masers):
            raise InputError(f"masers is a {type(masers).__name__}, not a fastcosmo.Masers; see Masers.read")
        two_sided = checks.flag("two_sided", two_sided)
        widths, skews = widths_and_skews(masers, two_sided)
        self.masers = masers
        columns = masers.velocity, masers.velocity_err, masers.distance, widths, skews, np.zeros(len(masers))
        self.table = np.array(columns)
        velocities = masers.velocity.tolist()
        z = max(velocities) / SPEED_OF_LIGHT
        if z > 1:
            checks.require(masers.velocity <= SPEED_OF_LIGHT, "velocity", masers.velocity, "km/s is beyond z = 1")

        matter = setting("Omega_m0", Omega_m0, -1e3, 1e3)
        scatter = setting("sigma_pec", masers.sigma_pec if sigma_pec is None else sigma_pec, 0, MAX_SIGMA_PEC)
        self.fits_matter = matter[0] < matter[1]
        self.fits_scatter = scatter[0] < scatter[1]
        self.settings = {
            "Omega_m0": matter if self.fits_matter else matter[0],
            "sigma_pec": scatter if self.fits_scatter else scatter[0],
            "two_sided": two_sided,
            # A stored result that is two-sided and lacks this used a split normal.
            "distance_likelihood": "shifted log-normal" if two_sided else "Gaussian",
        }
        # At this Ωm, H² falls to zero at the farthest galaxy. Below it, the likelihood is zero.
        self.vanishing_matter = -1 / math.expm1(3 * math.log1p(z))
        least = 0.999 * self.vanishing_matter
        if matter[1] <= least:
            raise InputError(f"Omega_m0 = {Omega_m0} never reaches z = {z:.4g}; it must be above {least:.4g}")
        box = [[0.0, max(matter[0], least), scatter[0]], [math.inf, matter[1], scatter[1]]]
        guess = sum(velocities) / sum(masers.distance.tolist()), OMEGA_M0, SIGMA_PEC
        start = [min(max(value, low), high) for value, low, high in zip(guess, *box, strict=True)]
        self.parameters = Parameters(NAMES, np.array(start), np.array(box))
        if self.fits_scatter:
            self.table[SCATTER_WEIGHT] = self._scatter_weights(profiled)

    @property
    def velocity_names(self) -> list[str]:
        """v1, v2, ..., in the catalogue's order."""
        return [f"v{i + 1}" for i in range(len(self.masers))]

    def objective(self) -> Objective:
        """The cost as a function of (H0, Ωm, σ_pec) alone."""
        return Installed(COST, link_to, self.table, self.parameters, seconds=2e-8 * len(self.masers))

    def fit_velocities(self, points: Floats) -> tuple[Floats, Floats]:
        """The cost, and the true velocities shaped (galaxies, points), for parameters shaped (3, points)."""
        costs = np.zeros(points.shape[1])
        velocities = np.empty((len(self.masers), points.shape[1]))
        run_chunks(partial(fit_velocities, points, self.table, costs, velocities), len(costs), 1e-8 * len(velocities))
        return costs, velocities

    def tangents(self, points: Floats) -> Tangents:
        """The distance curves at the best true velocities, for parameters shaped (3, points)."""
        return Tangents.at(self.table, points, self.fit_velocities(points)[1])

    def least_chi2(self, points: Floats) -> float:
        """χ², without the scatter terms, at the best of the parameters shaped (3, points)."""
        best = self.fit_velocities(points.copy())[0].argmin()
        return float(self.tangents(points[:, [best]]).chi2().sum())

    def rough_h0(self) -> tuple[float, float]:
        """H0 and its error by weighted least squares, with the other parameters at their start."""
        point = self.parameters.start[:, None].copy()
        for _ in range(3):
            line = self._tangents_at_measured(point)
            weights = line.distances / (line.table[WIDTH] ** 2 + line.blurs())
            information = float(np.sum(weights * line.distances))
            point[0] *= information / np.sum(weights * self.table[DISTANCE, :, None])
        return float(point[0, 0]), float(point[0, 0]) / math.sqrt(information)

    def judge(self, chi2: float) -> dict[str, Any]:
        """A result's `faults` and `cautions`, from the least χ²."""
        freedom = len(self.masers) - 1 - self.fits_matter - self.fits_scatter
        faults, cautions = judge_chi2("masers", chi2, freedom)
        if self.fits_scatter and len(self.masers) < 3:
            cautions += ("fewer than three galaxies cannot measure σ_pec, so its bounds set the error of H0",)
        return {"faults": faults, "cautions": cautions}

    def provenance(self, seed: int | None = None, **settings: Any) -> Provenance:
        settings = self.settings | {"galaxies": self.masers.name.tolist()} | settings
        notes = notes_on([("masers", self.masers)])
        return Provenance({"masers": self.masers.digest}, settings, seed, self.masers.simulated, notes=notes)

    def _tangents_at_measured(self, point: Floats) -> Tangents:
        return Tangents.at(self.table, point, self.table[VELOCITY, :, None].copy())

    def _scatter_weights(self, profiled: bool) -> Floats:
        """For each galaxy, 1 / its variance in (km/s)² without σ_pec.

        They are taken at one H0. If they followed it, each galaxy would pull H0 a little, and hundreds a long way.
        A skewed error is taken at the fitted distance, as χ² takes it.
        """
        point = self.parameters.start[:, None].copy()
        point[0] = self.rough_h0()[0]
        widths = self.tangents(point).local_widths()
        point[2] = 0.0
        line = self._tangents_at_measured(point)
        weights = (line.slopes**2 / (widths**2 + line.blurs())).ravel()
        if profiled:
            # A fitted H0 can pass through the most precise galaxy, which then says nothing of the scatter. With its
            # term kept, the fit would collapse onto it at σ_pec = 0. This is the n − 1 of a sample's variance.
            weights[weights.argmax()] = 0.0
        return weights


def setting(name: str, value: Any, low: float, high: float) -> tuple[float, float]:
    """A value, a pair of bounds within [low, high], or "free", as a pair."""
    if isinstance(value, str) and name in FREE:
        if value != "free":
            raise InputError(f"{name} = {value!r} is not a number, a pair of bounds or 'free'")
        return FREE[name]
    if isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim):
        first, second = (checks.number(f"a bound of {name}", end, low, high) for end in ends(name, value))
        return first, second
    value = checks.number(name, value, low, high)
    return value, value
