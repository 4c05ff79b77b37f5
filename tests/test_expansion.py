import dataclasses

import naive_quasars as naive
import numpy as np
import pytest
from scipy import integrate, special

import fastcosmo as fc
from fastcosmo.expansion import prior
from fastcosmo.expansion.likelihood import NodeLikelihood
from fastcosmo.expansion.reconstruction import condition
from fastcosmo.probes.nodes import INTERVALS, NODES


def test_the_prior_is_the_squared_exponential():
    curves, _ = prior.modes()
    gaps = np.subtract.outer(np.arange(NODES), np.arange(NODES)) / INTERVALS
    for modes, length in zip(curves, prior.LENGTHS, strict=True):
        np.testing.assert_allclose(modes.T @ modes, np.exp(-0.5 * (gaps / length) ** 2), atol=5e-5)


@pytest.mark.parametrize("cell", [0, 10, 19])
def test_extension_follows_the_prior(cell):
    rng, count, size = np.random.default_rng(cell), 20_000, 130
    modes, length = prior.modes()[0][cell], prior.LENGTHS[cell]
    phi = 0.5 * rng.normal(size=(count, len(modes))) @ modes
    extended = prior.extend(phi, np.full(count, 0.5), np.full(count, length), size, rng)
    gaps = np.subtract.outer(np.arange(size), np.arange(size)) / INTERVALS
    np.testing.assert_allclose(np.cov(extended.T) / 0.25, np.exp(-0.5 * (gaps / length) ** 2), atol=0.045)
    assert np.abs(np.diff(extended[:, NODES - 2 : NODES + 1], 2)).mean() < 0.8 / (INTERVALS * length) ** 2 + 1e-3


@pytest.mark.parametrize(("hyperprior", "bend"), [("flat", -1.5), ("log-flat", 1.5)])
def test_reconstruction_matches_brute_force_weighting_of_the_prior(hyperprior, bend):
    """Few, poor supernovae leave φ of order 1, where linearising is wrong and the prior can be sampled directly."""
    rng = np.random.default_rng(5)
    z = np.array([0.05, 0.1, 0.3, 0.6, 1.0, 1.5, 2.0, 3.0])
    covariance = 0.3**2 * np.eye(len(z)) + 0.02 * np.outer(z, z)
    magnitude = 5 * naive.log_distance(z) + bend * np.log1p(z) ** 2 + 0.2 * rng.normal(size=len(z))
    curves, amplitudes, lengths = naive.prior_curves(z, 3.0, 0.3, 150_000, rng, hyperprior == "log-flat")
    log_weights = -0.5 * naive.supernova_chi2(magnitude, covariance, curves)
    null = -0.5 * naive.supernova_chi2(
        magnitude, covariance, naive.prior_curves(z, 3.0, 0.3, 20_000, rng, amplitude=0)[0]
    )
    weights = special.softmax(log_weights)
    assert 1 / np.sum(weights**2) > 300

    ours = fc.reconstruct(
        fc.Supernovae(z, magnitude, covariance), draws=4000, Omega_m0=0.3, hyperprior=hyperprior, seed=1
    )
    expected = np.column_stack([curves, np.log(amplitudes.clip(1e-3)), np.log(lengths)])
    found = np.column_stack([ours.log_distance(z), np.log(ours.sigma_f), np.log(ours.length)])
    mean = weights @ expected
    sd = np.sqrt(weights @ (expected - mean) ** 2)
    error = np.sqrt(np.sum(weights**2) + 1 / ours.effective_size)
    assert np.abs((found.mean(axis=0) - mean) / sd).max() < 4 * error
    np.testing.assert_allclose(found.std(axis=0), sd, rtol=5 * error)
    ln_b = special.logsumexp(log_weights, b=1 / len(weights)) - special.logsumexp(null, b=1 / len(null))
    assert ours.bayes_factor().ln_b == pytest.approx(ln_b, abs=4 * error + 0.05)
    assert ours.converged and ours.effective_size > 3500


def test_tempering_recovers_from_a_proposal_whose_weights_collapse(mock_supernovae, mock_expansion):
    tilted = dataclasses.replace(mock_supernovae, magnitude=mock_supernovae.magnitude + 0.1 * mock_supernovae.z)
    wrong, right = NodeLikelihood.of(tilted.likelihood()), mock_expansion.likelihood
    options = dataclasses.replace(mock_expansion.options, Omega_m0=mock_expansion.Omega_m0)
    tempered = condition((), options, 3, distances=wrong, exact_chi2=right.chi2)
    assert tempered.weight_efficiency < 0.02 and tempered.converged and tempered.effective_size > 900
    found, expected = (each.log_distance([0.1, 0.5, 1, 2]) for each in (tempered, mock_expansion))
    assert (np.abs(found.mean(axis=0) - expected.mean(axis=0)) < 0.18 * expected.std(axis=0)).all()
    np.testing.assert_allclose(found.std(axis=0), expected.std(axis=0), rtol=0.15)
    assert abs(tempered.log_bayes_factor - mock_expansion.log_bayes_factor) < 4 * tempered.log_bayes_factor_error


def test_distances_h_and_om_agree_with_each_other(mock_expansion):
    z = np.linspace(0, 5, 2001)
    h, om = mock_expansion.h(z)[:50], mock_expansion.om(z)[:50]
    distances = np.log10(naive.C * (1 + z[1:]) * integrate.cumulative_simpson(1 / h, x=z))
    np.testing.assert_allclose(mock_expansion.log_distance(z[1:])[:50], distances, atol=2e-5)
    assert (h[:, 0] == 1).all() and np.isneginf(mock_expansion.log_distance(0.0)).all()
    np.testing.assert_allclose(om[:, 1:], (h[:, 1:] ** 2 - 1) / ((1 + z[1:]) ** 3 - 1), rtol=1e-9)
    np.testing.assert_allclose(om[:, 0], mock_expansion.om(1e-6)[:50], atol=1e-4)


def test_a_draw_is_one_curve_however_it_is_asked_for(mock_expansion):
    z = np.array([0.3, 2.26, 2.3, 3.0])
    alone = [dataclasses.replace(mock_expansion).log_distance(each) for each in z]
    together = dataclasses.replace(mock_expansion).log_distance([*z, 40.0])
    np.testing.assert_allclose(np.transpose(alone), together[:, :4], atol=1e-9)
    assert mock_expansion.log_distance(np.ones((2, 3), int)).shape == (1000, 2, 3)
    assert mock_expansion.log_distance([]).shape == (1000, 0)
    assert together[:, 3].std() > together[:, 1].std() and (together[:, 3] > together[:, 1]).all()


def test_the_seed_decides_the_draws_and_the_threads_do_not(mock_supernovae, mock_expansion, set_threads):
    for threads in 1, 3:
        set_threads(threads)
        assert fc.reconstruct(mock_supernovae, seed=3).digest == mock_expansion.digest
    unseeded = fc.reconstruct(mock_supernovae, draws=107)
    assert len(unseeded) == 107
    assert fc.reconstruct(mock_supernovae, draws=107, seed=unseeded.provenance.seed).digest == unseeded.digest
    assert "simulated" in repr(unseeded)


def test_the_other_hyperprior_gives_that_reconstructions_bayes_factor(mock_supernovae, mock_expansion):
    factor = mock_expansion.bayes_factor("log-flat")
    assert factor == fc.reconstruct(mock_supernovae, hyperprior="log-flat", seed=3).bayes_factor()
    assert "0.001 to 1" in str(factor) and "0.05 to 2" in str(factor)


def test_matern_noise_matches_a_dense_factor():
    rng = np.random.default_rng(3)
    x, variances, columns = np.sort(rng.random(200).round(2)), rng.uniform(0.02, 0.1, 200), rng.normal(size=(200, 3))
    gaps = np.sqrt(3) * np.abs(x[:, None] - x) / 0.3
    dense = 0.2**2 * (1 + gaps) * np.exp(-gaps) + np.diag(variances)
    noise = prior.MaternNoise(x, variances, 0.2, 0.3)
    np.testing.assert_allclose(noise.solve(columns), np.linalg.solve(dense, columns), atol=1e-6)
    assert noise.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1], abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s, e: fc.reconstruct(s, draws=0), "draws = 0"),
        (lambda s, e: fc.reconstruct(s, draws=10**9), "limit of 100,000"),
        (lambda s, e: fc.reconstruct(s, hyperprior="jeffreys"), "jeffreys"),
        (lambda s, e: fc.reconstruct(s, Omega_m0_spread=-1), "Omega_m0_spread = -1"),
        (lambda s, e: fc.reconstruct(s, seed=-1), "seed = -1"),
        (lambda s, e: fc.reconstruct(s.z), "not ndarray"),
        (lambda s, e: e.log_distance([0.1, -0.2]), r"z\[1\] = -0.2 is negative"),
        (lambda s, e: e.h([np.nan]), "not finite"),
        (lambda s, e: e.om(1e300), "too far"),
    ],
)
def test_bad_input_is_named(mock_supernovae, mock_expansion, call, message):
    with pytest.raises(fc.InputError, match=message):
        call(mock_supernovae, mock_expansion)
