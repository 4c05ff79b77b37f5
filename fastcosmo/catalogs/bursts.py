"""Gamma-ray bursts, whose energy rises with the peak of their spectrum (the Amati relation)."""

from dataclasses import dataclass

from .candles import SPHERE, Candles, Intrinsic, LuminosityForm


@dataclass(frozen=True, eq=False, repr=False)
class Bursts(Candles):
    """y = log10[S / (1 + z)], for the bolometric fluence S in erg cm⁻², and x = log10 of the rest-frame E_p in keV."""

    noun = "bursts"
    y_label = r"$\log\,[S_\mathrm{bolo} / (1 + z)]$"
    X_NAME = "log_ep"
    X_LABEL = r"$\log E_\mathrm{p}$"
    luminosity_form = LuminosityForm(
        Intrinsic("log E_iso", r"$\log E_\mathrm{iso}$ (erg)", SPHERE),
        (Intrinsic("log E_p", r"$\log E_\mathrm{p}$ (keV)"),),
    )
