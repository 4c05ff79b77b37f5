"""The one JIT policy."""

import functools
import hashlib
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from .internals import Kernel, captured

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


def kernel(function: F, **overrides: Any) -> F:
    """Compile `function` on its first call, and cache it on disk where possible.

    A call from another kernel costs no wrapper and no machine code of its own, so helpers need no other decorator.
    """
    if numba.config.DISABLE_JIT:
        # Machine code overflows and divides by zero without a word. An inline helper runs within its caller's state.
        return function if overrides.get("forceinline") else np.errstate(all="ignore")(function)
    # The name keys the cache, and labels the machine code. So it has to follow all that the code is made from.
    made_from = _fingerprint(Path(inspect.getfile(function))).encode() + captured(function)
    function.__qualname__ += f"_{hashlib.sha256(made_from).hexdigest()[:12]}"
    return cast(F, Kernel(function, _OPTIONS | overrides))


def inline(function: F) -> F:
    """A scalar helper that is pasted into its callers, so that their loops still vectorise. Its callees must be too."""
    return kernel(function, forceinline=True)


@functools.cache
def _fingerprint(path: Path) -> str:
    """A short hash of a kernel module and of every kernel module that it imports, in any folder.

    tests/test_layers.py holds kernels to the one form of import that this follows.
    """
    source = path.read_text(encoding="utf-8")
    tree = Path(__file__).parent
    imports = re.findall(r"^from (\.+)([\w.]+) import", source, flags=re.MULTILINE)
    modules = [path.parents[len(dots) - 1] / f"{name.replace('.', '/')}.py" for dots, name in imports]
    # parameter.py has the order of a model's values.
    followed = [each for each in modules if each.is_relative_to(tree) or each.name == "parameter.py"]
    parts = [source, *(_fingerprint(module) for module in followed if module.exists())]
    return hashlib.sha256("".join(parts).encode()).hexdigest()
