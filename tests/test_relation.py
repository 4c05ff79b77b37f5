"""The relation in all its forms, against references that take one candle at a time."""

import dataclasses

import naive_quasars as naive
import numpy as np
import pytest
from scipy import optimize, special, stats

import fastcosmo as fc
from fastcosmo.candles.engines.best_fit import best_fit
from fastcosmo.candles.engines.coordinates import Coordinates
from fastcosmo.candles.engines.density import Density
from fastcosmo.candles.engines.distance_draws import DistanceDraws, pair
from fastcosmo.candles.relation.design import Design
from fastcosmo.candles.relation.form import parse_form


def design_of(candles, distances, **options):
    candles, form = parse_form(candles, **options)
    return Design.of(form, candles, distances)


def any_candles(covariates, rng, n=60, correlated=True):
    """Large errors, correlated with y's, on covariates that are correlated and have different powers."""
    z = rng.uniform(0.05, 2.2, n)
    distances, powers = naive.log_distance(z), np.array([2.0, 0.0, 1.0])[:covariates]
    x = rng.normal(size=(n, covariates)) @ np.triu(np.full((covariates, covariates), 0.6)) - np.outer(distances, powers)
    x_err, y_err = rng.uniform(0.02, 0.3, x.shape), rng.uniform(0.05, 0.2, n)
    extra = {"colour": rng.normal(size=n), "survey": rng.choice(["a", "b", "=c"], n, p=[0.6, 0.2, 0.2])}
    xy_cov = correlated * rng.uniform(-0.5, 0.5, x.shape) * x_err * y_err[:, None]
    template = fc.Candles(z, y=z, y_err=y_err, x=x, x_err=x_err, x_power=powers, xy_cov=xy_cov, extra=extra)
    gamma = [0.6, -0.3, 0.2][:covariates]
    return fc.simulate.observe(template, distances, rng, gamma=gamma, beta=1.0, delta=0.2), distances


@pytest.mark.parametrize("size", [1, 70])
@pytest.mark.parametrize("law", ["upper limit", "flux limit"])
def test_the_normal_distribution_holds_far_into_both_tails(law, size, mock_quasars):
    """On copies of one candle, whose s is 1 if γ = 0."""
    quasars = mock_quasars[:20]
    options = {"flux_limit": "fit", "limit_width": 0} if law == "flux limit" else {}
    design = design_of(quasars, naive.log_distance(quasars.z), errors="propagated", **options)
    zero, flags = np.zeros(size), np.full(size, not options)
    copies = design.measurements.take(np.zeros(size, int))
    copies = copies._replace(y=zero, y_variance=zero, headroom=zero, upper_limit=flags)
    density = Density.at_mean(Design(design.relation, copies, zero, "quasars"))
    x = np.concatenate([np.linspace(-40, 40, 2001), [-1e4, -300, 1e4]])
    vectors = np.array([0 * x, 0 * x, 1 + 0 * x, -x] if options else [0 * x, -x, 1 + 0 * x]).T
    found = density.log_likelihood(vectors, np.zeros(len(x), int)) / size
    np.testing.assert_allclose(-found if options else found, special.log_ndtr(x), rtol=1e-13, atol=3e-10)
    rough = dataclasses.replace(density, is_rough=True).log_likelihood(vectors, np.zeros(len(x), int)) / size
    assert (abs(rough - found) * np.maximum(special.ndtr(x), 1e-3) < 5e-7).all()


@pytest.mark.parametrize("scatter", ["gaussian", "student"])
def test_drifts_and_curvature_match_scipys_densities_on_any_draw(scatter, mock_quasars, mock_expansion):
    (quasars, draws), rng = pair(mock_quasars[:200], mock_expansion, True), np.random.default_rng(1)
    form = {"evolve": ["beta", "gamma"], "quadratic": True, "scatter": scatter, "errors": "propagated"}
    design, chosen = design_of(quasars, draws.mean, **form), rng.integers(1000, size=20)
    relation = design.relation
    theta = rng.normal([0.6, -10, 0.25, 0, 0, 0, 8], [0.02, 0.1, 0.03, 0.3, 0.1, 0.05, 1], (20, 7))
    theta = theta[:, : len(relation.names)]
    distances = mock_expansion.log_distance(quasars.z)[chosen]
    expected = naive.general_log_likelihood(quasars, distances, relation.pivot, *theta.T[..., None])
    np.testing.assert_allclose(Density(design, draws).log_likelihood(theta @ relation.shear(1).T, chosen), expected)


@pytest.mark.parametrize("seed", range(12))
def test_any_latent_form_matches_gaussian_conditioning(seed):
    rng, covariates = np.random.default_rng(seed), (1, 1, 2, 3)[seed % 4]
    candles, distances = any_candles(covariates, rng)
    limits = candles.y - rng.uniform(0, 1, len(candles))
    selection = [{}, {"flux_limit": "fit"}, {"flux_limit": limits, "limit_width": 0}][seed % 3]
    form = {"evolve": ["beta", "delta"], "covariates": ["colour"], "groups": "survey", **selection}
    design = design_of(candles, distances, covariate_scatter=covariates == 1, **form)
    relation = design.relation
    theta = dict(zip(relation.names, rng.uniform(0.1, 0.4, len(relation.names)), strict=True))
    theta["limit"] = np.median(candles.y)

    # The population is the package's, which the next test checks.
    deviations = np.array([each.deviation for each in design.populations])
    means = np.array([each.values + each.power * distances for each in candles.covariates]) - deviations
    delta_x, errors = theta.get("delta_x", 0.0), np.diag([each.errors[0] ** 2 for each in candles.covariates])
    spread = np.linalg.inv(np.linalg.inv(design.measurements.x_covariance[..., 0]) - np.linalg.inv(errors))
    np.testing.assert_allclose(spread.diagonal(), [each.variance for each in design.populations])
    moments = naive.conditional(candles, distances, means, spread - delta_x**2, delta_x)
    intercepts = theta["beta"] + theta["beta_z"] * np.log10(1 + candles.z)
    intercepts += theta["gamma_colour"] * candles.extra["colour"]
    intercepts += [theta.get(f"offset_{survey}", 0.0) for survey in candles.extra["survey"]]
    scatters = theta["delta"] * ((1 + candles.z) / stats.gmean(1 + candles.z)) ** theta["delta_z"]
    slopes = [theta[name] for name in relation.slopes]
    limit = [None, np.full(len(candles), theta["limit"]), limits][seed % 3]
    expected = naive.latent_log_likelihood(
        candles, distances, moments, slopes, intercepts, scatters, limit, theta.get("limit_width", 0.0)
    )

    pivoted = relation.shear(1) @ [theta[name] for name in relation.names]
    found = Density.at_mean(design).log_likelihood(pivoted[None], np.zeros(1, int))[0]
    assert found == pytest.approx(expected, rel=1e-9)
    if not selection:
        residual, variance, _, _ = design.predict(pivoted)
        assert -0.5 * np.sum(residual**2 / variance + np.log(variance)) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("width", [0.02, 0.1, 0.15, 0.2, 0.6])
def test_a_large_sample_under_a_limit_matches_scipy(width, mock_quasars):
    distances = naive.log_distance(mock_quasars.z)
    design = design_of(mock_quasars, distances, flux_limit="fit", errors="propagated")
    assert 0.1 < design.stations.narrowest < 0.6
    mean = -9.48 + 0.65 * (mock_quasars.x + 2 * distances) - 2 * distances
    scale = np.sqrt(mock_quasars.y_err**2 + (0.65 * mock_quasars.x_err) ** 2 + 0.23**2)
    expected = stats.norm.logpdf(mock_quasars.y, mean, scale) + stats.norm.logcdf(mock_quasars.y, -31.7, width)
    expected += 0.5 * np.log(2 * np.pi) - stats.norm.logcdf(mean, -31.7, np.hypot(scale, width))
    pivoted = design.relation.shear(1) @ [0.65, -9.48, 0.23, -31.7, width]
    found = Density.at_mean(design).log_likelihood(pivoted[None], np.zeros(1, int))[0]
    assert found == pytest.approx(expected.sum(), abs=1e-6)
    rough = dataclasses.replace(Density.at_mean(design), is_rough=True)
    assert rough.log_likelihood(pivoted[None], np.zeros(1, int))[0] == pytest.approx(expected.sum(), abs=2e-4)


@pytest.mark.parametrize(
    ("options", "values"),
    [
        ({"scatter": "student"}, {"nu": 5}),
        ({"flux_limit": "fit"}, {"limit": -11.0, "limit_width": 0.7}),
        ({"flux_limit": "fit"}, {"limit": -8.0, "limit_width": 0.05}),
        ({}, {}),
    ],
)
def test_a_large_samples_likelihood_is_the_sum_of_its_parts(options, values):
    """The kernel takes candles in batches, and the references above fit in one."""
    rng = np.random.default_rng(3)
    candles, distances = any_candles(3, rng, n=1100)
    candles = dataclasses.replace(candles, upper_limit=(rng.random(1100) < 0.2) & (not options))
    terms = {"evolve": ["beta", "gamma", "delta"], "quadratic": True, "covariates": ["colour"], "groups": "survey"}
    design = design_of(candles, distances, **terms, **options)
    vectors = np.array([[values.get(name, rng.uniform(0.1, 0.4)) for name in design.relation.names] for _ in range(4)])
    draws = DistanceDraws.from_array(distances + rng.normal(0, 0.02, (3, 1100)))

    def of(rows):
        part = Design(design.relation, design.measurements.take(rows), distances[rows], "candles")
        return Density(part, draws.take(rows)).log_likelihood(vectors, np.array([0, 0, 2, 1]))

    parts = sum(map(of, np.array_split(np.arange(1100), 7)))
    assert np.isfinite(parts).all()
    np.testing.assert_allclose(of(np.arange(1100)), parts, rtol=1e-10)


def test_the_population_matches_a_direct_search():
    candles, distances = any_candles(2, np.random.default_rng(1), n=3000)
    design = design_of(candles, distances)
    for covariate, found in zip(candles.covariates, design.populations, strict=True):
        values = covariate.values + covariate.power * distances
        mean, variance = naive.population(values, covariate.errors, np.vander(np.log(candles.z), 4))
        assert np.abs(values - found.deviation - mean).max() < 1e-3
        assert found.variance == pytest.approx(variance, abs=0.1 * found.variance_error)
    fit = fc.calibrate(candles, distances[None], seed=1)
    for name, truth in {"gamma": 0.6, "gamma_x2": -0.3, "beta": 1.0, "delta": 0.2}.items():
        assert abs(fit[name].mean - truth) < 3 * fit[name].std


def test_the_error_of_the_population_is_in_the_slope():
    """With errors as large as the spread, τ gives half of the slope's variance."""
    rng, z, pulls = np.random.default_rng(1), np.linspace(0.1, 2, 600), []
    distances = naive.log_distance(z)
    for seed in range(200):
        true = rng.normal(0, 0.3, len(z))
        y, x = rng.normal(2 * true - 2 * distances, 0.4), rng.normal(true, 0.3)
        candles = fc.Candles(z, y=y, y_err=0.05, x=x, x_err=0.3)
        gamma = fc.calibrate(candles, distances[None], effective_size=10, seed=seed)["gamma"]
        pulls.append((gamma.mean - 2) / gamma.std)
    assert abs(np.median(pulls)) < 0.3 and np.std(pulls) == pytest.approx(1, abs=0.15)


def test_a_covariate_that_is_all_noise_gives_no_valid_slope():
    rng, z = np.random.default_rng(1), np.linspace(0.1, 2, 100)
    candles = fc.Candles(z, y=rng.normal(size=100), y_err=0.1, x=rng.normal(0, 0.25, 100), x_err=0.3)
    fit = fc.calibrate(candles, naive.log_distance(z)[None], seed=1)
    assert not fit.valid and "no more than its errors" in fit.notes[0]


@pytest.mark.parametrize("form", [{"covariate_scatter": True, "evolve": "beta"}, {"flux_limit": "fit"}])
def test_the_coordinates_keep_the_priors(form):
    quasars = fc.simulate.quasars(200, seed=1)
    coordinates = Coordinates(design_of(quasars, naive.log_distance(quasars.z), **form))
    names, ratios = coordinates.design.relation.names, []
    for free in np.random.default_rng(1).normal([0.6, -20, -1.5, 0, 0], [0.1, 0.1, 0.3, 1, 1], (10, 5)):
        pivoted, log_prior = coordinates.constrain(free)
        np.testing.assert_allclose(coordinates.free(pivoted), free, atol=1e-9)
        jacobian = optimize.approx_fprime(free, coordinates.pivoted, 1e-7)
        log_flat = np.log(pivoted[names.index("limit_width")]) if "limit" in names else 0.0
        ratios.append(np.linalg.slogdet(jacobian)[1] - log_flat - log_prior)
    assert np.ptp(ratios) < 1e-4


@pytest.mark.parametrize("width", [0.0, 0.3])
def test_mocks_and_moments_under_a_limit_match_rejection(width):
    quasars, rng = fc.simulate.quasars(20, seed=1, flux_limit=-31.4), np.random.default_rng(2)
    design = design_of(quasars, naive.log_distance(quasars.z), flux_limit=-31.4, limit_width=width)
    pivoted = design.relation.shear(1) @ [0.65, -9.48, 0.4]
    residual, variance, _, _ = design.predict(pivoted)
    trials = rng.normal(0, np.sqrt(variance), (200_000, 20))
    kept = np.where(quasars.y - residual + trials + rng.normal(0, width, trials.shape) > -31.4, trials, np.nan)
    mocks, (mean, seen) = design.mocks(pivoted, 50_000, rng).changes + residual, design.scatter(pivoted).moments()
    for sample in kept, mocks:
        error = np.sqrt(seen / np.isfinite(sample).sum(axis=0))
        assert (np.abs(np.nanmean(sample, axis=0) - mean) < 4 * error).all()
        assert (np.abs(np.nanstd(sample, axis=0) - np.sqrt(seen)) < 5 * error).all()


@pytest.mark.parametrize("form", [{}, {"flux_limit": "fit"}, {"covariate_scatter": True}, {"scatter": "student"}])
def test_the_best_fit_is_no_worse_than_scipys(form):
    quasars = fc.simulate.quasars(400, seed=3, flux_limit=-31.7, limit_width=0.2, delta_x=0.1)
    design = design_of(quasars, naive.log_distance(quasars.z), **form)
    pivoted, chi2 = best_fit(design)
    bounds = [design.relation.bounds.get(name, (None, None)) for name in design.relation.names]
    density = Density.at_mean(design)

    def cost(vector):
        return -2 * density.log_likelihood(vector[None], np.zeros(1, int))[0]

    assert cost(pivoted) == pytest.approx(chi2)
    assert chi2 < optimize.minimize(cost, pivoted * 0.999, bounds=bounds, method="Nelder-Mead").fun + 1e-3


def test_a_lag_has_its_distance_in_the_covariate(mock_expansion):
    rng, z = np.random.default_rng(1), np.linspace(0.02, 0.9, 300)
    distances = naive.log_distance(z)
    luminosity = rng.normal(2 * z, 0.5)
    lags = fc.Candles(
        z,
        y=rng.normal(1.4 + 0.5 * luminosity, 0.15),
        y_err=0.1,
        y_power=0,
        x=luminosity - 2 * distances,
        x_err=0,
        x_power=2,
    )
    quick, chain = (
        fc.calibrate(lags, mock_expansion, method=method, effective_size=2000, seed=1)
        for method in ("quadrature", "emcee")
    )
    assert abs(quick["gamma"].mean - 0.5) < 3 * quick["gamma"].std
    assert (np.abs(quick.mean - chain.mean) < 0.1 * np.sqrt(quick.covariance.diagonal())).all()
    diagram = quick.hubble_diagram(lags, trend=False)
    assert np.std((diagram.log_distance - distances) / diagram.log_distance_err) == pytest.approx(1, abs=0.1)


def test_the_intercept_in_the_luminosity_form_is_that_of_a_fit_to_luminosities():
    for candles in fc.simulate.quasars(500, seed=1), fc.simulate.bursts(500, seed=1):
        cosmology, usual = fc.Cosmology(H0=67, Omega_m0=0.3), candles.luminosity_form
        fit = fc.calibrate(candles, naive.log_distance(candles.z)[None], errors="propagated", seed=1)
        area = np.log10(4 * np.pi * (3.0857e24 * cosmology.luminosity_distance(candles.z)) ** 2)
        (x,) = candles.covariates
        line = np.polynomial.Polynomial.fit(x.values + x.power / 2 * area - usual.x[0].origin, candles.y + area, 1)
        assert abs(fit.intercept(67).mean - (line(0) - usual.y.origin)) < 0.5 * fit.intercept(67).std


def test_offsets_covariates_and_a_varying_scatter_are_found(mock_expansion):
    rng, quasars = np.random.default_rng(5), fc.simulate.quasars(seed=1, delta_z=-0.6)
    survey, index = rng.choice(["deep", "wide"], 2421, p=[0.3, 0.7]), rng.normal(2, 0.3, 2421)
    shifted = quasars.log_fx + 0.1 * (survey == "deep") - 0.3 * (index - 2)
    quasars = dataclasses.replace(quasars, log_fx=shifted, extra={"survey": survey, "index": index})
    fit = fc.calibrate(quasars, mock_expansion, groups="survey", covariates=["index"], evolve=["delta"], seed=1)
    for name, truth in {"offset_deep": 0.1, "gamma_index": -0.3, "delta_z": -0.6, "gamma": 0.65}.items():
        assert abs(fit[name].mean - truth) < 3 * fit[name].std < abs(truth)
    assert "column survey" in fit.provenance.inputs and "survey = wide" in repr(fit)
    assert fc.fit_cosmology(fit.hubble_diagram(quasars), effective_size=200, seed=1).valid
    other = dataclasses.replace(quasars, extra=quasars.extra | {"survey": np.where(quasars.z > 3, "far", survey)})
    with pytest.raises(fc.InputError, match="no calibrating object has survey = far"):
        fit.hubble_diagram(other)
