"""One small result of every kind. Run as a script, it writes the samples of the current format to tests/formats."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

import fastcosmo as fc
from fastcosmo import records
from fastcosmo.inference.posterior import Samples
from fastcosmo.studies.repeat import parquet

FOLDER = Path(__file__).parent / "formats"


def bowl(params, data):
    return (params[0] - data[0]) ** 2 + (params[1] - params[0]) ** 2


def fading(z, w0):
    return w0 / (1 + z) ** 0.1


def make():
    masers, few = fc.datasets.megamasers(), {"effective_size": 20, "seed": 1}
    supernovae, quasars = fc.simulate.supernovae(20, seed=1), fc.simulate.quasars(40, seed=1)
    expansion = fc.reconstruct(supernovae, draws=100, seed=1)
    calibration = fc.calibrate(quasars, expansion, evolve=["beta"], **few)
    diagram = calibration.hubble_diagram(quasars)
    bao, extra = fc.datasets.desi_dr2(), {"survey": np.array(["=A1", "50%_{"] * 20)}
    columns = {"y": quasars.y, "y_err": quasars.y_err, "x": quasars.x, "x_err": quasars.x_err}
    candles = fc.Candles(quasars.z, **columns, x_power=2, extra=extra, simulated=True)
    selection = {"flux_limit": quasars.y - 0.5, "limit_width": 0, "groups": "survey"}
    limited = fc.calibrate(candles, fc.simulate.log_distance(candles.z)[None], **selection, **few)
    axes = np.linspace(-3, 3, 9), np.linspace(-4, 4, 9)
    moduli = 5 * (fc.simulate.log_distance(supernovae.z) - np.log10(70)) + 25
    hosts = np.where(supernovae.z <= np.sort(supernovae.z)[1], moduli, np.nan)
    ladder = replace(supernovae, host_modulus=hosts, notes=("the errors are taken to be independent",))
    censored = replace(candles, upper_limit=np.arange(40) % 8 == 0, notes=("x is taken to be in the rest frame",))
    on_limits = fc.calibrate(censored, expansion, **few)
    model, brief = fc.Model("fading", w=fading), {"effective_size": 10, "seed": 1}
    return {
        "cosmology": fc.Cosmology(H0=70, Omega_m0=np.array([0.2, 0.3])),
        "masers": masers,
        "simulated_supernovae": supernovae,
        "simulated_quasars": quasars,
        "simulated_reconstruction": expansion,
        "simulated_calibration": calibration,
        "simulated_diagram": diagram,
        "simulated_cosmology_fit": fc.fit_cosmology(diagram, **few),
        "simulated_residual_tests": fc.residual_tests(calibration),
        "simulated_residual_correlation": fc.residual_correlation(calibration),
        "simulated_bins": fc.redshift_bins(quasars, expansion, edges=[0, 8]),
        "simulated_regression": thinned(fc.luminosity_relation(quasars, **few)),
        "simulated_repeats": fc.repeat_calibration(quasars, expansion, repeats=5, seed=1),
        "bao": bao,
        "chronometers": fc.datasets.chronometers(),
        "bursts": fc.datasets.a118()[:20],
        "simulated_hii_galaxies": fc.simulate.hii_galaxies(15, seed=1),
        "simulated_candles": candles,
        "simulated_limited_calibration": thinned(limited),
        "simulated_audit": fc.audit(quasars, expansion, mocks=100, seed=1),
        "probe_fit": thinned(fc.fit_cosmology(bao, masers, model="wcdm", **few)),
        "cmb": fc.datasets.cmb(),
        "cmb_fit": thinned(fc.fit_cosmology(bao, fc.datasets.cmb(), **brief)),
        "own_model_fit": thinned(fc.fit_cosmology(bao, model=model, **brief)),
        "simulated_ladder": ladder,
        "simulated_ladder_fit": thinned(fc.fit_cosmology(ladder, **brief)),
        "simulated_upper_limits": censored,
        "simulated_upper_limits_diagram": on_limits.hubble_diagram(censored),
        "h0_tension": fc.tension_h0(fc.profile_h0(fc.datasets.megamasers("cf3"))),
        "comparison": fc.compare_models(bao, model="wcdm", mocks=100, seed=1),
        "grid": fc.fit_grid({"DESI": bao, "twice": [bao, bao]}, ["wcdm", "pede"], mocks=20, **brief),
        "tension": fc.tension(bao, masers, mocks=20, **brief),
        "influence": fc.influence(bao[:3], masers[:1], **brief),
        "simulated_fit_repeats": fc.repeat_fit(bao, repeats=3, seed=1),
        "maser_posterior": thinned(fc.sample_h0(masers[:2], **few)),
        "profile": fc.profile_h0(masers, grid=np.linspace(60, 90, 7)),
        "leave_one_out": fc.leave_one_out_h0(masers[:2]),
        "belt": fc.feldman_cousins_h0(masers, grid=np.linspace(62, 86, 7), mocks=400, seed=1),
        "contours": fc.profile(bowl, np.zeros(1), start={"=A1": 1.0, "$x_{": 1.0}, scan=("=A1", "$x_{"), grid=axes),
    }


def thinned(posterior):
    log_likelihood = None if posterior.log_likelihood is None else posterior.log_likelihood[:50]
    few = Samples.of(posterior.samples[:50], posterior.effective_size, posterior.converged, log_likelihood)
    return replace(posterior, **vars(few))


if __name__ == "__main__":
    folder = FOLDER / f"results-{records.FORMAT_VERSION}"
    folder.mkdir()
    results = make()
    for name, result in results.items():
        result.save(folder / f"{name}.fcz")
    summaries = {name: result.summary() for name, result in results.items() if hasattr(result, "summary")}
    (folder / "summaries.json").write_text(json.dumps(summaries, indent=1) + "\n")
    rows, inputs = FOLDER / f"repeats-{parquet.FORMAT_VERSION}", ("simulated_upper_limits", "simulated_reconstruction")
    fc.repeat_calibration(*(results[name] for name in inputs), repeats=6, out=rows, omega_m=True, seed=5)
    for lock in rows.glob(".*"):
        lock.unlink()
