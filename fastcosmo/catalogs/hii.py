"""HII galaxies, whose Hβ luminosity rises with the velocity dispersion of their gas."""

from dataclasses import dataclass

from .candles import SPHERE, Candles, Intrinsic, LuminosityForm


@dataclass(frozen=True, eq=False, repr=False)
class HIIGalaxies(Candles):
    """y = log10 of the Hβ flux in erg s⁻¹ cm⁻², and x = log10 of the velocity dispersion σ in km/s."""

    noun = "HII galaxies"
    y_label = r"$\log F(\mathrm{H}\beta)$"
    X_NAME = "log_sigma"
    X_LABEL = r"$\log \sigma$"
    luminosity_form = LuminosityForm(
        Intrinsic("log L(Hβ)", r"$\log L(\mathrm{H}\beta)$ (erg s$^{-1}$)", SPHERE),
        (Intrinsic("log σ", r"$\log \sigma$ (km s$^{-1}$)"),),
    )
