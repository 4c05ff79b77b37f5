"""The quasar paper on the real catalogues: its seven figures, and its numbers beside ours."""

from typing import Any

import fastcosmo as fc

from ..candles.diagram import HubbleDiagram
from ..fits.posterior import CosmologyFit
from ..inference.posterior import Estimate, Posterior
from ..papers.quasar_errors import with_calibration_held, with_independent_noise
from ..probes.supernovae import Supernovae
from .quasar_report import QuasarRun
from .report import Report, Row

_PUBLISHED = {"all": "0.382 +0.045 −0.042", "inside": "0.306 +0.046 −0.042"}
_CORNER_SAMPLES = 100_000  # For smooth 99% contours.
_FIGURE_DRAWS = 10_000  # Figure 7 is a histogram over 640 cells.


def paper(seed: int, progress: bool) -> tuple[Report, list[Row]]:
    """The report, and a row for each published number and for what the data say beyond the paper."""
    pantheon, plus = fc.datasets.pantheon(progress=progress), fc.datasets.pantheon_plus(progress=progress)
    quasars = fc.datasets.lusso2020(progress=progress)
    options: dict[str, Any] = {"seed": seed, "progress": progress}
    run = QuasarRun.start(quasars, fc.reconstruct(pantheon, **options), seed, progress, effective_size=_CORNER_SAMPLES)
    rows = []
    for name, key, sample, published in (
        ("Pantheon", "pantheon", pantheon, "0.298 ± 0.022"),
        ("Pantheon+", "pantheon_plus", plus, "0.334 ± 0.018"),
    ):
        fit = run.add(f"cosmology_{key}", fc.fit_cosmology(sample, **options))
        reason = (
            "Ours is the best fit with Δχ² = 1, about a tenth of the error from the value in the catalogue's paper."
        )
        rows.append(Row(f"Ωm from {name}", published, _best(fit), reason))
    rows += _calibration_rows(run, plus) + _omega_m_rows(run, pantheon) + _further_rows(run, pantheon)
    numbers = run.report.numbers
    numbers["parameters"] = numbers["calibration"]["parameters"] | numbers["cosmology"]["parameters"]
    return run.report, rows


def _calibration_rows(run: QuasarRun, plus: Supernovae) -> list[Row]:
    fit, tests = run.calibration, run.report.numbers["residuals"]
    every = run.add("calibration_all", fc.calibrate(run.quasars, run.expansion, extrapolate=True, **run.options))
    newer = run.add(
        "calibration_pantheon_plus", fc.calibrate(run.quasars, fc.reconstruct(plus, **run.options), **run.options)
    )
    return [
        Row("Quasars in all", "2421", str(len(run.quasars))),
        Row("Quasars within the supernovae's range", "2066", str(fit.n_quasars), "The paper's z = 2.3 is z = 2.26."),
        Row(
            "γ",
            "0.649 ± 0.007",
            _mean(fit["gamma"]),
            "The values agree. The paper does not say how it combines its draws. We pool them; the scatter of the "
            f"quasars alone gives an error of {fit.noise_covariance[0, 0] ** 0.5:.4f}, so 0.007 is too small.",
        ),
        Row("β", "none", _mean(fit["beta"]), "For D_L·H0 in km/s. It correlates with γ at 0.999."),
        Row("δ", "0.235 ± 0.04", _mean(fit["delta"]), "The published error is evidently a misprint of 0.004."),
        Row("γ, β, δ on all the quasars", "none", _triple(every), "With the Gaussian process extrapolated."),
        Row("γ, β, δ on Pantheon+", "none", _triple(newer), f"{newer.n_quasars} quasars are within its range."),
        Row(
            "Normalised residuals",
            "Gaussian",
            "sd {sd:.2f}, excess kurtosis {excess_kurtosis:.2f}, {outliers} beyond 3σ".format(**tests),
            "The core is Gaussian (KS p = {ks_p:.2f}) but the tails are heavy: {outliers_expected:.1f} are expected "
            "beyond 3σ.".format(**tests),
        ),
    ]


def _omega_m_rows(run: QuasarRun, pantheon: Supernovae) -> list[Row]:
    def both(name: str, diagram: HubbleDiagram) -> list[CosmologyFit]:
        parts = {"all": diagram, "inside": diagram[diagram.z <= run.expansion.z_max]}
        fits = {key: fc.fit_cosmology(part, **run.options) for key, part in parts.items()}
        run.report.numbers[name] = {key: {"parameters": fit.summary()["parameters"]} for key, fit in fits.items()}
        return list(fits.values())

    fixed = fc.calibrate(run.quasars, fc.reconstruct(pantheon, Omega_m0_spread=0, **run.options), **run.options)
    treatments = (
        (
            "full covariance (our result)",
            run.fit_cosmology(),
            "The calibration's error is common to all points and correlated with their scatter. With that covariance "
            "most of the precision comes from the supernovae, so this is not independent of them.",
        ),
        (
            "calibration held at its mean",
            both("cosmology_calibration_held", with_calibration_held(run.diagram)),
            "For comparison only: it ignores the calibration's error.",
        ),
        (
            "σ_γ and σ_β as independent noise",
            both("cosmology_independent_noise", with_independent_noise(fixed.hubble_diagram(run.quasars), fixed)),
            "For comparison only. With a fixed GP mean it comes close to the paper, so it is probably what was done. "
            "It drops the correlations and depends on the units of distance.",
        ),
    )
    rows = []
    for name, fits, reason in treatments:
        for (key, published), fit in zip(_PUBLISHED.items(), fits, strict=True):
            assert fit is not None
            sample = "all the quasars" if key == "all" else f"z ≤ {run.expansion.z_max:g}"
            rows.append(Row(f"Ωm, {sample}, {name}", published, _median(fit["Omega_m0"]), reason))
    return rows


def _further_rows(run: QuasarRun, pantheon: Supernovae) -> list[Row]:
    run.reconstruct(_FIGURE_DRAWS, "flat")
    drifting = run.test_drift()
    assert drifting is not None
    factors = run.report.numbers["expansion_from_quasars"]["bayes_factors"]
    diagram = drifting.hubble_diagram(run.quasars)
    calmer = run.add("expansion_with_drift", fc.reconstruct(diagram, **run.options))
    bins, regression, trend, joint = run.bins(), run.linmix(), run.correlation(), run.joint(pantheon)
    slope, scatter = bins.average("gamma"), bins.average("delta")
    return [
        Row(
            "Departure from ΛCDM, σ_f > 0",
            "a mild preference",
            "; ".join(f"ln B = {each['ln_b']:.1f} ({name} priors)" for name, each in factors.items()),
            "The paper gives no Bayes factor and no ranges. Ours are σ_f up to 1 (from 0.001 if log-flat) and ℓ from "
            "0.05 to 2, with the full covariance and the mean's Ωm floating. σ_f presses on its upper limit.",
        ),
        Row(
            "Drift of β with log10(1+z)",
            "assumed 0",
            f"{_mean(drifting['beta_z'])}, Δχ² = {drifting.delta_chi2:.1f}",
            f"It is found within the supernovae's range. With it, γ, β, δ = {_triple(drifting)}.",
        ),
        Row(
            "Ωm and ln B with that drift",
            "none",
            f"{_median(fc.fit_cosmology(diagram, **run.options)['Omega_m0'])}; ln B = {calmer.log_bayes_factor:.1f}",
            "The drift, carried to high redshift, takes up the whole departure.",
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
            ", ".join(_mean(regression[name]) for name in ("slope", "intercept", "scatter")),
            "log L_X − 26 on log L_UV − 30, for all the quasars, with H0 = 70 and Ωm = 0.3.",
        ),
        Row(
            "Residuals correlated in redshift", "none", f"ln B = {trend.log_bayes_factor:.1f}", "Over all the quasars."
        ),
        Row(
            "γ, β, δ from a joint fit",
            "none",
            f"{_triple(joint)}; ln B = {joint.expansion.log_bayes_factor:.1f}",  # type: ignore[union-attr]
            "With no drift allowed, the quasars bend the distances instead.",
        ),
    ]


def _mean(estimate: Estimate) -> str:
    places = 4 if estimate.std < 0.02 else 3
    return f"{estimate.mean:.{places}f} ± {estimate.std:.{places}f}"


def _triple(calibration: Posterior) -> str:
    return ", ".join(_mean(calibration[name]) for name in ("gamma", "beta", "delta"))


def _median(estimate: Estimate) -> str:
    return f"{estimate.median:.3f} +{estimate.upper - estimate.median:.3f} −{estimate.median - estimate.lower:.3f}"


def _best(fit: CosmologyFit) -> str:
    assert fit.profile_interval is not None
    best, (lower, upper) = fit.best["Omega_m0"], fit.profile_interval
    return f"{best:.4f} +{upper - best:.4f} −{best - lower:.4f}, χ² = {fit.chi2_min:.2f}"
