import dataclasses

import naive_quasars as naive
import numpy as np
import pytest

import fastcosmo as fc


def assert_exact(like, quasars, draws, rng, count=25, weights=1.0):
    """Within 1e-9 of max(|ln L|, N), over the fast region, its corners, and far outside it."""
    (g0, g1), (d0, d1) = like.fast_region.values()
    gamma = np.concatenate([rng.uniform(g0, g1, count), [g0, g0, g1, g1], rng.uniform(-0.5, 1.5, count)])
    delta = np.concatenate([rng.uniform(d0, d1, count), [d0, d1, d0, d1], 10 ** rng.uniform(-3, 0.3, count)])
    distances = draws.mean(axis=0)
    ridge = np.mean(quasars.log_fx + 2 * distances) - gamma * np.mean(quasars.log_fuv + 2 * distances)
    beta = np.where(np.arange(len(gamma)) % 3, ridge + rng.normal(0, 0.1, len(gamma)), rng.uniform(-30, 10, len(gamma)))
    theta = np.column_stack([gamma, beta, delta])
    expected = np.array([naive.log_likelihood(quasars, draws, each, weights) for each in theta])
    for found in like(theta), like.exact(theta):
        assert (np.abs(found - expected) <= 1e-9 * np.maximum(np.abs(expected), len(quasars))).all()


def test_full_size_near_the_mode_and_far_from_it(mock_quasars, mock_expansion):
    like = fc.QuasarLikelihood(mock_quasars, mock_expansion, extrapolate=True)
    draws = mock_expansion.log_distance(mock_quasars.z)
    theta = fc.calibrate(mock_quasars, mock_expansion, extrapolate=True, seed=1).samples[:8]
    assert all(low < theta[0, k] < high for k, (low, high) in zip((0, 2), like.fast_region.values(), strict=True))
    np.testing.assert_allclose(
        like(theta), [naive.log_likelihood(mock_quasars, draws, t) for t in theta], rtol=0, atol=1e-6
    )
    assert_exact(like, mock_quasars, draws, np.random.default_rng(1), count=4)


@pytest.mark.parametrize("seed", range(14))
def test_any_errors_sizes_and_draws(seed, mock_supernovae):
    rng = np.random.default_rng(seed)
    n, m = [(1, 3), (2, 1), (3, 2200), (40, 257), (300, 50), (900, 33), (5000, 6)][seed % 7]
    quasars = fc.simulate.quasars(n, seed=seed, delta=rng.choice([0.0, 0.02, 0.23, 1.0]), gamma=rng.uniform(-0.3, 1.3))
    if seed % 2:  # Errors from exactly zero to ten dex.
        errors = 10 ** rng.uniform(-5, 1, (2, n)) * (rng.random((2, n)) > 0.1)
        quasars = dataclasses.replace(quasars, log_fx_err=errors[0], log_fuv_err=errors[1])
    expansion = fc.reconstruct(mock_supernovae, draws=max(m, 100), seed=seed)
    m = len(expansion)
    smooth, weights = expansion.log_distance(quasars.z), rng.random(m) * (np.arange(m) != 1)
    rough = smooth + rng.choice([0.003, 0.3]) * rng.normal(size=(m, n))
    assert_exact(fc.QuasarLikelihood(quasars, expansion, extrapolate=True), quasars, smooth, rng)
    assert_exact(fc.QuasarLikelihood(quasars, np.asfortranarray(rough), weights), quasars, rough, rng, weights=weights)


@pytest.fixture(scope="module")
def like(mock_quasars, mock_expansion):
    return fc.QuasarLikelihood(mock_quasars, mock_expansion)


def test_quasars_beyond_the_supernovae_are_left_out_and_counted(like, mock_quasars, mock_expansion):
    inside = mock_quasars[mock_quasars.z <= 2.26]
    assert (like.n_quasars, like.n_excluded) == (len(inside), len(mock_quasars) - len(inside)) and like.n_excluded
    theta = (0.65, -9.48, 0.23)
    assert like(theta) == pytest.approx(
        naive.log_likelihood(inside, mock_expansion.log_distance(inside.z), theta), abs=1e-6
    )


def test_batches_threads_and_single_calls_agree_exactly(like, set_threads):
    theta = np.random.default_rng(2).normal([0.65, -9.48, 0.23], [0.1, 0.1, 0.1], (300, 3))
    theta.flags.writeable = False
    singles = [like(tuple(each)) for each in theta]
    assert isinstance(singles[0], float)
    for threads in 1, 4:
        set_threads(threads)
        assert like(theta).tolist() == singles and like(theta[::-2]).tolist() == singles[::-2]
    assert like(np.empty((0, 3))).shape == (0,) and like([1, -9, 1]) == like([1.0, -9.0, 1.0])


def test_impossible_parameters_give_minus_infinity(like):
    theta = [[0.6, -9, 0], [0.6, -9, -0.23], [np.inf, -9, 0.2], [0.6, 1e200, 0.2], [0.6, -9, np.inf], [1e200, 0, 1]]
    assert np.isneginf(like(theta)).all()


def test_with_no_box_that_passes_its_check_the_exact_loop_serves(like, mock_quasars, mock_expansion, monkeypatch):
    monkeypatch.setattr("fastcosmo.candles.paper_likelihood.tabulate_sums", lambda *_: None)
    assert fc.QuasarLikelihood(mock_quasars, mock_expansion)((0.65, -9.48, 0.23)) == like.exact((0.65, -9.48, 0.23))


def test_log_weights_reach_where_weights_underflow(like, mock_quasars, mock_expansion):
    shifted = fc.QuasarLikelihood(mock_quasars, mock_expansion, log_weights=np.full(1000, -5000.0))
    assert shifted((0.65, -9.48, 0.23)) == pytest.approx(like((0.65, -9.48, 0.23)) - 5000, abs=1e-8)


def test_bad_input_is_named(like, mock_quasars, mock_expansion, mock_supernovae):
    few, draws = mock_quasars[:4], np.full((3, 4), 5.0)
    for call, message in [
        (lambda: like([0.6, np.nan, 0.2]), r"theta\[0, 1\] = nan"),
        (lambda: like([0.6, -9]), r"shape \(2,\)"),
        (lambda: like("abc"), "real numbers"),
        (lambda: fc.QuasarLikelihood(few, draws.T), r"shape \(4, 3\)"),
        (lambda: fc.QuasarLikelihood(few, draws[:0]), r"shape \(0, 4\)"),
        (lambda: fc.QuasarLikelihood(few, draws * [1, 1, np.nan, 1]), r"log_distance\[0, 2\] = nan"),
        (lambda: fc.QuasarLikelihood(few, 10**draws), "not a log10"),
        (lambda: fc.QuasarLikelihood(few, draws, [1, -1, 1]), r"weights\[1\] = -1"),
        (lambda: fc.QuasarLikelihood(few, draws, [0, 0, 0]), "zero"),
        (lambda: fc.QuasarLikelihood(few, draws, [1, 1]), "3 draws"),
        (lambda: fc.QuasarLikelihood(few, mock_supernovae), "reconstructed first"),
        (
            lambda: fc.QuasarLikelihood(mock_quasars[mock_quasars.z > 3], mock_expansion),
            "none of the quasars is within",
        ),
    ]:
        with pytest.raises(fc.InputError, match=message):
            call()
