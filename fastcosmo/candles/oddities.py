"""What a relation may miss besides a trend: heavy tails, a scatter that varies, and offsets between sub-samples."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ..catalogs import Candles
from ..errors import InputError
from ..inference.goodness import chi2_tail
from ..records import Record
from .bins import redshift_bins
from .calibration import Calibration
from .design import Design
from .draws import Distances
from .peaks import best_fit
from .residuals import FEWEST, ResidualTests, residual_tests

_LEVEL = 0.01
_FEWEST_A_BIN = 40
_MOST_BINS = 12


@dataclass(frozen=True)
class Oddity(Record):
    """One test: its `name`, what it measured, and the p-value of that if nothing is amiss."""

    name: str
    measured: str
    p_value: float

    @property
    def found(self) -> bool:
        return self.p_value < _LEVEL

    def __str__(self) -> str:
        return f"{self.name}: {'FOUND' if self.found else 'not found'}; {self.measured} (p = {self.p_value:.2g})"


def find_oddities(fit: Calibration, candles: Candles, expansion: Distances, groups: str | None) -> tuple[Oddity, ...]:
    """The tests that the sample allows. `candles` are all that were given, and `groups` is a column of theirs."""
    found = []
    if fit.n_candles >= FEWEST:
        tails = residual_tests(fit)
        found.append(_heavy_tails(tails))
        if len(candles) >= 3 * _FEWEST_A_BIN:
            with suppress(InputError):  # Too few different redshifts.
                found.append(_varying_scatter(candles, expansion, tails.excess_kurtosis))
    if groups is not None and len(np.unique(fit.candles.column(groups))) > 1:
        found.append(_offsets(fit, groups))
    return tuple(found)


def _heavy_tails(tests: ResidualTests) -> Oddity:
    measured = (
        f"excess kurtosis {tests.excess_kurtosis:.2f}, "
        f"and {tests.outliers} beyond 3σ where {tests.outliers_expected:.1f} are expected"
    )
    return Oddity("heavy tails", measured, min(tests.kurtosis_p if tests.excess_kurtosis > 0 else 1, tests.outliers_p))


def _varying_scatter(candles: Candles, expansion: Distances, kurtosis: float) -> Oddity:
    """Narrow bins need no distances, so this takes in the candles beyond the calibrators too."""
    edges = np.quantile(candles.z, np.linspace(0, 1, min(len(candles) // _FEWEST_A_BIN, _MOST_BINS) + 1))
    bins = redshift_bins(candles, expansion, edges=edges)
    # Heavy tails make every estimate of a scatter noisier than its quoted error.
    chi2, free = bins.average("delta")["chi2"] / (1 + max(kurtosis, 0) / 2), len(bins.z) - 1
    measured = f"δ runs from {bins.delta.min():.2f} to {bins.delta.max():.2f} in {len(bins.z)} bins of redshift"
    return Oddity("varying scatter", f"{measured}, χ² = {chi2:.1f} for {free}", chi2_tail(chi2, free))


def _offsets(fit: Calibration, groups: str) -> Oddity:
    common, apart = (
        Design.of(replace(fit.relation.form, groups=each), fit.candles, fit.mean_distance) for each in (None, groups)
    )
    gain, free = max(0.0, best_fit(common)[1] - best_fit(apart)[1]), len(apart.relation.groups) - 1
    return Oddity(f"offsets by {groups}", f"Δχ² = {gain:.1f} for {free}", chi2_tail(gain, free))
