"""A row is what the public functions give for its sample, whatever the candle, the calibrators and the options."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from repeat_inputs import inputs, run

import fastcosmo as fc
from fastcosmo.studies.repeat import analysis, mocks, schemes


@pytest.fixture(scope="module")
def expansion():
    return fc.reconstruct(inputs()[1], draws=100, seed=5)


def bootstrap_rows(count, k, seed=5):
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(k,))).integers(count, size=count)


def assert_row(table, k, fit, names=None, sigmas=1e-3):
    for name in names or fit.names:
        assert table[name][k] == pytest.approx(fit[name].mean, abs=sigmas * fit[name].std)
        assert table[f"{name}_err"][k] == pytest.approx(fit[name].std, rel=sigmas)


def with_columns():
    quasars, rng = inputs()[0], np.random.default_rng(2)
    index, survey = rng.normal(2, 0.3, len(quasars)), rng.choice(["A", "B", "C"], len(quasars))
    log_fx = quasars.log_fx - 0.4 * (index - 2) + 0.3 * (survey == "B") - 0.2 * (survey == "C")
    return dataclasses.replace(quasars, log_fx=log_fx, extra={"Index": index, "survey": survey})


@pytest.mark.parametrize(
    ("options", "sigmas"),
    [
        ({"covariates": ["index"], "evolve": ["beta"]}, 1e-3),
        ({"errors": "propagated", "extrapolate": True}, 1e-3),
        ({"scatter": "student"}, 0.15),
    ],
)
def test_a_bootstrap_row_is_the_calibration_of_its_sample(expansion, options, sigmas):
    quasars = with_columns()
    table = fc.repeat_calibration(quasars, expansion, repeats=2, seed=5, **options)
    fit = fc.calibrate(quasars[bootstrap_rows(len(quasars), 1)], expansion, seed=1, **options)
    assert table.parameters == fit.names
    assert table["n_quasars"][1] == table["n_candles"][1] == fit.n_candles
    assert_row(table, 1, fit, sigmas=sigmas)


@pytest.mark.parametrize(
    ("candles", "options", "is_compiled"),
    [
        (with_columns, {}, True),
        (with_columns, {"covariates": ["index"], "evolve": ["beta"], "extrapolate": True}, True),
        (with_columns, {"errors": "propagated"}, True),
        (lambda: dataclasses.replace(inputs()[0], log_fuv_err=np.zeros(150)), {}, True),
        (lambda: fc.simulate.quasars(5000, seed=3), {}, True),
        (lambda: fc.simulate.quasars(90, seed=3, delta=0.0), {"errors": "propagated"}, None),
        (lambda: fc.simulate.bursts(200, seed=1), {}, None),
        (lambda: fc.simulate.hii_galaxies(seed=1), {}, None),
        (lambda: fc.simulate.hii_galaxies(seed=1), {"errors": "propagated"}, True),
        (lambda: dataclasses.replace(inputs()[0], z=np.repeat([0.5, 1.0, 2.0], 50)), {}, False),
        (lambda: dataclasses.replace(inputs()[0], log_fuv_err=np.full(150, 0.38)), {}, False),
        (lambda: inputs()[0][:12], {}, False),
        (with_columns, {"groups": "survey"}, False),
    ],
)
def test_the_compiled_route_gives_the_rows_of_the_general_one(monkeypatch, expansion, candles, options, is_compiled):
    def table():
        return fc.repeat_calibration(candles(), expansion, repeats=6, seed=5, **options).to_pandas()

    left, row = [], schemes.Job.row
    monkeypatch.setattr(schemes.Job, "row", lambda job, k: left.append(k) or row(job, k))
    quick = table()
    assert is_compiled is None or (len(left) < 6) == is_compiled
    monkeypatch.setattr(schemes.Job, "batch", 0)
    assert_frame_equal(quick, table(), rtol=1e-7, atol=1e-13)


def test_the_compiled_route_takes_all_of_many_draws(monkeypatch):
    quick = run(repeats=2, draws=4200).to_pandas()
    monkeypatch.setattr(schemes.Job, "batch", 0)
    assert_frame_equal(quick, run(repeats=2, draws=4200).to_pandas(), rtol=1e-7, atol=1e-13)


@pytest.mark.parametrize("scheme", ["bootstrap", lambda quasars, k, rng: quasars[rng.integers(150, size=150)]])
def test_each_objects_flux_limit_follows_it(expansion, scheme):
    quasars, rows = inputs()[0], bootstrap_rows(150, 0)
    limits = quasars.log_fx - np.random.default_rng(3).uniform(0.01, 0.6, len(quasars))
    table = fc.repeat_calibration(quasars, expansion, scheme, 1, flux_limit=limits, limit_width=0, seed=5)
    fit = fc.calibrate(quasars[rows], expansion, flux_limit=limits[rows], limit_width=0, seed=1)
    assert_row(table, 0, fit, sigmas=0.15)


def test_offsets_are_from_one_group_whichever_a_sample_has_most_of(expansion):
    quasars = with_columns()
    survey = quasars.extra["survey"]
    first = fc.calibrate(quasars, expansion, groups="survey", seed=1).relation.groups[0]
    picked = [quasars[(survey != first) | (np.arange(len(quasars)) % 2 == 0)], quasars[survey != "B"]]
    table = fc.repeat_calibration(quasars, expansion, lambda q, k, rng: picked[k], 2, groups="survey", seed=1)
    fit = fc.calibrate(picked[0], expansion, groups="survey", effective_size=40_000, seed=1)
    assert fit.relation.groups[0] != first
    levels = {g: fit.column("beta") + (fit.column(f"offset_{g}") if f"offset_{g}" in fit else 0) for g in "ABC"}
    expected = {f"offset_{g}": levels[g] - levels[first] for g in "ABC" if g != first} | {"beta": levels[first]}
    for name, values in expected.items():
        found = table[name][0], table[f"{name}_err"][0]
        assert_allclose(found, [values.mean(), values.std()], atol=values.std() / 40)
    assert "lacks the group survey = B" in table["reason"][1]


@pytest.mark.parametrize("trend", [True, False])
def test_omega_m_is_that_of_the_samples_diagram(expansion, trend):
    sample = inputs()[0][bootstrap_rows(150, 0)]
    diagram = fc.calibrate(sample, expansion, seed=1).hubble_diagram(sample, trend=trend)
    table = run(repeats=1, omega_m=True, trend=trend)
    assert_row(table, 0, fc.fit_cosmology(diagram, seed=1), ["Omega_m0"], sigmas=1e-4)
    assert ("no trend in redshift" in repr(table)) != trend


@pytest.mark.parametrize("tilt", [0.0, 0.3])
def test_a_mocks_row_is_what_the_single_calls_give(monkeypatch, tilt):
    quasars, supernovae = inputs()
    quasars = dataclasses.replace(quasars, log_fx=quasars.log_fx + tilt * np.log1p(quasars.z))
    seen, observe = [], mocks.Mocks.observe
    monkeypatch.setattr(mocks.Mocks, "observe", lambda *given: seen.append(observe(*given)) or seen[-1])
    options = {"evolve": ["beta"]} if tilt else {}
    table = fc.repeat_calibration(quasars, supernovae, "mocks", 1, omega_m=True, draws=100, seed=5, **options)
    candles = seen[0].candles
    calibration = fc.calibrate(candles, seen[0].expansion, seed=1, **options)
    fit = fc.fit_cosmology(calibration.hubble_diagram(candles), seed=1)
    assert_row(table, 0, calibration, sigmas=1e-8)
    assert_row(table, 0, fit, ["Omega_m0"], sigmas=1e-8)
    below = np.mean(fit.column("Omega_m0") < table.truth["Omega_m0"])
    assert table["Omega_m0_rank"][0] == pytest.approx(below, abs=1e-3)


def test_bursts_on_other_probes_say_so():
    bursts, probes = fc.simulate.bursts(seed=1), [fc.simulate.bao(seed=2), fc.simulate.chronometers(seed=3)]
    table = fc.repeat_calibration(bursts, probes, "jackknife", 3, omega_m=True, draws=100, w0_spread=0.2, seed=5)
    sample = bursts[np.arange(len(bursts)) != 2]
    fit = fc.calibrate(sample, fc.reconstruct(*probes, draws=100, w0_spread=0.2, seed=5), seed=1)
    assert_row(table, 2, fit)
    assert_row(table, 2, fc.fit_cosmology(fit.hubble_diagram(sample), seed=1), ["Omega_m0"], sigmas=0.1)
    words = f"{table!r} {table.summary()} {table.plan}"
    assert "BAO and chronometers that calibrate the bursts" in words
    assert "supernova" not in words
    assert "quasar" not in words


def test_a_reconstruction_that_does_not_know_its_calibrators(expansion):
    quasars, bursts = inputs()[0], fc.simulate.bursts(seed=1)
    indirect = fc.reconstruct(fc.calibrate(quasars, expansion, seed=1).hubble_diagram(quasars), draws=100, seed=1)
    table = fc.repeat_calibration(bursts, indirect, lambda bursts, k, rng: bursts, 1, omega_m=True, seed=1)
    diagram = fc.calibrate(bursts, indirect, seed=1).hubble_diagram(bursts)
    assert_row(table, 0, fc.fit_cosmology(diagram, seed=1), ["Omega_m0"])
    with pytest.raises(fc.InputError, match="this reconstruction was made with quasars"):
        fc.repeat_calibration(bursts, indirect, "mocks", 1)


def test_bad_calibrators(expansion):
    quasars, supernovae = inputs()
    for calibrators, options, message in [
        ([], {}, "not on nothing"),
        ([expansion, supernovae], {}, "not on Reconstruction, Supernovae"),
        (np.zeros((3, 150)), {}, "not on ndarray"),
        ((supernovae, supernovae), {}, "twice"),
        (expansion, {"w0_spread": 0}, "made with w0_spread = 0.5"),
    ]:
        with pytest.raises(fc.InputError, match=message):
            fc.repeat_calibration(quasars, calibrators, repeats=1, **options)


def test_a_scheme_that_returns_something_else():
    returned = [None, fc.simulate.bursts(seed=1)]
    reasons = run(lambda quasars, k, rng: returned[k], 2)["reason"]
    assert "returned NoneType" in reasons[0]
    assert "another kind of candle" in reasons[1]


@pytest.mark.parametrize("step", ["calibration", "Omega_m0", "reconstruction"])
def test_an_unconverged_fit_is_a_failed_row(monkeypatch, step):
    def unconverged(found):
        return dataclasses.replace(found, converged=False)

    module, name, spoil = {
        "calibration": (analysis, "pool", unconverged),
        "Omega_m0": (analysis, "solve", lambda found: dataclasses.replace(found, samples=unconverged(found.samples))),
        "reconstruction": (mocks, "condition", unconverged),
    }[step]
    sound = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given, **named: spoil(sound(*given, **named)))
    quasars, supernovae = inputs()
    probe = fc.simulate.bao(seed=2) if step == "Omega_m0" else supernovae  # With supernovae Ωm is only integrated.
    table = fc.repeat_calibration(quasars, probe, "mocks" if module is mocks else "bootstrap", 1, omega_m=True, seed=5)
    assert table["status"][0] == "failed"
    assert f"{step} did not converge" in table["reason"][0]
    assert np.isnan(table["gamma"][0])


def test_a_slope_that_is_not_measured_is_a_failed_row():
    table = run(lambda quasars, k, rng: dataclasses.replace(quasars, log_fuv_err=np.full(150, 0.9)), 1)
    assert "slope is not measured" in table["reason"][0]


def test_a_faulty_reconstruction_makes_the_table_invalid(expansion, tmp_path):
    fc.repeat_calibration(inputs()[0], dataclasses.replace(expansion, converged=False), repeats=2, out=tmp_path)
    table = fc.Repeats.read(tmp_path)
    assert not table.valid
    assert "NOT VALID" in repr(table)
    assert table.notes[0].startswith("the reconstruction is not valid: NOT CONVERGED")
    assert run(repeats=1).valid


def test_omega_m_is_not_valid_if_the_calibrators_reject_its_model():
    z = np.linspace(0.1, 2, 15)
    rates = fc.Cosmology(H0=70, Omega_m0=0.3, w0=-0.6).H_over_H0(z)
    clocks = fc.Chronometers(z=z, H=70 * rates, covariance=np.diag((0.1 * rates) ** 2))
    table = fc.repeat_calibration(inputs()[0], clocks, repeats=1, omega_m=True, draws=100, seed=1)
    assert not table.valid
    assert table.notes[0].startswith("in flat ΛCDM")


def test_a_samplers_noise_stays_out_of_the_jackknife(expansion):
    one, other = (
        fc.repeat_calibration(inputs()[0], expansion, "jackknife", 8, scatter="student", seed=seed) for seed in (1, 2)
    )
    assert np.std(one["gamma"] - other["gamma"]) * np.sqrt(150 / 2) < 0.33 * one["gamma_err"].mean()
