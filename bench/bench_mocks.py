"""Fits of mocks: their speed against iminuit, and their misses against fits from many starts."""

from functools import partial

import hard_mocks
import numpy as np
import numpy_cosmology as plain
import pytest
from bench_fits import afresh, samples, seconds  # noqa: F401
from bench_reading import peak_bytes
from scipy import stats

import fastcosmo as fc

MOCKS = 10_000


def test_comparison(bench, samples):  # noqa: F811
    def ours():
        return fc.compare_models(*afresh(samples), model="w0wacdm", mocks=MOCKS, seed=1)

    test, peers, error, count = ours(), {}, None, 12
    if iminuit := bench.peer("iminuit"):
        terms, rng = [plain.term(each) for each in samples], np.random.default_rng(1)
        truth = test.null_best | {"w0": -1.0, "wa": 0.0}
        mocks = [
            [each.predict(truth) + sample.cholesky @ rng.standard_normal(len(sample)) for each, sample in pair]
            for pair in [list(zip(terms, samples, strict=True))] * count
        ]

        def cost(Omega_m0, h_rd, w0, w_early):
            """In w0 + wa, so that the constraint is a limit."""
            return plain.chi2(terms, {"Omega_m0": Omega_m0, "h_rd": h_rd, "w0": w0, "wa": w_early - w0})

        def gain(values):
            for each, observed in zip(terms, values, strict=True):
                each.observed = observed
            minuit = iminuit.Minuit(cost, truth["Omega_m0"], truth["h_rd"], -1.0, -1.0)
            minuit.strategy = 0
            minuit.limits = [*(plain.BOUNDS[name] for name in ("Omega_m0", "h_rd", "w0")), (-8, 0)]
            minuit.errors = [0.01, 0.7, 0.05, 0.3]
            minuit.fixed["w0", "w_early"] = True
            null = minuit.migrad().fval
            minuit.fixed["w0", "w_early"] = False
            return null - minuit.migrad().fval

        theirs = []
        peers["a loop of iminuit fits"] = seconds(lambda: theirs.extend(map(gain, mocks))) * MOCKS / count
        bao, sne = samples
        found = [
            fc.compare_models(
                fc.BAO(bao.z, bao.quantity, ratios, bao.covariance, simulated=True),
                fc.Supernovae(sne.z, magnitudes, sne.covariance, z_helio=sne.z_helio, simulated=True),
                mocks=10,
            ).delta_chi2
            for ratios, magnitudes in mocks
        ]
        # From its one start, iminuit can miss the minimum near Ωm = 0, and so gain less.
        error = float(np.median(abs(np.subtract(found, theirs))))
        assert error < 0.005 and np.subtract(found, theirs).min() > -0.005
    assert test.valid
    note = f"{count} of iminuit's mocks are timed, from one start each and with strategy 0; the error is in Δχ²"
    bench.compare(
        "compare_models on DESI and Pantheon+, 10,000 mocks", ours, peers, target=1500, error=error, note=note
    )


def test_with_the_cmb_or_a_user_s_model(bench, samples):  # noqa: F811
    def compared(*others, model="w0wacdm"):
        return fc.compare_models(*afresh(samples), *others, model=model, mocks=MOCKS, seed=1)

    own = fc.Model("mine", w=lambda z, w0, wa: w0 + wa * z / (1 + z), constraint=lambda w0, wa: w0 + wa < 0)
    works = {"with the CMB": lambda: compared(fc.datasets.cmb()), "with a user's w(z)": lambda: compared(model=own)}
    with_cmb, with_own = (work() for work in works.values())
    # With the CMB the model is all but linear, so Wilks' theorem gives the law. The user's model is w0–wa itself.
    errors = [
        stats.kstest(with_cmb.mock_delta_chi2, stats.chi2(2).cdf).statistic,
        abs(with_own.mock_delta_chi2 - compared().mock_delta_chi2).max(),
    ]
    notes = ["its mocks' Δχ² are within {:.3f} in probability of Wilks' law", "each Δχ² is within {:.0e} of w0–wa's"]
    assert with_cmb.valid and with_own.valid and errors[0] < 0.02 and errors[1] < hard_mocks.MISS
    plain_seconds = bench.time(compared)
    for (name, work), note, error in zip(works.items(), notes, errors, strict=True):
        ratio = bench.time(work) / plain_seconds
        bench.figure(f"compare_models {name}, over that without", ratio, "×", at_most=2, note=note.format(error))


def test_more_mocks(bench, samples):  # noqa: F811
    few, many = (partial(fc.compare_models, *samples, mocks=mocks, seed=1) for mocks in (MOCKS, 10 * MOCKS))
    first, second = few(), many()
    assert abs(first.p_value - second.p_value) < 4 * first.p_value_error
    bench.figure("compare_models, 100,000 mocks over 10,000", bench.time(many) / bench.time(few), "×", at_most=12)
    with bench.threads(1):  # Else the peak depends on how the threads' pieces overlap.
        growth = (peak_bytes(many) - peak_bytes(few)) / (9 * MOCKS) / 8
    bench.figure("compare_models, memory for each further mock", growth, "numbers", at_most=1.1)


def test_more_cells(bench):
    def grid(count):
        surveys = {f"mock {k}": [fc.simulate.bao(seed=k % 2)] for k in range(count)}
        return fc.fit_grid(surveys, models=["lcdm", "wcdm", "w0wacdm"], mocks=1000, seed=1)

    few, many = grid(2), grid(20)
    assert all(row.fit for row in many.rows)
    assert all(many.row(row.data, row.model).sigma == row.sigma for row in few.rows)
    ratio = bench.time(lambda: grid(20)) / bench.time(lambda: grid(2))
    bench.figure("fit_grid with 1000 mocks, 60 cells over 6", ratio, "×", at_most=12)


@pytest.mark.parametrize("case", hard_mocks.CASES)
def test_missed_minima(bench, samples, case):  # noqa: F811
    excesses = hard_mocks.excesses(case, mocks=400, more_starts=8)
    missed = 100 * np.mean(excesses > hard_mocks.MISS)
    note = f"of 400, a quarter with 1.8 times the noise; the worst is {max(excesses.max(), 0):.1g} above many starts"
    assert missed <= 1
    bench.figure(f"mocks that miss the least χ² by {hard_mocks.MISS}: {case}", missed, "%", at_most=1, note=note)
