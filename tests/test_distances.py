import pickle

import astropy.version
import naive_distances as naive
import numba
import numpy as np
import pytest
from astropy import units
from astropy.cosmology import w0waCDM
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq, minimize_scalar

import fastcosmo as fc
from fastcosmo.kernels.distances import distance_table as compiled

Z = np.array([1e-8, 1e-4, 0.03, 0.5, 1.3, 3.1, 7.5, 40, 1100])
METHODS = [
    *("comoving_distance", "transverse_comoving_distance", "angular_diameter_distance", "luminosity_distance"),
    *("distmod", "H", "H_over_H0", "inv_comoving_distance"),
]
# Omega_m0, Omega_k0, Omega_r0, w0, wa
EDGES = {
    "flat": (0.3, 0, 0, -1, 0),
    "radiation": (0.315, 0, 9e-5, -1, 0),
    "de Sitter": (0, 0, 0, -1, 0),
    "almost no matter": (1e-7, 0, 0, -1, 0),
    "empty": (0, 1, 0, -1, 0),
    "dense": (100, 0, 0, -1, 0),
    "very dense": (1e6, 0, 0, -1, 0),
    "very open": (0.1, 4, 0, -1, 0),
    "past the equator": (3, -4, 0, -1, 0),
    "past the antipode": (0.3, -1.01, 0, -1, 0),
    "phantom, no matter": (0, 0, 0, -2, -1),
    "early dark energy": (0.3, 0.1, 1e-4, -0.3, 2),
    "steep dark energy": (0.3, 0, 0, -30, 5),
}


def assert_accurate(model, z, breaks=()):
    cosmo = fc.Cosmology(70, *model)
    exact = naive.comoving_distances(z, 70, *model, breaks=breaks)
    assert_allclose(cosmo.comoving_distance(z), exact, rtol=1e-12)
    # The panels depend on the highest redshift that is asked for.
    assert_allclose([cosmo.comoving_distance(each) for each in z], exact, rtol=1e-12)
    transverse = naive.transverse(exact, 70, model[1])
    assert np.all(abs(cosmo.transverse_comoving_distance(z) - transverse) < 1e-12 * np.maximum(exact, transverse))
    return cosmo


@pytest.mark.parametrize("model", EDGES.values(), ids=EDGES)
def test_edges_match_quadrature(model):
    cosmo = assert_accurate(model, Z, breaks=(1e-7, 1e-6, 1e-5, 1e-3, 1e-2))
    assert cosmo.comoving_distance([0, 1100])[0] == 0
    assert cosmo.luminosity_distance(0) == 0
    assert cosmo.H(0) == 70
    assert_allclose(cosmo.H_over_H0(Z), [float(naive.expansion_squared(z, *model) ** 0.5) for z in Z], rtol=1e-13)


@pytest.mark.parametrize("seed", range(20))
def test_random_models_match_quadrature(seed):
    rng = np.random.default_rng(seed)
    while True:
        matter = rng.choice([0, rng.uniform(0, 1), rng.uniform(1, 5)])
        model = matter, rng.uniform(-2, 2), rng.choice([0, 1e-4]), rng.uniform(-3, 0), rng.uniform(-3, 2)
        z = np.sort(10 ** np.append(rng.uniform(-8, 0, 2), rng.uniform(-0.5, 3.04, 3)))
        if fc.Cosmology(70, *model).reaches(1.2 * z[-1]):
            break
    assert_accurate(model, z)


def loitering(depth, w0, wa):
    """A closed model whose H²/H0² dips to `depth`, and the redshift of the dip."""

    def dip(curvature):
        def squared(z):
            return float(naive.expansion_squared(z, 0.3, curvature, 0, w0, wa))

        return minimize_scalar(squared, bounds=(0.1, 5), options={"xatol": 1e-9})

    curvature = brentq(lambda each: dip(each).fun - depth, -1.6, -0.7, xtol=1e-15)
    return (0.3, curvature, 0, w0, wa), dip(curvature).x


@pytest.mark.parametrize(("depth", "w0", "wa"), [(1e-3, -1, 0), (1e-8, -1, 0), (1e-7, -0.9, -0.2)])
def test_nearly_loitering_models(depth, w0, wa):
    model, z_dip = loitering(depth, w0, wa)
    offsets = 3.0 ** -np.arange(1, 11)
    assert_accurate(model, [0.5, z_dip - 1e-3, z_dip, z_dip + 1e-4, 5, 1100], [*z_dip - offsets, *z_dip + offsets])


@pytest.mark.parametrize("depth", [-1e-2, -1e-11])
def test_no_redshift_beyond_a_bounce(depth):
    """H² is positive again beyond the dip, however narrow that is."""
    model, z_dip = loitering(depth, -1, 0)
    cosmo = fc.Cosmology(70, *model)
    assert cosmo.reaches(0.8 * z_dip) is True
    for z in (2 * z_dip, 7.7, 1100):
        assert cosmo.reaches(z) is False
        for method in (cosmo.comoving_distance, cosmo.H):
            with pytest.raises(fc.InputError, match=r"Omega_m0=0.3, Omega_k0=-1.* never had the redshift"):
                method([0.1, z])


def test_up_to_a_turning_point():
    """With no matter and Ωk = −1/3, H² = 0 at z = 1 and χ = √3 [arcsin((1+z)/2) − π/6]."""
    cosmo = fc.Cosmology(70, 0, -1 / 3)
    z = np.array([0.1, 0.9, 0.999, 0.999999])
    exact = cosmo.hubble_distance * np.sqrt(3) * (np.arcsin((1 + z) / 2) - np.pi / 6)
    assert_allclose(cosmo.comoving_distance(z), exact, rtol=1e-12)
    assert_allclose(cosmo.inv_comoving_distance(exact), z, rtol=1e-12)
    assert not cosmo.reaches(1 + 1e-9)
    with pytest.raises(fc.InputError, match="no redshift"):
        cosmo.inv_comoving_distance(exact[-1] * 1.01)


def test_reaches_agrees_with_the_sign_of_the_friedmann_equation():
    matter, curvature = np.random.default_rng(1).uniform([-0.2, -3], [1.5, 1], (3000, 2)).T
    x = np.linspace(1, 4, 2000)[:, None]
    least = (matter * x**3 + curvature * x**2 + 1 - matter - curvature).min(axis=0)
    reaches = fc.Cosmology(70, matter, curvature).reaches([0.1, 3])
    assert 0.2 < reaches.mean() < 0.8
    assert_array_equal(reaches, least > 0)
    assert np.all(fc.Cosmology(70, matter[reaches], curvature[reaches]).comoving_distance(3) > 0)


def test_extreme_redshifts():
    z = np.array([5e-300, 1e-20, 1e6, 1e12])
    for each in (z, z[:2]):
        assert_allclose(fc.Cosmology(299792.458, 0).comoving_distance(each), each, rtol=1e-12)
    assert_allclose(fc.Cosmology(299792.458, 0, 1).comoving_distance(z), np.log1p(z), rtol=1e-12)
    assert fc.Cosmology(70, 0.3).distmod(0) == -np.inf


@pytest.mark.parametrize(("matter", "dark", "w0", "wa"), [(0.3, 0.7, -1, 0), (0.2, 0.5, -0.8, 0.4), (0.3, 1.71, -1, 0)])
def test_matches_astropy(matter, dark, w0, wa):
    theirs = w0waCDM(H0=68, Om0=matter, Ode0=dark, w0=w0, wa=wa, Tcmb0=0 if dark > 1 else 2.7255)
    ours = fc.Cosmology(theirs.H0, matter, theirs.Ok0, theirs.Ogamma0 + theirs.Onu0, w0, wa)
    z = np.array([0.01, 0.5, 2, 7])
    for name in ("comoving_distance", "angular_diameter_distance", "luminosity_distance", "distmod", "H"):
        assert_allclose(getattr(ours, name)(z), getattr(theirs, name)(z).value, rtol=1e-9)
    assert_allclose(ours.transverse_comoving_distance(z), theirs.comoving_transverse_distance(z).value, rtol=1e-9)
    assert_allclose(ours.inv_comoving_distance(theirs.comoving_distance(z).to("Gpc")), z, rtol=1e-9)
    between = theirs.angular_diameter_distance if astropy.version.major >= 8 else theirs.angular_diameter_distance_z1z2
    pairs = [between(0.005, each).value for each in z]
    assert_allclose(ours.angular_diameter_distance(0.005, z), pairs, rtol=1e-9)
    assert ours.Omega_de0 == pytest.approx(dark)


def test_two_redshifts_broadcast():
    cosmo = fc.Cosmology(70, [0.3, 0.5], -0.4)
    near, far = np.linspace(0, 3, 40)[:, None], np.linspace(0, 90, 50)
    between = cosmo.comoving_distance(far)[:, None] - cosmo.comoving_distance(near)
    assert_allclose(cosmo.comoving_distance(near, far), between, atol=1e-9)
    assert_allclose(
        cosmo.angular_diameter_distance(near, far), naive.transverse(between, 70, -0.4) / (1 + far), 0, 1e-9
    )
    assert np.all(cosmo.comoving_distance(far, far) == 0)


def test_the_luminosity_distance_between_two_redshifts_is_what_an_observer_at_the_first_measures():
    cosmo, near, far = fc.Cosmology(70, 0.3, -0.2, 1e-4), 1.5, np.array([1.5, 2, 9])
    # The same universe at that time, with the parameters that its astronomers would quote.
    densities = np.array([0.3, -0.2, 1e-4]) * (1 + near) ** np.array([3, 2, 4]) / cosmo.H_over_H0(near) ** 2
    then = fc.Cosmology(cosmo.H(near), *densities)
    assert_allclose(cosmo.luminosity_distance(near, far), then.luminosity_distance((1 + far) / (1 + near) - 1), 1e-11)
    assert_array_equal(cosmo.luminosity_distance(0, far), cosmo.luminosity_distance(far))


@pytest.mark.parametrize("model", EDGES.values(), ids=EDGES)
def test_inverse(model):
    cosmo = fc.Cosmology(70, *model)
    z = np.append(0, np.geomspace(1e-8, 1100, 300))
    distance = cosmo.comoving_distance(z)
    found = cosmo.inv_comoving_distance(distance)
    assert_allclose(cosmo.comoving_distance(found), distance, rtol=1e-12)
    assert_allclose(found[z < 10], z[z < 10], rtol=1e-11)


@pytest.mark.parametrize("name", METHODS)
def test_shapes_and_types(name):
    method = getattr(fc.Cosmology(70, 0.3, 0.1), name)
    z = np.arange(1.0, 25).reshape(2, 3, 4)
    expected = np.vectorize(method)(z)
    assert isinstance(method(2), float)
    frozen = z.copy()
    frozen.flags.writeable = False
    for same in (z, z.tolist(), z.astype(int), z.astype("f4"), z.astype(">f8"), np.asfortranarray(z), frozen):
        assert_allclose(method(same), expected, rtol=1e-12, strict=True)
    assert_allclose(method(z[::-1, :, ::2]), expected[::-1, :, ::2], rtol=1e-12)
    assert method(np.empty((0, 3))).shape == (0, 3)
    row = np.ones(3)
    method(row)
    assert row.flags.writeable

    H0, matter = np.array([[60], [70]]), [0.1, 0.3, 1.0]
    many = getattr(fc.Cosmology(H0, matter, 0.1), name)
    assert many(z).shape == (2, 3, 2, 3, 4)
    assert many(1).shape == (2, 3)
    for i, j in np.ndindex(2, 3):
        assert_array_equal(many(z)[i, j], getattr(fc.Cosmology(H0[i, 0], matter[j], 0.1), name)(z))
    assert getattr(fc.Cosmology(70, []), name)([1, 2]).shape == (0, 2)


@pytest.mark.parametrize("name", ["angular_diameter_distance", "H", "inv_comoving_distance"])
def test_threads_change_no_bit(name, set_threads):
    method = getattr(fc.Cosmology(70, [0.01, 0.3, 2], 0.2), name)
    z = 10 ** np.random.default_rng(1).uniform(-3, 3, 50_001)
    set_threads(1)
    expected = method(z)
    assert_allclose(expected[:, ::997], method(z[::997]), rtol=1e-12)
    for threads in (2, 7):
        set_threads(threads)
        assert_array_equal(method(z), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fc.Cosmology(0, 0.3), "H0 = 0 is not positive"),
        (lambda: fc.Cosmology(70, np.nan), "Omega_m0 = nan"),
        (lambda: fc.Cosmology(70, [0.3, np.inf]), r"Omega_m0\[1\] = inf"),
        (lambda: fc.Cosmology(70, 0.3, Omega_r0=[0, -1]), r"Omega_r0\[1\] = -1 is negative"),
        (lambda: fc.Cosmology([70, 71], [0.1, 0.2, 0.3]), r"Omega_m0 has shape \(3,\)"),
        (lambda: fc.Cosmology("fast", 0.3), "H0 must hold real numbers"),
        (lambda: fc.Cosmology(70 * units.km, 0.3), "H0 has the wrong unit"),
        (lambda: fc.Cosmology(70, 0.3).comoving_distance([1, -0.5]), r"z\[1\] = -0.5 is negative"),
        (lambda: fc.Cosmology(70, 0.3).H([[1, np.nan]]), r"z\[0, 1\] = nan"),
        (lambda: fc.Cosmology(70, 0.3).comoving_distance(1, np.inf), "z2 = inf"),
        (lambda: fc.Cosmology(70, 0.3).distmod(1e13), "above the limit"),
        (lambda: fc.Cosmology(70, 0.3).distmod(np.ma.array([1.0, 2.0], mask=[0, 1])), r"z\[1\] = nan"),
        (lambda: fc.Cosmology(70, 0.3).comoving_distance([1, 2], [1, 2, 3]), "does not broadcast"),
        (lambda: fc.Cosmology(70, 0.3).inv_comoving_distance(-1), "distance = -1 is negative"),
        (lambda: fc.Cosmology(70, 0.3).inv_comoving_distance(15_000), "as far away as 15000 Mpc"),
        (lambda: fc.Cosmology(70, [0.3, -1]).distmod(1), "Omega_m0=-1,"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(fc.InputError, match=message):
        call()


def test_negative_zero_is_zero():
    cosmo = fc.Cosmology(70, 0.3)
    assert_array_equal(cosmo.comoving_distance([-0.0, 9]), cosmo.comoving_distance([0, 9]))


def test_is_a_frozen_value(tmp_path):
    matter = np.array([0.2, 0.3])
    cosmo = fc.Cosmology(70, matter, w0=-0.9)
    matter[0] = 1
    cosmo.save(tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(cosmo)), fc.load(tmp_path / "model")):
        assert {copy} == {fc.Cosmology(70.0, [0.2, 0.3], w0=-0.9)}
        assert_array_equal(copy.distmod(1), cosmo.distmod(1))
    with pytest.raises(ValueError, match="read-only"):
        cosmo.Omega_m0[0] = 1


def test_from_a_users_numba_code():
    @numba.njit
    def distances(curvature, z):
        if not compiled.model_reaches(5, 0.3, curvature, w0=-0.9):
            return 0.0, 0.0, 0.0, 0.0
        table = compiled.distance_table(5, 70, 0.3, curvature, w0=-0.9)
        return (
            compiled.comoving_distance(table, z),
            compiled.transverse_comoving_distance(table, z),
            compiled.angular_diameter_distance(table, z),
            compiled.luminosity_distance(table, z),
        )

    cosmo = fc.Cosmology(70, 0.3, -0.9, w0=-0.9)
    for z in (0.0, 1e-8, 1.0, 5.0):
        assert_allclose(distances(-0.9, z), [getattr(cosmo, name)(z) for name in METHODS[:4]], rtol=1e-12)
    assert distances(-3.0, 1.0) == (0, 0, 0, 0)
    for curvature, z in ((0.0, 5.1), (0.0, -1.0), (0.0, np.nan), (np.nan, 1.0)):
        with pytest.raises(fc.InputError):
            distances(curvature, z)
    for H0, matter, message in ((70.0, -1.0, "never had"), (0.0, 0.3, "H0")):
        with pytest.raises(fc.InputError, match=message):
            compiled.distance_table(5.0, H0, matter)
