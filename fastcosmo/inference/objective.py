"""A cost with its data and parameters, checked and made ready for the fitting kernels."""

import ctypes
import math
import numbers
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.errors import NumbaError
from numba.extending import is_jitted

from ..checks import Floats
from ..errors import InputError
from ..kernels.fitting import link as links
from ..kernels.fitting.derivatives import MATRIX, SPARE_STATES, Problem, blank_states
from ..kernels.fitting.minimise import minimiser_address
from ..kernels.pool import interruptibly
from ..records import digest
from .parameters import Parameters

T = TypeVar("T")
Cost = Callable[[Floats, Any], float]


def is_compiled(function: Any) -> bool:
    return is_jitted(function) and not function.targetoptions.get("forceobj")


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


def _arrays(data: Any) -> Iterator[Any]:
    if isinstance(data, tuple):
        for member in data:
            yield from _arrays(member)
    elif isinstance(data, numbers.Real) or (isinstance(data, np.ndarray) and data.dtype.kind in "biuf"):
        yield data


class Objective:
    """What the kernels need to minimise `cost(params, data)`. It serves one call of a public function.

    The package's own costs come with a cached `entry` for data of the Numba type `kind`, and the `seconds` of a call.
    """

    def __init__(
        self, cost: Cost, data: Any, parameters: Parameters, entry: Any = None, kind: Any = None, seconds: float = 0.0
    ) -> None:
        self.cost, self.parameters, self.compiled = cost, parameters, is_compiled(cost)
        self.data = native(data) if self.compiled and entry is None else data
        self.seconds = seconds or self._first_call()
        # Python's lock would undo the pool, and a cost with Numba's own threads aborts if two threads call it.
        self.threads = None if self.compiled and not cost.targetoptions.get("parallel") else 1  # type: ignore[attr-defined]
        self._links: dict[int, Floats] = {}
        self._stopped = False
        self._error: BaseException | None = None
        self._entry, self._kind = entry, kind
        if self.compiled:
            self._template = self.link_to(self.data)
        else:
            self._callback = links.Callback(self._call_python)
            self._template = self._new_link(ctypes.cast(self._callback, ctypes.c_void_p).value or 0, 0)

    @property
    def inputs(self) -> dict[str, str]:
        """For a provenance."""
        return {"data": digest(*_arrays(self.data))}

    @property
    def settings(self) -> dict[str, Any]:
        """For a provenance."""
        names, start, box = self.parameters.names, self.parameters.start.tolist(), self.parameters.box.T.tolist()
        return {
            "cost": getattr(self.cost, "__name__", type(self.cost).__name__),
            "start": dict(zip(names, start, strict=True)),
            "bounds": dict(zip(names, map(tuple, box), strict=True)),
        }

    def link_to(self, data: Any) -> Floats:
        """A link to the cost of `data`, which the caller keeps alive. A Python cost has one data set at a time."""
        if not self.compiled:
            self.data = data
            return self._template
        try:
            kind = self._kind or numba.typeof(data)
        except ValueError:
            kind = type(data).__name__
        link = self.link_for(kind)
        links.park(link, data)
        return link

    def link_for(self, kind: Any) -> Floats:
        """A link to the jitted cost, with room for data of the Numba type `kind`."""
        try:
            room = links.words(kind)
        except TypeError:
            raise InputError(f"a jitted cost's data must be arrays, numbers or tuples of them, not {kind}") from None
        try:
            return self._new_link(links.address_of(self._entry or links.entry_of(self.cost, kind)), room)
        except NumbaError as error:
            raise failure("cost", error, "") from error

    @contextmanager
    def problem(self, free: list[int], link: Floats | None = None) -> Iterator[Problem]:
        """Yield one thread's arguments for the kernels, and afterwards raise whatever the cost raised in them."""
        link = (self._template if link is None else link).copy()
        self._links[id(link)] = link
        link[links.STOP] = self._stopped
        size, work = len(self.parameters.names), np.empty((MATRIX + len(free), len(free)))
        yield link, self.parameters.box, np.array(free, dtype=np.int64), work, blank_states(SPARE_STATES, size)
        del self._links[id(link)]
        if self._stopped:
            raise self._error or KeyboardInterrupt
        if link[links.STOP]:
            raise self._explain(link[links.PARAMS : links.PARAMS + size]) from self._error

    def run(self, work: Callable[[], T], calls: float) -> T:
        """Do `work`, which makes about so many calls of the cost, in such a way that Ctrl-C ends it."""
        if self.compiled and calls * self.seconds < 0.02:
            return work()
        try:
            # Off the main thread, Ctrl-C cannot land inside a ctypes callback, which would swallow it. The search
            # visits wild points on purpose, so NumPy's warnings about them are noise.
            return interruptibly(np.errstate(all="ignore")(work))
        except BaseException:
            self._stop()
            raise

    def calls_per_fit(self, free: list[int]) -> int:
        """Roughly, from a warm start."""
        return 1 + (len(free) - 1) * (4 + len(free) // 4)

    def _new_link(self, address: int, room: int) -> Floats:
        link = np.zeros(links.PARAMS + len(self.parameters.names) + room)
        addresses = link.view(np.int64)
        addresses[links.ENTRY], addresses[links.MINIMISER] = address, minimiser_address()
        link[links.SIZE] = len(self.parameters.names)
        return link

    def _first_call(self) -> float:
        """Try the cost at the start, and return the seconds that it takes."""
        if not callable(self.cost):
            raise InputError(f"cost = {self.cost!r} is not a function of (params, data)")
        start, seconds = self.parameters.start, 0.0
        try:
            for _ in range(2 if self.compiled else 1):  # The first call may compile.
                params, began = start.copy(), time.perf_counter()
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

    def _call_python(self, address: int, size: int) -> float:
        try:
            return float(self.cost(np.array((ctypes.c_double * size).from_address(address)), self.data))
        except BaseException as error:
            self._error = error
            if not isinstance(error, Exception):
                self._stop()
            return links.RAISED

    def _stop(self) -> None:
        self._stopped = True
        for link in list(self._links.values()):
            link[links.STOP] = 1

    def _explain(self, params: Floats) -> InputError:
        where = self.parameters.describe(params)
        if self.compiled:
            try:  # The exception did not survive the C call, so make it happen again.
                self.cost(params.copy(), self.data)
            except Exception as error:
                self._error = error
        if not isinstance(self._error, Exception):
            return InputError(f"cost raised an exception for a mock at {where}; give bounds, or return inf there")
        return InputError(f"{failure('cost', self._error, where)}; give bounds, or return inf there")
