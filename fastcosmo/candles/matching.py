"""Which objects of one catalogue are those of another, though perhaps rounded on their way through a file."""

import numpy as np

from ..catalogs import Candles
from ..checks import Floats
from ..errors import InputError
from ..kernels.expansion.nodes import Indices

# Half a unit in the second, third and fourth decimal, and a little more.
_TOLERANCES = (5.01e-3, 5.01e-4, 5.01e-5)
_CHANCE = 0.01  # The share of unrelated objects that a tolerance may match.
_DECOY_SHIFT = 0.03


def shared_rows(candles: Candles, others: Candles) -> Indices:
    """For each object, the row of `others` with its redshift, y and covariates, or −1. No row is used twice.

    Errors are not compared, since objects stay the same when their errors are revised.
    """
    points, other_points = _points(candles), _points(others)
    rows = _identical(points, other_points)
    free = np.ones(len(others), dtype=bool)
    free[rows[rows >= 0]] = False
    # Where two objects have one nearest neighbour, the further of them finds its own in the next round.
    while free.any() and (rows < 0).any():
        found = _rounded(points[rows < 0], other_points[free], candles.noun)
        if (found < 0).all():
            break
        rows[rows < 0] = np.where(found >= 0, np.flatnonzero(free)[found], -1)
        free[rows[rows >= 0]] = False
    return rows


def _points(candles: Candles) -> Floats:
    return np.column_stack([candles.z, candles.y, *(each.values for each in candles.covariates)])


def _identical(points: Floats, others: Floats) -> Indices:
    keys, other_keys = _keys(points), _keys(others)
    order, other_order = np.argsort(keys, kind="stable"), np.argsort(other_keys, kind="stable")
    keys, other_keys = keys[order], other_keys[other_order]
    copy_number = np.arange(len(keys)) - np.searchsorted(keys, keys)
    places = np.searchsorted(other_keys, keys) + copy_number
    found = places < np.searchsorted(other_keys, keys, side="right")
    rows = np.full(len(keys), -1)
    rows[order[found]] = other_order[places[found]]
    return rows


def _keys(points: Floats) -> np.ndarray:
    """A 64-bit hash of each row's bits."""
    keys = np.zeros(len(points), np.uint64)
    for bits in points.view(np.uint64).T:
        keys = (keys ^ (keys >> np.uint64(29)) ^ bits) * np.uint64(0x9E3779B97F4A7C15)
    return keys


def _rounded(points: Floats, others: Floats, noun: str) -> Indices:
    """Nearest neighbours, within the widest tolerance at which decoys show that chance matches are rare."""
    from scipy.spatial import KDTree

    tree, decoys = KDTree(others), points.copy()
    decoys[:, 1] += _DECOY_SHIFT
    gaps, nearest = tree.query(points, p=np.inf, distance_upper_bound=_TOLERANCES[0])
    decoy_gaps = tree.query(decoys, p=np.inf, distance_upper_bound=_TOLERANCES[0])[0]
    allowed = max(1, _CHANCE * len(points))
    tolerance = next((each for each in _TOLERANCES if np.sum(decoy_gaps < each) <= allowed), 5e-6)
    if min(len(points), len(others)) >= 10 and (_rounding(points) > np.maximum(tolerance, _rounding(others))).any():
        raise InputError(
            f"these {noun} are rounded too coarsely to tell whether they are the calibrating ones; give more decimals"
        )
    close = np.flatnonzero(gaps < tolerance)
    close = close[np.argsort(gaps[close], kind="stable")]
    closest = close[np.unique(nearest[close], return_index=True)[1]]
    rows = np.full(len(points), -1)
    rows[closest] = nearest[closest]
    return rows


def _rounding(points: Floats) -> Floats:
    """Half a unit in each column's last decimal, or 0 if it has more than four."""
    halves = np.zeros(points.shape[1])
    for decimals in range(4, -1, -1):
        halves[np.abs(points - points.round(decimals)).max(axis=0) < 1e-9] = 0.5 * 10.0**-decimals
    return halves
