import json

import audit_mocks
import naive_quasars as naive
import numpy as np
import pytest

import fastcosmo as fc
from fastcosmo.candles.diagnostics.anomalies import find_oddities
from fastcosmo.candles.relation.design import Design
from fastcosmo.candles.relation.form import Form
from fastcosmo.candles.relation.population import Deconvolved


@pytest.mark.parametrize("truth", audit_mocks.TRUTHS)
def test_the_true_explanation_survives_and_the_plain_one_only_if_true(truth):
    survived, plain_rejected = audit_mocks.judged(truth, 1, mocks=100)
    assert survived == 1 and plain_rejected == (truth != "plain")


POPULATIONS = {
    "gaussian": lambda unit, z: unit,
    "cut off": lambda unit, z: (np.abs(unit) - 0.8) / 0.6,
    "narrowing": lambda unit, z: unit * (1.5 - 0.45 * z),
}


@pytest.mark.parametrize("shape", POPULATIONS)
def test_mocks_follow_the_mean_and_the_scatter_of_y_in_any_population(shape):
    rng, count = np.random.default_rng(1), 30_000
    z = rng.uniform(0.3, 2, count)
    distances, true = naive.log_distance(z), z + 0.4 * POPULATIONS[shape](rng.standard_normal(count), z)
    x, y = rng.normal(true, 0.25), rng.normal(true, 0.1)
    candles = fc.Candles(z, y=y - 2 * distances, y_err=0, x=x, x_err=0.01, simulated=True)
    design = Design.of(Form(covariate_scatter=True), candles, distances)
    pivoted = design.relation.shear(1) @ [1.0, 0.0, 0.1, 0.25]
    residual = design.predict(pivoted).residual

    def misfit(truth):
        """The rms gap between the residuals of the data and of mocks, in cells of redshift and covariate."""
        mocks, gaps = residual + design.mocks(pivoted, 10, rng, truth).changes, []
        for stratum in np.array_split(np.argsort(z), 3):
            for cell in np.array_split(stratum[np.argsort((x - z)[stratum])], 5):
                gaps += [mocks[:, cell].mean() - residual[cell].mean(), mocks[:, cell].std() - residual[cell].std()]
        return np.sqrt(np.mean(np.square(gaps)))

    # A cell's own noise is 0.005, and that of the fitted population is as large.
    assert misfit(Deconvolved.of(design, pivoted).draw(10, rng)) < 0.01
    assert (misfit(None) > 0.02) == (shape != "gaussian")


def test_an_audit_of_bursts_reports_whole(mock_expansion, tmp_path, set_threads, capsys):
    bursts = fc.simulate.bursts(seed=1)
    report = fc.audit(bursts, mock_expansion, seed=1, progress=True)
    assert "audit" in capsys.readouterr().err
    assert "plain" in report.survivors and report.verdict.startswith("The plain relation survives")
    assert report["drift"].delta_chi2 == pytest.approx(
        fc.calibrate(bursts, mock_expansion, evolve=["beta"]).delta_chi2, abs=0.02
    )
    assert "quasars" not in repr(report) and all("simulated" in each for each in (repr(report), report.to_latex()))
    report.save(tmp_path / "audit")
    set_threads(1)
    for again in fc.load(tmp_path / "audit"), fc.audit(bursts, mock_expansion, seed=1):
        assert json.dumps(again.summary(), allow_nan=False) == json.dumps(report.summary())
    fixed = fc.audit(bursts, fc.simulate.log_distance(bursts.z)[None], seed=1)
    assert fixed.summary()["explanations"]["plain"]["omega_m"] is None and "none" in repr(fixed)


def test_a_sample_too_small_to_show_anything_keeps_every_explanation(mock_expansion):
    report = fc.audit(fc.datasets.a118()[:18], mock_expansion, mocks=100, seed=1)
    assert len(report.survivors) == 4 and all(each.log_bayes_factor < 1 for each in report.explanations)


def test_a_flux_limit_is_not_taken_for_a_varying_scatter(mock_expansion):
    quasars = fc.simulate.quasars(1500, flux_limit=-31.4, limit_width=0.1, seed=1)
    fit = fc.calibrate(quasars, mock_expansion, flux_limit="fit", effective_size=500, seed=1)
    assert not any(each.found for each in find_oddities({"a flux limit": fit}, quasars, None))


def test_oddities_are_found(mock_expansion):
    quasars = fc.simulate.quasars(900, seed=1, nu=5, delta=0.2, delta_z=-1.0)
    survey = np.random.default_rng(7).choice(["north", "south"], 900)
    odd = fc.Quasars(
        quasars.z,
        quasars.x,
        quasars.x_err,
        quasars.y + 0.2 * (survey == "north"),
        quasars.y_err,
        extra={"survey": survey},
    )
    report = fc.audit(odd, mock_expansion, groups="survey", mocks=100, seed=1)
    assert [each.name for each in report.oddities if each.found] == [
        "heavy tails",
        "varying scatter",
        "offsets by survey",
    ]
    assert "only a guide" in report.notes[-1]
    with pytest.raises(fc.InputError, match="mocks = 20 is below"):
        fc.audit(odd, mock_expansion, mocks=20)
