"""How `calibrate`, `demo` and `reproduce` lay out a calibration and what follows from it."""

from typing import Any

import fastcosmo as fc

from ..candles.calibration import Calibration
from ..candles.diagram import HubbleDiagram
from ..catalogs import Candles
from ..expansion.reconstruction import Reconstruction
from ..fits.result import CosmologyFit
from ..fits.trend import Trend
from .report import Report


class CandleReport(Report):
    """It begins with the calibration of these `candles`. Each method adds one later result, with its figures."""

    def __init__(self, candles: Candles, calibration: Calibration) -> None:
        super().__init__()
        assert calibration.expansion is not None
        self.candles, self.calibration, self.expansion = candles, calibration, calibration.expansion
        self.numbers["parameters"] = {name: vars(calibration[name]) for name in calibration.names}
        self.add("expansion", self.expansion)
        self.add("calibration", calibration)
        self._draw("fig1_calibration", "corner", calibration)
        self._draw("fig3_residuals", "residuals", calibration)

    def add_diagram(self, diagram: HubbleDiagram) -> None:
        self.results["hubble_diagram"] = diagram
        self._draw("fig2_hubble_diagram", "hubble_diagram", diagram, self.expansion)

    def add_cosmology(self, fit: CosmologyFit, inside: CosmologyFit | None) -> None:
        """The fit of all the candles, and that of those `inside` the calibrators' range if they are fewer."""
        z, z_max = self.candles.z, self.expansion.z_max
        self.add("cosmology", fit, "From all the quasars:")
        self.numbers["parameters"] = self.numbers["cosmology"]["parameters"] | self.numbers["parameters"]
        fits = {f"all {len(z):,} quasars": fit}
        if inside is not None:
            self.add("cosmology_inside", inside, f"From z ≤ {z_max:.3g}:")
            fits[f"{(z <= z_max).sum():,} with z ≤ {z_max:.3g}"] = inside
        self._draw("fig4_omega_m", "omega_m_posteriors", fits)
        self._draw("fig5_luminosities", "luminosity_relation", self.calibration, self.candles, fit.cosmology)

    def add_trend(self, trend: Trend) -> None:
        self.lines += [repr(trend), ""]
        self.numbers["drift"], self.results["calibration_with_drift"] = trend.summary(), trend.drifting

    def add_history(self, history: Reconstruction) -> None:
        """The expansion history from the candles, with its Bayes factor under both hyperpriors."""
        factors = {name: history.bayes_factor(name) for name in ("flat", "log-flat")}
        remarks = [f"against flat ΛCDM: {factor}" for factor in factors.values()]
        self.add("expansion_from_quasars", history, "From the quasars' Hubble diagram:", remarks)
        self.numbers["expansion_from_quasars"]["bayes_factors"] = {k: vars(v) for k, v in factors.items()}
        self._draw("fig6_expansion", "expansion_history", history)
        self._draw("fig7_hyperparameters", "hyperparameters", history)

    def add_bins(self, bins: Any) -> None:
        self.add("redshift_bins", bins)
        self._draw("redshift_bins", "redshift_bins", bins, self.calibration)

    def add_correlation(self, test: Any) -> None:
        self.add("residual_correlation", test)
        self._draw("residual_correlation", "residual_correlation", test)

    def add_linmix(self, regression: Any) -> None:
        self.add("linmix", regression, "LINMIX of log L_X − 26 on log L_UV − 30, for H0 = 70 and Ωm = 0.3:")

    def add_joint(self, fit: Calibration) -> None:
        history = fit.expansion
        assert history is not None
        self.add("joint", fit, "Supernovae and quasars in one fit:", [f"against flat ΛCDM: {history.bayes_factor()}"])
        self.numbers["joint"]["expansion"] = history.summary()
        self._draw("joint", "expansion_history", history)

    def _draw(self, name: str, plot: str, *results: Any, **options: Any) -> None:
        """Matplotlib is imported only if the figure is saved."""
        self.figures[f"{self.candles.kind}_{name}"] = lambda: getattr(fc.plots, plot)(*results, **options)
