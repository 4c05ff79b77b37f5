"""Galaxies with megamaser distances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..errors import InputError
from .base import Catalog
from .columns import TEXT, Column


@dataclass(frozen=True, eq=False, repr=False)
class Masers(Catalog):
    """Angular-diameter distances in Mpc, with both errors positive, and CMB-frame velocities cz in km/s."""

    name: NDArray[np.str_]
    distance: Floats
    distance_err_plus: Floats
    distance_err_minus: Floats
    velocity: Floats
    velocity_err: Floats

    COLUMNS = (
        Column("distance", ("distance dist d da dang angulardiameterdistance",), "Mpc", sentinel=999),
        Column("distance_err_plus", unit="Mpc", error_of="distance", side="plus"),
        Column("distance_err_minus", unit="Mpc", error_of="distance", side="minus"),
        Column("velocity", ("velocity vel v cz vcmb czcmb velocitycmb vcmbframe",), "km/s", sentinel=999),
        Column("velocity_err", unit="km/s", closed=True, error_of="velocity"),
    )
    LABELS = (Column("name", ("name", "galaxy galaxyname", "object", "source", "host", "id"), TEXT, optional=True),)

    def __post_init__(self) -> None:
        names = vars(self)["name"] = np.asarray(self.name, dtype=object).astype(np.str_)
        super().__post_init__()
        if names.shape != self.distance.shape:
            raise InputError(f"name has shape {names.shape} but distance has {len(self):,} rows")

    def _select(self, index: NDArray[np.intp]) -> dict[str, Any]:
        return super()._select(index) | {"name": self.name[index]}
