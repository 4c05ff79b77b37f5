"""Probes are combined as independent, so none may repeat the rows of another."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ..checks import Floats
from ..errors import InputError
from ..inference.goodness import chi2_tail
from .probe import Probe

# Rows are shared if independent samples would have as many alike less often than this.
_COINCIDENCE = 1e-3
_SINGLE_PRECISION = 2e-7


def refuse_overlap(probes: Sequence[Probe]) -> None:
    """Refuse two probes with rows in common, even if rounded, and two published sets that share objects."""
    for first, second in itertools.combinations(probes, 2):
        if first.label != second.label:
            continue
        names = {getattr(each, "release", "") for each in (first, second) if not each.simulated} - {""}
        if len(names) == 2:
            raise InputError(f"{' and '.join(sorted(names))} share {first.label}, which would count twice; give one")
        if count := _shared_rows(first, second):
            raise InputError(
                f"the same data are given twice: two sets of {first.label} have {count:,} "
                f"row{'s' * (count > 1)} in common; give each row once"
            )


def _shared_rows(first: Probe, second: Probe) -> int:
    """How many rows agree to their printed digits, or 0 if chance explains them."""
    rows, others = _close_pairs(first.z, second.z, _rounding(first.z) + _rounding(second.z))
    if not len(rows):
        return 0
    gaps = first.observed[rows] - second.observed[others]
    scatter = np.sqrt(first.covariance.diagonal()[rows] + second.covariance.diagonal()[others])
    reach = _rounding(first.observed) + _rounding(second.observed)
    by_chance = float(np.sum(np.minimum(2 * reach / (math.sqrt(math.tau) * scatter), 1)))
    offsets = [0.0]
    if not first.scale:  # Magnitudes and moduli of the same supernovae differ by a constant.
        ordered = np.sort(gaps)
        crowded = np.argmax(np.searchsorted(ordered, ordered + 2 * reach, side="right") - np.arange(len(gaps)))
        offsets.append(ordered[crowded] + reach)
    for offset in offsets:
        count = len(np.unique(rows[np.abs(gaps - offset) <= reach * (1 + 1e-6)]))
        # A fitted offset makes one pair agree, and any pair could have been that one.
        surprising, trials = (count - 1, len(gaps)) if offset else (count, 1)
        # The Poisson probability of at least k is that of χ² below twice the mean, with 2k degrees of freedom.
        if surprising > 0 and trials * (1 - chi2_tail(2 * by_chance, 2 * surprising)) < _COINCIDENCE:
            return count
    return 0


def _rounding(values: Floats) -> float:
    """Half of the last printed digit."""
    floor = _SINGLE_PRECISION * float(np.abs(values).max())
    exact = (places for places in range(7) if np.abs(values - values.round(places)).max() <= floor / 2)
    return max(0.5 * 10.0 ** -next(exact, 99), floor)


def _close_pairs(left: Floats, right: Floats, reach: float) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(right)
    starts = np.searchsorted(right[order], left - reach)
    counts = np.searchsorted(right[order], left + reach, side="right") - starts
    places = np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)
    return np.repeat(np.arange(len(left)), counts), order[places]
