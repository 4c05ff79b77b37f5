"""Kernels in a fresh process: their cache, Ctrl-C, and Numba's switches for debugging."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fastcosmo.cli.main import main
from fastcosmo.kernels import cache, jit

TESTS = Path(__file__).parent
# Prints a result, and how many kernels had to be compiled for it.
SOLVE = """
import numpy as np
from fastcosmo.kernels.elementary import dot
print(dot(np.ones(2), np.full(2, 0.5)), len(dot.stats.cache_misses))
"""


def python(*arguments, cwd=None, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=cwd, env=environment)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


def test_a_truncated_cache_is_compiled_again_and_mended(tmp_path):
    assert python("-c", SOLVE, NUMBA_CACHE_DIR=tmp_path) == "1.0 1\n"
    (stored,) = tmp_path.rglob("*.nbc")
    stored.write_bytes(stored.read_bytes()[:1000])
    assert python("-c", SOLVE, NUMBA_CACHE_DIR=tmp_path) == "1.0 1\n"
    # From the cache, with none of the imports that compiling needs.
    script = SOLVE + "import sys; print('scipy.linalg' in sys.modules)"
    assert python("-c", script, NUMBA_CACHE_DIR=tmp_path) == "1.0 0\nFalse\n"


def test_any_damage_to_a_file_is_a_miss(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    cache.write("name", b"machine code")
    assert cache.read("name") == b"machine code"
    path = cache.places.pop("name") / "name"
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            path.write_bytes(damaged)
            assert cache.read("name") is None


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_failed_write_is_survived_and_leaves_nothing(tmp_path):
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    assert python("-B", "-c", full_disk + SOLVE, NUMBA_CACHE_DIR=tmp_path) == "1.0 1\n"
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_the_masers_command_does_without_numba(tmp_path):
    script = "import sys; from fastcosmo.cli.main import main; main(['masers']); print('numba' in sys.modules)"
    assert python("-c", script, cwd=tmp_path).endswith("False\n")


def test_a_command_says_once_that_it_compiles(tmp_path):
    command = [sys.executable, "-m", "fastcosmo", "fit", "desi_dr2", "--model", "w0wacdm"]
    done = subprocess.run(command, capture_output=True, check=True, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    assert done.stderr.count(b"compiling kernels") == 1


def test_after_the_compile_command_no_command_compiles(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTCOSMO_DATA", str(tmp_path))
    script = "import sys; from fastcosmo.cli.main import main; sys.exit(main(sys.argv[1:]))"
    filled = subprocess.run([sys.executable, "-c", script, "compile", "--json"], capture_output=True, check=True)
    folders = json.loads(filled.stdout)["kernels"]
    assert all(len(list(Path(folder).glob("*.nbc"))) >= count for folder, count in folders.items())
    # A command that compiles says so on standard error, which `python` refuses.
    assert "h_rd" in python("-c", script, "fit", "desi_dr2", "chronometers", cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_compile_command_says_when_it_cannot_store_a_kernel(monkeypatch, capsys):
    monkeypatch.setitem(cache.places, "lost", None)
    assert main(["compile"]) == 1 and "set NUMBA_CACHE_DIR" in capsys.readouterr().err


def test_an_edit_to_a_callee_in_another_folder_changes_the_cache_key(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "__file__", str(tmp_path / "jit.py"))
    (tmp_path / "subject").mkdir()
    caller = tmp_path / "subject" / "caller.py"
    caller.write_text("from ..callee import helper\n")
    keys = set()
    for source in "helper = 1", "helper = 2":
        (tmp_path / "callee.py").write_text(source)
        jit._fingerprint.cache_clear()
        keys.add(jit._fingerprint(caller))
    assert len(keys) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_inside_a_kernel_is_a_keyboard_interrupt(tmp_path):
    (tmp_path / "script.py").write_text("""
import signal, numpy as np
from fastcosmo.kernels.jit import kernel

@kernel
def slow(left, right):
    for i in range(1, len(left)):
        left[i] = np.sqrt(left[i - 1] + right[i])
    return left[1:], right[1:]

arrays = np.ones((2, 500_000))
slow(*arrays)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(20):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        while True:
            slow(*arrays)
    except KeyboardInterrupt:
        print("interrupted")
""")
    assert python(tmp_path / "script.py", NUMBA_CACHE_DIR=tmp_path) == "interrupted\n" * 20


# Small analyses, between them through most kernels.
ANALYSES = """
import fastcosmo as fc
from fastcosmo import compiled
expansion = fc.reconstruct(fc.simulate.supernovae(40, seed=1), draws=100, seed=1)
quasars = fc.simulate.quasars(40, seed=2)
print(fc.calibrate(quasars, expansion, effective_size=10, seed=1)["gamma"].mean)
print(fc.profile_h0(fc.datasets.megamasers()).best)
print(compiled.luminosity_distance(compiled.distance_table(2.0, 70.0, 0.3, 0.1), 1.0))
"""


@pytest.mark.parametrize("switch", ["NUMBA_DISABLE_JIT", "NUMBA_BOUNDSCHECK"])
def test_analyses_agree_under_a_debugging_switch(switch, tmp_path, capsys):
    exec(ANALYSES, {})
    expected = [float(each) for each in capsys.readouterr().out.split()]
    found = python("-c", ANALYSES, NUMBA_CACHE_DIR=tmp_path, **{switch: 1})
    assert [float(each) for each in found.split()] == pytest.approx(expected, rel=1e-6)


def test_the_elementary_tests_pass_with_the_jit_off():
    assert " passed" in python("-m", "pytest", "-q", TESTS / "test_elementary.py", NUMBA_DISABLE_JIT=1)


def test_bounds_checks_see_a_bad_index_and_a_write_to_a_read_only_array(tmp_path):
    script = """
import numpy as np, numba, pytest
from fastcosmo.kernels.elementary import subtract
with pytest.raises(IndexError):
    subtract(np.ones(3), 1.0, np.ones(2))
with pytest.raises(numba.TypingError, match="readonly"):
    subtract(np.broadcast_to(1.0, 2), 1.0, np.ones(2))
"""
    python("-c", script, NUMBA_CACHE_DIR=tmp_path, NUMBA_BOUNDSCHECK=1)
