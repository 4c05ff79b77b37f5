"""HII galaxies, whose Hβ luminosity rises with the velocity dispersion of their gas."""

from dataclasses import dataclass, replace
from typing import Any

from .. import checks
from .candles import SPHERE, Candles, Intrinsic, LuminosityForm
from .columns import Expected
from .layouts import REDSHIFT, form_of, linear_or_log, log_columns, logarithm
from .reading import Found
from .reading.names import key

_FLUX = Expected("an HII galaxy's Hβ flux", typical=(-20, -9), possible=(-23, -7))
_SIGMA = Expected("an HII galaxy's velocity dispersion", typical=(0.7, 2.7), possible=(0.3, 2.95))
_FLUXES = ("fhb fhbeta fluxhb fluxhbeta hbflux hbetaflux", "flux f")
_SIGMAS = ("sigma sig sigmav sigmahb sigmahbeta dispersion velocitydispersion",)
# Published tables hold their anchors' distance moduli, from 18 up, in the column of redshifts.
_REDSHIFT = replace(REDSHIFT, high=17)


@checks.keywords()
@dataclass(frozen=True, eq=False, repr=False)
class HIIGalaxies(Candles):
    """y = log10 of the Hβ flux in erg s⁻¹ cm⁻², and x = log10 of the velocity dispersion σ in km/s."""

    kind = "hii"
    noun = "HII galaxies"
    y_label = r"$\log F(\mathrm{H}\beta)$"
    X_NAME = "log_sigma"
    X_LABEL = r"$\log \sigma$"
    luminosity_form = LuminosityForm(
        Intrinsic("log L(Hβ)", r"$\log L(\mathrm{H}\beta)$ (erg s$^{-1}$)", SPHERE),
        (Intrinsic("log σ", r"$\log \sigma$ (km s$^{-1}$)"),),
    )

    COLUMNS = (_REDSHIFT, *log_columns("y", "erg/s/cm2", _FLUX))
    X_COLUMNS = log_columns("x", "km/s", _SIGMA)
    TABLE = (
        _REDSHIFT,
        *linear_or_log("flux", _FLUXES, "erg/s/cm2", _FLUX, response=True),
        *linear_or_log("sigma", _SIGMAS, "km/s", _SIGMA),
    )

    @classmethod
    def _from_table(cls, found: Found) -> dict[str, Any]:
        y, y_err = logarithm(found, "flux")
        flux = found.headers[form_of(found, "flux")]
        if "hb" not in key(flux):
            found.notes.append(f"{flux} is taken to be that of Hβ, corrected for extinction")
        x, x_err = logarithm(found, "sigma")
        return {"z": found.values["z"], "y": y, "y_err": y_err, "x": x, "x_err": x_err}
