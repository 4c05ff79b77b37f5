"""What a reconstruction is asked."""

from dataclasses import dataclass
from typing import Any

from .. import checks
from ..catalogs.limits import MAX_DRAWS
from ..records import Record
from .flat import LOWEST_OMEGA_M
from .prior import HYPERPRIORS


@dataclass(frozen=True)
class ReconstructionOptions(Record):
    """The options of `reconstruct`, checked."""

    draws: int = 1000
    hyperprior: str = "flat"
    Omega_m0: float | None = None
    Omega_m0_spread: float = 0.1
    w0_spread: float = 0.5
    wa_spread: float = 1.5

    def __post_init__(self) -> None:
        checked = vars(self)
        checked["draws"] = checks.count("draws", self.draws, high=MAX_DRAWS)
        checks.choice("hyperprior", self.hyperprior, HYPERPRIORS)
        checked["Omega_m0_spread"] = checks.number("Omega_m0_spread", self.Omega_m0_spread, 0, 1)
        checked["w0_spread"] = checks.number("w0_spread", self.w0_spread, 0, 2)
        checked["wa_spread"] = checks.number("wa_spread", self.wa_spread, 0, 5)
        if self.Omega_m0 is not None:
            checked["Omega_m0"] = checks.number("Omega_m0", self.Omega_m0, LOWEST_OMEGA_M, 1)

    @property
    def spreads(self) -> tuple[float, float, float]:
        """In the order of the mean function's derivatives."""
        return self.Omega_m0_spread, self.w0_spread, self.wa_spread

    @property
    def settings(self) -> dict[str, Any]:
        """For a Provenance."""
        return {name: value for name, value in vars(self).items() if value is not None}
