"""Distances in Friedmann–Lemaître–Robertson–Walker models."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .checks import Floats
from .errors import InputError
from .kernels.distances import models as kernels
from .kernels.distances.models import MAX_REDSHIFT
from .kernels.distances.models import SPEED_OF_LIGHT as SPEED_OF_LIGHT
from .kernels.pool import run_chunks
from .records import Record

_PARAMETERS = ("H0", "Omega_m0", "Omega_k0", "Omega_r0", "w0", "wa")
_GET_PARAMETERS = operator.attrgetter(*_PARAMETERS)
_PLAIN = frozenset({float, int, np.float64})
_FIT_SECONDS = 1e-6
_NO_BIG_BANG = "never had the redshift {:.10g}: its H² falls to zero before that. `reaches` tells which models have it"


@dataclass(frozen=True, eq=False)
class Cosmology(Record):
    """A model with matter, curvature, radiation, and dark energy with w(a) = w0 + wa (1 − a), which makes up the rest.

    `H0` is in km/s/Mpc, and distances are in Mpc. Parameters may be arrays, which broadcast to `shape`: every method
    then returns (*shape, *z.shape). Given two redshifts, which broadcast too, a distance runs from the first to the
    second, and is negative if the second is the lower.
    """

    H0: Any
    Omega_m0: Any
    Omega_k0: Any = 0.0
    Omega_r0: Any = 0.0
    w0: Any = -1.0
    wa: Any = 0.0

    if TYPE_CHECKING:
        shape: ClassVar[tuple[int, ...]]
        _table: ClassVar[Floats]

    def __post_init__(self) -> None:
        fields = vars(self)
        values = _GET_PARAMETERS(self)
        shape: tuple[int, ...] = ()
        # Samplers make a new model at each step, so the usual case takes as few steps as it can.
        if _PLAIN.issuperset(map(type, values)):
            table = np.array(values, dtype=np.float64, ndmin=2)
            fields.update(zip(_PARAMETERS, table.tolist()[0], strict=True))
            valid = self.H0 > 0 and self.Omega_r0 >= 0 and math.isfinite(sum(values))
        else:
            for name, value in zip(_PARAMETERS, values, strict=True):
                fields[name] = value = _parameter(name, value)
                if not isinstance(value, float) and value.shape != shape:
                    shape = _common_shape(shape, value.shape, name) if shape else value.shape
            table = np.empty((*shape, len(_PARAMETERS)))
            for column, name in enumerate(_PARAMETERS):
                table[..., column] = fields[name]
            table = table.reshape(-1, len(_PARAMETERS))
            valid = np.isfinite(table).all() and (table[:, 0] > 0).all() and (table[:, 3] >= 0).all()
        fields["shape"], fields["_table"] = shape, table
        if not valid:
            arrays = {name: checks.finite(name, fields[name]) for name in _PARAMETERS}
            checks.require(arrays["H0"] > 0, "H0", arrays["H0"], "is not positive")
            checks.require(arrays["Omega_r0"] >= 0, "Omega_r0", arrays["Omega_r0"], "is negative")

    @property
    def Omega_de0(self) -> Any:
        """The density of dark energy today."""
        return 1 - self.Omega_m0 - self.Omega_k0 - self.Omega_r0

    @property
    def hubble_distance(self) -> Any:
        """c/H0 in Mpc."""
        return SPEED_OF_LIGHT / self.H0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cosmology) and self.shape == other.shape and np.array_equal(self._table, other._table)

    def __hash__(self) -> int:
        return hash(tuple(self._table.flat))

    def comoving_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The comoving distance along the line of sight."""
        return self._distance("comoving", z, z2)

    def transverse_comoving_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The comoving size of an object per radian. It is negative past the antipode of a closed model."""
        return self._distance("transverse", z, z2)

    def angular_diameter_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The proper size of an object per radian."""
        return self._distance("angular", z, z2)

    def luminosity_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The distance for which the inverse-square law gives the bolometric flux: with `z2`, as it was seen at `z`."""
        return self._distance("luminosity", z, z2)

    def distmod(self, z: ArrayLike) -> Floats:
        """The distance modulus 5 log10(|D_L| / 10 pc) in magnitudes, which is −inf at z = 0."""
        with np.errstate(divide="ignore"):
            return 5 * np.log10(np.abs(self.luminosity_distance(z))) + 25

    def H_over_H0(self, z: ArrayLike) -> Floats:
        """The expansion rate relative to today's."""
        flat, shape, z_max = _redshifts("z", z)
        return self._fill(kernels.expansion_rates, (flat, z_max), shape, 1e-8, _NO_BIG_BANG, z_max)

    def H(self, z: ArrayLike) -> Floats:
        """The expansion rate in km/s/Mpc."""
        rate = self.H_over_H0(z)
        return rate * self._table[:, 0].reshape(self.shape + (1,) * (rate.ndim - len(self.shape)))

    def inv_comoving_distance(self, distance: ArrayLike) -> Floats:
        """The redshift at a comoving `distance` in Mpc."""
        distance = checks.finite("distance", _in_unit("distance", distance, "Mpc"))
        checks.require(distance >= 0, "distance", distance, "is negative")
        farthest = float(distance.max(initial=0))
        fault = f"has no redshift up to {MAX_REDSHIFT:g} as far away as {{:.10g}} Mpc"
        return self._fill(kernels.redshifts, (distance.ravel(), farthest), distance.shape, 2e-7, fault, farthest)

    def reaches(self, z_max: ArrayLike) -> Any:
        """Whether each model ever had the redshift `z_max` (the highest, of several): a bool, or an array of them.

        A model with no big bang has a highest redshift. Beyond it the other methods raise an error.
        """
        highest = _redshifts("z_max", z_max)[2]
        out = np.empty(len(self._table), dtype=bool)
        run_chunks(lambda start, stop: kernels.which_reach(self._table, highest, out, start, stop), len(out), 5e-7)
        return out.reshape(self.shape) if self.shape else bool(out[0])

    def _distance(self, kind: str, z: ArrayLike, z2: ArrayLike | None) -> Floats:
        far, shape, z_max = _redshifts("z", z)
        near = None
        if z2 is not None:
            second, second_shape, second_max = _redshifts("z2", z2)
            pair = far.reshape(shape), second.reshape(second_shape)
            shape, z_max = _common_shape(shape, second_shape, "z2"), max(z_max, second_max)
            near, far = (np.broadcast_to(each, shape).ravel() for each in pair)
        return self._fill(kernels.distances, (near, far, z_max, kind), shape, 3e-9, _NO_BIG_BANG, z_max)

    def _fill(
        self,
        kernel: Callable[..., int],
        arguments: tuple[Any, ...],
        shape: tuple[int, ...],
        seconds_each: float,
        fault: str,
        value: float,
    ) -> Floats:
        """Run a kernel over every model and point. For a model that has no answer, raise `fault` about `value`."""
        models, points = self._table, math.prod(shape)
        out = np.empty((len(models), points))
        failed = []

        def task(start: int, stop: int) -> None:
            if (model := kernel(models, *arguments, out, start, stop)) >= 0:
                failed.append(model)

        if out.size:
            run_chunks(task, out.size, seconds_each + _FIT_SECONDS / points)
        if failed:
            named = (f"{name}={each:.10g}" for name, each in zip(_PARAMETERS, models[min(failed)], strict=True))
            raise InputError(f"the model with {', '.join(named)} {fault.format(value)}")
        return out.reshape(self.shape + shape) if self.shape or shape else out[0, 0]


def _parameter(name: str, value: Any) -> Any:
    """A float, or a read-only copy of an array."""
    if isinstance(value, float | int):
        return float(value)
    array = checks.floats(name, _in_unit(name, value, "km/(s Mpc)" if name == "H0" else ""))
    if not array.ndim:
        return float(array)
    array = array.copy()
    array.setflags(write=False)
    return array


def _in_unit(name: str, value: Any, unit: str) -> Any:
    """Convert an astropy quantity, whose unit NumPy would drop without a word."""
    try:
        return value.to_value(unit) if hasattr(value, "to_value") else value
    except ValueError as error:
        raise InputError(f"{name} has the wrong unit: {error}") from None


def _common_shape(first: tuple[int, ...], second: tuple[int, ...], name: str) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(first, second)
    except ValueError:
        raise InputError(f"{name} has shape {second}, which does not broadcast with {first}") from None


def _redshifts(name: str, values: ArrayLike) -> tuple[Floats, tuple[int, ...], float]:
    """The checked redshifts in one dimension, their shape, and the highest."""
    z = values if type(values) is np.ndarray and values.dtype == np.float64 else checks.floats(name, values)
    flat = z.ravel()
    highest = kernels.highest(flat)
    if not 0 < highest <= MAX_REDSHIFT:
        checks.finite(name, z)
        checks.require(z >= 0, name, z, "is negative")
        checks.require(z <= MAX_REDSHIFT, name, z, f"is above the limit of {MAX_REDSHIFT:g}")
        highest = float(z.max(initial=0))  # A −0.0 among them hid it.
    return flat, z.shape, highest
