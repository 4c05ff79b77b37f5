import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pandas
import pyarrow.parquet
import pytest
import repeat_inputs
from pandas.testing import assert_frame_equal
from repeat_inputs import dies_once, inputs, resample, run, sometimes_fails

import fastcosmo as fc
from fastcosmo.repeat import schemes, store


@pytest.fixture(scope="module")
def undisturbed():
    return run(sometimes_fails, 60).to_pandas()


@pytest.fixture
def computed(monkeypatch):
    """The repeats that are computed."""
    seen, row = [], schemes.Job.row
    monkeypatch.setattr(schemes.Job, "row", lambda job, k: seen.append(k) or row(job, k))
    return seen


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".fastcosmo.lock"}


def assert_holds(folder, frame):
    assert_frame_equal(pandas.read_parquet(folder), frame, check_exact=True)


def test_extends_and_overwrites_nothing(tmp_path, undisturbed, computed):
    run(sometimes_fails, 25, out=tmp_path)
    before = contents(tmp_path)
    table = run(sometimes_fails, 60, out=tmp_path, seed=None)
    assert table.provenance.seed == 5
    assert before.items() <= contents(tmp_path).items()
    assert_frame_equal(table.to_pandas(), undisturbed, check_exact=True)
    assert_frame_equal(run(sometimes_fails, 30, out=tmp_path).to_pandas(), undisturbed[:30], check_exact=True)
    assert sorted(computed) == list(range(60))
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
    assert min(computed) == kept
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
        ({"evolve": ["beta"]}, "beta_z"),
    ]:
        with pytest.raises(fc.InputError, match=message):
            run(out=tmp_path, **options)
    for data, name in (((quasars[1:], supernovae), "quasars"), ((quasars, supernovae[1:]), "supernovae")):
        with pytest.raises(fc.InputError, match=f"other data for its {name}"):
            fc.repeat_calibration(*data, repeats=5, draws=100, out=tmp_path)
    assert contents(tmp_path) == before


def test_refuses_another_function(tmp_path):
    def above(cut):
        return lambda quasars, k, rng: quasars[quasars.z > cut]

    run(above(0.5), 1, out=tmp_path)
    assert len(run(above(0.5), 2, out=tmp_path)) == 2
    with pytest.raises(fc.InputError, match="another function"):
        run(above(0.6), 3, out=tmp_path)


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
    record = json.loads((tmp_path / store.RECORD).read_text())
    record["provenance"]["version"] = "0.0.1"
    (tmp_path / store.RECORD).write_text(json.dumps(record))
    assert len(run(repeats=4, out=tmp_path)) == 4
    row = schemes.Job.row
    monkeypatch.setattr(schemes.Job, "row", lambda job, k: 1.0001 * row(job, k))
    with pytest.raises(fc.InputError, match=r"made by fastcosmo 0.0.1"):
        run(repeats=5, out=tmp_path)
    for text, message in ((json.dumps(record | {"format_version": 99}), "upgrade fastcosmo"), ("{", "damaged")):
        (tmp_path / store.RECORD).write_text(text)
        with pytest.raises(fc.InputError, match=message):
            run(out=tmp_path)


def test_reads_format_version_1():
    folder = Path(__file__).parent / "formats" / "repeats-1"
    table = fc.Repeats.read(folder)
    assert (len(table), table.provenance.seed, table.provenance.simulated) == (6, 5, True)
    assert table.truth.keys() == {"gamma", "beta", "delta", "Omega_m0"}
    assert_holds(folder, table.to_pandas())
    assert table.summary()["parameters"]["gamma"]["mean"] == pytest.approx(pandas.read_parquet(folder)["gamma"].mean())
