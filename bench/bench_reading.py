"""How the time and the memory for reading grow with the file."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import fastcosmo as fc


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(bench, work, unit, reads):
    """`reads` maps sizes to calls. The cost of an item in the largest file is set against that in the one before."""
    seconds = {size: bench.time(read, budget=0.2) for size, read in reads.items()}
    small, large = list(reads)[-2:]
    bench.series("Reading", work, list(seconds), list(seconds.values()), xlabel="rows or numbers")
    growth = {"time": seconds[large] / seconds[small], "memory": peak_bytes(reads[large]) / peak_bytes(reads[small])}
    for cost, factor in growth.items():
        bench.figure(f"{work}: {cost} a {unit}, {large:,} over {small:,}", factor * small / large, "×", at_most=1.5)
    return seconds[large]


@pytest.mark.slow
def test_quasar_table(bench, tmp_path):
    rng, reads = np.random.default_rng(1), {}
    for rows in 3000, 30_000, 300_000:
        columns = rng.uniform((0.1, -29, 0.01, -33, 0.01), (7, -25, 0.1, -29, 0.3), (rows, 5)).round(5)
        path = tmp_path / f"{rows}.csv"
        np.savetxt(path, columns, "%.5f", ",", header="z,logFUV,e_logFUV,logFX,e_logFX", comments="")
        reads[rows] = lambda path=path: fc.Quasars.read(path)
    assert reads[rows]().digest == fc.Quasars(*columns.T).digest
    seconds = measure(bench, "quasar CSV", "row", reads)
    peers = {"pandas, with no checks": lambda: pd.read_csv(path)}
    bench.compare(f"read a quasar CSV, {rows:,} rows", seconds, peers)


@pytest.mark.slow
def test_covariance(bench, tmp_path):
    rng, reads = np.random.default_rng(1), {}
    for n in 100, 300, 1000:
        modes = rng.normal(0, 0.02, (n, 5))
        matrix = (modes @ modes.T + 0.01 * np.eye(n)).round(8)
        table, path = {"z": rng.uniform(0.1, 1, n), "mb": rng.uniform(19, 25, n)}, tmp_path / f"{n}.cov"
        np.savetxt(path, matrix.ravel(), "%.8f", header=str(n), comments="")
        reads[n * n] = lambda table=table, path=path: fc.Supernovae.read(table, path)
    assert np.array_equal(reads[n * n]().covariance, matrix)
    seconds = measure(bench, "covariance", "number", reads)
    peers = {"NumPy": lambda: np.linalg.cholesky(np.loadtxt(path, skiprows=1).reshape(n, n))}
    bench.compare(f"read and factorise a covariance, {n:,} supernovae", seconds, peers)
