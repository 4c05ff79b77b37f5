"""How kernels, which were compiled without it, call a model's function or a constraint.

Each is reached through its entry, a C function of (address, n). At that address lie n redshifts, room for n values, and
the function's other arguments. So a new model needs only one small loop compiled, and one in Python has an entry too.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
from numba import types

from ...checks import Floats, Indices
from ..internals import doubles, load

RAISED = 1.0
"""What an entry returns if its function raises an exception."""


class Functions(NamedTuple):
    """The `entries` of some functions, and places[function, argument] among a model's values, padded with zeros.

    `raised` takes the values at which a function raises an exception. It is NaN until one does.
    """

    entries: Indices
    places: Indices
    raised: Floats


def entry_of(function: Callable[..., Any], count: int, takes_redshift: bool) -> Callable[[int, int], float]:
    """The entry of a jitted function of `count` parameters, ready to be compiled."""
    kind = types.UniTuple(types.float64, count) if count else types.Tuple(())

    def entry(address: int, size: int) -> float:
        block = numba.carray(doubles(address), 2 * size)
        arguments = load(address + 16 * size, kind)
        try:
            for i in range(size):
                block[size + i] = function(*((block[i],) + arguments))  # noqa: RUF005, a form that Numba lacks here
        except Exception:
            return RAISED
        return 0.0

    def entry_without_redshift(address: int, size: int) -> float:
        block = numba.carray(doubles(address), 2)
        try:
            block[1] = function(*load(address + 16, kind))
        except Exception:
            return RAISED
        return 0.0

    return entry if takes_redshift else entry_without_redshift
