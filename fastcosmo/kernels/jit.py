"""The one JIT policy."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {
    # Kernels run side by side on the pool of threads. Numba's parallel=True hangs after a fork, aborts when two
    # threads call it, and holds up Ctrl-C.
    "nogil": True,
    # These two vectorise sums and fuse multiply-adds. Full fastmath would also make isfinite(nan) true.
    "fastmath": {"reassoc", "contract"},
    # Python's check for division by zero keeps a loop scalar.
    "error_model": "numpy",
}


def kernel(function: F, signature: Any = None, **overrides: Any) -> F:
    """Compile `function` on its first call (or now, given a `signature`), and cache it on disk where possible."""
    dispatcher = numba.njit(**_OPTIONS | overrides)(function)
    if numba.config.DISABLE_JIT:
        return function
    with suppress(RuntimeError):  # A read-only install with no writable home compiles in each process.
        dispatcher.enable_caching()
    if signature is not None:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return cast(F, dispatcher)


def inline(function: F) -> F:
    """A scalar helper that is pasted into its callers, so that their loops still vectorise."""
    return cast(F, numba.njit(**_OPTIONS, forceinline=True)(function))
