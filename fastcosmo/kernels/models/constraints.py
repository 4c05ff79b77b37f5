"""How a fit keeps within a model's constraints. csrc/cosmology/constraints.pxi does the work."""

from typing import NamedTuple


class Squeeze(NamedTuple):
    """A minimiser follows a bound, but stalls at a wall of infinite cost. So the value in this `slot` may stand for the
    same share of what the constraints allow of it, as it has of the range from `low` to `high`. No slot is −1.
    """

    slot: int
    low: float
    high: float
