"""Grids of fits, tension, influence, and the belt of a cosmological parameter."""

import json
from dataclasses import replace

import numpy as np
import pandas
import pytest
import uniform_p_values as trials
from figure_checks import lettering_faults
from scipy import stats

import fastcosmo as fc
from fastcosmo.cli.main import main
from fastcosmo.studies.compared import best_of

FEW = {"effective_size": 200, "seed": 1}
BAO, CMB, MASERS = fc.datasets.desi_dr2(), fc.datasets.cmb(), fc.datasets.megamasers()
NEAR, FAR = fc.simulate.supernovae(150, seed=1), fc.simulate.supernovae(150, seed=2)
NEAR = NEAR[NEAR.z < 1]
BURSTS = fc.simulate.bursts(60, seed=1)


def least_chi2(*data, **options):
    return fc.fit_cosmology(*data, **FEW, **options).chi2_min


def with_cepheids(supernovae):
    moduli = 5 * fc.simulate.log_distance(supernovae.z) - 5 * np.log10(70) + 25
    return replace(supernovae, host_modulus=np.where(supernovae.z.argsort().argsort() < 8, moduli, np.nan))


@pytest.fixture(scope="module")
def grid():
    data = {"DESI": BAO, "50%_{CMB}": [BAO, CMB], "twice": [BAO, BAO]}
    return fc.fit_grid(data, ["lcdm", "wcdm", "w0wacdm", "dgp"], mocks=60, **FEW)


def test_a_grid_holds_the_fits_and_the_gains_of_single_calls(grid):
    fit, null = (fc.fit_cosmology(BAO, CMB, model=model, **FEW) for model in ("wcdm", "lcdm"))
    row = grid.row("50%_{CMB}", "wcdm")
    assert np.array_equal(grid["50%_{CMB}", "wcdm"].samples, fit.samples)
    assert (row.delta_chi2, row.dof) == (null.chi2_min - fit.chi2_min, 1)
    assert row.delta_aic == pytest.approx(row.delta_chi2 - 2)
    assert row.log_bayes_factor == fit.log_evidence - null.log_evidence
    for model in "wcdm", "w0wacdm", "dgp":
        test, row = fc.compare_models(BAO, model=model, mocks=60, seed=1), grid.row("DESI", model)
        assert (row.nested, row.wilks_sigma) == (test.nested, pytest.approx(test.wilks_sigma, abs=1e-3))
        assert row.significance.exceeding == test.exceeding


def test_a_fit_that_fails_is_a_marked_row(grid):
    table = grid.to_pandas().set_index(["data", "model"])
    failed = {*table.index[table["status"] == "failed"]}
    assert failed == {("50%_{CMB}", "dgp"), *(("twice", model) for model in grid.models)}
    assert not grid.valid and grid.to_latex().count("(FAILED)") == 5 and r"50\%\_\{CMB\}" in grid.to_latex()
    assert {data: best.tried for data, best in grid.best.items()} == {"DESI": 3, "50%_{CMB}": 2}
    assert table.loc[("DESI", grid.best["DESI"].model), "global_p_value"] == grid.best["DESI"].significance.p_value
    assert list(grid.fits("dgp")) == ["DESI"]
    with pytest.raises(fc.InputError, match=r"DGP on 50.* needs radiation"):
        grid["50%_{CMB}", "dgp"]


def test_a_model_that_raises_costs_no_other_row():
    def broken(z, A):
        raise KeyError("no table")

    grid = fc.fit_grid({"DESI": BAO}, [fc.Model("broken", w=broken, bounds={"A": (0, 1)}), "wcdm"], mocks=10, **FEW)
    assert [row.status for row in grid.rows] == ["failed", "ok"]
    assert "no table" in grid.notes[0] and grid.rows[1].significance.mocks == 10


def test_a_grid_does_not_depend_on_the_threads(set_threads):
    tables = []
    for threads in 1, 3:
        set_threads(threads)
        tables.append(fc.fit_grid({"a": BAO, "b": [NEAR, BURSTS]}, ["wcdm", "lcdm"], mocks=20, **FEW).to_pandas())
    pandas.testing.assert_frame_equal(*tables, check_exact=True)


def test_each_fit_takes_the_options_that_name_its_parameters():
    models = {"curved": {"model": "lcdm", "curved": True}, "wcdm": "wcdm", "evolving": "w0wacdm"}
    options = {"fixed": {"H0": 70}, "priors": {"wa": (0, 0.5)}, "constraint": lambda w0: w0 < -0.95}
    grid = fc.fit_grid({"masers": [BAO, MASERS], "no H0": NEAR}, models, mocks=20, **options, **FEW)
    assert grid["masers", "evolving"].chi2_min == pytest.approx(least_chi2(BAO, MASERS, model="w0wacdm", **options))
    assert grid["masers", "curved"].best["H0"] == 70 and "Omega_k0" in grid["masers", "curved"]
    assert grid["no H0", "wcdm"].column("w0").max() < -0.95
    assert "say nothing of H0" in grid.row("no H0", "wcdm").notes[-1]
    assert [grid.row("masers", model).nested for model in models] == [True, True, False]


def test_an_option_that_the_data_contradict_is_not_dropped():
    grid = fc.fit_grid({"DESI": BAO, "CMB": [BAO, CMB]}, ["lcdm"], fixed={"r_d": 147}, **FEW)
    assert [row.status for row in grid.rows] == ["ok", "failed"] and "r_d follows from" in grid.notes[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fc.fit_grid([BAO]), "a dict of named combinations"),
        (lambda: fc.fit_grid({"a": [BAO, "cmb"]}), "was given BAO, str"),
        (lambda: fc.fit_grid({"a": BAO}, ["wcdm", "wcdm"]), "two of the models are called wcdm"),
        (lambda: fc.fit_grid({"a": BAO}, {"open": {"curve": True}}), "an option of the model 'open'"),
        (lambda: fc.fit_grid({"a": BAO}, fixed={"w_0": -1}), "a name in fixed"),
        (lambda: fc.fit_grid({"a": BAO}, ["wcdm"], constraint=lambda wa: wa < 0), "none of the models has"),
        (lambda: fc.fit_grid({"a": BAO}, scatter="student"), "no use for scatter"),
        (lambda: fc.fit_grid({"a": BAO}, mocks=3), "mocks = 3"),
        (lambda: fc.tension(BAO, []), "second as a list of data"),
        (lambda: fc.tension(BAO, [BAO, CMB]), "given twice"),
        (lambda: fc.tension(NEAR, FAR, fixed={"H0": 70}), "say nothing of H0"),
        (lambda: fc.influence(CMB), "no part to leave out"),
        (lambda: fc.influence(BAO, CMB, model="dgp"), "needs radiation"),
        (lambda: fc.profile_cosmology(BAO, scan=("Omega_m0", "h_rd"), mocks=100), "belt of one parameter"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(fc.InputError, match=message):
        call()


@pytest.mark.parametrize("seed", range(3))
def test_the_best_of_several_is_the_count_that_a_loop_gives(seed):
    rng = np.random.default_rng(seed)
    everything = np.round(rng.chisquare([[1], [2], [5]], (3, 81)), 1)
    ranks = np.array([[sum(other >= each for other in row) for each in row] for row in everything])
    winner, significance = best_of(everything[:, :-1], everything[:, -1])
    assert ranks[winner, -1] == ranks[:, -1].min()
    assert significance.exceeding == sum(ranks[:, mock].min() <= ranks[:, -1].min() for mock in range(80))


@pytest.mark.parametrize(("case", "key"), [(trials.tension_in_lcdm, "tension"), (trials.best_of_three, "best")])
def test_p_values_are_uniform_under_the_null(case, key):
    assert trials.uniformity(np.array([each[key] for each in case(15)])) > 0.01


@pytest.mark.parametrize(
    ("first", "second", "options", "dof"),
    [
        ([NEAR], [FAR], {}, 1),
        ([BAO], [CMB], {}, 2),
        ([BAO, NEAR], [FAR, CMB], {"model": "wcdm"}, 3),
        ([with_cepheids(FAR)], [BAO, fc.datasets.bbn()], {}, 2),
        ([MASERS], [fc.GaussianPrior("H0", 67.4, 0.5)], {"fixed": {"Omega_m0": 0.3}}, 1),
    ],
)
def test_a_tension_is_of_single_fits_and_its_mocks_follow_the_chi2_law(first, second, options, dof):
    """These data are so precise that the parameters which both groups measure are nearly Gaussian."""
    test = fc.tension(first, second, mocks=600, **options, **FEW)
    apart = least_chi2(*first, **options) + least_chi2(*second, **options)
    assert test.delta_chi2 == pytest.approx(least_chi2(*first, *second, **options) - apart, abs=2e-3)
    assert test.valid and test.dof == dof
    assert stats.kstest(test.mock_delta_chi2, "chi2", (dof,)).pvalue > 0.003


def test_a_planted_tension_is_found():
    other = fc.simulate.supernovae(300, cosmology=fc.Cosmology(70, 0.6), seed=3)
    test = fc.tension(other, [BAO, BURSTS], mocks=100, **FEW)
    assert test.is_limit and test.wilks_sigma > 5 and "95% limit" in test.notes[0] and test.provenance.simulated
    assert test.to_pandas().loc[0, "second"] == "BAO and bursts"


def test_a_diagram_brings_its_calibrators_and_a_study_can_leave_them_out():
    diagram = fc.calibrate(BURSTS, fc.reconstruct(FAR, draws=100, seed=1), **FEW).hubble_diagram(BURSTS)
    assert fc.tension(diagram, BAO, mocks=10, **FEW).labels == ["supernovae and bursts", "BAO"]
    with pytest.raises(fc.InputError, match="not independent"):
        fc.tension(diagram, FAR)
    parts = fc.influence(diagram, edges=[2], **FEW)
    assert parts.parts == ["nothing", "supernovae", "bursts", "bursts, z < 2", "bursts, z > 2"]
    assert parts["supernovae"].label == "bursts"
    assert parts["bursts, z > 2"].chi2_min == pytest.approx(least_chi2(FAR, BURSTS[BURSTS.z < 2]), abs=1e-3)


def test_influence_gives_the_fits_without_each_part():
    ladder, bao = with_cepheids(NEAR), BAO[:5]
    parts = fc.influence(ladder, bao, CMB, model="wcdm", edges=[0.1, 5], **FEW)
    by_hand = {
        "nothing": (ladder, bao, CMB),
        "supernovae": (bao, CMB),
        "supernovae, Cepheid hosts": (ladder[~ladder.has_host], bao, CMB),
        "supernovae, z < 0.1": (ladder[(ladder.z >= 0.1) | ladder.has_host], bao, CMB),
        "BAO, z = 0.51": (ladder, bao[bao.z != 0.51], CMB),
        "CMB": (ladder, bao),
    }
    assert len(parts) == 10
    for part, data in by_hand.items():
        gain = least_chi2(*data) - least_chi2(*data, model="wcdm")
        assert parts.row(part).delta_chi2 == pytest.approx(gain, abs=1e-6)
    table = parts.to_pandas().set_index("left_out")
    shift = (parts["CMB"]["w0"].mean - parts.full["w0"].mean) / parts.full["w0"].std
    assert table.loc["CMB", "w0_shift"] == shift and np.isnan(table.loc["CMB", "theta_star"])
    assert not lettering_faults(fc.plots.influence(parts))


def test_a_prior_on_what_the_null_lacks_leaves_a_fit_with_no_comparison():
    prior = fc.GaussianPrior("z_switch", 2.5, 0.1)
    parts = fc.influence(fc.datasets.chronometers(), prior, FAR, model="lscdm", edges=[], **FEW)
    assert [row.delta_chi2 is None for row in parts.rows] == [True, True, True, False]
    assert "could not be fitted for comparison" in parts.row("nothing").notes[-1]


@pytest.mark.usefixtures("data_folder")
def test_the_figures_of_the_real_data():
    """The gains without the near supernovae are those of a plain NumPy likelihood, minimised by SciPy."""
    assert fc.tension(BAO, fc.datasets.pantheon_plus(), mocks=10, **FEW).delta_chi2 == pytest.approx(2.95, abs=0.005)
    parts = fc.influence(fc.datasets.des_dovekie(), BAO, model="w0wacdm", edges=[0.1], **FEW)
    whole, cut = parts.row("nothing"), parts.row("supernovae, z < 0.1")
    assert (whole.delta_chi2, cut.delta_chi2) == pytest.approx((7.158, 0.626), abs=0.005)
    assert (round(whole.sigma, 1), round(cut.sigma, 1)) == (2.2, 0.3)


@pytest.mark.parametrize("groups", [(NEAR, BAO), (BAO, CMB), (NEAR, fc.GaussianPrior("H0", 70, 1))])
def test_the_figure_of_a_tension_shows_both_groups(groups):
    figure = fc.plots.tension(fc.tension(*groups, mocks=50, effective_size=1000, seed=1), labels=["ours", "theirs"])
    key = " ".join(text.get_text() for text in figure.axes[0].get_legend().get_texts())
    assert "ours" in key and "theirs" in key and not lettering_faults(figure)


def test_a_belt_has_wilks_critical_values_but_beside_a_bound():
    """With the truth on a bound, half the mocks gain nothing, and the 68% point of the rest is 0.23."""
    options = {"model": "wcdm", "scan": "w0", "bounds": {"w0": (-1, 0)}}
    belt = fc.profile_cosmology(BAO, FAR, grid=[-1, -0.8, -0.7], mocks=1500, seed=1, **options)
    assert belt.critical() == pytest.approx([stats.chi2.ppf(2 * 0.6827 - 1, 1), 1, 1], abs=0.15)
    profile = fc.profile_cosmology(BAO, FAR, grid=belt.grid, **options)
    assert belt.profile.delta_chi2 == pytest.approx(profile.delta_chi2, abs=1e-4) and not belt.failed.any()


def test_a_belts_mocks_are_drawn_within_the_constraint():
    belt = fc.profile_cosmology(BAO, FAR, model="w0wacdm", scan="w0", grid=[-1.2, -1, -0.8], mocks=300, seed=1)
    profile = fc.profile_cosmology(BAO, FAR, model="w0wacdm", scan="w0", grid=belt.grid)
    assert belt.profile.nuisance["wa"] == pytest.approx(profile.nuisance["wa"], abs=0.01)
    assert belt.wilks_coverage() == pytest.approx([0.68] * 3, abs=0.1)


def test_the_command_saves_its_table_and_reports_a_failed_fit(tmp_path, capsys):
    words = ["grid", "desi", "+CMB=desi,cmb", "--models", "wcdm", "dgp", "--mocks", "10", "--out", str(tmp_path)]
    assert main([*words, "--json"]) == 1
    printed = capsys.readouterr()
    rows = json.loads(printed.out)["grid"]["rows"]
    assert [(row["data"], row["status"]) for row in rows[2:]] == [("desi", "ok"), ("+CMB", "failed")]
    assert "1 of the 4 fits failed" in printed.err
    assert pandas.read_csv(tmp_path / "grid.csv")["w0"][1] == pytest.approx(rows[1]["w0"])
    assert pandas.read_csv(tmp_path / "grid.csv")["data"][1] == "'+CMB"
    assert fc.load(tmp_path / "grid.fcz").to_latex() == (tmp_path / "grid_table.tex").read_text(encoding="utf-8")
    assert (tmp_path / "grid_model_2.pdf").exists()
