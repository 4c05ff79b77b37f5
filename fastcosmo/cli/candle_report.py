"""How `calibrate`, `demo` and `reproduce` lay out a calibration and what follows from it."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import fastcosmo as fc

from ..candles.calibration import Calibration
from ..candles.diagram import HubbleDiagram
from ..catalogs import Candles
from ..expansion.reconstruction import Reconstruction
from ..fits.result import CosmologyFit
from ..probes.probe import Probe
from ..studies.trend import Trend
from .report import Report


class CandleReport(Report):
    """It begins with the calibration of `candles` on `probes`, if those are known. Each method adds a later result."""

    def __init__(self, candles: Candles, probes: Sequence[Probe], calibration: Calibration) -> None:
        super().__init__()
        assert calibration.expansion is not None
        self.candles = candles
        self.probes = probes
        self.calibration = calibration
        self.expansion = calibration.expansion
        self.noun = candles.noun
        self.kind = candles.kind
        self.numbers["parameters"] = {name: vars(calibration[name]) for name in calibration.names}
        self.add("expansion", self.expansion)
        self.add("calibration", calibration)
        self.draw(f"{self.kind}_fig1_calibration", "corner", calibration)
        self.draw(f"{self.kind}_fig3_residuals", "residuals", calibration)

    def add(self, name: str, result: Any, heading: str = "", remarks: Sequence[str] = ()) -> None:
        super().add(name, result, heading, remarks)
        self._count_candles(self.numbers[name])

    def add_diagram(self, diagram: HubbleDiagram) -> None:
        self.results["hubble_diagram"] = diagram
        self.texts["hubble_diagram.ecsv"] = lambda: _exported(diagram)
        name = f"{self.kind}_fig2_hubble_diagram"
        self.draw(name, "hubble_diagram", diagram, self.expansion, calibrators=self.probes)

    def add_cosmology(self, fit: CosmologyFit, alone: Callable[[], CosmologyFit]) -> None:
        """The fit with all the candles. `alone` fits the calibrators without them, for the figure."""
        self.add("cosmology", fit, f"With all the {self.noun}:")
        # The relation stays the calibration's, though the fit has its own.
        own = fit.cosmological_names
        self.numbers["parameters"] |= {name: vars(fit[name]) for name in own}

        def omega_m() -> Any:
            fits: dict[str, Any] = {f"{self.expansion.label} alone": alone()} if self.probes else {}
            fits[f"with all {len(self.candles):,} {self.noun}"] = fit
            if (inside := self.results.get("cosmology_inside")) is not None:
                z_max = self.expansion.z_max
                fits[f"with the {(self.candles.z <= z_max).sum():,} at z ≤ {z_max:.3g}"] = inside
            return fc.plots.omega_m_posteriors(fits)

        if "Omega_m0" in own:
            self.figures[f"{self.kind}_fig4_omega_m"] = omega_m
        self.draw(
            f"{self.kind}_fig5_luminosities", "luminosity_relation", self.calibration, self.candles, fit.cosmology
        )
        if {*own} - {"Omega_m0"}:
            self.draw(f"{self.kind}_cosmology", "corner", fit, own)

    def add_inside(self, fit: CosmologyFit) -> None:
        """The fit with only the candles inside the calibrators' range."""
        self.add("cosmology_inside", fit, f"With those at z ≤ {self.expansion.z_max:.3g}:")

    def add_trend(self, trend: Trend) -> None:
        self.lines += [repr(trend), ""]
        self.numbers["drift"] = trend.summary()
        self.results["calibration_with_drift"] = trend.drifting

    def add_history(self, history: Reconstruction) -> None:
        """The expansion history from the candles, with its Bayes factor under both hyperpriors."""
        name = f"expansion_from_{self.kind}"
        factors = {each: history.bayes_factor(each) for each in ("flat", "log-flat")}
        remarks = [f"against flat ΛCDM: {factor}" for factor in factors.values()]
        self.add(name, history, f"From the Hubble diagram of the {self.noun}:", remarks)
        self.numbers[name]["bayes_factors"] = {hyperprior: vars(factor) for hyperprior, factor in factors.items()}
        self.draw(f"{self.kind}_fig6_expansion", "expansion_history", history)
        self.draw(f"{self.kind}_fig7_hyperparameters", "hyperparameters", history)

    def add_bins(self, bins: Any) -> None:
        self.add("redshift_bins", bins)
        self._count_candles(self.numbers["redshift_bins"]["bins"])
        self.draw(f"{self.kind}_redshift_bins", "redshift_bins", bins, self.calibration)

    def add_correlation(self, test: Any) -> None:
        self.add("residual_correlation", test)
        self.draw(f"{self.kind}_residual_correlation", "residual_correlation", test)

    def add_linmix(self, regression: Any) -> None:
        y, x = "y at 1 Mpc", "x at 1 Mpc"
        if usual := self.candles.luminosity_form:
            y, x = (f"{each.name} − {each.origin:g}" if each.origin else each.name for each in (usual.y, usual.x[0]))
        self.add("linmix", regression, f"LINMIX of {y} on {x}, for H0 = 70 and Ωm = 0.3:")

    def add_joint(self, fit: Calibration) -> None:
        history = fit.expansion
        assert history is not None
        heading = f"The {self.noun} in one fit with the {self.expansion.label}:"
        self.add("joint", fit, heading, [f"against flat ΛCDM: {history.bayes_factor()}"])
        self.numbers["joint"]["expansion"] = history.summary()
        self.draw(f"{self.kind}_joint", "expansion_history", history)

    def _count_candles(self, numbers: dict[str, Any]) -> None:
        """Some results count any candles as `n_quasars`. In the JSON only quasars go by that name."""
        if "n_quasars" in numbers:
            numbers["n_candles"] = numbers["n_quasars"] if self.kind == "quasars" else numbers.pop("n_quasars")


def _exported(diagram: HubbleDiagram) -> str:
    with tempfile.TemporaryDirectory() as folder:
        diagram.export(path := Path(folder, "diagram.ecsv"))
        return path.read_bytes().decode()
