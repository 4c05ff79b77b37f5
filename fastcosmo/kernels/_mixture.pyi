"""Built from csrc/_mixture.pyx. Every array is contiguous, and every whitening is lower triangular."""

from ..checks import Floats
from ..inference.proposal import Components

def find_densities(mixture: Components, points: Floats, log_density: Floats, distances: Floats | None = None) -> None:
    """Fill ln q[n] at points[n, d], and any distances[k, n], which are squared and in each component's units."""

def expectations(mixture: Components, points: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """For each component: the sum of the weights that it owns, the sum of their squares, and moments[d + 1, d + 1].

    The moments are those of (1, whitened offset), in which a point counts for less the further out it is.
    """

def add_bumps(
    points: Floats, centres: Floats, whitenings: Floats, heights: Floats, squarings: int, sums: Floats
) -> None:
    """Add Σ heights[k] (1 + r²/2m)^−m to sums[n], where r = |whitenings[k] (points[n] − centres[k])|.

    m is 2^squarings, so that the power takes no logarithm.
    """
