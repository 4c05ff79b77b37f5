"""Profiles of cosmological parameters, and models compared by mocks."""

import coverage_probes
import numpy as np
import numpy_cosmology as plain
import pytest
from scipy import optimize, stats

import fastcosmo as fc
from fastcosmo.fits.significance import count_reaching


@pytest.fixture(scope="module")
def probes():
    return fc.datasets.desi_dr2(), fc.simulate.supernovae(60, seed=4), fc.datasets.chronometers()


def least(probes, start, **held):
    terms = [plain.term(each) for each in probes]

    def chi2(point):
        model = dict(zip(start, point, strict=True)) | held
        return plain.chi2(terms, model | ({"h_rd": model["H0"] * model["r_d"] / 100} if "r_d" in model else {}))

    return optimize.minimize(chi2, list(start.values()), method="Nelder-Mead", tol=1e-5).fun


@pytest.mark.parametrize(("name", "scales"), [("w0", ("h_rd", "H0")), ("H0", ("h_rd", "H0")), ("r_d", ("H0", "r_d"))])
def test_a_profile_rises_by_one_at_its_ends(probes, name, scales):
    profile = fc.profile_cosmology(*probes, model="wcdm", scan=name)
    assert profile.valid and tuple(profile.best_fit) == ("Omega_m0", "w0", *scales) and profile.provenance.simulated
    others = {key: value for key, value in profile.best_fit.items() if key != name}
    interval = profile.interval()
    rises = [least(probes, others, **{name: end}) - profile.chi2_min for end in (interval.lower, interval.upper)]
    assert rises == pytest.approx([1, 1], abs=0.003)


def test_contours_follow_the_plain_chi2(probes):
    contours = fc.profile_cosmology(*probes[:2], model="wcdm", scan=("Omega_m0", "w0"))
    (path,) = contours.contour(0.6827)
    for omega_m, w0 in path[:: len(path) // 4]:
        rise = least(probes[:2], {"h_rd": 95}, Omega_m0=omega_m, w0=w0) - contours.chi2_min
        assert rise == pytest.approx(2.30, abs=0.03)


def test_a_profile_says_when_the_model_does_not_fit(probes):
    bao = probes[0]
    profile = fc.profile_cosmology(fc.BAO(bao.z, bao.quantity, bao.value, bao.covariance / 25))
    assert not profile.valid and "χ² of the BAO" in profile.notes[0]


@pytest.mark.parametrize("options", [{"model": "wcdm"}, {"curved": True}])
def test_mocks_of_every_kind_of_data_follow_wilks_where_it_holds(probes, options):
    priors = {"r_d": (147.0, 0.5), "Omega_m0": (0.3, 0.005)}
    test = fc.compare_models(*probes, fc.datasets.megamasers(), priors=priors, mocks=2000, seed=1, **options)
    assert test.valid and test.dof == 1 and stats.kstest(test.mock_delta_chi2, stats.chi2(1).cdf).pvalue > 0.001
    assert test.p_value == pytest.approx(test.wilks_p_value, abs=4 * test.p_value_error)
    assert test.wilks_sigma == pytest.approx(test.delta_chi2**0.5)


def test_a_bound_halves_the_p_value(probes):
    free, bounded = (
        fc.compare_models(probes[0], model="wcdm", bounds={"w0": (low, 1)}, mocks=4000, seed=1) for low in (-3, -1)
    )
    assert bounded.delta_chi2 == pytest.approx(free.delta_chi2, abs=1e-4)
    assert bounded.p_value == pytest.approx(free.p_value / 2, abs=3 * bounded.p_value_error)


def test_p_values_are_uniform_on_lcdm_mocks(probes):
    rng, templates = np.random.default_rng(1), probes[:2]
    truths = [(each, plain.term(each).predict(coverage_probes.LCDM), each.cholesky) for each in templates]
    p_values = [
        fc.compare_models(*(coverage_probes.observed(*each, rng) for each in truths), mocks=60, seed=k).p_value
        for k in range(40)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_desi_and_pantheon_plus(data_folder):
    test = fc.compare_models(fc.datasets.desi_dr2(), fc.datasets.pantheon_plus(), mocks=2000, seed=1)
    assert (test.null_chi2, test.chi2_min) == pytest.approx((1416.14, 1411.28), abs=0.02)
    assert test.wilks_sigma == pytest.approx(stats.norm.isf(stats.chi2.sf(test.delta_chi2, 2) / 2))
    assert test.sigma == pytest.approx(stats.norm.isf(test.p_value / 2)) and not test.is_limit and test.notes == []


def test_a_limit_is_given_when_no_mock_is_as_extreme(tmp_path, set_threads):
    bao, found = fc.simulate.bao(cosmology=fc.Cosmology(H0=70, Omega_m0=0.3, w0=-0.6), seed=1), []
    for threads in 1, 3:
        set_threads(threads)
        test = fc.compare_models(bao, model="wcdm", mocks=2001, seed=1)
        found.append(test.mock_delta_chi2)
    np.testing.assert_array_equal(*found)
    assert test.is_limit and test.p_value == pytest.approx(3 / 2001, rel=0.01) and test.sigma < test.wilks_sigma
    assert "p < 0.0015" in repr(test) and "simulated" in repr(test) and "limit" in test.notes[0]
    assert "${<}" in test.to_latex() and "simulated" in test.to_latex()
    test.save(tmp_path / "test")
    assert fc.load(tmp_path / "test").summary() == test.summary()


def test_bad_input_is_named(probes):
    for call, options, message in [
        (fc.compare_models, {"model": "lcdm"}, "adds no parameter"),
        (fc.compare_models, {"null": "w0wacdm", "model": "wcdm"}, "adds no parameter"),
        (fc.compare_models, {"null": "mond"}, "null = 'mond'"),
        (fc.compare_models, {"bounds": {"w0": (-0.9, 0)}}, "leaves out the null"),
        (fc.compare_models, {"mocks": 0}, "mocks = 0"),
        (fc.profile_cosmology, {"scan": "wa"}, "'wa' is not one of"),
        (fc.profile_cosmology, {"scan": "H0"}, "say nothing of H0"),
        (fc.profile_cosmology, {"scan": ("h_rd", "r_d"), "priors": {"H0": (70, 1)}}, "follows from h_rd and H0"),
    ]:
        with pytest.raises(fc.InputError, match=message):
            call(probes[0], **options)


def test_ties_and_failed_mocks_count_against_significance_for_one_value_or_many():
    statistics = np.array([0.5, 2 - 1e-9, 3.0, np.nan])
    assert count_reaching(statistics, 2.0) == 3
    assert count_reaching(statistics, np.array([2.0, 9.0])).tolist() == [3, 1]
