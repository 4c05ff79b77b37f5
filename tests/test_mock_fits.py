"""The fits of mocks: their kernels against slow references, and their minima against those of many starts."""

import hard_mocks
import naive_newton
import numpy as np
import pytest

import fastcosmo as fc
from fastcosmo.fits import descent
from fastcosmo.kernels.fits import newton


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_step_is_the_best_within_the_box(size):
    rng = np.random.default_rng(size)
    unit = np.eye(size)
    offsets = np.array([0 * unit[0], *(unit[i] + other for i in range(size) for other in [0, *unit[: i + 1]])])
    compared = on_bound = 0
    for _ in range(25):
        jacobian = rng.normal(0, 8, (9, size))
        second = rng.normal(0, 2, (9, size, size))
        second += second.swapaxes(1, 2)
        root = rng.normal(0, 3, (size, size))
        rest_slope = rng.normal(0, 5, size)
        place = np.clip(rng.uniform(-0.3, 1.3, size), 0, 1)
        own, data = rng.normal(0, 2, (2, 1, 9))
        steps = 1e-2 * rng.choice([-1, 1], size)
        moves = offsets * steps
        expected = moves @ jacobian.T + np.einsum("rij,pi,pj->pr", second, moves, moves) / 2
        chi2 = ((own - expected) ** 2).sum(axis=1) + moves @ rest_slope + ((moves @ root) ** 2).sum(axis=1) / 2
        aims = newton.Aims(np.zeros((1, size)), np.zeros((1, size)), np.zeros(1), np.zeros(1, dtype=bool))
        stencils = newton.Stencils(expected[None], chi2[None], own, steps[None])
        newton.aim_each(stencils, np.zeros(1, np.int64), data, place[None], aims)
        arguments = data[0], jacobian, second, rest_slope, root @ root.T, place
        assert aims.gain[0] >= 0
        if reference := naive_newton.aim(*arguments, newton.WEAK, newton._LEAST_RIDGE):
            assert aims.is_convex[0]
            for found, wanted in zip(aims, reference, strict=False):
                np.testing.assert_allclose(found[0], wanted, atol=1e-7)
            compared += 1
            on_bound += np.isin(place + reference[0], [0, 1]).any()
    assert compared >= 20 and on_bound >= 2


def test_the_lowest_dips_are_chosen():
    rng = np.random.default_rng(1)
    neighbours = np.array([rng.permutation(30) for _ in range(30)])
    neighbours[np.arange(30) >= rng.integers(0, 5, (30, 1))] = -1
    weights = rng.normal(0, 0.3, (8, 90))
    forecasts = newton.Forecasts(weights, rng.uniform(0, 2, 30), neighbours, rng.uniform(0, 0.3, (30, 30)))
    data = rng.normal(size=(50, 7))
    chosen = np.full((50, 4), -1)
    lowest = np.empty(50)
    newton.choose_anchors(forecasts, data, chosen, lowest)
    wanted, wanted_lowest = zip(*(naive_newton.chosen_anchors(*forecasts, each, 4) for each in data), strict=True)
    np.testing.assert_array_equal(chosen, wanted)
    np.testing.assert_allclose(lowest, wanted_lowest)
    assert 0 < np.mean(chosen[:, -1] < 0) < 1


@pytest.mark.parametrize("case", [case for case in hard_mocks.CASES if "Pantheon+" not in case])
def test_hard_mocks_are_fitted_as_well_as_from_every_start(case):
    excesses = hard_mocks.excesses(case, mocks=40, pilots=32)
    assert np.count_nonzero(excesses > 1e-3) <= 1 and excesses.max() < 0.1


def test_what_the_steps_leave_goes_to_the_general_minimiser(monkeypatch):
    def gains():
        return fc.compare_models(fc.datasets.desi_dr2(), model="wcdm", mocks=50, seed=1).mock_delta_chi2

    quick = gains()
    monkeypatch.setattr(descent, "_ROUNDS", 0)
    np.testing.assert_allclose(gains(), quick, atol=1e-4)


def test_mocks_with_rival_minima_do_not_depend_on_the_threads(set_threads):
    found = []
    for threads in 1, 3:
        set_threads(threads)
        found.append(fc.compare_models(fc.datasets.desi_dr2(), fc.datasets.union3(), mocks=500, seed=1).mock_delta_chi2)
    np.testing.assert_array_equal(*found)
