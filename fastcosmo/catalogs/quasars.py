"""Quasars with ultraviolet and X-ray fluxes."""

from dataclasses import dataclass

from ..checks import Floats
from ..errors import InputError
from .base import Catalog
from .columns import DEX, LOG_FLUX, Column


def _logarithms(fluxes: str) -> tuple[str, str]:
    """A header without "log" is the second choice: its values then show whether they are logarithms."""
    return " ".join(log + flux for log in ("log", "log10", "lg") for flux in fluxes.split()), fluxes


@dataclass(frozen=True, eq=False, repr=False)
class Quasars(Catalog):
    """Redshifts, and log10 of the flux densities at rest-frame 2500 Å and 2 keV in erg s⁻¹ cm⁻² Hz⁻¹, with errors."""

    z: Floats
    log_fuv: Floats
    log_fuv_err: Floats
    log_fx: Floats
    log_fx_err: Floats

    COLUMNS = (
        Column("z", ("z redshift zspec specz zsp zem",), high=99, sentinel=9.9),
        Column("log_fuv", _logarithms("fuv fluxuv uvflux f2500 f2500a flux2500"), LOG_FLUX, low=-99, high=99),
        Column("log_fuv_err", unit=DEX, high=99, closed=True, error_of="log_fuv", sentinel=9),
        Column("log_fx", _logarithms("fx fluxx xflux xrayflux f2kev flux2kev"), LOG_FLUX, low=-99, high=99),
        Column("log_fx_err", unit=DEX, high=99, closed=True, error_of="log_fx", sentinel=9),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, values in ("log_fuv", self.log_fuv), ("log_fx", self.log_fx):
            if values[0] > 0 and 0 <= values.min() <= values.max() < 1e-6:
                raise InputError(f"{name}[0] = {values[0]:g} is a linear flux; give its log10")
