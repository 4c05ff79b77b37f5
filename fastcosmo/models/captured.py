"""The variables that a user's function reads from around it, which may change between one fit and the next."""

import copy
import inspect
import numbers
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np


def snapshot(function: Any, wrap: Callable[[Any], Any] = lambda each: each) -> Any:
    """A wrapped copy that keeps those variables as they are now. So do its helpers in the same module."""
    helpers: dict[Any, Any] = {}

    def kept(value: Any) -> Any:
        if not _is_helper(value, function):
            return _copied(value)
        if value not in helpers:
            scope = dict(value.__globals__)
            cells = tuple(types.CellType() for _ in value.__closure__ or ())
            twin = types.FunctionType(value.__code__, scope, None, _copied(value.__defaults__), cells)
            twin.__kwdefaults__ = _copied(value.__kwdefaults__)
            helpers[value] = wrap(twin)
            scope.update({name: kept(scope[name]) for name in _names(value.__code__) if name in scope})
            for cell, original in zip(cells, value.__closure__ or (), strict=True):
                cell.cell_contents = kept(original.cell_contents)
        return helpers[value]

    return kept(function)


def constants(function: Any) -> list[Any]:
    """What Numba would freeze into its code. Two such lists are equal only if the same code serves."""
    seen: set[Any] = set()

    def within(value: Any, names: tuple[str, ...]) -> Iterator[Any]:
        if _is_helper(value, function):
            yield value.__code__
            if value not in seen:
                seen.add(value)
                names = _names(value.__code__)
                read = [value.__globals__[name] for name in names if name in value.__globals__]
                cells = [cell.cell_contents for cell in value.__closure__ or ()]
                yield from within((value.__defaults__, *read, *cells), names)
        elif inspect.ismodule(value):
            if (value, names) not in seen:
                seen.add((value, names))
                yield from within(tuple(vars(value)[name] for name in names if name in vars(value)), names)
        elif isinstance(value, tuple):
            for each in value:
                yield from within(each, names)
        elif isinstance(value, np.ndarray):
            yield value.shape, value.dtype, value.tobytes()
        else:
            yield repr(value) if isinstance(value, numbers.Number | np.generic | str) else id(value)

    return list(within(function, ()))


def _is_helper(value: Any, function: Any) -> bool:
    return inspect.isfunction(value) and value.__module__ == getattr(function, "__module__", None)


def _names(code: types.CodeType) -> tuple[str, ...]:
    """The globals and attributes that it names, in its comprehensions and inner functions too."""
    inner = (name for each in code.co_consts if inspect.iscode(each) for name in _names(each))
    return (*code.co_names, *inner)


def _copied(value: Any) -> Any:
    """Or the value itself, if like a module or an open file it has no copy."""
    try:
        return copy.deepcopy(value)
    except Exception:
        return value
