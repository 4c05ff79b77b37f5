"""Fits of w0–wa to DESI and Pantheon+, with and without the CMB, against emcee, CosmoFit and cosmologix."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import numpy_cosmology as plain
import peer_posteriors as peers
import pytest

import fastcosmo as fc
from fastcosmo.datasets import store
from fastcosmo.fits.combined import Combined
from fastcosmo.fits.given import gather
from fastcosmo.inference.chains import autocorrelation_time
from fastcosmo.models.theory import Theory

SIZE = 10_000
START = {"Omega_m0": 0.3, "w0": -0.9, "wa": -0.2, "h_rd": 100.0}
WITH_CMB = ("Omega_m0", "w0", "wa", "H0", "omega_b")
WALKERS = 64
LEVELS = (0.025, 0.16, 0.5, 0.84, 0.975)


@pytest.fixture(scope="module")
def samples():
    if any(store.status(name) != "present" for name in store.SOURCES if name.startswith("pantheon_plus/")):
        pytest.skip("needs Pantheon+: run `fastcosmo data`")
    return fc.datasets.desi_dr2(), fc.datasets.pantheon_plus()


def afresh(samples):
    """The same data from their arrays, so that the covariance's factor and its compression are paid for."""
    bao, sne = samples
    return bao, fc.Supernovae(sne.z, sne.magnitude, sne.covariance, z_helio=sne.z_helio)


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def constrained(log_density):
    """With w0 + wa < 0, for points that begin with Ωm, w0 and wa."""
    return lambda points: np.where(points[:, 1] + points[:, 2] < 0, log_density(points), -np.inf)


def quick_density(data, names):
    """The package's ln p in the peers' parameters: the same function as theirs, but cheap enough for a long chain."""
    theory = Theory.checked("w0wacdm")
    scanned = {"h_rd"} & {*names}
    combined = Combined(gather("the benchmark", data, theory, None, True, {}), theory, scanned)
    assert combined.names == tuple(names)
    tables = combined.tables(combined.curves.without_candles())
    low, high = combined.ranges

    def function(points):
        inside = ((low <= points) & (points <= high)).all(axis=1)
        return np.where(inside, -0.5 * combined.evaluate(tables, points).chi2, -np.inf)

    return function


def posterior(samples, *others):
    return fc.fit_cosmology(*afresh(samples), *others, model="w0wacdm", effective_size=SIZE, seed=1)


def probability_error(points, reference):
    """The largest error in the probability below one of the reference's quantiles."""
    size = reference.shape[-1]
    quantiles = np.quantile(reference.reshape(-1, size), LEVELS, axis=0)
    return abs(np.mean(points.reshape(-1, 1, size) < quantiles, axis=0).T - LEVELS).max()


def test_posterior(bench, samples):
    log_posterior = quick_density(samples, START)
    fit = posterior(samples)
    terms = [plain.term(each) for each in samples]
    peer = constrained(plain.log_posterior(terms, list(START)))
    np.testing.assert_allclose(peer(fit.samples[:200]), log_posterior(fit.samples[:200]), atol=0.005)

    # The peer's steps are timed, and their number is that which a chain on the same density needs.
    chains = {
        "NumPy and emcee": plain.chain(log_posterior, list(START.values()), 12_000, WALKERS)[1000:],
        "the same, in coordinates chosen for this fit": plain.straightened_chain(log_posterior, 8000, WALKERS)[500:],
    }
    usual, straightened = chains
    taus = {name: autocorrelation_time(chain) for name, chain in chains.items()}
    error = probability_error(fit.samples, chains[straightened])
    assert fit.converged and fit.effective_size >= SIZE and error < 0.025

    set_up = bench.time(lambda: [plain.term(each) for each in samples])
    step = bench.time(lambda: plain.chain(peer, list(START.values()), 40, WALKERS)) / 41  # With the starting points.
    bench.compare(
        "w0–wa on DESI and Pantheon+, 10,000 effective samples",
        lambda: posterior(samples),
        {name: set_up + step * tau * SIZE / WALKERS for name, tau in taus.items()},
        target={usual: 500},
        error=error,
        peer_errors={usual: probability_error(chains[usual], chains[straightened])},
        budget=1.5,
        note=f"40 of emcee's steps are timed, and scaled to τ = {taus[usual]:.0f} and {taus[straightened]:.0f} with no "
        "burn-in; the errors are in a probability, against the second chain",
    )


class Peer(NamedTuple):
    """The seconds for its samples, its ln p, and the ratio that is asked."""

    seconds: float
    density: Callable
    target: float | None = None


def on_cosmofit(bench, cmb, best, points, tau, notes):
    """Its set-up is not counted, since that is mostly the reading of files."""
    if not bench.peer("cosmofit"):
        return {}
    density = peers.cosmofit_density(cmb, best)
    threads = fc.get_threads()
    with bench.threads(1):
        each = bench.time(lambda: density(points[:50])) / 50
    notes.append(f"CosmoFit takes {1e3 * each:.2f} ms a point, shared without loss among {threads} processes")
    return {"CosmoFit and emcee": Peer(each / threads * tau * SIZE, density, 1000)}


def on_cosmologix(bench, data, points, log_posterior, tau, notes):
    """Its compilation is not counted. Like emcee's τ, NUTS's gradients are counted on the package's quicker ln p."""
    if not (bench.peer("cosmologix") and bench.peer("blackjax")):
        return {}
    set_up = bench.time(lambda: peers.cosmologix_likelihoods(*data))
    *late, early = peers.cosmologix_likelihoods(*data)
    # Its sound horizon is four times slower side by side than in turn, which uses one thread.
    of_late = peers.cosmologix_densities(late, batched=True)
    of_early = peers.cosmologix_densities([early], batched=False)
    batch = points[: peers.BATCH]
    size = points.shape[1]
    late_costs, early_costs = (
        np.array([bench.time(partial(call, batch)) / len(batch) for call in calls]) for calls in (of_late, of_early)
    )
    costs = late_costs + early_costs / fc.get_threads()
    differentiable = peers.with_gradient(log_posterior, points.std(axis=0))
    gradients = peers.nuts_gradients_a_sample(differentiable, points.mean(axis=0), np.cov(points.T), 5000)
    on_gaussian = peers.nuts_gradients_a_sample(lambda x: -0.5 * x @ x, np.zeros(size), np.eye(size), 20_000)
    calls = np.array([tau, gradients])
    notes.append(
        f"cosmologix takes {1e6 * costs[0]:.0f} µs a point and {1e6 * costs[1]:.0f} µs a gradient, of which "
        f"{1e6 * late_costs[0]:.0f} and {1e6 * late_costs[1]:.0f} are not the CMB's; NUTS needs {gradients:.1f} "
        f"gradients a sample, and {on_gaussian:.1f} on a Gaussian"
    )

    def density(points):
        return of_late[0](points) + of_early[0](points)

    times = set_up + costs * calls * SIZE
    found = {
        f"cosmologix and {sampler}": Peer(each, density, 200 if each == times.min() else None)
        for sampler, each in zip(("emcee", "NUTS"), times, strict=True)
    }
    return found | {
        "NUTS, if the posterior were Gaussian": Peer(set_up + costs[1] * on_gaussian * SIZE, density),
        "the better, if its CMB took no time": Peer(set_up + min(late_costs * calls) * SIZE, density),
    }


def test_posterior_with_the_cmb(bench, samples):
    cmb = fc.datasets.cmb()
    fit = posterior(samples, cmb)
    points = np.column_stack([fit.column(name) for name in WITH_CMB])
    log_posterior = quick_density((*samples, cmb), WITH_CMB)
    chain = plain.chain(log_posterior, points[:: len(points) // WALKERS][:WALKERS], 4000)[200:]
    tau = autocorrelation_time(chain)
    error = probability_error(points, chain)
    assert fit.valid and fit.effective_size >= SIZE and error < 0.025

    notes = [f"emcee has τ = {tau:.0f}, with differential moves and no burn-in"]
    some = points[:: len(points) // 250]
    found = on_cosmofit(bench, cmb, fit.best, some, tau, notes)
    found |= on_cosmologix(bench, (*samples, cmb), points, log_posterior, tau, notes)
    # A peer's model is not quite ours.
    shifts = {name: peers.largest_shift(some, each.density(some) - log_posterior(some)) for name, each in found.items()}
    assert max(shifts.values(), default=0) < 0.5
    notes.append("our error is in a probability, against emcee's chain; a peer's is the shift of a mean, in σ")
    with_cmb = bench.compare(
        "w0–wa on DESI, the CMB and Pantheon+, 10,000 effective samples",
        lambda: posterior(samples, cmb),
        {name: each.seconds for name, each in found.items()},
        target={name: each.target for name, each in found.items()},
        error=error,
        peer_errors=shifts,
        budget=1.5,
        note="; ".join(notes),
    )
    again = bench.time(lambda: fc.fit_cosmology(*samples, cmb, model="w0wacdm", effective_size=SIZE, seed=1))
    bench.figure("that posterior again, with the supernovae already factorised", again, "s")
    without = bench.time(lambda: posterior(samples), budget=1.5)
    bench.figure("that posterior's time, over the one with no CMB", with_cmb / without, "×", at_most=2)
