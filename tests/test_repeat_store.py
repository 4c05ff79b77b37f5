import dataclasses
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas
import pyarrow.parquet
import pytest
import repeat_inputs
from pandas.testing import assert_frame_equal
from repeat_inputs import above_environment, dies_once, inputs, resample, run, sometimes_fails

import fastcosmo as fc
from fastcosmo.studies.repeat import parquet, schemes
from fastcosmo.studies.repeat.recheck import spread

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture(scope="module")
def undisturbed():
    return run(sometimes_fails, 60).to_pandas()


@pytest.fixture
def computed(monkeypatch):
    """The repeats that are computed."""
    seen, rng = [], schemes.Job._rng
    monkeypatch.setattr(schemes.Job, "_rng", lambda job, k: seen.append(k) or rng(job, k))
    monkeypatch.setattr(schemes.Job, "batch", 0)  # Else a sample that a batch hands back would count twice.
    return seen


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".fastcosmo.lock"}


def assert_holds(folder, frame):
    assert_frame_equal(pandas.read_parquet(folder), frame, check_exact=True)


def test_extends_and_overwrites_nothing(tmp_path, undisturbed):
    run(sometimes_fails, 25, out=tmp_path)
    before = contents(tmp_path)
    table = run(sometimes_fails, 60, out=tmp_path, seed=None)
    assert table.provenance.seed == 5
    assert before.items() <= contents(tmp_path).items()
    assert_frame_equal(table.to_pandas(), undisturbed, check_exact=True)
    assert_frame_equal(run(sometimes_fails, 30, out=tmp_path).to_pandas(), undisturbed[:30], check_exact=True)
    assert_holds(tmp_path, undisturbed)
    assert fc.Repeats.read(tmp_path).summary() == table.summary()
    assert table.summary()["parameters"]["beta"]["median"] == pytest.approx(undisturbed["beta"].median(), rel=1e-14)


def test_resumes_after_sigkill(tmp_path, undisturbed, computed):
    folder, trigger = tmp_path / "run", tmp_path / "trigger"
    trigger.touch()
    child = subprocess.run([sys.executable, repeat_inputs.__file__, folder], env=os.environ | {"TRIGGER": str(trigger)})
    assert child.returncode == -signal.SIGKILL
    kept = len(pandas.read_parquet(folder))
    assert 0 < kept <= 40
    (folder / ".part-000000000050-000000000059.parquet.0000.partial").write_bytes(b"PAR1 cut short")
    run(dies_once, 60, out=folder)
    assert sorted(computed) == list(range(60))  # Those that were kept are checked, and the others made.
    assert not list(folder.glob("*.partial"))
    assert_holds(folder, undisturbed)


def test_resumes_after_a_failed_write(tmp_path, undisturbed, monkeypatch):
    def full_disk(table, file, **options):
        file.write(b"PAR1")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run(sometimes_fails, 20, out=tmp_path)
    before = contents(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(pyarrow.parquet, "write_table", full_disk)
        with pytest.raises(fc.InputError, match=r"cannot write .*part-.*No space left"):
            run(sometimes_fails, 60, out=tmp_path)
    assert contents(tmp_path) == before
    run(sometimes_fails, 60, out=tmp_path)
    assert_holds(tmp_path, undisturbed)


@pytest.mark.parametrize("stop", [KeyboardInterrupt, MemoryError])
def test_an_interrupted_run_keeps_its_finished_batches(tmp_path, undisturbed, monkeypatch, set_threads, stop):
    set_threads(2)
    row = schemes.Job.row

    def interrupted(job, k):
        if k == 40:
            raise stop
        return row(job, k)

    with monkeypatch.context() as patch:
        patch.setattr(schemes.Job, "row", interrupted)
        with pytest.raises(stop):
            run(sometimes_fails, 60, out=tmp_path)
    assert 0 < len(fc.Repeats.read(tmp_path)) <= 40
    run(sometimes_fails, 60, out=tmp_path)
    assert_holds(tmp_path, undisturbed)


def test_a_damaged_file_is_named_and_can_be_made_again(tmp_path, undisturbed):
    for repeats in (20, 40, 60):
        run(sometimes_fails, repeats, out=tmp_path)
    [part] = tmp_path.glob("part-000000000020-*")
    part.write_bytes(part.read_bytes()[:-100])
    with pytest.raises(fc.InputError, match=f"{part.name}.*remove it"):
        run(sometimes_fails, 60, out=tmp_path)
    part.unlink()
    with pytest.raises(fc.InputError, match="lacks repeat 20"):
        fc.Repeats.read(tmp_path)["gamma"]
    run(sometimes_fails, 60, out=tmp_path)
    assert_holds(tmp_path, undisturbed)


def test_refuses_another_run(tmp_path):
    quasars, supernovae = inputs()
    run(repeats=2, out=tmp_path)
    before = contents(tmp_path)
    for options, message in [
        ({"seed": 6}, "seed = 5, not 6"),
        ({"scheme": "jackknife"}, "scheme = 'bootstrap', not 'jackknife'"),
        ({"draws": 101}, "draws = 100, not 101"),
        ({"omega_m": True}, "omega_m = False, not True"),
        ({"evolve": ["beta"]}, r"evolve = \[\], not \['beta'\]"),
        ({"errors": "propagated"}, "errors = 'latent', not 'propagated'"),
        ({"w0_spread": 0}, "w0_spread = 0.5, not 0.0"),
    ]:
        with pytest.raises(fc.InputError, match=message):
            run(out=tmp_path, **options)
    for data, name in (((quasars[1:], supernovae), "quasars"), ((quasars, supernovae[1:]), "supernovae")):
        with pytest.raises(fc.InputError, match=f"other data for its {name}"):
            fc.repeat_calibration(*data, repeats=5, draws=100, out=tmp_path)
    with pytest.raises(fc.InputError, match="inputs supernovae, quasars, not BAO, quasars"):
        fc.repeat_calibration(quasars, fc.simulate.bao(seed=1), repeats=5, draws=100, out=tmp_path)
    assert contents(tmp_path) == before


def test_refuses_other_values_in_a_column_that_it_reads(tmp_path):
    quasars, supernovae = inputs()

    def run_with(values):
        candles = dataclasses.replace(quasars, extra={"index": values})
        fc.repeat_calibration(candles, supernovae, repeats=2, draws=100, covariates=["index"], out=tmp_path)

    values = np.random.default_rng(1).normal(2, 0.3, len(quasars))
    run_with(values)
    with pytest.raises(fc.InputError, match="other data for its column index"):
        run_with(values[::-1])


def test_our_own_schemes_recompute_only_a_few_rows(tmp_path, computed):
    run(repeats=30, out=tmp_path)
    computed.clear()
    run(repeats=30, out=tmp_path)
    assert not computed
    run(repeats=35, out=tmp_path)
    assert sorted(computed)[8:] == list(range(30, 35))


def test_refuses_another_function(tmp_path):
    def above(cut):
        return lambda quasars, k, rng: quasars[quasars.z > cut]

    run(above(0.5), 1, out=tmp_path)
    assert len(run(above(0.5), 2, out=tmp_path)) == 2
    with pytest.raises(fc.InputError, match="another function"):
        run(above(0.6), 3, out=tmp_path)


@pytest.mark.parametrize("source", ["attribute", "environment"])
@pytest.mark.parametrize("repeats", [3, 6], ids=["finished", "extended"])
def test_refuses_a_function_that_reads_another_cut(tmp_path, monkeypatch, source, repeats):
    def above_attribute(quasars, k, rng):
        return quasars[quasars.z > above_attribute.cut]

    def run_above(cut, repeats):
        above_attribute.cut = cut
        monkeypatch.setenv("CUT", str(cut))
        return run(above_attribute if source == "attribute" else above_environment, repeats, out=tmp_path)

    run_above(0.5, 3)
    (tmp_path / ".part-000000000003-000000000004.parquet.0000.partial").write_bytes(b"PAR1 cut short")
    before = contents(tmp_path)
    with pytest.raises(fc.InputError, match="other values: repeat 0 now gives other numbers"):
        run_above(0.7, repeats)
    with pytest.raises(fc.InputError, match="repeat 0 now fails with InputError: the selection is empty"):
        run_above(99, repeats)
    assert contents(tmp_path) == before
    assert len(run_above(0.5, repeats)) == repeats


def test_a_scan_may_grow_but_none_of_its_cuts_may_change(tmp_path):
    def scan(cuts):
        return run(lambda quasars, k, rng: quasars[quasars.z > cuts[k]], len(cuts), out=tmp_path)

    cuts = [*np.linspace(0, 1, 29), 99]
    scan(cuts)
    assert len(scan([*cuts, 0.2])) == 31
    assert len(scan(cuts[:5])) == 5
    for k, outcome in (17, "now gives other numbers"), (29, "failed then and does not now"):
        with pytest.raises(fc.InputError, match=f"repeat {k} {outcome}"):
            scan([*cuts[:k], 0.1, *cuts[k + 1 :], 0.2, 0.3])


def test_the_spread_of_rows_is_even_and_has_no_period():
    assert spread([range(3), range(7, 9)], 200).tolist() == [0, 1, 2, 7, 8]
    assert spread([range(4, 5)], 200).tolist() == [4]
    rows = spread([range(700), range(700, 2000)], 200)
    assert (rows[0], rows[-1]) == (0, 1999)
    assert (rows // 10).tolist() == list(range(200))
    assert set(rows % 10) == set(range(10))


def test_refuses_what_is_not_its_own(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(fc.InputError, match=r"holds 'notes.txt'"):
        run(out=tmp_path)
    with pytest.raises(fc.InputError, match="cannot write"):
        run(out=tmp_path / "notes.txt")
    with pytest.raises(fc.InputError, match="holds no finished repeats"):
        fc.Repeats.read(tmp_path)
    assert os.listdir(tmp_path) == ["notes.txt"]
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_refuses_rows_from_another_folder(tmp_path):
    run(repeats=1, out=tmp_path / "a")
    run(repeats=1, out=tmp_path / "b", seed=6)
    shutil.copy(next((tmp_path / "b").glob("part-*")), tmp_path / "a")
    with pytest.raises(fc.InputError, match="belongs to another run"):
        run(repeats=2, out=tmp_path / "a")


def test_refuses_a_folder_in_use(tmp_path):
    started, finish = threading.Event(), threading.Event()

    def waits(quasars, k, rng):
        started.set()
        assert finish.wait(60)
        return resample(quasars, rng)

    first = threading.Thread(target=run, args=(waits, 1), kwargs={"out": tmp_path})
    first.start()
    try:
        assert started.wait(60)
        with pytest.raises(fc.InputError, match="in use by another run"):
            run(out=tmp_path)
    finally:
        finish.set()
        first.join()
    assert fc.Repeats.read(tmp_path)["status"].tolist() == ["ok"]


def test_another_version_continues_only_if_its_rows_agree(tmp_path, monkeypatch):
    run(repeats=3, out=tmp_path)
    record = json.loads((tmp_path / parquet.RECORD).read_text())
    record["provenance"]["version"] = "0.0.1"
    (tmp_path / parquet.RECORD).write_text(json.dumps(record))
    assert len(run(repeats=4, out=tmp_path)) == 4
    rows = schemes.Job.rows
    monkeypatch.setattr(schemes.Job, "rows", lambda job, repeats: 1.0001 * rows(job, repeats))
    with pytest.raises(fc.InputError, match=r"made by fastcosmo 0.0.1"):
        run(repeats=5, out=tmp_path)
    for text, message in ((json.dumps(record | {"format_version": 99}), "upgrade fastcosmo"), ("{", "damaged")):
        (tmp_path / parquet.RECORD).write_text(text)
        with pytest.raises(fc.InputError, match=message):
            run(out=tmp_path)


def test_finished_mocks_keep_the_truth_that_they_were_drawn_from(tmp_path, monkeypatch):
    first = run("mocks", 3, out=tmp_path)
    monkeypatch.setattr("fastcosmo.studies.repeat.mocks._PLACES", 2)
    assert run("mocks", 1).truth != first.truth
    assert run("mocks", 3, out=tmp_path).summary() == first.summary()


def test_a_run_resumes_though_a_covariate_magnifies_rounding(tmp_path):
    quasars, supernovae = inputs()
    dated = dataclasses.replace(quasars, extra={"day": np.random.default_rng(1).normal(2_458_000, 10, len(quasars))})
    options = {"covariates": ["day"], "draws": 100, "seed": 1}
    fc.repeat_calibration(dated, supernovae, repeats=8, out=tmp_path, **options)
    resumed = fc.repeat_calibration(dated, supernovae, repeats=9, out=tmp_path, **options).to_pandas()
    afresh = fc.repeat_calibration(dated, supernovae, repeats=9, **options).to_pandas()
    assert_frame_equal(resumed, afresh, check_exact=True)


@pytest.mark.parametrize("folder", sorted(FORMATS.glob("repeats-*")), ids=lambda folder: folder.name)
def test_reads_every_format(folder):
    table, frame = fc.Repeats.read(folder), pandas.read_parquet(folder)
    assert (len(table), table.provenance.seed, table.provenance.simulated) == (6, 5, True)
    assert table.truth == json.loads((folder / parquet.RECORD).read_text())["truth"]
    assert_frame_equal(table.to_pandas(), frame, check_exact=True)
    for name in "gamma", "beta", "delta", "Omega_m0":
        entry, column = table.summary()["parameters"][name], frame[name]
        assert (entry["mean"], entry["std"]) == pytest.approx((column.mean(), column.std()), rel=1e-12)
    assert ("supernovae" in repr(table)) == ("supernovae" in table.provenance.inputs)


def test_format_1_is_refused_unchanged(tmp_path):
    folder = shutil.copytree(FORMATS / "repeats-1", tmp_path / "run")
    before, names = contents(folder), os.listdir(folder)
    with pytest.raises(fc.InputError, match=r"earlier fastcosmo \(format 1\), with other defaults.*Repeats.read"):
        run("mocks", 8, omega_m=True, out=folder)
    assert (contents(folder), os.listdir(folder)) == (before, names)


def test_format_2_resumes_with_the_rows_that_it_would_have_had(tmp_path):
    folder = shutil.copytree(FORMATS / "repeats-2-no-trend", tmp_path / "run")
    data = [fc.load(FORMATS / "results-2" / f"simulated_{name}.fcz") for name in ("quasars", "supernovae")]
    options = {"omega_m": True, "trend": False, "draws": 100, "seed": 5}
    stored = pandas.read_parquet(folder)
    resumed = fc.repeat_calibration(*data, "mocks", 8, out=folder, **options).to_pandas()
    afresh = fc.repeat_calibration(*data, "mocks", 8, **options).to_pandas()
    assert_frame_equal(resumed[:6], stored, check_exact=True)
    assert_frame_equal(resumed[6:], afresh[6:], check_exact=True)
    assert_frame_equal(stored.drop(columns="Omega_m0_rank"), afresh[:6].drop(columns="Omega_m0_rank"), rtol=1e-6)
