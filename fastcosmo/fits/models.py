"""The cosmological models, and the priors on their parameters."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from .. import checks
from ..cosmology import Cosmology
from ..errors import InputError

Pairs = Mapping[str, tuple[float, float]]

MODELS = {
    "lcdm": ("Omega_m0",),
    "wcdm": ("Omega_m0", "w0"),
    "w0wacdm": ("Omega_m0", "w0", "wa"),
}
_TITLES = {"lcdm": "ΛCDM", "wcdm": "wCDM", "w0wacdm": "w0–wa"}

# h_rd and r_d are in Mpc, and H0 in km/s/Mpc.
BOUNDS = {
    "Omega_m0": (0.0, 1.0),
    "Omega_k0": (-1.0, 1.0),
    "w0": (-3.0, 1.0),
    "wa": (-5.0, 5.0),
    "h_rd": (10.0, 1000.0),
    "H0": (20.0, 200.0),
    "r_d": (10.0, 1000.0),
}
SCALES = ("h_rd", "H0", "r_d")
STANDARD = {"Omega_m0": 0.3, "Omega_k0": 0.0, "w0": -1.0, "wa": 0.0, "h_rd": 100.0, "H0": 70.0, "r_d": 145.0}

# In sd of a Gaussian prior. Its mean is at most 3 outside the bounds, so nothing that counts lies farther off.
_REACH = 8.0
# Rounding leaves a narrower range too few distinct values to sample, and loses a fit within a wider one.
_FINEST, _FARTHEST = 1e-10, 1e12


@dataclass(frozen=True)
class CosmologicalModel:
    """One of MODELS, flat or `curved`. `bounds` replaces ranges of BOUNDS, and `priors` are Gaussian (mean, sd).

    The masers' distances keep their skewed errors if `two_sided`.
    """

    name: str = "lcdm"
    curved: bool = False
    bounds: Pairs = field(default_factory=dict)
    priors: Pairs = field(default_factory=dict)
    two_sided: bool = True

    @classmethod
    def checked(
        cls, name: str, curved: bool, bounds: Pairs | None, priors: Pairs | None, two_sided: bool = True
    ) -> "CosmologicalModel":
        plain = cls(checks.choice("model", str(name).lower(), MODELS), checks.flag("curved", curved))
        allowed = plain.names + SCALES
        bounds, priors = _pairs("bounds", bounds, allowed), _pairs("priors", priors, allowed)
        for key, (low, high) in bounds.items():
            if low >= high or (key == "Omega_m0" and low < 0) or (key in SCALES and low <= 0):
                raise InputError(f"bounds[{key!r}] = ({low:g}, {high:g}) is not a possible (low, high)")
            if high - low < _FINEST * max(abs(low), abs(high), 1) or max(abs(low), abs(high)) > _FARTHEST:
                raise InputError(
                    f"bounds[{key!r}] = ({low!r}, {high!r}) is beyond the precision of a fit; keep the ends within "
                    f"±{_FARTHEST:g}, and apart by {_FINEST:g} of their size or more"
                )
        for key, (mean, sd) in priors.items():
            low, high = bounds.get(key, BOUNDS[key])
            if sd <= 0:
                raise InputError(f"priors[{key!r}] = ({mean:g}, {sd:g}) must be a mean and a positive sd")
            if sd < (least := _FINEST * max(min(abs(mean), max(abs(low), abs(high))), 1)):
                raise InputError(
                    f"priors[{key!r}] = {mean:g} ± {sd:g} is too narrow to compute; give an sd of {least:.0e} or more"
                )
            if not low - 3 * sd <= mean <= high + 3 * sd:
                raise InputError(f"priors[{key!r}] = {mean:g} ± {sd:g} is outside the bounds [{low:g}, {high:g}]")
        model = cls(plain.name, plain.curved, bounds, priors, checks.flag("two_sided", two_sided))
        if {"h_rd", "r_d"} <= model.restricted:
            raise InputError("give a prior or a cut for h_rd or for r_d, and not for both: h_rd = H0 r_d / 100")
        return model

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters that shape the expansion. The data decide which scales join them."""
        return MODELS[self.name] + (("Omega_k0",) if self.curved else ())

    @property
    def title(self) -> str:
        return f"{'curved' if self.curved else 'flat'} {_TITLES[self.name]}"

    @property
    def settings(self) -> dict[str, Any]:
        """For a provenance."""
        return {
            "model": self.name,
            "curved": self.curved,
            "bounds": dict(self.bounds),
            "priors": dict(self.priors),
            "two_sided": self.two_sided,
        }

    @property
    def restricted(self) -> set[str]:
        """The parameters that have a Gaussian prior, or less than their default range."""
        return {*self.priors, *filter(self.narrows, self.bounds)}

    @property
    def level_scale(self) -> str:
        """The one of h_rd and r_d whose prior is independent of H0's. Bounds only cut it, and never change which."""
        return "r_d" if "r_d" in self.priors else "h_rd"

    def range(self, name: str) -> tuple[float, float]:
        return self.bounds.get(name, BOUNDS[name])

    def narrows(self, name: str) -> bool:
        low, high = self.range(name)
        return low > BOUNDS[name][0] or high < BOUNDS[name][1]

    def log_prior_volume(self, scales: Collection[str]) -> float:
        """ln ∫ exp(−χ²/2) of the priors alone, over the model's parameters and these scales. It normalises ln Z."""
        tied = len(scales) == len(SCALES)
        separate = self.names if tied else (*self.names, *scales)
        masses = [self._mass(name, *self.range(name)) for name in separate]
        return sum(map(math.log, [*masses, self._mass_of_scales()] if tied else masses))

    def _mass(self, name: str, low: float, high: float) -> float:
        """∫ exp(−χ²/2) of one parameter's prior."""
        if name not in self.priors or low >= high:
            return max(high - low, 0.0)
        mean, sd = self.priors[name]
        if high - low < 1e-5 * sd:  # The Gaussian is level here, and a difference of its integrals would cancel.
            return (high - low) * math.exp(-0.5 * (((low + high) / 2 - mean) / sd) ** 2)
        lower, upper = (math.erf((end - mean) / sd / math.sqrt(2)) for end in (low, high))
        return sd * (upper - lower) * math.sqrt(math.pi / 2)

    def _mass_of_scales(self) -> float:
        """The same over H0 and the `level_scale`, where all three scales are within their ranges."""
        level = self.level_scale
        low, high = self.range(level)

        def mass_at(h0: float) -> float:
            cuts = (
                np.multiply(self.range("r_d"), h0 / 100) if level == "h_rd" else np.divide(self.range("h_rd"), h0 / 100)
            )
            return self._mass(level, max(low, cuts[0]), min(high, cuts[1]))

        # The integrand is smooth between the values of H0 at which the ends of the other two meet. H0 is counted from
        # its prior's mean, which keeps the digits of a narrow one.
        mean, sd = self.priors.get("H0", (0.0, math.inf))
        first, last = np.clip(np.subtract(self.range("H0"), mean), -_REACH * sd, _REACH * sd)
        corners = [100 * h_rd / r_d - mean for h_rd in self._support("h_rd") for r_d in self._support("r_d")]
        nodes, weights = np.polynomial.legendre.leggauss(32)
        total = 0.0
        for start, stop in pairwise(np.unique(np.clip([first, *corners, last], first, last))):
            offsets = start + (stop - start) * (nodes + 1) / 2
            masses = np.exp(-0.5 * (offsets / sd) ** 2) * [mass_at(mean + offset) for offset in offsets]
            total += (stop - start) / 2 * float(weights @ masses)
        return total

    def _support(self, name: str) -> tuple[float, float]:
        """The part of a range that holds the prior."""
        low, high = self.range(name)
        mean, sd = self.priors.get(name, (0.0, math.inf))
        return max(low, mean - _REACH * sd), min(high, mean + _REACH * sd)


def cosmology_of(values: dict[str, float]) -> Cosmology:
    """The model with these parameters. H0 is 70 if it is not among them."""
    return Cosmology(**{name: values.get(name, STANDARD[name]) for name in ("H0", "Omega_m0", "Omega_k0", "w0", "wa")})


def _pairs(argument: str, given: Pairs | None, allowed: Collection[str]) -> dict[str, tuple[float, float]]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{argument} = {given!r} must map names to pairs of numbers")
    pairs = {}
    for name, pair in (given or {}).items():
        values = checks.finite(f"{argument}[{checks.choice(f'a name in {argument}', name, allowed)!r}]", pair)
        if values.shape != (2,):
            raise InputError(f"{argument}[{name!r}] = {pair} is not a pair of numbers")
        pairs[name] = float(values[0]), float(values[1])
    return pairs
