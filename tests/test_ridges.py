"""Thin, bent ridges: the sampler finds all of one, or says that it has not."""

import numpy as np
import pytest
import ridge_reference
from scipy import stats

from fastcosmo.inference import adaptive, tiles
from fastcosmo.inference.adaptive import adapt, sample
from fastcosmo.inference.tiles import Tiles

THIN = 1e-4


def shell(points):
    """A sphere of radius 1. In a plane it is a ring."""
    return stats.norm.logpdf(np.linalg.norm(points, axis=1), 1, THIN)


def run(log_density, start, seed, **options):
    rng = np.random.default_rng(seed)
    proposal, _ = adapt(log_density, start, THIN**2 * np.eye(len(start)), rng, 2000)
    return sample(log_density, proposal, rng, 2000, **options)


@pytest.mark.parametrize("size", [1, 4, 13])
def test_tiles_are_a_mixture_of_students_t(size):
    rng = np.random.default_rng(size)
    axes = np.eye(size) + 0.1 * rng.normal(size=(3, size, size))
    bumps = Tiles.of(0.3 * rng.normal(size=(3, size)), axes, rng.normal(size=3))
    degrees = (16 if size < 13 else 32) - size
    shapes = axes @ axes.swapaxes(1, 2) * (degrees + size) / degrees
    parts = [stats.multivariate_t(*each, df=degrees) for each in zip(bumps.centres, shapes, strict=True)]
    masses = np.exp(bumps.log_heights) / [part.pdf(part.loc) for part in parts]
    points = bumps.draw(20_001, rng)
    naive = masses @ [part.pdf(points) for part in parts]
    np.testing.assert_allclose(bumps.log_sum(points), np.log(naive), atol=1e-9)
    assert bumps.log_mass == pytest.approx(np.log(masses.sum()))
    normal = stats.multivariate_normal(np.zeros(size)).logpdf(points)
    assert np.mean(np.exp(normal - bumps.log_density(points))) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("seed", range(2))
def test_a_ring_is_found_all_round_from_one_point(seed):
    found = run(shell, [1.0, 0.0], seed)
    assert found.converged and found.log_evidence == pytest.approx(np.log(2 * np.pi), abs=0.06)
    assert stats.kstest(np.arctan2(*found.samples.T), stats.uniform(-np.pi, 2 * np.pi).cdf).statistic < 0.04


def test_a_landmark_leads_to_a_piece_that_a_constraint_cuts_off():
    def two_arcs(points):
        return np.where(abs(points[:, 0]) > 0.5, shell(points), -np.inf)

    on_the_cut = np.array([[-0.5 - 1e-12, 0.75**0.5]])
    found = run(two_arcs, [1.0, 0.0], 1, landmarks=lambda samples, thorough: on_the_cut)
    assert found.converged and found.log_evidence == pytest.approx(np.log(4 * np.pi / 3), abs=0.06)
    assert np.mean(found.samples[:, 0] < 0) == pytest.approx(0.5, abs=0.04)


def test_a_ridge_that_takes_too_many_tiles_is_not_converged(monkeypatch):
    for module in tiles, adaptive:
        monkeypatch.setattr(module, "MOST_TILES", 300)
    assert not run(shell, [1.0, 0.0, 0.0], 1).converged


@pytest.mark.parametrize(("seed", "constraint"), [(12, False), (30, True), (38, False)])
def test_precise_fits_of_too_few_rows_match_brute_force(seed, constraint):
    case = ridge_reference.make_case(seed)
    fit, missed, gap, worth = ridge_reference.check(ridge_reference.constrained(case) if constraint else case)
    assert fit.valid and worth > 3000
    assert missed <= 0.01 and gap < 0.04
