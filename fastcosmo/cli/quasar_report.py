"""The quasar pipeline that `calibrate`, `demo` and `reproduce` share, and the report of its results."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import fastcosmo as fc

from ..candles.calibration import Calibration
from ..candles.diagram import HubbleDiagram
from ..candles.residuals import FEWEST
from ..catalogs import Quasars
from ..expansion.reconstruction import Reconstruction
from ..fits.posterior import CosmologyFit
from ..probes.supernovae import Supernovae
from .report import Report

DRIFT_SIGMAS = 3.0


@dataclass
class QuasarRun:
    """A calibration and its diagram. Each method adds one analysis to the report, and returns its result."""

    quasars: Quasars
    expansion: Reconstruction
    calibration: Calibration
    diagram: HubbleDiagram
    report: Report
    options: dict[str, Any]

    @classmethod
    def start(
        cls, quasars: Quasars, expansion: Reconstruction, seed: int, progress: bool, **settings: Any
    ) -> "QuasarRun":
        """Calibrate, with the `settings` of `calibrate`."""
        options: dict[str, Any] = {"seed": seed, "progress": progress}
        calibration = fc.calibrate(quasars, expansion, **settings, **options)
        diagram = calibration.hubble_diagram(quasars)
        run = cls(quasars, expansion, calibration, diagram, Report(), options)
        run.add("expansion", expansion)
        run.add("calibration", calibration)
        run.report.results["hubble_diagram"] = diagram
        run.report.figures |= {
            "quasars_fig1_calibration": lambda: fc.plots.corner(calibration),
            "quasars_fig2_hubble_diagram": lambda: fc.plots.hubble_diagram(diagram, expansion),
            "quasars_fig3_residuals": lambda: fc.plots.residuals(calibration),
        }
        if calibration.n_quasars >= FEWEST:
            run.add("residuals", fc.residual_tests(calibration))
        return run

    def add(self, name: str, result: Any, heading: str = "", figure: Callable[[], Any] | None = None) -> Any:
        self.report.lines += [f"{heading}\n{result!r}".strip(), ""]
        self.report.numbers[name], self.report.results[name] = result.summary(), result
        if figure:
            self.report.figures[f"quasars_{name}"] = figure
        return result

    def fit_cosmology(self, **model: Any) -> tuple[CosmologyFit, CosmologyFit | None]:
        """Fit all the quasars, and those inside the supernovae's range if they are fewer."""
        inside, z_max = self.diagram.z <= self.expansion.z_max, self.expansion.z_max
        fit = fc.fit_cosmology(self.diagram, **model, **self.options)
        fits = {f"all {len(inside):,} quasars": self.add("cosmology", fit, "From all the quasars:")}
        near = None
        if inside.any() and not inside.all():
            near = fc.fit_cosmology(self.diagram[inside], **model, **self.options)
            fits[f"{inside.sum():,} with z ≤ {z_max:.3g}"] = self.add(
                "cosmology_inside", near, f"From z ≤ {z_max:.3g}:"
            )
        best = fc.Cosmology(H0=70.0, **fit.best)
        self.report.figures |= {
            "quasars_fig4_omega_m": lambda: fc.plots.omega_m_posteriors(fits),
            "quasars_fig5_luminosities": lambda: fc.plots.luminosity_relation(self.calibration, self.quasars, best),
        }
        if len(fit.names) > 1:
            self.report.figures["quasars_cosmology"] = lambda: fc.plots.corner(fit)
        return fit, near

    def test_drift(self) -> Calibration | None:
        """Let β drift with redshift, and say what that does to Ωm."""
        try:
            drifting = self.calibration if "beta_z" in self.calibration else self.calibration.with_drift()
            omega_m = fc.fit_cosmology(drifting.hubble_diagram(self.quasars), **self.options)["Omega_m0"]
        except fc.InputError as error:
            self.report.lines += [f"Drift test: not possible, so the cosmology above is untested: {error}", ""]
            self.report.numbers["drift"] = {"error": str(error)}
            return None
        sigmas = drifting.significance("beta_z")
        found = sigmas > DRIFT_SIGMAS
        verdict = "the relation drifts with redshift" if found else f"no drift at {DRIFT_SIGMAS:g}σ"
        if found and "beta_z" not in self.calibration:
            verdict += ", and the cosmology above inherits that"
        self.report.lines += [
            f"Drift test{drifting.provenance.tag}: {verdict}",
            f"  beta_z = {drifting['beta_z']} per unit log10(1+z): {sigmas:.1f}σ, Δχ² = {drifting.delta_chi2:.1f}",
            f"  with the drift, all the quasars give flat ΛCDM Omega_m0 = {omega_m}",
            "",
        ]
        self.report.numbers["drift"] = drifting.summary() | {"found": found, "Omega_m0": vars(omega_m)}
        self.report.results["calibration_with_drift"] = drifting
        return drifting

    def reconstruct(self, draws: int, hyperprior: str) -> Reconstruction:
        """The expansion history from the quasars, with its Bayes factor under both hyperpriors."""
        history = fc.reconstruct(self.diagram, draws=draws, hyperprior=hyperprior, **self.options)
        factors = {name: history.bayes_factor(name) for name in ("flat", "log-flat")}
        self.add("expansion_from_quasars", history, "From the quasars' Hubble diagram:")
        self.report.lines[-1:-1] = [f"  against σ_f = 0: {factor}" for factor in factors.values()]
        self.report.numbers["expansion_from_quasars"]["bayes_factors"] = {k: vars(v) for k, v in factors.items()}
        self.report.figures |= {
            "quasars_fig6_expansion": lambda: fc.plots.expansion_history(history),
            "quasars_fig7_hyperparameters": lambda: fc.plots.hyperparameters(history),
        }
        return history

    def bins(self) -> Any:
        bins = fc.redshift_bins(self.quasars, self.expansion)
        return self.add("redshift_bins", bins, figure=lambda: fc.plots.redshift_bins(bins, self.calibration))

    def correlation(self) -> Any:
        test = fc.residual_correlation(self.calibration, self.quasars, progress=self.options["progress"])
        return self.add("residual_correlation", test, figure=lambda: fc.plots.residual_correlation(test))

    def linmix(self) -> Any:
        heading = "LINMIX of log L_X − 26 on log L_UV − 30, for H0 = 70 and Ωm = 0.3:"
        return self.add("linmix", fc.luminosity_relation(self.quasars, **self.options), heading)

    def joint(self, supernovae: Supernovae, **settings: Any) -> Calibration:
        fit = fc.fit_jointly(self.quasars, supernovae, **settings, **self.options)
        heading, history = "Supernovae and quasars in one fit:", fit.expansion
        assert history is not None
        self.add("joint", fit, heading, figure=lambda: fc.plots.expansion_history(history))
        self.report.lines[-1:-1] = [f"  against σ_f = 0: {history.bayes_factor()}"]
        self.report.numbers["joint"]["expansion"] = history.summary()
        return fit
