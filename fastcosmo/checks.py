"""Validation of arguments at the public boundary."""

import difflib
import functools
import inspect
import math
import numbers
import secrets
from collections.abc import Callable, Collection
from typing import Any, TypeVar, is_typeddict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError, KeywordError

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Public = TypeVar("Public", bound=Callable[..., Any])


def require(holds: ArrayLike, name: str, values: Floats, fault: str) -> None:
    """Raise for the first element of `values` where `holds` is false, as in "z[3] = -0.2 is negative"."""
    if not np.all(holds):
        where = np.unravel_index(np.argmin(holds), values.shape)
        index = f"[{', '.join(map(str, where))}]" if where else ""
        raise InputError(f"{name}{index} = {values[where]:.10g} {fault}")


def floats(name: str, values: ArrayLike) -> Floats:
    """`values` as a float64 array of the same shape, copied only if need be. Masked entries become NaN."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers: {error}") from None
    return array if array.flags.aligned else array.copy()  # Kernels step by whole numbers, and packed records do not.


def finite(name: str, values: ArrayLike) -> Floats:
    """Like `floats`, and refuses NaN and infinity."""
    array = floats(name, values)
    require(np.isfinite(array), name, array, "is not finite")
    return array


def redshifts(z: ArrayLike) -> Floats:
    """Finite, and not negative."""
    values = finite("z", z)
    require(values >= 0, "z", values, "is negative")
    return values


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """One finite real number in [low, high]."""
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{name} = {value!r} is not a finite number")
    if not low <= float(value) <= high:
        raise InputError(f"{name} = {value} is outside [{low:g}, {high:g}]")
    return float(value)


def count(name: str, value: object, low: int = 1, high: int | None = None) -> int:
    """One whole number in [low, high]."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise InputError(f"{name} = {value!r} is not an integer")
    if int(value) < low:
        raise InputError(f"{name} = {value} is below the minimum of {low:,}")
    if high is not None and int(value) > high:
        raise InputError(f"{name} = {value:,} is above the limit of {high:,}")
    return int(value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    """One of the `options`."""
    if not isinstance(value, str) or value not in options:
        advice = f"; did you mean {near!r}?" if (near := nearest(value, options)) else ""
        raise InputError(f"{name} = {value!r} is not one of {', '.join(map(repr, options))}{advice}")
    return value


def listed(given: Any) -> list[Any]:
    """Some names as a list. One name stands for a list of it, and not of its letters."""
    return [given] if isinstance(given, str) else list(given)


def nearest(word: object, known: Collection[str], likeness: float = 0.6) -> str | None:
    """The known word that `word` may be a slip for, whatever their cases. With a `likeness` of 0, any will do."""
    if not isinstance(word, str):
        return None
    by_lower_case = {str(each).lower(): each for each in known}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=likeness)
    return by_lower_case[close[0]] if close else None


def keywords(passed_on: Any = None) -> Callable[[Public], Public]:
    """A decorator for a public function or class, which then answers a mistyped keyword with the nearest right one.

    Its `**options` are the keys of the TypedDict `passed_on`, or the keyword-only arguments of that function.
    """

    def decorate(public: Any) -> Any:
        function = public.__init__ if inspect.isclass(public) else public
        names = _keywords_of(function, (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY))
        if is_typeddict(passed_on):
            names += passed_on.__annotations__
        elif passed_on:
            names += _keywords_of(passed_on, (inspect.Parameter.KEYWORD_ONLY,))
        known = frozenset(names)

        @functools.wraps(function)
        def checked(*arguments: Any, **given: Any) -> Any:
            if known.issuperset(given):
                return function(*arguments, **given)
            wrong = next(name for name in given if name not in known)
            near = nearest(wrong, names)
            advice = f"did you mean {near!r}?" if near else f"it takes {', '.join(dict.fromkeys(names)) or 'none'}"
            raise KeywordError(f"{public.__qualname__} has no keyword {wrong!r}; {advice}")

        if function is public:
            return checked
        public.__init__ = checked
        return public

    return decorate


def check_keywords_of_methods(cls: type) -> None:
    """Put `keywords` on each of a class's own public methods that has options, unless it takes any keyword."""
    for name, method in list(vars(cls).items()):
        if name.startswith("_") or not inspect.isfunction(method):
            continue
        has_options = method.__defaults__ or method.__kwdefaults__
        if has_options and not method.__code__.co_flags & inspect.CO_VARKEYWORDS:
            setattr(cls, name, keywords()(method))


def _keywords_of(function: Callable[..., Any], kinds: Collection[Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind in kinds and each.name not in ("self", "cls")]


def method(value: object) -> str:
    """How to sample a posterior: "auto" is the quickest sound way, and "emcee" is a chain that cross-checks it."""
    return "auto" if isinstance(value, str) and value == "quadrature" else choice("method", value, ("auto", "emcee"))


def flag(name: str, value: object) -> bool:
    """True or False. Any other value is refused, since the text "False" would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} = {value!r} is not True or False")
    return bool(value)


def level(cl: object) -> float:
    """A confidence level, strictly between 0 and 1."""
    value = number("cl", cl)
    if not 0 < value < 1:
        raise InputError(f"cl = {cl} is not between 0 and 1; 95% is cl=0.95")
    return value


def effective_size(value: object) -> int:
    """The number of independent samples that a posterior is to be worth."""
    return count("effective_size", value, low=10, high=10**7)


def restarts(value: object) -> int:
    """The least number of fits from scattered points in the search for a best fit."""
    return count("restarts", value, low=0, high=10**6)


def seed(value: object) -> int:
    """The given seed, or for None a fresh one, so that every result can record the seed that repeats it."""
    return secrets.randbits(32) if value is None else count("seed", value, low=0)
