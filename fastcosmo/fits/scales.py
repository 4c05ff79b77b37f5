"""Which of h_rd, H0 and r_d the data fix, and how a fit moves them."""

from collections.abc import Collection
from dataclasses import dataclass

from ..errors import InputError
from ..models.theory import Theory
from ..parameter import SCALES
from .given import Data

_NEEDS = {
    "h_rd": "BAO",
    "H0": "masers, chronometers, or BAO with a prior on r_d",
    "r_d": "BAO with masers, chronometers or a prior on H0",
}


@dataclass(frozen=True)
class Scales:
    """Those that are `known`. Some are `moved` by a fit. If all three are known, one is `derived` from the other two.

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
        measured = {scale for scale, _ in powers} | ({"H0"} if data.masers else set())
        has_all = "h_rd" in measured and bool({"H0", "r_d"} & {*measured, *theory.priors, *theory.fixed})
        known = SCALES if has_all else tuple(name for name in SCALES if name in measured)
        for name in {*theory.priors, *theory.bounds, *theory.fixed, *scanned} & {*SCALES} - {*known}:
            raise InputError(f"the {data.label} say nothing of {name}; that takes {_NEEDS[name]}")

        by_r_d = "r_d" in scanned or ("r_d" in theory.restricted and "h_rd" not in scanned)
        derived = ("h_rd" if by_r_d else "r_d",) if has_all else ()
        for name in derived:
            if name in scanned or name in theory.fixed or theory.narrows(name):
                raise InputError(f"only one of h_rd and r_d can be scanned, fixed or bounded, so {name} cannot")
        moved = tuple(name for name in known if name not in derived and name not in theory.fixed)

        tied = theory.restricted | {scale for scale, power in powers if (scale, -power) in powers}
        if data.masers:
            tied.add("H0")
        loose = {} if by_r_d or scanned else {scale: power for scale, power in powers if scale not in tied}
        return cls(known, moved, derived, loose)

    @property
    def varying(self) -> tuple[str, ...]:
        """Those that have a posterior."""
        return tuple(name for name in self.known if name in self.moved or (name in self.derived and self.moved))
