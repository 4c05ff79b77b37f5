"""Tension between measurements of H0."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from .. import checks
from ..errors import InputError
from ..inference.belt import Belt
from ..inference.posterior import Posterior
from ..inference.profile import Profile
from ..records import Provenance, digest
from ..results import Result

# A result that holds H0; or (value, error), or (value, upper error, lower error), in km/s/Mpc.
Source = Posterior | Profile | Belt | Sequence[float]


@dataclass(frozen=True)
class Measurement:
    """H0 and its upper and lower 68% errors, in km/s/Mpc."""

    value: float
    plus: float
    minus: float

    @classmethod
    def of(cls, source: Source, name: str = "result") -> "Measurement":
        """A posterior's mean and standard deviation, a profile's or a belt's best fit and interval, or the numbers."""
        if isinstance(source, Posterior):
            return cls(source["H0"].mean, source["H0"].std, source["H0"].std)
        if isinstance(source, Profile | Belt):
            if source.name != "H0":
                raise InputError(f"{name} is a profile of {source.name}, not of H0")
            interval = source.interval()
            return cls(source.best, interval.upper - source.best, source.best - interval.lower)
        if not isinstance(source, tuple | list) or len(source) not in (2, 3):
            raise InputError(f"{name} = {source!r} is not a result, (H0, error) or (H0, upper error, lower error)")
        value = checks.number(f"H0 of {name}", source[0], 0)
        errors = [checks.number(f"an error of {name}", error, 0) for error in source[1:]]
        return cls(value, errors[0], errors[-1])

    def tension(self, other: "Measurement") -> float:
        """|ΔH0| / √(σ₁² + σ₂²), each error taken on the side that faces the other measurement."""
        low, high = sorted((self, other), key=lambda each: each.value)
        if not (error := math.hypot(low.plus, high.minus)):
            raise InputError(f"neither {low} nor {high} has an error, so they have no tension in σ")
        return (high.value - low.value) / error

    def __str__(self) -> str:
        errors = f"± {self.plus:g}" if self.plus == self.minus else f"+{self.plus:g} −{self.minus:g}"
        return f"{self.value:g} {errors}"


# The values of Barua et al. 2025 (arXiv:2502.11998), Table 1, which lists that of SH0ES under Pantheon+.
REFERENCES = {
    "Planck 2018": Measurement(67.36, 0.54, 0.54),
    "SH0ES": Measurement(73.04, 1.04, 1.04),
    "TDCOSMO": Measurement(74.2, 1.6, 1.6),
    "TDCOSMO+SLACS": Measurement(67.4, 4.1, 3.2),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class H0Tension(dict[str, float], Result):
    """A dict of the tension with each reference, in σ. It is valid if the results that it compares are."""

    sigmas: dict[str, float]
    provenance: Provenance
    faults: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.update(self.sigmas)

    def summary(self) -> dict[str, Any]:
        return {"sigmas": dict(self)} | super().summary()

    def __repr__(self) -> str:
        rows = [f"with {name}: {sigma:.2f}σ" for name, sigma in self.items()]
        return self._printed(f"Tension in H0{self.provenance.tag}", rows)


@checks.keywords()
def tension_h0(result: Source, references: Mapping[str, Source] | None = None) -> H0Tension:
    """The tension, in σ, of a result for H0 with each of the `references`, which it takes to be independent of it.

    They map names to results, to (H0, error) or to (H0, upper error, lower error). The default is four published ones.
    """
    if not isinstance(references, Mapping | None):
        raise InputError(f"references = {references!r} must map names to values, as in {{'mine': (70.0, 2.0)}}")
    ours = Measurement.of(result)
    given = references or {}
    measured = {name: Measurement.of(other, f"references[{name!r}]") for name, other in given.items()}
    others = REFERENCES if references is None else measured
    results = [(name, each) for name, each in [("the result", result), *given.items()] if isinstance(each, Result)]
    notes = [note if each is result else f"{name}, {note}" for name, each in results for note in each.provenance.notes]
    provenance = Provenance(
        {"H0": digest(astuple(ours))},
        {"references": {str(name): astuple(other) for name, other in others.items()}},
        simulated=any(each.provenance.simulated for _, each in results),
        notes=tuple(notes),
    )
    return H0Tension(
        sigmas={name: ours.tension(other) for name, other in others.items()},
        provenance=provenance,
        faults=tuple(fault for name, each in results for fault in each.passed_on(name)),
    )
