"""`fc.profile` against iminuit and closed forms.

Most costs here are plain Python: they run through the same kernels, and compiling each would take longer than its fits.
"""

import math
import pickle
import signal
import threading
import time
import zlib

import hard_fits
import iminuit
import numba
import numpy as np
import pytest
from scipy import optimize, stats

import fastcosmo as fc

DELTA_ONE = math.erf(0.5**0.5)
T = np.linspace(0, 1, 25)
NOISE = np.random.default_rng(5).normal(size=25)


def run(function, start, scan, **options):
    """Profile function(a, b, ...)."""
    return fc.profile(
        lambda p, _: function(*p), None, start=dict(zip("abcdef", start, strict=False)), scan=scan, **options
    )


def jitter(*params):
    """Noise from 0 to 1 that is smooth on no scale."""
    return zlib.crc32(np.array(params).tobytes()) / 2**32


@numba.njit
def line(params, data):
    x, y, error = data
    total = 0.0
    for i in range(len(x)):
        total += ((y[i] - params[0] * x[i] - params[1]) / error) ** 2
    if params[0] > 1e3:
        raise OverflowError("too steep")
    return total


LINE = T, 2 * T + 1 + 0.1 * NOISE, 0.1

# The cost, the start, and the bounds.
PROBLEMS = {
    "curved valley": (lambda a, b, c: 4 * (1 - a) ** 2 + 20 * (b - a * a) ** 2 + (c - b) ** 2, [-1.2, 1, 0], {}),
    "active bound": (
        lambda a, b, c: (a - 1) ** 2 + 2 * (b - a) ** 2 + 3 * (c + 0.2 - 0.5 * b + 0.5) ** 2,
        [0, 0, 1],
        {"c": (0, None)},
    ),
    "badly scaled": (
        lambda a, b, c: (
            np.sum((3 * np.exp(-2 * T) + 0.5 + 0.05 * NOISE - 1e12 * a * np.exp(-1e-9 * b * T) - 1e-4 * c) ** 2)
            / 0.05**2
        ),
        [2e-12, 1.5e9, 3e3],
        {},
    ),
    "fitted scatter": (
        lambda a, b, c: np.sum((NOISE - b - c * T) ** 2) / a**2 + 50 * np.log(a),
        [2, 0, 0],
        {"a": (0.01, None)},
    ),
}


def minuit(problem):
    """iminuit's fit, and its units. It gets parameters of order 1, since it cannot cope with the raw ones."""
    function, start, bounds = PROBLEMS[problem]
    units = np.array(start) if problem == "badly scaled" else np.ones(3)
    fit = iminuit.Minuit(lambda p: function(*p * units), start / units, name="abc")
    fit.tol, fit.strategy = 1e-4, 2
    for name, ends in bounds.items():
        fit.limits[name] = ends
    assert fit.simplex().migrad().valid
    return fit, units


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("name", ["a", "b"])
def test_ends_match_minos(problem, name):
    (function, start, bounds), (fit, units) = PROBLEMS[problem], minuit(problem)
    ours = run(function, start, name, bounds=bounds)
    assert ours.chi2_min == pytest.approx(fit.fval, abs=1e-4)
    assert ours.valid and ours.converged.all()
    assert ours.at_bound == (("c",) if problem == "active bound" else ())
    for cl in (0.6827, 0.9):
        error, interval = fit.minos(name, cl=cl).merrors[name], ours.interval(cl)
        expected = (fit.values[name] + np.array([error.lower, error.upper])) * units["ab".index(name)]
        np.testing.assert_allclose([interval.lower, interval.upper], expected, rtol=0, atol=3e-3 * np.ptp(expected))


@pytest.mark.parametrize("problem", PROBLEMS)
def test_contours_match_iminuit(problem):
    (function, start, bounds), (fit, units) = PROBLEMS[problem], minuit(problem)
    ours = run(function, start, ("a", "b"), bounds=bounds)
    assert ours.valid and ours.level(0.6827) == pytest.approx(2.296, abs=1e-3)
    for cl in (0.6827, 0.95):
        # iminuit's usual algorithm gives up in the curved valley.
        theirs = fit.mncontour("a", "b", cl=cl, size=16, experimental=problem == "curved valley") * units[:2]
        (path,) = ours.contour(cl)
        distances = np.linalg.norm((theirs[:, None] - path) / np.ptp(path, axis=0), axis=2).min(axis=1)
        assert len(distances) >= 16 and distances.max() < 4e-3
        for a, b in path[:: len(path) // 12]:
            limits = (0 if "c" in bounds else -20 * units[2], 20 * units[2])
            c = optimize.minimize_scalar(lambda c, a=a, b=b: function(a, b, c), bounds=limits, options={"xatol": 1e-7})
            assert c.fun - ours.chi2_min == pytest.approx(stats.chi2.ppf(cl, 2), abs=0.02)


def test_contours_keep_a_given_grid_follow_a_bound_and_save(tmp_path):
    grid = [3.0, 0.0, 1.0], [0.5, 0.0]
    ours = run(
        lambda a, b, c: (a - 1) ** 2 + b * b + (c - a - b) ** 2, [0, 1, 0], ["a", "b"], bounds={"b": (0, 9)}, grid=grid
    )
    a, b = np.meshgrid(*grid, indexing="ij")
    np.testing.assert_allclose(ours.delta_chi2, (a - 1) ** 2 + b * b, atol=1e-6)
    np.testing.assert_allclose(ours.nuisance["c"], a + b, atol=1e-3)
    x, y = ours.contour(0.95)[0].T
    assert abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 == pytest.approx(np.pi * ours.level(0.95) / 2, rel=1e-3)
    ours.save(tmp_path / "c")
    loaded = fc.load(tmp_path / "c")
    np.testing.assert_array_equal(loaded.contour(0.95)[0], ours.contour(0.95)[0])
    assert loaded.summary() == ours.summary() and "on a bound" in repr(loaded)
    assert len(fc.plots.contours(loaded).axes[0].patches) == 3


@pytest.mark.parametrize("size", [1, 2, 5, 12, 50])
def test_random_linear_models_over_24_decades(size):
    rng = np.random.default_rng(size)
    design, y, scales = rng.normal(size=(size + 3, size)), rng.normal(size=size + 3), 10 ** rng.uniform(-12, 12, size)
    covariance = np.linalg.inv(design.T @ design)
    best, sigma = covariance @ design.T @ y / scales, covariance[0, 0] ** 0.5 / scales[0]
    start = {f"p{i}": 0.0 for i in range(size)}
    ours = fc.profile(lambda p, _: (r := design @ (p * scales) - y) @ r, None, start=start, scan="p0", restarts=0)
    np.testing.assert_allclose(ours.delta_chi2, ((ours.grid - best[0]) / sigma) ** 2, atol=1e-5)
    for sigmas in (0.3, 1, 2, 5):
        interval = ours.interval(math.erf(sigmas / 2**0.5))
        np.testing.assert_allclose(
            (np.array([interval.lower, interval.upper]) - best[0]) / sigma, [-sigmas, sigmas], atol=1e-4
        )
    assert ours.grid[0] < ours.interval(0.99).lower < ours.interval(0.99).upper < ours.grid[-1]


def test_ends_of_a_skewed_curve_do_not_come_from_the_grid():
    grid = [40.0, 7.0, 30.0]
    ours = run(lambda a, b: np.log(a) ** 2 + (b - a) ** 2, [3, 0], "a", bounds={"a": (0, None)}, grid=grid)
    assert ours.grid.tolist() == grid and ours.best == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(ours.delta_chi2, np.log(grid) ** 2, atol=1e-6)
    for cl in np.random.default_rng(1).uniform(0.2, 0.9999, 20):
        interval, sigmas = ours.interval(cl), stats.norm.isf((1 - cl) / 2)
        np.testing.assert_allclose(np.log([interval.lower, interval.upper]), [-sigmas, sigmas], atol=1e-4)


def test_the_best_fit_is_found_beyond_a_barrier_and_off_the_grid():
    ours = run(lambda a, b: 20 * (a * a - 4) ** 2 + 3 * a + (b - a) ** 2, [2, 2], "a", grid=np.linspace(1.5, 2.5, 11))
    assert ours.best == pytest.approx(-2.0047, abs=1e-3) and ours.delta_chi2.min() > 11
    assert len(ours.interval(0.9999).pieces) == 2 and len(ours.interval().pieces) == 1


def test_restarts_find_a_peak_that_the_start_misses():
    y = 5 * np.exp(-0.5 * ((T - 0.4) / 0.1) ** 2) + 1 + 0.3 * NOISE

    def cost(a, b, c, d):
        return np.sum((y - a * np.exp(-0.5 * ((T - b) / c) ** 2) - d) ** 2) / 0.09

    ours = run(cost, [0, 0.7, 0.2, 0], "a", grid=[5.0])
    assert ours.chi2_min == pytest.approx(optimize.minimize(lambda p: cost(*p), [5, 0.4, 0.1, 1]).fun, abs=1e-4)


def test_a_narrow_dip_that_only_the_grid_sees_becomes_the_best_fit():
    ours = run(lambda a: a * a - 9 * np.exp(-(((a - 2.137) / 0.002) ** 2)), [0.5], "a", grid=[0.0, 2.1375])
    assert ours.best == pytest.approx(2.137, abs=1e-4) and ours.interval().upper < 2.14


def test_a_warm_start_does_not_trap_a_nuisance_in_the_wrong_valley():
    def cost(a, b):
        return a * a + 30 * (b * b - 1) ** 2 + (a - 0.3) * b

    ours, b = run(cost, [0, 1], "a"), np.linspace(-1.1, 1.1, 40001)
    expected = cost(ours.grid[:, None], b).min(axis=1) - ours.chi2_min
    np.testing.assert_allclose(ours.delta_chi2, expected, atol=1e-5)
    np.testing.assert_allclose(ours.curve(ours.grid), expected, atol=1e-3)
    assert ours.nuisance["b"][0] > 0 > ours.nuisance["b"][-1]


@pytest.mark.parametrize(
    "cost",
    [
        lambda a, b, c: (a - 1) ** 2 + (b * b - 4) ** 2 + c * c,
        lambda a, b, c: (a - 1) ** 2 + (b + c - a) ** 2,
        lambda a, b, c: (a - 1) ** 2,
        lambda a, b, c: (a - 1) ** 2 + (b - a) ** 2 * (1 if b > a else 30) + (c - b) ** 2,
        lambda a, b, c: 1e9 + (a - 1) ** 2 + (b - a) ** 2 + c * c,
        lambda a, b, c: (a - 1) ** 2 + 100 * (b - a) ** 2 + c * c if abs(b - a) < 0.05 else math.nan,
        lambda a, b, c: (a - 1) ** 2 + b * b + c * c if a < 3 else -math.inf,
    ],
    ids=[
        "start on a saddle",
        "degenerate",
        "unused",
        "two-sided errors",
        "large offset",
        "NaN off the valley",
        "-inf far away",
    ],
)
def test_awkward_nuisances(cost):
    interval = run(cost, [0, 0, 0], "a").interval(DELTA_ONE)
    assert interval.valid and (interval.lower, interval.upper) == pytest.approx((0, 2), abs=1e-3)


@pytest.mark.parametrize("options", [{"fixed": ["b"]}, {"fixed": {"b": 3}}, {"bounds": {"b": (3, 3)}}])
def test_fixed_parameters(options):
    ours = run(lambda a, b: (a - b) ** 2, [0, 0 if options == {"fixed": {"b": 3}} else 3], "a", **options)
    assert ours.best == pytest.approx(3) and not ours.nuisance and not ours.at_bound


@pytest.mark.parametrize("cost", [lambda a: 2 * a, lambda a: 2 * (a - 0 * np.log(a))], ids=["finite", "NaN at it"])
def test_an_end_on_a_bound(cost):
    ours = run(cost, [1], "a", bounds={"a": (0, None)})
    interval = ours.interval(DELTA_ONE)
    assert (interval.lower, interval.lower_kind, interval.upper_kind) == (0, "bound", "crossing")
    assert interval.upper == pytest.approx(0.5, abs=1e-5) and interval.valid and ours.at_bound == ("a",)


def test_an_end_that_is_not_bracketed():
    ours = run(lambda a, b: 3 * (1 - np.exp(-a)) ** 2 + b * b, [0.5, 1], "a")
    wide = ours.interval(0.95)
    assert ours.valid and not wide.valid and (wide.upper, wide.upper_kind) == (math.inf, "open")
    assert "not bracketed" in repr(ours) and wide.summary()["upper"] is None
    assert not run(lambda a, b: (a + b) ** 2, [0, 0], "a").valid


def test_nan_is_stepped_around_and_never_valid():
    hole = run(lambda a, b: math.nan if 1.3 < a < 1.6 else (a - 1) ** 2 + (b - a) ** 2, [1, 0], "a", grid=[1, 1.5])
    np.testing.assert_allclose(hole.interval(DELTA_ONE).pieces, [(0, 1.3), (1.6, 2)], atol=1e-4)
    assert hole.converged.tolist() == [True, False] and hole.delta_chi2[1] == math.inf
    assert np.isnan(hole.nuisance["b"][1]) and "no finite cost" in repr(hole)
    wall = run(lambda a, b: (a - 1) ** 2 + (b - a) ** 2 if a > 0.5 else math.nan, [1, 0], "a")
    assert not wall.valid and wall.interval().lower_kind == "undefined"


@pytest.mark.parametrize(
    "cost",
    [lambda a, b: a + b * b, lambda a, b: a * a + b, lambda a, b: a * a + (b + 1) ** 2 if b > 0 else math.inf],
    ids=["no minimum", "no minimum in a nuisance", "held by an undefined region"],
)
def test_a_failed_fit_warns_and_is_not_valid(cost):
    with pytest.warns(fc.ConvergenceWarning, match="did not converge"):
        ours = run(cost, [1, 1], "a", grid=[0.0, 1.0], restarts=0)
    assert not ours.valid and "NOT" in repr(ours)


def test_a_jitted_cost_takes_any_arrays_and_any_threads(set_threads):
    options = {"start": {"a": 0, "b": 0}, "scan": "a", "grid": np.linspace(1, 3, 5000)}
    expected = fc.profile(line.py_func, LINE, **options | {"grid": options["grid"][::500]})
    strided = np.repeat(T, 2)[::2]
    strided.flags.writeable = False
    results = []
    for threads, data in (1, LINE), (3, (strided, LINE[1].astype(">f8"), 0.1)), (2, (T.tolist(), *LINE[1:])):
        set_threads(threads)
        results.append(fc.profile(line, data, **options).delta_chi2)
        np.testing.assert_array_equal(results[-1], results[0])
    np.testing.assert_allclose(results[0][::500], expected.delta_chi2, atol=1e-6)


@pytest.mark.parametrize("cost", [line, line.py_func], ids=["jitted", "Python"])
def test_a_point_where_the_cost_raises_has_no_finite_cost(cost):
    options = {"start": {"a": 0, "b": 0}, "scan": "a"}
    ours = fc.profile(cost, LINE, **options, grid=[2.0, 2e3])
    assert ours.valid and ours.best == pytest.approx(np.polyfit(*LINE[:2], 1)[0]) and ours.delta_chi2[1] == math.inf
    assert any("cost raised OverflowError at a = " in note and "too steep" in note for note in ours.notes)
    with pytest.raises(fc.InputError, match=r"cost raised OverflowError at a = 2000.*too steep") as caught:
        fc.profile(cost, LINE, **options | {"start": {"a": 2e3, "b": 0}})
    assert isinstance(caught.value.__cause__, OverflowError)


def test_an_exception_inside_the_interval_or_everywhere_is_shown():
    ours = run(lambda a, b: (a - 1) ** 2 + b * b + 0 * math.sqrt(1.5 - a), [0, 1], "a")
    assert not ours.valid and ours.interval().upper_kind == "undefined" and "cost raised ValueError" in repr(ours)
    with pytest.raises(fc.InputError, match="cost raised KeyError") as caught:
        run(lambda a, b: {(1, 2): 0.0}[a, b], [1, 2], "a")
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize("bounds", [{}, {"c": (0, None)}])
def test_a_width_of_zero_is_stepped_around(bounds):
    y = (3 * np.exp(-0.5 * ((T - 0.6) / 0.1) ** 2) + 0.05 * NOISE).tolist()

    def residuals(a, b, c):  # Python's floats raise where NumPy's would not.
        a, b, c = float(a), float(b), float(c)
        return [(a * math.exp(-0.5 * ((t - b) / c) ** 2) - v) / 0.05 for t, v in zip(T.tolist(), y, strict=True)]

    ours = run(lambda *p: sum(r * r for r in residuals(*p)), [1, 0.5, 0.05], "b", bounds=bounds, grid=[0.6])
    expected = optimize.least_squares(lambda p: residuals(*p), [3, 0.6, 0.1])
    assert ours.valid and ours.best == pytest.approx(expected.x[1], abs=1e-6)
    assert not bounds or "ZeroDivisionError" in repr(ours)


@pytest.mark.parametrize("bounds", [(1e-15, 1e300), (-1e300, 1e300), (-1e308, 1e308), (0, 1e30)])
def test_a_huge_bound_is_as_good_as_none(bounds):
    ours = run(lambda a, b: (a - 1.5) ** 2 + (b - a) ** 2, [1, 1], "a", bounds={"a": bounds, "b": (-1e300, 1e300)})
    interval = ours.interval(DELTA_ONE)
    assert ours.valid and not ours.notes and (interval.lower, interval.upper) == pytest.approx((0.5, 2.5), abs=1e-4)


def test_fits_that_fail_far_out_spoil_only_the_intervals_that_need_them():
    def cost(a, b, c):
        return a * a + (b - a) ** 2 + c * c + (0.01 * jitter(a, b, c) if a > 2.5 else 0)

    ours = run(cost, [1, 0, 0], "a", grid=[0.0])
    interval, wide = ours.interval(DELTA_ONE), ours.interval(0.999)
    assert ours.valid and (interval.lower, interval.upper) == pytest.approx((-1, 1), abs=1e-4)
    assert ours.interval(0.95).valid and not wide.valid and wide.faults and wide.faults[0] in repr(wide)


def test_a_curve_that_is_all_noise_is_not_valid_and_says_why():
    with pytest.warns(fc.ConvergenceWarning, match="not valid"):
        ours = run(lambda a, b: a * a + b * b + jitter(a, b), [1, 1], "a", restarts=0, grid=[0.0])
    assert not ours.valid and "NOT VALID: " in ours.notes[0] and ours.curve.fault in ours.notes[0]


def test_a_degenerate_best_fit_is_valid_only_if_nothing_can_hide_behind_it():
    redundant = run(lambda a, b, c: (a - 1) ** 2 + (b + c - a) ** 2, [0, 0, 0], "a", grid=[1.0])
    assert redundant.valid and "do not fix" in redundant.notes[0]
    # With no signal, its position is idle, and the bound is the reason.
    bounds = {"b": (0, None), "c": (-2, 2)}
    faint = run(lambda a, b, c: (a - 1) ** 2 + (b * np.exp(-c * c) + 1) ** 2, [0, 1, 0.5], "a", bounds=bounds, grid=[1])
    assert faint.valid and "b" in faint.at_bound
    with pytest.warns(fc.ConvergenceWarning, match="degenerate"):
        rivalled = run(lambda a, b, c: 20 * (a * a - 4) ** 2 + 3 * a + (b + c) ** 2, [2, 1, 1], "a", grid=[1.0])
    assert not rivalled.valid and "degenerate" in rivalled.notes[0]


def test_merged_components_are_parted_whichever_parameter_is_scanned():
    y = np.exp(-T) + 2 * np.exp(-4 * T) + 1e-3 * NOISE
    data = hard_fits.EXPONENTIALS, T, y, 1e-3
    expected = optimize.least_squares(lambda p: (y - hard_fits.curve(data[0], p, T)) / 1e-3, [1.0, 1, 2, 4])
    start = {"a": 1.0, "b": 2.0, "c": 1.0, "d": 2.0}  # By symmetry, no gradient parts these two.
    results = [fc.profile(hard_fits.cost, data, start=start, scan=name, restarts=0) for name in start]
    assert all(each.valid and each.best_fit == results[0].best_fit for each in results)
    assert results[0].chi2_min == pytest.approx(2 * expected.cost, abs=1e-5)


@pytest.mark.filterwarnings("ignore::fastcosmo.ConvergenceWarning")
@pytest.mark.parametrize("kind", hard_fits.KINDS, ids=hard_fits.NAMES)
def test_hard_fits_have_no_valid_wrong_minimum(kind):
    fits = [hard_fits.hard_fit(kind, seed) for seed in range(4 if kind == hard_fits.PEAKS else 10)]
    results = [fc.profile(hard_fits.cost, fit.data, start=fit.start, scan=fit.scan) for fit in fits]
    for fit, ours in zip(fits, results, strict=True):
        assert ours.chi2_min < fit.chi2_min + hard_fits.WRONG if ours.valid else "NOT VALID: " in ours.notes[0]
    assert np.mean([ours.valid for ours in results]) >= 0.75


def test_a_thin_curved_region_takes_few_calls():
    calls = []

    def cost(a, b, c):
        calls.append(a)
        return a * a + 100 * (b - np.sin(a)) ** 2 + (c - a * b) ** 2

    ours = run(cost, [0.5, 0, 0], ("a", "b"))
    assert ours.valid and len(calls) < 60_000
    for cl in 0.6827, 0.95:
        ((a, b),) = (path.T for path in ours.contour(cl))
        np.testing.assert_allclose(cost(a, b, a * b), ours.level(cl), atol=0.02)


def test_contours_follow_the_lower_of_two_valleys():
    def cost(a, b, c):
        return a * a + b * b + 30 * (c * c - 1) ** 2 + (a + 0.7 * b - 0.3) * c

    ours, c = run(cost, [0, 0, 1], ("a", "b")), np.linspace(-1.1, 1.1, 4001)
    assert ours.valid
    for a, b in np.vstack(ours.contour(0.95))[::40]:
        assert cost(a, b, c).min() - ours.chi2_min == pytest.approx(ours.level(0.95), abs=0.03)


def test_save_load_and_pickle(tmp_path):
    ours = run(*PROBLEMS["curved valley"][:2], "a", grid=[1.0])
    ours.save(tmp_path / "p")
    for copy in fc.load(tmp_path / "p"), pickle.loads(pickle.dumps(ours)):
        assert all(copy.interval(cl) == ours.interval(cl) for cl in (0.5, 0.6827, 0.9, 0.9973))
        assert copy.summary() == ours.summary() and copy.provenance == ours.provenance
        np.testing.assert_array_equal(copy.nuisance["b"], ours.nuisance["b"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scan": "q"}, "scan names 'q'"),
        ({"scan": ("a", "a")}, "two different"),
        ({"start": [1, 2]}, "must map"),
        ({"start": {"a": math.nan, "b": 0}}, r"start\['a'\] = nan"),
        ({"bounds": {"q": (0, 1)}}, "bounds names 'q'"),
        ({"bounds": {"b": (1, 0)}}, "lower one first"),
        ({"bounds": {"b": (1, 2)}}, "b starts at 0, outside"),
        ({"bounds": {"a": (0, 1)}, "grid": [0, 2]}, r"grid\[1\] = 2 is outside"),
        ({"fixed": "a"}, "which is fixed"),
        ({"grid": []}, "grid has shape"),
        ({"grid": [0, math.nan]}, r"grid\[1\] = nan"),
        ({"cost": lambda p, d: p}, "one real number"),
        ({"cost": lambda p, d: math.nan}, "cost is nan at the start"),
        ({"cost": lambda p: 0}, "cost raised TypeError"),
        ({"data": {"x": 1}}, "Numba cannot compile cost"),
    ],
)
def test_bad_input(change, message):
    arguments = {"cost": line, "data": LINE, "start": {"a": 0, "b": 0}, "scan": "a"} | change
    with pytest.raises(fc.InputError, match=message) as caught:
        fc.profile(**arguments)
    assert "\n" not in str(caught.value)


def test_levels_are_checked():
    ours = run(lambda a: a * a, [1], "a")
    for cl, message in (95, "between 0 and 1"), (1 - 1e-12, "beyond"):
        with pytest.raises(fc.InputError, match=message):
            ours.interval(cl)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_stops_a_jitted_cost(request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    fit = hard_fits.hard_fit(hard_fits.PEAKS, 0)
    fc.profile(hard_fits.cost, fit.data, start=fit.start, scan=fit.scan, restarts=0, fixed=list(fit.start)[1:])
    threading.Timer(0.1, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        fc.profile(hard_fits.cost, fit.data, start=fit.start, scan=fit.scan, restarts=10**6)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_stops_the_kernels(request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    calls = []

    def slow(params, _):
        calls.append(threading.current_thread())
        if len(calls) == 20:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.01)
        return params @ params

    with pytest.raises(KeyboardInterrupt):
        fc.profile(slow, None, start={"a": 1, "b": 1}, scan="a")
    calls[-1].join(20)
    assert not calls[-1].is_alive() and len(calls) < 200
