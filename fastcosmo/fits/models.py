"""The cosmological models, and the priors on their parameters."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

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


@dataclass(frozen=True)
class CosmologicalModel:
    """One of MODELS, flat or `curved`. `bounds` replaces ranges of BOUNDS, and `priors` are Gaussian (mean, sd)."""

    name: str = "lcdm"
    curved: bool = False
    bounds: Pairs = field(default_factory=dict)
    priors: Pairs = field(default_factory=dict)

    @classmethod
    def checked(cls, name: str, curved: bool, bounds: Pairs | None, priors: Pairs | None) -> "CosmologicalModel":
        plain = cls(checks.choice("model", str(name).lower(), MODELS), bool(curved))
        allowed = plain.names + SCALES
        bounds, priors = _pairs("bounds", bounds, allowed), _pairs("priors", priors, allowed)
        for key, (low, high) in bounds.items():
            if low >= high or (key == "Omega_m0" and low < 0) or (key in SCALES and low <= 0):
                raise InputError(f"bounds[{key!r}] = ({low:g}, {high:g}) is not a possible (low, high)")
        for key, (mean, sd) in priors.items():
            low, high = bounds.get(key, BOUNDS[key])
            if sd <= 0:
                raise InputError(f"priors[{key!r}] = ({mean:g}, {sd:g}) must be a mean and a positive sd")
            if not low - 3 * sd <= mean <= high + 3 * sd:
                raise InputError(f"priors[{key!r}] = {mean:g} ± {sd:g} is outside the bounds [{low:g}, {high:g}]")
        if {"h_rd", "r_d"} <= {*bounds, *priors}:
            raise InputError("give priors and bounds for h_rd or for r_d, and not for both: h_rd = H0 r_d / 100")
        return cls(plain.name, plain.curved, bounds, priors)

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
        return {"model": self.name, "curved": self.curved, "bounds": dict(self.bounds), "priors": dict(self.priors)}

    def range(self, name: str) -> tuple[float, float]:
        return self.bounds.get(name, BOUNDS[name])

    def log_prior_volume(self, names: Collection[str]) -> float:
        """ln ∫ exp(−χ²/2) of the priors alone, over these parameters. It normalises an evidence."""
        total = 0.0
        for name in names:
            low, high = self.range(name)
            if name in self.priors:
                mean, sd = self.priors[name]
                prior = NormalDist(mean, sd)
                total += math.log(sd * math.sqrt(math.tau) * (prior.cdf(high) - prior.cdf(low)))
            else:
                total += math.log(high - low)
        return total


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
