"""The loop over mocks from a user's jitted simulator."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from ...checks import Floats
from ..internals import result_type
from .link import park


@functools.cache
def mock_loop(simulate: Callable[..., Any], ratio_address: int) -> Callable[..., None]:
    """A compiled loop that fills `out` with likelihood ratios, from the engine's C function at `ratio_address`."""
    likelihood_ratio = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_ssize_t)(ratio_address)

    @numba.njit(nogil=True)
    def loop(mocks: int, link: Floats, halted: Any, truth: Floats, rng: np.random.Generator, out: Floats) -> None:
        params = np.empty(len(truth))
        for mock in range(len(out)):
            if halted[0]:
                return
            for i in range(len(params)):
                params[i] = truth[i]
            data = simulate(params, rng)
            park(link, len(params), data)
            out[mock] = likelihood_ratio(mocks)
            park(link, len(params), data)  # Numba frees the mock after its last use, which must follow the fits.

    return loop


def mock_type(simulate: Any) -> Any:
    """The Numba type of what a jitted `simulate` returns."""
    arguments = types.float64[::1], types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
    return result_type(simulate, *arguments)
