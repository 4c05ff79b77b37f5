"""A cost with its data and parameters, checked and made ready for the fitting kernels."""

import functools
import math
import numbers
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import is_jitted

from ..checks import Floats
from ..errors import InputError
from ..kernels.internals import NumbaError, address_of, has_option, words
from ..kernels.optimiser._engine import EXCEPTION, Fitter
from ..kernels.optimiser.link import entry_of, park
from ..kernels.pool import interruptibly
from ..records import digest
from .parameters import Parameters

T = TypeVar("T")
Cost = Callable[[Floats, Any], float]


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


class Objective:
    """What the kernels need to minimise `cost(params, data)`. It serves one call of a public function."""

    def __init__(self, cost: Cost, data: Any, parameters: Parameters) -> None:
        self.cost = cost
        self.compiled = is_compiled(cost)
        self._begin(native(data) if self.compiled else data, parameters)
        self.seconds = self._first_call()
        # Python's lock would undo the pool, and a cost with Numba's own threads aborts if two threads call it.
        self.threads = None if self.compiled and not has_option(cost, "parallel") else 1

    def _begin(self, data: Any, parameters: Parameters) -> None:
        self.data = data
        self.parameters = parameters
        self.halted = np.zeros(1, dtype=bool)
        self._attached: tuple[Floats, int] | None = None  # A link to the data, and the entry, for every fitter.
        self._raised: tuple[Floats, BaseException | None] | None = None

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

    @contextmanager
    def fitter(self, free: list[int]) -> Iterator[Fitter]:
        """Yield an engine for one thread. To it, a point where the cost raises an exception has no finite cost."""
        fitter = Fitter(self.parameters.box, free, self.halted)
        if self._attached:
            fitter.attach(self._attached[0].copy(), self._attached[1])
        else:
            self.point_at(fitter, self.data)
            self._attached = (fitter.link.copy(), fitter.entry) if self.compiled else None
        yield fitter
        if self.halted[0]:
            raise fitter.error or KeyboardInterrupt
        if self._raised is None and fitter.raised_at is not None:
            self._raised = fitter.raised_at, fitter.error

    def exception(self) -> InputError | None:
        """The first exception that the cost has raised in a fit, if any, with the parameters there."""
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
        """Give a fitter the cost of `data`, which the caller keeps alive."""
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

    def run(self, work: Callable[[], T]) -> T:
        """Do `work` in such a way that Ctrl-C ends it on every thread."""
        try:
            if self.compiled:
                return work()
            # On another thread, what a signal's handler raises cannot pass for an exception of the cost's. The search
            # visits wild points on purpose, so NumPy's warnings about them are noise.
            return interruptibly(np.errstate(all="ignore")(work))
        except BaseException:
            self.halted[0] = True
            raise

    def calls_per_fit(self, free: list[int]) -> int:
        """Roughly, from a warm start."""
        return 1 + max(len(free) - 1, 0) * (4 + len(free) // 4)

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


class Installed(Objective):
    """One of the package's own, which was compiled at install. `link_to(data, size)` makes what its `entry` takes.

    A call takes about so many `seconds`.
    """

    def __init__(
        self,
        entry: int,
        link_to: Callable[[Any, int], Floats],
        data: Any,
        parameters: Parameters,
        seconds: float,
        threads: int | None = None,
    ) -> None:
        self._begin(data, parameters)
        self.compiled = True
        self.seconds = seconds
        self.threads = threads
        self._entry = entry
        self._link_to = link_to

    def point_at(self, fitter: Fitter, data: Any) -> None:
        fitter.attach(self._link_to(data, len(self.parameters.names)), self._entry)
