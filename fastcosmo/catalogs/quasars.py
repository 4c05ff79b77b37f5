"""Quasars with ultraviolet and X-ray fluxes."""

from dataclasses import dataclass

from ..checks import Floats
from ..errors import InputError
from .base import Catalog, Column


@dataclass(frozen=True, eq=False, repr=False)
class Quasars(Catalog):
    """Redshifts, and log10 of the rest-frame flux densities at 2500 Å and 2 keV in erg s⁻¹ cm⁻² Hz⁻¹, errors in dex."""

    z: Floats
    log_fuv: Floats
    log_fuv_err: Floats
    log_fx: Floats
    log_fx_err: Floats

    COLUMNS = (
        Column("z", high=99),
        Column("log_fuv", low=-99, high=99),
        Column("log_fuv_err", high=99, closed=True),
        Column("log_fx", low=-99, high=99),
        Column("log_fx_err", high=99, closed=True),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, values in ("log_fuv", self.log_fuv), ("log_fx", self.log_fx):
            if values[0] > 0 and 0 <= values.min() <= values.max() < 1e-6:
                raise InputError(f"{name}[0] = {values[0]:g} is a linear flux; give its log10")
