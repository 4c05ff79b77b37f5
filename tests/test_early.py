"""Radiation, the sound horizon and its angle, and fits with the CMB or BBN."""

import pickle

import naive_early as naive
import numpy as np
import pytest
from numpy.polynomial.polynomial import polyval2d
from numpy.testing import assert_allclose
from pytest import approx

import fastcosmo as fc
from fastcosmo.kernels.models import recombination

BAO, CMB, AS_DESI, BBN = fc.datasets.desi_dr2(), fc.datasets.cmb(), fc.datasets.cmb("desi"), fc.datasets.bbn()
STANDARD = {"Tcmb0": 2.7255, "m_nu": 0.06}


def bump(z, w0, wa):
    return w0 + wa * z / (1 + z) ** 2


MINE = fc.Model("mine", w=bump, lcdm={"w0": -1, "wa": 0})


def fitted(*data, **options):
    return fc.fit_cosmology(*data, effective_size=1000, seed=1, **options)


def universe(model, H0, omega_b, omega_bc, curvature=0.0, **values):
    matter = (omega_bc + naive.NEUTRINO_TODAY) / (H0 / 100) ** 2
    return fc.named_model(model).cosmology(H0, Omega_m0=matter, Omega_k0=curvature, omega_b=omega_b, **values)


def drawn(rng):
    """H0, ω_b, ω_bc and Ωk."""
    return rng.uniform([55, 0.017, 0.09, -0.05], [85, 0.028, 0.2, 0.05])


@pytest.mark.parametrize(
    ("model", "w", "count"),
    [("w0wacdm", None, 8), ("jbp", bump, 2), ("ba", lambda z, w0, wa: w0 + wa * z * (1 + z) / (1 + z * z), 2)],
)
def test_the_horizons_are_those_of_camb(model, w, count):
    rng = np.random.default_rng(count)
    for _ in range(count):
        shared, w0 = drawn(rng), rng.uniform(-1.3, -0.5)
        wa = rng.uniform(-2, -0.4) - w0
        background, matter = naive.camb_background(*shared, w0, wa, w and (lambda z, w0=w0, wa=wa: w(z, w0, wa)))
        H0, omega_b, _, curvature = shared
        ours = fc.named_model(model).cosmology(H0, Omega_m0=matter, Omega_k0=curvature, w0=w0, wa=wa, omega_b=omega_b)
        theirs, z = background.get_derived_params(), np.array([0.1, 1, 5, 1000])
        assert 100 * ours.theta_star == approx(theirs["thetastar"], rel=2e-5)
        assert ours.r_d == approx(theirs["rdrag"], rel=5e-5)
        assert_allclose(ours.angular_diameter_distance(z), background.angular_diameter_distance(z), rtol=2e-5)
        assert_allclose(ours.H(z), background.hubble_parameter(z), rtol=2e-5)


def cpl_density(z):
    return (1 + z) ** (3 * (1 - 0.6 - 1.1)) * np.exp(3.3 * z / (1 + z))


@pytest.mark.parametrize(
    ("model", "values", "density", "breaks", "tolerance"),
    [
        ("lcdm", {}, lambda z: 1.0, (), 1e-6),
        ("w0wacdm", {"w0": -0.6, "wa": -1.1}, cpl_density, (), 1e-6),
        ("pede", {}, lambda z: 1 - np.tanh(np.log10(1 + z)), (), 1e-6),
        # One jump is among the nodes, and the others beyond the last.
        *[("lscdm", {"z_switch": at}, lambda z, at=at: np.sign(at - z), (at,), 1e-5) for at in (1.7, 2.4, 2.95)],
    ],
)
def test_the_kernel_is_a_slow_integral(model, values, density, breaks, tolerance):
    rng = np.random.default_rng(1)
    for _ in range(3):
        shared = drawn(rng)
        ranges = np.log([recombination.BARYONS, recombination.MATTER])
        place = [np.interp(np.log(each), ends, [-1, 1]) for each, ends in zip(shared[1:3], ranges, strict=True)]
        redshifts = [polyval2d(*place, each) for each in (recombination.LAST_SCATTERING, recombination.DRAG)]
        ours = universe(model, *shared, **values)
        assert_allclose([ours.r_d, ours.theta_star], naive.horizons(*shared, density, *redshifts, breaks), tolerance)


@pytest.mark.parametrize(
    ("shared", "w0", "wa", "r_d", "angle"),
    [
        ((67.36, 0.02237, 0.14237, 0), -1, 0, 147.1027, 1.041198),
        ((64, 0.0222, 0.143, 0), -0.43, -1.72, 147.0810, 1.043175),
        ((73, 0.021, 0.13, 0.01), -1.2, 0.3, 151.7201, 1.019739),
    ],
)
def test_reference_horizons(shared, w0, wa, r_d, angle):
    found = universe("w0wacdm", *shared, w0=w0, wa=wa)
    assert (found.r_d, 100 * found.theta_star) == approx((r_d, angle), rel=1e-5)


@pytest.mark.parametrize(("masses", "tolerance"), [([0, 0, 0], 1e-6), ([0, 0, 0.06], 1e-4), ([0.02, 0.05, 0.1], 2e-4)])
def test_distances_with_neutrinos_are_astropys(masses, tolerance):
    """Astropy's massive neutrinos follow a fitting formula."""
    from astropy import cosmology, units

    shared = {"w0": -0.8, "wa": -0.5, "Tcmb0": 2.6 * units.K, "Neff": 3.3, "m_nu": masses * units.eV}
    theirs = cosmology.w0waCDM(68, 0.3, 0.68, **shared)
    radiation = theirs.Ogamma0 * 3.3 * 7 / 8 * (4 / 11) ** (4 / 3) * masses.count(0) / 3
    ours = fc.Cosmology(68, 0.3 + theirs.Onu0 - radiation, theirs.Ok0, **shared)
    z = np.array([0.01, 0.5, 3, 30, 1100])
    assert ours.Omega_de0 == approx(0.68, abs=1e-7)
    for name in "comoving_distance", "luminosity_distance", "angular_diameter_distance", "distmod":
        assert_allclose(getattr(ours, name)(z), getattr(theirs, name)(z).value, tolerance)
    assert_allclose(ours.H(z), theirs.H(z).value, 5 * tolerance)
    between = theirs.angular_diameter_distance(3).value * 4, ours.angular_diameter_distance(0, 3) * 4
    assert between[0] == approx(between[1], rel=tolerance)


def test_massive_neutrinos_have_an_inverse_distance():
    z = np.array([[0, 1e-6, 0.3], [4, 1100, 1e5]])
    one, two = fc.Cosmology(70, 0.3, **STANDARD), fc.Cosmology([70, 60], 0.3, -0.1, **STANDARD)
    assert_allclose(one.inv_comoving_distance(one.comoving_distance(z)), z, 1e-7)
    assert_allclose(two.inv_comoving_distance(two.comoving_distance(z)[0])[0], z, 1e-7)
    assert one.inv_comoving_distance(one.comoving_distance(2.0)) == approx(2.0)
    with pytest.raises(fc.InputError, match="no redshift"):
        one.inv_comoving_distance(1.0002 * one.comoving_distance(1e9))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs photons and baryons"),
        ({"m_nu": 0.06}, "needs neutrinos"),
        ({"Tcmb0": 2.7255, "Omega_r0": 1e-4}, "count twice"),
        ({"Tcmb0": 2.7255, "m_nu": [0.1] * 4}, "4 masses"),
        ({"Tcmb0": 2.7255, "Neff": 4, "Ob0": 0.05}, "known only near"),
        (STANDARD | {"Ob0": 0.1}, "omega_b leaves the range"),
        (STANDARD | {"Ob0": 0.05, "w0": -0.5, "wa": 0.45}, "dark energy is over"),
    ],
)
def test_a_horizon_that_cannot_be_trusted_is_refused(options, message):
    with pytest.raises(fc.InputError, match=message):
        _ = fc.Cosmology(70, 0.3, **options).r_d


def test_the_cmb_alone_and_bbn():
    alone, nucleosynthesis = fc.fit_cosmology(CMB, seed=1), fc.fit_cosmology(BAO, BBN, seed=1)
    assert (alone.best["H0"], alone["H0"].std, fitted(AS_DESI).best["H0"]) == approx((67.46, 0.58, 67.24), abs=0.02)
    assert (nucleosynthesis.best["H0"], nucleosynthesis["H0"].std) == approx((68.53, 0.60), abs=0.02)
    assert nucleosynthesis.best["Omega_m0"] == approx(0.2972, abs=4e-4)
    assert nucleosynthesis.chi2_min == approx(10.28, abs=0.05)


@pytest.mark.parametrize(
    ("supernovae", "lcdm", "evolving", "gains"),
    [
        (None, (68.39, 0.2998, 13.59), (-0.49, -1.48), (6.60, 8.03)),
        ("pantheon_plus", (68.28, 0.3012, 1419.54), (-0.859, -0.477), (6.90, 7.58)),
        ("union3", (68.29, 0.3010, 42.16), (-0.697, -0.931), (12.78, 13.80)),
        ("des_dovekie", (68.24, 0.3017, 1648.91), (-0.828, -0.592), (10.00, 10.79)),
    ],
)
def test_desi_with_the_cmb(request, supernovae, lcdm, evolving, gains):
    data = [BAO]
    if supernovae:
        request.getfixturevalue("data_folder")
        data.append(getattr(fc.datasets, supernovae)())
    plain, free = fitted(*data, CMB), fitted(*data, CMB, model="w0wacdm")
    for fit, name, value in zip(
        [plain] * 2 + [free] * 2, ("H0", "Omega_m0", "w0", "wa"), lcdm[:2] + evolving, strict=True
    ):
        assert fit.best[name] == approx(value, abs=0.05 * fit[name].std)
    as_desi = fc.compare_models(*data, AS_DESI, mocks=10, seed=1).delta_chi2
    assert (plain.chi2_min, plain.chi2_min - free.chi2_min, as_desi) == approx((lcdm[2], *gains), abs=0.05)
    assert plain.valid and free.valid and not plain.notes


@pytest.mark.parametrize(
    ("options", "name", "value", "error", "chi2"),
    [({"curved": True}, "Omega_k0", 0.0021, 0.0012, 10.56), ({"model": "wcdm"}, "w0", -1.018, 0.039, 13.36)],
)
def test_one_more_parameter(options, name, value, error, chi2):
    fit = fc.fit_cosmology(BAO, CMB, **options, seed=1)
    assert (fit.best[name], fit[name].std) == approx((value, error), abs=0.05 * error)
    assert fit.chi2_min == approx(chi2, abs=0.05)


@pytest.mark.parametrize(
    ("model", "switch", "chi2"),
    [("jbp", None, 31.24), ("ba", None, 29.39), ("pede", None, 80.23)]
    + [("lscdm", *each) for each in [(2, 70.16), (2.32, 67.67), (2.34, 40.32), (3, 38.92)]],
)
def test_other_models(data_folder, model, switch, chi2):
    fit = fitted(BAO, CMB, fc.datasets.union3(), model=model, fixed=switch and {"z_switch": switch})
    assert fit.chi2_min == approx(chi2, abs=0.05)


def test_a_fit_beyond_the_physics_is_not_valid():
    heavy = fitted(BAO, fc.GaussianPrior("omega_b", 0.04, 1e-7))
    early = fitted(BAO, BBN, model="w0wacdm", fixed={"w0": -0.9, "wa": 0.85})
    assert not heavy.valid and "omega_b leaves the range" in " ".join(heavy.notes)
    assert not early.valid and "dark energy is over" in " ".join(early.notes)
    rising = fitted(BAO, BBN, model="log", fixed={"w0": -0.9, "wa": 0.25})
    assert not rising.valid and rising.cosmology.r_d == rising.best["r_d"]


def test_a_few_samples_with_early_dark_energy_do_not_inflate_an_error(data_folder):
    fit = fc.fit_cosmology(CMB, fc.datasets.union3(), model="log", seed=1)
    assert fit.valid and "left out" in " ".join(fit.notes)
    r_d = fit["r_d"]
    assert r_d.std == approx((r_d.upper - r_d.lower) / 2, rel=0.08)


def test_samples_that_pass_for_few_are_left_out(data_folder, monkeypatch):
    monkeypatch.setattr("fastcosmo.fits.goodness._TOLERATED", 0.2)  # As if those which are judged had missed most.
    fit = fc.fit_cosmology(CMB, fc.datasets.union3(), model="log", priors={"wa": (0.15, 0.5)}, seed=1)
    assert "left out" in " ".join(fit.notes) and fit["r_d"].std < 0.4


@pytest.mark.parametrize("model", ["dgp", "pade"])
def test_a_model_with_no_place_for_radiation_is_refused(model):
    for attempt in (
        lambda: fitted(BAO, CMB, model=model),
        lambda: fitted(BAO, model=model, priors={"omega_b": (0.022, 0.001)}),
        lambda: fc.compare_models(BAO, BBN, null=model, mocks=10),
    ):
        with pytest.raises(fc.InputError, match="give the model by the `w` or the `density`"):
            attempt()


@pytest.mark.parametrize("model", ["w0wacdm", MINE])
def test_a_fit_keeps_its_radiation(model, tmp_path):
    fit, z = fitted(BAO, CMB, model=model, fixed={"wa": -0.5}), np.array([0.3, 1.0, 2.2])
    fit.save(tmp_path / "fit.fcz")
    w0, h0 = fit.column("w0")[:, None], fit.column("H0")[0]
    w = bump(z, w0, -0.5) if model is MINE else w0 - 0.5 * z / (1 + z)
    values = {name: fit.column(name)[0] for name in ("Omega_m0", "w0", "omega_b")}
    first = fc.named_model(model).cosmology(h0, wa=-0.5, **values)
    assert (first.r_d, first.theta_star) == approx((fit.column("r_d")[0], fit.column("theta_star")[0]), rel=1e-6)
    for each in fit, fc.load(tmp_path / "fit.fcz"), pickle.loads(pickle.dumps(fit)):
        assert_allclose(each.w(z), w, atol=1e-3)
        assert_allclose(each.h(z)[0], first.H_over_H0(z), 1e-6)
        assert (each.cosmology.r_d, each.cosmology.theta_star) == approx((fit.best["r_d"], fit.best["theta_star"]))
        residuals = BAO.value - BAO.lengths().of(each.cosmology, BAO.z) / fit.best["r_d"]
        assert residuals @ np.linalg.solve(BAO.covariance, residuals) == approx(fit.chi2["BAO"], abs=0.005)


@pytest.mark.parametrize("name", ["H0", "omega_b"])
def test_a_profile_ends_where_a_fixed_fit_loses_one(name):
    profile = fc.profile_cosmology(BAO, CMB, scan=name)
    for end in profile.interval().pieces[0]:
        assert fitted(BAO, CMB, fixed={name: end}).chi2_min == approx(profile.chi2_min + 1, abs=0.01)


def test_what_follows_from_the_model_cannot_be_held():
    with pytest.raises(fc.InputError, match="r_d follows from the model, H0 and omega_b"):
        fitted(BAO, CMB, fixed={"r_d": 147})


def test_comparisons():
    step = fc.Model("step", w=lambda z, w0, wa: w0 + wa * np.tanh(z), lcdm={"w0": -1, "wa": 0})
    nested = fc.compare_models(BAO, CMB, model=step, mocks=200, seed=1)
    assert nested.nested and nested.valid
    assert nested.mock_delta_chi2.mean() == approx(2, abs=3 * 2 / 200**0.5)
    other = fc.compare_models(BAO, CMB, model="pede", mocks=50, seed=1)
    assert not other.nested and other.mock_delta_chi2.mean() < 0
    assert other.delta_chi2 == approx(fitted(BAO, CMB).chi2_min - fitted(BAO, CMB, model="pede").chi2_min, abs=0.01)
