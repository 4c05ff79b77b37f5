import numpy as np
import pytest
from scipy import stats

import fastcosmo as fc
from fastcosmo.inference.chains import autocorrelation_time, run_emcee
from fastcosmo.inference.posterior import Samples
from fastcosmo.inference.tabulated import Tabulated
from fastcosmo.records import Provenance

TARGET = stats.multivariate_normal([1.0, -2.0], [[1.0, 9.9], [9.9, 100.0]])


def chain(log_probability=TARGET.logpdf, **options):
    options = {"seed": 1, "effective_size": 10_000, "max_steps": 50_000, "progress": False} | options
    return run_emcee(log_probability, np.zeros(2), 0.01 * np.eye(2), **options)


def test_a_chain_is_as_precise_as_its_effective_size_says():
    found = chain()
    assert found.converged and found.effective_size >= 10_000
    assert (np.abs(found.mean - TARGET.mean) < 4 * np.sqrt(np.diag(TARGET.cov) / found.effective_size)).all()
    np.testing.assert_allclose(found.covariance, TARGET.cov, rtol=0.05)
    converted = fc.Posterior(**vars(found), names=("w0", "wa"), provenance=Provenance()).to_getdist()
    assert len(found.samples) > 3 * found.effective_size
    assert converted.getEffectiveSamples(0) == pytest.approx(found.effective_size, rel=0.25)
    assert [each.label for each in converted.paramNames.names] == ["w_0", "w_a"]


def test_a_chain_that_cannot_converge_says_so():
    with pytest.warns(fc.ConvergenceWarning, match="not converged after 60 steps"):
        assert not chain(max_steps=60).converged

    calls = iter(range(10**6))
    with pytest.warns(fc.ConvergenceWarning):  # Every move is refused, so the walkers are stuck.
        stuck = chain(lambda points: np.full(len(points), 0.0 if next(calls) < 2 else -np.inf), max_steps=100)
    assert not stuck.converged and stuck.effective_size < 1000
    with pytest.raises(fc.InputError, match="zero all around"):
        chain(lambda points: np.full(len(points), -np.inf))


def test_summaries_and_conversions_of_a_skewed_posterior(capsys):
    samples = np.random.default_rng(1).gamma(3, size=(100_000, 2))
    fields = {"provenance": Provenance(), "bounds": {"x": (0, None)}}
    posterior = fc.Posterior(names=("x", "a b"), **vars(Samples.of(samples, 1e5)), **fields)
    estimate = posterior["x"]
    assert (estimate.lower, estimate.median, estimate.upper) == pytest.approx(
        stats.gamma(3).ppf([0.1587, 0.5, 0.8413]), abs=0.03
    )
    lower, upper = posterior.highest_density("x")
    assert stats.gamma(3).pdf(lower) == pytest.approx(stats.gamma(3).pdf(upper), rel=0.05)
    assert stats.gamma(3).cdf(upper) - stats.gamma(3).cdf(lower) == pytest.approx(0.6827, abs=0.005)
    assert posterior.to_pandas()["a b"].tolist() == samples[:, 1].tolist()
    converted = posterior.to_getdist()
    assert converted.mean("a_b") == pytest.approx(posterior["a b"].mean) and converted.ranges.getLower("x") == 0
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("centre", "width"), [(0.3, 0.02), (0.512345, 1e-6), (-0.05, 0.1), (0.5, 3.0)])
def test_a_curve_matches_the_truncated_gaussian(centre, width):
    curve = Tabulated.scan(lambda x: ((x - centre) / width) ** 2 + 5, 0, 1)
    exact = stats.truncnorm(-centre / width, (1 - centre) / width, centre, width)
    assert curve.minimum[0] == pytest.approx(max(centre, 0), abs=1e-6 * width)
    assert curve.moments()[0] == pytest.approx(exact.mean(), abs=1e-3 * exact.std())
    assert curve.moments()[1] == pytest.approx(exact.var(), rel=1e-3)
    np.testing.assert_allclose(curve.cumulative(), exact.cdf(curve.grid), atol=1e-3)
    if centre > 0:
        assert curve.interval(1) == pytest.approx(np.clip([centre - width, centre + width], 0, 1), abs=1e-4 * width)


def test_getdist_gets_the_chi2_of_each_sample_and_a_label():
    bao = fc.datasets.desi_dr2()
    for method in "auto", "emcee":
        fit = fc.fit_cosmology(bao, method=method, effective_size=300, seed=1).derive(x=lambda h_rd: 2 * h_rd)
        converted = fit.to_getdist()
        for (omega_m, h_rd, _), cost in zip(converted.samples[::150], converted.loglikes[::150], strict=True):
            held = fc.fit_cosmology(bao, fixed={"Omega_m0": omega_m, "h_rd": h_rd}, effective_size=20, seed=1)
            assert 2 * cost == pytest.approx(held.chi2_min, abs=1e-3)
    assert converted.getLabel() == "ΛCDM, BAO" and fit.to_getdist("$5").getLabel() == r"\$5"


def test_each_route_gives_likelihoods_that_peak_at_the_best_fit():
    masers = fc.datasets.megamasers()
    posterior = fc.sample_h0(masers, effective_size=500, seed=1)
    profile = fc.profile_h0(masers)
    rise = -2 * posterior.log_likelihood - profile.chi2_min
    np.testing.assert_allclose(rise, profile.curve(posterior.column("H0")), atol=0.02)
    fit = fc.fit_cosmology(fc.simulate.supernovae(100, seed=1), effective_size=500, seed=1)
    assert -2 * fit.log_likelihood.max() == pytest.approx(fit.chi2_min, abs=0.01)
    # With candles, the grid and the sampler must agree on the integral over the relation.
    routes = {}, {"model": "wcdm", "fixed": {"w0": -1}}
    fits = [fc.fit_cosmology(fc.datasets.a118(), effective_size=300, seed=1, **options) for options in routes]
    curves = [np.polyval(np.polyfit(each.column("Omega_m0"), each.log_likelihood, 6), [0.3, 0.8]) for each in fits]
    np.testing.assert_allclose(*curves, atol=300**-0.5)  # The error that the sampler allows a quadratic.


def test_copies_of_a_draw_do_not_pass_for_independent_samples():
    bursts = fc.datasets.a118()
    fit = fc.fit_cosmology(fc.datasets.desi_dr2(), model="wcdm", effective_size=3000, seed=1)
    distances = fc.simulate.log_distance(bursts.z)[None]
    calibration = fc.calibrate(bursts, distances, scatter="student", effective_size=3000, seed=1)
    for result in fit, calibration:
        values, converted = result.samples[:, 0], result.to_getdist()
        distinct = len(np.unique(values))
        assert converted.numrows == distinct == np.count_nonzero(np.diff(values)) + 1 < 0.9 * len(values)
        assert converted.mean(0) == pytest.approx(values.mean())
        assert converted.getEffectiveSamples(0) == pytest.approx(result.effective_size, rel=0.25)
        by_autocorrelation = len(values) / autocorrelation_time(values[:, None, None])
        assert by_autocorrelation == pytest.approx(result.effective_size, rel=0.25)
