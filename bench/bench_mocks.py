"""Fits of mocks: their speed against iminuit, and their misses against fits from many starts."""

import numpy as np
import numpy_cosmology as plain
from bench_fits import afresh, samples, seconds  # noqa: F401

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
    bench.compare("compare_models on DESI and Pantheon+, 10,000 mocks", ours, peers, target=500, error=error, note=note)
