"""The fits of mocks: their kernels against slow references, and their minima against those of many starts."""

import ctypes
from types import SimpleNamespace

import hard_mocks
import naive_newton
import numpy as np
import pytest
from scipy import optimize

import fastcosmo as fc
from fastcosmo.fits import descent
from fastcosmo.inference.scanning import FitTable
from fastcosmo.kernels.fits import _newton, newton

BATCH = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.POINTER(ctypes.c_double), *[ctypes.c_ssize_t] * 3)


class Bowl:
    """Expected data and a rest that are quadratic about a `place` in the unit box."""

    def __init__(self, rng, size):
        self.place = np.clip(rng.uniform(-0.3, 1.3, size), 0, 1)
        self.jacobian = rng.normal(0, 8, (9, size))
        second = rng.normal(0, 2, (9, size, size))
        self.second = second + second.swapaxes(1, 2)
        self.rest_slope = rng.normal(0, 5, size)
        root = rng.normal(0, 3, (size, size))
        self.rest_hessian = root @ root.T

    def at(self, points, data):
        moves = points[:, :-1] - self.place
        expected = moves @ self.jacobian.T + np.einsum("rij,pi,pj->pr", self.second, moves, moves) / 2
        rest = moves @ self.rest_slope + np.einsum("ij,pi,pj->p", self.rest_hessian, moves, moves) / 2
        return expected, ((data - expected) ** 2).sum(axis=1) + rest

    def descend(self, data, anchor_data, rounds):
        """The fit, and the batches of points that it tried, from a stencil on other data."""
        size = len(self.place)
        frame = _newton.Frame(np.arange(size), np.zeros(size), np.ones(size), np.full(size, 1e-2))
        found = SimpleNamespace(
            chi2=np.empty(frame.batch), values=np.empty((frame.batch, 1)), whitened=np.empty((frame.batch, 9))
        )
        tried = []

        @BATCH
        def evaluate(link, points, length, start, stop):
            tried.append(np.ctypeslib.as_array(points, (stop, length))[start:].copy())
            found.whitened[start:stop], found.chi2[start:stop] = self.at(tried[-1], data)

        fit = FitTable(np.append(self.place, 0)[None], np.empty(1), np.zeros(1, dtype=bool))
        near = np.empty((1, frame.points, size + 1))
        steps = np.empty((1, size))
        frame.lay_stencils(fit.params, near, steps)
        assert near.min() >= 0 and near.max() <= 1
        expected, chi2 = self.at(near[0], anchor_data)
        address = ctypes.cast(evaluate, ctypes.c_void_p).value
        descents = _newton.Descents(frame, address, np.zeros(1), found, data[None], fit, np.empty((1, 1)))
        descents.leave_anchors(newton.Stencils(expected[None], chi2[None], anchor_data[None], steps), np.array([0]))
        descents.run(rounds)
        return fit.at(0), tried


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_step_is_the_best_within_the_box_and_the_steps_end_at_a_minimum(size):
    rng = np.random.default_rng(size)
    compared = on_bound = 0
    for _ in range(15):
        bowl = Bowl(rng, size)
        data, anchor_data = rng.normal(0, 2, (2, 9))
        fit, (_, first_step, *_) = bowl.descend(data, anchor_data, rounds=12)
        derivatives = bowl.jacobian, bowl.second, bowl.rest_slope, bowl.rest_hessian
        wanted = naive_newton.stepped(data, *derivatives, bowl.place, _newton.WEAK, _newton.LEAST_RIDGE)
        if wanted is not None:
            np.testing.assert_allclose(first_step[0, :-1], wanted, atol=1e-7)
            compared += 1
            on_bound += np.isin(wanted, [0, 1]).any()
        polished = optimize.minimize(
            lambda x, bowl=bowl, data=data: bowl.at(np.append(x, 0)[None], data)[1][0],
            fit.params[:-1],
            bounds=[(0, 1)] * size,
            tol=1e-12,
        )
        assert fit.converged and fit.chi2 == pytest.approx(polished.fun, abs=1e-5)
    assert compared >= 12 and on_bound >= 1


def test_the_lowest_dips_are_chosen():
    rng = np.random.default_rng(1)
    neighbours = np.array([rng.permutation(30) for _ in range(30)])
    neighbours[np.arange(30) >= rng.integers(0, 5, (30, 1))] = -1
    weights = rng.normal(0, 0.3, (8, 90))
    forecasts = newton.Forecasts(weights, rng.uniform(0, 2, 30), neighbours, rng.uniform(0, 0.3, (30, 30)))
    data = rng.normal(size=(50, 7))
    chosen = np.full((50, 4), -1)
    lowest = np.empty(50)
    _newton.choose_anchors(forecasts, data, chosen, lowest)
    wanted, wanted_lowest = zip(*(naive_newton.chosen_anchors(*forecasts, each, 4) for each in data), strict=True)
    np.testing.assert_array_equal(chosen, wanted)
    np.testing.assert_allclose(lowest, wanted_lowest)
    assert 0 < np.mean(chosen[:, -1] < 0) < 1


@pytest.mark.parametrize("case", [case for case in hard_mocks.CASES if "Pantheon+" not in case])
def test_hard_mocks_are_fitted_as_well_as_from_every_start(case):
    excesses = hard_mocks.excesses(case, mocks=40, pilots=32)
    assert np.count_nonzero(excesses > 1e-3) <= 1 and excesses.max() < 0.1


@pytest.mark.parametrize("unit", [1e-6, 1e5])
def test_a_parameter_s_unit_does_not_matter(unit):
    def gains(unit):
        bounds = {"B": (-2 * unit, unit)}
        model = fc.Model("mine", w=lambda z, B: B / unit * z / (1 + z) - 1, bounds=bounds, lcdm={"B": 0})
        return fc.compare_models(fc.datasets.desi_dr2(), model=model, mocks=100, seed=1).mock_delta_chi2

    np.testing.assert_allclose(gains(unit), gains(1.0), atol=1e-4)


def test_a_parameter_that_matters_in_a_sliver_of_its_range():
    def gains(rate):
        model = fc.Model("mine", w=lambda z, A: np.tanh(rate * A) - 1, bounds={"A": (-1, 1)}, lcdm={"A": 0})
        return fc.compare_models(fc.datasets.desi_dr2(), model=model, mocks=300, seed=1).mock_delta_chi2

    np.testing.assert_allclose(gains(1e4), gains(1.0), atol=1e-3)


def test_what_the_steps_leave_goes_to_the_general_minimiser(monkeypatch):
    def gains():
        return fc.compare_models(fc.datasets.desi_dr2(), mocks=50, seed=1).mock_delta_chi2

    quick = gains()
    monkeypatch.setattr(descent, "_ROUNDS", 1)
    np.testing.assert_allclose(gains(), quick, atol=1e-4)


def test_mocks_with_rival_minima_do_not_depend_on_the_threads(set_threads):
    found = []
    for threads in 1, 3:
        set_threads(threads)
        found.append(fc.compare_models(fc.datasets.desi_dr2(), fc.datasets.union3(), mocks=500, seed=1).mock_delta_chi2)
    np.testing.assert_array_equal(*found)
