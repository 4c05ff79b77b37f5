"""Cosmological fits to probes and masers, against plain NumPy and the published values."""

import coverage_probes
import naive_distances
import naive_masers
import numpy as np
import numpy_cosmology as plain
import pytest
from scipy import optimize, special

import fastcosmo as fc
from fastcosmo.fits.combined import Combined
from fastcosmo.fits.given import Data
from fastcosmo.inference.chains import autocorrelation_time
from fastcosmo.models.nodes import NODES
from fastcosmo.models.theory import Theory

QUICK = {"effective_size": 2000, "seed": 1}


@pytest.fixture(scope="module")
def bao():
    return fc.datasets.desi_dr2()


@pytest.fixture(scope="module")
def clocks():
    return fc.datasets.chronometers()


@pytest.fixture(scope="module")
def masers():
    return fc.datasets.megamasers()


@pytest.fixture(scope="module")
def few():
    return fc.simulate.supernovae(60, seed=4)


@pytest.fixture(scope="module")
def pantheon_plus(data_folder):
    return fc.datasets.pantheon_plus()


def test_the_kernel_is_the_plain_chi2(bao, clocks, few, masers):
    priors = {"r_d": (147.0, 2.0), "w0": (-1.0, 0.2)}
    data = Data(tuple(each.likelihood() for each in (few, bao, clocks)), (masers,))
    combined = Combined(data, Theory.checked("w0wacdm", True, priors=priors, constraint=False))
    assert combined.names == ("Omega_m0", "w0", "wa", "Omega_k0", "H0", "r_d")
    points = np.random.default_rng(1).uniform([0.2, -1.5, -2, -0.3, 60, 130], [0.5, -0.5, 1, 0.3, 80, 160], (20, 6))
    points[0, 1:4] = -1, 0, 0
    found = combined.evaluate(combined.tables(combined.curves.without_candles()), points).chi2
    terms = [plain.term(each) for each in (few, bao, clocks)]
    for point, chi2 in zip(points, found, strict=True):
        model = dict(zip(combined.names, point, strict=True)) | {"h_rd": point[4] * point[5] / 100}
        expected = plain.chi2(terms, model) + sum(((model[name] - m) / sd) ** 2 for name, (m, sd) in priors.items())
        velocities = masers.velocity[:, None] + np.arange(-600, 3000, 0.25)
        z = velocities.ravel() / plain.C
        distances = (plain.Distances(z, 8)(model) / (1 + z)).reshape(velocities.shape) * plain.C / model["H0"]
        plus, minus = masers.distance_err_plus[:, None], masers.distance_err_minus[:, None]
        misfit = (velocities - masers.velocity[:, None]) ** 2 / (masers.velocity_err[:, None] ** 2 + 250**2)
        expected += (
            (misfit + naive_masers.pull(distances - masers.distance[:, None], plus, minus) ** 2).min(axis=1).sum()
        )
        assert chi2 == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [((0.3, -1, 0, 0), 1e-8), ((0.6, -0.5, -2, 0.8), 1e-7), ((0.5, -1, 0, -0.9), 1e-6), ((0.05, -2.9, -4, 0), 1e-4)],
)
def test_the_kernel_has_the_textbook_distances(model, tolerance, bao):
    combined = Combined(Data((bao.likelihood(),)), Theory.checked("w0wacdm", True, constraint=False))
    shape = combined.evaluate(combined.tables(None), np.array([[*model, 1]]), curves=True).excess[0, :NODES]
    z, named = combined.curves.grid.redshifts()[1::13], dict(zip(combined.names, model, strict=False))
    distances = naive_distances.transverse(naive_distances.comoving_distances(z, plain.C, **named), plain.C, model[3])
    np.testing.assert_allclose(shape[1::13], np.log10(distances / np.log1p(z)), atol=tolerance)


def test_models_with_no_distances_have_no_likelihood(bao):
    combined = Combined(Data((bao.likelihood(),)), Theory.checked("lcdm", True))
    bounces, past_antipode, sound = [0.1, -0.9, 1], [0.37, -1.13, 1], [0.3, -0.1, 1]
    chi2 = combined.evaluate(combined.tables(None), np.array([bounces, past_antipode, sound])).chi2
    assert np.isinf(chi2).tolist() == [True, True, False]
    with pytest.raises(fc.InputError, match="no model within the bounds"):
        fc.fit_cosmology(bao, curved=True, bounds={"Omega_m0": (0, 0.1), "Omega_k0": (-1, -0.9)})


@pytest.mark.parametrize(
    ("names", "model", "chi2", "expected"),
    [
        ("desi_dr2", "lcdm", 10.27, {"Omega_m0": (0.2975, 0.0086), "h_rd": (101.54, 0.74)}),
        ("union3", "lcdm", 23.96, {"Omega_m0": (0.356, 0.027)}),
        ("des_dovekie", "lcdm", 1631.42, {"Omega_m0": (0.330, 0.015)}),
        ("chronometers", "lcdm", 6.11, {"H0": (67.0, 5.6)}),
        ("desi_dr2 megamasers", "lcdm", 13.06, {"H0": (73.08, 2.99), "r_d": (138.94, 5.75)}),
        ("desi_dr2 pantheon_plus", "lcdm", 1416.14, {"Omega_m0": (0.3042, 0.0079)}),
        ("desi_dr2 pantheon_plus", "wcdm", 1411.53, {"w0": (-0.913, 0.040)}),
        ("desi_dr2 pantheon_plus", "w0wacdm", 1411.28, {"w0": (-0.891, None), "wa": (-0.215, None)}),
        ("desi_dr2", "w0wacdm", 5.62, {"w0": (-0.179, None), "wa": (-2.72, None)}),
    ],
)
def test_reference_fits(names, model, chi2, expected, request):
    if {"union3", "des_dovekie", "pantheon_plus"} & {*names.split()}:
        request.getfixturevalue("data_folder")
    data = [request.getfixturevalue(n) if n == "pantheon_plus" else getattr(fc.datasets, n)() for n in names.split()]
    fit = fc.fit_cosmology(*data, model=model, seed=1)
    assert fit.valid and fit.chi2_min == pytest.approx(chi2, abs=0.02)
    assert sum(fit.chi2.values()) == pytest.approx(fit.chi2_min, abs=1e-5)
    for name, (best, error) in expected.items():
        last_digit = 10.0 ** -len(str(best).partition(".")[2])
        assert fit.best[name] == pytest.approx(best, abs=0.001 if name == "Omega_m0" else last_digit)
        assert error is None or fit[name].std == pytest.approx(error, rel=0.04)
    if names == "chronometers":
        assert fit["H0"].median == pytest.approx(66.0, abs=0.2)


@pytest.fixture(scope="module")
def knotted_chi2(pantheon_plus):
    """The plain χ² of Pantheon+. To be quick, it sees each model through a spline on 16 knots."""
    sne, knots = plain.term(pantheon_plus), np.expm1(np.linspace(0.005, 1.19, 16))
    spline = plain.CubicSpline(np.log1p(knots), np.eye(16))(np.log1p(pantheon_plus.z))
    columns = np.column_stack([5 * spline, 5 * np.log10((1 + sne.z_helio) * pantheon_plus.z) - sne.observed + 24])
    gram, distances = columns.T @ sne.inverse @ columns, plain.Distances(knots, 24)

    def chi2(model):
        shapes = np.log10(distances(model) / knots)
        shapes = np.column_stack([shapes, np.ones(len(shapes))])
        return np.sum(shapes @ gram * shapes, axis=1)

    return chi2


@pytest.fixture(scope="module")
def long_tailed(bao, pantheon_plus):
    return fc.fit_cosmology(bao, pantheon_plus, model="w0wacdm", constraint=False, seed=1)


def assert_matches_a_grid(fit, bao, other_chi2, axes):
    """Ωm's distribution and the evidence, against sums over the cells between `axes`, with h_rd integrated exactly."""
    omega_ms, w0s, was = ((edges[1:] + edges[:-1]) / 2 for edges in axes)
    w0, wa = (each.reshape(-1, 1) for each in np.meshgrid(w0s, was))
    rows, log_masses = plain.term(bao), []
    for omega_m in omega_ms:
        model = {"Omega_m0": omega_m, "w0": w0, "wa": wa, "h_rd": 1.0}
        ratios = rows.predict(model)
        square, overlap = np.sum(ratios @ rows.inverse * ratios, axis=1), ratios @ rows.inverse @ bao.value
        chi2 = other_chi2(model) + bao.value @ rows.inverse @ bao.value - overlap**2 / square
        log_masses.append(special.logsumexp(-chi2 / 2, b=np.sqrt(2 * np.pi / square) * (square / overlap) ** 2))
    total = special.logsumexp(log_masses)
    below = np.cumsum(np.exp(log_masses - total))
    found = np.mean(fit.column("Omega_m0")[:, None] < axes[0][1:], axis=0)
    # The grid's own error is a small part of what one cell holds.
    slack = 4 * np.sqrt(abs(below * (1 - below)) / fit.effective_size) + 0.05 * np.gradient(below) + 1e-4
    assert np.all(abs(found - below) < slack)
    cell = np.prod([edges[1] - edges[0] for edges in axes])
    assert fit.log_evidence == pytest.approx(total + np.log(cell / (4 * 10 * 990)), abs=0.04)


def test_the_long_tail_is_that_of_a_grid(long_tailed, bao, knotted_chi2):
    axes = np.arange(0, 0.381, 0.005), np.arange(-1.2, -0.55, 0.012), np.arange(-2.2, 1.5, 0.025)
    assert_matches_a_grid(long_tailed, bao, knotted_chi2, axes)
    assert long_tailed["Omega_m0"].median == pytest.approx(0.302, abs=0.003)
    assert np.mean(long_tailed.column("Omega_m0") < 0.05) > 0.02


def test_a_far_mode_is_that_of_a_grid(bao):
    """DESI alone has a hundredth of its posterior near Ωm = 0, beyond a gap that chains seldom cross."""
    fit = fc.fit_cosmology(bao, model="w0wacdm", constraint=False, seed=1)
    axes = np.arange(0, 0.521, 0.01), np.linspace(-1.4, 0.8, 89), np.linspace(-5, 1.6, 166)
    assert_matches_a_grid(fit, bao, lambda model: 0, axes)
    assert np.mean(fit.column("Omega_m0") < 0.1) > 0.003


def test_the_tails_are_those_of_a_long_independent_chain(long_tailed, bao, knotted_chi2):
    names = long_tailed.names
    of_bao = plain.log_posterior([plain.term(bao)], names)

    def log_posterior(points):
        values = of_bao(points)
        inside = np.isfinite(values)
        values[inside] -= knotted_chi2(dict(zip(names, points[inside].T[:, :, None], strict=True))) / 2
        return values

    chain = plain.straightened_chain(log_posterior, 4000)[500:]
    size = chain[..., 0].size / autocorrelation_time(chain)
    levels = np.array([0.005, 0.025, 0.16, 0.5, 0.84, 0.975, 0.995])
    assert size > 1500
    for name, column in zip(names, chain.reshape(-1, len(names)).T, strict=True):
        found = np.mean(column[:, None] < np.quantile(long_tailed.column(name), levels), axis=0)
        assert np.all(abs(found - levels) < 4 * np.sqrt(levels * (1 - levels) / size)), name


@pytest.mark.parametrize("priors", [{}, {"H0": (73.0, 2.0)}, {"Omega_m0": (0.05, 0.1)}])
def test_the_evidence_and_a_loose_scale_match_a_grid(clocks, priors):
    fit = fc.fit_cosmology(clocks, priors=priors, seed=1)
    matter, h0 = np.meshgrid(np.arange(0.0025, 1, 0.005), np.arange(20.25, 200, 0.5))
    model = {"Omega_m0": matter.reshape(-1, 1), "H0": h0.reshape(-1, 1)}
    prior = np.exp(-0.5 * sum(((model[name] - m) / sd) ** 2 for name, (m, sd) in priors.items()) + 0 * model["H0"])
    masses = np.exp(-plain.chi2([plain.term(clocks)], model) / 2) * prior.ravel() / prior.sum()
    assert fit.log_evidence == pytest.approx(np.log(masses.sum()), abs=4 * fit.log_evidence_error)
    for name, values in model.items():
        assert fit[name].mean == pytest.approx(np.average(values.ravel(), weights=masses), abs=0.04 * fit[name].std)
    assert fit.n_points == 15 + len(priors) and sum(fit.chi2.values()) == pytest.approx(fit.chi2_min)
    assert (fit.aic, fit.bic) == pytest.approx((fit.chi2_min + 4, fit.chi2_min + 2 * np.log(fit.n_points)))


def test_the_integrated_route_agrees_with_emcee(few):
    options = {"priors": {"Omega_m0": (0.4, 0.1)}, **QUICK}
    integrated, chain = (fc.fit_cosmology(few, method=method, **options) for method in ("auto", "emcee"))
    assert integrated.mean == pytest.approx(chain.mean, abs=0.08 * chain["Omega_m0"].std)
    assert integrated.best == pytest.approx(chain.best, abs=2e-4) and chain.log_evidence is None
    assert integrated.profile_interval == pytest.approx(chain.profile_interval, abs=2e-4)
    assert integrated.n_parameters == 2


def test_the_scales_are_those_that_the_data_fix(bao, clocks, masers, few):
    for data, priors, scales in [
        ([few], {}, ()),
        ([bao, few], {}, ("h_rd",)),
        ([masers, few], {}, ("H0", "M")),
        ([bao, clocks], {}, ("h_rd", "H0", "r_d")),
        ([bao], {"H0": (73.0, 1.0)}, ("h_rd", "H0", "r_d")),
        ([bao], {"r_d": (147.0, 0.3)}, ("h_rd", "H0", "r_d")),
    ]:
        fit = fc.fit_cosmology(*data, priors=priors, **QUICK)
        assert fit.names == tuple(fit.best) == ("Omega_m0", *scales)
        if "r_d" in scales:
            np.testing.assert_allclose(fit.column("h_rd"), fit.column("H0") * fit.column("r_d") / 100)
        for name, (mean, sd) in priors.items():
            assert (fit[name].mean, fit[name].std) == pytest.approx((mean, sd), abs=0.08 * sd)
    assert fit.best["H0"] == pytest.approx(101.54 / 1.47, abs=0.01) == fit.cosmology.H0


def test_masers_and_chronometers_share_h0(clocks, masers):
    fit = fc.fit_cosmology(masers, clocks, **QUICK)

    def parts(point):
        model = dict(zip(fit.names, point, strict=True))
        return plain.chi2([plain.term(clocks)], model), naive_masers.profiled(masers, point[1], matter=point[0])

    found = optimize.minimize(lambda point: sum(parts(point)), [0.3, 70], method="Nelder-Mead", tol=1e-3)
    assert list(fit.best.values()) == pytest.approx(found.x, rel=1e-3)
    assert (fit.chi2["chronometers"], fit.chi2["masers"]) == pytest.approx(parts(found.x), abs=0.01)


def test_a_result_holds_each_data_set_beside_its_prediction(bao, clocks, masers, few, tmp_path):
    fit = fc.fit_cosmology([few, bao[:6], bao[7:], clocks, masers], model="wcdm", **QUICK)
    assert fit.label == "supernovae, BAO, BAO 2, chronometers and masers" and fit.label in repr(fit)
    for each, sample in zip(fit.data, [few, bao[:6], bao[7:], clocks], strict=False):
        residuals = each.value - each.prediction
        assert residuals @ np.linalg.solve(sample.covariance, residuals) == pytest.approx(each.chi2, abs=1e-3)
    for each in fit.data:
        smooth = [each.curve(fit.cosmology, z, quantity) for z, quantity in zip(each.z, each.quantity, strict=True)]
        np.testing.assert_allclose(smooth, each.prediction, rtol=1e-5)
    fit.save(tmp_path / "fit")
    assert fc.load(tmp_path / "fit").summary() == fit.summary()


def test_a_seed_fixes_the_result_on_any_number_of_threads(bao, few, set_threads):
    found = []
    for threads in 1, 3:
        set_threads(threads)
        found.append(fc.fit_cosmology(bao, few, model="w0wacdm", **QUICK).samples)
    np.testing.assert_array_equal(*found)


def test_notes_say_what_is_wrong(bao, clocks):
    overconfident = fc.BAO(bao.z, bao.quantity, bao.value, bao.covariance / 25)
    fit = fc.fit_cosmology(overconfident, clocks, **QUICK)
    assert not fit.valid and "χ² of the BAO" in fit.notes[0] and "NOT VALID" in repr(fit)
    fit = fc.fit_cosmology(bao, bounds={"Omega_m0": (0.31, 1)}, **QUICK)
    assert fit.valid and "cuts its posterior" in fit.notes[0] and "on the edge" in fit.notes[1]
    assert fit.profile_interval[0] == 0.31
    assert "σ from" in fc.fit_cosmology(bao, priors={"Omega_m0": (0.4, 0.02)}, **QUICK).notes[0]
    assert fc.fit_cosmology(bao, **QUICK).notes == []


def test_bad_input_is_named(bao, clocks, masers, few):
    for data, options, message in [
        ([], {}, "given nothing"),
        ([bao, "desi"], {}, "given BAO, str"),
        ([bao, bao], {}, "given twice"),
        ([few, few[:20]], {}, "given twice"),
        ([masers, masers[2:]], {}, "given twice"),
        ([masers, fc.datasets.megamasers(velocities="2m++")], {}, "given twice"),
        ([bao], {"model": "mond"}, "mond"),
        ([bao], {"method": "nested"}, "nested"),
        ([bao], {"bounds": {"w0": (-2, 0)}}, "'w0' is not one of"),
        ([bao], {"bounds": {"Omega_m0": (1, 0)}}, "not a possible"),
        ([bao], {"priors": {"Omega_m0": (0.3, 0)}}, "positive sd"),
        ([bao], {"priors": {"Omega_m0": 0.3}}, "not a pair"),
        ([bao], {"priors": {"H0": (0.7, 0.01)}}, "outside the bounds"),
        ([bao], {"priors": {"h_rd": (100, 1), "r_d": (147, 1)}}, "not for both"),
        ([few], {"priors": {"H0": (73, 1)}}, "say nothing of H0"),
        ([clocks], {"priors": {"r_d": (147, 1)}}, "say nothing of r_d"),
        ([bao], {"flux_limit": "fit"}, "no candles"),
        ([fc.Chronometers(clocks.z, clocks.H * 4, clocks.covariance * 16)], {}, "check their units"),
    ]:
        with pytest.raises(fc.InputError, match=message):
            fc.fit_cosmology(*data, **options)


def test_two_published_supernova_sets_are_refused(pantheon, pantheon_plus):
    with pytest.raises(fc.InputError, match="count twice"):
        fc.fit_cosmology(pantheon, pantheon_plus)


@pytest.mark.parametrize("row", coverage_probes.ROWS)
def test_intervals_cover(row):
    mocks = 16
    for shares in coverage_probes.ROWS[row](mocks).values():
        for share, level in zip(shares, coverage_probes.LEVELS, strict=True):
            assert share > level - 3 * np.sqrt(level * (1 - level) / mocks)
