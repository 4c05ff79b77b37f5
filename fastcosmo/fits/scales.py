"""Which parameters the data bring to a fit, such as H0 and r_d, and how the fit moves them."""

from collections.abc import Collection
from dataclasses import dataclass

from ..errors import InputError
from ..models.theory import Theory
from ..parameter import OF_DATA, SCALES
from ..probes.labels import phrase
from .given import Data

_NEEDS = {
    "h_rd": "BAO",
    "H0": "masers, chronometers, Cepheids, the CMB, or BAO with a prior on r_d",
    "r_d": "BAO with masers, chronometers or a prior on H0; or the CMB or BBN",
    "omega_m": "a model that has Omega_m0",
    "M": "one set of supernovae",
}
_NEEDS |= dict.fromkeys(("omega_b", "omega_bc", "theta_star"), "the CMB or BBN")
_WITH_RADIATION = ("H0", "omega_b", "omega_m", "r_d", "h_rd", "theta_star")


@dataclass(frozen=True)
class Scales:
    """Those that are `known`. Some are `moved` by a fit, some may be fixed, and the rest are `derived` from those.

    A scale that only its own rows measure, all with one power of it, is `loose`. Its parameter is the ratio to its best
    value for each curve, so a fit can leave it at 1, and a sampler finds it independent of the rest.
    """

    known: tuple[str, ...]
    moved: tuple[str, ...]
    derived: tuple[str, ...]
    loose: dict[str, int]

    @classmethod
    def of(cls, data: Data, theory: Theory, scanned: Collection[str] = ()) -> "Scales":
        """A profile, which has `scanned` parameters, has no loose scale."""
        powers = {(each.scale, int(each.scale_power)) for each in data.probes if each.scale_power}
        chosen = {*theory.restricted, *scanned}
        tied = {*data.measured, *chosen}
        if data.masers or data.has_cepheids or {"M", "omega_m"} & {*data.measured, *theory.priors, *theory.fixed}:
            tied.add("H0")
            measured = {"H0"}
        else:
            measured = set()
        measured |= {*data.measured, *(scale for scale, _ in powers)}

        if theory.has_radiation:
            known = _WITH_RADIATION + ("omega_bc",) * ("omega_bc" in theory.priors)
            derived = known[2:]
        else:
            known, derived = _late(measured, theory, by_r_d="r_d" in tied and "h_rd" not in scanned)
        if "M" in tied and "H0" in known and sum(len(each.offsets) > 0 for each in data.probes) == 1:
            known += ("M",)
        available = {*known, "omega_bc"} if theory.has_radiation else {*known}
        for name in {*tied, *theory.bounds} & {*OF_DATA} - available:
            raise InputError(f"the {data.label} say nothing of {name}; that takes {_NEEDS[name]}")
        for name in {*scanned, *theory.fixed, *filter(theory.narrows, derived)} & {*derived}:
            sources = ["the model"] * (theory.has_radiation or name == "omega_m")
            others = phrase([*sources, *(each for each in known if each not in (*derived, "M"))])
            raise InputError(f"{name} follows from {others} here, so it cannot be scanned, fixed or bounded too")

        moved = tuple(name for name in known if name not in derived and name not in theory.fixed)
        tied |= {scale for scale, power in powers if (scale, -power) in powers}
        are_bound = scanned or "h_rd" in derived
        return cls(
            known, moved, derived, {} if are_bound else {name: power for name, power in powers if name not in tied}
        )

    @property
    def varying(self) -> tuple[str, ...]:
        """Those that have a posterior."""
        return tuple(name for name in self.known if name in self.moved or (name in self.derived and self.moved))


def _late(measured: set[str], theory: Theory, by_r_d: bool) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The known and the derived parameters where r_d is a free length, which is moved in h_rd's place if `by_r_d`."""
    given = {*measured, *theory.priors, *theory.fixed}
    has_all = ("h_rd" in measured and bool({"H0", "r_d"} & given)) or {"H0", "r_d"} <= measured
    known = SCALES if has_all else tuple(name for name in SCALES[:2] if name in measured)
    derived = ("h_rd" if by_r_d else "r_d",) if has_all else ()
    physical = ("omega_m",) if "omega_m" in given and "Omega_m0" in theory.shaping else ()
    return known + physical, derived + physical
