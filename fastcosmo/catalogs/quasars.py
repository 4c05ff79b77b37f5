"""Quasars with ultraviolet and X-ray fluxes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import InputError
from .base import Catalog
from .candles import SPHERE, Candles, Intrinsic, LuminosityForm
from .columns import Column, Expected
from .layouts import REDSHIFT, logarithm_spellings
from .reading import Found

_LOG_FLUX = "log10(erg/s/cm2/Hz)"
# Quasars lie between −34 and −24 in both bands. A luminosity or νFν is far from there.
_FLUX = Expected("a quasar's flux density", typical=(-38, -20), possible=(-45, -15))
# Catalogues often leave out the UV errors, which are far below the scatter. Errors under an odd header are not absent.
_MAY_BE_UV_ERROR = re.compile(
    r"^(?=.*(uv|2500))([eds]|.*(err|sig|unc|_e$|_sd|_std))|^(err|sig|unc)[a-z]*\d*$", re.IGNORECASE
)


def _logarithms(fluxes: str) -> tuple[str, str]:
    """A header without "log" is the second choice: its values then show whether they are logarithms."""
    return logarithm_spellings(fluxes), fluxes


@checks.keywords()
@dataclass(frozen=True, eq=False, repr=False)
class Quasars(Candles):
    """Redshifts, and log10 of the flux densities at rest-frame 2500 Å and 2 keV in erg s⁻¹ cm⁻² Hz⁻¹, with errors.

    As candles, their y is `log_fx` and their x is `log_fuv`, and both have the power 2.
    """

    z: Floats
    log_fuv: Floats
    log_fuv_err: Floats
    log_fx: Floats
    log_fx_err: Floats

    y: Floats = field(init=False)
    y_err: Floats = field(init=False)
    x: Floats = field(init=False)
    x_err: Floats = field(init=False)
    xy_cov: Floats = field(init=False)
    y_power: float = field(init=False, default=2.0)
    x_power: float = field(init=False, default=2.0)

    kind = noun = "quasars"
    y_label = r"$\log F_\mathrm{X}$"
    X_NAME = "log_fuv"
    X_LABEL = r"$\log F_\mathrm{UV}$"
    luminosity_form = LuminosityForm(
        Intrinsic("log L_X", r"$\log L_\mathrm{X}$ (erg s$^{-1}$ Hz$^{-1}$)", SPHERE, origin=26.0),
        (Intrinsic("log L_UV", r"$\log L_\mathrm{UV}$ (erg s$^{-1}$ Hz$^{-1}$)", SPHERE, origin=30.0),),
    )

    COLUMNS = (
        REDSHIFT,
        Column(
            "log_fuv",
            _logarithms("fuv fluxuv uvflux f2500 f2500a flux2500"),
            _LOG_FLUX,
            low=-99,
            high=99,
            expected=_FLUX,
        ),
        Column("log_fuv_err", unit=_LOG_FLUX, high=99, closed=True, error_of="log_fuv", optional=True, sentinel=9),
        Column(
            "log_fx",
            _logarithms("fx fluxx xflux xrayflux f2kev flux2kev"),
            _LOG_FLUX,
            low=-99,
            high=99,
            expected=_FLUX,
            response=True,
        ),
        Column("log_fx_err", unit=_LOG_FLUX, high=99, closed=True, error_of="log_fx", sentinel=9),
    )
    TABLE = COLUMNS

    def _digested(self) -> tuple[ArrayLike, ...]:
        return self.z, self.log_fuv, self.log_fuv_err, self.log_fx, self.log_fx_err

    @classmethod
    def _from_table(cls, found: Found) -> dict[str, Any]:
        if "log_fuv_err" in found.values:
            return found.values
        if header := next(filter(_MAY_BE_UV_ERROR.search, found.unused), None):
            raise InputError(
                f"{found.origin}: there is no column for log_fuv_err, unless it is {header!r}; if that is in dex, "
                'name it with columns={"log_fuv_err": HEADER} (--column log_fuv_err=HEADER), and else remove it'
            )
        found.notes.append(f"{found.headers['log_fuv']} has no errors, so they are taken as 0")
        return found.values | {"log_fuv_err": np.zeros(len(found.values["z"]))}

    def _measured(self, y: ArrayLike, xs: Sequence[ArrayLike]) -> dict[str, Any]:
        return {"log_fx": y, "log_fuv": xs[0]}

    def _measurements(self) -> Iterator[tuple[Column, Floats]]:
        return Catalog._measurements(self)

    def _relation_fields(self) -> dict[str, Any]:
        for name, values in ("log_fuv", self.log_fuv), ("log_fx", self.log_fx):
            if values[0] > 0 and 0 <= values.min() <= values.max() < 1e-6:
                raise InputError(f"{name}[0] = {values[0]:g} is a linear flux; give its log10")
        return {
            "y": self.log_fx,
            "y_err": self.log_fx_err,
            "x": self.log_fuv,
            "x_err": self.log_fuv_err,
            "xy_cov": np.zeros(len(self)),
        }
