"""Whether the default intervals hold the truth as often as they say, over simulated copies of both samples."""

import numpy as np
import pytest
from numpy_likelihood import standard_inputs

import fastcosmo as fc
from fastcosmo.datasets import store

MOCKS = 2000
LEVELS = (0.6827, 0.95)


@pytest.fixture(scope="module")
def templates():
    """The published samples if they have been fetched, and else simulated ones."""
    if all(store.status(name) == "present" for name in store.SOURCES):
        return fc.datasets.lusso2020(), fc.datasets.pantheon(), "mocks of the real samples"
    return *standard_inputs()[:2], "mocks of simulated samples"


def record(bench, name, ranks, note, judged):
    for level in LEVELS:
        covered, margin = np.mean(np.abs(ranks - 0.5) < level / 2), 3 * (level * (1 - level) / MOCKS) ** 0.5
        limits = {"at_least": 100 * (level - margin), "at_most": 100 * (level + margin)} if judged else {}
        bench.figure(f"coverage of {name} at {level:.0%}", 100 * covered, "%", note=note, **limits)


@pytest.mark.slow
def test_intervals(bench, templates):
    quasars, supernovae, note = templates
    table = fc.repeat_calibration(quasars, supernovae, scheme="mocks", repeats=MOCKS, omega_m=True, seed=1)
    assert table.summary()["failed"] == 0
    for name in "gamma", "beta", "delta", "Omega_m0":
        record(bench, name, table[f"{name}_rank"], note, judged=True)


@pytest.mark.slow
def test_band(bench, templates):
    _, supernovae, note = templates
    cosmology, rng = fc.Cosmology(H0=70, Omega_m0=0.3), np.random.default_rng(1)
    z = np.array([0.1, 0.5, 1.0, 2.26])
    truth, magnitudes = np.log10(70 * cosmology.luminosity_distance(z)), cosmology.distmod(supernovae.z)
    ranks = np.empty((MOCKS, len(z)))
    for k in range(MOCKS):
        observed = magnitudes + supernovae.cholesky @ rng.standard_normal(len(supernovae))
        mock = fc.Supernovae(supernovae.z, observed, supernovae.covariance, simulated=True)
        ranks[k] = np.mean(fc.reconstruct(mock, seed=k).log_distance(z) < truth, axis=0)
    for redshift, column in zip(z, ranks.T, strict=True):
        record(bench, f"the GP band at z = {redshift:g}", column, note, judged=False)
