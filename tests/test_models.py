"""Models that are given by one function: their distances, their fits, and what is refused."""

import math
import pickle

import naive_models as naive
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import erf

import fastcosmo as fc
from fastcosmo.fits.combined import Combined
from fastcosmo.fits.given import Data
from fastcosmo.models.theory import Theory

QUICK = {"effective_size": 500, "seed": 1}
BAO = fc.datasets.desi_dr2()


def series(z, w0, wa):
    total = w0
    for _ in range(2):
        total += wa * slope(z) / 2
    return total


def slope(z):
    return z / (1 + z) ** 2


JBP = fc.Model("looped", w=series, lcdm={"w0": -1, "wa": 0})
POWER = fc.Model("power", density=lambda z, A: (1 + z) ** A, bounds={"A": (-2, 2)}, lcdm={"A": 0})
STEP = fc.Model("step", w=lambda z, w0, zt: w0 if z < zt else -1.3, bounds={"w0": (-1.5, -0.5), "zt": (0.2, 2)})
OPEN = fc.Model(
    "open",
    rate=lambda z, Omega_m0, Omega_k0: math.sqrt(1 + Omega_m0 * ((1 + z) ** 3 - 1) + Omega_k0 * ((1 + z) ** 2 - 1)),
)


def cells(low, high, count):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def references(rng):
    """A model, values of its parameters, its rate by the slow reference, and where that is not smooth."""
    matter, curvature, w0, wa, zt = rng.uniform([0.25, -0.2, -1.2, -1, 1], [0.4, 0.2, -0.7, 1, 2])
    both = {"Omega_m0": matter, "Omega_k0": curvature}
    densities = [
        (JBP, {"w0": w0, "wa": wa}, naive.density_of(lambda z: w0 + wa * z / (1 + z) ** 2)),
        (POWER, {"A": wa}, lambda z: (1 + z) ** wa),
        (STEP, {"w0": w0, "zt": zt}, naive.density_of(lambda z: w0 if z < zt else -1.3, [zt])),
        (fc.named_model("lscdm"), {"z_switch": zt}, lambda z: 1 if z < zt else -1),
        (OPEN, {}, lambda z: 1),
    ]
    return [(model, both | own, naive.rate_of(each, matter, curvature), [zt]) for model, own, each in densities]


@pytest.mark.parametrize("seed", range(3))
def test_both_integrals_are_the_reference_s_even_across_a_jump(seed):
    z = np.array([0.01, 2.5, 0.7, 6.0])
    for model, values, rate, breaks in references(np.random.default_rng(seed)):
        cosmology, curvature = model.cosmology(H0=70, **values), values["Omega_k0"]
        expected = [naive.C / 70 * naive.transverse(rate, each, curvature, breaks) for each in z]
        np.testing.assert_allclose(cosmology.transverse_comoving_distance(z), expected, rtol=1e-8)
        np.testing.assert_allclose(cosmology.H_over_H0(z), list(map(rate, z)), rtol=1e-8)

        combined = Combined(Data((BAO.likelihood(),)), Theory.checked(model, curved=True), scanned=["h_rd"])
        point = np.array([[(values | {"h_rd": 100})[name] for name in combined.names]])
        found = combined.evaluate(combined.tables(None), point).chi2[0]
        assert found == pytest.approx(naive.bao_chi2(BAO, rate, 100, curvature, breaks), rel=1e-5)


def test_a_distance_gives_the_rate_of_its_slope():
    z, model = np.array([0.0, 1e-3, 0.5, 2.0]), fc.Model("coasting", distance=lambda z: (1 + z) * math.log1p(z))
    np.testing.assert_allclose(model.cosmology().H_over_H0(z), 1 + z, rtol=1e-7)
    by_rate = fc.fit_cosmology(BAO, model=fc.Model("coasting", rate=lambda z: 1 + z), **QUICK)
    assert fc.fit_cosmology(BAO, model=model, **QUICK).chi2_min == pytest.approx(by_rate.chi2_min, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "chi2", "best"),
    [
        ("lcdm", 38.81, {}),
        ("w0wacdm", 28.78, {"w0": -0.696, "wa": -1.006}),
        ("jbp", 29.10, {"w0": -0.633, "wa": -1.625}),
        ("ba", 28.74, {"w0": -0.745, "wa": -0.470}),
        ("log", 28.67, {"w0": -0.722, "wa": -0.791}),
        ("pede", 60.87, {"Omega_m0": 0.3087}),
        ("dgp", 38.14, {"Omega_m0": 0.2586}),
        ("pade", 1402.40, {"q0": -0.483, "j0": 1.11}),
        ("logpoly", 1402.66, {"a2": 2.77, "a3": 3.92}),
    ],
)
def test_the_built_in_models_have_their_reference_fits(name, chi2, best, data_folder):
    data = [fc.datasets.pantheon_plus()] if chi2 > 1000 else [BAO, fc.datasets.union3()]
    fit = fc.fit_cosmology(*data, model=name, **QUICK)
    assert fit.valid and fit.chi2_min == pytest.approx(chi2, abs=0.02)
    for parameter, value in best.items():
        assert fit.best[parameter] == pytest.approx(value, abs=0.05 * fit[parameter].std)


def test_matter_dominates_early_by_default(data_folder):
    data = BAO, fc.datasets.pantheon_plus()
    fit = fc.fit_cosmology(*data, model="w0wacdm", effective_size=40_000, seed=1)
    assert (fit.column("w0") + fit.column("wa")).max() < 0 and "w0 + wa < 0" in repr(fit)
    for name, expected in ("Omega_m0", [0.280, 0.303, 0.319]), ("w0", [-0.948, -0.891, -0.829]):
        np.testing.assert_allclose([fit[name].lower, fit[name].median, fit[name].upper], expected, atol=0.003)
    assert fit.log_evidence - fc.fit_cosmology(*data, seed=1).log_evidence == pytest.approx(-2.94, abs=0.05)


def test_evidences_are_those_of_a_grid():
    def power(z, matter, A):
        return np.sqrt(matter * (1 + z) ** 3 + (1 - matter) * (1 + z) ** A)

    def jbp(z, matter, w0, wa):
        return np.sqrt(
            matter * (1 + z) ** 3 + (1 - matter) * (1 + z) ** (3 + 3 * w0) * np.exp(1.5 * wa * (z / (1 + z)) ** 2)
        )

    matter = {"Omega_m0": (0.2, 0.45)}
    expected = naive.bao_log_evidence(BAO, power, [cells(0.2, 0.45, 100), cells(-2, 2, 100)])
    assert fc.fit_cosmology(BAO, model=POWER, bounds=matter, seed=1).log_evidence == pytest.approx(expected, abs=0.05)
    axes = [cells(0.2, 0.45, 40), cells(-1.5, 0, 60), cells(-5, 5, 50)]
    expected = naive.bao_log_evidence(BAO, jbp, axes, lambda matter, w0, wa: w0**2 + (wa / 4) ** 2 < 1)
    options = {"bounds": matter | {"w0": (-1.5, 0)}, "constraint": lambda w0, wa: w0**2 + (wa / 4) ** 2 < 1}
    assert fc.fit_cosmology(BAO, model=JBP, seed=1, **options).log_evidence == pytest.approx(expected, abs=0.05)


def test_a_fixed_parameter_is_no_parameter():
    held, plain = (
        fc.fit_cosmology(BAO, model="w0wacdm", fixed={"wa": 0}, seed=1),
        fc.fit_cosmology(BAO, model="wcdm", seed=1),
    )
    assert held.names == plain.names and held.aic == pytest.approx(plain.aic) and held.cosmology.wa == 0
    assert held.log_evidence - plain.log_evidence == pytest.approx(math.log(4 / 3), abs=0.03)  # w0 < 0 remains.
    by_r_d = fc.fit_cosmology(BAO, fixed={"r_d": 147.0}, **QUICK)
    assert by_r_d.best["H0"] == pytest.approx(100 * 101.54 / 147, abs=0.01) and by_r_d.n_parameters == 2
    assert "r_d" not in by_r_d and "r_d fixed at 147" in repr(by_r_d)


def test_a_model_with_nothing_free_has_a_chi2_and_an_evidence(tmp_path):
    supernovae = fc.simulate.supernovae(80, seed=1)
    point = fc.fit_cosmology(supernovae, fixed={"Omega_m0": 0.3}, seed=1)
    narrow = fc.fit_cosmology(supernovae, bounds={"Omega_m0": (0.29999, 0.30001)}, seed=1)
    assert point.valid and point.names == () and point.aic == pytest.approx(narrow.aic - 2, abs=0.01)
    assert point.log_evidence == pytest.approx(narrow.log_evidence, abs=0.01)
    point.save(tmp_path / "point")
    assert repr(fc.load(tmp_path / "point")) == repr(point) and "AIC" in point.to_latex()


@pytest.mark.parametrize("model", ["w0wacdm", JBP])
def test_a_best_fit_and_a_profile_follow_the_edge_of_a_constraint(model):
    named = fc.named_model(model)

    def least(**held):
        def chi2(point):
            values = dict(zip(["Omega_m0", "w0", "wa"], point, strict=False)) | held
            residuals = BAO.value - BAO.predict(named.cosmology(**values))
            return residuals @ np.linalg.solve(BAO.covariance, residuals)

        edge = {"type": "ineq", "fun": lambda point: point[1] + point[2] + 1.2}
        bounds = [(0.2, 0.5), (-2, 0), (-3, 1)]
        return minimize(chi2, [0.3, -0.9, 0], method="SLSQP", bounds=bounds, constraints=edge, tol=1e-9).fun

    options = {"model": model, "constraint": lambda w0, wa: w0 + wa > -1.2}
    fit = fc.fit_cosmology(BAO, **options, **QUICK)
    assert fit.valid and fit.chi2_min == pytest.approx(least(), abs=1e-3) and "edge of its constraint" in repr(fit)
    profile = fc.profile_cosmology(BAO, grid=[0.29, 0.31], **options)
    expected = [least(Omega_m0=each) - fit.chi2_min for each in profile.grid]
    assert profile.valid and profile.delta_chi2 == pytest.approx(expected, abs=2e-3)
    assert profile.nuisance["w0"][1] + profile.nuisance["wa"][1] == pytest.approx(-1.2, abs=1e-3)
    contours = fc.profile_cosmology(BAO, scan=("w0", "wa"), **options)
    assert contours.chi2_min == pytest.approx(fit.chi2_min, abs=1e-3) and sum(contours.best) == pytest.approx(
        -1.2, abs=1e-3
    )


def test_a_fit_s_curves_are_those_of_its_samples():
    fit = fc.fit_cosmology(BAO, model="w0wacdm", curved=True, **QUICK).derive(
        q0=lambda Omega_m0, Omega_k0, w0: (Omega_m0 + (1 - Omega_m0 - Omega_k0) * (1 + 3 * w0)) / 2,
        twice=lambda q0: 2 * q0,
    )
    z, columns = np.array([0.0, 0.4, 2.0]), {name: fit.column(name) for name in fit.names[:4]}
    models = fc.Cosmology(H0=1, **columns)
    np.testing.assert_allclose(fit.log_distance(z[1:]), np.log10(models.luminosity_distance(z[1:])), atol=1e-8)
    np.testing.assert_allclose(fit.h(z), models.H_over_H0(z), rtol=1e-8)
    np.testing.assert_allclose(fit.q(0), fit.column("twice") / 2, atol=1e-5)
    np.testing.assert_allclose(fit.w(z), columns["w0"][:, None] + np.outer(columns["wa"], z / (1 + z)), atol=1e-3)
    assert fit["q0"].mean == pytest.approx(fit.column("q0").mean()) and fit.best["twice"] == 2 * fit.best["q0"]


def test_a_reconstruction_has_q_and_w():
    expansion = fc.reconstruct(BAO, draws=100, seed=1)
    z, step = np.array([0.3, 1.1]), 1e-3
    rise = np.log(expansion.h((1 + z) * np.exp(step) - 1) / expansion.h((1 + z) * np.exp(-step) - 1))
    np.testing.assert_allclose(expansion.q(z), rise / (2 * step) - 1, atol=1e-3)
    dark = [
        expansion.h(each) ** 2 - 0.2 * (1 + each) ** 3
        for each in ((1 + z) * np.exp(side * step) - 1 for side in (1, -1))
    ]
    np.testing.assert_allclose(expansion.w(z, Omega_m0=0.2), np.log(dark[0] / dark[1]) / (6 * step) - 1, atol=2e-3)


def test_a_function_that_numba_cannot_take_runs_in_python():
    slow = fc.Model("slow", density=lambda z, A: (1 + z) ** A * erf(50 + z), bounds={"A": (-2, 2)})
    found, expected = (fc.fit_cosmology(BAO, model=each, **QUICK) for each in (slow, POWER))
    assert found.valid and "runs in Python" in found.notes[0] and "erf" in found.notes[0] and not expected.notes
    np.testing.assert_allclose(found.samples, expected.samples, atol=1e-3)


def test_a_variable_that_changes_is_followed_but_leaves_earlier_fits_alone():
    scope = {"power": 1.0}
    model = fc.Model("mine", density=eval("lambda z: (1 + z) ** power", scope))
    before = fc.fit_cosmology(BAO, model=model, **QUICK)
    rates = before.h(1.0)
    scope["power"] = 0.0
    assert fc.fit_cosmology(BAO, model=model, **QUICK).chi2_min == pytest.approx(10.27, abs=0.01)
    assert before.chi2_min > 20 and np.array_equal(before.h(1.0), rates)


def test_a_point_with_no_value_is_excluded():
    model = fc.Model("root", density=lambda z, A: (1 + z) ** math.sqrt(A), bounds={"A": (-1, 1)})
    fit = fc.fit_cosmology(BAO, model=model, **QUICK)
    assert fit.column("A").min() >= 0 and fit.chi2_min == pytest.approx(
        fc.fit_cosmology(BAO, model=POWER, **QUICK).chi2_min, abs=1e-3
    )


def raises(z, A):
    if A > 0.5:
        raise ValueError("too large")
    return (1 + z) ** A


@pytest.mark.parametrize(
    ("definition", "options", "message"),
    [
        ({}, {}, "one of w=, density="),
        ({"w": lambda z, A: A}, {}, "A of mine has no bounds"),
        ({"w": lambda a, w0: w0}, {}, "first argument must be the redshift"),
        ({"w": lambda z, *values: -1}, {}, "must be plain ones"),
        ({"rate": lambda z, H0: H0 * (1 + z)}, {}, "belongs to the data"),
        ({"w": lambda z, w0, wa: w0}, {}, "wa has no effect"),
        ({"rate": lambda z, Omega_m0: (Omega_m0 * (1 + z) ** 3 + 0.7) ** 0.5}, {}, "H.0. must be H0"),
        ({"density": lambda z: 0.7}, {}, "density today must be 1"),
        ({"distance": lambda z: 4283 * z}, {}, "H.0. must be H0"),
        ({"density": raises, "bounds": {"A": (0, 1)}}, {}, "raised ValueError at A = .*too large"),
        ({"w": lambda z, w0: w0 + undefined}, {}, "raised NameError"),  # noqa: F821
        ({"w": lambda z, w0: [w0, w0]}, {}, "not one real number"),
        ({"rate": lambda z: 1 + z}, {"curved": True}, "takes Omega_k0"),
        ({"rate": lambda z: 1 - z}, {}, "has distances"),
        ({"density": lambda z: 1.0}, {"constraint": lambda w0: w0 < 0}, "argument of the constraint"),
        ({"density": lambda z: 1.0}, {"constraint": lambda Omega_m0: Omega_m0 > 2}, "meets its constraint"),
        ({"density": lambda z: 1.0}, {"fixed": {"Omega_m0": 2}}, "outside the bounds"),
        ({"density": lambda z: 1 + 20 * math.exp(-(((z - 0.0475) / 0.002) ** 2))}, {}, "changes too abruptly"),
    ],
)
def test_a_mistake_is_named(definition, options, message):
    with pytest.raises(fc.InputError, match=message):
        fc.fit_cosmology(BAO, model=fc.Model("mine", **definition), **options, **QUICK)


def test_only_nested_models_get_wilks_significance():
    def compared(**options):
        return fc.compare_models(BAO, mocks=60, seed=1, **options)

    nested, built_in = compared(model=JBP), compared(model="jbp")
    assert nested.nested and nested.dof == 2 and nested.wilks_sigma > 0
    np.testing.assert_allclose(nested.mock_delta_chi2, built_in.mock_delta_chi2, atol=0.01)
    assert compared(null="wcdm", model=JBP).dof == compared(model=JBP, fixed={"w0": -1}).dof == 1
    assert not compared(model=JBP, fixed={"w0": -0.9}).nested
    apart = compared(model="pede")
    fits = [fc.fit_cosmology(BAO, model=each, **QUICK).chi2_min for each in ("lcdm", "pede")]
    assert apart.valid and apart.wilks_sigma is None and apart.delta_chi2 == pytest.approx(fits[0] - fits[1], abs=1e-3)
    assert apart.mock_delta_chi2.mean() < 0 and "does not apply" in repr(apart) and "Wilks" not in apart.to_latex()
    wrong = fc.Model("wrong", density=lambda z, A: (1 + z) ** A, bounds={"A": (-2, 2)}, lcdm={"A": 1})
    with pytest.raises(fc.InputError, match="does not have ΛCDM's distances"):
        compared(model=wrong)


def test_a_model_s_parameter_may_share_a_name_with_a_relation_s():
    model = fc.Model("mine", density=lambda z, beta: (1 + z) ** beta, bounds={"beta": (-2, 2)})
    fit = fc.fit_cosmology(BAO, fc.datasets.a118(), fc.datasets.megamasers(), model=model, effective_size=100, seed=1)
    assert abs(fit["beta"].mean) < 1 < fit["beta_bursts"].mean and fit.valid


def test_the_simulators_take_any_model():
    truth = JBP.cosmology(H0=68, Omega_m0=0.3, w0=-0.6, wa=-1.5)
    data = [each(cosmology=truth, seed=1) for each in (fc.simulate.bao, fc.simulate.chronometers, fc.simulate.masers)]
    fit = fc.fit_cosmology(*data, fc.simulate.supernovae(300, cosmology=truth, seed=1), model=JBP, **QUICK)
    assert all(
        abs(fit[name].mean - getattr(truth, name)) < 3 * fit[name].std for name in ("H0", "Omega_m0", "w0", "wa")
    )


def test_a_model_reaches_a_dask_worker():
    distributed = pytest.importorskip("distributed")
    model = fc.Model("mine", w=lambda z, w0: w0 + 0 * z)
    local = fc.fit_cosmology(BAO, model=model, **QUICK)
    with distributed.Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        remote = client.submit(fc.fit_cosmology, BAO, model=model, **QUICK).result()
    np.testing.assert_allclose(remote.samples, local.samples)
    np.testing.assert_allclose(remote.h(1.0), pickle.loads(pickle.dumps(local)).h(1.0))
