"""Tension between measurements of H0."""

import math
from dataclasses import dataclass

from ..inference.posterior import Posterior
from ..inference.profile import Profile


@dataclass(frozen=True)
class Measurement:
    """H0 and its upper and lower 68% errors, in km/s/Mpc."""

    value: float
    plus: float
    minus: float

    @classmethod
    def of(cls, result: Posterior | Profile) -> "Measurement":
        """A posterior's mean and standard deviation, or a profile's best fit and Wilks' interval."""
        if isinstance(result, Posterior):
            return cls(result["H0"].mean, result["H0"].std, result["H0"].std)
        interval = result.interval()
        return cls(result.best, interval.upper - result.best, result.best - interval.lower)

    def tension(self, other: "Measurement") -> float:
        """|ΔH0| / √(σ₁² + σ₂²), each error taken on the side that faces the other measurement."""
        low, high = sorted((self, other), key=lambda each: each.value)
        return (high.value - low.value) / math.hypot(low.plus, high.minus)

    def __str__(self) -> str:
        return f"{self.value:g} " + (
            f"± {self.plus:g}" if self.plus == self.minus else f"+{self.plus:g} −{self.minus:g}"
        )


# Barua et al. 2025 (arXiv:2502.11998), Table 1.
PROBES = {
    "Planck 2018": Measurement(67.36, 0.54, 0.54),
    "Pantheon+": Measurement(73.04, 1.04, 1.04),
    "TDCOSMO": Measurement(74.2, 1.6, 1.6),
    "TDCOSMO+SLACS": Measurement(67.4, 4.1, 3.2),
}


def tension_h0(result: Posterior | Profile) -> dict[str, float]:
    """The tension, in σ, of a posterior or a profile of H0 with each of the PROBES."""
    ours = Measurement.of(result)
    return {name: ours.tension(probe) for name, probe in PROBES.items()}
