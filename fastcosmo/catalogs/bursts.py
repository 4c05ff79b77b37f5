"""Gamma-ray bursts, whose energy rises with the peak of their spectrum (the Amati relation)."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..errors import InputError
from .candles import SPHERE, Candles, Intrinsic, LuminosityForm
from .columns import Expected
from .layouts import REDSHIFT, form_of, linear_or_log, log_columns, logarithm
from .reading import Found
from .reading.names import key, split_unit, without_log

_FLUENCE = Expected("a burst's fluence", typical=(-9, -2), possible=(-12, -1))
_PEAK = Expected("a burst's peak energy", typical=(1, 4.3), possible=(0.1, 5.5))
_FLUENCES = ("sbolo sbol bolometricfluence fluencebolo", "fluence")
_PEAKS = "ep epeak peakenergy"
_REST = "restpeak restpeakenergy " + " ".join(
    peak + frame for peak in _PEAKS.split() for frame in ("i", "z", "1z", "rest", "restframe")
)
_OBSERVED = "observedpeak observedpeakenergy " + " ".join(
    peak + frame for peak in _PEAKS.split() for frame in ("o", "obs", "observed", "over1z")
)
_SAYS_OBSERVED = re.compile(r"observe[dr](?:'s)?[- ]frame|\bE_?p\w*\W+(?:is )?(?:the )?observed", re.IGNORECASE)


@checks.keywords()
@dataclass(frozen=True, eq=False, repr=False)
class Bursts(Candles):
    """y = log10[S / (1 + z)], for the bolometric fluence S in erg cm⁻², and x = log10 of the rest-frame E_p in keV."""

    kind = noun = "bursts"
    y_label = r"$\log\,[S_\mathrm{bolo} / (1 + z)]$"
    X_NAME = "log_ep"
    X_LABEL = r"$\log E_\mathrm{p}$"
    luminosity_form = LuminosityForm(
        Intrinsic("log E_iso", r"$\log E_\mathrm{iso}$ (erg)", SPHERE),
        (Intrinsic("log E_p", r"$\log E_\mathrm{p}$ (keV)"),),
    )

    COLUMNS = (REDSHIFT, *log_columns("y", "erg/cm2", _FLUENCE))
    X_COLUMNS = log_columns("x", "keV", _PEAK)
    TABLE = (
        REDSHIFT,
        *linear_or_log("fluence", _FLUENCES, "erg/cm2", _FLUENCE, response=True),
        *linear_or_log("rest_peak", (_REST, _PEAKS), "keV", _PEAK, choice="peak", missing_error=999),
        *linear_or_log("observed_peak", (_OBSERVED,), "keV", _PEAK, choice="peak", missing_error=999),
    )

    @classmethod
    def _from_table(cls, found: Found) -> dict[str, Any]:
        z = found.values["z"]
        log_fluence, y_err = logarithm(found, "fluence")
        fluence = found.headers[form_of(found, "fluence")]
        if "bol" not in key(fluence):
            found.notes.append(f"{fluence} is taken to be bolometric, and not that of one instrument's band")
        if form_of(found, "observed_peak") in found.values:
            log_peak, x_err = logarithm(found, "observed_peak")
            log_peak = log_peak + np.log10(1 + z)
        else:
            _settle_frame(found, fluence)
            log_peak, x_err = logarithm(found, "rest_peak")
        return {"z": z, "y": log_fluence - np.log10(1 + z), "y_err": y_err, "x": log_peak, "x_err": x_err}


def _settle_frame(found: Found, fluence: str) -> None:
    """Refuse a peak energy whose header leaves its frame open.

    The compilations for cosmology list Ep in the rest frame beside S_bolo. Missions list the observed Epeak.
    """
    name = form_of(found, "rest_peak")
    header = found.headers[name]
    stems = {without_log(key(each)) for each in (header, split_unit(header)[0])}
    if name in found.named or not stems & set(_PEAKS.split()) or stems & set(_REST.split()):
        return
    if "ep" not in stems or "bol" not in key(fluence) or _SAYS_OBSERVED.search(found.preamble):
        other = name.replace("rest", "observed")
        raise InputError(
            f"{found.origin}, column {header}: it may be in the rest frame or the observer's; say which with "
            f'columns={{"{name}": "{header}"}} (--column {name}=HEADER), or the same with {other}'
        )
    found.notes.append(f"{header} is taken to be in the rest frame, as is usual beside {fluence}")
