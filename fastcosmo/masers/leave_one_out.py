"""How much H0 leans on each galaxy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..catalogs import Masers
from ..checks import Floats
from ..errors import InputError
from ..inference.profile import Profile
from ..progress import progress_bar
from ..records import Provenance
from ..results import Result
from .model import OMEGA_M0, Setting
from .profile import profile_h0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LeaveOneOut(Result):
    """The `full` catalogue's profile of H0, and the `profiles` without each of the galaxies in `names`."""

    names: tuple[str, ...]
    profiles: tuple[Profile, ...]
    full: Profile
    provenance: Provenance

    @property
    def shifts(self) -> Floats:
        """How far the best H0 moves without each galaxy, in km/s/Mpc."""
        return np.array([each.best - self.full.best for each in self.profiles])

    @property
    def _titled(self) -> list[tuple[str, Profile]]:
        titles = ["with all", *(f"without {name}" for name in self.names)]
        return list(zip(titles, (self.full, *self.profiles), strict=True))

    def _faults(self) -> list[str]:
        return [f"{title}: {fault}" for title, each in self._titled for fault in each._faults()]

    def _cautions(self) -> list[str]:
        return [f"{title}: {caution}" for title, each in self._titled for caution in each._cautions()]

    def __getitem__(self, name: str) -> Profile:
        """The profile without the galaxy of that name."""
        if self.names.count(name) != 1:
            raise InputError(
                f"{self.names.count(name)} galaxies are named {name!r}; use `profiles`, which follows `names`"
            )
        return self.profiles[self.names.index(name)]

    def summary(self) -> dict[str, Any]:
        """One entry for each galaxy that is left out, as plain values for JSON."""
        rows = [
            {"without": name, **each.summary()["parameters"]["H0"], "shift": shift, "valid": each.valid}
            for name, each, shift in zip(self.names, self.profiles, self.shifts.tolist(), strict=True)
        ]
        return {"parameters": self.full.summary()["parameters"], "rows": rows} | super().summary()

    def __repr__(self) -> str:
        width = max(map(len, self.names))
        rows = [
            "; ".join([f"without {name:{width}}  {each.quote()}  shift {shift:+.2f}", *each.interval().notes])
            for name, each, shift in zip(self.names, self.profiles, self.shifts, strict=True)
        ]
        return self._printed(f"Leave one out{self.provenance.tag}: H0 = {self.full.quote()} from all", rows)


@checks.keywords()
def leave_one_out_h0(
    masers: Masers,
    *,
    Omega_m0: Setting = OMEGA_M0,
    sigma_pec: Setting | None = None,
    two_sided: bool = True,
    progress: bool = False,
) -> LeaveOneOut:
    """Profile H0 without each galaxy in turn. The options are those of `profile_h0`."""

    def fit(galaxies: Masers) -> Profile:
        return profile_h0(galaxies, Omega_m0=Omega_m0, sigma_pec=sigma_pec, two_sided=two_sided)

    full = fit(masers)
    if len(masers) < 2:
        raise InputError("leaving one out needs at least 2 galaxies, and the catalogue has 1")
    profiles = []
    with progress_bar(progress, "leave one out", len(masers), " galaxies") as advance:
        for i in range(len(masers)):
            profiles.append(fit(masers[np.arange(len(masers)) != i]))
            advance(1)
    return LeaveOneOut(
        names=tuple(masers.name.tolist()), profiles=tuple(profiles), full=full, provenance=full.provenance
    )
