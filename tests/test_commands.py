import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from astropy.table import Table
from figure_checks import clipped_labels
from matplotlib.figure import Figure

import fastcosmo as fc
from fastcosmo.catalogs import KINDS
from fastcosmo.cli import output
from fastcosmo.cli.main import main
from fastcosmo.cli.report import Report
from fastcosmo.datasets.named import PUBLISHED

ESTIMATE = {"mean", "std", "median", "lower", "upper"}
# From a slow, plain NumPy implementation of the papers, with their own choices, and of our defaults.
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
    "Trend of β with log10(1+z)": (0.53, 0.04),
    "γ, β, δ with our defaults": (0.6485, 0.002),
    "Ωm, all the quasars, with our defaults": (0.297, 0.004),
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
def drawn(monkeypatch):
    """The figures that a command saves, by name. They are drawn once, checked for clipped labels, and saved empty."""
    figures, save = {}, output.save

    def checking(folder, name, numbers, report, progress):
        figures.update({stem: draw() for stem, draw in report.figures.items()})
        report.figures = {stem: lambda: Figure((0.1, 0.1)) for stem in figures}
        return save(folder, name, numbers, report, progress)

    monkeypatch.setattr(output, "save", checking)
    yield figures
    assert figures and {stem: clipped for stem, each in figures.items() if (clipped := clipped_labels(each))} == {}


def write_table(path, **columns):
    Table(columns).write(path)


@pytest.fixture
def own_files(tmp_path, mock_quasars, mock_expansion):
    names = ("z", "log_fuv", "log_fuv_err", "log_fx", "log_fx_err")
    columns = {name: getattr(mock_quasars, name)[:400] for name in names}
    write_table(tmp_path / "simulated.csv", **columns, survey=["deep", "wide"] * 200, colour=np.sin(np.arange(400)))
    mock_expansion.save(tmp_path / "simulated.fcz")
    return "simulated.csv", "--expansion", "simulated.fcz"


@pytest.fixture
def own_probes(tmp_path):
    """DESI and the chronometers as a user's files, the second under a header that we cannot guess."""
    bao, clocks = fc.datasets.desi_dr2(), fc.datasets.chronometers()
    write_table(tmp_path / "bao.csv", z=bao.z, value=bao.value, quantity=bao.quantity)
    write_table(tmp_path / "clocks.csv", z=clocks.z, mine=clocks.H)
    np.savetxt(tmp_path / "bao.cov", bao.covariance)
    np.savetxt(tmp_path / "clocks.cov", clocks.covariance)
    options = "--covariance bao:bao.cov --covariance clocks.csv:clocks.cov --column chronometers:H=mine"
    return ["bao:bao.csv", "chronometers:clocks.csv", *options.split(), "--covariance-holds", "chronometers:total"]


def legends(figure):
    keys = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
    return " ".join(" ".join(text.get_text() for key in keys for text in key.get_texts()).split())


def paths(numbers):
    """Every key of nested JSON, with those above it."""
    if not isinstance(numbers, dict):
        return set()
    return {(key, *rest) for key, value in numbers.items() for rest in {(), *paths(value)}}


def test_demo_needs_no_data_and_labels_what_is_simulated(run, drawn, tmp_path, monkeypatch):
    monkeypatch.setenv("FASTCOSMO_DATA", str(tmp_path / "nothing"))
    monkeypatch.setattr(fc.datasets.store, "_download", None)
    status, out, _ = run("demo")
    numbers = json.loads((tmp_path / "fastcosmo-demo/demo.json").read_text())
    assert numbers["desi_and_cmb"]["comparison"]["delta_chi2"] == pytest.approx(6.60, abs=0.05)
    assert status == 0 and "simulated quasars" in out and "fastcosmo reproduce" in out and "NOT VALID" not in out
    assert set(numbers["truth"]) == {"gamma", "beta", "delta", "Omega_m0", "beta_z"}
    for name, truth in numbers["truth"].items():
        estimate = numbers["parameters"][name]
        assert abs(estimate["mean"] - truth) < 3.5 * estimate["std"]
    real = numbers["desi_and_masers"]
    assert not real["simulated"] and real["fit"]["best"]["r_d"] == pytest.approx(138.94, abs=0.2)
    simulated = {name: figure for name, figure in drawn.items() if "quasars" in name}
    assert len(simulated) == 7
    assert all(name.startswith("simulated_") and "simulated" in each.get_suptitle() for name, each in simulated.items())


def test_reproduce_writes_both_papers(run, drawn, tmp_path, data_folder):
    status, out, _ = run("reproduce", "--out", "results", "--json")
    folder, numbers = tmp_path / "results", json.loads(out)
    assert (
        status == 0
        and numbers == json.loads((folder / "reproduce.json").read_text())
        and numbers["format_version"] == 3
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
    settings = (
        fc.load(folder / "calibration.fcz").provenance.settings | fc.load(folder / "expansion.fcz").options.settings
    )
    assert (settings["errors"], settings["w0_spread"], settings["wa_spread"]) == ("propagated", 0, 0)
    assert "supernovae alone" in legends(drawn["quasars_fig4_omega_m"])
    assert "1,048 supernovae" in legends(drawn["quasars_fig2_hubble_diagram"])


def test_calibrate_gives_the_librarys_numbers_and_the_drift_test(run, own_files, mock_quasars, mock_expansion):
    status, out, err = run("calibrate", *own_files, "--json", "--seed", 5)
    numbers, expected = json.loads(out), fc.calibrate(mock_quasars[:400], mock_expansion, seed=5)
    assert (status, err) == (0, []) and numbers["simulated"] and not numbers["drift"]["found"]
    assert (
        numbers["parameters"]["beta"] == vars(expected["beta"]) and set(numbers["parameters"]["Omega_m0"]) == ESTIMATE
    )
    assert "Trend test (simulated): the residuals show no trend" in run("calibrate", *own_files)[1]


def test_calibrate_on_the_real_quasars_keeps_its_first_json_keys_and_claims_no_drift(run, data_folder):
    stored = json.loads((Path(__file__).parent / "formats/commands-1/calibrate.json").read_text())
    options = ["--with-calibrators", "--reconstruct", "--bins", "--correlation", "--linmix", "--joint", "--json"]
    status, out, _ = run("calibrate", *options)
    numbers = json.loads(out)
    assert status == 0 and numbers["format_version"] == 2
    assert all("note" in path for path in paths(stored) - paths(numbers))
    assert any("not independent" in note for note in numbers["cosmology"]["notes"])
    assert numbers["parameters"]["gamma"] == numbers["calibration"]["parameters"]["gamma"]
    assert numbers["parameters"]["Omega_m0"]["mean"] == pytest.approx(0.297, abs=0.004)
    assert numbers["drift"]["found"] and "not proof of a drift" in numbers["drift"]["verdict"]
    assert "fastcosmo audit" in numbers["drift"]["verdict"]
    numbers = json.loads(run("calibrate", "--no-trend", "--json")[1])
    assert numbers["parameters"]["Omega_m0"]["mean"] == pytest.approx(0.336, abs=0.004)
    assert numbers["drift"]["Omega_m0"]["mean"] == pytest.approx(0.297, abs=0.004)


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        (
            "--evolve gamma --evolve delta --quadratic --scatter student --errors propagated",
            {"evolve": ["gamma", "delta"], "quadratic": True, "scatter": "student", "errors": "propagated"},
        ),
        ("--covariates colour --groups survey --model wCDM", {"covariates": ["colour"], "groups": "survey"}),
        ("--flux-limit -34 --limit-width 0.1", {"flux_limit": -34, "limit_width": 0.1}),
        ("--covariate-scatter", {"covariate_scatter": True}),
    ],
)
def test_calibrate_takes_the_relations_options(run, own_files, mock_expansion, options, keywords):
    status, out, _ = run("calibrate", *own_files, *options.split(), "--json")
    expected = fc.calibrate(fc.Quasars.read(own_files[0]), mock_expansion, **keywords, seed=1)
    found = json.loads(out)["parameters"]
    assert status == 0 and all(found[name] == vars(expected[name]) for name in expected.names)
    assert set(found) - set(expected.names) == {"Omega_m0", *["w0"] * ("wCDM" in options)}


def test_bursts_on_bao_speak_of_no_other_data_and_write_their_tables(run, drawn, own_probes, tmp_path):
    further = ["--with-calibrators", "--reconstruct", "--bins", "--correlation", "--linmix", "--joint"]
    status, out, err = run("calibrate", "a118", "--on", *own_probes, *further, "--out", "out")
    folder, expansion = tmp_path / "out", fc.reconstruct(fc.datasets.desi_dr2(), fc.datasets.chronometers(), seed=1)
    expected = fc.calibrate(fc.datasets.a118(), expansion, seed=1)
    assert status == 0 and fc.load(folder / "calibration.fcz").mean == pytest.approx(expected.mean, rel=1e-6)
    words = [out, *err, *(each.name for each in folder.iterdir()), *map(legends, drawn.values())]
    words += [each.read_text() for pattern in ("*.json", "*.tex") for each in folder.glob(pattern)]
    assert re.findall(r".{,20}(?:supernova|quasar).{,20}", "\n".join(words).lower()) == []
    table, diagram = Table.read(folder / "hubble_diagram.ecsv"), fc.load(folder / "hubble_diagram.fcz")
    assert np.array(table["distance_modulus"]) == pytest.approx(diagram.distance_modulus()[0])
    assert (folder / "cosmology_table.tex").read_text(encoding="utf-8") == fc.load(folder / "cosmology.fcz").to_latex()


@pytest.mark.parametrize("options", ["--model logpoly", "--fix Omega_m0=0.3"])
def test_calibrate_draws_a_cosmology_that_fits_no_omega_m(run, drawn, tmp_path, options):
    status, _, err = run("calibrate", "a118", "--on", "desi", *options.split(), "--out", "out")
    written = {each.stem.removeprefix("bursts_") for each in tmp_path.glob("out/*.png")}
    assert status == 0, err
    assert {"fig5_luminosities", "cosmology"} <= written and "fig4_omega_m" not in written


def test_a_table_of_y_and_x_takes_its_powers(run, own_files, tmp_path, mock_quasars):
    some = mock_quasars[:400]
    write_table(
        tmp_path / "plain.csv", z=some.z, y=some.log_fx, y_err=some.log_fx_err, x=some.log_fuv, x_err=some.log_fuv_err
    )
    powers = ["--kind", "candles", "--y-power", 2, "--x-power", 2]
    plain, known = (
        run("calibrate", *each, "--json")[1] for each in (["plain.csv", *own_files[1:], *powers], own_files)
    )
    assert json.loads(plain)["parameters"] == json.loads(known)["parameters"]


def test_the_calibration_is_printed_and_saved_though_a_later_step_fails(run, drawn, own_files, tmp_path):
    status, out, err = run("calibrate", *own_files, "--prior", "w0=-1,0.1", "--correlation", "--out", "out")
    numbers = json.loads((tmp_path / "out/calibrate.json").read_text())
    assert status == 1 and "gamma = 0.6" in out and "Residuals correlated" in out and "Trend test" in out
    assert "error: the cosmological fit failed" in err[-1] and "'w0'" in err[-1]
    assert list(numbers["failures"]) == ["the cosmological fit"] and (tmp_path / "out/calibration.fcz").exists()


def test_the_masers_h0_is_printed_and_saved_though_later_steps_fail(run, tmp_path, monkeypatch):
    monkeypatch.setattr(Report, "draw", lambda *_: None)
    (tmp_path / "one.csv").write_text("distance,distance_err,velocity,velocity_err\n100,8,7000,2\n")
    status, out, err = run("masers", "one.csv", "--mocks", 5, "--leave-one-out", "--out", "out")
    numbers = json.loads((tmp_path / "out/masers.json").read_text())
    assert status == 1 and "Profile: H0 = " in out and "Tension with" in out
    assert "--leave-one-out failed: leaving one out needs at least 2 galaxies" in err[-1]
    assert list(numbers["failures"]) == ["--feldman-cousins", "--leave-one-out"]
    assert fc.load(tmp_path / "out/masers_profile.fcz").best == numbers["profile"]["parameters"]["H0"]["best"]


def test_the_help_of_grid_names_the_librarys_default_models(run):
    models = inspect.signature(fc.fit_grid).parameters["models"].default
    assert f"({' '.join(models)})" in " ".join(run("grid", "--help")[1].split())


def test_a_fault_of_ours_keeps_its_traceback_and_loses_nothing(run, own_files, monkeypatch, capsys):
    monkeypatch.setattr(fc, "redshift_bins", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run("calibrate", *own_files, "--bins")
    assert "Calibration (simulated)" in capsys.readouterr().out


def test_fit_gives_the_librarys_numbers_for_names_and_files(run, own_probes):
    data = fc.datasets.desi_dr2(), fc.datasets.chronometers(), fc.datasets.megamasers("2m++"), fc.datasets.a118()
    model = {"curved": True, "priors": {"Omega_m0": (0.315, 0.007)}, "bounds": {"Omega_k0": (-0.5, 0.5)}}
    expected = fc.fit_cosmology(*data, **model, trend=False, errors="propagated", seed=1)
    options = "--curved --prior Omega_m0=0.315,0.007 --bounds Omega_k0=-0.5,0.5 --no-trend --errors propagated --json"
    for probes in ["DESI", "chronometers"], own_probes:
        status, out, _ = run("fit", "masers:2M++", "a118", *probes, *options.split())
        numbers = json.loads(out)
        assert status == 0 and numbers["valid"] and numbers["fit"]["best"] == pytest.approx(expected.best, abs=1e-4)


def test_fit_compares_and_profiles(run, drawn, tmp_path):
    status, out, _ = run("fit", "desi", "--mocks", 200, "--profile", "Omega_m0", "--bounds", "wa=-5,4", "--out", "out")
    numbers = json.loads((tmp_path / "out/fit.json").read_text())
    assert status == 0 and "200 mocks" in out and "the prior's edge" in out
    assert numbers["comparison"]["delta_chi2"] == pytest.approx(10.27 - 5.62, abs=0.03)
    assert numbers["null_fit"]["best"]["Omega_m0"] == pytest.approx(0.2975, abs=0.001)
    assert set(drawn) == {
        f"fit_{name}" for name in ("corner", "data", "history", "dark_energy", "profile", "comparison")
    }
    assert "w_a" in (tmp_path / "out/comparison_table.tex").read_text(encoding="utf-8")


def test_fit_takes_a_saved_diagram_and_says_when_it_is_not_valid(run, tmp_path, mock_calibration, mock_quasars):
    mock_calibration.hubble_diagram(mock_quasars).save(tmp_path / "diagram.fcz")
    assert "(simulated)" in run("fit", "diagram.fcz")[1]
    clocks = fc.datasets.chronometers()
    write_table(tmp_path / "tight.csv", z=clocks.z, H=clocks.H, H_err=np.ones(len(clocks)))
    assert "NOT VALID" in run("fit", "tight.csv", "--kind", "chronometers")[1]


def test_audit_gives_the_librarys_table_and_its_figure(run, drawn, tmp_path):
    status, out, _ = run("audit", "a118", "--on", "desi", "--extrapolate", "--mocks", 100, "--out", "out")
    expansion = fc.reconstruct(fc.datasets.desi_dr2(), seed=1)
    expected = fc.audit(fc.datasets.a118(), expansion, mocks=100, extrapolate=True, seed=1)
    assert status == 0 and repr(expected) in out and list(drawn) == ["audit"]
    assert json.loads((tmp_path / "out/audit.json").read_text())["survivors"] == expected.survivors
    assert (tmp_path / "out/audit_table.tex").read_text(encoding="utf-8") == expected.to_latex()


def test_repeat_takes_any_candle_and_probes_and_clips_no_label(run, tmp_path):
    options = "--on desi chronometers --errors propagated --scheme mocks --omega-m --repeats 12 --seed 1 --out out"
    status, out, _ = run("repeat", "a118", *options.split())
    table = fc.Repeats.read(tmp_path / "out")
    assert status == 0 and "quasar" not in out and table.provenance.settings["errors"] == "propagated"
    assert clipped_labels(fc.plots.repeats(table)) == []


def test_masers_clips_no_label(run, drawn):
    assert run("masers", "--mocks", 40, "--leave-one-out", "--out", "out")[0] == 0 and len(drawn) == 5


def test_data_names_every_set_and_every_file_belongs_to_one(run, tmp_path, monkeypatch):
    monkeypatch.setenv("FASTCOSMO_DATA", str(tmp_path / "nothing"))
    sets = json.loads(run("data", "--list", "--json")[1])["sets"]
    assert (sets["desi"]["status"], sets["union3"]["status"]) == ("ships", "missing")
    assert {file for each in sets.values() for file in each["files"]} == set(fc.datasets.store.SOURCES)


def test_each_published_name_loads_its_kind(data_folder):
    kinds = KINDS | {"supernovae": fc.Supernovae, "bao": fc.BAO, "chronometers": fc.Chronometers, "masers": fc.Masers}
    kinds |= {"prior": fc.GaussianPrior}
    loaded = [(each.load(), kinds[each.kind]) for each in PUBLISHED.values()]
    assert all(type(catalog) is kind for catalog, kind in loaded)
    assert len({catalog.digest for catalog, _ in loaded}) == len(PUBLISHED)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["calibrate", "absent.csv"], "absent.csv"),
        (["calibrate", "simulated.csv", "--expansion", "simulated.csv"], "not a fastcosmo result"),
        (["calibrate", "a118", "--on", "desi", "--method", "guess"], "guess"),
        (["masers", "--seed", "-3"], "seed = -3"),
        (["masers", "--threads", "0"], "threads = 0"),
        (["masers", "--out", "simulated.csv"], "cannot use simulated.csv"),
        ([], "COMMAND"),
        (["fit", "dessi"], "no published set; those are pantheon"),
        (["fit", "desi", "desi_dr2"], "given twice"),
        (["fit", "desi", "--prior", "Omega_m0=0.3"], "Omega_m0=MEAN,SD"),
        (["fit", "desi", "--covariance", "simulated.csv"], "none that it could be for"),
        (["fit", "desi", "--quadratic"], "no candles"),
        (["fit", "desi", "--supernova-min-z", "0.1"], "none were given"),
        (["fit", "desi", "--kind", "bursts"], "bare FILE"),
        (["fit", "simulated.csv", "bao:simulated.csv", "--column", "z=a"], "say which"),
        (["fit", "desi", "simulated.csv", "--kind", "bao"], "value"),
        (["calibrate", "desi"], "after --on"),
        (["calibrate", "--on", "desi", "a118"], "candles before --on"),
        (["calibrate", "--on", "simulated.csv"], "say its kind"),
        (["calibrate", "a118", "--on", "simulated.fcz"], "--expansion"),
        (["calibrate", "a118", "--on", "desi", "--expansion", "simulated.fcz"], "one or the other"),
        (["calibrate", "a118", "--on", "desi", "--y-power", "1"], "your own table"),
        (["calibrate", "a118", "--on", "chronometers:simulated.csv"], "--column"),
    ],
)
def test_a_mistake_is_one_line(run, own_files, arguments, message):
    status, out, err = run(*arguments)
    assert status != 0 and out == "" and len(err) == 1 and message in err[0]


def test_a_file_with_a_published_name_is_not_passed_over(run, tmp_path):
    (tmp_path / "a118").write_text("mine")
    assert "./a118" in run("calibrate", "a118")[2][0]


def test_an_unwritable_out_is_found_before_any_work(run, tmp_path, monkeypatch):
    (tmp_path / "out").mkdir(mode=0o555)
    if os.access(tmp_path / "out", os.W_OK):  # Permissions do not bind the superuser.
        monkeypatch.setattr("tempfile.TemporaryFile", mock.Mock(side_effect=PermissionError(13, "Permission denied")))
    monkeypatch.setattr("fastcosmo.cli.fit.run", None)
    assert run("fit", "desi", "--out", "out")[::2] == (
        1,
        ["fastcosmo: error: cannot use out as the output folder: Permission denied"],
    )


def test_a_closed_pipe_loses_no_file(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "fastcosmo", "fit", "desi", "masers:cf3", "--out", tmp_path]
    status = subprocess.run(command, stdout=writer, stderr=writer).returncode
    os.close(writer)
    assert status == 0 and "r_d" in fc.load(tmp_path / "fit.fcz")
    assert (tmp_path / "fit_data.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "fit_data.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["calibrate", "--help"], "numpy numba scipy"),
        (["calibrate"], "scipy.stats scipy.special scipy.optimize matplotlib pandas astropy emcee getdist pooch tqdm"),
    ],
)
def test_nothing_heavy_is_imported(arguments, heavy, data_folder):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fastcosmo", *arguments], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "argparse" in imported and imported & set(heavy.split()) == set()


def test_a_figure_that_fails_costs_no_other_file(tmp_path):
    report = Report(figures={"bad": lambda: 1 / 0}, texts={"good.md": lambda: "kept"})
    assert output.save(tmp_path, "run", "{}", report, False) == 2 and list(report.failures) == ["the figure bad"]


def test_out_replaces_only_what_it_wrote(tmp_path):
    def save(text):
        output.save(tmp_path, "run", "{}", Report(texts={"a.md": lambda: text, "b.md": lambda: text}), False)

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
