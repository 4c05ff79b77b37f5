"""The adaptive importance sampler, on densities whose moments and integrals are known."""

import numpy as np
import pytest
from scipy import stats

import fastcosmo as fc
from fastcosmo.inference.adaptive import adapt, sample
from fastcosmo.inference.proposal import Proposal


def run(log_density, centre, covariance, seed, size=4000):
    rng = np.random.default_rng(seed)
    return sample(log_density, adapt(log_density, centre, covariance, rng, size)[0], rng, size)


def banana(points):
    x, y, z = points.T
    return stats.norm.logpdf(x) + stats.norm.logpdf(y, x**2, 0.2) + stats.norm.logpdf(z, x * y / 3, 0.3)


def comet(points):
    """A Gaussian, with a tenth of the mass in a thin bent tail that reaches 25 of its widths."""
    x, y = points.T
    tail = np.where((x > 0) & (x < 25), stats.norm.logpdf(y, x**2 / 50, 0.5) - np.log(25), -np.inf)
    return np.logaddexp(np.log(0.9) + stats.norm.logpdf(x) + stats.norm.logpdf(y), np.log(0.1) + tail)


def test_a_proposal_has_the_density_of_its_draws():
    proposal = Proposal.about([[1.0, -2.0], [4.0, 0.0]], [[[1, 0.8], [0.8, 1]], [[0.2, 0], [0, 3]]])
    points = proposal.draw(40_000, np.random.default_rng(1))
    parts = zip(proposal.shares, proposal.centres, proposal.factors, proposal.degrees, strict=True)
    naive = sum(share * stats.multivariate_t(centre, f @ f.T, df=nu).pdf(points) for share, centre, f, nu in parts)
    np.testing.assert_allclose(proposal.log_density(points), np.log(naive), atol=1e-10)
    assert np.mean(stats.multivariate_normal([2, -1]).pdf(points) / naive) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("size", [1, 3, 12])
def test_a_good_guess_costs_one_batch_and_a_poor_one_is_mended(size):
    rng = np.random.default_rng(size)
    root = rng.normal(size=(size, size)) * np.logspace(-3, 3, size)[:, None]
    mean, covariance, calls = 50 * root[:, 0], root @ root.T, []

    def log_density(points):
        calls.append(len(points))
        whitened = np.linalg.solve(root, (points - mean).T)
        return stats.norm.logpdf(whitened).sum(axis=0) - np.linalg.slogdet(root)[1]

    assert adapt(log_density, mean, covariance, rng)[1] > 0.6
    assert len(calls) == 1
    for scale in 0.1, 30:
        found = run(log_density, mean + 2 * root[:, 0], scale * covariance, 1)
        whitened = np.linalg.solve(root, (found.samples - mean).T)
        assert found.converged and found.effective_size >= 4000
        assert abs(whitened.mean(axis=1)).max() < 0.06 and abs(whitened.std(axis=1) - 1).max() < 0.05
        assert abs(found.log_evidence) < 4 * found.log_evidence_error < 0.06


@pytest.mark.parametrize(
    ("log_density", "widths", "mean", "variance"),
    [(banana, [1, 0.2, 0.3], 0.0, 1.0), (comet, [1, 1], 1.25, 0.9 + 62.5 / 3 - 1.25**2)],
)
def test_the_stated_errors_are_those_of_repeated_runs(log_density, widths, mean, variance):
    runs = [run(log_density, np.zeros(len(widths)), np.diag(np.square(widths)), seed) for seed in range(20)]
    assert all(each.converged for each in runs)
    pulls = [(each.samples[:, 0].mean() - mean) * np.sqrt(each.effective_size / variance) for each in runs]
    assert np.mean(np.square(pulls)) < 2
    assert 0.3 < np.mean([(each.log_evidence / each.log_evidence_error) ** 2 for each in runs]) < 2.5


def test_edges_and_several_modes():
    def log_density(points):
        x = points[:, 0]
        return np.where(x < 0, np.nan, np.logaddexp(stats.norm.logpdf(x), stats.norm.logpdf(x, 300, 0.1)))

    found = run(log_density, [[0.0], [300.0]], [[[1.0]], [[0.01]]], 1)
    assert found.samples.min() >= 0 and np.mean(found.samples > 100) == pytest.approx(2 / 3, abs=0.025)
    assert found.log_evidence == pytest.approx(np.log(1.5), abs=0.04)
    np.testing.assert_array_equal(found.samples, run(log_density, [[0.0], [300.0]], [[[1.0]], [[0.01]]], 1).samples)


def test_a_density_that_cannot_be_sampled_says_so():
    noise = np.random.default_rng(1)
    assert not run(lambda p: -0.5 * p[:, 0] ** 2 + 5 * noise.normal(size=len(p)), [0.0], [[1.0]], 1).converged
    with pytest.raises(fc.InputError, match="zero all around"):
        run(lambda points: np.full(len(points), -np.inf), [0.0], [[1.0]], 1)
