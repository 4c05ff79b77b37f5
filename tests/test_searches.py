"""Searches and summaries at their limits: second valleys, steep minima, extreme priors, and cuts by a bound."""

import math

import numpy as np
import numpy_cosmology as plain
import pytest

import fastcosmo as fc
from fastcosmo.candles.likelihood import marginal
from fastcosmo.expansion.flat import flat_shapes
from fastcosmo.inference.parameters import Parameters
from fastcosmo.inference.profile import profile_objective
from fastcosmo.inference.tabulated import Tabulated
from fastcosmo.inference.user_cost import UserCost
from fastcosmo.records import Provenance

QUICK = {"effective_size": 2000, "seed": 1}


def test_a_profile_is_nowhere_above_a_model_that_is_allowed():
    clocks, rng = fc.datasets.chronometers(), np.random.default_rng(1)
    # The second valley has w0 > 0, and much curvature.
    low, high = (
        {"Omega_m0": 0.1, "w0": 0, "wa": -4, "Omega_k0": 0.7},
        {"Omega_m0": 0.5, "w0": 1, "wa": 0, "Omega_k0": 1},
    )
    models = {name: rng.uniform(low[name], high[name], (20_000, 1)) for name in low}
    rates, term = plain.rate(clocks.z, models), plain.Chronometers(clocks)
    weighted = rates @ term.inverse
    chi2 = plain.chi2([term], models | {"H0": (weighted @ clocks.H / (weighted * rates).sum(axis=1))[:, None]})
    profile = fc.profile_cosmology(clocks, model="w0wacdm", curved=True, constraint=False, scan="Omega_k0")
    assert profile.valid
    assert np.nanmin(chi2 - profile.chi2_min - profile.curve(models["Omega_k0"][:, 0])) > -0.01


def test_contours_find_a_valley_that_neither_profile_shows():
    def surfaces(x, y):
        return x**2 + y**2, 3 + 4 * ((x - 1.4) ** 2 + (y - 1.4) ** 2)

    def cost(params, _):
        main, other = surfaces(*params[:2])
        return min(main + 100 * params[2] ** 2, other + 100 * (params[2] - 7) ** 2)

    parameters = Parameters.checked({"x": 0, "y": 0, "n": 0}, {"x": (-4, 4), "y": (-4, 4), "n": (-1, 9)}, None)
    starts, grid = np.column_stack([np.zeros((8, 2)), np.linspace(-1, 9, 8)]), [np.linspace(-2, 2, 11)] * 2
    found = profile_objective(UserCost(cost, None, parameters), ("x", "y"), grid, 0, False, Provenance({}, {}), starts)
    assert found.delta_chi2 == pytest.approx(np.minimum(*surfaces(grid[0][:, None], grid[1])), abs=0.02)
    exact = np.minimum(*surfaces(found.mesh[0][:, None], found.mesh[1]))
    assert found.surface[exact < 6] == pytest.approx(exact[exact < 6], abs=0.1)


def test_a_minimum_that_no_parabola_follows_is_refined():
    def chi2(x):
        return np.log((x + 0.001) / 0.009) ** 2 / 4

    table = Tabulated.scan(chi2, 0, 1)
    assert abs(table.minimum[1]) > 0.01
    assert table.true_minimum(chi2) == pytest.approx((0.008, 0), abs=1e-5)


@pytest.mark.parametrize("trend", [True, False])
def test_far_candles_converge_beside_an_empty_universe(trend):
    for seed, matter in (0, 0.004), (1, 0.008), (2, 0.012), (3, 0.012):
        bursts = fc.simulate.bursts(cosmology=fc.Cosmology(70, matter), delta=0.05, seed=seed)
        fit = fc.fit_cosmology(bursts, trend=trend, **QUICK)
        assert fit.valid
        exact, omega_m = marginal(bursts, trend), np.append(fit.best["Omega_m0"], np.geomspace(1e-3, 1, 12))
        at_best, *elsewhere = (exact.best(shape)[1] for shape in flat_shapes(exact.grid, omega_m))
        assert fit.chi2_min == pytest.approx(at_best, abs=1e-3) and at_best < min(elsewhere) + 1e-3


@pytest.mark.parametrize("model", ["lcdm", "wcdm"])
def test_extreme_priors_and_bounds_give_their_limits(model):
    def fit(**options):
        return fc.fit_cosmology(fc.datasets.union3(), model=model, **options, **QUICK)

    plain_fit = fit()
    for options, dilution in ({"priors": {"Omega_m0": (0.3, 1e20)}}, 1), ({"bounds": {"Omega_m0": (0, 1e12)}}, 1e12):
        wide = fit(**options)
        assert wide.valid and wide["Omega_m0"].std == pytest.approx(plain_fit["Omega_m0"].std, rel=0.06)
        assert wide.log_evidence + math.log(dilution) == pytest.approx(plain_fit.log_evidence, abs=0.06)

    pinned, boxed = fit(priors={"Omega_m0": (0.3, 1e-9)}), fit(bounds={"Omega_m0": (0.3, 0.3 + 1e-9)})
    assert pinned.valid and pinned["Omega_m0"].std == pytest.approx(1e-9, rel=0.06, abs=0)
    assert boxed.valid and boxed["Omega_m0"].std == pytest.approx(1e-9 / 12**0.5, rel=0.06, abs=0)
    assert pinned.log_evidence == pytest.approx(boxed.log_evidence, abs=0.06)

    with pytest.raises(fc.InputError, match="too narrow"):
        fit(priors={"Omega_m0": (0.3, 1e-18)})
    for ends in (0, 1e300), (0.3, 0.3 + 1e-15):
        with pytest.raises(fc.InputError, match="beyond the precision"):
            fit(bounds={"Omega_m0": ends})


def test_the_note_on_a_cut_does_not_depend_on_the_seed():
    """So few samples lie beside Ωm = 0 here that their number would decide it differently each time."""
    nodes = fc.datasets.union3()
    fits = [fc.fit_cosmology(nodes, model="wcdm", effective_size=2000, seed=seed) for seed in range(12)]
    assert {tuple(fit.notes) for fit in fits} == {("the prior's edge at Omega_m0 = 0 cuts its posterior",)}
    at_edge = fc.profile_cosmology(nodes, model="wcdm", grid=[0.0]).delta_chi2[0]
    assert [fit.edge_delta_chi2["Omega_m0"][0] for fit in fits] == pytest.approx([at_edge] * 12, abs=1e-3)


def test_a_contour_follows_a_constraint():
    contours = fc.profile_cosmology(fc.datasets.desi_dr2(), model="w0wacdm", scan=("w0", "wa"))
    (edge,) = contours.contour(0.99)
    w0, wa = edge[(edge[:, 1] > 0.8) & (edge[:, 0] > -1.1) & (edge[:, 0] < -0.9)].T
    assert contours.valid and len(w0) > 20 and np.all((w0 + wa > -0.04) & (w0 + wa < 1e-9))
