"""Validation of arguments at the public boundary."""

import math
import numbers
import secrets
from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

Floats = NDArray[np.float64]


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
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers: {error}") from None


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
        raise InputError(f"{name} = {value!r} is not one of {', '.join(map(repr, options))}")
    return value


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


def seed(value: object) -> int:
    """The given seed, or for None a fresh one, so that every result can record the seed that repeats it."""
    return secrets.randbits(32) if value is None else count("seed", value, low=0)
