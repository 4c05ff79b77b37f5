"""A LINMIX sweep against what NumPy needs just to draw its random numbers."""

import numpy as np
from naive_linmix import gibbs, mock

import fastcosmo as fc
from fastcosmo.inference import linmix

N, SWEEPS = 2421, 50


def test_sweep(bench):
    rng = np.random.default_rng(1)
    data = mock(rng, N, x_err=0.05, y_err=0.1)
    points, _, _ = linmix._standardised(linmix._checked(**data, upper_limit=False))
    (chain,) = linmix._start(points, np.empty(0, dtype=np.intp), 3, [np.random.default_rng(2)])
    trace, normals, uniforms = np.empty((SWEEPS, 3)), np.empty(2 * N), np.empty(N)

    def draws():
        for _ in range(SWEEPS):
            rng.standard_normal(out=normals)
            rng.random(out=uniforms)

    peers = {"NumPy's random numbers alone": draws, "NumPy sampler": lambda: gibbs(rng, SWEEPS, **data)}
    work = f"LINMIX sweep, {N} points, 3 components"
    bench.compare(work, lambda: chain.run(trace), peers, per=SWEEPS, target=1 / 3, note="at most 3 times the draws")

    fit = fc.linmix(**data, seed=1, effective_size=2000)
    reference = gibbs(rng, 1500, **data)[300:]
    assert np.all(np.abs(fit.mean - reference.mean(axis=0)) < 0.25 * reference.std(axis=0))


def test_whole_fit(bench):
    data = mock(np.random.default_rng(1), N, x_err=0.05, y_err=0.1)
    bench.compare(f"LINMIX to 10,000 effective samples, {N} points", lambda: fc.linmix(**data, seed=1), {})
