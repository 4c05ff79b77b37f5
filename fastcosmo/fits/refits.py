"""Several fits of each mock: by rival models, or to parts of its data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..kernels.fits.chi2 import Tables
from ..models.prior import allowed_share
from ..models.theory import Theory
from ..progress import Advance
from .combined import Combined
from .mock_fits import MockFitter
from .mocks import carried, mock_tables
from .search import Best, ManyStarts

GAUSSIAN_CANDLES = "the mocks take the candles' likelihood as Gaussian in their distances"
ROUGH_CANDLES = "the mocks take the candles' likelihood as Gaussian, which is rough here, and so p is too"

_FEWEST_PILOTS = 8
_MOST_PILOTS = 64
_BLOCK = 2000


class Side(NamedTuple):
    """A model as it is fitted: by its own likelihood, or by a wider model's with some parameters `held` at values."""

    combined: Combined
    held: dict[str, float]

    def start_from(self, other: "Side", points: Floats) -> Floats:
        """Rows of this side's parameters, as near as can be to the other's points."""
        starts = np.tile(self.combined.start, (len(points), 1))
        for k, name in enumerate(self.combined.names):
            if name in other.combined.names:
                starts[:, k] = np.clip(points[:, other.combined.names.index(name)], *self.combined.box[:, k])
        return starts

    def best(self, start: Floats) -> Best:
        start = np.array([self.held.get(*each) for each in zip(self.combined.names, start, strict=True)])
        return ManyStarts(self.combined, start, self.held).best()

    def best_near(self, other: "Side", best: Best) -> Best:
        """The best fit, with the other side's among its starts."""
        return self.best(self.start_from(other, best.point[None])[0])


class Block(NamedTuple):
    """The mocks at `rows`: their least chi2[side, mock], and whether those fits `converged`."""

    rows: slice
    chi2: Floats
    converged: NDArray[np.bool_]


def refit(sides: Sequence[Side], truth: Floats, draw: Callable[[int], Sequence[Tables]], mocks: int) -> Iterator[Block]:
    """Fit the tables that `draw(count)` gives for each side. The first starts at `truth`, and the rest at its fits."""
    first, *others = sides

    def trained(count: int) -> list[MockFitter]:
        return [
            MockFitter(side.combined, side.start_from(first, truth[None])[0], side.held, pilot)
            for side, pilot in zip(sides, draw(count), strict=True)
        ]

    pilots = int(np.clip(mocks // 16, _FEWEST_PILOTS, _MOST_PILOTS))
    fitters = trained(pilots)
    # Where a model has many minima, a few pilots leave some 5% of mocks in a wrong one, and so p too small.
    if pilots < _MOST_PILOTS and any(each.most_minima > 1 and not each.combined.theory.is_tame for each in fitters):
        fitters = trained(_MOST_PILOTS)
    for start in range(0, mocks, _BLOCK):
        count = min(_BLOCK, mocks - start)
        own, *theirs = draw(count)
        fits = [fitters[0].fit(own, np.tile(truth, (count, 1)))]
        for side, fitter, tables in zip(others, fitters[1:], theirs, strict=True):
            fits.append(fitter.fit(tables, side.start_from(first, fits[0][0])))
        _, chi2, converged = zip(*fits, strict=True)
        yield Block(slice(start, start + count), np.array(chi2), np.array(converged))


def refit_null(
    null: Side, rivals: Sequence[Side], truth: Best, mocks: int, rng: np.random.Generator
) -> Iterator[Block]:
    """Mocks of the null's `truth`, fitted by the null and then by each of its rivals."""

    def draw(count: int) -> list[Tables]:
        tables = mock_tables(null.combined, truth, count, rng)
        return [tables, *(carried(tables, null.combined, each.combined) for each in rivals)]

    return refit([null, *rivals], truth.point, draw, mocks)


def mock_gains(
    null: Side, rivals: Sequence[Side], truth: Best, mocks: int, rng: np.random.Generator, advance: Advance
) -> tuple[Floats, list[int]]:
    """The Δχ²[rival, mock] in favour of each rival, and for each the number of mocks whose fits did not converge."""
    gains = np.empty((len(rivals), mocks))
    failures = np.zeros(len(rivals), dtype=int)
    for rows, chi2, converged in refit_null(null, rivals, truth, mocks, rng):
        gains[:, rows] = chi2[0] - chi2[1:]
        failures += np.count_nonzero(~(converged[0] & converged[1:]), axis=1)
        advance(chi2.shape[1])
    return gains, failures.tolist()


def leaves_room(null: Theory, combined: Combined, held: dict[str, float]) -> bool:
    """Whether a wider theory's bounds allow the values `held` at the null, and its constraints the null's best fit."""
    theory, integrator = combined.theory, combined.integrator
    if not all(theory.range(name)[0] <= value <= theory.range(name)[1] for name, value in held.items()):
        return False
    held_there = replace(theory, fixed={**theory.fixed, **held}, priors={})
    if not theory.constraints or allowed_share(held_there, integrator)[0] > 1 - 1e-9:
        return True
    lifted = Combined(combined.data, replace(theory, constraints=null.constraints))
    best = dict(zip(lifted.names, Side(lifted, held).best(lifted.start).point, strict=True))
    return bool(integrator.allows(integrator.rows({**theory.fixed, **best}))[0])


def is_quadratic(combined: Combined, truth: Best, best: Best) -> bool:
    """Whether the expansion about the truth, which the mocks use, gives the data's own Δχ² at their `best` fit."""
    expanded = combined.evaluate(combined.tables(truth.quadratic), best.point[None]).chi2[0]
    return bool(abs(expanded - best.chi2) < 0.05 * max(abs(truth.chi2 - best.chi2), 2))
