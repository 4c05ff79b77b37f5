"""The quasar likelihood in NumPy, as the peers of the benchmarks."""

import functools
import time

import numpy as np

import fastcosmo as fc

STEPS, WALKERS = 2000, 32


@functools.cache
def standard_inputs():
    """Simulated quasars and supernovae of the published sizes, and 1000 draws from the latter."""
    supernovae = fc.simulate.supernovae(seed=1)
    return fc.simulate.quasars(seed=2), supernovae, fc.reconstruct(supernovae, draws=1000, seed=3)


def near_mode(quasars, expansion, count):
    return fc.calibrate(quasars, expansion, extrapolate=True, seed=4).samples[:count].copy()


def _log_mean_exp(values, xp):
    top = values.max(axis=-1)
    return top + xp.log(xp.exp(values - top[..., None]).mean(axis=-1))


def two_products(quasars, log_distance, xp=np):
    """The strongest NumPy form: centred, with the squares made once, and one matrix product for each power of d."""
    mean = log_distance.mean(axis=0)
    deviations = np.ascontiguousarray((log_distance - mean).T)
    squares, u, v = deviations**2, quasars.log_fuv + 2 * mean, quasars.log_fx + 2 * mean
    a, b = quasars.log_fx_err**2, quasars.log_fuv_err**2

    def log_likelihood(theta):
        gamma, beta, delta = xp.atleast_2d(theta).T[..., None]
        weights, residuals, k = 1 / (a + gamma**2 * b + delta**2), v - gamma * u - beta, 2 - 2 * gamma
        weighted = weights * residuals
        common = xp.einsum("wn,wn->w", weighted, residuals) - xp.log(weights).sum(axis=1)
        return _log_mean_exp(-k * (weighted @ deviations) - 0.5 * k**2 * (weights @ squares), xp) - 0.5 * common

    return log_likelihood


def broadcasting(quasars, log_distance, xp=np):
    """The formula as it is written, for one parameter vector."""

    def log_likelihood(theta, log_distance=log_distance):
        gamma, beta, delta = theta
        variances = quasars.log_fx_err**2 + gamma**2 * quasars.log_fuv_err**2 + delta**2
        residuals = (quasars.log_fx - gamma * quasars.log_fuv - beta) - (2 * gamma - 2) * log_distance
        terms = -0.5 * ((residuals**2 / variances).sum(axis=1) + xp.log(variances).sum())
        return _log_mean_exp(terms, xp)

    return log_likelihood


def chain_seconds(quasars, expansion):
    """Run 2000 steps of 32 walkers of emcee on `two_products`, over the quasars that `calibrate` uses."""
    import emcee

    start = near_mode(quasars, expansion, WALKERS)
    began = time.perf_counter()
    inside = quasars[quasars.z <= expansion.z_max]
    log_likelihood = two_products(inside, expansion.log_distance(inside.z))
    emcee.EnsembleSampler(WALKERS, 3, log_likelihood, vectorize=True).run_mcmc(start, STEPS)
    return time.perf_counter() - began


@functools.cache
def standard_chain_seconds():
    quasars, _, expansion = standard_inputs()
    return chain_seconds(quasars, expansion)
