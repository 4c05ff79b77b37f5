import dataclasses
from pathlib import Path

import naive_probes
import naive_quasars as naive
import numpy as np
import pytest
from scipy import integrate, special

import fastcosmo as fc
from fastcosmo.expansion import prior
from fastcosmo.expansion.flat import best_omega_m
from fastcosmo.expansion.options import ReconstructionOptions
from fastcosmo.expansion.reconstruction import condition
from fastcosmo.models.background import Background
from fastcosmo.models.nodes import INTERVALS, NODES, Grid
from fastcosmo.probes.joint import JointLikelihood
from fastcosmo.probes.nodal import NodeLikelihood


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
        fc.Supernovae(z, magnitude, covariance),
        draws=4000,
        Omega_m0=0.3,
        w0_spread=0,
        wa_spread=0,
        hyperprior=hyperprior,
        seed=1,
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


def test_scaled_probes_match_brute_force_weighting_of_the_prior():
    """Poor BAO and chronometers, far from ΛCDM, with the mean floating in Ωm, w0 and wa."""
    rng, rows = np.random.default_rng(1), [20, 45, 75, 100]
    z, rates = naive_probes.prior_rates(2.0, 0.3, (0.1, 0.5, 1.5), 100_000, rng)
    null_rates = naive_probes.prior_rates(2.0, 0.3, (0.1, 0, 0), 10_000, rng, process=False)[1]
    at, quantity = z[rows], ["DV", "DM", "DH", "DM"]
    values = naive_probes.bao(at, quantity, omega_m=0.6, w0=-0.4)
    bao = fc.BAO(at, quantity, values, np.outer(values, values) * 0.07**2 * (np.eye(4) + 0.3))
    clocks = fc.Chronometers(at, 70 * naive_probes.rate(at, omega_m=0.6, w0=-0.4), np.diag([10, 15, 30, 40]) ** 2)

    def weigh(h):
        line = integrate.cumulative_simpson((1 + z) / h, x=np.log1p(z), initial=0)[:, rows]
        radial = 1 / h[:, rows]
        models = np.column_stack([np.cbrt(at * line**2 * radial)[:, 0], line[:, 1], radial[:, 2], line[:, 3]])
        of_bao = naive_probes.integrated_over_factor(bao.value, bao.covariance, models)[0]
        of_clocks, hubble = naive_probes.integrated_over_factor(clocks.H, clocks.covariance, h[:, rows])
        return of_bao + of_clocks, np.column_stack([np.log10(naive.C * (1 + at) * line), np.log(h[:, rows]), hubble])

    log_weights, expected = weigh(rates)
    weights = special.softmax(log_weights)
    assert 1 / np.sum(weights**2) > 1000
    ours = fc.reconstruct(bao, clocks, draws=4000, Omega_m0=0.3, seed=1)
    found = np.column_stack([ours.log_distance(at), np.log(ours.h(at)), ours.scale("H0")])
    mean = weights @ expected
    sd = np.sqrt(weights @ (expected - mean) ** 2)
    error = np.sqrt(np.sum(weights**2) + 1 / ours.effective_size)
    assert np.abs((found.mean(axis=0) - mean) / sd).max() < 4 * error
    np.testing.assert_allclose(found.std(axis=0)[:-1], sd[:-1], rtol=4 * error)
    ln_b = special.logsumexp(log_weights, b=1e-5) - special.logsumexp(weigh(null_rates)[0], b=1e-4)
    assert ours.bayes_factor().ln_b == pytest.approx(ln_b, abs=4 * error)


def test_the_linearised_likelihood_has_the_exact_ones_slope(mock_supernovae):
    probes = mock_supernovae, fc.datasets.desi_dr2(), fc.datasets.chronometers()
    joint = JointLikelihood.of([each.likelihood() for each in probes])
    ln_h = np.log(naive_probes.rate(joint.grid.redshifts(), 0.35))
    steps = 1e-6 * np.eye(NODES)
    above, below = (joint.chi2(Background.flat(joint.grid, ln_h + each)) for each in (steps, -steps))
    np.testing.assert_allclose(-2 * joint.linearised(ln_h).score, (above - below) / 2e-6, atol=1e-3)


def test_likelihoods_on_different_grids_are_not_added(mock_supernovae):
    likelihood = mock_supernovae.likelihood()
    with pytest.raises(ValueError, match="cannot be added"):
        NodeLikelihood.of(likelihood) + NodeLikelihood.of(likelihood, Grid(3.0))


def test_the_band_covers_evolving_dark_energy(mock_supernovae):
    truth, z = fc.Cosmology(H0=70, Omega_m0=0.3, w0=-0.7, wa=-1), np.array([0.1, 0.5, 1, 2.2])
    likelihood, rng = mock_supernovae.likelihood(), np.random.default_rng(1)
    expected, mean = naive.log_distance(z, w0=-0.7, wa=-1), likelihood.model(Background.of(likelihood.grid, truth))[0]
    ranks = [
        np.mean(condition([likelihood.redrawn(mean, rng)], ReconstructionOptions(), k).log_distance(z) < expected, 0)
        for k in range(100)
    ]
    assert (np.mean(np.abs(np.array(ranks) - 0.5) < 0.3413, axis=0) > 0.54).all()  # 68%, less 3 binomial σ.


def test_pantheons_band(pantheon, pantheon_expansion):
    z = [0.1, 0.5, 1, 2.2]
    np.testing.assert_allclose(
        pantheon_expansion.log_distance(z).std(axis=0), [0.0024, 0.0044, 0.0059, 0.018], rtol=0.2
    )
    distances = fc.reconstruct(pantheon, w0_spread=0, wa_spread=0, seed=1).log_distance([0.1, 0.5, 1, 2.26])
    sd = np.array([0.0011, 0.0036, 0.0057, 0.0124])
    np.testing.assert_allclose(distances.std(axis=0), sd, rtol=0.2)
    assert (np.abs(np.median(distances, axis=0) - [4.5082, 5.2977, 5.6652, 6.1008]) < sd / 5).all()


def test_bao_alone_name_themselves_and_give_their_scale(tmp_path):
    bao = fc.datasets.desi_dr2()
    fc.reconstruct(bao, seed=1).save(tmp_path / "bao.fcz")
    expansion = fc.load(tmp_path / "bao.fcz")
    assert expansion.valid and not expansion.notes and expansion.label == "BAO"
    assert expansion.provenance.inputs == {"BAO": bao.digest} and expansion.calibrators[0].n_points == 13
    assert "supernova" not in repr(expansion) + str(expansion.summary())
    assert expansion.bayes_factor("log-flat") == fc.reconstruct(bao, hyperprior="log-flat", seed=1).bayes_factor()
    # With the mean held in ΛCDM, the scale is near that model's.
    rigid = fc.reconstruct(bao, w0_spread=0, wa_spread=0, hyperprior="log-flat", seed=1).scale("h_rd")
    assert np.median(rigid) == pytest.approx(101.54, abs=0.73)
    assert 0.73 < rigid.std() < expansion.scale("h_rd").std()


def test_a_chi2_far_into_its_tail_is_a_fault(mock_supernovae, mock_expansion):
    assert mock_expansion.valid and mock_expansion.chi2 == pytest.approx(1048, abs=3 * 46)
    wrong = fc.reconstruct(dataclasses.replace(mock_supernovae, covariance=mock_supernovae.covariance / 2), seed=1)
    assert not wrong.valid and "χ² of the supernovae" in wrong.notes[0] and "NOT VALID" in repr(wrong)


def test_a_stored_reconstruction_gives_the_curves_that_it_did():
    """This pins INTERVALS and LENGTH_EDGES. The values are those of the release that wrote the file."""
    stored = fc.load(Path(__file__).parent / "formats/results-1/simulated_reconstruction.fcz")
    expected = [[5.296626839754, 6.027358144547, 6.726582614034], [5.290851564169, 6.027089756372, 6.715377409514]]
    # Beyond z_max, the prior's nearly singular factor magnifies a machine's rounding to about 1e-5.
    assert (np.abs(stored.log_distance([0.5, 2, 7.5])[[0, 7]] - expected) < [1e-9, 1e-9, 1e-4]).all()
    assert stored.digest.startswith("2efd14b73a36d435")
    assert (INTERVALS, len(prior.LENGTHS), *prior.LENGTH_EDGES[[0, -1]]) == (64, 20, 0.05, 2.0)
    (supernovae,) = stored.calibrators
    curves = Background.of(stored.grid, fc.Cosmology(H0=70, Omega_m0=np.array([0.1, 0.9])))
    np.testing.assert_allclose(supernovae.chi2(curves), stored.likelihood.chi2(curves.shapes), atol=1e-6)
    assert best_omega_m(stored.calibrators) == pytest.approx(stored.Omega_m0, abs=1e-5)
    assert not stored.valid and "8 draws are too few" in stored.notes[0]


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
        (lambda s, e: fc.reconstruct(s, draws=3), "draws = 3 is too few.*at least 100"),
        (lambda s, e: fc.reconstruct(s, wa_spread=-1), "wa_spread = -1"),
        (lambda s, e: fc.reconstruct(), "not nothing"),
        (lambda s, e: fc.reconstruct(s, fc.datasets.megamasers()), "not Supernovae, Masers"),
        (lambda s, e: fc.reconstruct(fc.datasets.desi_dr2()[0]), "one row of BAO"),
        (lambda s, e: e.scale("H0"), "fix no scale"),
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
