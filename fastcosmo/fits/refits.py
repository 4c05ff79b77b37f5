"""Several fits of each mock: by rival models, or to parts of its data."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..kernels.fits.chi2 import Tables
from ..kernels.pool import get_threads, run_chunks
from ..models.prior import allowed_share
from ..models.theory import Theory
from ..progress import Advance
from .combined import Combined
from .mock_fits import MockFitter
from .mocks import carried, mock_tables, some_sets
from .search import Best, ManyStarts

GAUSSIAN_CANDLES = "the mocks take the candles' likelihood as Gaussian in their distances"
ROUGH_CANDLES = "the mocks take the candles' likelihood as Gaussian, which is rough here, and so p is too"

_FEWEST_PILOTS = 8
_MOST_PILOTS = 64
_BLOCK = 2000  # The mocks that are drawn together, on which their random numbers depend.
# A thread takes about this many minima at a time. With far fewer, Python's share of the work would grow.
_PIECE = 2000
_LEAST_PIECE = 250
_PIECE_SECONDS = 0.05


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


class Piece(NamedTuple):
    """The mocks at `rows`: their least chi2[side, mock], and whether those fits `converged`."""

    rows: slice
    chi2: Floats
    converged: NDArray[np.bool_]


Draw = Callable[[int], Sequence[Tables]]
"""It gives so many new mocks, as each side sees them."""


def refit(sides: Sequence[Side], truth: Floats, draw: Draw, mocks: int, keep: Callable[[Piece], None]) -> None:
    """Fit each side to each mock. The first does no worse than `truth`, and the rest no worse than its fit.

    Threads take turns to draw the mocks and to `keep` their fits, which may arrive in any order.
    """
    first, *others = sides
    fitters = _trained(sides, truth, draw, int(np.clip(mocks // 16, _FEWEST_PILOTS, _MOST_PILOTS)))
    share = _PIECE // max(each.most_minima for each in fitters)
    size = max(min(share, math.ceil(mocks / get_threads())), _LEAST_PIECE)
    cuts = [(start, min(_BLOCK, mocks - start)) for start in range(0, mocks, _BLOCK)]
    turn = threading.Lock()

    def pieces() -> Iterator[tuple[slice, list[Tables]]]:
        for start, count in cuts:
            block = draw(count)
            for low in range(0, count, size):
                high = min(low + size, count)
                yield slice(start + low, start + high), [some_sets(tables, slice(low, high)) for tables in block]

    def task(start: int, stop: int) -> None:
        with turn:
            taken = list(islice(drawn, stop - start))
        for rows, (own, *theirs) in taken:
            fits = [fitters[0].fit(own, np.tile(truth, (rows.stop - rows.start, 1)))]
            for side, fitter, tables in zip(others, fitters[1:], theirs, strict=True):
                fits.append(fitter.fit(tables, side.start_from(first, fits[0].params)))
            _, chi2, converged = zip(*fits, strict=True)
            with turn:
                keep(Piece(rows, np.array(chi2), np.array(converged)))

    drawn = pieces()
    threads = 1 if any(side.combined.integrator.is_interpreted for side in sides) else None
    run_chunks(task, sum(math.ceil(count / size) for _, count in cuts), _PIECE_SECONDS, threads=threads)


def _trained(sides: Sequence[Side], truth: Floats, draw: Draw, pilots: int) -> list[MockFitter]:
    fitters = [
        MockFitter(side.combined, side.start_from(sides[0], truth[None])[0], side.held, pilot)
        for side, pilot in zip(sides, draw(pilots), strict=True)
    ]
    # Where a model has many minima, a few pilots leave some 5% of mocks in a wrong one, and so p too small.
    if pilots < _MOST_PILOTS and any(each.most_minima > 1 and not each.combined.theory.is_tame for each in fitters):
        return _trained(sides, truth, draw, _MOST_PILOTS)
    return fitters


def refit_null(
    null: Side, rivals: Sequence[Side], truth: Best, mocks: int, rng: np.random.Generator, keep: Callable[[Piece], None]
) -> None:
    """Mocks of the null's `truth`, fitted by the null and then by each of its rivals."""

    def draw(count: int) -> list[Tables]:
        tables = mock_tables(null.combined, truth, count, rng)
        return [tables, *(carried(tables, null.combined, each.combined) for each in rivals)]

    refit([null, *rivals], truth.point, draw, mocks, keep)


def mock_gains(
    null: Side, rivals: Sequence[Side], truth: Best, mocks: int, rng: np.random.Generator, advance: Advance
) -> tuple[Floats, list[int]]:
    """The Δχ²[rival, mock] in favour of each rival, and for each the number of mocks whose fits did not converge."""
    gains = np.empty((len(rivals), mocks))
    failures = np.zeros(len(rivals), dtype=int)

    def keep(piece: Piece) -> None:
        rows, chi2, converged = piece
        gains[:, rows] = chi2[0] - chi2[1:]
        failures[:] += np.count_nonzero(~(converged[0] & converged[1:]), axis=1)
        advance(chi2.shape[1])

    refit_null(null, rivals, truth, mocks, rng, keep)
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
