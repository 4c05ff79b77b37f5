"""The published megamasers, which ship in the package."""

from typing import Any

from .. import checks
from ..catalogs import Masers
from .store import shipped

_FLOW_MODELS = {"groups": "groups", "2m++": "2M++", "cf3": "Cosmicflows-3", "m2000": "M2000"}
VELOCITIES = ("cmb", *_FLOW_MODELS)
# What Pesce et al. take to be left of the peculiar velocities after any of the corrections, in km/s.
_CORRECTED_SIGMA_PEC = 150.0


@checks.keywords()
def megamasers(velocities: str = "cmb") -> Masers:
    """The six galaxies of the Megamaser Cosmology Project (Pesce et al. 2020, Tables 1 and 4).

    `velocities` is "cmb", as measured, or a correction for the flow: "groups", "2m++", "cf3" or "m2000". A corrected
    catalogue has `sigma_pec` = 150 km/s in place of 250, and fits use that.
    """
    chosen = checks.choice("velocities", velocities.lower() if isinstance(velocities, str) else velocities, VELOCITIES)
    table = shipped("megamasers.csv")
    columns: dict[str, Any] = {name: values for name, values in table.items() if name not in VELOCITIES}
    if chosen == "cmb":
        return Masers(**columns, velocity=table[chosen])
    flow = _FLOW_MODELS[chosen]
    sigma_pec = _CORRECTED_SIGMA_PEC
    note = f"velocities corrected for the flow ({flow}), so the default σ_pec is {sigma_pec:g} km/s"
    return Masers(**columns, velocity=table[chosen], sigma_pec=sigma_pec, notes=(note,))
