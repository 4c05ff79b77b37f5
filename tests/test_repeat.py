import json
import pickle
import threading

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from repeat_inputs import command, inputs, resample, run, sometimes_fails

import fastcosmo as fc
from fastcosmo.cli.main import main
from fastcosmo.plots.repeats import repeats as plot
from fastcosmo.studies.repeat.rows import compute


def test_rows_depend_on_the_seed_and_k_alone(set_threads):
    set_threads(1)
    long = run(repeats=30).to_pandas()
    set_threads(3)
    assert_frame_equal(run(repeats=17).to_pandas(), long[:17], check_exact=True)
    assert long["gamma"].nunique() == 30
    assert not set(run(repeats=5, seed=6)["gamma"]) & set(long["gamma"])
    fresh = run(repeats=2, seed=None)
    assert_array_equal(run(repeats=2, seed=fresh.provenance.seed)["gamma"], fresh["gamma"])


def test_a_scan_over_cuts_matches_calibrate():
    quasars, supernovae = inputs()
    expansion, cuts = fc.reconstruct(supernovae, draws=100, seed=1), [0.2, 0.6, 1.0]
    table = fc.repeat_calibration(quasars, expansion, lambda q, k, rng: q[q.z > cuts[k]], 3, seed=1)
    for k, cut in enumerate(cuts):
        fit = fc.calibrate(quasars[quasars.z > cut], expansion, seed=1)
        assert table["gamma"][k] == pytest.approx(fit["gamma"].mean, abs=0.02 * fit["gamma"].std)
        assert table["cov_gamma_beta"][k] == pytest.approx(fit.covariance[0, 1], rel=0.02)


def test_a_failure_is_a_row():
    table = run(sometimes_fails, 10)
    assert table["repeat"].tolist() == list(range(10))
    assert np.flatnonzero(table["status"] == "failed").tolist() == [3, 8]
    assert_array_equal(np.isnan(table["gamma"]), table["status"] != "ok")
    assert table["reason"][3] == r"RuntimeError: =1+1 \x1b[31m $x^$ \udc80"
    assert table.summary()["reasons"] == {table["reason"][3]: 2}
    assert table.summary()["parameters"]["gamma"]["mean"] == pytest.approx(np.nanmean(table["gamma"]))
    assert "2 failed with RuntimeError" in repr(table)


def test_every_repeat_may_fail():
    table = run(lambda quasars, k, rng: 1 / 0, 3)
    assert table.summary()["parameters"] == {}
    assert "3 failed with ZeroDivisionError" in repr(table)
    assert (table.valid, table.notes) == (False, ["no repeat succeeded"])
    with pytest.raises(fc.InputError, match="nothing to plot"):
        plot(table)


def test_a_silent_nan_is_a_failure():
    class Job:
        columns = ("a", "b")

        def row(self, k):
            return np.array([k, np.inf if k else 0])

    rows = compute(Job(), range(2))
    assert rows.reasons == ("", "FloatingPointError: b is not finite")
    assert_array_equal(rows.values, [[0, np.nan], [0, np.nan]])


def test_repeats_share_the_threads(set_threads):
    set_threads(2)
    meeting = threading.Barrier(2, timeout=30)

    def meet(quasars, k, rng):
        meeting.wait()
        return resample(quasars, rng)

    assert run(meet, 2).summary()["failed"] == 0


def test_jackknife_error():
    table = run("jackknife", None)
    gamma, n = table["gamma"], len(inputs()[0])
    entry = table.summary()["parameters"]["gamma"]
    assert len(table) == n
    assert entry["std"] == pytest.approx(np.sqrt((n - 1) / n * np.sum((gamma - gamma.mean()) ** 2)))
    assert entry["std"] == pytest.approx(entry["mean_error"], rel=0.3)
    assert entry["upper"] - entry["lower"] == pytest.approx(2 * entry["std"])
    assert table.summary()["covariance"][0][0] == pytest.approx(entry["std"] ** 2)
    assert f"only 9 of the {n}" in repr(run("jackknife", 9))
    with pytest.raises(fc.InputError, match="more than the jackknife's 150"):
        run("jackknife", 151)


def test_summary_and_plot_of_mocks():
    table = run("mocks", 20, omega_m=True)
    summary = json.loads(json.dumps(table.summary(), allow_nan=False))
    assert summary["simulated"]
    assert list(summary["parameters"]) == ["gamma", "beta", "delta", "Omega_m0"]
    for name, entry in summary["parameters"].items():
        values, rank = table[name], table[f"{name}_rank"]
        assert entry["bias"] == pytest.approx(values.mean() - table.truth[name])
        assert entry["bias_error"] == pytest.approx(values.std(ddof=1) / np.sqrt(20))
        assert_allclose([entry["lower"], entry["median"], entry["upper"]], np.quantile(values, [0.1587, 0.5, 0.8413]))
        assert entry["coverage"][1]["share"] == np.mean((rank >= 0.025) & (rank <= 0.975))
    figure = plot(table)
    assert len(figure.axes) == 8
    assert "simulated" in figure.get_suptitle()
    assert "simulated" in repr(table)


def test_a_summary_over_many_files_is_that_of_the_whole_table(tmp_path):
    for repeats in 4, 9, 20:
        table = run(sometimes_fails, repeats, out=tmp_path)
    frame, summary = pandas.read_parquet(tmp_path).dropna(), table.summary()
    assert_allclose(summary["covariance"], frame[list(table.parameters)].cov(), rtol=1e-10)
    for name, entry in summary["parameters"].items():
        quantiles = frame[name].quantile([0.1587, 0.5, 0.8413])
        assert_allclose([entry["lower"], entry["median"], entry["upper"]], quantiles, rtol=1e-13)
        assert entry["mean_error"] == pytest.approx(frame[f"{name}_err"].mean())


def test_saves_and_pickles_whole(tmp_path):
    table = run(sometimes_fails, 10, out=tmp_path / "run")
    frame, pickled = table.to_pandas(), pickle.dumps(table)
    table.save(tmp_path / "saved")
    (tmp_path / "run").rename(tmp_path / "moved")
    for copy in (pickle.loads(pickled), fc.load(tmp_path / "saved")):
        assert_frame_equal(copy.to_pandas(), frame, check_exact=True)
        assert copy.plan == table.plan
    with pytest.raises(fc.InputError, match="lacks repeat 0"):
        table["gamma"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repeats": 0}, "repeats = 0"),
        ({"repeats": 2.5}, "not an integer"),
        ({"scheme": "shuffle"}, "'shuffle' is not one of"),
        ({"seed": -1}, "seed = -1"),
        ({"draws": 3}, "draws = 3 is too few"),
        ({"evolv": ["beta"]}, "no keyword 'evolv'; did you mean 'evolve'"),
        ({"trend": "no"}, "trend = 'no' is not True or False"),
        ({"groups": "survey"}, "survey"),
        ({"client": "a scheduler"}, "not a Dask client"),
    ],
)
def test_bad_arguments_leave_no_folder(tmp_path, options, message):
    with pytest.raises(fc.InputError, match=message):
        run(out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_bad_questions():
    table = run(repeats=2)
    with pytest.raises(fc.InputError, match="'gama' is not one of"):
        table["gama"]
    with pytest.raises(fc.InputError, match="needs a known truth"):
        table.coverage("gamma")


def test_command_resumes_with_the_stored_seed(tmp_path, capsys):
    folder = tmp_path / "run"
    assert main(command(tmp_path, "--repeats", 6, "--out", folder)) == 0
    assert "6 by bootstrap, 0 failed" in capsys.readouterr().out
    assert main(command(tmp_path, "--repeats", 9, "--out", folder, "--json")) == 0
    numbers, frame = json.loads(capsys.readouterr().out), pandas.read_parquet(folder)
    assert frame["repeat"].tolist() == list(range(9))
    assert numbers["parameters"]["gamma"]["std"] == pytest.approx(frame["gamma"].std())
    assert numbers["seed"] == json.loads((folder / "_summary-6.json").read_text())["seed"]
    assert (folder / "_repeats-9.pdf").read_bytes().startswith(b"%PDF")
    assert main(command(tmp_path, "--scheme", "jackknife", "--out", folder)) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "scheme = 'bootstrap', not 'jackknife'" in line


def test_silent_unless_asked(capfd):
    run(repeats=2)
    assert capfd.readouterr() == ("", "")
    run(repeats=2, progress=True)
    assert "repeats" in capfd.readouterr().err
