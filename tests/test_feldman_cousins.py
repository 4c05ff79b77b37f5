"""`fc.feldman_cousins` against published tables and exact belts."""

import math
import pickle

import numba
import numpy as np
import pytest
from scipy import optimize, stats

import fastcosmo as fc

POSITIVE = {"start": {"mu": 1.0}, "scan": "mu", "bounds": {"mu": (0, None)}}


@numba.njit
def gaussian(params, data):
    return (data[0] - params[0]) ** 2


@numba.njit
def draw(params, rng):
    if params[0] > 1e3:
        raise OverflowError("too bright")
    data = np.empty(1)
    data[0] = params[0] + rng.standard_normal()
    return data


def belt_of(measured, **options):
    return fc.feldman_cousins(gaussian, draw, np.array([measured]), **POSITIVE | {"seed": 1} | options)


# Feldman & Cousins 1998, Table X, recomputed: 68.27%, 90% and 95%.
@pytest.mark.parametrize(
    ("measured", "expected"),
    [
        (-2.3, [(0, 0.054), (0, 0.345), (0, 0.541)]),
        (0.5, [(0.025, 1.500), (0, 2.145), (0, 2.460)]),
        (1.7, [(0.722, 2.700), (0.380, 3.345), (0.055, 3.660)]),
    ],
)
def test_table_of_a_bounded_gaussian(measured, expected):
    belt = belt_of(measured, mocks=80_000)
    assert not belt.failed.any()
    for cl, ends in zip((0.6827, 0.9, 0.95), expected, strict=True):
        interval = belt.interval(cl)
        assert (interval.lower, interval.upper) == pytest.approx(ends, abs=0.02)
        assert interval.valid and interval.lower_kind == ("crossing" if ends[0] else "bound")
    # At μ = 0 half of the mocks fit exactly.
    assert belt.wilks_coverage()[0] == pytest.approx(stats.norm.cdf(1), abs=0.005)


def test_monte_carlo_errors_are_the_scatter_between_seeds():
    intervals = [belt_of(6.0, mocks=400, seed=seed, grid=np.linspace(3.1, 9, 9)).interval(0.9) for seed in range(150)]
    for end, exact in ("lower", 6 - 1.645), ("upper", 6 + 1.645):
        values, errors = ([getattr(each, name) for each in intervals] for name in (end, f"{end}_error"))
        assert np.mean(errors) == pytest.approx(np.std(values), rel=0.2)
        assert np.mean(values) == pytest.approx(exact, abs=0.02)


def test_a_profiled_scatter_gives_students_interval():
    @numba.njit
    def cost(params, data):
        total = 0.0
        for value in data[0]:
            total += ((value - params[0]) / params[1]) ** 2 + 2 * math.log(params[1])
        return total

    @numba.njit
    def simulate(params, rng):
        values = np.empty(5)
        for i in range(5):
            values[i] = params[0] + params[1] * rng.standard_normal()
        return values, 5

    x = np.array([1.0, 2.5, 0.2, 1.9, 3.1])
    options = {"start": {"mean": 0, "sd": 1}, "scan": "mean", "bounds": {"sd": (1e-6, None)}}
    belt = fc.feldman_cousins(cost, simulate, (x, 5), **options, mocks=3000, seed=2)
    interval, exact = belt.interval(0.9), stats.t.interval(0.9, 4, x.mean(), stats.sem(x))
    assert abs(interval.lower - exact[0]) < 3 * interval.lower_error < 0.1
    assert abs(interval.upper - exact[1]) < 3 * interval.upper_error < 0.1
    covered = stats.f.cdf(4 * math.expm1(stats.chi2.ppf(0.9, 1) / 5), 1, 4)
    assert belt.wilks_coverage(0.9).mean() == pytest.approx(covered, abs=0.004) and covered < 0.85


def test_counts_do_not_undercover():
    @numba.njit
    def cost(params, events):
        return 2 * (params[0] + 3 - len(events) * math.log(params[0] + 3))

    @numba.njit
    def simulate(params, rng):
        return np.empty(int(rng.poisson(params[0] + 3)))

    grid = np.linspace(2, 15, 66)
    interval = fc.feldman_cousins(cost, simulate, np.zeros(10), **POSITIVE, grid=grid, mocks=4000, seed=1).interval(0.9)
    # Feldman & Cousins' Table IV, for 10 events over a background of 3, has 2.63 to 13.50. The grid's step is 0.2.
    assert 2.63 - 0.4 <= interval.lower <= 2.63 + 0.02 and 13.5 - 0.02 <= interval.upper <= 13.5 + 0.4


def test_a_grid_value_that_the_data_exclude_is_outside_the_interval():
    def cost(params, count):
        return 2 * (params[0] - (count * math.log(params[0]) if count else 0))

    grid = np.arange(0, 7, 0.25)
    belt = fc.feldman_cousins(cost, lambda p, rng: rng.poisson(p[0]), 1, **POSITIVE, grid=grid, mocks=600, seed=1)
    interval = belt.interval(0.6827)
    # Feldman & Cousins' Table II, for 1 event and no background, has 0.37 to 2.75.
    assert (interval.lower, interval.upper) == pytest.approx((0.37, 2.75), abs=0.3)
    assert belt.valid and interval.lower_kind == "crossing" and not belt.failed.any()
    assert belt.grid.tolist() == grid.tolist() and belt.excluded.tolist() == (grid == 0).tolist()
    assert np.isnan(belt.critical()[0]) and np.isfinite(belt.critical()[1:]).all()
    fc.plots.belt(belt)


@pytest.mark.parametrize("noise", [0.02, 0.3], ids=["nearly a parabola", "far from one"])
def test_each_mock_agrees_with_a_least_squares_fit(noise):
    t, drawn = np.linspace(0, 3, 12), []

    def residuals(params, y):
        return (params[0] * np.exp(-params[1] * t) + params[2] - y) / noise

    def simulate(params, rng):
        drawn.append((params, noise * (residuals(params, 0) + rng.standard_normal(len(t)))))
        return drawn[-1][1]

    def least(function, start):
        return 2 * optimize.least_squares(function, start, method="lm", ftol=1e-12).cost

    options = {"start": {"a": 3, "b": 2, "c": 1}, "scan": "c", "grid": [0.99, 1.01], "mocks": 100, "seed": 1}
    belt = fc.feldman_cousins(lambda p, y: np.sum(residuals(p, y) ** 2), simulate, 3 * np.exp(-2 * t) + 1, **options)
    expected = [
        least(lambda q, p=p, y=y: residuals([*q, p[2]], y), p[:2]) - least(lambda q, y=y: residuals(q, y), p)
        for p, y in drawn[-100:]
    ]
    np.testing.assert_allclose(belt.statistics[1], np.sort(expected), atol=1e-4)


def test_threads_and_the_jit_do_not_change_the_belt(set_threads):
    options, belts = {"grid": [0.0, 1.0, 3.0], "mocks": 12_000}, []
    for threads in 1, 3:
        set_threads(threads)
        belts.append(belt_of(0.5, **options).statistics)
    np.testing.assert_array_equal(*belts)
    assert not np.array_equal(belts[0], belt_of(0.5, **options, seed=2).statistics)
    expected = belt_of(0.5, **options | {"mocks": 50}).statistics
    for cost in gaussian, gaussian.py_func:
        slow = fc.feldman_cousins(cost, draw.py_func, np.array([0.5]), **POSITIVE | options | {"mocks": 50}, seed=1)
        np.testing.assert_allclose(slow.statistics, expected, atol=1e-6)


def test_failed_fits_are_counted_and_spoil_the_interval():
    def spoilt(params, rng):
        return np.array([math.nan if rng.random() < 0.2 else rng.normal(params[0])])

    with pytest.warns(fc.ConvergenceWarning, match="mocks failed"):
        belt = fc.feldman_cousins(gaussian, spoilt, np.array([4.0]), **POSITIVE, grid=[1, 4, 7], mocks=300, seed=1)
    assert belt.failed.sum() == pytest.approx(180, abs=40) and belt.summary()["failed"] == belt.failed.sum()
    assert not belt.valid and "NOT VALID: the fits of" in belt.notes[0] and "fits failed" in repr(belt)


def test_what_the_mocks_or_the_grid_cannot_resolve():
    belt = belt_of(5.0, mocks=100, grid=[4.5, 5, 9])
    with pytest.raises(fc.InputError, match=r"cl = 0\.99 needs 1,000 fitted mocks"):
        belt.interval(0.99)
    assert belt.interval(0.9).lower_kind == "open" and not belt.interval(0.9).valid
    astray = belt_of(5.0, mocks=100, grid=[8, 9])
    assert not astray.valid and "off the grid" in astray.notes[0]
    with pytest.raises(fc.InputError, match="off the grid"):
        astray.interval()


def test_save_load_pickle_and_plot(tmp_path):
    belt = belt_of(1.7, mocks=2000)
    belt.save(tmp_path / "b")
    for copy in fc.load(tmp_path / "b"), pickle.loads(pickle.dumps(belt)):
        assert all(copy.interval(cl) == belt.interval(cl) for cl in (0.6827, 0.9, 0.99))
        assert copy.summary() == belt.summary() and copy.provenance.seed == 1
    drawn = [line.get_ydata() for line in fc.plots.belt(belt).axes[0].lines]
    assert any(np.array_equal(each, belt.critical(0.95)) for each in drawn)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mocks": 5}, "mocks = 5 is below"),
        ({"mocks": 10**9}, "above the limit"),
        ({"grid": [1, 1]}, "two different values"),
        ({"grid": [1, 2e3]}, "simulate raised OverflowError at mu = 2000: too bright"),
        ({"simulate": lambda p, rng: (p, p)}, "same form"),
        ({"simulate": lambda p, rng: p * math.nan}, "40 of 40 mocks failed"),
        ({"simulate": None}, "not a function"),
        ({"scan": ("mu", "mu")}, "scan names"),
    ],
)
def test_bad_input(change, message):
    arguments = {"cost": gaussian, "simulate": draw, "data": np.array([1.0]), "mocks": 40} | POSITIVE | change
    with pytest.raises(fc.InputError, match=message):
        fc.feldman_cousins(**arguments)
