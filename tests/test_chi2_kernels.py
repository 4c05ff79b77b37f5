"""The χ² of a batch of points and of a lone one, which are built apart, and the mixture's compiled loops."""

import naive_models as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastcosmo as fc
from fastcosmo.fits.combined import Combined
from fastcosmo.fits.given import gather
from fastcosmo.fits.minimiser import Squeezed
from fastcosmo.inference.proposal import Proposal
from fastcosmo.inference.scanning import fit_each
from fastcosmo.inference.tiles import Tiles
from fastcosmo.models.nodes import NODES
from fastcosmo.models.theory import Theory

BAO, CMB = fc.datasets.desi_dr2(), fc.datasets.cmb()
SUPERNOVAE = fc.simulate.supernovae(60, seed=1)
CASES = {
    "w0wacdm": (BAO, SUPERNOVAE, CMB),
    "lscdm": (BAO, CMB),
    "wcdm": (BAO, SUPERNOVAE, fc.datasets.megamasers()),
    "dgp": (BAO, SUPERNOVAE),
    "pade": (BAO, SUPERNOVAE),
}


def prepared(model, data, count=70):
    """With points from all over the bounds, so that possible models and impossible ones share a batch."""
    theory = Theory.checked(model, curved=model not in ("dgp", "pade"))
    combined = Combined(gather("a test", data, theory, None, True, {}), theory)
    points = np.random.default_rng(1).uniform(*combined.box, (count, len(combined.names)))
    points[::2] = combined.start + 0.1 * (points[::2] - combined.start)
    return combined, combined.tables(combined.curves.without_candles()), points


@pytest.mark.parametrize("model", CASES)
def test_a_point_has_one_chi2_in_any_company(model):
    combined, tables, points = prepared(model, CASES[model])
    for each in tables, Squeezed.of(combined, tables, combined.free()).tables:
        chi2 = combined.evaluate(each, points).chi2
        assert np.isfinite(chi2).sum() > 30
        assert_array_equal(combined.evaluate(each, points[::-1]).chi2[::-1], chi2)
        assert_array_equal([combined.evaluate(each, point[None]).chi2[0] for point in points], chi2)
        assert_allclose(fit_each(combined.objective(each), points, []).chi2, chi2, rtol=1e-8)


def test_a_batch_follows_the_adaptive_integral():
    combined, tables, points = prepared("w0wacdm", (BAO,), 40)
    at = combined.evaluate(tables, points)
    assert np.isinf(at.chi2[points[:, 1] + points[:, 2] >= 0]).all()
    for (matter, w0, wa, curvature, h_rd), chi2 in zip(
        combined.columns(at, combined.names)[::2], at.chi2[::2], strict=True
    ):

        def density(z, w0=w0, wa=wa):
            return (1 + z) ** (3 * (1 + w0 + wa)) * np.exp(-3 * wa * z / (1 + z))

        rate = naive.rate_of(density, matter, curvature)
        assert chi2 == pytest.approx(naive.bao_chi2(BAO, rate, h_rd, curvature), rel=1e-4)


def test_the_expected_data_give_back_chi2():
    combined, tables, points = prepared("w0wacdm", CASES["w0wacdm"])
    points = points[::2]
    at = combined.expected_data(tables, points, np.eye(NODES))
    shapes, others = np.split(at.whitened, [NODES], axis=1)
    data = np.append(tables.scaled.data, tables.linear.data)
    assert_allclose(combined.curves.without_candles().chi2(shapes) + ((data - others) ** 2).sum(axis=1), at.chi2)


@pytest.mark.parametrize("size", [1, 5])
def test_a_step_of_expectation_and_maximisation(size):
    rng = np.random.default_rng(size)
    roots = rng.normal(size=(2, size, size)) + 2 * np.eye(size)
    mixture = Proposal.about(100 + rng.normal(size=(2, size)), roots @ roots.swapaxes(1, 2))
    points = mixture.draw(101, rng)
    weights = rng.dirichlet(np.ones(len(points)))
    shapes = mixture.factors @ mixture.factors.swapaxes(1, 2)
    parts = list(zip(mixture.centres, shapes, mixture.degrees, strict=True))
    owned = mixture.shares[:, None] * [stats.multivariate_t(*each).pdf(points) for each in parts]
    assert_allclose(np.exp(mixture.log_terms(points)), owned)
    owned *= weights / owned.sum(axis=0)
    found = mixture.refitted(points, weights)
    assert_allclose(found.shares, owned.sum(axis=1))
    for k, (centre, shape, degrees) in enumerate(parts):
        pulls = owned[k] / (degrees + np.sum((points - centre) @ np.linalg.inv(shape) * (points - centre), axis=1))
        trust = 1 / (1 + owned[k].sum() ** 2 / (owned[k] ** 2).sum())
        scatter = np.cov(points.T, aweights=pulls, bias=True)
        assert_allclose(found.centres[k], np.average(points, axis=0, weights=pulls))
        assert_allclose(found.factors[k] @ found.factors[k].T, (1 - trust) * scatter + trust * shape)


def test_the_sum_of_tiles():
    rng = np.random.default_rng(1)
    tiles = Tiles.of(rng.normal(size=(7, 3)), rng.normal(size=(7, 3, 3)), rng.normal(size=7))
    points = rng.normal(size=(45, 3))
    squares = (np.linalg.solve(tiles.axes, (points - tiles.centres[:, None]).swapaxes(1, 2)) ** 2).sum(axis=1)
    assert_allclose(np.exp(tiles.log_sum(points)), np.exp(tiles.log_heights) @ (1 + squares / 16) ** -8)
    assert (Tiles.none(3).log_sum(points) == -np.inf).all() and not len(tiles.log_sum(points[:0]))
