"""What a host pipeline may rely on."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest

import fastcosmo as fc
from fastcosmo import compiled

THETA = np.random.default_rng(1).normal([0.65, -9.48, 0.23], [0.1, 0.1, 0.05], (200, 3))


def python(script, **options):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=280, **options)


def work(quasars, expansion, like):
    fit = fc.calibrate(quasars, expansion, seed=1)
    distances = fc.Cosmology(H0=70, Omega_m0=0.3).luminosity_distance(np.linspace(0, 5, 400_000))
    return fit.samples.tobytes(), like(THETA).tobytes(), distances.sum(), fc.profile_h0(fc.datasets.megamasers()).best


@pytest.fixture(scope="module")
def inputs(mock_quasars, mock_expansion):
    return mock_quasars, mock_expansion, fc.QuasarLikelihood(mock_quasars, mock_expansion)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    "method", [each for each in ("fork", "spawn") if each in multiprocessing.get_all_start_methods()]
)
def test_child_processes_work_after_the_parent_used_the_pool(method, inputs, set_threads):
    set_threads(2)
    expected = work(*inputs)
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.starmap_async(work, [inputs] * 3).get(200) == [expected] * 3


def test_several_threads_call_at_once(inputs, set_threads):
    set_threads(3)
    inputs = pickle.loads(pickle.dumps(inputs))  # With nothing cached yet.
    with ThreadPoolExecutor(6) as threads:
        found = list(threads.map(lambda _: work(*inputs), range(12)))
    assert found == [work(*inputs)] * 12


def test_the_kernels_serve_a_users_own_numba_code(inputs):
    @numba.njit
    def scan(tables, theta):
        return np.array([compiled.quasar_log_likelihood(tables, row[0], row[1], row[2]) for row in theta])

    like = inputs[2]
    assert np.array_equal(scan(like.tables, THETA), like(THETA))
    with pytest.raises(ValueError, match="NaN"):
        scan(like.tables, THETA * np.nan)


LONG_WORK = {
    "chain": "lambda n: fc.calibrate(quasars, expansion, method='emcee', effective_size=n, max_steps=10**8)",
    "likelihood": "lambda n: fc.QuasarLikelihood(quasars, expansion).exact(np.ones((n, 3)))",
    "repeats": "lambda n: fc.repeat_calibration(quasars, expansion, repeats=n)",
}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", LONG_WORK)
def test_ctrl_c_stops_long_work(name):
    script = f"""
import signal, time, numpy as np, fastcosmo as fc
quasars, expansion = fc.simulate.quasars(seed=1), fc.reconstruct(fc.simulate.supernovae(seed=1), seed=1)
work = {LONG_WORK[name]}
work(10)
# Ctrl-C's own handler, on a clock of CPU time, which the load on the machine does not stretch.
signal.signal(signal.SIGPROF, signal.default_int_handler)
due = time.process_time() + 0.5
signal.setitimer(signal.ITIMER_PROF, 0.5)
try:
    work(10**6)
except KeyboardInterrupt:
    print(time.process_time() - due)
"""
    assert float(python(script).stdout) < 1


def test_a_read_only_install_with_no_writable_home_works(tmp_path):
    # Permissions do not stop root, but a file in the place of each cache folder stops anyone.
    package = Path(fc.__file__).parent
    shutil.copytree(package, tmp_path / "fastcosmo", ignore=shutil.ignore_patterns("__pycache__"))
    for blocker in [tmp_path / "home", *(each.parent / "__pycache__" for each in tmp_path.rglob("__init__.py"))]:
        blocker.touch()
    env = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_CACHE", "XDG_", "FASTCOSMO_"))}
    before = sorted(tmp_path.rglob("*"))
    script = """
import numpy as np, fastcosmo as fc
from fastcosmo.kernels.elementary import spanning_rows
[getattr(fc, name) for name in dir(fc) if name != "plots"]
print(fc.__file__, len(fc.datasets.megamasers()), spanning_rows(np.full((1, 1), 3.0), 0.1).item())
"""
    done = python(script, cwd=tmp_path, env=env | {"HOME": str(tmp_path / "home")})
    assert done.stderr == "" and sorted(tmp_path.rglob("*")) == before
    where, masers, row = done.stdout.split()
    assert Path(where).is_relative_to(tmp_path) and masers == "6" and row == "1.0"


def test_no_global_state_changes_and_nothing_is_printed():
    script = """
import logging, os, pickle, random, sys, matplotlib, numpy as np

def state():
    root = logging.getLogger()
    settings = {key: dict.__getitem__(matplotlib.rcParams, key) for key in matplotlib.rcParams}
    generators = pickle.dumps((random.getstate(), np.random.get_state()))
    return generators, dict(os.environ), root.level, root.handlers[:], settings, np.geterr()

before = state()
import fastcosmo as fc
fc.Cosmology(H0=70, Omega_m0=0.3).luminosity_distance(1.0)
assert not {"numba", "emcee", "getdist", "pandas", "celerite2", "pooch", "astropy", "tqdm"} & set(sys.modules)
quasars, expansion = fc.simulate.quasars(300), fc.reconstruct(fc.simulate.supernovae(100))
fit = fc.calibrate(quasars, expansion, method="emcee", effective_size=100)
fc.plots.corner(fit), fc.plots.hubble_diagram(fit.hubble_diagram(quasars), expansion)
fc.repeat_calibration(quasars, expansion, repeats=4), fc.profile_h0(fc.datasets.megamasers())
fc.luminosity_relation(quasars, effective_size=100)
assert [k for k, (a, b) in enumerate(zip(before, state())) if a != b] == []
assert "matplotlib.pyplot" not in sys.modules
"""
    done = python(script)
    assert (done.stdout, done.stderr, done.returncode) == ("", "", 0)


def test_progress_is_shown_when_asked_for(mock_supernovae, capsys):
    fc.reconstruct(mock_supernovae, progress=True)
    printed = capsys.readouterr()
    assert printed.out == "" and "reconstruction" in printed.err
