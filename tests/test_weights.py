"""Resampling by importance weights."""

import numpy as np
import pytest

from fastcosmo.inference.weights import copies_of, resample, shuffled


@pytest.mark.parametrize("seed", range(20))
def test_resampling_takes_the_rows_under_evenly_spaced_marks(seed):
    rng = np.random.default_rng(seed)
    size, count = rng.integers(1, 300, 2)
    log_weights = np.where(rng.random(size) < 0.3, -np.inf, rng.normal(-900, 3, size))
    log_weights[rng.integers(size)] = -900
    ends = np.cumsum(np.exp(log_weights + 900))
    marks = (np.arange(count) + np.random.default_rng(1).random()) * ends[-1] / count
    expected = [np.argmax(ends >= mark) for mark in marks]
    assert resample(log_weights, count, np.random.default_rng(1)).tolist() == expected


def test_shuffled_copies_stay_together_and_the_first_samples_are_as_fair_as_all():
    rng = np.random.default_rng(1)
    is_heavy = np.arange(100_000) < 20_000
    copies = copies_of(np.where(is_heavy, 4.0, 1.0), 150_000, rng)
    rows = shuffled(copies, rng)
    assert np.array_equal(np.bincount(rows, minlength=len(copies)), copies)
    assert np.count_nonzero(np.diff(rows)) == np.count_nonzero(copies) - 1
    assert is_heavy[rows[:10_000]].mean() == pytest.approx(0.5, abs=0.03)
