"""Upper limits: how candles hold them, and how tables flag them."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from table_forms import FORMS
from test_reading import written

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


ROWS = {"z": [0.5, 1.0, 1.5, 2.0], "logFUV": [-27.1, -27.2, -27.3, -27.4], "e_logFUV": [0.1] * 4}
ROWS |= {"logFX": [-31.1, -31.2, -31.3, -31.4], "e_logFX": [0.1] * 4}
SIGNS = ["=", "<", "=", "<"]


@pytest.mark.parametrize("form", FORMS)
def test_signs_in_a_column_of_their_own_in_each_form(form, tmp_path):
    read = fc.Candles.read(FORMS[form](ROWS | {"l_logFX": SIGNS}, tmp_path / "t"))
    assert read.digest == quasars(upper_limit=FLAGS).digest


@pytest.mark.parametrize(
    "changed",
    [
        {"logFX": ["-31.1", "<-31.2", "-31.3", "≤ -31.4"]},
        {"l_logFX": ["", "<", "", "<"]},
        {"flag": ["a", "<", "b", "UL"]},
        {"upper_limit": FLAGS},
        {"FX_ul": [0, 1, 0, 1]},
        {"is_upper_limit": ["no", "Yes", "no", "yes"]},
        {"logFX_lim": [0.0, 1.0, np.nan, 1.0]},
        {"detected": ~FLAGS},
        {"upper_limit": [f"{flag:.18e}" for flag in FLAGS]},
        {"ul": ["0,00", "1,00", "0", "+1."]},
        {"logFX": [-31.1, np.nan, -31.3, -99], "logFX_uplim": [np.nan, -31.2, -31.9, -31.4]},
    ],
    ids=str,
)
@pytest.mark.parametrize("extra", [True, False])
def test_ways_to_flag_a_limit(changed, extra):
    assert fc.Candles.read(ROWS | changed, extra=extra).digest == quasars(upper_limit=FLAGS).digest


@pytest.mark.parametrize(
    "other",
    [
        {"logFX_lim": [-31.1, -32, -32, -32]},
        {"flag": [0, 1, 0, 1]},
        {"radio": [1, 2, 3, 4], "radio_ul": FLAGS},
        {"l": [0, 1, 0, 1]},
    ],
    ids=str,
)
def test_columns_that_flag_no_limit_on_the_response(other):
    read = fc.Candles.read(ROWS | other)
    assert (read.digest, read.notes) == (quasars().digest, ())


@pytest.mark.parametrize("absent", ["", "--", "nan", "-99", "9.99"])
def test_a_limit_needs_no_error_but_a_detection_does(absent, tmp_path):
    text = "z,sigma,e_sigma,FHb,e_FHb\n" + "0.1,40,2,1e-14,1e-15\n" * 300 + f"0.2,40,2,<1e-15,{absent}\n"
    if absent == "9.99":
        text = text.replace("FHb", "logFHb").replace("1e-14,1e-15", "-14,0.1").replace("1e-15", "-15")
    read = fc.Candles.read(written(tmp_path, text), independent=True)
    assert (np.flatnonzero(read.upper_limit).tolist(), read.y[-1]) == ([300], -15)
    assert read.y_err[-1] == pytest.approx(read.y_err[0]) and "rms error" in read.notes[-1]
    with pytest.raises(fc.InputError, match=r"row 302 .* column e_"):
        fc.Candles.read(written(tmp_path, text + text.splitlines()[-1].replace("<", "")), independent=True)


def test_a_limit_keeps_its_own_error_and_else_takes_the_detections():
    read = fc.Candles.read(ROWS | {"e_logFX": [0.1, 0, 0.7, np.nan], "ul": FLAGS})
    assert read.y_err == pytest.approx([0.1, 0, 0.7, 0.5])


def test_flags_leave_with_their_rows():
    read = fc.Candles.read(ROWS | {"z": [-1, 1, 1.5, 2], "ul": FLAGS}, drop_bad_rows=True)
    assert read.upper_limit.tolist() == [True, False, True]


MASERS = {"D": [50, 110], "e_D": [4, 5], "v": [3320, 8525], "e_v": [1, 1]}
CLOCKS = {"z": [0.2, 0.6], "H": [75, 99.5], "H_err": [5, 12]}


@pytest.mark.parametrize(
    ("kind", "table", "message"),
    [
        (fc.Candles, ROWS | {"l_logFUV": SIGNS}, "column logFUV: the value is an upper limit"),
        (fc.Candles, ROWS | {"FUV_ul": FLAGS}, "column logFUV: the value is an upper limit"),
        (fc.Candles, ROWS | {"z": ["0.5", ">1", "1.5", "2"]}, "column z: the value is a lower limit"),
        (fc.Candles, ROWS | {"l_logFX": ["", ">", "", "<"]}, "column logFX: the value is a lower limit"),
        (fc.Candles, ROWS | {"lower_limit": FLAGS}, "column logFX: the value is a lower limit"),
        (fc.Masers, MASERS | {"l_D": ["", "<"]}, "column D: the value is an upper limit"),
        (fc.Chronometers, CLOCKS | {"H": ["75", "<99.5"]}, "column H: the value is an upper limit"),
        (fc.Chronometers, CLOCKS | {"upper_limit": [0, 1]}, "column H: the value is an upper limit"),
        (fc.Masers, MASERS | {"ul": [0, 1]}, "column D: the value is an upper limit"),
    ],
    ids=range(9),
)
def test_a_limit_that_is_not_modelled_is_a_bad_row(kind, table, message):
    with pytest.raises(fc.InputError, match=f"row 2, {message}"):
        kind.read(table)
    assert "dropped" in repr(kind.read(table, drop_bad_rows=True))


@pytest.mark.parametrize("flags", [[0, 1, 2, 0], [0, 1, -99, 0], ["D", "U", "D", "U"]])
def test_codes_are_not_guessed(flags):
    with pytest.raises(fc.InputError, match="does not say whether logFX is a limit"):
        fc.Candles.read(ROWS | {"upper_limit": flags})


def test_flags_of_an_unknown_quantity_need_the_users_word():
    table = ROWS | {"xray_ul": FLAGS}
    with pytest.raises(fc.InputError, match="xray_ul: it may flag upper limits on logFX"):
        fc.Candles.read(table)
    assert np.array_equal(fc.Candles.read(table, columns={"upper_limit": "xray_ul"}).upper_limit, FLAGS)
    assert not fc.Candles.read(table, columns={"upper_limit": "none"}).upper_limit.any()
