"""A new process's time to its first answer, against the floor: importing Numba and calling one small cached function.

Cold is with an empty cache of kernels, and warm with a full one.
"""

import json
import os
import subprocess
import sys
import time

import pytest

import fastcosmo as fc

FLOOR = """
import numba

@numba.njit(cache=True)
def double(x):
    return 2 * x

double(1.0)
"""
DISTANCE = "import fastcosmo as fc; print(fc.Cosmology(H0=70, Omega_m0=0.3).angular_diameter_distance(1.0))"
COLD_ROUNDS, WARM_ROUNDS = 2, 3
MASERS_H0 = fc.sample_h0(fc.datasets.megamasers(), seed=1)["H0"].mean


def mean_of(name):
    return lambda printed: json.loads(printed)["parameters"][name]["mean"]


# The arguments, how to find the answer in what is printed, that answer, and the most times the floor: cold, warm.
WORKS = {
    "one distance": (["-c", DISTANCE], float, pytest.approx(1651.9144, abs=1e-3), 2.5, 1.5),
    "fastcosmo masers": (
        ["-m", "fastcosmo", "masers", "--json"],
        mean_of("H0"),
        pytest.approx(MASERS_H0, abs=0.1),
        7,
        2,
    ),
    "fastcosmo calibrate": (
        ["-m", "fastcosmo", "calibrate", "--json"],
        mean_of("gamma"),
        pytest.approx(0.648, abs=0.002),
        8,
        2,
    ),
}


def run(arguments, folder, cache):
    """The seconds taken, and what was printed."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / cache)}
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start, done.stdout


@pytest.mark.parametrize("work", WORKS)
def test_start_up(bench, work, tmp_path):
    arguments, answer, expected, most_cold, most_warm = WORKS[work]
    if "calibrate" in arguments:
        try:
            fc.datasets.lusso2020(), fc.datasets.pantheon()
        except fc.InputError as error:
            pytest.skip(str(error))
    (tmp_path / "floor.py").write_text(FLOOR)
    caches = {"cold": [f"cache{k}" for k in range(COLD_ROUNDS)], "warm": ["cache0"] * WARM_ROUNDS}
    for state, most in ("cold", most_cold), ("warm", most_warm):
        ours, floor = [], []
        for cache in caches[state]:  # Taking turns lets a busy spell of the machine slow both alike.
            seconds, printed = run(arguments, tmp_path, cache)
            assert answer(printed) == expected
            ours.append(seconds)
            floor.append(run(["-c", "import floor"], tmp_path, cache)[0])
        note = f"{min(ours):.2f} s, against {min(floor):.2f} s"
        bench.figure(f"{work}, {state}, in floors", min(ours) / min(floor), "×", at_most=most, note=note)
