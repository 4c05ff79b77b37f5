"""Li et al. (2021) on the real quasars: its choices, and its numbers beside ours."""

from typing import Any

from ..candles.calibration import calibrate
from ..candles.diagnostics.correlation import residual_correlation
from ..candles.diagnostics.luminosity import luminosity_relation
from ..candles.diagnostics.redshift_bins import redshift_bins
from ..candles.diagnostics.residuals import residual_tests
from ..candles.joint import fit_jointly
from ..datasets import lusso2020, pantheon, pantheon_plus
from ..expansion.reconstruction import reconstruct
from ..fits.posterior import fit_cosmology
from ..fits.result import CosmologyFit
from ..inference.posterior import Estimate, Posterior
from ..studies.trend import Trend
from .published_row import Row
from .quasar_errors import with_calibration_held, with_independent_noise

# The paper's mean function is flat ΛCDM, and its errors in F_UV only add to the variance. It allows for no trend.
_FIXED_MEAN: dict[str, Any] = {"Omega_m0_spread": 0, "w0_spread": 0, "wa_spread": 0}
_MEAN: dict[str, Any] = _FIXED_MEAN | {"Omega_m0_spread": 0.1}
_ERRORS = "propagated"
_PUBLISHED_OMEGA_M = {"all": "0.382 +0.045 −0.042", "inside": "0.306 +0.046 −0.042"}
_CORNER_SAMPLES = 100_000  # For smooth 99% contours.
_FIGURE_DRAWS = 10_000  # Figure 7 is a histogram over 640 cells.


def analyses(seed: int, progress: bool) -> dict[str, Any]:
    """Run the paper's analyses with its own choices and with our defaults, and those that go beyond it."""
    supernovae = pantheon(progress)
    plus = pantheon_plus(progress)
    quasars = lusso2020(progress)
    options: dict[str, Any] = {"seed": seed, "progress": progress}
    expansion = reconstruct(supernovae, **_MEAN, **options)
    calibration = calibrate(quasars, expansion, errors=_ERRORS, effective_size=_CORNER_SAMPLES, **options)
    diagram = calibration.hubble_diagram(quasars, trend=False)
    drifting = calibration.with_drift()
    with_line = drifting.hubble_diagram(quasars, trend=False)  # β_z alone, with no departure from it.
    trend = Trend(drifting, fit_cosmology(with_line, seed=seed)["Omega_m0"])
    fixed = calibrate(quasars, reconstruct(supernovae, **_FIXED_MEAN, **options), errors=_ERRORS, **options)
    default = calibrate(quasars, reconstruct(supernovae, **options), **options)
    diagrams = {
        "cosmology_default": default.hubble_diagram(quasars),
        "cosmology": diagram,
        "cosmology_calibration_held": with_calibration_held(diagram),
        "cosmology_independent_noise": with_independent_noise(fixed.hubble_diagram(quasars, trend=False), fixed),
    }
    inside = quasars.z <= expansion.z_max
    fits = {
        name: {"all": fit_cosmology(each, **options), "inside": fit_cosmology(each[inside], **options)}
        for name, each in diagrams.items()
    }
    return fits | {
        "quasars": quasars,
        "supernovae": supernovae,
        "calibration": calibration,
        "calibration_default": default,
        "expansion_default": reconstruct(diagrams["cosmology_default"], **options),
        "hubble_diagram": diagram,
        "residuals": residual_tests(calibration),
        "cosmology_pantheon": fit_cosmology(supernovae, **options),
        "cosmology_pantheon_plus": fit_cosmology(plus, **options),
        "calibration_all": calibrate(quasars, expansion, errors=_ERRORS, extrapolate=True, **options),
        "calibration_pantheon_plus": calibrate(
            quasars, reconstruct(plus, **_MEAN, **options), errors=_ERRORS, **options
        ),
        "expansion_from_quasars": reconstruct(diagram, draws=_FIGURE_DRAWS, **_MEAN, **options),
        "drift": trend,
        "expansion_with_drift": reconstruct(with_line, **_MEAN, **options),
        "redshift_bins": redshift_bins(quasars, expansion, errors=_ERRORS),
        "linmix": luminosity_relation(quasars, **options),
        "residual_correlation": residual_correlation(calibration, quasars, progress=progress),
        "joint": fit_jointly(quasars, supernovae, trend=False, errors=_ERRORS, **_MEAN, **options),
    }


def comparison(results: dict[str, Any]) -> list[Row]:
    """A row for each published number, for what the data say beyond the paper, and for what our defaults give."""
    parts = _supernova_rows, _calibration_rows, _omega_m_rows, _further_rows, _default_rows
    return [row for part in parts for row in part(results)]


def _supernova_rows(results: dict[str, Any]) -> list[Row]:
    reason = "Ours is the best fit with Δχ² = 1, about a tenth of the error from the value in the catalogue's paper."
    return [
        Row("Ωm from Pantheon", "0.298 ± 0.022", _best(results["cosmology_pantheon"]), reason),
        Row("Ωm from Pantheon+", "0.334 ± 0.018", _best(results["cosmology_pantheon_plus"]), reason),
    ]


def _calibration_rows(results: dict[str, Any]) -> list[Row]:
    fit, every, newer = (results[name] for name in ("calibration", "calibration_all", "calibration_pantheon_plus"))
    tests = results["residuals"].summary()
    slope_noise = fit.anchor(trend=False).noise_covariance[0, 0] ** 0.5
    return [
        Row("Quasars in all", "2421", str(len(results["quasars"]))),
        Row("Quasars within the supernovae's range", "2066", str(fit.n_candles), "The paper's z = 2.3 is z = 2.26."),
        Row(
            "γ",
            "0.649 ± 0.007",
            _mean(fit["gamma"]),
            "The values agree. The paper does not say how it combines its draws. We pool them; the scatter of the "
            f"quasars alone gives an error of {slope_noise:.4f}, so 0.007 is too small.",
        ),
        Row("β", "none", _mean(fit["beta"]), "For D_L·H0 in km/s. It correlates with γ at 0.999."),
        Row("δ", "0.235 ± 0.04", _mean(fit["delta"]), "The published error is evidently a misprint of 0.004."),
        Row("γ, β, δ on all the quasars", "none", _triple(every), "With the Gaussian process extrapolated."),
        Row("γ, β, δ on Pantheon+", "none", _triple(newer), f"{newer.n_candles} quasars are within its range."),
        Row(
            "Normalised residuals",
            "Gaussian",
            "sd {sd:.2f}, excess kurtosis {excess_kurtosis:.2f}, {outliers} beyond 3σ".format(**tests),
            "The core is Gaussian (KS p = {ks_p:.2f}) but the tails are heavy: {outliers_expected:.1f} are expected "
            "beyond 3σ.".format(**tests),
        ),
    ]


def _omega_m_rows(results: dict[str, Any]) -> list[Row]:
    treatments = {
        "cosmology": (
            "with the calibration's error",
            "The calibration's error is common to all points and correlated with their scatter, so we fit the quasars "
            "and the supernovae in one likelihood. Most of the precision is the supernovae's.",
        ),
        "cosmology_calibration_held": (
            "calibration held at its mean",
            "For comparison only: it ignores the calibration's error.",
        ),
        "cosmology_independent_noise": (
            "σ_γ and σ_β as independent noise",
            "For comparison only. With a fixed GP mean it comes close to the paper, so it is probably what was done. "
            "It drops the correlations and depends on the units of distance.",
        ),
    }
    samples = _samples(results)
    return [
        Row(f"Ωm, {samples[part]}, {title}", _PUBLISHED_OMEGA_M[part], _median(fit["Omega_m0"]), reason)
        for name, (title, reason) in treatments.items()
        for part, fit in results[name].items()
    ]


def _further_rows(results: dict[str, Any]) -> list[Row]:
    history = results["expansion_from_quasars"]
    trend = results["drift"]
    joint = results["joint"]
    factors = [history.bayes_factor(name) for name in ("flat", "log-flat")]
    slope, scatter = (results["redshift_bins"].average(name) for name in ("gamma", "delta"))
    drifting = trend.drifting
    calmer = results["expansion_with_drift"]
    return [
        Row(
            "Departure from ΛCDM, σ_f > 0",
            "a mild preference",
            "; ".join(f"ln B = {each.ln_b:.1f} ({each.hyperprior} priors)" for each in factors),
            "The paper gives no Bayes factor and no ranges. Ours are σ_f up to 1 (from 0.001 if log-flat) and ℓ from "
            "0.05 to 2, with the full covariance and the mean's Ωm floating. σ_f presses on its upper limit.",
        ),
        Row(
            "Trend of β with log10(1+z)",
            "assumed 0",
            f"{_mean(drifting['beta_z'])}, Δχ² = {drifting.delta_chi2:.1f}",
            f"The residuals trend at {trend.sigmas:.1f}σ within the supernovae's range. That is not proof of a "
            f"drift: see `fastcosmo audit`. With it, γ, β, δ = {_triple(drifting)}.",
        ),
        Row(
            "Ωm and ln B with that trend",
            "none",
            f"{_median(trend.omega_m)}; ln B = {calmer.log_bayes_factor:.1f}",
            "With the paper's other choices.",
        ),
        Row(
            "γ and δ in redshift bins",
            "0.586 ± 0.061, 0.21 ± 0.06",
            f"{slope['mean']:.3f} ± {slope['std']:.3f}, {scatter['mean']:.3f} ± {scatter['std']:.3f}",
            "The paper quotes these from Lusso et al. (2020), whose bins differ. Our errors are those of the means.",
        ),
        Row(
            "LINMIX slope, intercept, scatter",
            "none",
            ", ".join(_mean(results["linmix"][name]) for name in ("slope", "intercept", "scatter")),
            "log L_X − 26 on log L_UV − 30, for all the quasars, with H0 = 70 and Ωm = 0.3.",
        ),
        Row(
            "Residuals correlated in redshift",
            "none",
            f"ln B = {results['residual_correlation'].log_bayes_factor:.1f}",
            "Over all the quasars.",
        ),
        Row(
            "γ, β, δ from a joint fit",
            "none",
            f"{_triple(joint)}; ln B = {joint.expansion.log_bayes_factor:.1f}",
            "With no trend allowed, the quasars bend the distances instead.",
        ),
    ]


def _default_rows(results: dict[str, Any]) -> list[Row]:
    fits = results["cosmology_default"]
    marginalised = "A trend in redshift, of any shape, is marginalised, which leaves Ωm to the supernovae."
    return [
        Row(
            "γ, β, δ with our defaults",
            "0.649 ± 0.007, none, 0.235",
            _triple(results["calibration_default"]),
            "Errors in F_UV no longer flatten the slope, and the GP's mean floats in w0 and wa too.",
        ),
        *(
            Row(
                f"Ωm, {sample}, with our defaults",
                _PUBLISHED_OMEGA_M[part],
                _median(fits[part]["Omega_m0"]),
                marginalised,
            )
            for part, sample in _samples(results).items()
        ),
        Row(
            "Departure from ΛCDM with our defaults",
            "a mild preference",
            f"ln B = {results['expansion_default'].log_bayes_factor:.1f} (flat priors)",
            "A trend in redshift, of the size that the supernovae's range shows, takes up the whole departure.",
        ),
    ]


def _samples(results: dict[str, Any]) -> dict[str, str]:
    return {"all": "all the quasars", "inside": f"z ≤ {results['calibration'].expansion.z_max:g}"}


def _mean(estimate: Estimate) -> str:
    places = 4 if estimate.std < 0.02 else 3
    return f"{estimate.mean:.{places}f} ± {estimate.std:.{places}f}"


def _triple(calibration: Posterior) -> str:
    return ", ".join(_mean(calibration[name]) for name in ("gamma", "beta", "delta"))


def _median(estimate: Estimate) -> str:
    return f"{estimate.median:.3f} +{estimate.upper - estimate.median:.3f} −{estimate.median - estimate.lower:.3f}"


def _best(fit: CosmologyFit) -> str:
    assert fit.profile_interval is not None
    best = fit.best["Omega_m0"]
    lower, upper = fit.profile_interval
    return f"{best:.4f} +{upper - best:.4f} −{best - lower:.4f}, χ² = {fit.chi2_min:.2f}"
