"""The parameters of a cost: their names, starting values and bounds."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..checks import Floats
from ..errors import InputError

Bounds = Mapping[str, tuple[float | None, float | None]]
Fixed = Iterable[str] | Mapping[str, float]

# Each node of a profile keeps a Hessian, and measuring one takes n² calls.
MAX_PARAMETERS = 200


@dataclass(frozen=True)
class Parameters:
    """Names, starting values, and a `box` of lower and upper bounds, which are equal for a fixed parameter."""

    names: tuple[str, ...]
    start: Floats
    box: Floats

    @classmethod
    def checked(cls, start: Mapping[str, float], bounds: Bounds | None, fixed: Fixed | None) -> "Parameters":
        if not isinstance(start, Mapping) or not start or not all(isinstance(name, str) for name in start):
            raise InputError(f"start = {start!r} must map each parameter's name to a value, as in {{'a': 1.0}}")
        checks.count("the number of parameters", len(start), high=MAX_PARAMETERS)
        names = tuple(start)
        values = [checks.number(f"start[{name!r}]", value) for name, value in start.items()]
        box = np.repeat([[-math.inf], [math.inf]], len(names), axis=1)
        if not isinstance(bounds, Mapping | None):
            raise InputError(f"bounds = {bounds!r} must map names to pairs, as in {{'a': (0, None)}}")
        for name, pair in (bounds or {}).items():
            box[:, _position(names, name, "bounds")] = ends(f"bounds[{name!r}]", pair)
        if not isinstance(fixed, Iterable | None):
            raise InputError(f"fixed = {fixed!r} must list names, or map them to values")
        held = [_position(names, name, "fixed") for name in checks.listed(() if fixed is None else fixed)]
        if isinstance(fixed, Mapping):
            for i, (name, value) in zip(held, fixed.items(), strict=True):
                values[i] = checks.number(f"fixed[{name!r}]", value)
        for name, value, low, high in zip(names, values, *box.tolist(), strict=True):
            if not low <= value <= high:
                raise InputError(f"{name} starts at {value:g}, outside its bounds [{low:g}, {high:g}]")
        for i in held:
            box[:, i] = values[i]
        return cls(names, np.array(values), box)

    def free(self, *scanned: str) -> list[int]:
        """The indices of the parameters that may move, with the `scanned` ones last."""
        last = [_position(self.names, name, "scan") for name in scanned]
        moving = [i for i, (low, high) in enumerate(zip(*self.box.tolist(), strict=True)) if low < high]
        for name, i in zip(scanned, last, strict=True):
            if i not in moving:
                raise InputError(f"scan names {name!r}, which is fixed")
        return [i for i in moving if i not in last] + last

    def grid(self, name: str, values: Any) -> Floats:
        """A checked copy of the values at which `name` is to be scanned."""
        grid = checks.floats("grid", values).copy()
        if grid.ndim != 1 or not 0 < len(grid) <= 10**6:
            raise InputError(f"grid has shape {grid.shape}; give from 1 to a million values of {name} in a row")
        low, high = self.box[:, self.names.index(name)].tolist()
        least, most = grid.min(), grid.max()
        if not (low <= least and most <= high and math.isfinite(most - least)):
            checks.finite("grid", grid)
            checks.require((low <= grid) & (grid <= high), "grid", grid, f"is outside {name}'s [{low:g}, {high:g}]")
        return grid

    def describe(self, values: Iterable[float]) -> str:
        return ", ".join(f"{name} = {value:.8g}" for name, value in zip(self.names, values, strict=False))


def ends(name: str, pair: Any) -> tuple[float, float]:
    """A pair of bounds as floats. None is no bound."""
    try:
        low, high = pair
    except (TypeError, ValueError):
        raise InputError(f"{name} = {pair!r} is not a pair (lower, upper)") from None
    low = -math.inf if low is None else low
    high = math.inf if high is None else high
    if not (isinstance(low, numbers.Real) and isinstance(high, numbers.Real) and low <= high):
        raise InputError(f"{name} = {pair!r} is not two numbers with the lower one first")
    return float(low), float(high)


def _position(names: Sequence[str], name: object, argument: str) -> int:
    if name not in names:
        raise InputError(f"{argument} names {name!r}, which is not in start: {', '.join(names)}")
    return names.index(name)
