"""A user's own model, against the built-in one that it copies."""

import subprocess
import sys
import time

from bench_fits import afresh, samples  # noqa: F401
from bench_startup import FLOOR, run

import fastcosmo as fc

FIRST_CALL = """
import fastcosmo as fc

bao = fc.datasets.desi_dr2()
model = fc.Model("mine", w=lambda z, w0, wa: w0 + wa * z / (1 + z) ** 2)
print(fc.fit_cosmology(bao, model=model, seed=1).chi2_min)
"""


def test_own_model(bench, samples):  # noqa: F811
    own = fc.Model("mine", w=lambda z, w0, wa: w0 + wa * z / (1 + z), constraint=lambda w0, wa: w0 + wa < 0)

    def least_chi2(model):
        return fc.fit_cosmology(*afresh(samples), model=model, seed=1).chi2_min

    assert abs(least_chi2(own) - least_chi2("w0wacdm")) < 1e-3
    ratio = bench.time(lambda: least_chi2(own)) / bench.time(lambda: least_chi2("w0wacdm"))
    bench.figure("a user's w(z) over built-in w0–wa: posterior", ratio, "×", at_most=2)


def test_first_call(bench, tmp_path):
    """A whole new process, with the package's own kernels cached, against the floor with an empty cache."""
    (tmp_path / "floor.py").write_text(FLOOR)
    expected = fc.fit_cosmology(fc.datasets.desi_dr2(), model="jbp", seed=1).chi2_min
    ours, floor = [], []
    for attempt in range(3):
        began = time.perf_counter()
        printed = subprocess.check_output([sys.executable, "-c", FIRST_CALL], cwd=tmp_path)
        ours.append(time.perf_counter() - began)
        floor.append(run(["-c", "import floor"], tmp_path, f"cache{attempt}")[0])
        assert abs(float(printed) - expected) < 1e-3
    note = f"{min(ours):.2f} s, against {min(floor):.2f} s"
    bench.figure("a user's model, first fit, in cold floors", min(ours) / min(floor), "×", at_most=3, note=note)
