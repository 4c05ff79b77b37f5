"""A user's function of named parameters, and the entry by which kernels call it: compiled if Numba can, else not."""

import ast
import ctypes
import inspect
import re
import textwrap
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any

import numba
import numpy as np

from ..checks import Floats
from ..errors import InputError
from ..kernels.internals import CALLBACK, ENTRY, address_of
from ..kernels.jit import inline, kernel
from ..kernels.models.entries import RAISED, entry_of
from .captured import constants, snapshot

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_AGREEMENT = 1e-7
_DOMAIN_ERRORS = ("math domain error", "expected a nonnegative input", "expected a positive input")
_JIT = partial(numba.njit, error_model="numpy", boundscheck=True)


def argument_names(role: str, function: object) -> tuple[str, ...]:
    """Its plain ones. A keyword-only argument must have a default, and keeps it."""
    if not callable(function):
        raise InputError(f"{role} = {function!r} is not a function")
    try:
        arguments = inspect.signature(function).parameters.values()
    except ValueError:
        raise InputError(f"{role} does not name its arguments; wrap it in a lambda that does") from None
    for each in arguments:
        if each.kind not in _POSITIONAL and each.default is each.empty:
            raise InputError(f"{role} takes {each}; its arguments must be plain ones, which name the parameters")
    return tuple(each.name for each in arguments if each.kind in _POSITIONAL)


class Formula:
    """A `function` of the parameters `names`, and first of z if it `takes_redshift`. Messages call it by its `role`."""

    def __init__(self, role: str, function: Any, takes_redshift: bool) -> None:
        self.role = role
        self.function = getattr(function, "py_func", function)
        self.takes_redshift = takes_redshift
        self.names = argument_names(role, self.function)
        self._latest: tuple[list[Any], Link] | None = None
        if takes_redshift:
            if self.names[:1] != ("z",):
                raise InputError(f"{role} takes ({', '.join(self.names)}); its first argument must be the redshift, z")
            self.names = self.names[1:]

    def __reduce__(self) -> tuple[Any, ...]:
        """Without its machine code, which another process makes for itself."""
        return Formula, (self.role, self.function, self.takes_redshift)

    @property
    def is_ours(self) -> bool:
        return str(getattr(self.function, "__module__", "")).startswith("fastcosmo.")

    @cached_property
    def source(self) -> str:
        """For the record. Python keeps none for a function that was typed at its prompt."""
        try:
            return textwrap.dedent(inspect.getsource(self.function)).strip()
        except (OSError, TypeError):
            return f"a function of {', '.join(('z',) * self.takes_redshift + self.names)}"

    @cached_property
    def text(self) -> str:
        """The expression that it returns, if its source shows one, as in "w0 + wa < 0"."""
        found = re.findall(rf"lambda {', *'.join(self.names)} *:|\breturn\b", self.source)
        rest = self.source.partition(found[0])[2].strip() if len(found) == 1 else ""
        for end in range(len(rest), 0, -1):  # A lambda's source is the whole statement that holds it.
            with suppress(SyntaxError):
                if not isinstance(expression := ast.parse(rest[:end], mode="eval").body, ast.Tuple):
                    return ast.unparse(expression)
        return f"a function of {', '.join(self.names)}"

    def link(self, z: Floats, trials: Floats) -> "Link":
        """An entry that gives what the function now gives at these redshifts, for each row of arguments in `trials`."""
        if numba.config.DISABLE_JIT:
            return InterpretedLink(self)
        if self.is_ours:
            return _cached_code(self.function, len(self.names), self.takes_redshift)
        code = self._current_code()
        expected = InterpretedLink(self).table(z, trials)
        if not code.slow and code.gives(expected, z, trials):
            return code
        on_arrays = InterpretedLink(self, takes_arrays=True)
        takes_arrays = bool(np.isfinite(expected).any()) and on_arrays.gives(expected, z, trials)
        return InterpretedLink(self, code.slow or "Numba's values of it are not Python's", takes_arrays)

    def _current_code(self) -> "Link":
        """Numba takes the variables about a function for constants, so it compiles again when one has changed."""
        now = constants(self.function)
        latest = self._latest
        if latest is None or latest[0] != now:
            latest = self._latest = now, self._compile()
        return latest[1]

    def _compile(self) -> "Link":
        if not inspect.isfunction(self.function):
            return Link(0, f"Numba cannot compile a {type(self.function).__name__}")
        try:
            entry = entry_of(snapshot(self.function, _JIT), len(self.names), self.takes_redshift)
            code = numba.cfunc(ENTRY)(entry)
        except Exception as error:
            return Link(0, f"Numba cannot compile it ({_cause(error)})")
        return Link(code.address, code=code)


class Link:
    """The `address` of an entry, the `code` that must be kept alive there, and why it is `slow`, if it is."""

    error: BaseException | None = None

    def __init__(self, address: int, slow: str = "", code: object = None) -> None:
        self.address = address
        self.slow = slow
        self.code = code

    def __call__(self, z: Floats, arguments: Floats) -> Floats:
        """The function's values, or NaN if it raises."""
        block = np.concatenate([z, z, arguments])
        has_raised = CALLBACK(self.address)(block.ctypes.data, len(z)) == RAISED
        if self.error is not None and not isinstance(self.error, Exception):
            raise self.error
        return np.full(len(z), np.nan) if has_raised else block[len(z) : 2 * len(z)]

    def table(self, z: Floats, trials: Floats) -> Floats:
        """values[trial, z], of which an exception costs only its own row."""
        values = np.empty((len(trials), len(z)))
        for k, row in enumerate(trials):
            values[k] = self(z, row)
            self.error = None
        return values

    def gives(self, expected: Floats, z: Floats, trials: Floats) -> bool:
        found = self.table(z, trials)
        neither = ~np.isfinite(found) & ~np.isfinite(expected)
        return bool(np.all(neither | np.isclose(found, expected, rtol=_AGREEMENT, atol=_AGREEMENT)))


class InterpretedLink(Link):
    """An entry that calls back to Python. After an `error`, Ctrl-C included, it fails at once, so that work ends."""

    def __init__(self, formula: Formula, slow: str = "", takes_arrays: bool = False) -> None:
        self._function = snapshot(formula.function)
        self._formula = formula
        self._takes_arrays = takes_arrays and formula.takes_redshift
        code = CALLBACK(self._entry)
        super().__init__(ctypes.cast(code, ctypes.c_void_p).value or 0, slow, code)

    def _entry(self, address: int, size: int) -> float:
        if self.error is not None:
            return RAISED
        names = self._formula.names
        block = np.ctypeslib.as_array((ctypes.c_double * (2 * size + len(names))).from_address(address))
        try:
            with np.errstate(all="ignore"):
                block[size : 2 * size] = self._values(block[:size], block[2 * size :])
        except Exception as error:
            where = ", ".join(f"{name} = {value:.6g}" for name, value in zip(names, block[2 * size :], strict=True))
            found = f"{self._formula.role} raised {type(error).__name__}{f' at {where}' if where else ''}"
            self.error = InputError(f"{found}: {error}")
            self.error.__cause__ = error
        except BaseException as error:
            self.error = error
        return 0.0 if self.error is None else RAISED

    def _values(self, z: Floats, arguments: Floats) -> Any:
        if not self._formula.takes_redshift:
            return self._value(*arguments)
        if self._takes_arrays:
            with suppress(Exception):  # One redshift at a time then tells a point to exclude from a fault.
                return self._function(z.copy(), *arguments)
        return [self._value(each, *arguments) for each in z]

    def _value(self, *arguments: float) -> float:
        """NaN for arithmetic that fails, as it is in compiled code."""
        try:
            found = self._function(*arguments)
        except (ZeroDivisionError, OverflowError):
            return np.nan
        except ValueError as error:
            if str(error).startswith(_DOMAIN_ERRORS):
                return np.nan
            raise
        if not isinstance(found, float) and (np.ndim(found) or np.asarray(found).dtype.kind not in "biuf"):
            raise TypeError(f"it returned {found!r}, and not one real number")
        return float(found)


@cache
def _cached_code(function: Any, count: int, takes_redshift: bool) -> Link:
    """Ours are cached on disk. A user's may read a variable that the cache would not follow."""
    entry = kernel(entry_of(snapshot(function, inline), count, takes_redshift))
    return Link(address_of(entry), code=entry)


def _cause(error: Exception) -> str:
    """The first line of Numba's long message that says what it met."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and "pipeline" not in line]
    return (
        textwrap.shorten(re.split(": Cannot determine| of type Module", lines[0])[0], 120)
        if lines
        else type(error).__name__
    )
