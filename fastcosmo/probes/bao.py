"""Baryon acoustic oscillations: distances in units of the sound horizon r_d."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..catalogs.columns import TEXT, Column
from ..catalogs.reading import Options, read_columns
from ..catalogs.reading.covariance import total_covariance
from ..catalogs.reading.names import key
from ..checks import Floats
from ..errors import InputError
from ..parameter import SHARED
from ..records import digest
from .probe import Lengths, Probe

# The powers of D_M, D_H and z in each quantity.
POWERS = {"DM": (1, 0, 0), "DH": (0, 1, 0), "DV": (2 / 3, 1 / 3, 1 / 3)}
_SPELLING = re.compile(r"d[mhv](?:(?:over)?r(?:s|d|drag))?")
# A row further than this factor from its value in a typical universe is another quantity.
_PLAUSIBLE = 5.0
_PRECISION = (1e-4, 0.15)  # DESI's typical error is 0.01 of its value, and the inverse of its matrix gives 0.3.

# Cobaya's files may have no header.
_LAYOUTS = (("z", "value", "quantity"), ("z", "value", "error", "quantity"))
_ERROR = Column("value_err", ("err error sigma",), closed=True, error_of="value", optional=True)


def _unknown(quantity: str) -> str:
    if _SPELLING.fullmatch(key(quantity)):
        return ""
    return "is not DM, DH or DV over r_d (D_A and H need converting, with their covariance: D_M = (1+z) D_A, D_H = c/H)"


_QUANTITY = Column("quantity", ("quantity observable", "type kind measurement"), TEXT, label_fault=_unknown)


@checks.keywords()
@dataclass(frozen=True, eq=False, repr=False)
class BAO(Probe):
    """Each row's `value` is its `quantity` over r_d: "DM", "DH" or "DV". Their scale is h_rd = H0 r_d / 100, in Mpc."""

    z: Floats
    quantity: NDArray[np.str_]
    value: Floats
    covariance: Floats

    COLUMNS = (
        Column("z", ("zeff", "z redshift"), high=99, sentinel=9.9),
        Column("value", ("value valueatz val mean",)),
    )
    label = "BAO"
    scale = "h_rd"

    def _other_fields(self) -> dict[str, Any]:
        given = np.atleast_1d(np.asarray(self.quantity, dtype=object))
        quantity = np.array([_standard(row, each) for row, each in enumerate(given)], dtype=np.str_)
        if len(given) != len(self):
            raise InputError(f"quantity has {len(given):,} rows but z has {len(self):,}")
        return {"quantity": quantity}

    def _screen(self) -> None:
        super()._screen()
        base, _, rate_power = self.terms()
        log_h = np.log10(0.7 + 0.3 * (1 + self.z) ** 3) / 2
        typical = base + rate_power * log_h - np.log10(SHARED["h_rd"].usual)  # g is within 0.3 of zero up to z = 5.
        plausible = np.abs(np.log10(self.value) - typical) < np.log10(_PLAUSIBLE)
        checks.require(plausible, "value", self.value, "is not a distance over r_d: is it in Mpc, or the inverse?")

    @classmethod
    @checks.keywords(Options)
    def read(cls, source: Any, covariance: Any = None, **options: Unpack[Options]) -> Self:
        """Read a table of z, value and quantity, as DESI and Cobaya publish it, and its total covariance.

        Without a covariance, the table needs a column of errors, which are then independent. `drop_bad_rows` drops
        the rows of other quantities, such as growth rates, from the table and the matrix.
        """
        found = read_columns(source, (*cls.COLUMNS, _ERROR, _QUANTITY), cls.LIMIT, layouts=_LAYOUTS, **options)
        matrix, origin = total_covariance(found, "value", covariance, None, _PRECISION, errors_are_total=True)
        fields = {name: found.values[name] for name in ("z", "quantity", "value")}
        return cls._from_table(found, options, origin, **fields, covariance=matrix)

    @cached_property
    def digest(self) -> str:
        return digest(self.z, self.value, self.covariance, self.terms().rate_power)

    def lengths(self) -> Lengths:
        return lengths(self.z, self.quantity)

    def _select(self, index: NDArray[np.intp]) -> dict[str, Any]:
        return super()._select(index) | {"quantity": self.quantity[index]}


def lengths(z: Floats, quantity: NDArray[np.str_]) -> Lengths:
    """Of rows that each hold one of POWERS."""
    powers = np.array([POWERS[each] for each in quantity.flat], dtype=np.float64)
    transverse, radial, redshift = powers.T.reshape(3, *quantity.shape)
    return Lengths(D_M=transverse, D_H=radial, factor=z**redshift)


def _standard(row: int, quantity: object) -> str:
    """Its name in POWERS, for DM_over_rs, D_M/r_d and the like."""
    if fault := _unknown(str(quantity)):
        raise InputError(f"quantity[{row}] = {str(quantity)!r} {fault}")
    return key(str(quantity))[:2].upper()
