"""What the megamasers' kernels take. A table has one column for each galaxy, and parameters are (H0, Ωm, σ_pec)."""

from typing import NamedTuple

# The rows of a table. SCATTER_WEIGHT is 1 / a galaxy's variance without σ_pec, or zero if it pays nothing for σ_pec.
VELOCITY, VELOCITY_ERR, DISTANCE, WIDTH, SKEW, SCATTER_WEIGHT = range(6)
# Added to a velocity's variance, so that the weight of an exact one is finite.
LEAST_VARIANCE = 1e-8


class Span(NamedTuple):
    """A nuisance parameter's start and bounds. A step at most halves or doubles its distance from `origin`."""

    start: float
    low: float
    high: float
    origin: float
