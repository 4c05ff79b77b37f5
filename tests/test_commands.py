import json
import re

import numpy as np
import pytest

import fastcosmo as fc
from fastcosmo.cli import output
from fastcosmo.cli.main import main
from fastcosmo.cli.report import Report

ESTIMATE = {"mean", "std", "median", "lower", "upper"}
# From a slow, plain NumPy implementation of the papers, with their own choices.
REFERENCE = {
    "H0, posterior": (73.88, 0.15),
    "H0, profile": (73.348, 0.01),
    "H0, profile, Ωm in [−5, 100]": (63.46, 0.1),
    "Ωm from Pantheon": (0.2990, 0.0005),
    "Ωm from Pantheon+": (0.3316, 0.0005),
    "Quasars within the supernovae's range": (2066, 0),
    "γ": (0.6478, 0.002),
    "β": (-9.515, 0.03),
    "δ": (0.2342, 0.001),
    "γ, β, δ on all the quasars": (0.6648, 0.002),
    "γ, β, δ on Pantheon+": (0.6469, 0.002),
    "Ωm, all the quasars, with the calibration's error": (0.336, 0.004),
    "Ωm, z ≤ 2.26, with the calibration's error": (0.327, 0.004),
    "Ωm, all the quasars, calibration held at its mean": (0.415, 0.01),
    "Ωm, z ≤ 2.26, calibration held at its mean": (0.343, 0.01),
    "Ωm, all the quasars, σ_γ and σ_β as independent noise": (0.391, 0.01),
    "Ωm, z ≤ 2.26, σ_γ and σ_β as independent noise": (0.313, 0.01),
    "Drift of β with log10(1+z)": (0.53, 0.04),
    "LINMIX slope, intercept, scatter": (0.667, 0.002),
}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(each) for each in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return status, out, [line for line in err.splitlines() if "compiling kernels" not in line]

    return run


@pytest.fixture
def own_files(tmp_path, mock_quasars, mock_expansion):
    names = ("z", "log_fuv", "log_fuv_err", "log_fx", "log_fx_err")
    table = np.column_stack([getattr(mock_quasars, name)[:400] for name in names])
    np.savetxt(tmp_path / "simulated.csv", table, delimiter=",", header=",".join(names), comments="")
    mock_expansion.save(tmp_path / "simulated.fcz")
    return "simulated.csv", "--expansion", "simulated.fcz"


def test_demo_needs_no_data_and_labels_what_is_simulated(run, tmp_path, monkeypatch):
    monkeypatch.setenv("FASTCOSMO_DATA", str(tmp_path / "nothing"))
    monkeypatch.setattr(fc.datasets.store, "fetch", None)
    drawn = {}

    def draw_only(folder, name, numbers, report, progress):
        drawn.update(numbers=json.loads(numbers), figures=report.figures)

    monkeypatch.setattr(output, "save", draw_only)
    status, out, _ = run("demo")
    assert status == 0 and "simulated quasars" in out and "fastcosmo reproduce" in out
    for name, truth in drawn["numbers"]["truth"].items():
        estimate = drawn["numbers"]["parameters"][name]
        assert abs(estimate["mean"] - truth) < 3.5 * estimate["std"]
    simulated = {name: draw for name, draw in drawn["figures"].items() if "quasars" in name}
    assert len(simulated) == 7
    assert all(
        name.startswith("simulated_") and "simulated" in draw().get_suptitle() for name, draw in simulated.items()
    )


def test_reproduce_writes_both_papers(run, tmp_path, data_folder):
    status, out, _ = run("reproduce", "--out", "results", "--json")
    folder, numbers = tmp_path / "results", json.loads(out)
    assert (
        status == 0
        and numbers == json.loads((folder / "reproduce.json").read_text())
        and numbers["format_version"] == 1
    )
    for suffix in "png", "pdf":
        assert len({each.name[:12] for each in folder.glob(f"*_fig*.{suffix}")}) == 11
    assert numbers["parameters"]["H0"]["mean"] == pytest.approx(73.88, abs=0.15)
    assert numbers["parameters"]["gamma"]["mean"] == pytest.approx(0.6478, abs=0.002)
    table = (folder / "comparison.md").read_text(encoding="utf-8")
    rows = [row for paper in numbers["comparison"].values() for row in paper]
    assert all(f"| {row['published']} | {row['ours']} |" in table for row in rows)
    ours = {row["quantity"]: float(re.search(r"-?[\d.]+", row["ours"])[0]) for row in rows}
    for quantity, (value, tolerance) in REFERENCE.items():
        assert ours[quantity] == pytest.approx(value, abs=tolerance), quantity
    assert all(row["reason"] for row in rows if row["published"] not in ("none", row["ours"]))
    assert fc.load(folder / "calibration.fcz")["gamma"].mean == numbers["parameters"]["gamma"]["mean"]


def test_calibrate_gives_the_librarys_numbers_and_the_drift_test(run, own_files, mock_quasars, mock_expansion):
    status, out, err = run("calibrate", *own_files, "--json", "--seed", 5)
    numbers, expected = json.loads(out), fc.calibrate(mock_quasars[:400], mock_expansion, seed=5)
    assert (status, err) == (0, []) and numbers["simulated"] and not numbers["drift"]["found"]
    assert (
        numbers["parameters"]["beta"] == vars(expected["beta"]) and set(numbers["parameters"]["Omega_m0"]) == ESTIMATE
    )
    assert "Trend test (simulated): the residuals show no trend" in run("calibrate", *own_files)[1]


def test_calibrate_reaches_every_analysis(run, own_files, data_folder):
    options = ["--with-supernovae", "--reconstruct", "--bins", "--correlation", "--linmix", "--joint", "--json"]
    numbers = json.loads(run("calibrate", own_files[0], *options)[1])
    assert {
        "cosmology_both",
        "expansion_from_quasars",
        "redshift_bins",
        "residual_correlation",
        "linmix",
        "joint",
    } < set(numbers)
    options = ["--evolve", "gamma", "--quadratic", "--scatter", "student", "--model", "wCDM", "--json"]
    numbers = json.loads(run("calibrate", *own_files, *options)[1])
    assert {"gamma_z", "curvature", "nu", "w0"} < set(numbers["parameters"]) and "beta_z" in numbers["drift"][
        "parameters"
    ]
    assert "not proof of a drift" in run("calibrate")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["calibrate", "absent.csv"], "absent.csv"),
        (["calibrate", "simulated.csv", "--expansion", "simulated.csv"], "not a fastcosmo result"),
        (["calibrate", "--method", "guess"], "guess"),
        (["masers", "--seed", "-3"], "seed = -3"),
        (["masers", "--threads", "0"], "threads = 0"),
        (["masers", "--out", "simulated.csv"], "cannot use simulated.csv"),
        ([], "COMMAND"),
    ],
)
def test_a_mistake_is_one_line(run, own_files, arguments, message):
    status, out, err = run(*arguments)
    assert status != 0 and out == "" and len(err) == 1 and message in err[0]


def test_out_replaces_only_what_it_wrote(tmp_path):
    def save(text):
        output.save(tmp_path, "run", "{}", Report(texts={"a.md": text, "b.md": text}), False)

    (tmp_path / "b.md").write_text("mine")
    with pytest.raises(fc.InputError, match=r"b\.md was not written by fastcosmo"):
        save("first")
    assert [each.name for each in tmp_path.iterdir()] == ["b.md"] and (tmp_path / "b.md").read_text() == "mine"
    (tmp_path / "b.md").rename(tmp_path / "notes.md")
    save("first")
    save("second")
    assert (tmp_path / "a.md").read_text() == "second" and (tmp_path / "notes.md").read_text() == "mine"
    (tmp_path / "b.md").write_text("second, with my remarks")
    with pytest.raises(fc.InputError, match="was edited"):
        save("third")
    assert (tmp_path / "a.md").read_text() == "second"


def test_a_command_says_when_it_compiles(run, monkeypatch):
    import numba

    def compile_twice(args):
        return Report([str(numba.njit(lambda: 1)() + numba.njit(lambda: 2)())])

    monkeypatch.setattr("fastcosmo.cli.data.run", compile_twice)
    said = []
    monkeypatch.setattr("fastcosmo.cli.main._say", said.append)
    assert run("data")[:2] == (0, "3\n") and len(said) == 1 and "compiling" in said[0]
