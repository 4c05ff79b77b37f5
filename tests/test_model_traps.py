"""Models as papers bring them, in ways that could give a wrong number that looks valid."""

import math
import pickle
import subprocess
import sys
import types

import numpy as np
import pytest
from scipy.integrate import quad

import fastcosmo as fc
from fastcosmo.fits.minimiser import minimise
from fastcosmo.fits.mock_fits import MockFitter

QUICK = {"effective_size": 500, "seed": 1}
BAO = fc.datasets.desi_dr2()
CMB = fc.datasets.cmb()


def fit(model, *others, **options):
    return fc.fit_cosmology(BAO, *others, model=model, **options, **QUICK)


@pytest.mark.parametrize("edge", ["edge", "table[0]", "settings.edge", "max([edge for _ in range(2)])"])
def test_a_threshold_that_moves_a_little_is_followed(edge):
    scope = {"edge": 0.50, "table": np.array([0.50]), "settings": types.ModuleType("settings")}
    scope["settings"].edge = 0.50
    model = fc.Model("step", w=eval(f"lambda z: -0.7 if z < {edge} else -1.0", scope))
    before = model.cosmology(Omega_m0=0.3)
    rate = before.H_over_H0(1.0)
    scope["edge"] = scope["table"][0] = scope["settings"].edge = 0.51
    assert model.cosmology(Omega_m0=0.3).H_over_H0(1.0) ** 2 == pytest.approx(2.4 + 0.7 * 1.51**0.9, rel=1e-7)
    assert before.H_over_H0(1.0) == rate


class Power:
    def __init__(self):
        self.settings = {"power": 0.3}

    def __call__(self, z):
        return (1 + z) ** self.settings["power"]


def test_a_universe_keeps_the_objects_that_its_function_read():
    power = Power()
    universes = [fc.Model("mine", density=each).cosmology(Omega_m0=0.3) for each in (power, lambda z: power(z))]
    power.settings["power"] = 1.0
    for each in universes:
        assert each.H_over_H0(1.0) ** 2 == pytest.approx(2.4 + 0.7 * 2**0.3)


def test_any_cosmology_opens_in_another_process():
    stored = pickle.loads(pickle.dumps(fit(fc.Model("mine", density=Power()))))
    cosmologies = [stored.cosmology, fc.named_model("jbp").cosmology(Omega_m0=0.3, w0=-0.9, wa=0.1, omega_b=0.022)]
    script = "import pickle, sys; print(*(each.H(1.0) for each in pickle.load(sys.stdin.buffer)))"
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(cosmologies), capture_output=True, check=True
    )
    assert [*map(float, done.stdout.split())] == pytest.approx([each.H(1.0) for each in cosmologies])


@pytest.mark.parametrize(
    ("constraint", "stretches"),
    [
        (lambda w0: abs(w0 + 0.92) > 0.1, [(-3, -1.02), (-0.82, 1)]),
        (lambda w0: -2.9 < w0 < -1.1 or -0.95 < w0 < -0.85, [(-2.9, -1.1), (-0.95, -0.85)]),
    ],
)
def test_a_constraint_may_allow_several_stretches(constraint, stretches):
    found = fit("wcdm", constraint=constraint)
    expected = min(fit("wcdm", bounds={"w0": each}).chi2_min for each in stretches)
    assert found.valid and found.chi2_min == pytest.approx(expected, abs=0.01)


def needs_its_constraint(z, A):
    if A < -0.5:
        raise ValueError("unphysical")
    return (1 + z) ** A if A > 0 else 2.0


def test_a_function_need_not_hold_outside_its_constraint():
    found = fit(fc.Model("cut", density=needs_its_constraint, bounds={"A": (-1, 1)}, constraint=lambda A: A > 0))
    assert found.valid and found.chi2_min == pytest.approx(fit("wcdm").chi2_min, abs=1e-3)


def test_a_burst_of_dark_energy_before_recombination_is_not_valid():
    burst = fc.Model("burst", density=lambda z: 1 + 4e11 * math.exp(-2 * math.log((1 + z) / 1e4) ** 4))
    found = fit(burst, CMB)
    assert not found.valid and any("before recombination" in note for note in found.notes)


def test_w_may_jump_beyond_the_nodes():
    by_w = fc.Model("jump", w=lambda z: -1.0 if z < 3 else -0.4)
    by_density = fc.Model("kink", density=lambda z: 1.0 if z < 3 else ((1 + z) / 4) ** 1.8)
    found, expected = (each.cosmology(H0=68, Omega_m0=0.3, omega_b=0.0222) for each in (by_w, by_density))
    lcdm = fc.Cosmology(68, 0.3, Tcmb0=2.7255, m_nu=0.06, Ob0=0.0222 / 0.68**2)
    shortfall = quad(lambda z: 299792.458 * (1 / lcdm.H(z) - 1 / expected.H(z)), 3, 1090, points=[10, 100])[0]
    ratio = 1 / (1 - shortfall / lcdm.comoving_distance(1090))
    assert [found.theta_star, expected.theta_star] == pytest.approx([lcdm.theta_star * ratio] * 2, rel=1e-5)


def test_w_is_right_at_high_redshift_or_has_no_value():
    w = fit("lcdm", CMB).universes(slice(20)).w([0, 300, 1000, 1e5])
    np.testing.assert_allclose(w[:, :3], -1, atol=0.003)
    assert np.isnan(w[:, 3]).all()


def test_a_parameter_s_name_is_read_as_python_reads_it():
    lunate = "\N{GREEK LUNATE EPSILON SYMBOL}"
    model = fc.Model("mine", w=eval(f"lambda z, {lunate}: {lunate} - 1"), bounds={lunate: (-1, 2)})
    assert model.parameters["\N{GREEK SMALL LETTER EPSILON}"].bounds == (-1, 2)
    with pytest.raises(fc.InputError, match="uses for itself"):
        fc.Model("mine", w=lambda z, dark_share: -dark_share, bounds={"dark_share": (0, 1)})


def test_a_narrow_bin_has_an_effect_beside_the_cmb():
    model = fc.Model("bin", w=lambda z, w0: w0 if 0.06 < z < 0.11 else -1.0)
    assert fit(model, CMB, fixed={"Omega_m0": 0.3}).column("w0").std() < 1


def test_a_model_s_constraint_does_not_cut_the_null():
    phantom = fc.Model(
        "phantom", w=lambda z, w0, wa: w0 + wa * z / (1 + z), lcdm={"w0": -1, "wa": 0}, constraint=lambda w0: w0 <= -1
    )
    test = fc.compare_models(BAO, null="wcdm", model=phantom, mocks=10, seed=1)
    assert not test.nested and test.null_chi2 == pytest.approx(fit("wcdm").chi2_min, abs=1e-3)


def test_few_mocks_of_a_model_with_many_minima_find_the_lowest(monkeypatch):
    quick, gaps = MockFitter.fit, []

    def beside_a_thorough_fit(fitter, tables, points):
        found = quick(fitter, tables, points)
        for centre in np.linspace(0.4, 2.4, 9) if len(fitter.free) > 1 else ():
            starts = np.column_stack([points[:, :2], np.full(len(points), centre), points[:, 3:]])
            numbered = np.column_stack([starts, np.arange(len(points))])
            gaps.append(found.chi2 - minimise(fitter.combined, tables, numbered, fitter.free).chi2)
        return found

    monkeypatch.setattr(MockFitter, "fit", beside_a_thorough_fit)
    bump = fc.Model(
        "bump",
        density=lambda z, A, centre: 1 + A * z * math.exp(-(((z - centre) / 0.2) ** 2)),
        bounds={"A": (-0.4, 1), "centre": (0.4, 2.4)},
        lcdm={"A": 0},
    )
    fc.compare_models(BAO, model=bump, mocks=60, seed=1)
    assert np.max(gaps) < 0.3
