"""Whether a calibration's residuals trend with redshift, and Ωm once that trend is marginalised."""

from dataclasses import dataclass
from typing import Any

from ..candles.calibration import Calibration
from ..candles.trend.notes import TREND_SIGMAS
from ..catalogs import Candles
from ..fits.posterior import fit_cosmology
from ..inference.posterior import Estimate


@dataclass(frozen=True, repr=False)
class Trend:
    """`drifting` is the calibration with β free to drift, and `omega_m` is flat ΛCDM's under that relation."""

    drifting: Calibration
    omega_m: Estimate

    @property
    def sigmas(self) -> float:
        return self.drifting.significance("beta_z")

    @property
    def found(self) -> bool:
        return self.sigmas > TREND_SIGMAS

    @property
    def verdict(self) -> str:
        if not self.found:
            return f"the residuals show no trend with redshift at {TREND_SIGMAS:g}σ"
        return (
            f"the residuals trend with redshift at {self.sigmas:.1f}σ. That is not proof of a drift: a flux limit or "
            "scatter in the covariate can cause it too, and `fastcosmo audit` weighs them"
        )

    def summary(self) -> dict[str, Any]:
        return self.drifting.summary() | {"found": self.found, "verdict": self.verdict, "Omega_m0": vars(self.omega_m)}

    def __repr__(self) -> str:
        drifting = self.drifting
        gain = drifting.gain_over(drifting.relation.form.lacking("drift"))
        lines = [
            f"Trend test{drifting.provenance.tag}{'' if drifting.valid else ', NOT VALID'}: {self.verdict}",
            f"beta_z = {drifting['beta_z']} per unit log10(1+z): {self.sigmas:.1f}σ",
            f"Δχ² = {gain:.1f} against the same relation without it",
            f"with beta_z marginalised, flat ΛCDM has Omega_m0 = {self.omega_m}",
        ]
        return "\n  ".join([*lines, *drifting.notes])


def measure_trend(calibration: Calibration, candles: Candles, omega_m: Estimate | None = None) -> Trend:
    """Let β drift within the calibrators' redshifts. Ωm comes from all the `candles`, unless it is already known."""
    drifting = calibration if "beta_z" in calibration else calibration.with_drift()
    if omega_m is None:
        omega_m = fit_cosmology(drifting.hubble_diagram(candles), seed=calibration.provenance.seed)["Omega_m0"]
    return Trend(drifting, omega_m)
