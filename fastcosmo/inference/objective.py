"""A cost with its data and parameters, checked and made ready for the fitting kernels."""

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
from ..kernels.fitting._engine import EXCEPTION, Fitter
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
        self.halted = np.zeros(1, dtype=bool)
        self._entry, self._kind = entry, kind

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

    @contextmanager
    def fitter(self, free: list[int]) -> Iterator[Fitter]:
        """Yield an engine for one thread, and afterwards raise whatever the cost raised in it."""
        fitter = Fitter(self.parameters.box, free, self.halted)
        self.point_at(fitter, self.data)
        yield fitter
        if self.halted[0]:
            raise fitter.error or KeyboardInterrupt
        if fitter.raised:
            raise self._explain(fitter) from self._error

    def point_at(self, fitter: Fitter, data: Any) -> None:
        """Give a fitter the cost of `data`, which the caller keeps alive."""
        size = len(self.parameters.names)
        if not self.compiled:
            fitter.attach(np.empty(size), function=lambda params: self.cost(params, data))
            return
        try:
            kind = self._kind or numba.typeof(data)
        except ValueError:
            kind = type(data).__name__
        self.make_room(fitter, kind)
        links.park(fitter.link, size, data)

    def make_room(self, fitter: Fitter, kind: Any) -> None:
        """Give a fitter the jitted cost, and a link with room for data of the Numba type `kind`."""
        try:
            room = links.words(kind)
        except TypeError:
            raise InputError(f"a jitted cost's data must be arrays, numbers or tuples of them, not {kind}") from None
        try:
            entry = links.address_of(self._entry or links.entry_of(self.cost, kind, EXCEPTION))
        except NumbaError as error:
            raise failure("cost", error, "") from error
        fitter.attach(np.empty(len(self.parameters.names) + room), entry)

    def run(self, work: Callable[[], T], calls: float) -> T:
        """Do `work`, which makes about so many calls of the cost, in such a way that Ctrl-C ends it."""
        if self.compiled and calls * self.seconds < 0.02:
            return work()
        try:
            # Off the main thread, the work leaves that thread free to take Ctrl-C. The search
            # visits wild points on purpose, so NumPy's warnings about them are noise.
            return interruptibly(np.errstate(all="ignore")(work))
        except BaseException:
            self.halted[0] = True
            raise

    def calls_per_fit(self, free: list[int]) -> int:
        """Roughly, from a warm start."""
        return 1 + (len(free) - 1) * (4 + len(free) // 4)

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

    def _explain(self, fitter: Fitter) -> InputError:
        params, self._error = fitter.link[: len(self.parameters.names)], fitter.error
        where = self.parameters.describe(params)
        if self.compiled:
            try:  # The exception did not survive the C call, so make it happen again.
                self.cost(params.copy(), self.data)
            except Exception as error:
                self._error = error
        if not isinstance(self._error, Exception):
            return InputError(f"cost raised an exception for a mock at {where}; give bounds, or return inf there")
        return InputError(f"{failure('cost', self._error, where)}; give bounds, or return inf there")
