"""How the engine, which was compiled without it, calls a jitted cost.

A cost is reached through its entry, a C function of (address, n). At that address lies a link: n parameters, and after
them the native form of the data. Each thread has its own link. A new cost then needs only its entry compiled.

Numba's `types.FunctionType` would do without the link, but takes 40 µs to enter a kernel, and an engine that took it
would be compiled anew for each type of data.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ...checks import Floats
from ..internals import doubles, load, store
from ..jit import inline, kernel


@kernel
def park(link: Floats, size: int, data: Any) -> None:
    """Point the link at `data`, which the caller must keep alive."""
    store(np.intp(link.ctypes.data) + 8 * size, data)


@inline
def arguments(address: int, size: int, kind: Any) -> tuple[Floats, Any]:
    """Within an entry: the parameters, and the data, whose Numba type is `kind`."""
    return numba.carray(doubles(address), size), load(address + 8 * size, kind)


@functools.cache
def entry_of(cost: Callable[..., float], kind: Any, exception: float) -> Any:
    """The entry of a user's jitted cost, for data of the Numba type `kind`. It returns `exception` if that raises."""

    # None of the package's options, which the cost would inherit.
    @numba.njit
    def entry(address: int, size: int) -> float:
        params, data = arguments(address, size, kind)
        try:
            return cost(params, data)
        except Exception:
            return exception

    return entry
