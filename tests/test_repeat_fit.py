"""Mocks of a cosmological fit. Run as a script, it is the run that is killed."""

import os
import signal
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas
import pytest
from pandas.testing import assert_frame_equal

import fastcosmo as fc
from fastcosmo.studies import repeat_fit

BAO, CMB = fc.datasets.desi_dr2(), fc.datasets.cmb()
SUPERNOVAE = fc.simulate.supernovae(100, seed=1)


def own_model(power=3):
    return fc.Model("thawing", w=lambda z, w0: -1 + (1 + w0) / (1 + z) ** power, lcdm={"w0": -1})


def run(**options):
    return fc.repeat_fit(SUPERNOVAE, BAO, **{"model": "wcdm", "truth": {"w0": -0.8}, "repeats": 30} | options)


def test_a_precise_fit_is_unbiased_and_covers():
    data = BAO, CMB, fc.datasets.megamasers(), SUPERNOVAE
    table = fc.repeat_fit(*data, truth={"Omega_m0": 0.31}, priors={"H0": (68, 0.1)}, repeats=80, seed=1)
    summary = table.summary()
    assert table.valid and summary["failed"] == 0 and summary["simulated"] and table.truth["Omega_m0"] == 0.31
    for name, entry in summary["parameters"].items():
        assert abs(entry["bias"]) < 3.5 * entry["bias_error"]
        assert entry["spread"] == pytest.approx(entry["mean_error"], rel=0.25)
        assert table.coverage(name) == pytest.approx(0.683, abs=0.16)
    assert not any("not independent" in note for note in table.notes) and "Bias" in table.to_latex()


def test_mocks_of_another_model_give_the_bias_of_noiseless_data():
    universe = fc.Cosmology(70, 0.3, w0=-0.7, wa=-0.3)
    exact = fc.BAO(BAO.z, BAO.quantity, BAO.lengths().of(universe, BAO.z) / 145, BAO.covariance / 100, simulated=True)
    expected = fc.fit_cosmology(exact, seed=1)["Omega_m0"]
    stated = {"Omega_m0": 0.3, "w0": -0.7, "wa": -0.3}
    tables = [fc.repeat_fit(exact, truth=truth, repeats=10, seed=1) for truth in (universe, stated)]
    assert tables[0]["Omega_m0"] == pytest.approx(tables[1]["Omega_m0"], abs=1e-6)
    assert tables[0]["Omega_m0"].mean() == pytest.approx(expected.mean, abs=expected.std)
    assert tables[0]["Omega_m0_err"].mean() == pytest.approx(expected.std, rel=0.05)
    assert tables[0].truth == pytest.approx({"Omega_m0": 0.3, "h_rd": 101.5}, rel=1e-5)
    assert tables[0].coverage("Omega_m0", 0.95) == 0


def test_the_truth_is_known_for_the_parameters_that_the_true_model_has_or_implies():
    best = fc.fit_cosmology(SUPERNOVAE, BAO, effective_size=50, seed=1).best
    nested = run(truth=None, truth_model="lcdm", curved=True, repeats=1)
    assert nested.truth == pytest.approx(best | {"w0": -1, "Omega_k0": 0}, rel=1e-4)
    assert run(truth=fc.Cosmology(70, 0.25), curved=True, repeats=1).truth["Omega_k0"] == 0
    other = run(truth=fc.named_model("dgp").cosmology(Omega_m0=0.25), repeats=1)
    assert other.truth["Omega_m0"] == 0.25 and "w0" not in other.truth and other.to_latex()
    with pytest.raises(fc.InputError, match="has no w0, so it has no coverage"):
        other.coverage("w0")


def test_candles_narrow_a_forecast_as_they_do_a_fit():
    data = SUPERNOVAE[:30], fc.simulate.hii_galaxies(1000, seed=1)
    table = fc.repeat_fit(*data, trend=False, repeats=10, seed=1)
    fit = fc.fit_cosmology(*data, trend=False, effective_size=500, seed=1)
    assert np.median(table["Omega_m0_err"]) == pytest.approx(fit["Omega_m0"].std, rel=0.2)
    assert "as Gaussian" in table.notes[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": {"w_0": -0.8}}, "a name in truth"),
        ({"truth": -0.8}, "truth takes values"),
        ({"truth": fc.Cosmology(70, [0.2, 0.3])}, "one cosmology"),
        ({"truth": fc.Cosmology(70, 0.3, Omega_r0=0.01)}, "standard photons"),
        ({"truth": fc.Cosmology(70, 0.3), "truth_model": "lcdm"}, "leave out truth_model"),
        ({"truth": {"Omega_m0": 0.01, "Omega_k0": -0.9, "w0": -1}}, "no possible universe"),
        ({"repeats": 0}, "repeats = 0"),
    ],
)
def test_bad_input_leaves_no_folder(options, message, tmp_path):
    with pytest.raises(fc.InputError, match=message):
        run(out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGKILL")
def test_a_killed_run_resumes_to_the_same_table(tmp_path):
    assert subprocess.run([sys.executable, __file__, tmp_path]).returncode == -signal.SIGKILL
    assert 0 < len(pandas.read_parquet(tmp_path)) < 30
    assert_frame_equal(run(out=tmp_path).to_pandas(), run(seed=7).to_pandas(), check_exact=True)
    with pytest.raises(fc.InputError, match="holds a run with truth"):
        run(out=tmp_path, truth={"w0": -0.9})


def test_a_folder_is_refused_to_a_function_whose_text_is_the_same_and_whose_values_are_not(tmp_path):
    run(model=own_model(), repeats=2, out=tmp_path)
    with pytest.raises(fc.InputError, match="function gave other values"):
        run(model=own_model(power=2), repeats=2, out=tmp_path)


if __name__ == "__main__":
    row = repeat_fit._Job.row

    def dying(job, k):
        if k >= 29 or any(name.startswith("part-") for name in os.listdir(sys.argv[1])):
            os.kill(os.getpid(), signal.SIGKILL)
        return row(job, k)

    with mock.patch.object(repeat_fit._Job, "row", dying), mock.patch("time.monotonic", iter(range(10**6)).__next__):
        fc.set_threads(1)
        run(out=sys.argv[1], seed=7)
