"""A model's constraints, which follow its own function among its Functions. Each says only yes or no."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats
from ..jit import bare, kernel
from .entries import Functions, apply

_LOOKS = 64
_HALVINGS = 50


class Squeeze(NamedTuple):
    """A minimiser follows a bound, but stalls at a wall of infinite cost. So the value in this `slot` may stand for the
    same share of what the constraints allow of it, as it has of the range from `low` to `high`. No slot is −1.
    """

    slot: int
    low: float
    high: float


@bare
def holds(functions: Functions, values: Floats, block: Floats) -> bool:
    for which in range(1, len(functions.entries)):
        apply(functions, which, values, block, 1)
        if not block[1] > 0:
            return False
    return True


@bare
def _edge(functions: Functions, slot: int, inside: float, end: float, values: Floats, block: Floats) -> float:
    """How far the constraints let a value go, from one that they allow towards the end of its range."""
    values[slot] = end
    if holds(functions, values, block):
        return end
    for _ in range(_HALVINGS):
        values[slot] = (inside + end) / 2
        if holds(functions, values, block):
            inside = values[slot]
        else:
            end = values[slot]
    return inside


@bare
def squeeze_in(functions: Functions, squeeze: Squeeze, values: Floats, block: Floats) -> None:
    slot, low, high = squeeze
    share = (values[slot] - low) / (high - low)
    for look in range(_LOOKS + 1):  # From both ends inwards.
        inside = high - (high - low) * (look // 2) / _LOOKS if look % 2 else low + (high - low) * (look // 2) / _LOOKS
        values[slot] = inside
        if holds(functions, values, block):
            least = _edge(functions, slot, inside, low, values, block)
            most = _edge(functions, slot, inside, high, values, block)
            values[slot] = min(least + share * (most - least), most)
            return


@kernel
def which_hold(functions: Functions, values: Floats, out: NDArray[np.bool_]) -> None:
    """For each row of values."""
    block = np.zeros(2 + functions.places.shape[1])
    for row in range(len(values)):
        out[row] = holds(functions, values[row], block)
