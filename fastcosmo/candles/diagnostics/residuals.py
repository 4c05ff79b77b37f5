"""Whether the residuals of a calibration are what its model says they are."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import checks
from ...catalogs import Candles
from ...checks import Floats
from ...errors import InputError
from ...records import Provenance
from ...results import Result
from ..calibration import Calibration, check_calibration

FEWEST = 20  # For the kurtosis test's normal approximation.


@dataclass(frozen=True, repr=False, kw_only=True)
class ResidualTests(Result):
    """Tests of the normalised residuals against a unit Gaussian. Each `*_p` is a p-value.

    The kurtosis and the count beyond 3σ see heavy tails, which the Kolmogorov–Smirnov test misses. `upper_limits`
    of the residuals are draws below a limit.
    """

    n_quasars: int
    sd: float
    excess_kurtosis: float
    kurtosis_p: float
    outliers: int
    outliers_expected: float
    outliers_p: float
    ks_p: float
    provenance: Provenance
    upper_limits: int = 0
    faults: tuple[str, ...] = ()

    @property
    def heavy_tails(self) -> bool:
        """Whether either test of the tails finds too much in them, at 1%."""
        return self.tails_p < 0.01

    @property
    def tails_p(self) -> float:
        """The smaller p-value of the two tests of the tails. Light tails do not count."""
        return min(self.kurtosis_p if self.excess_kurtosis > 0 else 1, self.outliers_p)

    def summary(self) -> dict[str, Any]:
        numbers = {name: value for name, value in vars(self).items() if name not in ("provenance", "faults")}
        return numbers | {"heavy_tails": self.heavy_tails} | super().summary()

    def __repr__(self) -> str:
        title = f"Residuals{self.provenance.tag}: {'heavy tails' if self.heavy_tails else 'no sign of heavy tails'}"
        lines = [
            f"sd {self.sd:.2f}; excess kurtosis {self.excess_kurtosis:.2f} (p = {self.kurtosis_p:.2g}); "
            f"KS p = {self.ks_p:.2g}",
            f"{self.outliers} of {self.n_quasars:,} beyond 3σ, where {self.outliers_expected:.1f} are expected "
            f"(p = {self.outliers_p:.2g})",
        ]
        return self._printed(title, lines)

    def _cautions(self) -> list[str]:
        limits = f"{self.upper_limits:,} are upper limits, each drawn among the values below it"
        return [limits] if self.upper_limits else []


@checks.keywords()
def residual_tests(calibration: Calibration, candles: Candles | None = None) -> ResidualTests:
    """Test the residuals of these candles, or else of the calibrating ones.

    Under Student's t scatter they are first mapped to the Gaussian values of equal probability. An upper limit gets a
    draw among the values below it, which keeps the p-values right, but tells nothing of the faint tail.
    """
    check_calibration(calibration)
    provenance = calibration.origin_with(candles)
    pulls = calibration.scatter(candles).normal_scores()
    if len(pulls) < FEWEST:
        raise InputError(f"{len(pulls)} residuals are too few to test; at least {FEWEST} are needed")
    outliers = int(np.sum(np.abs(pulls) > 3))
    chance = math.erfc(3 / math.sqrt(2))
    centred = pulls - pulls.mean()
    kurtosis = float(np.mean(centred**4) / np.mean(centred**2) ** 2)
    return ResidualTests(
        n_quasars=len(pulls),
        sd=float(pulls.std()),
        excess_kurtosis=kurtosis - 3,
        kurtosis_p=_kurtosis_p(kurtosis, len(pulls)),
        outliers=outliers,
        outliers_expected=chance * len(pulls),
        outliers_p=_binomial_tail(outliers, len(pulls), chance),
        ks_p=_ks_p(pulls),
        provenance=provenance,
        faults=calibration.passed_on("the calibration"),
        upper_limits=int((calibration.candles if candles is None else candles).upper_limit.sum()),
    )


# Importing scipy.stats for these three would take longer than the rest of a command.


def _kurtosis_p(kurtosis: float, n: int) -> float:
    """The two-sided test of Anscombe and Glynn (1983)."""
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    standard = (kurtosis - 3 * (n - 1) / (n + 1)) / math.sqrt(variance)
    skew = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9)) * math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    free = 6 + 8 / skew * (2 / skew + math.sqrt(1 + 4 / skew**2))
    ratio = (1 - 2 / free) / (1 + standard * math.sqrt(2 / (free - 4)))
    return math.erfc(abs(1 - 2 / (9 * free) - math.cbrt(ratio)) * math.sqrt(9 * free) / 2)


def _binomial_tail(count: int, n: int, chance: float) -> float:
    """The probability of at least `count` in `n` trials."""
    k = np.arange(n)
    log_terms = np.cumsum(np.append(n * math.log1p(-chance), np.log((n - k) / (k + 1) * chance / (1 - chance))))
    return min(1.0, float(np.exp(log_terms[count:]).sum()))


def _ks_p(pulls: Floats) -> float:
    """Kolmogorov's limiting distribution, with Stephens' (1970) correction for a finite sample."""
    below = np.array([math.erfc(-pull / math.sqrt(2)) / 2 for pull in np.sort(pulls).tolist()])
    n = len(below)
    gap = np.abs(below - (np.arange(n) + 0.5) / n).max() + 0.5 / n
    k = np.arange(1, 101)
    scaled = gap * (n**0.5 + 0.12 + 0.11 / n**0.5)
    return min(1.0, float(2 * np.sum((-1.0) ** (k - 1) * np.exp(-2 * (k * max(scaled, 0.1)) ** 2))))
