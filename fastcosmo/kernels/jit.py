"""The one JIT policy."""

import functools
import hashlib
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import CPUDispatcher

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    # Kernels run side by side on the pool of threads. Numba's parallel=True hangs after a fork, aborts when two
    # threads call it, and holds up Ctrl-C.
    "nogil": True,
    # These two vectorise sums and fuse multiply-adds. Full fastmath would also make isfinite(nan) true.
    "fastmath": {"reassoc", "contract"},
    # Python's check for division by zero keeps a loop scalar.
    "error_model": "numpy",
}


class _Kernel(CPUDispatcher):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except SystemError as error:
            # A signal that is handled while Numba builds a returned tuple of arrays comes out wrapped in SystemErrors.
            # Left so, Ctrl-C would pass for a failure of the computation, which a run of repeats records and survives.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None


def kernel(function: F, **overrides: Any) -> F:
    """Compile `function` on its first call, and cache it on disk where possible."""
    # Numba's cache misses a change to a callee in another file, and so would run old code after an upgrade.
    # It names its files after the function, so a name that follows those other files keeps it honest.
    function.__qualname__ += f"_{_fingerprint(Path(inspect.getfile(function)))}"
    dispatcher: Any = numba.njit(**_OPTIONS | overrides)(function)
    if dispatcher is function:  # NUMBA_DISABLE_JIT is set.
        return function
    dispatcher.__class__ = _Kernel
    with suppress(RuntimeError):  # A read-only install with no writable home compiles in each process.
        dispatcher.enable_caching()
    return cast(F, dispatcher)


def inline(function: F) -> F:
    """A scalar helper that is pasted into its callers, so that their loops still vectorise."""
    return cast(F, numba.njit(**_OPTIONS, forceinline=True)(function))


@functools.cache
def _fingerprint(path: Path) -> str:
    """A short hash of a kernel module and of every kernel module that it imports, in any folder.

    tests/test_layers.py holds kernels to the one form of import that this follows.
    """
    source, tree = path.read_text(encoding="utf-8"), Path(__file__).parent
    imports = re.findall(r"^from (\.+)([\w.]+) import", source, flags=re.MULTILINE)
    modules = [path.parents[len(dots) - 1] / f"{name.replace('.', '/')}.py" for dots, name in imports]
    parts = [source, *(_fingerprint(module) for module in modules if module.is_relative_to(tree))]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:8]
