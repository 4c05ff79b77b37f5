"""No measurement may count twice: the one test of whether catalogues, or the rows of one, hold the same objects.

Numbers coincide if they agree to their printed digits. Each coincidence is weighed by its chance in independent
samples, so a round redshift says little. Odds so made exceed 1000 in at most one of 1000 independent pairs.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..errors import InputError

Indices = NDArray[np.intp]
WAY_OUT = "if they really are independent, say so with independent=True (--independent)"
_LOG_ODDS = math.log(1000)
_SINGLE_PRECISION = 4e-7
_COMPILED_STEP = 1e-3  # Compilations round some redshifts to three decimals, and leave others.
_DECOY_SHIFT = 0.03
_NEAR_STEPS = 10


class Footprint(NamedTuple):
    """What gives a catalogue's objects away. Only those with the same `noun` are compared.

    Each of the `places` is a column that a second analysis would keep, such as the redshift. At one place, independent
    `values[row, k]` differ by about `scatter[row, k]` or more. Rows with no bit of their `aspects` in common measure
    different things, as D_M and D_H do. `release` names a published compilation. `binned` rows average many objects.
    """

    noun: str
    places: tuple[Floats, ...]
    values: Floats
    scatter: Floats
    aspects: Indices | int = 1
    free_offset: bool = False
    release: str = ""
    binned: bool = False


def refuse_overlap(catalogs: Sequence[Any]) -> None:
    """Refuse any two catalogues that have objects in common."""
    for first, second in itertools.combinations(catalogs, 2):
        if reason := overlap(first, second):
            raise InputError(f"the same data are given twice: {reason}")


def overlap(first: Any, second: Any) -> str:
    """Why two catalogues cannot be combined and what to do, or "" if they can."""
    one = first.footprint
    other = second.footprint
    if one.noun != other.noun:
        return ""
    sets = f"two sets of {one.noun}"
    parent, rows = first.lineage
    other_parent, other_rows = second.lineage
    if parent is other_parent:
        count = len(np.intersect1d(rows, other_rows))
        return f"{sets} have {_rows(count)} in common; give each row once" if count else ""
    if first.digest == second.digest:
        return f"{sets} are identical; give one"
    if first.independent or second.independent:
        return ""
    reason = resemblance(one, other, is_real=not (first.simulated or second.simulated))
    return reason and f"{reason}; give each object once, or {WAY_OUT}"


def resemblance(one: Footprint, other: Footprint, is_real: bool) -> str:
    """What shows that two sets of one kind share objects, or "". Mocks may share places, so only their values tell."""
    if is_real and one.release and other.release and one.release != other.release:
        return f"{' and '.join(sorted([one.release, other.release]))} share {one.noun}, which would count twice"
    for some, rest in (one, other), (other, one):
        if count := _same_values(some, rest):
            return f"two sets of {one.noun} have {_rows(count)} in common"
        if is_real and _same_places(some, rest):
            return f"two sets of {one.noun} lie at the same redshifts, as two analyses of the same objects do"
        if is_real and some.binned and rest.release and not some.release and _ranges_meet(some, rest):
            return f"binned {one.noun} may hold those of {rest.release}"
    return ""


def refuse_repeats(table: Floats) -> None:
    """Refuse identical rows of table[row, column], unless chance explains them. Column 1 is a measured value."""
    keys = _keys(table)
    ordered = np.sort(keys)
    repeats = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeats):
        return
    chance = _repeats_by_chance(table)
    if len(repeats) > 1.5 * chance + 5 * math.sqrt(chance):
        first, second = np.flatnonzero(keys == keys[np.isin(keys, repeats).argmax()])[:2]
        raise InputError(
            f"row {second} repeats row {first} (counted from 0), and {_rows(len(repeats))} in all would count twice; "
            f"give each row once, or {WAY_OUT}"
        )


def refuse_uncorrelated(footprint: Footprint, covariance: Floats) -> None:
    """Refuse summaries of a survey that measure one thing at one redshift, and yet have no covariance."""
    z = footprint.places[0]
    aspects = np.broadcast_to(footprint.aspects, z.shape)
    later, earlier = np.nonzero(np.tril((z[:, None] == z) & (covariance == 0)))
    alike = aspects[later] & aspects[earlier] > 0
    later = later[alike]
    earlier = earlier[alike]
    if (derived := later[aspects[later] != aspects[earlier]]).size:
        raise InputError(
            f"at z = {z[derived[0]]:g}, one row follows from the others, as D_V does from D_M and D_H, and with no "
            f"covariance between them it would count twice; leave it out, or {WAY_OUT}"
        )
    # Surveys may share a few redshifts by chance.
    if (count := len(np.unique(z[later]))) >= max(3, len(np.unique(z)) / 4):
        raise InputError(
            f"{count:,} redshifts are measured twice with no covariance, as by two analyses of the same objects; "
            f"keep one analysis, or {WAY_OUT}"
        )


def found_among(places: Floats, others: Floats) -> bool:
    """Whether so many of these distinct places are among the others that they must be the same objects'."""
    if not (places.size and others.size):
        return False
    return _log_odds(*_coincidences(places, others), share=0.5) > _LOG_ODDS


def shared_rows(candles: Any, others: Any) -> Indices:
    """For each candle, the row of `others` with its redshift, y and covariates, even if rounded, or −1.

    No row is used twice. Errors are not compared, since objects stay the same when their errors are revised.
    """
    points, other_points = _points(candles.footprint), _points(others.footprint)
    rows = _identical(points, other_points)
    # Where two objects have one nearest neighbour, the further of them finds its own in the next round.
    while (left := np.flatnonzero(rows < 0)).size and (free := np.setdiff1d(np.arange(len(others)), rows)).size:
        step = _safe_step(points[left], other_points[free], candles.noun)
        gaps, nearest = _nearest(points[left], other_points[free], step)
        close = np.argsort(gaps, kind="stable")[: np.isfinite(gaps).sum()]
        if not close.size:
            break
        closest = close[np.unique(nearest[close], return_index=True)[1]]
        rows[left[closest]] = free[nearest[closest]]
    return rows


def _repeats_by_chance(table: Floats) -> float:
    """In a large and coarsely rounded table, rows are identical about as often as they are a given few steps apart."""
    steps = np.rint(table[:, 1] / _step(table[:, 1]))
    decoys = table.copy()
    decoys[:, 1] = steps + 0.0  # −0.0 has other bits than 0.0.
    keys = np.sort(_keys(decoys))
    pairs = []
    for shift in range(1, _NEAR_STEPS + 1):
        decoys[:, 1] = steps + shift
        shifted = np.sort(_keys(decoys))
        pairs.append(np.sum(np.searchsorted(keys, shifted, side="right") - np.searchsorted(keys, shifted)))
    return float(max(pairs[0], np.mean(pairs))) / 2


def _same_values(some: Footprint, rest: Footprint) -> int:
    """How many rows have the place and the values of one of the rest, or 0 if chance explains them."""
    points, others = _points(some), _points(rest)
    steps = np.maximum(_steps(points), _steps(others))
    neighbours = _count_within(np.sort(others[:, 0]), points[:, 0], steps[0] / 2)
    chance = neighbours * np.minimum(steps[1:] / (math.sqrt(math.tau) * some.scatter), 1).prod(axis=1)
    points = points[neighbours > 0]
    chance = chance[neighbours > 0]
    trials = [(points, chance)] if len(points) else []
    if some.free_offset and len(points) > 2:
        # Magnitudes and moduli differ by a constant. The row that gives it is no evidence.
        gaps = points[:, 1] - others[_nearest(points[:, :1], others[:, :1], 2 * steps[0])[1], 1]
        middle = np.argsort(gaps)[len(gaps) // 2]
        trials.append((np.delete(points - [0, gaps[middle]], middle, axis=0), np.delete(chance, middle)))
    for points, chance in trials:
        found = np.isfinite(_nearest(points, others, steps)[0])
        if max(_log_odds(found, chance, share) for share in (0.5, 1 / (len(found) + 1))) > _LOG_ODDS:
            return int(found.sum())
    return 0


def _same_places(some: Footprint, rest: Footprint) -> bool:
    """Whether the places alone show the same objects."""
    for aspect, places, others in itertools.product((1, 2), some.places, rest.places):
        places = np.sort(places[np.broadcast_to(some.aspects & aspect > 0, places.shape)])
        others = np.sort(others[np.broadcast_to(rest.aspects & aspect > 0, others.shape)])
        distinct = np.unique(places)
        if len(distinct) > 2 and np.array_equal(places, others):  # However round they are.
            return True
        # A compilation has some objects twice, so its disjoint parts have a few in common.
        are_parts = some.release == rest.release != "" and 2 * np.isin(distinct, others).sum() < len(distinct)
        if not are_parts and found_among(distinct, others):
            return True
    return False


def _coincidences(places: Floats, others: Floats) -> tuple[NDArray[np.bool_], Floats]:
    """Whether each place is one of the others, and the chance of that in an independent sample."""
    others = np.unique(others)
    own_steps = _last_digits(places)
    steps = np.maximum(np.minimum(own_steps, _COMPILED_STEP), max(_step(places), _step(others)))
    found = _count_within(others, places, steps / 2) > 0
    # Redshifts cluster, so take the greater density of a wide and a narrow window. The latter omits the match itself.
    wide, narrow = np.maximum(0.25 * places, steps), np.maximum(0.02 * places, steps)
    density = np.maximum(
        _count_within(others, places, wide) / (2 * wide), (_count_within(others, places, narrow) - found) / (2 * narrow)
    )
    return found, density * np.maximum(steps, own_steps)


def _log_odds(found: NDArray[np.bool_], chance: Floats, share: float) -> float:
    """ln of the odds that this share of the rows are the other catalogue's, against none."""
    return float(np.log(1 - share + share / np.minimum(chance[found], 1)).sum() + np.sum(~found) * math.log1p(-share))


def _last_digits(values: Floats) -> Floats:
    """The unit of each value's last printed digit."""
    floor = _SINGLE_PRECISION * np.maximum(np.abs(values), 1e-3)
    units = floor.copy()
    for decimals in range(6, -1, -1):
        units[np.abs(values - values.round(decimals)) <= floor / 4] = 10.0**-decimals
    return np.maximum(units, floor)


def _step(column: Floats) -> float:
    """The unit of a column's last printed digit."""
    return max(float(_last_digits(column).min()), _SINGLE_PRECISION * float(np.abs(column).max()))


def _steps(points: Floats) -> Floats:
    return np.array([_step(column) for column in points.T])


def _safe_step(points: Floats, others: Floats, noun: str) -> float:
    """The coarsest rounding at which shifted decoys show that one object in a hundred, at most, matches by chance."""
    decoys = points.copy()
    decoys[:, 1] += _DECOY_SHIFT
    gaps = _nearest(decoys, others, 1e-2)[0] * 1e-2
    step = next((each for each in (1e-2, 1e-3, 1e-4) if np.sum(gaps < 0.501 * each) <= max(1, len(points) / 100)), 1e-5)
    if min(len(points), len(others)) >= 10 and (_steps(points) > 2 * np.maximum(step, _steps(others))).any():
        raise InputError(
            f"these {noun} are rounded too coarsely to tell whether they are the calibrating ones; give more decimals"
        )
    return step


def _nearest(points: Floats, others: Floats, steps: Floats | float) -> tuple[Floats, Indices]:
    """Each point's distance in steps to the nearest of the others, infinite beyond half a step, and that one's row."""
    from scipy.spatial import KDTree

    return KDTree(others / steps).query(points / steps, p=np.inf, distance_upper_bound=0.501)


def _identical(points: Floats, others: Floats) -> Indices:
    """The row of `others` that equals each point, or −1. The second copy of a point gets the second such row."""
    keys, other_keys = _keys(points), _keys(others)
    order, other_order = np.argsort(keys, kind="stable"), np.argsort(other_keys, kind="stable")
    keys = keys[order]
    other_keys = other_keys[other_order]
    copy_number = np.arange(len(keys)) - np.searchsorted(keys, keys)
    places = np.searchsorted(other_keys, keys) + copy_number
    found = places < np.searchsorted(other_keys, keys, side="right")
    rows = np.full(len(keys), -1)
    rows[order[found]] = other_order[places[found]]
    return rows


def _keys(points: Floats) -> NDArray[np.uint64]:
    """A 64-bit hash of each row's bits."""
    keys = np.zeros(len(points), np.uint64)
    for bits in points.view(np.uint64).T:
        keys = (keys ^ bits) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys


def _count_within(ordered: Floats, centres: Floats, reach: Floats | float) -> Indices:
    reach = 1.002 * reach  # A value that ends in 5 may have been rounded either way.
    return np.searchsorted(ordered, centres + reach) - np.searchsorted(ordered, centres - reach)


def _points(footprint: Footprint) -> Floats:
    return np.column_stack([footprint.places[0], footprint.values])


def _ranges_meet(some: Footprint, rest: Footprint) -> bool:
    z = some.places[0]
    other_z = rest.places[0]
    return bool(z.min() <= other_z.max() and other_z.min() <= z.max())


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count > 1)}"
