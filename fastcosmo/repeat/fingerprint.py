"""A hash of a user's function: its code and the values that it can see, but not its name, file or address."""

import dis
import hashlib
import inspect
import pickle
import site
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba.extending import is_jitted

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def fingerprint(function: Callable[..., Any]) -> str:
    """SHA-256 of the function's bytecode, defaults, closure and the globals that it names, and so on through those.

    What belongs to an installed library other than the function's own counts by its name alone.
    """
    return _Hasher(str(getattr(function, "__module__", "")).partition(".")[0]).hash(function)


class _Hasher:
    def __init__(self, package: str) -> None:
        self._package = package
        # Holding each object keeps its id from being used again.
        self._seen: dict[int, tuple[Any, str]] = {}

    def hash(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str, bytes, range):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            sha = hashlib.sha256(type(value).__name__.encode())
            for part in self._parts(value):
                sha.update(
                    hashlib.sha256(part if isinstance(part, bytes) else ascii(self.hash(part)).encode()).digest()
                )
            self._seen[id(value)] = value, sha.hexdigest()
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if kind in (tuple, list):
            yield from value
        elif kind is dict:
            yield from value.items()
        elif kind in (set, frozenset):
            yield from sorted(map(self.hash, value))
        elif kind is np.ndarray and not value.dtype.hasobject:
            yield from (str(value.dtype), value.shape, value.tobytes())
        elif isinstance(value, types.CodeType):
            yield from (value.co_code, value.co_exceptiontable, value.co_consts, value.co_names)
        elif isinstance(value, types.FunctionType):
            yield from self._function(value)
        elif isinstance(value, types.ModuleType):
            yield value.__name__
        elif isinstance(value, type):
            yield from self._class(value)
        elif isinstance(value, property):
            yield value.fget
        elif is_jitted(value):  # Its pickle has a random id.
            yield value.py_func
        else:
            yield value.__wrapped__ if "__wrapped__" in dir(value) else None
            yield from self._object(value)

    def _function(self, function: types.FunctionType) -> Iterator[Any]:
        cells = [each for cell in function.__closure__ or () for each in _contents(cell)]
        yield cells
        if self._is_library(function.__globals__.get("__name__", "")):
            yield function.__qualname__
            return
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        names = _loaded(function.__code__, "LOAD_GLOBAL", "LOAD_NAME")
        reached = [function.__globals__[name] for name in names if name in function.__globals__]
        attributes = _loaded(function.__code__, "LOAD_ATTR", "LOAD_METHOD")
        yield reached
        for module in (*reached, *cells):  # Settings that are read as `config.CUT`.
            if isinstance(module, types.ModuleType) and not self._is_library(module.__name__):
                yield [vars(module)[name] for name in attributes if name in vars(module)]

    def _class(self, kind: type) -> Iterator[Any]:
        yield kind.__qualname__
        if not self._is_library(kind.__module__):
            yield kind.__bases__
            for name, member in vars(kind).items():
                if inspect.isfunction(member) or not (name.startswith("__") or name == "_abc_impl"):
                    yield name, member

    def _object(self, value: Any) -> Iterator[Any]:
        """What pickle would store. Locks, open files and the like count by their type alone."""
        try:
            reduced = value.__reduce_ex__(4)
        except (TypeError, RuntimeError, pickle.PicklingError):
            return
        for part in (reduced,) if isinstance(reduced, str) else reduced:
            yield list(part) if isinstance(part, Iterator) else part

    def _is_library(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package == "fastcosmo" or package in sys.stdlib_module_names:
            return True
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        return package != self._package and file.startswith(_LIBRARIES)


def _loaded(code: types.CodeType, *operations: str) -> list[str]:
    """The names that these operations load, in the code and in the functions and comprehensions within it."""
    names = [each.argval for each in dis.get_instructions(code) if each.opname in operations]
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return names + [name for each in inner for name in _loaded(each, *operations)]


def _contents(cell: types.CellType) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:  # The variable has no value yet.
        return []
