"""Upper limits: how candles hold them, and how tables flag them."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import fastcosmo as fc

FLAGS = np.array([False, True, False, True])


def quasars(**options):
    z, errors = [0.5, 1.0, 1.5, 2.0], np.full(4, 0.1)
    return fc.Quasars(z, [-27.1, -27.2, -27.3, -27.4], errors, [-31.1, -31.2, -31.3, -31.4], errors, **options)


def general(**options):
    return fc.Candles([0.5, 1.0, 1.5, 2.0], y=[1, 2, 3, 4], y_err=0.1, x=[4, 2, 3, 1], x_err=0.1, **options)


@pytest.mark.parametrize("make", [quasars, general])
def test_flags_follow_the_rows(make, tmp_path):
    plain, flagged = make(), make(upper_limit=FLAGS)
    assert plain.upper_limit.tolist() == [False] * 4
    assert flagged[[3, 0]].upper_limit.tolist() == [True, False]
    flagged.save(tmp_path / "candles.fcz")
    for copy in fc.load(tmp_path / "candles.fcz"), pickle.loads(pickle.dumps(flagged)), replace(flagged, notes=()):
        assert copy.upper_limit.dtype == bool
        assert np.array_equal(copy.upper_limit, FLAGS)
    assert "2 with only an upper limit" in repr(flagged)
    assert "limit" not in repr(plain)
    assert flagged.digest != plain.digest == make(upper_limit=np.zeros(4)).digest
    assert np.array_equal(flagged.remeasured(plain.y, [plain.x]).upper_limit, FLAGS)
    assert np.array_equal(flagged.remeasured(plain.y, [plain.x], ~FLAGS).upper_limit, ~FLAGS)


@pytest.mark.parametrize("flags", [[1, 3], [0, 1, 2, 3], [0, 1, np.nan, 0], "False", None, np.zeros((4, 1))])
def test_what_is_no_mask_is_refused(flags):
    with pytest.raises(fc.InputError, match="upper_limit"):
        quasars(upper_limit=flags)
