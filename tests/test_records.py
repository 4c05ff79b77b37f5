import dataclasses
import io
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import small_results

import fastcosmo as fc
from fastcosmo import records

STORED = small_results.FOLDER / "results-1"


@pytest.fixture(scope="module")
def results():
    return small_results.make()


def as_bytes(result):
    result.write(buffer := io.BytesIO())
    return buffer.getvalue()


def leaves(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return [leaf for each in value for leaf in leaves(each)] if isinstance(value, list | tuple) else [value]


def test_every_result_saves_loads_and_pickles_whole(results, tmp_path):
    for name, result in results.items():
        result.save(tmp_path / name)
        for copy in fc.load(tmp_path / name), pickle.loads(pickle.dumps(result)):
            assert type(copy) is type(result) and as_bytes(copy) == as_bytes(result) and repr(copy) == repr(result)
        assert ("simulated" in repr(result)) == name.startswith("simulated")
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(result, dataclasses.fields(result)[0].name, None)
        if hasattr(result, "provenance"):
            assert result.provenance.version == fc.__version__
            assert result.provenance.inputs and all(len(each) == 64 for each in result.provenance.inputs.values())


@pytest.mark.usefixtures("results")
def test_the_samples_cover_every_kind_of_record():
    paths = small_results.FOLDER.glob("results-*/*.fcz")
    manifests = "".join(zipfile.ZipFile(path).read("manifest.json").decode() for path in paths)
    ours = {name for name, kind in records.Record._kinds.items() if kind.__module__.startswith("fastcosmo.")}
    assert {name for name in ours if f'"record": "{name}"' not in manifests} <= {
        "Catalog",
        "Probe",
        "Result",
        "StudyTable",
        "Posterior",
        "Interval",
        "BeltInterval",
    }


def test_a_loaded_reconstruction_serves_as_the_original(results, tmp_path):
    original, quasars = results["simulated_reconstruction"], results["simulated_quasars"]
    original.save(tmp_path / "saved")
    loaded = fc.load(tmp_path / "saved")
    assert np.array_equal(loaded.log_distance([0.5, 7.0]), dataclasses.replace(original).log_distance([0.5, 7.0]))
    assert loaded.bayes_factor("log-flat") == original.bayes_factor("log-flat")
    assert as_bytes(fc.calibrate(quasars, loaded, seed=2)) == as_bytes(fc.calibrate(quasars, original, seed=2))


def stored_numbers(path):
    """Every array and float in a result's file."""
    with zipfile.ZipFile(path) as archive:
        arrays = [np.load(io.BytesIO(archive.read(name))) for name in archive.namelist() if name.endswith(".npy")]
        floats = {leaf for leaf in leaves(json.loads(archive.read("manifest.json"))) if isinstance(leaf, float)}
    return {array.tobytes() for array in arrays} | floats


def assert_holds(found, expected):
    """`found` has all that `expected` has. A later version may add entries and notes, and has a "note" in them."""
    if isinstance(expected, dict):
        if expected.get("note"):
            assert expected["note"] in found["notes"]
        for name in expected.keys() - {"notes", "note"}:
            assert_holds(found[name], expected[name])
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(expected, nan_ok=True) if isinstance(expected, float) else expected)


@pytest.mark.parametrize(
    "path", sorted(small_results.FOLDER.glob("results-*/*.fcz")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_files_of_every_format_open_whole(path):
    result, summaries = fc.load(path), json.loads((path.parent / "summaries.json").read_text())
    assert stored_numbers(path) <= stored_numbers(io.BytesIO(as_bytes(result)))
    assert repr(result)
    if path.stem in summaries:
        assert_holds(result.summary(), summaries[path.stem])


@pytest.mark.parametrize("folder", sorted(small_results.FOLDER.glob("repeats-*")), ids=lambda path: path.name)
def test_folders_of_repeats_of_every_format_open_with_their_notes(folder):
    table, stored = fc.Repeats.read(folder), json.loads((folder / "_fastcosmo.json").read_text())["provenance"]
    assert len(table) == 6 and table.valid and set(stored.get("notes", ())) <= set(table.notes)


def test_a_fresh_process_loads_any_kind():
    paths = [*small_results.FOLDER.glob("results-*/*.fcz")]
    script = "import sys, fastcosmo; print(len([*map(fastcosmo.load, sys.argv[1:])]))"
    assert int(subprocess.check_output([sys.executable, "-c", script, *paths])) == len(paths)


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    whole, path, rng = (STORED / "simulated_bins.fcz").read_bytes(), tmp_path / "damaged", np.random.default_rng(1)
    refused, intact = 0, as_bytes(fc.load(STORED / "simulated_bins.fcz"))
    for trial in range(400):
        data = bytearray(whole)
        data[rng.integers(len(data))] ^= 1 << rng.integers(8)
        path.write_bytes(data[: rng.integers(len(data))] if trial % 4 == 0 else data)
        try:
            assert as_bytes(fc.load(path)) == intact  # Some bits of a zip header mean nothing.
        except fc.InputError as error:
            refused += "damaged" in str(error)
    assert refused > 300
    with pytest.raises(fc.InputError, match="cannot read"):
        fc.load(tmp_path / "absent")


def test_a_newer_format_is_refused_and_not_replaced(results, tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(records, "FORMAT_VERSION", 99)
        results["masers"].save(tmp_path / "new")
    with pytest.raises(fc.InputError, match=r"format version 99.*upgrade"):
        fc.load(tmp_path / "new")
    with pytest.raises(fc.InputError, match="choose another name"):
        results["masers"].save(tmp_path / "new")


def test_saving_loses_nothing(results, tmp_path, monkeypatch):
    (tmp_path / "thesis.draft").write_text("mine")
    with pytest.raises(fc.InputError, match="choose another name"):
        results["masers"].save(tmp_path / "thesis.draft")
    results["profile"].save(tmp_path / "result")
    results["masers"].save(tmp_path / "result")

    def fill_the_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", fill_the_disk)
    with pytest.raises(fc.InputError, match="No space left"):
        results["profile"].save(tmp_path / "result")
    assert len(fc.load(tmp_path / "result")) == 6 and (tmp_path / "thesis.draft").read_text() == "mine"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["result", "thesis.draft"]


@pytest.mark.parametrize("name", ["table.csv", "TABLE.FITS", "numbers.json", "chain.npz", "table.csv.gz"])
def test_another_formats_suffix_is_refused(name, tmp_path):
    masers = fc.datasets.megamasers()
    with pytest.raises(fc.InputError, match=r"own format, not \.\w+; name the file .*\.fcz"):
        masers.save(tmp_path / name)
    assert not list(tmp_path.iterdir())
    masers.save(tmp_path / "z_below_2.5")
    assert len(fc.load(tmp_path / "z_below_2.5")) == 6
