"""Angular diameter distances in flat ΛCDM, a new cosmology at each call, at unsorted redshifts as in a catalogue."""

import numpy as np
import pytest
from naive_distances import comoving_distances

import fastcosmo as fc

H0, OMEGA_M, Z_MAX = 70.0, 0.3, 7.6
C = 299792.458


def redshifts(size):
    return np.random.default_rng(size).uniform(0.009, Z_MAX, size)


def ours(z):
    return fc.Cosmology(H0=H0, Omega_m0=OMEGA_M).angular_diameter_distance(z)


def numpy_table(z):
    """What people write by hand: the trapezium rule on 1000 nodes, and np.interp."""
    grid = np.linspace(0, Z_MAX, 1000)
    integrand = 1 / np.sqrt(OMEGA_M * (1 + grid) ** 3 + 1 - OMEGA_M)
    table = np.concatenate(([0], np.cumsum(integrand[1:] + integrand[:-1]))) * (grid[1] / 2 * C / H0)
    return np.interp(z, grid, table) / (1 + z)


def with_astropy(cosmology):
    """Without radiation it uses a closed form."""
    return lambda z: cosmology.FlatLambdaCDM(H0, OMEGA_M, Tcmb0=0).angular_diameter_distance(z).value


def with_camb(camb):
    """The background alone, reusing its objects. Without radiation its set-up is far slower, so it keeps some."""
    parameters, results = camb.CAMBparams(), camb.CAMBdata()
    h2 = (H0 / 100) ** 2
    parameters.set_cosmology(H0=H0, ombh2=0.022, omch2=OMEGA_M * h2 - 0.022, mnu=0, num_massive_neutrinos=0, YHe=0.24)

    def distance(z):
        results.calc_background_no_thermo(parameters)
        return results.angular_diameter_distance(z)

    distance(np.ones(1))
    distance.radiation = results.get_Omega("photon") + results.get_Omega("neutrino")
    return distance


def with_ccl(ccl):
    """Its tables cut from z = 10,000 to 9, which shortens its set-up."""
    ccl.spline_params.A_SPLINE_MINLOG, ccl.spline_params.A_SPLINE_MIN = 0.1, 0.11
    ccl.spline_params.A_SPLINE_NLOG, ccl.spline_params.A_SPLINE_NA = 3, 100
    parameters = {"Omega_c": OMEGA_M - 0.05, "Omega_b": 0.05, "h": H0 / 100, "n_s": 0.96, "sigma8": 0.8}

    def distance(z):
        a = 1 / (1 + z)
        return ccl.Cosmology(**parameters, Neff=0, Omega_g=0).comoving_radial_distance(a) * a

    return distance


def with_colossus(module):
    """With its interpolation table, cut from z = 500 to 9, and no files."""
    parameters = {"H0": H0, "Om0": OMEGA_M, "Ob0": 0.05, "sigma8": 0.8, "ns": 0.96, "relspecies": False}

    def distance(z):
        cosmology = module.Cosmology(name="bench", flat=True, persistence="", **parameters)
        cosmology.z_max = cosmology.z_max_compute = 9.0
        return cosmology.angularDiameterDistance(z) / (H0 / 100)

    return distance


@pytest.fixture
def peers(bench):
    makers = {
        "CAMB": ("camb", with_camb),
        "CCL": ("pyccl", with_ccl),
        "colossus": ("colossus.cosmology.cosmology", with_colossus),
        "astropy": ("astropy.cosmology", with_astropy),
    }
    return {name: make(module) for name, (path, make) in makers.items() if (module := bench.peer(path))}


def errors(bench, forms, z):
    """Each form's greatest relative error against high-precision quadrature, at 40 of the redshifts."""
    if not bench.peer("mpmath"):
        return {}
    some = np.argsort(z)[np.geomspace(1, len(z), 40).astype(int) - 1]
    found, exact = {}, {}
    for name, form in forms.items():
        radiation = getattr(form, "radiation", 0.0)
        if radiation not in exact:
            exact[radiation] = comoving_distances(z[some], H0, OMEGA_M, Omega_r0=radiation) / (1 + z[some])
        found[name] = np.max(np.abs(form(z)[some] / exact[radiation] - 1))
    assert found["fastcosmo"] < 1e-12
    assert max(found.values()) < 1e-2, "a peer is computing something else"
    return found


@pytest.mark.parametrize(("size", "target"), [(2421, 40), (10**6, 25)])
def test_angular_diameter_distance(bench, peers, size, target):
    z = redshifts(size)
    error = errors(bench, {"fastcosmo": ours, "NumPy table": numpy_table, **peers}, z)
    work, accuracy = f"D_A, {size:,} redshifts", {"error": error.get("fastcosmo"), "peer_errors": error}
    times = {name: bench.time(lambda form=form: form(z)) for name, form in peers.items()}
    seconds = bench.compare(work, lambda: ours(z), times, target=target, budget=1, **accuracy)
    bench.compare(work, seconds, {"NumPy table": lambda: numpy_table(z)}, **accuracy)
    if size > 10**5:
        with bench.threads(1):
            fastest = dict(sorted(times.items(), key=lambda item: item[1])[:1])
            note = "The peers compute distances on one thread, however many they are allowed."
            bench.compare(f"{work}, one thread", lambda: ours(z), fastest, note=note, **accuracy)


def test_many_cosmologies(bench):
    z = np.linspace(0.01, Z_MAX, 130)
    matter, curvature, w0, wa = np.random.default_rng(1).normal([0.3, 0, -1, 0], 0.05, (64, 4)).T

    def batch():
        return fc.Cosmology(H0, matter, Omega_k0=curvature, w0=w0, wa=wa).transverse_comoving_distance(z)

    bench.compare("D_M, 64 curved w0-wa models × 130 redshifts", batch, {})


def test_scaling(bench, peers):
    sizes = [10, 100, 1000, 10**4, 10**5, 10**6]
    for name, form in {"fastcosmo": ours, **peers, "NumPy table": numpy_table}.items():
        seconds = [bench.time(lambda z=z, form=form: form(z), budget=0.05) for z in map(redshifts, sizes)]
        bench.series("$D_A$, a new cosmology each call", name, sizes, seconds, xlabel="redshifts")
