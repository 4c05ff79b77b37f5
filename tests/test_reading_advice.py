"""Each refusal that advises an option is followed to the letter, in Python and on the command line."""

import argparse
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastcosmo as fc
from fastcosmo.cli import fit, inputs, output
from fastcosmo.cli.report import Report
from fastcosmo.cli.sources import DataArgument, read_sources

CLASSES = {"supernovae": fc.Supernovae, "bao": fc.BAO, "chronometers": fc.Chronometers, "masers": fc.Masers}
CLOCKS = "z,H,H_err\n0.2,75,5\n0.9,120,12\n"
SUPERNOVAE = "z,mb,dmb\n0.1,19,0.1\n0.3,21.6,0.15\n0.5,23,0.2\n"
QUASAR = "z,logFUV,logFX,e_logFX,{}\n1,-27,-31,0.1,{}\n"
BURST = "z,Ep,Ep_err,Sbolo,Sbolo_err\n1,1000,100,2e-5,2e-6\n"
GENERAL = "z,y,y_err,x,x_err\n1,14,0.1,2,0.1\n"
POWERS = {"y_power": 2, "x_power": 0}
MATRICES = {
    "total.txt": np.diag([0.01, 0.0225, 0.04]) + 0.001,
    "unclear.txt": 3 * np.diag([0.01, 0.0225, 0.04]),
    "broad.txt": 0.01 + 1e-4 * np.eye(3),
    "growth.txt": np.array([[0.10, -0.03, 0.004], [-0.03, 0.25, -0.005], [0.004, -0.005, 0.002]]),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("other.csv").write_text("z,H,H_err\n0.3,80,6\n1.3,160,20\n")
    for name, matrix in MATRICES.items():
        np.savetxt(name, matrix)


def flags(options):
    """Keywords as the command line has them."""
    words = []
    for name, value in options.items():
        flag = {"min_z": "--supernova-min-z"}.get(name, "--" + name.replace("_", "-"))
        words += [flag] if value is True else [flag, str(value)]
    return words


def by_command(*words):
    fit.add_arguments(parser := argparse.ArgumentParser())
    args = parser.parse_args(words, argparse.Namespace(progress=False))
    return read_sources(args, [DataArgument.of(word, args.kind) for word in args.data])


def refusal(call, *arguments, **options):
    with pytest.raises(fc.InputError) as caught:
        call(*arguments, **options)
    return str(caught.value)


def same_in_commands(kind, options, expected, follow):
    """`follow(message)` gives the words that a message advises. The table is alone, and then beside another."""
    for beside in [], ["chronometers:other.csv"]:
        given = {name: f"t.csv:{value}" if name == "covariance" else value for name, value in options.items()}
        words = [f"{kind}:data/t.csv", *beside, *flags(given)]
        assert by_command(*words, *follow(refusal(by_command, *words)))[0].digest == expected.digest


def reader(kind, text):
    Path("data/t.csv").write_text(text)
    if kind in CLASSES:
        return lambda **options: CLASSES[kind].read("data/t.csv", **options)
    return lambda **options: fc.Candles.read("data/t.csv", kind, **options)


@pytest.mark.parametrize(
    ("kind", "text", "options", "answer", "field", "value"),
    [
        ("chronometers", CLOCKS.replace("z,", "zz,"), {}, "zz", "z", 0.2),
        ("chronometers", "z,redshift,H,H_err\n0.1,0.2,75,5\n", {}, "redshift", "z", 0.2),
        ("chronometers", CLOCKS.replace("H_err", "noise"), {}, "noise", "covariance", 25),
        ("chronometers", CLOCKS.replace("H,", "H (kmsMpc),"), {}, "km/s/Mpc", "H", 75),
        ("chronometers", "z,H,H_err\n0.2,75000,5000\n", {}, "m/s/Mpc", "H", 75),
        ("chronometers", "z,H,H_err (%)\n0.2,100,0.5\n", {}, "%", "covariance", 0.25),
        ("chronometers", CLOCKS.replace("z,", "z (mean),"), {}, "none", "z", 0.2),
        ("bao", "z,value,error,what\n0.5,13,0.2,DM\n", {}, "what", "value", 13),
        ("supernovae", "z,mb,dmb,x1,fitted,e_fitted\n0.1,19,0.1,1,19.2,0.1\n", {}, "fitted", "magnitude", 19.2),
        ("supernovae", SUPERNOVAE.replace("dmb", "noise"), {"covariance": "broad.txt"}, "noise", "covariance", 0.0201),
        ("masers", "D,pm,v,e_v\n50,4,3500,1\n", {}, "pm", "distance_err_minus", 4),
        ("masers", "D,D_err_hi,down,v,e_v\n50,4,3,3500,1\n", {}, "down", "distance_err_minus", 3),
        ("masers", "D,e_D (Megapc),v,e_v\n50,4,3500,1\n", {}, "Mpc", "distance_err_minus", 4),
        ("masers", "D (kpc),e_D,v,e_v\nMpc,,km/s,\n50,4,3500,1\n", {}, "Mpc", "distance", 50),
        ("quasars", QUASAR.format("UVerr", 0.02), {}, "UVerr", "x_err", 0.02),
        ("quasars", QUASAR.format("xray_ul", 1), {}, "xray_ul", "upper_limit", True),
        ("quasars", QUASAR.format("radio_ul", 1), {}, "none", "upper_limit", False),
        ("bursts", BURST.replace("Ep", "Epeak"), {}, "Epeak", "x", 3),
        ("bursts", BURST.replace("2e-5,2e-6", "2,0.2"), {}, "1e-5 erg/cm2", "y", -5),
        ("bursts", BURST.replace("2e-6", "2"), {}, "1e-6 erg/cm2", "y_err", 0.1 / np.log(10)),
        ("candles", GENERAL.replace("y,", "y (mJy),"), POWERS, "dex", "y", 14),
        ("candles", "z,y,dy,x1,dx1,x2,pm\n1,14,0.1,2,0.1,3,0.2\n", POWERS, "pm", "x_err", 0.1),
    ],
    ids=range(22),
)
def test_naming_a_column_or_a_unit(kind, text, options, answer, field, value):
    read = reader(kind, text)
    keyword, name = re.search(r'(columns|units)=\{"(\w+)": ', refusal(read, **options)).groups()
    catalog = read(**options, **{keyword: {name: answer}})
    assert np.ravel(getattr(catalog, field))[0] == pytest.approx(value)

    def follow(message):
        flag, start = re.search(r"\((--column|--unit) (\S+=)(?:HEADER|UNIT)\)", message).groups()
        return [flag, start + answer]

    same_in_commands(kind, options, catalog, follow)


@pytest.mark.parametrize(
    ("kind", "text", "options", "advice"),
    [
        ("chronometers", CLOCKS + "1.2,-999,9\n", {}, {"drop_bad_rows": True}),
        (
            "bao",
            "0.7 17.5 DM_over_rs\n0.7 20 DH_over_rs\n0.7 0.46 f_sigma8\n",
            {"covariance": "growth.txt"},
            {"drop_bad_rows": True},
        ),
        ("supernovae", SUPERNOVAE + "0.005,12,0.4\n", {}, {"min_z": 0.01}),
        ("supernovae", SUPERNOVAE + "0.005,12,0.4\n", {}, {"min_z": 0}),
        ("supernovae", SUPERNOVAE.replace("dmb", "mb_err_DIAG"), {}, {"covariance": "total.txt"}),
        ("supernovae", SUPERNOVAE, {"covariance": "unclear.txt"}, {"covariance_holds": "total"}),
        ("supernovae", SUPERNOVAE, {"covariance": "unclear.txt"}, {"covariance_holds": "systematic"}),
        ("supernovae", SUPERNOVAE.replace("dmb", "id"), {"covariance": "broad.txt"}, {"covariance_holds": "total"}),
        ("candles", GENERAL, {}, POWERS),
        ("candles", GENERAL.replace("y,", "y (mag),"), POWERS, {"y_power": -5}),
        ("candles", GENERAL.replace("x,", "x (mag),"), {"y_power": 0, "x_power": 2}, {"x_power": -5}),
        ("masers", "D,e_D,v,e_v\n" + "50.12,4.5,3500.1,1\n" * 2, {}, {"independent": True}),
    ],
    ids=range(12),
)
def test_giving_an_option(kind, text, options, advice):
    read = reader(kind, text)
    message = refusal(read, **options)
    assert all(f"{name}=" in message for name in advice)
    catalog = read(**options | advice)

    def follow(message):
        words = flags(advice)
        prefix = re.search(rf"{words[0]}\b(?: (\S+:))?", message)[1] or ""
        return [words[0], *(prefix + word for word in words[1:2]), *words[2:]]

    same_in_commands(kind, options, catalog, follow)


def test_dropped_growth_rates_leave_the_matrix():
    read = reader("bao", "0.7 17.5 DM_over_rs\n0.7 0.46 f_sigma8\n0.7 20 DH_over_rs\n")
    order = np.ix_([0, 2, 1], [0, 2, 1])
    bao = read(covariance=MATRICES["growth.txt"][order], drop_bad_rows=True)
    assert np.array_equal(bao.covariance, MATRICES["growth.txt"][:2, :2])
    assert "'f_sigma8' is not DM" in bao.notes[-1]


def test_naming_another_form_of_a_quantity():
    read = reader("bursts", BURST.replace("1000,100", "3,0.04"))
    assert "name its column as log_rest_peak" in refusal(read)
    assert read(columns={"log_rest_peak": "Ep"}).x == [3]
    read = reader("bursts", BURST.replace("Ep", "Epeak"))
    assert "the same with observed_peak" in refusal(read)
    assert 10 ** read(columns={"observed_peak": "Epeak"}).x == pytest.approx([2000])


def test_choosing_a_kind():
    Path("t.csv").write_text("z,Ep,dEp,Sbolo,dSbolo,sigma,dsigma,FHb,dFHb\n1,500,9,1e-5,1e-6,40,2,1e-14,1e-15\n")
    assert "kind= (--kind)" in refusal(fc.Candles.read, "t.csv")
    assert fc.Candles.read("t.csv", kind="hii").digest == by_command("t.csv", "--kind", "hii")[0].digest


def test_powers_go_to_the_table_that_needs_them():
    reader("candles", GENERAL)
    Path("bursts.csv").write_text(BURST)
    general, bursts = by_command("candles:data/t.csv", "bursts:bursts.csv", "--y-power", "0", "--x-power", "2")
    assert (general.y_power, bursts.y_power) == (0, 2)


def test_choosing_a_sheet():
    with pd.ExcelWriter("t.xlsx") as book:
        for name, rate in ("old", 70), ("new", 75):
            pd.DataFrame({"z": [0.2], "H": [rate], "H_err": [5]}).to_excel(book, sheet_name=name, index=False)
    assert "sheet= (--sheet)" in refusal(fc.Chronometers.read, "t.xlsx")
    assert list(fc.Chronometers.read("t.xlsx", sheet="new").H) == [75]
    words = "chronometers:t.xlsx", "chronometers:other.csv"
    assert "(--sheet t.xlsx:)" in refusal(by_command, *words)
    assert list(by_command(*words, "--sheet", "t.xlsx:new")[0].H) == [75]


def test_taking_arrays_as_they_are():
    arrays = {
        "distance": [14],
        "distance_err_plus": [1],
        "distance_err_minus": [1],
        "velocity": [999],
        "velocity_err": [1],
    }
    assert "screen=False" in refusal(fc.Masers, **arrays)
    assert list(fc.Masers(**arrays, screen=False).velocity) == [999]
    assert "screen=" not in refusal(reader("candles", GENERAL.replace("14", "1e-14")), **POWERS)


def test_pantheon_plus_with_its_nearest_supernovae(data_folder):
    stem = data_folder / "pantheon_plus/Pantheon+SH0ES"
    supernovae = fc.Supernovae.read(f"{stem}.dat", f"{stem}_STAT+SYS.cov", min_z=0)
    assert len(supernovae) == 1701 and "kept 111 supernovae at z ≤ 0.01" in supernovae.notes[0]


def test_saying_which_table_an_option_is_for():
    reader("supernovae", SUPERNOVAE)
    words = "supernovae:data/t.csv", "chronometers:other.csv"
    advised = refusal(by_command, *words, "--covariance", "total.txt").partition("as in ")[2]
    for option in advised, "--covariance t.csv:total.txt", "--covariance supernovae:total.txt":
        assert np.array_equal(by_command(*words, *shlex.split(option))[0].covariance, MATRICES["total.txt"])
    Path("t.csv").write_text(SUPERNOVAE)
    far, near = by_command("supernovae:data/t.csv", "supernovae:t.csv", "--covariance", "t.csv:total.txt")
    assert (far.covariance[0, 1], near.covariance[0, 1]) == (0, 0.001)


def test_advice_on_naming_data():
    def read(*words):
        inputs.add_input_options(parser := argparse.ArgumentParser())
        return inputs.read_inputs(parser.parse_args(words, argparse.Namespace(progress=False)))

    assert "as in bao:other.csv" in refusal(read, "a118", "--on", "other.csv")
    assert len(read("a118", "--on", "chronometers:other.csv").probes[0]) == 2
    assert "name it after --on" in refusal(read, "a118", "--supernovae", "desi")
    assert read("a118", "--on", "desi").probes[0].label == "BAO"
    Path("a118").write_text(BURST)
    assert "write ./a118" in refusal(read, "a118", "--on", "desi")
    assert len(read("./a118", "--on", "desi").candles) == 1


def test_a_second_run_names_what_the_first_left_and_keeps_it(capsys):
    def save(*names):
        output.save(Path("data"), "run", "{}", Report(texts=dict.fromkeys(names, lambda: "text")), False)
        return capsys.readouterr().err

    Path("data/mine.tex").write_text("mine")
    assert save("a.tex", "b.tex", "c.tex") == save("a.tex", "b.tex", "c.tex") == ""
    Path("data/c.tex").unlink()
    assert save("a.tex").endswith("an earlier run, which are not of this one: b.tex\n")
    assert [Path("data", name).read_text() for name in ("b.tex", "mine.tex")] == ["text", "mine"]
