"""Galaxies with megamaser distances."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..checks import Floats
from ..errors import InputError
from .base import Catalog
from .columns import TEXT, Column
from .overlap import Footprint
from .reading import Options, read_columns
from .reading.names import key, split_unit

SIGMA_PEC = 250.0  # km/s
MAX_SIGMA_PEC = 1e4
# `name` comes first and may be left out, so every column after it needs a default too.
_ABSENT: Any = None


@checks.keywords()
@dataclass(frozen=True, eq=False, repr=False)
class Masers(Catalog):
    """Angular-diameter distances in Mpc, with both errors positive, and velocities cz in km/s. Names are optional.

    `sigma_pec` is the scatter, in km/s, that the galaxies' own motions leave in these velocities. Every fit uses it,
    unless given another. The default suits the CMB frame, with no correction for the flow.
    """

    name: NDArray[np.str_] = _ABSENT
    distance: Floats = _ABSENT
    distance_err_plus: Floats = _ABSENT
    distance_err_minus: Floats = _ABSENT
    velocity: Floats = _ABSENT
    velocity_err: Floats = _ABSENT
    _: KW_ONLY
    sigma_pec: float = SIGMA_PEC

    COLUMNS = (
        Column("distance", ("distance dist d da dang angulardiameterdistance",), "Mpc", sentinel=999),
        Column("distance_err_plus", unit="Mpc", error_of="distance", side="plus"),
        Column("distance_err_minus", unit="Mpc", error_of="distance", side="minus"),
        Column("velocity", ("velocity vel v cz vcmb czcmb velocitycmb vcmbframe",), "km/s", sentinel=999),
        Column("velocity_err", unit="km/s", closed=True, error_of="velocity"),
    )
    LABELS = (Column("name", ("name", "galaxy galaxyname", "object", "source", "host", "id"), TEXT, optional=True),)

    def __post_init__(self) -> None:
        if missing := [column.name for column in self.COLUMNS if getattr(self, column.name) is _ABSENT]:
            raise InputError(f"Masers needs {', '.join(missing)}; without `name`, give each column by its keyword")
        super().__post_init__()

    @classmethod
    @checks.keywords(Options)
    def read(cls, source: Any, **options: Unpack[Options]) -> Self:
        """Read a file, or a pandas or astropy table. `reading.Options` lists the options."""
        found = read_columns(source, cls.COLUMNS + cls.LABELS, cls.LIMIT, **options)
        distance, velocity = found.headers["distance"], found.headers["velocity"]
        if not re.search("^da$|ang", key(split_unit(distance)[0])):
            found.notes.append(f"{distance} is taken to be the angular-diameter distance")
        if "cmb" not in key(velocity):
            found.notes.append(f"{velocity} is taken to be in the CMB frame")
        try:
            return cls(**found.values, notes=tuple(found.notes), independent=options.get("independent", False))
        except InputError as error:
            raise InputError(f"{found.origin}: {error}") from None

    @property
    def footprint(self) -> Footprint:
        """A correction for the flow keeps the distances, and a new model of a disc keeps the velocity."""
        errors = np.column_stack([self.distance_err_plus, self.distance_err_minus])
        return Footprint("masers", (self.distance, self.velocity), errors, errors / 4)

    def _other_fields(self) -> dict[str, Any]:
        given = [f"row {i + 1}" for i in range(len(self))] if self.name is _ABSENT else self.name
        names = np.asarray(given, dtype=object).astype(np.str_)
        if names.shape != self.distance.shape:
            raise InputError(f"name has shape {names.shape} but distance has {len(self):,} rows")
        return {"name": names, "sigma_pec": checks.number("sigma_pec", self.sigma_pec, 0, MAX_SIGMA_PEC)}

    def _select(self, index: NDArray[np.intp]) -> dict[str, Any]:
        return super()._select(index) | {"name": self.name[index], "sigma_pec": self.sigma_pec}
