"""Weighted sums over candles for every draw. csrc/candles/sums.pxi has them."""

from ._pooling import accumulate as accumulate
