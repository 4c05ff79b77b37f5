"""What a route to a posterior is asked, and what it finds."""

from dataclasses import dataclass, field
from typing import Any

from .. import checks
from ..checks import Floats
from ..inference.chains import EFFECTIVE_SIZE, MAX_STEPS
from ..inference.posterior import Samples
from .search import Best


@dataclass(frozen=True)
class FitSampling:
    """How to sample a posterior. `max_steps` limits emcee alone.

    Without `relations`, the candles' are neither drawn nor profiled, and there is no `profile_interval`.
    """

    method: str = "auto"
    effective_size: int = EFFECTIVE_SIZE
    max_steps: int = MAX_STEPS
    progress: bool = False
    relations: bool = True

    def __post_init__(self) -> None:
        vars(self)["method"] = checks.method(self.method)
        checks.effective_size(self.effective_size)
        checks.count("max_steps", self.max_steps, low=10)

    @property
    def settings(self) -> dict[str, Any]:
        """For a provenance."""
        return {"method": self.method, "effective_size": int(self.effective_size), "max_steps": int(self.max_steps)}


@dataclass(frozen=True)
class Solution:
    """What either route to a posterior finds. `log_integral` is ln ∫ exp(−χ²/2) over the parameters.

    `typical` are some of the points that were sampled.
    """

    best: Best
    values: dict[str, float]
    samples: Samples
    log_integral: float | None
    log_integral_error: float | None
    profile_interval: tuple[float, float] | None
    edge_delta_chi2: dict[str, tuple[float, float]] = field(default_factory=dict)
    typical: Floats | None = None
    cautions: tuple[str, ...] = ()
