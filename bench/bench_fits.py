"""Fits of w0–wa to DESI and Pantheon+, against emcee and Cobaya."""

import time

import numpy as np
import numpy_cosmology as plain
import pytest

import fastcosmo as fc
from fastcosmo.datasets import store
from fastcosmo.fits.combined import Combined
from fastcosmo.fits.given import Data
from fastcosmo.inference.chains import autocorrelation_time
from fastcosmo.models.theory import Theory

SIZE = 10_000
START = {"Omega_m0": 0.3, "w0": -0.9, "wa": -0.2, "h_rd": 100.0}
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
    """With w0 + wa < 0, for points in the order of START."""
    return lambda points: np.where(points[:, 1] + points[:, 2] < 0, log_density(points), -np.inf)


@pytest.fixture(scope="module")
def log_posterior(samples):
    """The package's ln p in the peers' parameters: the same function as theirs, but cheap enough for a long chain."""
    model = Theory.checked("w0wacdm")
    combined = Combined(Data(tuple(each.likelihood() for each in samples)), model, scanned=["h_rd"])
    tables, (low, high) = combined.tables(combined.curves.without_candles()), combined.ranges

    def function(points):
        inside = ((low <= points) & (points <= high)).all(axis=1)
        return np.where(inside, -0.5 * combined.evaluate(tables, points).chi2, -np.inf)

    return constrained(function)


def test_posterior(bench, samples, log_posterior):
    def ours():
        return fc.fit_cosmology(*afresh(samples), model="w0wacdm", effective_size=SIZE, seed=1)

    fit, terms = ours(), [plain.term(each) for each in samples]
    peer = constrained(plain.log_posterior(terms, list(START)))
    np.testing.assert_allclose(peer(fit.samples[:200]), log_posterior(fit.samples[:200]), atol=0.005)

    # The peer's steps are timed, and their number is that which a chain on the same density needs.
    chains = {
        "NumPy and emcee": plain.chain(log_posterior, list(START.values()), 12_000, WALKERS)[1000:],
        "the same, in coordinates chosen for this fit": plain.straightened_chain(log_posterior, 8000, WALKERS)[500:],
    }
    usual, straightened = chains
    taus = {name: autocorrelation_time(chain) for name, chain in chains.items()}
    quantiles = np.quantile(chains[straightened].reshape(-1, len(START)), LEVELS, axis=0)

    def error(points):
        return abs(np.mean(points.reshape(-1, 1, len(START)) < quantiles, axis=0).T - LEVELS).max()

    assert fit.converged and fit.effective_size >= SIZE and error(fit.samples) < 0.025

    set_up = bench.time(lambda: [plain.term(each) for each in samples])
    step = bench.time(lambda: plain.chain(peer, list(START.values()), 40, WALKERS)) / 41  # With the starting points.
    bench.compare(
        "w0–wa on DESI and Pantheon+, 10,000 effective samples",
        ours,
        {name: set_up + step * tau * SIZE / WALKERS for name, tau in taus.items()},
        target={usual: 500},
        error=error(fit.samples),
        peer_errors={usual: error(chains[usual])},
        budget=1.5,
        note=f"40 of emcee's steps are timed, and scaled to τ = {taus[usual]:.0f} and {taus[straightened]:.0f} with no "
        "burn-in; the errors are in a probability, against the second chain",
    )


@pytest.mark.slow
def test_cobaya(bench, samples, log_posterior):
    cobaya, camb = bench.peer("cobaya"), bench.peer("camb")
    if not (cobaya and camb):
        return
    fit = fc.fit_cosmology(*samples, model="w0wacdm", seed=1)

    def run(steps, **components):
        """Cobaya's chain, given the posterior's covariance. Returns its rows, and the seconds of a step."""
        priors = {name: {"prior": list(plain.BOUNDS[name]), "ref": value} for name, value in START.items()}
        options = {"covmat": fit.covariance, "covmat_params": list(START), "max_samples": steps, "seed": 1}
        options |= {"Rminus1_stop": 0, "learn_proposal": False, "measure_speeds": False, "max_tries": np.inf}
        info = components | {"params": priors | components.get("params", {}), "sampler": {"mcmc": options}}
        sampler = cobaya.sampler.get_sampler(info["sampler"], cobaya.get_model(info | {"debug": 50}))
        elapsed = seconds(sampler.run)
        rows = sampler.products()["sample"].data
        return rows, elapsed / rows["weight"].sum()

    def quick(Omega_m0, w0, wa, h_rd):
        return log_posterior(np.array([[Omega_m0, w0, wa, h_rd]]))[0]

    rows, _ = run(8000, likelihood={"quick": quick})
    tau = autocorrelation_time(np.repeat(rows[list(START)].to_numpy(), rows["weight"].astype(int), axis=0)[:, None])
    bao, sne = map(plain.term, samples)

    def on_camb(h_rd, _self=None):
        transverse = _self.provider.get_angular_diameter_distance(bao.z) * (1 + bao.z)
        radial = plain.C / _self.provider.get_Hubble(bao.z)
        lengths = {"DM": transverse, "DH": radial, "DV": np.cbrt(bao.z * transverse**2 * radial)}
        ratios = np.select([bao.quantity == name for name in lengths], list(lengths.values())) * 0.7 / h_rd
        distances = _self.provider.get_angular_diameter_distance(samples[1].z) * (1 + samples[1].z) * (1 + sne.z_helio)
        pairs = (bao, bao.observed - ratios), (sne, sne.observed - 5 * np.log10(distances) - 5.6)
        return -0.5 * sum(residuals @ each.inverse @ residuals for each, residuals in pairs)

    needs = {"angular_diameter_distance": {"z": np.append(bao.z, samples[1].z)}, "Hubble": {"z": bao.z}}
    matter = {"H0": 70, "ombh2": 0.0224, "mnu": 0, "omch2": lambda Omega_m0: max(0.49 * Omega_m0 - 0.0224, 1e-3)}
    rows, step = run(
        150,
        likelihood={"on_camb": {"external": on_camb, "requires": needs}},
        theory={"camb": {"extra_args": {"dark_energy_model": "ppf", "num_massive_neutrinos": 0}}},
        params=matter | {"w": lambda w0: w0, "Omega_m0": {"prior": [0, 1], "ref": 0.3}},
    )
    rows = rows[rows["Omega_m0"] > 0.05]
    # CAMB has radiation, which these fits leave out.
    error = abs(rows["chi2"] + 2 * log_posterior(rows[list(START)].to_numpy())).max()
    assert error < 1
    bench.compare(
        "w0–wa on DESI and Pantheon+, 10,000 effective samples",
        lambda: fc.fit_cosmology(*afresh(samples), model="w0wacdm", effective_size=SIZE, seed=1),
        {"Cobaya on CAMB's background": step * tau * SIZE},
        peer_errors={"Cobaya on CAMB's background": error},
        budget=1.5,
        note=f"from {1e3 * step:.1f} ms a step and τ = {tau:.0f}, with the true covariance given; the error is in χ²",
    )
