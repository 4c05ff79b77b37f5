"""Any candle, from arrays, and the published samples."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from astropy import units as u
from test_catalogs import QUASARS

import fastcosmo as fc
from fastcosmo.catalogs import KINDS, Bursts, HIIGalaxies, candles
from fastcosmo.records import digest

ONE = {"z": [0.5, 1, 2], "y": [-14.0, -15, -16], "y_err": [0.1, 0.2, 0.3], "x": [1.5, 1.6, 1.7], "x_err": [0.1, 0, 0.3]}
TWO = ONE | {"x": [[1.5, -27], [1.6, -28], [1.7, -29]], "x_err": 0.1, "x_power": [0, 2], "xy_cov": 0.002}
EXTRA = {"name": ["007", "Müller", None], "group": [1, 2, 1], "index": np.ma.array([1.5, 2, 3], mask=[0, 1, 0])}


def each_kind():
    bursts = ONE | {"y": [-5, -6, -4]}
    made = [(fc.Candles, ONE), (fc.Candles, TWO), (fc.Quasars, QUASARS), (Bursts, bursts), (HIIGalaxies, ONE)]
    return [kind(**columns, extra=EXTRA) for kind, columns in made]


@pytest.mark.parametrize("whole", each_kind(), ids=lambda each: each.noun)
def test_everything_survives_cuts_pickling_and_saving(whole, tmp_path):
    whole[[2, 0]].save(tmp_path / "part")
    for part in fc.load(tmp_path / "part"), pickle.loads(pickle.dumps(whole[[2, 0]])):
        assert type(part) is type(whole) and part.y_power == whole.y_power
        assert np.array_equal(part.y, whole.y[[2, 0]])
        for kept, given in zip(part.covariates, whole.covariates, strict=True):
            assert (kept.name, kept.power) == (given.name, given.power)
            for field in "values", "errors", "xy_cov":
                assert np.array_equal(getattr(kept, field), getattr(given, field)[[2, 0]])
                assert not getattr(kept, field).flags.writeable
        assert {name: values.tolist() for name, values in part.extra.items()} == {
            "name": ["", "007"],
            "group": [1, 1],
            "index": [3, 1.5],
        }
    assert np.isnan(whole.extra["index"][1]) and not whole.extra["group"].flags.writeable


@pytest.mark.parametrize("real", each_kind(), ids=lambda each: each.noun)
def test_a_remeasured_copy_is_simulated(real):
    mock = real.remeasured(real.y + 0.1, [each.values - 0.2 for each in real.covariates])
    assert type(mock) is type(real) and mock.simulated and not real.simulated
    assert np.array_equal(mock.y, real.y + 0.1) and np.array_equal(mock.x, real.x - 0.2)
    assert np.array_equal(mock.xy_cov, real.xy_cov) and mock.extra.keys() == real.extra.keys()
    assert len(real.x_labels) == len(real.covariates)


def test_quasars_are_candles_and_keep_their_digest():
    quasars = fc.Quasars(*QUASARS.values(), extra={"photon_index": [1.9, 2.0, 2.1]})
    (uv,) = quasars.covariates
    assert isinstance(quasars, fc.Candles) and (quasars.y_power, uv.power, uv.name) == (2, 2, "log_fuv")
    assert (list(quasars.y), list(uv.errors)) == (QUASARS["log_fx"], QUASARS["log_fuv_err"])
    assert quasars.digest == digest(*QUASARS.values())


def test_the_digest_covers_the_powers_and_the_covariance():
    changes = [{}, {"y_power": 1}, {"x_power": 2}, {"xy_cov": [0.001, 0, 0]}]
    assert len({fc.Candles(**ONE | change).digest for change in changes}) == len(changes)
    assert fc.Candles(**ONE | {"x": np.array(ONE["x"])[:, None]}).digest == fc.Candles(**ONE).digest


def test_the_callers_arrays_stay_their_own():
    given = {name: np.array(values) for name, values in (ONE | {"xy_cov": [0.0] * 3}).items()}
    other = np.arange(3.0)
    made = fc.Candles(**given, extra={"other": other})
    assert all(each.flags.writeable for each in (*given.values(), other))
    assert not np.shares_memory(made.x, given["x"]) and not np.shares_memory(made.extra["other"], other)


def test_an_error_matrix_is_taken_exactly_when_it_is_positive_semi_definite():
    rng, outcomes = np.random.default_rng(1), set()
    for _ in range(100):
        y_err, x_err, xy_cov = rng.uniform(0.1, 0.3), rng.uniform(0.1, 0.3, 2), rng.normal(0, 0.025, 2)
        matrix = np.diag([y_err, *x_err]) ** 2
        matrix[0, 1:] = matrix[1:, 0] = xy_cov
        try:
            fc.Candles(z=[1], y=[1], y_err=y_err, x=[[1, 2]], x_err=[x_err], xy_cov=[xy_cov])
            taken = True
        except fc.InputError:
            taken = False
        assert taken == (np.linalg.eigvalsh(matrix)[0] >= 0)
        outcomes.add(taken)
    assert outcomes == {True, False}
    assert fc.Candles(**ONE, xy_cov=-np.multiply(ONE["y_err"], ONE["x_err"])).xy_cov[2] == pytest.approx(-0.09)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [1, 2]}, r"x has shape \(2,\), but 3 rows"),
        ({"x": np.ones((2, 3))}, r"x has shape \(2, 3\), but 3 rows"),
        ({"x": np.ones((3, 2))}, r"x_err has shape \(3,\) but x has \(3, 2\)"),
        (TWO | {"x": [[1, 2], [1, np.nan], [1, 2]]}, r"x\[:, 1\]\[1\] = nan is not finite"),
        (TWO | {"x_power": [0, 2, 2]}, "one for each of 2 covariates"),
        ({"x_err": -0.1}, r"x_err\[0\] = -0.1 is negative"),
        ({"xy_cov": 0.001}, r"xy_cov\[1\] = 0.001 is too large"),
        ({"xy_cov": [0.5, 0, 0]}, "not the correlation coefficient"),
        ({"y_power": 0}, "nothing depends on the distance"),
        ({"y_power": "2"}, "y_power = '2' is not a finite number"),
        ({"y": [1e-14, 2e-15, 3e-16]}, r"y\[0\] = 1e-14 is linear"),
        ({"x": [1e44, 1e45, 1e46], "x_power": 2}, r"x\[0\] = 1e\+44 is linear"),
        ({"x": [1.5, -999, 1.7]}, r"x\[1\] = -999 marks a missing value"),
        ({"extra": {"a": [1, 2]}}, r"extra\['a'\] has shape \(2,\)"),
        ({"extra": {"a": [[1], [2, 3], [4]]}}, "must hold numbers or text"),
        ({"extra": {1: [1, 2, 3]}}, "must be text"),
        ({"extra": [1, 2, 3]}, "give a dict"),
    ],
)
def test_bad_input_names_the_cause(change, message):
    with pytest.raises(fc.InputError, match=message):
        fc.Candles(**ONE | change)


def test_a_kind_checks_and_converts_its_own_quantities():
    assert list(HIIGalaxies(**ONE | {"x": [4.5, 4.6, 4.7] * u.dex(u.m / u.s)}).x) == pytest.approx(ONE["x"])
    with pytest.raises(fc.InputError, match=r"x\[1\] = 40 is not an HII galaxy's velocity dispersion"):
        HIIGalaxies(**ONE | {"x": [30, 40, 50]})
    with pytest.raises(fc.InputError, match="2 covariates, which HII galaxies do not"):
        HIIGalaxies(**TWO)


def test_a_column_of_extra_to_compute_with():
    extra = {"Photon Index": [1.9, 2, 2.1], "gap": [1, None, 2], "flag": [1, -999, 2], "ra": [10, 99, 200]}
    made = fc.Candles(**ONE, extra=extra | {"name": pd.Series(["a", "b", "c"])})
    assert list(made.numbers("photon_index")) == [1.9, 2, 2.1] and made.numbers("RA")[1] == 99
    assert list(made.column("Name")) == ["a", "b", "c"]
    refused = {"gap": r"\[1\] = nan", "flag": r"\[1\] = -999 marks", "name": "real numbers", "dec": "which has 'Photon"}
    for name, message in refused.items():
        with pytest.raises(fc.InputError, match=message):
            made.numbers(name)


def test_a_column_of_extra_to_group_by():
    extra = {"set": ["a", "b", "a"], "case": ["local", "KMOS", "Local."], "gap": ["a", "", "b"], "nan": [1, 2, np.nan]}
    made = fc.Candles(**ONE, extra=extra | {"thousands": ["2.345", "4.100", "1.200"]})
    assert list(made.labels("Set")) == extra["set"]
    for name, message in {
        "case": "'Local.' and 'local'",
        "gap": r"\[1\] is missing",
        "nan": r"\[2\] is missing",
    }.items():
        with pytest.raises(fc.InputError, match=message):
            made.labels(name)
    with pytest.raises(fc.InputError, match="holds text"):
        made.numbers("thousands")


def test_a_new_kind_needs_only_its_class(monkeypatch):
    monkeypatch.setattr(candles, "KINDS", dict(KINDS))

    @dataclass(frozen=True, eq=False, repr=False)
    class Echoes(fc.Candles):
        kind = noun = "echoes"
        TABLE = tuple(fc.catalogs.columns.Column(name, (name,), low=-99) for name in ("z", "lag", "optical"))

        @classmethod
        def _from_table(cls, found):
            z, lag, optical = found.values.values()
            return {"z": z, "y": lag, "y_err": 0.1, "y_power": 0, "x": optical, "x_err": 0, "x_power": 2}

    read = fc.Candles.read({"z": [0.1], "lag": [1.3], "optical": [-11.0]})
    assert (type(read), read.y_power, read.covariates[0].power) == (Echoes, 0, 2)


def luminosity(sample, side, values, power):
    """In flat ΛCDM with H0 = 70, by the sample's own `luminosity_form`."""
    distance = fc.Cosmology(H0=70, Omega_m0=0.3).luminosity_distance(sample.z)
    return values + power * np.log10(distance) + side.constant - side.origin


def test_the_bursts_ship_in_the_package(monkeypatch, tmp_path):
    monkeypatch.setenv("FASTCOSMO_DATA", str(tmp_path))
    bursts = fc.datasets.a118()
    assert (len(bursts), np.sum(bursts.z <= 2.26), bursts.y_power, bursts.x_power) == (118, 61, 2, 0)
    burst = bursts[bursts.extra["name"] == "090323"]
    assert (10 ** burst.x[0], 10 ** burst.y[0] * 4.57) == pytest.approx((2060.09, 15.76e-5))
    assert burst.y_err[0] == pytest.approx(0.39 / 15.76 / np.log(10))
    # Its luminosity distance is 31.2 Gpc, so 4π D_L² S / (1 + z) is 4.0e54 erg.
    assert luminosity(burst, burst.luminosity_form.y, burst.y, 2)[0] == pytest.approx(54.60, abs=0.01)


def test_the_published_hii_galaxies(data_folder):
    galaxies = fc.datasets.hii_galaxies()
    assert (len(galaxies), galaxies.z.max(), np.sum(galaxies.extra["group"] == 1)) == (181, 2.545, 107)
    assert 40 < np.median(luminosity(galaxies, galaxies.luminosity_form.y, galaxies.y, 2)) < 42


def test_the_published_quasars_keep_their_other_columns(lusso, data_folder):
    table = fc.Candles.read(data_folder / "lusso2020/table3.dat")
    headers = {"name": "Name", "ra": "RAdeg", "dec": "DEdeg", "group": "Group", "photon_index": "gammax"}
    assert type(table) is fc.Quasars
    for name, header in (headers | {"photon_index_err": "e_gammax"}).items():
        assert np.array_equal(lusso.extra[name], table.extra[header]), name
    assert lusso.digest.startswith("f4e29e83")  # As stored results record it.
