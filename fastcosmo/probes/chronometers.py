"""Cosmic chronometers: H(z) from the ages of passive galaxies."""

from dataclasses import dataclass
from typing import Any, Self, Unpack

from .. import checks
from ..catalogs.columns import Column, Expected
from ..catalogs.reading import Options, read_columns
from ..catalogs.reading.covariance import total_covariance
from ..checks import Floats
from ..models.cosmology import SPEED_OF_LIGHT
from .probe import Lengths, Probe

_UNIT = "km/s/Mpc"
_EXPECTED = Expected("an expansion rate", typical=(20, 2000), possible=(5, 50_000))
_PRECISION = (2e-3, 1.0)  # The published errors are about 0.14 of H, and the inverse of their matrix gives 0.001.
_LAYOUTS = (("z", "H", "H_err"),)
_ERROR = Column("H_err", ("err error sigma",), _UNIT, closed=True, error_of="H", optional=True)


@checks.keywords()
@dataclass(frozen=True, eq=False, repr=False)
class Chronometers(Probe):
    """The expansion rate `H` in km/s/Mpc at each redshift, and its total covariance. Their scale is H0."""

    z: Floats
    H: Floats
    covariance: Floats

    COLUMNS = (
        Column("z", ("z redshift zeff",), high=99, sentinel=9.9),
        Column("H", ("h hz hubble hubbleparameter hubblerate hobs",), _UNIT, sentinel=999, expected=_EXPECTED),
    )
    label = "chronometers"

    @classmethod
    @checks.keywords(Options)
    def read(
        cls, source: Any, covariance: Any = None, *, covariance_holds: str | None = None, **options: Unpack[Options]
    ) -> Self:
        """Read a table of z, H and its error. Without a covariance, the errors are independent.

        `covariance_holds` is as for `Supernovae.read`.
        """
        found = read_columns(source, (*cls.COLUMNS, _ERROR), cls.LIMIT, layouts=_LAYOUTS, **options)
        matrix, origin = total_covariance(found, "H", covariance, covariance_holds, _PRECISION)
        return cls._from_table(found, options, origin, z=found.values["z"], H=found.values["H"], covariance=matrix)

    def lengths(self) -> Lengths:
        return Lengths(D_H=-1, factor=SPEED_OF_LIGHT)
