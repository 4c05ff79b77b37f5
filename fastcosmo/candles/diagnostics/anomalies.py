"""What a relation may miss besides a trend: heavy tails, a scatter that varies, and offsets between sub-samples."""

from dataclasses import dataclass, replace

import numpy as np

from ...catalogs import Candles
from ...inference.goodness import chi2_tail
from ...records import Record
from ..calibration import Calibration
from ..engines.best_fit import best_fit
from ..relation.design import Design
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
    caveat: str = ""

    @property
    def found(self) -> bool:
        return self.p_value < _LEVEL

    def __str__(self) -> str:
        line = f"{self.name}: {'FOUND' if self.found else 'not found'}; {self.measured} (p = {self.p_value:.2g})"
        return f"{line}, {self.caveat}" if self.caveat else line


def find_oddities(fits: dict[str, Calibration], candles: Candles, groups: str | None) -> tuple[Oddity, ...]:
    """The tests that the sample allows. `candles` are all that were given, and `groups` is a column of theirs.

    `fits` are the explanations that the data allow, by their labels and with the best first. A flux limit narrows the
    scatter of faint objects, so whether it varies is asked of each.
    """
    found = []
    fit = next(iter(fits.values()))
    if fit.n_candles >= FEWEST:
        found.append(_heavy_tails(residual_tests(fit)))
    if len(candles) >= 3 * _FEWEST_A_BIN:
        tests = {label: _varying_scatter(each, candles) for label, each in fits.items()}
        best = next(iter(tests.values()))
        others = [f"p = {test.p_value:.1g} with {label}" for label, test in tests.items() if test.found != best.found]
        found.append(replace(best, caveat=f"but {' and '.join(others)}") if others else best)
    if groups is not None and len(np.unique(fit.candles.labels(groups))) > 1:
        found.append(_offsets(fit, groups))
    return tuple(found)


def _heavy_tails(tests: ResidualTests) -> Oddity:
    measured = (
        f"excess kurtosis {tests.excess_kurtosis:.2f}, "
        f"and {tests.outliers} beyond 3σ where {tests.outliers_expected:.1f} are expected"
    )
    return Oddity("heavy tails", measured, tests.tails_p)


def _varying_scatter(fit: Calibration, candles: Candles) -> Oddity:
    """Each bin is taken about its own mean, so this can take in the candles beyond the calibrators too."""
    pulls = fit.residuals(candles)[np.argsort(candles.z, kind="stable")]
    parts = np.array_split(pulls, min(len(pulls) // _FEWEST_A_BIN, _MOST_BINS))
    squares = [(part - part.mean()) ** 2 for part in parts]
    # The squares' own variance allows for heavy tails.
    every = np.concatenate(squares)
    free = len(parts) - 1
    chi2 = float(sum(len(each) * (each.mean() - every.mean()) ** 2 for each in squares) / every.var())
    ratios = [each.mean() ** 0.5 for each in squares]
    measured = f"from {min(ratios):.2f} to {max(ratios):.2f} of the expected in {len(parts)} bins of redshift"
    return Oddity("varying scatter", f"{measured}, χ² = {chi2:.1f} for {free}", chi2_tail(chi2, free))


def _offsets(fit: Calibration, groups: str) -> Oddity:
    common, apart = (
        Design.of(replace(fit.relation.form, groups=each), fit.candles, fit.mean_distance) for each in (None, groups)
    )
    gain = max(0.0, best_fit(common)[1] - best_fit(apart)[1])
    free = len(apart.relation.groups) - 1
    return Oddity(f"offsets by {groups}", f"Δχ² = {gain:.1f} for {free}", chi2_tail(gain, free))
