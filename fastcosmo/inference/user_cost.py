"""A cost that is a function in Python or in Numba, checked and made ready for the fitting engine."""

import functools
import math
import numbers
import time
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from ..errors import InputError
from ..kernels.internals import NumbaError, address_of, has_option, words
from ..kernels.optimiser._engine import EXCEPTION, Fitter
from ..kernels.optimiser.link import entry_of, park
from ..records import digest
from .objective import Cost, Objective
from .parameters import Parameters


def is_compiled(function: Any) -> bool:
    return is_jitted(function) and not has_option(function, "forceobj")


def failure(what: str, error: Exception, where: str) -> InputError:
    """One line on an exception from a user's function."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and "pipeline" not in line] or [""]
    if isinstance(error, NumbaError):
        return InputError(f"Numba cannot compile {what} for these arguments: {lines[0]}")
    return InputError(f"{what} raised {type(error).__name__} at {where}: {lines[0]}")


def native(data: Any) -> Any:
    """`data` with every array in the one form that any Numba signature takes: contiguous, writable and plain."""
    if isinstance(data, tuple):
        members = map(native, data)
        return type(data)._make(members) if hasattr(data, "_make") else tuple(members)
    if isinstance(data, np.ma.MaskedArray):
        raise InputError("data holds a masked array, whose mask a jitted cost would ignore; drop or fill those values")
    if np.isscalar(data) or not (isinstance(data, list) or hasattr(data, "__array__")):
        return data
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("data holds a list of arrays of unequal lengths; give them as a tuple") from None
    if array.flags.carray and array.dtype.isnative:
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def _type_of(data: Any) -> Any:
    """Numba's type for `native` data. It takes Numba 30 µs to name an array's, so those are remembered."""
    return _array_type(data.dtype, data.ndim) if type(data) is np.ndarray else numba.typeof(data)


@functools.cache
def _array_type(dtype: np.dtype[Any], ndim: int) -> Any:
    return numba.typeof(np.empty((1,) * ndim, dtype))


def _arrays(data: Any) -> Iterator[Any]:
    if isinstance(data, tuple):
        for member in data:
            yield from _arrays(member)
    elif isinstance(data, numbers.Real) or (isinstance(data, np.ndarray) and data.dtype.kind in "biuf"):
        yield data


class UserCost(Objective):
    """`cost(params, data)`."""

    def __init__(self, cost: Cost, data: Any, parameters: Parameters) -> None:
        self.cost = cost
        self.compiled = is_compiled(cost)
        # Python's lock would undo the pool, and a cost with Numba's own threads aborts if two threads call it.
        threads = None if self.compiled and not has_option(cost, "parallel") else 1
        super().__init__(native(data) if self.compiled else data, parameters, 0.0, threads)
        self.seconds = self._first_call()

    @property
    def inputs(self) -> dict[str, str]:
        """For a provenance."""
        return {"data": digest(*_arrays(self.data))}

    @property
    def settings(self) -> dict[str, Any]:
        """For a provenance."""
        names = self.parameters.names
        start = self.parameters.start.tolist()
        box = self.parameters.box.T.tolist()
        return {
            "cost": getattr(self.cost, "__name__", type(self.cost).__name__),
            "start": dict(zip(names, start, strict=True)),
            "bounds": dict(zip(names, map(tuple, box), strict=True)),
        }

    def exception(self) -> InputError | None:
        if self._raised is None:
            return None
        params, cause = self._raised
        where = self.parameters.describe(params)
        if cause is None:
            try:  # The exception did not survive the C call, so make it happen again.
                self.cost(params.copy(), self.data)
            except Exception as error:
                cause = error
        if not isinstance(cause, Exception):
            return InputError(f"cost raised an exception for a mock at {where}")
        explained = failure("cost", cause, where)
        explained.__cause__ = cause
        return explained

    def point_at(self, fitter: Fitter, data: Any) -> None:
        size = len(self.parameters.names)
        if not self.compiled:
            fitter.attach(np.empty(size), function=lambda params: self.cost(params, data))
            return
        try:
            kind = _type_of(data)
        except ValueError:
            kind = type(data).__name__
        self.make_room(fitter, kind)
        park(fitter.link, size, data)

    def make_room(self, fitter: Fitter, kind: Any) -> None:
        """Give a fitter the jitted cost, and a link with room for data of the Numba type `kind`."""
        try:
            room = words(kind)
        except TypeError:
            raise InputError(f"a jitted cost's data must be arrays, numbers or tuples of them, not {kind}") from None
        try:
            entry = address_of(entry_of(self.cost, kind, EXCEPTION))
        except NumbaError as error:
            raise failure("cost", error, "") from error
        fitter.attach(np.empty(len(self.parameters.names) + room), entry)

    def _first_call(self) -> float:
        """Try the cost at the start, and return the seconds that it takes."""
        if not callable(self.cost):
            raise InputError(f"cost = {self.cost!r} is not a function of (params, data)")
        start = self.parameters.start
        seconds = 0.0
        try:
            for _ in range(2 if self.compiled else 1):  # The first call may compile.
                params = start.copy()
                began = time.perf_counter()
                value = self.cost(params, self.data)
                seconds = time.perf_counter() - began
        except Exception as error:
            raise failure("cost", error, self.parameters.describe(start)) from error
        if not isinstance(value, float) and (np.ndim(value) or np.asarray(value).dtype.kind not in "iuf"):
            raise InputError(f"cost returned a {type(value).__name__}; it must return one real number, −2 ln L")
        if not math.isfinite(value):
            raise InputError(
                f"cost is {value} at the start, {self.parameters.describe(start)}; check that and the data"
            )
        return max(seconds - 3e-7, 5e-8)  # Less the time that a call from Python takes.
