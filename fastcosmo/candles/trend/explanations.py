"""Rival explanations of a trend in the residuals, each judged by mocks of its own best fit.

The rivals are not nested in each other, and two of them begin on a bound, so Wilks' theorem gives no p-value. An
explanation's *deficit* is how far its χ² lies above the best rival's. Its p-value is the share of its own mocks, all
fitted in the same way as the data, in which its deficit is as large.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...catalogs import Candles
from ...checks import Floats
from ...progress import Advance
from ..engines.best_fit import climb, first_guesses
from ..engines.coordinates import Coordinates
from ..engines.density import Density
from ..engines.distance_draws import DistanceDraws
from ..relation.design import Design, Responses
from ..relation.form import TERMS, Form
from ..relation.population import Deconvolved

# An explanation that this many mocks have matched is in no danger, and needs no more (Besag and Clifford 1991).
_ENOUGH_MATCHES = 10
# One that only a few have matched gets up to this many times more, so that the seed does not decide its fate.
_CLOSE_CALL = 5
_FIRST_BATCH = 16
_MOST_VALUES = 4_000_000  # In one batch of mocks.
_TOLERANCE = 2e-3  # In ln L.


@dataclass(frozen=True, eq=False)
class Rival:
    """An explanation's design, its best pivoted vector and −2 ln L, and how many of its `mocks` matched its deficit."""

    design: Design
    pivoted: Floats
    chi2: float
    mocks: int
    matches: int

    @property
    def p_value(self) -> float:
        """The data count as one more mock, so this is never zero."""
        return (self.matches + 1) / (self.mocks + 1)


def rival_forms(plain: Form, candles: Candles) -> dict[str, Form]:
    """The plain form, and each that has one term more and is modelled for these candles."""
    barred = {"covariate_scatter": len(candles.covariates) > 1, "flux_limit": candles.upper_limit.any()}
    return {"plain": plain} | {term: plain.having(term) for term in TERMS if not barred.get(term)}


def judge_rivals(
    designs: dict[str, Design], draws: DistanceDraws, mocks: int, rng: np.random.Generator, advance: Advance
) -> dict[str, Rival]:
    """Fit each design to the data, and to about `mocks` mocks of each. `designs` has one called "plain"."""
    size = len(draws.mean)
    fits = _fit_all(designs, designs["plain"].as_observed)
    least = min(chi2[0] for _, chi2 in fits.values())
    rivals = {}
    for (name, design), stream in zip(designs.items(), rng.spawn(len(designs)), strict=True):
        (pivoted,), (chi2,) = fits[name]
        truth = _Truth(design, pivoted, draws)
        made = matches = 0
        # The best explanation has no deficit, and every mock would match that.
        while chi2 > least and matches < _ENOUGH_MATCHES and made < (most := mocks * (_CLOSE_CALL if matches else 1)):
            count = min(max(made // 2, _FIRST_BATCH), most - made, max(1, _MOST_VALUES // size))
            found = _fit_all(designs, truth.mocks(count, stream))
            deficits = found[name][1] - np.min([each for _, each in found.values()], axis=0)
            advance(max(0, min(count, mocks - made)))
            made += count
            matches += int(np.sum(deficits >= chi2 - least))
        advance(max(0, mocks - made))
        rivals[name] = Rival(design, pivoted, float(chi2), made, matches)
    return rivals


class _Truth:
    """An explanation's best fit, as a source of mocks."""

    def __init__(self, design: Design, pivoted: Floats, draws: DistanceDraws) -> None:
        self.design = design
        self.pivoted = pivoted
        self.draws = draws

    def mocks(self, count: int, rng: np.random.Generator) -> Responses:
        """Each mock's true distances are one of the draws, since their error also looks like a trend."""
        errors = self.draws.of(rng.integers(self.draws.count, size=count))
        truth = self._covariates.draw(count, rng) if self._covariates else self.design.predict(self.pivoted)
        return self.design.mocks(
            self.pivoted, count, rng, truth._replace(residual=truth.residual + truth.lever * errors)
        )

    @cached_property
    def _covariates(self) -> Deconvolved | None:
        """Exact covariates need no population, and several keep their joint Gaussian."""
        return Deconvolved.of(self.design, self.pivoted) if len(self.design.populations) == 1 else None


def _fit_all(designs: dict[str, Design], mocks: Responses) -> dict[str, tuple[Floats, Floats]]:
    """Each design's best pivoted vectors and −2 ln L, for each mock."""
    fits = {name: _fit(design, mocks) for name, design in designs.items()}
    # Each rival holds the plain relation, if only in a limit that a climb does not quite reach.
    return {name: (pivoted, np.minimum(chi2, fits["plain"][1])) for name, (pivoted, chi2) in fits.items()}


def _fit(design: Design, mocks: Responses) -> tuple[Floats, Floats]:
    density = Density.at_mean(design, mocks)
    guesses, factor = first_guesses(design)
    starts = np.tile(guesses, (len(mocks.changes), 1))
    tries = len(guesses)
    peaks, heights, _ = climb(lambda points, rows: density(points, rows // tries, False), starts, factor, _TOLERANCE)
    best = heights.reshape(-1, tries).argmax(axis=1) + tries * np.arange(len(mocks.changes))
    return Coordinates(design).pivoted(peaks[best]), -2 * heights[best]
