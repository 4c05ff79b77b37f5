"""Each probe's likelihood against a direct one, the published sets, and data that are given twice."""

import dataclasses
from types import SimpleNamespace

import naive_probes as naive
import naive_quasars
import numpy as np
import pytest
from scipy import stats

import fastcosmo as fc
from fastcosmo.catalogs.overlap import refuse_overlap
from fastcosmo.expansion.flat import best_omega_m, flat_curves
from fastcosmo.inference.goodness import chi2_tail, judge_chi2
from fastcosmo.models.background import Background
from fastcosmo.models.nodes import Grid
from fastcosmo.probes.joint import share_scales

DESI, CLOCKS = fc.datasets.desi_dr2(), fc.datasets.chronometers()
MODELS = [
    {"omega_m": 0.3, "omega_k": 0.0, "w0": -1.0, "wa": 0.0},
    {"omega_m": 0.4, "omega_k": -0.2, "w0": -0.6, "wa": -1},
]


def cosmology(omega_m, omega_k, w0, wa):
    return fc.Cosmology(H0=70, Omega_m0=omega_m, Omega_k0=omega_k, w0=w0, wa=wa)


@pytest.mark.parametrize("z_max", [2.33, 7.5])
@pytest.mark.parametrize("model", MODELS)
def test_scaled_probes_match_a_direct_fit(model, z_max):
    curves = Background.of(Grid(z_max), cosmology(**model))
    for probe, expected, scale in (
        (DESI, naive.bao(DESI.z, DESI.quantity, **model), 100),
        (CLOCKS, 70 * naive.rate(CLOCKS.z, **model), 70),
    ):
        factor, chi2 = naive.best_factor(probe.observed, probe.covariance, expected)
        likelihood = probe.likelihood()
        assert likelihood.chi2(curves)[0] == pytest.approx(chi2, abs=1e-3)
        assert best_scale(likelihood, curves) == pytest.approx(scale * factor**probe.scale_power, rel=1e-6)
        np.testing.assert_allclose(probe.predict(cosmology(**model)), factor * expected, rtol=1e-6)


@pytest.mark.parametrize("n", [2, 5, 40, 300])
@pytest.mark.parametrize("model", MODELS)
def test_compressing_supernovae_loses_nothing(model, n):
    supernovae = fc.simulate.supernovae(n, seed=n)
    distances = naive_quasars.log_distance(supernovae.z, **model)
    expected = naive_quasars.supernova_chi2(supernovae.magnitude, supernovae.covariance, distances)[0]
    for grid in Grid(supernovae.z_max), Grid(7.5):
        assert supernovae.likelihood().chi2(Background.of(grid, cosmology(**model)))[0] == pytest.approx(
            expected, abs=1e-3
        )
    residuals = supernovae.magnitude - supernovae.predict(cosmology(**model))
    assert residuals @ np.linalg.solve(supernovae.covariance, residuals) == pytest.approx(expected, abs=1e-3)
    assert len(supernovae.likelihood().data) < min(n, 67)


@pytest.mark.parametrize("probe", [DESI, CLOCKS, fc.simulate.supernovae(150, seed=1)], ids=lambda each: each.label)
def test_mocks_from_a_likelihood_have_the_chi2_of_real_ones(probe):
    likelihood, rng = probe.likelihood(), np.random.default_rng(1)
    truth = flat_curves(likelihood.grid, np.array([0.35]))
    mocks = [likelihood.redrawn(likelihood.model(truth)[0], rng) for _ in range(400)]
    assert stats.kstest([each.chi2(truth)[0] for each in mocks], stats.chi2(len(probe) - 1).cdf).pvalue > 0.01
    assert mocks[0].simulated and "simulated" in repr(mocks[0])


def test_simulators_scatter_about_the_truth_by_the_covariance():
    model = MODELS[1]
    for simulate, truth in (
        (fc.simulate.bao, naive.bao(DESI.z, DESI.quantity, 0.7 * 145, **model)),
        (fc.simulate.chronometers, 70 * naive.rate(CLOCKS.z, **model)),
    ):
        mocks = [simulate(cosmology=cosmology(**model), seed=seed) for seed in range(150)]
        chi2 = [(each.observed - truth) @ np.linalg.solve(each.covariance, each.observed - truth) for each in mocks]
        assert stats.kstest(chi2, stats.chi2(len(truth)).cdf).pvalue > 0.01
        assert mocks[0].simulated
        with pytest.raises(fc.InputError, match="one Cosmology"):
            simulate(cosmology=fc.Cosmology(H0=70, Omega_m0=np.array([0.2, 0.3])))


def test_two_sets_of_one_probe_share_their_scale():
    (joined,) = share_scales([DESI[:5].likelihood(), DESI[5:].likelihood()])
    curves = flat_curves(joined.grid, np.array([0.2, 0.4]))
    np.testing.assert_allclose(joined.chi2(curves), DESI.likelihood().chi2(curves), rtol=1e-10)


@pytest.mark.parametrize("probe", [DESI, CLOCKS, DESI.likelihood()], ids=["BAO", "chronometers", "likelihood"])
def test_probes_and_likelihoods_are_saved_whole(probe, tmp_path):
    probe.save(tmp_path / "saved.fcz")
    np.testing.assert_equal(
        fc.load(tmp_path / "saved.fcz").__getstate__() | {"screen": 0}, probe.__getstate__() | {"screen": 0}
    )


def test_the_digest_of_bao_follows_the_quantities():
    assert dataclasses.replace(DESI, quantity=["DM", *DESI.quantity[1:]]).digest != DESI.digest


def best_fit(probe):
    likelihood = probe.likelihood()
    omega_m = best_omega_m([likelihood])
    curve = flat_curves(likelihood.grid, np.array([omega_m]))
    return omega_m, likelihood.chi2(curve)[0], best_scale(likelihood, curve)


def test_the_shipped_tables_give_the_published_fits():
    assert best_fit(DESI) == pytest.approx((0.2975, 10.27, 101.54), rel=5e-4)
    assert best_fit(CLOCKS)[1:] == pytest.approx((6.11, 67.0), rel=2e-3)


def test_the_downloaded_supernovae_give_the_published_fits(data_folder):
    for supernovae, omega_m, chi2 in (fc.datasets.union3(), 0.356, 23.96), (fc.datasets.des_dovekie(), 0.330, 1631.42):
        found = best_fit(supernovae)
        assert found[0] == pytest.approx(omega_m, abs=0.001) and found[1] == pytest.approx(chi2, abs=0.02)


def test_published_supernova_sets_are_not_combined(pantheon):
    with pytest.raises(fc.InputError, match="Pantheon and Union3 share supernovae"):
        fc.reconstruct(pantheon[:500], DESI, fc.datasets.union3())
    refuse_overlap([pantheon[::2], pantheon[1::2]])
    refuse_overlap([rounded(pantheon[::2], 3, 2), rounded(pantheon[1::2], 3, 2)])


def rounded(probe, z_places, places, offset=0):
    value = probe.COLUMNS[1].name
    return dataclasses.replace(probe, z=probe.z.round(z_places), **{value: (probe.observed + offset).round(places)})


SUPERNOVAE = fc.simulate.supernovae(300, seed=1)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (DESI, DESI),
        (DESI[:5], DESI[4:]),
        (DESI, rounded(DESI, 2, 1)),
        (CLOCKS, rounded(CLOCKS, 2, 0)[3:9]),
        (SUPERNOVAE[:200], SUPERNOVAE[199:]),
        (SUPERNOVAE, rounded(SUPERNOVAE, 3, 2)[::-1]),
        (SUPERNOVAE, rounded(SUPERNOVAE, 5, 3, offset=19.3)[:50]),
    ],
    ids=range(7),
)
def test_rows_given_twice_are_refused(first, second):
    with pytest.raises(fc.InputError, match=f"given twice: two sets of {first.label}"):
        fc.reconstruct(first, second)


def test_independent_samples_are_not_taken_for_copies():
    for seed in range(30):
        pair = [fc.simulate.supernovae(200, seed=2 * seed + k) for k in range(2)]
        refuse_overlap(pair)
        refuse_overlap([rounded(each, 3, 2) for each in pair])
        refuse_overlap([DESI, fc.simulate.bao(seed=seed), CLOCKS, fc.simulate.chronometers(seed=seed)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fc.BAO([0.5], ["DA"], [9.0], [[0.1]]), r"quantity\[0\] = 'DA' is not DM, DH or DV"),
        (lambda: fc.BAO([0.5, 1], ["DM"], [13.0, 23], np.eye(2)), "quantity has 1 rows but z has 2"),
        (lambda: fc.BAO([0.38], ["DM"], [1512.0], [[600.0]]), "is it in Mpc"),
        (lambda: fc.BAO([0.106], ["DV"], [0.336], [[2e-4]]), "or the inverse"),
        (lambda: fc.BAO([0.5], ["DM"], [13.0], [0.1]), "covariance has shape"),
        (lambda: fc.Chronometers([0.5, 1], [1.3, 1.8], np.eye(2)), "expansion rate"),
        (lambda: fc.Chronometers([0.5, 1], [90, 120], np.ones((2, 2))), "not positive definite"),
        (lambda: DESI[[1, 1]], "selected twice"),
    ],
    ids=range(8),
)
def test_bad_arrays_are_named(call, message):
    with pytest.raises(fc.InputError, match=message):
        call()


@pytest.mark.parametrize("dof", [1, 2, 3, 12, 1047, 100_000])
def test_the_tail_of_chi2(dof):
    for tail in 0.9999, 0.5, 1e-3, 1e-30:
        assert chi2_tail(stats.chi2.isf(tail, dof), dof) == pytest.approx(tail, rel=1e-6)


def test_verdicts_on_chi2():
    counts = [tuple(map(len, judge_chi2("BAO", chi2, 12))) for chi2 in (0.5, 12, 40, 100)]
    assert counts == [(0, 1), (0, 0), (0, 1), (1, 0)]
    assert judge_chi2("BAO", 100, 0) == ((), ())


def best_scale(likelihood, background):
    """The draw of the scale that no noise moves."""
    return likelihood.draw_scale(background, SimpleNamespace(standard_normal=np.zeros))[0]
