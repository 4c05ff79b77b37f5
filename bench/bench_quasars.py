"""The quasar likelihood, the calibration and the reconstruction, on simulated catalogues."""

import dataclasses
import math
import subprocess
import sys
import time
import timeit
from functools import partial

import numpy as np
import pytest
from mock_candles import fetched
from numpy_likelihood import broadcasting, near_mode, standard_chain_seconds, standard_inputs, two_products

import fastcosmo as fc


def fresh(expansion):
    """The same reconstruction with nothing cached, so that all set-up is counted."""
    return dataclasses.replace(expansion)


def real_inputs():
    if not fetched():
        pytest.skip("needs the real catalogues")
    return fc.datasets.lusso2020(), fc.reconstruct(fc.datasets.pantheon(), seed=1)


def against_emcee(quasars, expansion, **form):
    """How far the means are from our emcee's, in σ, once that and the errors have been asserted."""
    quick, slow = (fc.calibrate(quasars, expansion, method=method, seed=1, **form) for method in ("auto", "emcee"))
    errors = np.sqrt(np.diag(slow.covariance))
    error = np.abs((quick.mean - slow.mean) / errors).max()
    assert quick.effective_size >= 10_000 and error < 0.05
    np.testing.assert_allclose(np.sqrt(np.diag(quick.covariance)), errors, rtol=0.05)
    return error


def test_likelihood(bench):
    quasars, _, expansion = standard_inputs()
    matrix, batch = expansion.log_distance(quasars.z), near_mode(quasars, expansion, 64)
    ours, products = fc.QuasarLikelihood(quasars, expansion, extrapolate=True), two_products(quasars, matrix)
    error = np.abs(ours(batch) - products(batch)).max()
    assert error < 1e-6 and abs(ours(batch[0]) - broadcasting(quasars, matrix)(batch[0])) < 1e-6

    peers = {"NumPy, two products": lambda: products(batch)}
    batched = bench.compare(
        "ln L, 2421 × 1000, batches of 64", lambda: ours(batch), peers, target=20, error=error, per=64
    )
    peers = {"NumPy, two products": lambda: products(batch[0])}
    single = bench.compare("ln L, one vector a call", lambda: ours(batch[0]), peers, target=40, error=error)

    from_array = fc.QuasarLikelihood(quasars, matrix)
    error = np.abs(from_array(batch) - products(batch)).max()
    assert error < 1e-6
    peers = {"NumPy, two products": lambda: products(batch)}
    bench.compare(
        "ln L, batches of 64, draws as an array", lambda: from_array(batch), peers, target=20, error=error, per=64
    )

    set_up = bench.time(lambda: fc.QuasarLikelihood(quasars, fresh(expansion), extrapolate=True))
    theirs = bench.time(lambda: two_products(quasars, fresh(expansion).log_distance(quasars.z)))
    bench.figure("ln L set-up, from a reconstruction", set_up, "s")
    bench.figure("ln L set-up, from an array", bench.time(lambda: fc.QuasarLikelihood(quasars, matrix)), "s")
    bench.figure("ln L set-up, NumPy's two products", theirs, "s")
    gains = {
        "single calls": bench.time(lambda: products(batch[0])) - single,
        "vectors in batches": bench.time(lambda: products(batch)) / 64 - batched,
    }
    for kind, gain in gains.items():
        bench.figure(f"{kind} that repay all our set-up", math.ceil(set_up / gain), "")


def test_exact_loop(bench):
    quasars, _, expansion = standard_inputs()
    matrix, batch = expansion.log_distance(quasars.z), near_mode(quasars, expansion, 16)
    expected, peers = two_products(quasars, matrix)(batch), {}
    if jax := bench.peer("jax"):
        jax.config.update("jax_enable_x64", True)
        on_device, one = jax.numpy.asarray(matrix), broadcasting(quasars, matrix, jax.numpy)
        direct, products = jax.jit(one), jax.jit(two_products(quasars, matrix, jax.numpy))
        assert abs(direct(batch[0], on_device) - expected[0]) < 1e-6 and np.abs(products(batch) - expected).max() < 1e-6
        peers["JAX, the formula"] = 16 * bench.time(lambda: direct(batch[0], on_device).block_until_ready())
        peers["JAX, two products"] = lambda: products(batch).block_until_ready()
    for source, draws, target in ("a reconstruction", expansion, 1.2), ("an array", matrix, None):
        ours = fc.QuasarLikelihood(quasars, draws, extrapolate=True)
        error = np.abs(ours.exact(batch) - expected).max()
        assert error < 1e-6
        work = partial(ours.exact, batch)
        bench.compare(f"exact loop, from {source}", work, peers, target=target, error=error, per=16)


def test_calibrate(bench):
    quasars, _, expansion = standard_inputs()
    error = against_emcee(quasars, expansion)
    bench.compare(
        "calibrate, all set-up counted",
        lambda: fc.calibrate(quasars, fresh(expansion), seed=1),
        {"2000 × 32 emcee steps on NumPy": standard_chain_seconds()},
        target=4000,
        error=error,
        budget=1,
        note="error: in σ, against our emcee",
    )


@pytest.mark.parametrize(
    ("name", "truth", "form"),
    [
        ("Student's t", {"nu": 9, "delta": 0.206}, {"scatter": "student"}),
        ("a fitted flux limit", {"flux_limit": -31.98, "limit_width": 0.34, "delta": 0.244}, {"flux_limit": "fit"}),
        ("covariate scatter", {"delta_x": 0.186, "delta": 0.196}, {"covariate_scatter": True}),
    ],
)
def test_other_forms(bench, name, truth, form):
    quasars, expansion = fc.simulate.quasars(seed=2, **truth), standard_inputs()[2]
    error = against_emcee(quasars, expansion, **form)
    plain, other = in_turns(
        [lambda each=each: fc.calibrate(quasars, fresh(expansion), seed=1, **each) for each in ({}, form)]
    )
    note = f"{1e3 * other:.0f} ms against {1e3 * plain:.1f} ms; {error:.2f}σ from our emcee"
    bench.figure(f"calibrate with {name}, over the plain one's time", other / plain, "×", at_most=20, note=note)


@pytest.mark.parametrize(("name", "form"), [("plain", {}), ("with a fitted flux limit", {"flux_limit": "fit"})])
def test_real_quasars(bench, name, form):
    quasars, expansion = real_inputs()
    bench.compare(
        f"calibrate the real quasars, {name}",
        lambda: fc.calibrate(quasars, fresh(expansion), seed=1, **form),
        {},
        error=against_emcee(quasars, expansion, **form),
        note="error: in σ, against our emcee",
    )


def test_audit(bench):
    quasars, expansion = real_inputs()
    assert fc.audit(quasars, expansion, seed=1).survivors == ["drift", "flux_limit", "covariate_scatter"]
    plain, whole = in_turns(
        [lambda work=work: work(quasars, fresh(expansion), seed=1) for work in (fc.calibrate, fc.audit)]
    )
    note = f"{whole:.1f} s against {1e3 * plain:.1f} ms"
    bench.figure("audit of the real quasars, in plain calibrations", whole / plain, "×", at_most=1500, note=note)


def in_turns(calls):
    """Seconds for each call, the best of three turns. A turn lasts as long for a quick call as for the slowest, up to
    half a second, or the quick ones alone could find a quiet moment of the machine."""
    once = [min(timeit.repeat(call, number=1, repeat=2)) for call in calls]
    numbers = [max(1, round(min(max(once), 0.5) / each)) for each in once]
    turns = [[timeit.timeit(call, number=n) / n for call, n in zip(calls, numbers, strict=True)] for _ in range(3)]
    return np.min(turns, axis=0).tolist()


def test_growth(bench):
    quasars, supernovae, expansion = standard_inputs()
    sizes = (1_000, 10_000, 100_000, 1_000_000)
    by_quasars = [(fc.simulate.quasars(n, seed=5), expansion) for n in sizes]
    by_draws = [(quasars, fc.reconstruct(supernovae, draws=n, seed=5)) for n in sizes[:3]]
    works = {
        "calibrate": lambda q, e: fc.calibrate(dataclasses.replace(q), fresh(e), seed=1),
        "ln L set-up": lambda q, e: fc.QuasarLikelihood(q, fresh(e)),
    }
    for what, cases in ("quasars", by_quasars), ("draws", by_draws):
        lines = {name: in_turns([partial(work, *case) for case in cases]) for name, work in works.items()}
        batch = near_mode(quasars, expansion, 64)
        lines["ln L, 64 vectors"] = in_turns([partial(fc.QuasarLikelihood(*case), batch) for case in cases])
        for name, seconds in lines.items():
            bench.series(f"Growth with {what} (simulated)", name, sizes[: len(cases)], seconds, xlabel=what)
            worst = max(np.divide(seconds[1:], seconds[:-1]))
            bench.figure(f"{name}: worst growth for 10× the {what}", worst, "×", at_most=12)
        if what == "quasars":
            bench.figure("calibrate, 10⁶ quasars × 1000 draws", lines["calibrate"][-1], "s")


def test_memory(bench):
    script = """
import fastcosmo as fc
expansion = fc.reconstruct(fc.simulate.supernovae(seed=1), seed=1)
assert fc.calibrate(fc.simulate.quasars(10**6, seed=1), expansion, extrapolate=True, seed=1).n_candles == 10**6
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    if sys.platform == "linux":
        peak = int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
        bench.figure("calibrate, 10⁶ quasars: peak memory of the process", peak / 1024, "MB", at_most=2000)


def test_reconstruct(bench):
    for count in 1_000, 10_000:
        supernovae = fc.simulate.supernovae(count, seed=1)
        seconds = bench.time(lambda s=supernovae: fc.reconstruct(s, seed=1))
        bench.figure(f"reconstruct, {count:,} supernovae", seconds, "s")
        began = time.perf_counter()
        fc.reconstruct(dataclasses.replace(supernovae), seed=1)
        bench.figure("  with the catalogue's checks, factor and hash", time.perf_counter() - began, "s")


def test_threads(bench):
    quasars, supernovae, expansion = standard_inputs()
    like, batch = fc.QuasarLikelihood(quasars, expansion), near_mode(quasars, expansion, 1024)
    works = {
        "ln L, 64 vectors": lambda: like(batch[:64]),
        "ln L, 1024 vectors": lambda: like(batch),
        "calibrate": lambda: fc.calibrate(quasars, fresh(expansion), seed=1),
        "reconstruct, 1048 supernovae": lambda: fc.reconstruct(supernovae, seed=1),
    }
    for name, work in works.items():
        with bench.threads(1):
            alone = bench.time(work)
        with bench.threads(2):
            bench.compare(f"{name}, two threads", work, {"one thread": alone})


def test_residual_gp(bench):
    from scipy.linalg import cho_factor, cho_solve

    from fastcosmo.expansion.prior import MaternNoise

    quasars, _, expansion = standard_inputs()
    quasars = quasars[np.argsort(quasars.z)]
    linear = fc.calibrate(quasars, expansion, extrapolate=True, seed=1).linearise()
    t, variances, residuals = np.log1p(quasars.z), linear.error**2, linear.residual[:, None]

    def ours():
        noise = MaternNoise(t, variances, 0.05, 0.2)
        return noise.log_determinant + (residuals * noise.solve(residuals)).sum()

    # The matrix is made beforehand, so the peer pays only for its factor and one solve.
    gaps = np.sqrt(3) * np.abs(t[:, None] - t) / 0.2
    matrix = np.asfortranarray(0.05**2 * (1 + gaps) * np.exp(-gaps) + np.diag(variances))

    def dense():
        factor = cho_factor(matrix, lower=True, check_finite=False)
        return (
            2 * np.log(np.diag(factor[0])).sum() + (residuals * cho_solve(factor, residuals, check_finite=False)).sum()
        )

    error = abs(ours() - dense())
    assert error < 1e-4
    bench.compare("residual GP, one ln L on 2421", ours, {"dense Cholesky": dense}, target=50, error=error)
