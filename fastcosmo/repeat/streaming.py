"""Statistics of a table that is read in pieces, in memory that does not grow with it."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats

# Starts a new pass over the table. Each piece is shaped (columns, rows), and has at least one row.
Pieces = Callable[[], Iterable[Floats]]

_SIGN = np.uint64(1 << 63)
_DIGIT_BITS = 16


def moments(pieces: Pieces) -> tuple[int, Floats, Floats]:
    """The number of rows, the columns' means, and their covariance (zero for a single row)."""
    count, origin, total, products = 0, np.zeros(0), np.zeros(1), np.zeros((1, 1))
    for piece in pieces():
        if not count:  # About a point among the data, the squares do not cancel.
            origin = np.median(piece, axis=1)
        shifted = piece - origin[:, None]
        count += piece.shape[1]
        total = total + shifted.sum(axis=1)
        products = products + np.einsum("in,jn->ij", shifted, shifted)
    return count, origin + total / count, (products - np.outer(total, total) / count) / max(count - 1, 1)


def quantiles(pieces: Pieces, columns: int, count: int, levels: Sequence[float]) -> Floats:
    """What `np.quantile` gives for each column of `count` rows, shaped (columns, levels).

    The order statistics are found exactly, sixteen bits in each of four passes, from histograms of the next digit.
    """
    position = np.asarray(levels) * (count - 1)
    rank = np.tile(np.concatenate([np.floor(position), np.ceil(position)]).astype(np.int64), (columns, 1))
    found = np.zeros(rank.shape, dtype=np.uint64)
    for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
        counts = {(c, prefix): np.zeros(1 << _DIGIT_BITS, np.int64) for c in range(columns) for prefix in found[c]}
        for piece in pieces():
            keys = _ordered(piece) >> np.uint64(shift)
            for (c, prefix), histogram in counts.items():
                digits = keys[c][keys[c] >> np.uint64(_DIGIT_BITS) == prefix] & np.uint64((1 << _DIGIT_BITS) - 1)
                np.add.at(histogram, digits, 1)
        for c, j in np.ndindex(rank.shape):
            histogram = counts[c, found[c, j]]
            digit = int(np.searchsorted(np.cumsum(histogram), rank[c, j], side="right"))
            rank[c, j] -= histogram[:digit].sum()
            found[c, j] = int(found[c, j]) << _DIGIT_BITS | digit
    below, above = np.split(np.where(found >= _SIGN, found ^ _SIGN, ~found).view(np.float64), 2, axis=1)
    return below + (above - below) * (position % 1)


def _ordered(values: Floats) -> NDArray[np.uint64]:
    """Integers in the same order as the floats."""
    bits = values.view(np.uint64)
    return np.where(bits >= _SIGN, ~bits, bits | _SIGN)
