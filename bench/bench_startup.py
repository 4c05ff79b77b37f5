"""Start-up with a warm cache, beside the least that any Numba program pays."""

import subprocess
import sys
import timeit

OURS = "import fastcosmo as fc; fc.Cosmology(H0=70, Omega_m0=0.3).angular_diameter_distance(1.0)"
BARE = """
import numba

@numba.njit(cache=True)
def double(x):
    return 2 * x

double(1.0)
"""


def test_start_up(bench, tmp_path):
    (tmp_path / "bare.py").write_text(BARE)

    def seconds(code):
        return timeit.timeit(lambda: subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True), number=1)

    # The first pair fills the caches. Taking turns lets a busy spell of the machine slow both alike.
    pairs = [(seconds(OURS), seconds("import bare")) for _ in range(7)][1:]
    ours, bare = map(min, zip(*pairs, strict=True))
    bench.compare("import and one distance", ours, {"import Numba, one cached call": bare})
    bench.figure("start-up, relative to bare Numba's", ours / bare, "×", at_most=1.5)
