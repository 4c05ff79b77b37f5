"""Barua et al. (2025) on the six megamasers: its choices, and its numbers beside ours."""

from typing import Any

from ..datasets import megamasers
from ..inference.posterior import ONE_SIGMA
from ..masers.feldman_cousins import feldman_cousins_h0
from ..masers.posterior import sample_h0
from ..masers.profile import profile_h0
from ..masers.tension import REFERENCES, Measurement, tension_h0
from .published_row import Row

_PHYSICAL = (0.0, 1.0)
_WIDE = (-5.0, 100.0)
_POSTERIOR: dict[str, Any] = {"velocity_prior": "flat", "velocity_bounds": (500.0, 20_000.0), "method": "emcee"}
_PUBLISHED_TENSION = {"Planck 2018": "2.13σ", "SH0ES": "0.2σ", "TDCOSMO": "0.2σ", "TDCOSMO+SLACS": "1.4σ"}


def analyses(seed: int, progress: bool) -> dict[str, Any]:
    """Run the paper's analyses, and the Feldman–Cousins and two-sided ones that it leaves out."""
    masers = megamasers()
    options: dict[str, Any] = {"two_sided": False, "seed": seed, "progress": progress}
    return {
        "posterior": sample_h0(masers, **_POSTERIOR, **options),
        "posterior_invariant": sample_h0(masers, **options),
        "profile": profile_h0(masers, two_sided=False),
        "posterior_free_omega_m": sample_h0(masers, Omega_m0=_PHYSICAL, **_POSTERIOR, **options),
        "profile_free_omega_m": profile_h0(masers, Omega_m0=_PHYSICAL, two_sided=False),
        "profile_unphysical_omega_m": profile_h0(masers, Omega_m0=_WIDE, two_sided=False),
        "profile_two_sided": profile_h0(masers),
        "feldman_cousins": feldman_cousins_h0(masers, **options),
        "feldman_cousins_free_omega_m": feldman_cousins_h0(masers, Omega_m0=_PHYSICAL, **options),
    }


def comparison(results: dict[str, Any]) -> list[Row]:
    """The `analyses` beside the published values."""
    return _fixed_rows(results) + _free_rows(results) + _belt_rows(results) + _tension_rows(results)


def _fixed_rows(results: dict[str, Any]) -> list[Row]:
    h0 = results["posterior"]["H0"]
    profile = results["profile"]
    invariant = results["posterior_invariant"]["H0"]
    return [
        Row("H0, posterior", "73.9 ± 3.0", f"{h0.mean:.2f} ± {h0.std:.2f}", "They agree within rounding and sampling."),
        Row(
            "H0, posterior, our default prior",
            "none",
            f"{invariant.mean:.2f} ± {invariant.std:.2f}",
            "The paper's flat prior on each true velocity favours a high H0. Our default favours none.",
        ),
        Row(
            "H0, profile",
            "73.5 +3.0 −2.9",
            profile.quote(),
            f"At 73.5 the profile is only {profile.curve(73.5):.3f} above its minimum, which a coarse grid would "
            "explain. Our best fit and ends do not come from a grid.",
        ),
        Row("Posterior against profile", "within 0.2σ", f"{abs(h0.mean - profile.best) / h0.std:.2f}σ", "They agree."),
        Row(
            "H0, profile, two-sided errors",
            "none",
            results["profile_two_sided"].quote(),
            "Our default. The paper takes the mean of each distance's two errors, and so does every other row.",
        ),
    ]


def _free_rows(results: dict[str, Any]) -> list[Row]:
    posterior, physical, wide = (
        results[name] for name in ("posterior_free_omega_m", "profile_free_omega_m", "profile_unphysical_omega_m")
    )
    mean = posterior["H0"].mean
    lower, upper = posterior.highest_density("H0")
    widths = [each.interval().upper - each.interval().lower for each in (wide, physical, results["profile"])]
    return [
        Row(
            "H0, posterior, Ωm in [0, 1]",
            "73.6 +2.6 −3.2",
            f"{mean:.2f} +{upper - mean:.2f} −{mean - lower:.2f}",
            "The mean and the interval of highest density, whose ends vary by about 0.1 from one chain to another.",
        ),
        Row(
            "H0, profile, Ωm in [0, 1]",
            "none",
            physical.quote(),
            f"The bounds of the paper's posterior. The best fit is at Ωm = {physical.best_fit['Omega_m0']:g}, a bound.",
        ),
        Row(
            "H0, profile, Ωm in [−5, 100]",
            "63.4 +13.3 −13.6",
            wide.quote(),
            "The paper gives no bounds. Its interval appears only when Ωm may leave its physical range: the best fit "
            f"is at Ωm = {wide.best_fit['Omega_m0']:.1f}.",
        ),
        Row(
            "Widening with Ωm free",
            "5 times",
            f"{widths[0] / widths[2]:.1f} times in [−5, 100], {widths[1] / widths[2]:.1f} in [0, 1]",
            "The paper's posterior and profile differ because their ranges of Ωm do, and not because of the method.",
        ),
    ]


def _belt_rows(results: dict[str, Any]) -> list[Row]:
    rows = []
    for name, model in ("feldman_cousins", ""), ("feldman_cousins_free_omega_m", ", Ωm in [0, 1]"):
        belt = results[name]
        for title, cl in ("68%", ONE_SIGMA), ("95%", 0.95):
            interval = belt.interval(cl)
            reason = (
                f"The paper relies on Wilks' theorem, whose interval covers {interval.wilks_coverage:.1%} of mocks at "
                f"the best fit. From {len(belt.grid)} × {belt.mocks:,} mocks; the Monte Carlo errors of the ends are "
                f"{interval.lower_error:.2f} and {interval.upper_error:.2f}."
            )
            rows.append(Row(f"H0, Feldman–Cousins {title}{model}", "none", belt.profile.quote(interval), reason))
    return rows


def _tension_rows(results: dict[str, Any]) -> list[Row]:
    rows = []
    posterior = Measurement(73.9, 3.0, 3.0)
    profile = Measurement(73.5, 3.0, 2.9)
    bayesian, frequentist = tension_h0(results["posterior"]), tension_h0(results["profile"])
    for name, published in _PUBLISHED_TENSION.items():
        probe = REFERENCES[name]
        reason = (
            f"With the errors that face each other, the paper's own rounded posterior gives "
            f"{posterior.tension(probe):.2f}σ and its profile {profile.tension(probe):.2f}σ; "
            "it does not say which it used."
        )
        if probe.plus != probe.minus:
            mean = Measurement(probe.value, *[(probe.plus + probe.minus) / 2] * 2)
            reason += f" With the mean of the two errors, its posterior gives {posterior.tension(mean):.2f}σ."
        if name == "SH0ES":
            reason += " It lists this value under Pantheon+."
        ours = f"{bayesian[name]:.2f}σ (posterior), {frequentist[name]:.2f}σ (profile)"
        rows.append(Row(f"Tension with {name}, {probe}", published, ours, reason))
    return rows
