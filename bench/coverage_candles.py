"""How often the intervals from candles and supernovae hold the truth, in mocks that break the plain assumptions.

Each row's function takes a number of mocks, and returns {quantity: (share covered at 68.27%, share covered at 95%)}.
FALSE_ALARM has one share instead: that of the mocks in which ln B against ΛCDM passes 3.
"""

import zlib
from dataclasses import replace
from functools import partial

import numpy as np
from mock_candles import DRIFT, SOFT_LIMIT, UV_SCATTER, Truth, log_distance

import fastcosmo as fc
from fastcosmo.fits.given import gather
from fastcosmo.fits.posterior import fit_likelihoods
from fastcosmo.fits.solution import FitSampling
from fastcosmo.models.theory import Theory

LEVELS = (0.6827, 0.95)
FALSE_ALARM = "ln B > 3"
ALONE = "Ωm alone"
BAND = (0.1, 0.5, 1.0, 2.2)
LCDM = {"Omega_m0": 0.3, "Omega_k0": 0.0, "w0": -1.0}
MODELS = {"lcdm": {}, "wcdm": {"model": "wcdm"}, "w0wacdm": {"model": "w0wacdm"}, "curved": {"curved": True}}
WITH_CURVATURE = {"lcdm": ["Omega_m0"], "curved": ["Omega_k0"]}
EVERY_MODEL = {"lcdm": ["Omega_m0"], "wcdm": ["w0"], "curved": ["Omega_k0"]}


def cosmologies(diagram, seed, model="lcdm", curved=False):
    """{name: samples}. Those of a relation with a fitted limit would take most of a mock, and are skipped."""
    if diagram.form.flux_limit != "fit":
        fit = fc.fit_cosmology(diagram, model=model, curved=curved, effective_size=500, seed=seed)
    else:
        theory, sampling = Theory.checked(model, curved), FitSampling(effective_size=500, relations=False)
        fit = fit_likelihoods(gather("coverage", [diagram], theory, None, True, {}), theory, sampling, seed)
    assert fit.converged
    return dict(zip(fit.names, fit.samples.T, strict=True))


def covered(truth, mocks, *, form=None, fits=None, gamma=True, band=False, alarm=False, alone=False, rows=None):
    """`form` holds options of `calibrate`, and `fits` the parameters to judge in each model.

    `alone` also judges Ωm from the candles with no supernovae.
    """
    truth, values = replace(truth, rows=rows), LCDM | truth.cosmology
    ranks, alarms = {}, []
    for mock in range(mocks):
        rng = np.random.default_rng([mock, zlib.crc32(repr(truth).encode())])
        candles, expansion = truth.candles(rng), fc.reconstruct(truth.supernovae(rng), draws=400, seed=mock)
        calibration = fc.calibrate(candles, expansion, effective_size=1000, seed=mock, **form or {})
        diagram, found = calibration.hubble_diagram(candles), {}
        assert calibration.converged
        if gamma:
            found["gamma"] = np.mean(calibration.column("gamma") < truth.gamma)
        for model, names in (fits or {"lcdm": ["Omega_m0"]}).items():
            samples = cosmologies(diagram, seed=mock, **MODELS[model])
            found |= {name: np.mean(samples[name] < values[name]) for name in names}
        if alone:
            fit = fc.fit_cosmology(candles, effective_size=500, seed=mock, **form or {})
            found[ALONE] = np.mean(fit.column("Omega_m0") < values["Omega_m0"])
        if band:
            below = np.mean(expansion.log_distance(BAND) < log_distance(np.array(BAND), **truth.cosmology), axis=0)
            found |= {f"band at z = {z:g}": share for z, share in zip(BAND, below, strict=True)}
        if alarm:
            alarms.append(fc.reconstruct(diagram, draws=100, seed=mock).log_bayes_factor > 3)
        for name, rank in found.items():
            ranks.setdefault(name, []).append(rank)
    shares = {
        name: tuple(float(np.mean(abs(np.array(found) - 0.5) < level / 2)) for level in LEVELS)
        for name, found in ranks.items()
    }
    return shares | ({FALSE_ALARM: (float(np.mean(alarms)),)} if alarm else {})


def unmodelled(truth, **options):
    """The defaults, on a truth that they do not model. γ is then not the true slope, and is not judged."""
    return partial(covered, truth, gamma=False, alarm=True, **options)


def trending(truth):
    """The defaults, on a trend that is no line in log(1+z)."""
    return unmodelled(truth, fits=WITH_CURVATURE, alone=True)


def drift_under(beta_z, **term):
    """A drift, fitted with a term for something else."""
    return unmodelled(Truth(beta_z=beta_z), form=term, fits=WITH_CURVATURE)


def dark_energy(model, **cosmology):
    return partial(covered, Truth(cosmology=cosmology), fits={model: ["Omega_m0", "w0"]}, band=True)


HARD_LIMIT = Truth(limit=-31.8)
ROWS = {
    "Quasars, ideal": partial(covered, Truth(), fits=EVERY_MODEL, band=True, alarm=True),
    "Quasars, soft flux limit": unmodelled(SOFT_LIMIT, fits=EVERY_MODEL),
    "Quasars, hard flux limit": unmodelled(HARD_LIMIT),
    "Quasars, brighter and sharper limit": unmodelled(Truth(limit=-31.6, width=0.15)),
    "Quasars, UV scatter of 0.19": unmodelled(UV_SCATTER, fits=EVERY_MODEL),
    "Quasars, UV scatter of 0.28": unmodelled(replace(UV_SCATTER, delta=0.15, delta_x=0.28)),
    "Quasars, a drift": unmodelled(DRIFT),
    "Quasars, a drift in cosmic time": trending(Truth(trend="cosmic time")),
    "Quasars, a hump": trending(Truth(trend="hump")),
    "Quasars, a step at z = 0.7": trending(Truth(trend="step")),
    "Quasars, a deeper limit above z = 3": trending(Truth(limit=-31.8, far_limit=-32.6, width=0.15)),
    "Quasars, a drift of γ": trending(Truth(gamma=0.73, beta=-8.2, gamma_z=-0.2)),
    "Quasars, a rising drift, with a fitted limit": drift_under(0.5, flux_limit="fit"),
    "Quasars, a falling drift, with a fitted limit": drift_under(-0.5, flux_limit="fit"),
    "Quasars, a rising drift, with fitted UV scatter": drift_under(0.5, covariate_scatter=True),
    "Quasars, a falling drift, with fitted UV scatter": drift_under(-0.5, covariate_scatter=True),
    "Quasars, 25% upper limits": partial(covered, Truth(sensitivity=-31.8), fits=WITH_CURVATURE, alarm=True),
    "Quasars, UV errors of 0.19": partial(covered, replace(UV_SCATTER, delta_x=0, x_err=0.19), alarm=True),
    "Quasars, w0 = −0.7": dark_energy("wcdm", w0=-0.7),
    "Quasars, w0 = −1.3": dark_energy("wcdm", w0=-1.3),
    "Quasars, w0 = −0.7, wa = −1": dark_energy("w0wacdm", w0=-0.7, wa=-1.0),
    "Quasars, Ωk = −0.3": partial(
        covered, Truth(cosmology={"Omega_k0": -0.3}), fits={"curved": ["Omega_m0", "Omega_k0"]}
    ),
    "Quasars, a drift, with its term": partial(covered, DRIFT, form={"evolve": ["beta"]}),
    "Quasars, soft limit, fitted": partial(covered, SOFT_LIMIT, form={"flux_limit": "fit"}),
    "Quasars, hard limit, known": partial(covered, HARD_LIMIT, form={"flux_limit": -31.8, "limit_width": 0}),
    "Quasars, UV scatter, with its term": partial(covered, UV_SCATTER, form={"covariate_scatter": True}),
    "Bursts": partial(covered, Truth("bursts", gamma=1.16, beta=3.72, delta=0.41)),
    "HII galaxies": partial(covered, Truth("hii", gamma=4.16, beta=-11.74, delta=0.265)),
}
