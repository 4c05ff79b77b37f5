"""Bounds on h_rd, H0 and r_d only cut the prior, and the evidence is normalised over what is left."""

import math

import numpy as np
import pytest

import fastcosmo as fc
from fastcosmo.models.prior import log_mass
from fastcosmo.models.theory import Theory
from fastcosmo.parameter import SCALES, SHARED

BOUNDS = {name: each.bounds for name, each in SHARED.items()}

DATA = fc.datasets.desi_dr2(), fc.datasets.chronometers()


def counted_volume(bounds, priors, seed=1, count=400_000):
    """The prior's ln volume, from the share of draws of H0 and one other scale that land in all three ranges."""
    rng, ranges, drawn, volume = np.random.default_rng(seed), BOUNDS | bounds, {}, 1.0
    for name in "H0", "r_d" if "r_d" in priors else "h_rd":
        drawn[name] = rng.normal(*priors[name], count) if name in priors else rng.uniform(*ranges[name], count)
        volume *= priors[name][1] * math.sqrt(math.tau) if name in priors else np.ptp(ranges[name])
    if "r_d" in drawn:
        drawn["h_rd"] = drawn["H0"] * drawn["r_d"] / 100
    else:
        drawn["r_d"] = 100 * drawn["h_rd"] / drawn["H0"]
    inside = [(ranges[name][0] <= drawn[name]) & (drawn[name] <= ranges[name][1]) for name in SCALES]
    return math.log(volume * np.all(inside, axis=0).mean())


@pytest.mark.parametrize(
    ("bounds", "priors"),
    [
        ({}, {}),
        ({"r_d": (100, 300)}, {}),
        ({"r_d": (1, 1e4), "h_rd": (50, 700)}, {}),
        ({"r_d": (100, 900), "H0": (60, 80)}, {"H0": (62, 5)}),
        ({}, {"H0": (70, 1e-7)}),
        ({}, {"h_rd": (500, 1e-6)}),
        ({}, {"h_rd": (300, 200), "H0": (50, 30)}),
        ({}, {"r_d": (147, 0.3)}),
        ({"r_d": (600, 1000)}, {"r_d": (700, 100)}),
    ],
)
def test_the_volume_is_that_of_the_region_that_remains(bounds, priors):
    found = log_mass(Theory.checked("lcdm", False, bounds, priors), SCALES)
    assert found == pytest.approx(counted_volume(bounds, priors), abs=0.01)


@pytest.mark.parametrize("priors", [{}, {"r_d": (147, 5)}, {"h_rd": (100, 5)}])
def test_restating_the_default_bounds_changes_nothing(priors):
    plain = fc.fit_cosmology(*DATA, priors=priors, effective_size=500, seed=1)
    for names in ["r_d"], ["h_rd"], ["H0"], ["Omega_m0", *SCALES]:
        bounds = {name: BOUNDS[name] for name in names}
        restated = fc.fit_cosmology(*DATA, bounds=bounds, priors=priors, effective_size=500, seed=1)
        np.testing.assert_array_equal(restated.samples, plain.samples)
        assert restated.log_evidence == plain.log_evidence and restated.bounds == plain.bounds


@pytest.mark.parametrize("bounds", [{"r_d": (60, 400)}, {"r_d": (150, 400)}, {"h_rd": (101, 200)}, {"H0": (70, 150)}])
def test_a_bound_keeps_its_share_of_the_posterior(bounds):
    whole, cut = (fc.fit_cosmology(*DATA, bounds=each, effective_size=40_000, seed=1) for each in ({}, bounds))
    ((name, (low, high)),) = bounds.items()
    inside = (low <= whole.column(name)) & (whole.column(name) <= high)
    # Without the Jacobian, H0 would move by up to 0.05σ.
    assert cut["H0"].mean == pytest.approx(whole.column("H0")[inside].mean(), abs=0.03 * cut["H0"].std)
    gain = math.log(inside.mean()) + counted_volume({}, {}) - counted_volume(bounds, {})
    assert cut.log_evidence - whole.log_evidence == pytest.approx(gain, abs=0.03)


def test_a_derived_scale_outside_its_range_is_refused_until_that_is_widened():
    options = {"priors": {"H0": (5, 0.1)}, "effective_size": 500, "seed": 1}
    with pytest.raises(fc.InputError, match=r"r_d = 20\d\d, outside its prior"):
        fc.fit_cosmology(DATA[0], bounds={"H0": (1, 10)}, **options)
    assert fc.fit_cosmology(DATA[0], bounds={"H0": (1, 10), "r_d": (10, 1e4)}, **options).valid
