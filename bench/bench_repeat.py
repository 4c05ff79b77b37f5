"""Repeats on simulated catalogues of the published sizes: their rate, how it scales, and their memory."""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from numpy_likelihood import standard_chain_seconds, standard_inputs

import fastcosmo as fc
from fastcosmo.candles.relation.form import Form
from fastcosmo.studies.repeat.schemes import prepare

SPAWN = multiprocessing.get_context("spawn")
# The repeats of about a second, their scheme, and whether they fit Ωm.
WORKS = {
    "one bootstrap repeat": (1000, "bootstrap", False),
    "one bootstrap repeat, with Ωm": (300, "bootstrap", True),
    "one mock repeat, with Ωm": (200, "mocks", True),
}


def run(repeats, scheme="bootstrap", **options):
    quasars, supernovae, _ = standard_inputs()
    return fc.repeat_calibration(quasars, supernovae, scheme, repeats, seed=1, **options)


def worst_error(scheme, omega_m):
    """How far the means and errors of three rows are from what the single calls give on their samples, in σ."""
    quasars, supernovae, expansion = standard_inputs()
    table = run(3, scheme, omega_m=omega_m)
    job, _ = prepare(quasars, supernovae, scheme, Form(), expansion.options, seed=1, omega_m=True)
    errors = []
    for k in range(len(table)):
        sample = job.sample(k)[0]
        calibration = fc.calibrate(sample.candles, sample.expansion, seed=1)
        estimates = {name: calibration[name] for name in calibration.names}
        if omega_m:
            estimates["Omega_m0"] = fc.fit_cosmology(calibration.hubble_diagram(sample.candles), seed=1)["Omega_m0"]
        for name, each in estimates.items():
            errors += [abs(table[name][k] - each.mean) / each.std, abs(table[f"{name}_err"][k] / each.std - 1)]
    assert max(errors) < 1e-6
    return max(errors)


def rate(repeats, *arguments, **options):
    """Repeats a second, with the reconstruction and all other set-up counted."""
    began = time.perf_counter()
    table = run(repeats, *arguments, **options)
    seconds = time.perf_counter() - began
    assert set(table["status"]) == {"ok"}
    return repeats / seconds


def one_thread_rate(work, barrier):
    repeats, scheme, omega_m = work
    fc.set_threads(1)
    run(4, scheme, omega_m=omega_m)
    barrier.wait()
    return rate(repeats, scheme, omega_m=omega_m)


def peak_memory(repeats, folder):
    """In MB, for a whole run and its summary. Unlike getrusage, this does not count the parent's."""
    assert run(repeats, out=folder).summary()["failed"] == 0
    status = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


@pytest.mark.parametrize("work", WORKS)
def test_rate(bench, work):
    repeats, scheme, omega_m = WORKS[work]
    error = worst_error(scheme, omega_m)
    ours = 1 / max(rate(repeats, scheme, omega_m=omega_m) for _ in range(2))
    peers = {} if omega_m else {"2000 × 32 emcee steps on NumPy": standard_chain_seconds()}
    bench.compare(work, ours, peers, target=2000, error=error)


@pytest.mark.parametrize("work", ["one bootstrap repeat", "one mock repeat, with Ωm"])
def test_two_threads(bench, work):
    repeats, scheme, omega_m = WORKS[work]
    run(4, scheme, omega_m=omega_m)
    threads, processes = [], []
    with SPAWN.Manager() as manager, ProcessPoolExecutor(2, SPAWN) as pool, bench.threads(2):
        # They take turns, so that a busy spell of the machine does not fall on one alone.
        for _ in range(3):
            barrier = manager.Barrier(2)
            processes.append(sum(pool.map(one_thread_rate, [WORKS[work]] * 2, [barrier] * 2)))
            threads.append(rate(2 * repeats, scheme, omega_m=omega_m))
    share = 100 * np.median(np.divide(threads, processes))
    bench.figure(f"{work}: two threads, of two one-thread processes", share, "%", at_least=85)


def test_scaling(bench):
    run(4)
    few, many = (max(rate(repeats) for _ in range(2)) for repeats in (500, 5000))
    bench.figure("time for 10× the repeats", 10 * few / many, "×", at_most=12)


# Dask sets the workers' BLAS and malloc variables in this process too, where later children would inherit them.
@mock.patch.dict(os.environ)
def test_dask(bench, tmp_path):
    if not (distributed := bench.peer("distributed")):
        return
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    run(4)
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", local_directory=tmp_path, **quiet
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client, bench.threads(2):
        # This also loads the kernels in the workers.
        assert np.allclose(run(40, client=client)["gamma"], run(40)["gamma"], rtol=1e-12, atol=0)
        before, workers, after = rate(4000), rate(8000, client=client), rate(4000)
    threads = (before + after) / 2
    bench.figure("repeats: two Dask workers, of two local threads", 100 * workers / threads, "%", at_least=80)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_memory(bench, tmp_path):
    """BENCH_REPEATS sets the length of the long run."""
    run(4)  # Compiling takes memory too, so it must not be left to a child.
    long = int(os.environ.get("BENCH_REPEATS", 20_000))
    peaks = []
    for repeats in (long // 10, long):
        began, folder = time.perf_counter(), tmp_path / str(repeats)
        with ProcessPoolExecutor(1, SPAWN) as pool:
            peaks.append(pool.submit(peak_memory, repeats, folder).result())
        bench.figure(f"{repeats:,} repeats with out: time", time.perf_counter() - began, "s")
        bench.figure("  peak memory", peaks[-1], "MB")
        bench.figure("  on disk, for each repeat", sum(f.stat().st_size for f in folder.iterdir()) / repeats, "B")
    bench.figure("peak memory for 10× the repeats", peaks[1] / peaks[0], "×", at_most=1.2)
