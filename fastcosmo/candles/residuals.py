"""Whether the residuals of a calibration are what its model says they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..catalogs import Candles
from ..errors import InputError
from ..records import Provenance, Record
from .calibration import Calibration

FEWEST = 20  # For the kurtosis test's normal approximation.


@dataclass(frozen=True, repr=False, kw_only=True)
class ResidualTests(Record):
    """Tests of the normalised residuals against a unit Gaussian. Each `*_p` is a p-value.

    The kurtosis and the count beyond 3σ see heavy tails, which the Kolmogorov–Smirnov test misses.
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

    @property
    def heavy_tails(self) -> bool:
        """Whether either test of the tails finds too much in them, at 1%."""
        return (self.excess_kurtosis > 0 and self.kurtosis_p < 0.01) or self.outliers_p < 0.01

    def summary(self) -> dict[str, Any]:
        numbers = {name: value for name, value in vars(self).items() if name != "provenance"}
        return numbers | {"heavy_tails": self.heavy_tails, "simulated": self.provenance.simulated}

    def __repr__(self) -> str:
        return (
            f"Residuals{self.provenance.tag}: {'heavy tails' if self.heavy_tails else 'no sign of heavy tails'}\n"
            f"  sd {self.sd:.2f}; excess kurtosis {self.excess_kurtosis:.2f} (p = {self.kurtosis_p:.2g}); "
            f"KS p = {self.ks_p:.2g}\n"
            f"  {self.outliers} of {self.n_quasars:,} beyond 3σ, where {self.outliers_expected:.1f} are expected "
            f"(p = {self.outliers_p:.2g})"
        )


def residual_tests(calibration: Calibration, candles: Candles | None = None) -> ResidualTests:
    """Test the residuals of these candles, or else of the calibrating ones.

    Under Student's t scatter they are first mapped to the Gaussian values of equal probability.
    """
    from scipy import stats

    provenance = calibration.origin_with(candles)
    pulls = calibration.residuals(candles)
    if len(pulls) < FEWEST:
        raise InputError(f"{len(pulls)} residuals are too few to test; at least {FEWEST} are needed")
    if "nu" in calibration:
        pulls = np.sign(pulls) * stats.norm.isf(stats.t.sf(np.abs(pulls), calibration["nu"].mean))
    outliers, chance = int(np.sum(np.abs(pulls) > 3)), 2 * float(stats.norm.sf(3))
    return ResidualTests(
        n_quasars=len(pulls),
        sd=float(pulls.std()),
        excess_kurtosis=float(stats.kurtosis(pulls)),
        kurtosis_p=float(stats.kurtosistest(pulls).pvalue),
        outliers=outliers,
        outliers_expected=chance * len(pulls),
        outliers_p=float(stats.binom.sf(outliers - 1, len(pulls), chance)),
        ks_p=float(stats.kstest(pulls, "norm").pvalue),
        provenance=provenance,
    )
