"""Every result says whether it is valid, and passes on what was assumed in reading its data."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import fastcosmo as fc
from fastcosmo.cli.main import main

FEW = {"effective_size": 50, "seed": 1}


def noted(data, note):
    return replace(data, notes=(note,))


@pytest.fixture(scope="module")
def supernovae():
    return noted(fc.simulate.supernovae(40, seed=1), "errors taken as independent")


@pytest.fixture(scope="module")
def quasars():
    return noted(fc.simulate.quasars(80, seed=1), "taken in the rest frame")


@pytest.fixture(scope="module")
def calibration(supernovae, quasars):
    return fc.calibrate(quasars, fc.reconstruct(supernovae, draws=100, seed=1), **FEW)


def assert_carries(result, notes, path):
    assert type(result) is getattr(fc, type(result).__name__)
    result.save(path / "result")
    for copy in result, fc.load(path / "result"), pickle.loads(pickle.dumps(result)):
        summary = copy.summary()
        assert (summary["valid"], summary["notes"]) == (copy.valid, copy.notes)
        assert copy.notes[-len(notes) :] == notes
        assert [repr(copy).count(note) for note in notes] == [1] * len(notes)


def test_notes_on_reading_reach_the_end_of_every_chain(supernovae, quasars, calibration, tmp_path):
    expansion, diagram = calibration.expansion, calibration.hubble_diagram(quasars)
    notes = ["supernovae: errors taken as independent", "quasars: taken in the rest frame"]
    assert_carries(expansion, notes[:1], tmp_path)
    assert_carries(fc.luminosity_relation(quasars, **FEW), notes[1:], tmp_path)
    diagram.save(tmp_path / "diagram")
    for result in (
        calibration,
        diagram[:60],
        fc.fit_cosmology(fc.load(tmp_path / "diagram"), **FEW),
        fc.fit_cosmology(supernovae, diagram, **FEW),
        fc.profile_cosmology(diagram),
        fc.compare_models(diagram, model="wcdm", mocks=10, seed=1),
        fc.reconstruct(diagram, draws=100, seed=1),
        fc.fit_jointly(quasars, supernovae, draws=100, seed=1),
        fc.residual_tests(calibration),
        fc.residual_correlation(calibration),
        fc.redshift_bins(quasars, expansion, edges=[0, 8]),
        fc.audit(quasars, expansion, mocks=100, seed=1),
        fc.repeat_calibration(quasars, expansion, repeats=3, seed=1, out=tmp_path / "rows"),
        fc.Repeats.read(tmp_path / "rows"),
    ):
        assert_carries(result, notes, tmp_path)


def test_a_diagram_of_other_candles_tells_their_notes_apart(calibration):
    others = noted(fc.simulate.quasars(30, seed=2), "no UV errors")
    notes = calibration.hubble_diagram(others).notes
    assert notes[-2:] == ["quasars: taken in the rest frame", "other quasars: no UV errors"]


def test_the_masers_notes_reach_each_of_their_results(tmp_path):
    masers = noted(fc.datasets.megamasers(), "taken in the CMB frame")
    for result in (
        fc.sample_h0(masers, **FEW),
        fc.profile_h0(masers),
        fc.feldman_cousins_h0(masers, grid=np.linspace(62, 86, 7), mocks=100, seed=1),
        fc.leave_one_out_h0(masers),
        fc.tension_h0(fc.profile_h0(masers)),
        fc.fit_cosmology(masers, fc.datasets.desi_dr2(), **FEW),
    ):
        assert_carries(result, ["masers: taken in the CMB frame"], tmp_path)


def test_two_sets_of_a_kind_keep_their_own_notes_and_digests(quasars, tmp_path):
    first, second = (noted(fc.simulate.supernovae(30, seed=seed), f"read as {seed}") for seed in (2, 3))
    prior = fc.GaussianPrior(["Omega_m0"], 0.3, 0.01, label="clusters", notes=("symmetrised",))
    notes = ["supernovae: read as 2", "supernovae 2: read as 3"]
    assert_carries(fc.fit_cosmology(first, second, prior, **FEW), [*notes, "clusters: symmetrised"], tmp_path)
    joint = fc.fit_jointly(quasars, first, second, draws=100, seed=1)
    assert joint.notes[-3:-1] == notes
    assert set(joint.provenance.inputs.values()) == {first.digest, second.digest, quasars.digest}


def test_what_rests_on_an_invalid_result_is_invalid(quasars, calibration):
    broken = replace(calibration, faults=("the slope is not measured",))
    diagram = broken.hubble_diagram(quasars)
    assert calibration.hubble_diagram(quasars).valid
    for result in (
        diagram,
        fc.residual_tests(broken),
        fc.residual_correlation(broken),
        fc.reconstruct(diagram, draws=100, seed=1),
        fc.fit_cosmology(replace(diagram, calibrators=()), **FEW),
        fc.tension_h0((70, 1), {"mine": replace(fc.profile_h0(fc.datasets.megamasers()), faults=broken.faults)}),
    ):
        assert not result.valid and result.notes[0].endswith("is not valid: the slope is not measured")
        assert "NOT VALID" in repr(result).partition("\n")[0]


def test_a_diagrams_fit_says_in_its_notes_that_it_is_not_independent(quasars, calibration):
    assert any("not independent" in note for note in fc.fit_cosmology(calibration.hubble_diagram(quasars), **FEW).notes)


def test_a_tension_is_still_a_dict():
    tension = fc.tension_h0((70, 3), {"mine": (75, 4)})
    assert tension == json.loads(json.dumps(tension)) == {"mine": 1.0} and tension.valid


@pytest.mark.parametrize("command", ["masers {}", "fit desi masers:{}"])
def test_a_commands_json_has_the_notes_of_its_results(command, tmp_path, capsys):
    path = tmp_path / "masers.csv"
    path.write_text("name,distance,distance_err,velocity,velocity_err\nA,51,4,3400,1\nB,112,5,8500,1\nC,88,7,6500,1\n")
    assert main([*command.format(path).split(), "--json"]) == 0
    numbers, read = json.loads(capsys.readouterr().out), fc.Masers.read(path).notes
    assert read and [numbers["notes"].count(f"masers: {note}") for note in read] == [1] * len(read)
    assert numbers["valid"] is True and "reading_notes" not in numbers


def test_method_means_the_same_everywhere(quasars, calibration):
    masers, bao = fc.datasets.megamasers(), fc.datasets.desi_dr2()
    for fit, data in (
        (fc.sample_h0, [masers]),
        (fc.fit_cosmology, [bao]),
        (fc.calibrate, [quasars, calibration.expansion]),
    ):
        usual = fit(*data, **FEW)
        for method in "auto", "quadrature":
            found = fit(*data, method=method, **FEW)
            assert np.array_equal(found.samples, usual.samples) and found.provenance.settings["method"] == "auto"
