"""A Hubble diagram's table, as other programs read it."""

import csv
import json
import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas
import pytest
from astropy.table import Table

import fastcosmo as fc

NAMES = ["=A1", "50%_{", "#3", 'a,"b";=c', "-0042+12", "Ångström", "two\nlines"]
SUFFIXES = ("csv", "ecsv", "fits")


@pytest.fixture(scope="module")
def diagram(mock_expansion):
    quasars = fc.simulate.quasars(70, seed=1)
    extra = {"name": np.array(NAMES * 10), "=B2": np.arange(70.0), "Calibrated": np.arange(70), "a,=b": np.ones(70)}
    quasars = replace(quasars, extra=extra)
    return fc.calibrate(quasars, mock_expansion, effective_size=100, seed=1).hubble_diagram(quasars)


def read(path):
    if path.suffix == ".csv":
        return Table.from_pandas(pandas.read_csv(path, comment="#"))
    return Table.read(path)


def covariance(frame):
    """As the file's header tells it."""
    plus, minus = (frame.filter(like=f"cov_{sign}_").to_numpy() for sign in ("plus", "minus"))
    return np.diag(frame["distance_modulus_err"] ** 2) + plus @ plus.T - minus @ minus.T


def test_the_moduli_are_for_the_stated_h0(diagram):
    frame = diagram.to_pandas(H0=60.0)
    parsecs = 1e6 * 10**diagram.log_distance / 60
    np.testing.assert_allclose(frame["distance_modulus"], 5 * np.log10(parsecs / 10))
    assert frame.attrs["H0"] == 60 and frame["name"].tolist() == NAMES * 10
    assert frame["catalogue_Calibrated"].tolist() == list(range(70))
    with pytest.raises(fc.InputError, match="H0"):
        diagram.to_pandas(H0=-70)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_holds_the_moduli_their_covariance_and_their_origin(diagram, tmp_path, suffix):
    diagram.export(path := tmp_path / f"moduli.{suffix}", H0=73.0)
    table = read(path)
    np.testing.assert_allclose(table["distance_modulus"], diagram.distance_modulus(73.0)[0], rtol=1e-14)
    assert np.array_equal(table["calibrated"], diagram.calibrated) and not diagram.calibrated.all()
    frame, cut = table.to_pandas(), diagram.z > 1
    np.testing.assert_allclose(covariance(frame), 25 * diagram.covariance, atol=1e-10)
    np.testing.assert_allclose(covariance(frame[cut]), 25 * diagram[cut].covariance, atol=1e-10)
    content = path.read_bytes()
    assert b"70 SIMULATED quasars, for H0 = 73" in content and b"Do not fit them as supernovae" in content
    if suffix != "csv":
        assert table["distance_modulus"].unit == table["cov_plus_1"].unit == "mag" and table.meta["H0"] == 73
        assert json.loads(table.meta["ORIGIN"])["inputs"] == diagram.provenance.inputs
    for source in path, diagram.to_pandas():
        with pytest.raises(fc.InputError, match="exported Hubble diagram"):
            fc.Supernovae.read(source, min_z=0)
        with pytest.raises(fc.InputError, match="exported Hubble diagram"):
            fc.Candles.read(source)


def test_fits_keeps_the_names_that_it_must_change(diagram, tmp_path):
    names = ["log M/M⊙", "log-M-M☉", "LOG_M_M_", "it's " * 30 + "long", "it's " * 30 + "longer"]
    candles = replace(diagram.candles, extra={name: np.full(70, float(k)) for k, name in enumerate(names)})
    replace(diagram, candles=candles).export(path := tmp_path / "moduli.fits")
    table = read(path)
    found = [table.meta.get(f"TCOMM{k}", name) for k, name in enumerate(table.colnames, 1)][4:9]
    assert [name.encode().decode("unicode_escape") for name in found] == names and list(table[0])[4:9] == [*range(5)]


@pytest.mark.skipif(not shutil.which("fitsverify"), reason="needs fitsverify")
def test_fitsverify_has_no_warning(diagram, tmp_path):
    extra = diagram.candles.extra | {"é" * 80: diagram.z, "é" * 81: diagram.z > 1}
    replace(diagram, candles=replace(diagram.candles, extra=extra)).export(path := tmp_path / "moduli.fits")
    done = subprocess.run(["fitsverify", path], capture_output=True, text=True)
    assert "0 warning(s) and 0 error(s)" in done.stdout, done.stdout + done.stderr


def test_names_stay_text(diagram, tmp_path):
    origin = replace(diagram.provenance, settings={"covariates": ["a,=b", "c;@d"]})
    for suffix in SUFFIXES:
        replace(diagram, provenance=origin).export(tmp_path / f"moduli.{suffix}")
    names = {suffix: list(read(tmp_path / f"moduli.{suffix}")["name"][: len(NAMES)]) for suffix in SUFFIXES}
    assert names["ecsv"] == NAMES
    assert [name.encode().decode("unicode_escape") for name in names["fits"]] == NAMES
    assert [name.removeprefix("'") for name in names["csv"]] == NAMES
    with (tmp_path / "moduli.csv").open(encoding="utf-8", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert "'=A1" in cells and "'=B2" in cells
    for cell in cells:
        if cell.startswith(("=", "+", "-", "@")):
            assert np.isfinite(float(cell))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_only_our_own_unchanged_file_is_replaced(diagram, tmp_path, suffix, monkeypatch):
    path = tmp_path / f"moduli.{suffix}"
    diagram.export(path)
    diagram[:10].export(path)
    ours = path.read_bytes()
    assert len(read(path)) == 10

    def full_disk(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(fc.InputError, match="No space left"):
        patch.setattr(os, "fsync", full_disk)
        diagram.export(path)
    assert path.read_bytes() == ours and list(tmp_path.iterdir()) == [path]

    for theirs in b"z,mu\n1,44\n", ours + b"# checked\n":
        path.write_bytes(theirs)
        with pytest.raises(fc.InputError, match="not exported by fastcosmo, or was edited"):
            diagram.export(path)
        assert path.read_bytes() == theirs


def test_a_path_that_cannot_be_written_is_named(diagram, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    for name, message in (
        ("a.xlsx", r"\.csv, \.ecsv or \.fits"),
        ("no/a.csv", "cannot write"),
        ("folder.csv", "move it"),
    ):
        with pytest.raises(fc.InputError, match=message):
            diagram.export(tmp_path / name)
