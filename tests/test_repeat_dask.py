"""A real cluster of two worker processes on loopback."""

import dataclasses
import os
import socket
import threading
import warnings
from unittest import mock

import numpy as np
import pandas
import pytest
from pandas.testing import assert_frame_equal
from repeat_inputs import above_environment, command, dies_once, resample, run, sometimes_fails

import fastcosmo as fc
from fastcosmo.cli.main import main
from fastcosmo.studies.repeat import runners

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def trigger(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster") / "trigger"


@pytest.fixture(scope="module")
def client(trigger):
    run(repeats=1)  # So that the workers find the kernels compiled.
    with (
        # Dask sets the workers' BLAS and malloc variables in this process too, where later children would inherit them.
        mock.patch.dict(os.environ),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=trigger.parent,
            env={"TRIGGER": str(trigger)},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_gives_the_local_table_within_bounds(client, monkeypatch):
    """The shared data go once, in spite of their size, and only a few batches are in flight."""
    ballast = np.random.default_rng(1).random(1_500_000)

    def scheme(quasars, k, rng):
        return sometimes_fails(quasars, k, rng) if len(ballast) else None

    submit, sent, batches, held = client.submit, [], [], []

    def counted(function, *arguments, **options):
        sent.extend(len(each) for each in arguments if isinstance(each, bytes))
        batches.extend(each for each in arguments if isinstance(each, range))
        held.append(sum(key.startswith("_on_worker") for key in list(client.futures)))
        return submit(function, *arguments, **options)

    monkeypatch.setattr(client, "submit", counted)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        table = run(scheme, 100, client=client)
    assert_frame_equal(table.to_pandas(), run(scheme, 100).to_pandas(), check_exact=True)
    assert ballast.nbytes < sum(sent) < 1.2 * ballast.nbytes
    assert [k for batch in batches for k in batch] == list(range(100))
    assert max(map(len, batches)) > 1
    assert max(held) <= 10 < len(batches)


def test_a_repeat_stays_on_its_workers_thread(client):
    @dataclasses.dataclass
    class Job:
        columns = ("threads",)

        def row(self, k):
            from fastcosmo.kernels.pool import run_chunks

            seen = set()
            run_chunks(lambda start, stop: seen.add(threading.current_thread().name), 1000, 1.0, threads=4)
            return np.array([seen == {threading.current_thread().name}], dtype=float)

    assert all(rows.values.all() for rows in runners.run_on_cluster(Job(), [range(20)], client))


def test_a_scheme_that_cannot_be_sent(client):
    lock = threading.Lock()
    with pytest.raises(fc.InputError, match="cannot be sent to Dask workers"):
        run(lambda quasars, k, rng: lock and resample(quasars, rng), client=client)


def test_workers_of_another_version(client, monkeypatch):
    monkeypatch.setattr(runners, "__version__", "0.0.1")
    with pytest.raises(fc.InputError, match=r"the client has 0.0.1"):
        run(client=client)


def test_cancelled_work_is_an_error(client):
    class Job:
        columns = ("k",)

        def row(self, k):
            return np.array([float(k)])

    batches = runners.run_on_cluster(Job(), [range(10**9)], client)
    next(batches)
    client.cancel([distributed.Future(key, client) for key in list(client.futures)])
    with pytest.raises(fc.InputError, match="cancelled the work"):
        list(batches)


def test_mocks_of_a_fit_give_the_local_rows_for_a_model_that_is_a_lambda(client):
    power = 3
    model = fc.Model("thawing", w=lambda z, w0: -1 + (1 + w0) / (1 + z) ** power)
    options = {"model": model, "truth": {"w0": -0.8}, "constraint": lambda w0: w0 > -1, "repeats": 4, "seed": 7}
    local, remote = (fc.repeat_fit(fc.datasets.desi_dr2(), client=each, **options) for each in (None, client))
    assert not local.summary()["failed"]
    assert_frame_equal(remote.to_pandas(), local.to_pandas(), rtol=1e-9)


def test_command_with_a_scheduler(client, tmp_path, monkeypatch):
    expected = run(repeats=20).to_pandas()
    monkeypatch.setattr("fastcosmo.studies.repeat.run.run_locally", None)
    options = "--repeats", 20, "--seed", 5, "--out", tmp_path / "run", "--scheduler", client.scheduler.address
    assert main(command(tmp_path, *options)) == 0
    assert_frame_equal(pandas.read_parquet(tmp_path / "run"), expected, rtol=1e-9)


def test_command_with_no_scheduler_there(tmp_path, capsys):
    import dask

    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        assert main(command(tmp_path, "--scheduler", f"tcp://127.0.0.1:{unused.getsockname()[1]}")) == 1
    assert "cannot reach a Dask scheduler" in capsys.readouterr().err


def test_mocks_with_omega_m_give_the_local_table(client):
    options = {"scheme": "mocks", "repeats": 4, "omega_m": True}
    assert_frame_equal(run(client=client, **options).to_pandas(), run(**options).to_pandas(), rtol=1e-7)


def test_stored_rows_are_checked_where_the_new_ones_would_run(client, tmp_path, monkeypatch):
    monkeypatch.setenv("CUT", "0.7")  # The workers started without it.
    run(above_environment, 2, out=tmp_path)
    with pytest.raises(fc.InputError, match="another function"):
        run(above_environment, 4, out=tmp_path, client=client)


def test_survives_a_killed_worker(client, trigger):
    folder = trigger.parent / "run"
    run(dies_once, 10, out=folder)
    trigger.touch()
    run(dies_once, 60, client=client, out=folder)
    assert not trigger.exists()
    assert_frame_equal(pandas.read_parquet(folder), run(sometimes_fails, 60).to_pandas(), check_exact=True)
