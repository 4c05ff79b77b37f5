import math

import numpy as np
import pytest
from scipy import stats

import fastcosmo as fc
from fastcosmo.candles.likelihood import marginal
from fastcosmo.expansion.flat import flat_shapes

cobaya = pytest.importorskip("cobaya")
from cobaya.bib import get_bib_info  # noqa: E402
from cobaya.log import LoggedError  # noqa: E402
from cobaya.theory import Theory  # noqa: E402

QUASAR, CANDLE = (f"fastcosmo.interop.cobaya.{name}Relation" for name in ("Quasar", "Candle"))
COLUMNS = ("z", "log_fuv", "log_fuv_err", "log_fx", "log_fx_err")


class Flat(Theory):
    """Flat ΛCDM, far quicker than CAMB."""

    params = {"omegam": None}  # noqa: RUF012

    def calculate(self, state, want_derived=True, **values):
        state["cosmology"] = fc.Cosmology(H0=70, Omega_m0=values["omegam"])

    def get_angular_diameter_distance(self, z):
        return self.current_state["cosmology"].angular_diameter_distance(z)

    def get_Hubble(self, z):
        return 70.0


def run_of(name, params=(), **options):
    return {"likelihood": {name: options}, "theory": {"flat": Flat}, "params": {"omegam": 0.3, **dict(params)}}


def written(quasars, folder):
    table = np.column_stack([getattr(quasars, name) for name in COLUMNS])
    np.savetxt(folder / "simulated.txt", table, header=" ".join(COLUMNS))
    return str(folder / "simulated.txt")


def formula(candles, distances, gamma, beta, delta, beta_z=0.0, limit=None, width=None):
    """ln L with propagated errors, and no 2π."""
    x = candles.covariates[0]
    mean = (
        beta + gamma * (x.values + x.power * distances) + beta_z * np.log10(1 + candles.z) - candles.y_power * distances
    )
    sd = np.sqrt(candles.y_err**2 + (gamma * x.errors) ** 2 + delta**2)
    terms = stats.norm.logpdf(candles.y, mean, sd) + 0.5 * math.log(math.tau)
    if limit is not None:
        terms += stats.norm.logcdf(candles.y, limit, width) - stats.norm.logcdf(mean, limit, np.hypot(sd, width))
    return terms.sum()


def distances(candles, **model):
    return fc.simulate.log_distance(candles.z, fc.Cosmology(**{"H0": 70, "Omega_m0": 0.3} | model))


def test_with_camb_it_is_the_papers_formula_under_the_papers_choices(tmp_path):
    pytest.importorskip("camb")
    quasars = fc.simulate.quasars(600, seed=1)
    options = {"catalog": written(quasars, tmp_path), "errors": "propagated", "trend": False, "z_min": 0.5, "z_max": 3}
    params = {"H0": 70, "ombh2": 0.0225, "mnu": 0, "omch2": {"prior": {"min": 0.05, "max": 0.4}}}
    model = cobaya.get_model({"likelihood": {QUASAR: options}, "theory": {"camb": None}, "params": params})
    kept = quasars[(quasars.z > 0.5) & (quasars.z <= 3)]
    for omch2, omega_m in (0.1245, 0.3), (0.2225, 0.5):
        found, derived = model.loglike({"qso_gamma": 0.65, "qso_intercept": -19.88, "qso_delta": 0.23, "omch2": omch2})
        expected = formula(kept, distances(kept, Omega_m0=omega_m, Omega_r0=8.5e-5), 0.65, -9.48, 0.23)
        assert found == pytest.approx(expected, abs=0.01) and derived == pytest.approx([-9.48])


def test_a_fitted_flux_limit_is_the_formula_and_keeps_the_trend(tmp_path):
    quasars = fc.simulate.quasars(500, flux_limit=-31.7, limit_width=0.2, seed=2)
    options = {"catalog": written(quasars, tmp_path), "errors": "propagated", "flux_limit": "fit"}
    sampled = cobaya.get_model(run_of(QUASAR, **options)).parameterization.sampled_params()
    assert "qso_beta_z" in sampled

    options["trend"] = False
    point = {"gamma": 0.62, "intercept": -19.9, "delta": 0.24, "limit": -31.8, "limit_width": 0.25}
    point = {f"qso_{name}": value for name, value in point.items()}
    model = cobaya.get_model(run_of(QUASAR, **options))
    assert set(model.parameterization.sampled_params()) == set(point)
    expected = formula(quasars, distances(quasars), 0.62, -19.9 + 16 * 0.62, 0.24, 0, -31.8, 0.25)
    assert model.loglike(point)[0] == pytest.approx(expected, abs=1e-3)

    freed = cobaya.get_model(run_of(QUASAR, {"qso_beta_z": {"prior": {"min": -2, "max": 2}}}, **options))
    expected = formula(quasars, distances(quasars), 0.62, -19.9 + 16 * 0.62, 0.24, 0.3, -31.8, 0.25)
    assert freed.loglike(point | {"qso_beta_z": 0.3})[0] == pytest.approx(expected, abs=1e-3)


def test_bursts_have_their_own_names_and_priors_and_chains_start_apart():
    bursts = fc.datasets.a118()
    model = cobaya.get_model(run_of(CANDLE, catalog="a118", errors="propagated", evolve=["beta"], trend=False))
    names = list(model.parameterization.sampled_params())
    assert names == ["grb_gamma", "grb_intercept", "grb_delta", "grb_beta_z"]
    rng = np.random.default_rng(1)
    starts = np.array([model.prior.reference(random_state=rng) for _ in range(40)])
    fit = fc.calibrate(bursts, distances(bursts)[None], errors="propagated", evolve=["beta"], seed=1)
    assert starts[:, 0].std() == pytest.approx(fit["gamma"].std, rel=0.35)
    low, high = model.prior.bounds().T
    assert np.all(low[[0, 1, 3]] < starts.mean(axis=0)[[0, 1, 3]] - 10 * starts.std(axis=0)[[0, 1, 3]])
    assert np.all(high > starts.mean(axis=0) + 10 * starts.std(axis=0))
    gamma, _, delta, beta_z = starts[0]
    found, (beta,) = model.loglike(dict(zip(names, starts[0], strict=True)))
    assert found == pytest.approx(formula(bursts, distances(bursts), gamma, beta, delta, beta_z), abs=1e-3)


def test_a_default_chain_recovers_a_slope_that_errors_flatten_and_a_trend(tmp_path):
    rng, count = np.random.default_rng(3), 1500
    z = rng.uniform(0.2, 3, count)
    distance = fc.simulate.log_distance(z, fc.Cosmology(H0=70, Omega_m0=0.3))
    luminosity = rng.normal(-16.5 + 0.4 * np.log(z), 0.4)
    response = -8.4 + 0.72 * luminosity + 0.5 * np.log10(1 + z) + rng.normal(0, 0.2, count)
    errors = np.full(count, 0.2), np.full(count, 0.05)
    fluxes = rng.normal(luminosity, errors[0]) - 2 * distance, rng.normal(response, errors[1]) - 2 * distance
    quasars = fc.Quasars(z, fluxes[0], errors[0], fluxes[1], errors[1], simulated=True)
    info = run_of(QUASAR, catalog=written(quasars, tmp_path))
    info["sampler"] = {"mcmc": {"max_samples": 1500, "seed": 1, "measure_speeds": False}}
    chain = cobaya.run(info)[1].samples(skip_samples=0.3, to_getdist=True)
    ours = fc.calibrate(quasars, distance[None], evolve=["beta"], seed=1)
    for name, truth in {"gamma": 0.72, "beta": -8.4, "delta": 0.2, "beta_z": 0.5}.items():
        assert chain.mean(f"qso_{name}") == pytest.approx(truth, abs=3 * ours[name].std)
        assert chain.mean(f"qso_{name}") == pytest.approx(ours[name].mean, abs=0.4 * ours[name].std)
        assert chain.std(f"qso_{name}") == pytest.approx(ours[name].std, rel=0.3)


def test_it_marginalises_the_trends_shape_and_models_upper_limits_as_a_fit_does(monkeypatch):
    whole = fc.simulate.quasars(600, seed=4)
    y = whole.y + 0.25 * np.exp(-0.5 * ((np.log1p(whole.z) - 0.9) / 0.25) ** 2)
    depth = np.quantile(y, 0.25)
    quasars = whole.remeasured(np.maximum(y, depth), [whole.x], y < depth)
    monkeypatch.setattr(fc.Candles, "read", lambda *_: quasars)
    model = cobaya.get_model(run_of(QUASAR, {"omegam": {"prior": {"min": 0, "max": 1}}}, catalog="simulated.txt"))
    likelihood, found, expected = marginal(quasars), [], []
    for omega_m in 0.1, 0.3, 0.9:
        best, chi2 = likelihood.best(flat_shapes(likelihood.grid, np.array([omega_m]))[0])
        best["intercept"] = best.pop("beta") - 16 * best["gamma"]
        found.append(
            -2 * model.loglike({f"qso_{name}": value for name, value in best.items()} | {"omegam": omega_m})[0]
        )
        expected.append(chi2 + likelihood.level - 2 * likelihood.departure.log_volume)
    assert found == pytest.approx(expected, abs=0.1)


def test_two_candles_and_groups_in_one_run(data_folder):
    info = run_of(QUASAR, groups="group", covariates=["photon_index"])
    info["likelihood"]["galaxies"] = {"class": CANDLE, "catalog": "hii", "covariate_scatter": True}
    model = cobaya.get_model(info)
    assert {"qso_offset_4", "qso_gamma_photon_index", "hii_delta_x"} < set(model.parameterization.sampled_params())
    assert np.isfinite(model.logpost(model.prior.reference(random_state=np.random.default_rng(1))))


def test_an_instance_integrates_its_relation_out_unless_the_run_has_its_parameters():
    from fastcosmo.interop.cobaya import CandleRelation

    free, grid = {"omegam": {"prior": {"min": 0, "max": 1}}}, np.linspace(0.1, 0.9, 9)
    info = {"likelihood": {"grb": CandleRelation({"catalog": "a118"})}, "theory": {"flat": Flat}, "params": free}
    model = cobaya.get_model(info)
    found = [model.loglike([omega_m], return_derived=False) for omega_m in grid]
    fit = fc.fit_cosmology(fc.datasets.a118(), effective_size=2000, seed=1)
    order = np.argsort(fit.column("Omega_m0"))
    assert found == pytest.approx(np.interp(grid, fit.column("Omega_m0")[order], fit.log_likelihood[order]), abs=0.005)

    instance = CandleRelation({"catalog": "a118"})
    model = cobaya.get_model(info | {"likelihood": {"grb": instance}, "params": instance.params | free})
    by_name = cobaya.get_model(run_of(CANDLE, free, catalog="a118"))
    point = dict(zip(model.parameterization.sampled_params(), model.prior.reference(random_state=1), strict=True))
    assert model.logposterior(point).logpost == pytest.approx(by_name.logposterior(point).logpost)


def test_cobaya_finds_what_to_cite():
    descriptions, sources = get_bib_info({"likelihood": {CANDLE: {"catalog": "a118"}}})
    assert "bursts of A118" in descriptions["likelihood"][CANDLE]
    assert "@misc{fastcosmo" in sources["likelihood"][CANDLE] and "Khadka" in sources["likelihood"][CANDLE]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (QUASAR, {"catalog": "a118"}, "holds bursts, not quasars"),
        (CANDLE, {"catalog": "desi"}, "holds bao, not candles"),
        (CANDLE, {"catalog": "a118", "z_min": 9}, "z_min = 9"),
        (CANDLE, {"catalog": "a118", "y_power": 1}, "takes no y_power"),
        (CANDLE, {"catalog": "a118", "errors": "none"}, "errors"),
    ],
)
def test_a_mistake_is_named(name, options, message):
    with pytest.raises(LoggedError, match=message):
        cobaya.get_model(run_of(name, **options))
