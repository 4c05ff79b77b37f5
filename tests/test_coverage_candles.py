"""A quick form of each row of the coverage table: few mocks of small samples, which catch a gross failure."""

import coverage_candles
import pytest
from scipy import stats

MOCKS = 10


@pytest.mark.parametrize("row", coverage_candles.ROWS)
def test_the_intervals_cover(row):
    shares = coverage_candles.ROWS[row](MOCKS, rows=600)
    assert shares.pop(coverage_candles.FALSE_ALARM, [0])[0] <= 1 / MOCKS
    for name, found in shares.items():
        for share, level in zip(found, coverage_candles.LEVELS, strict=True):
            assert stats.binom.cdf(round(share * MOCKS), MOCKS, level) > 3e-4, name
