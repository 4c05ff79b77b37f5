"""The sum of many Student's t bumps, at many points."""

import numpy as np

from ..checks import Floats
from .jit import kernel

# So many points stay in the fastest cache while every bump passes over them.
_BLOCK = 256


@kernel
def add_bumps(
    points: Floats, centres: Floats, whitenings: Floats, heights: Floats, squarings: int, sums: Floats
) -> None:
    """Add Σ heights[k] (1 + r²/2m)^−m to sums[n], where r = |whitenings[k] (points[n] − centres[k])|.

    Each whitening is lower triangular. m is 2^squarings, so that the power takes no logarithm.
    """
    size = points.shape[1]
    step = 0.5 / 2**squarings
    columns, whitened, bumps = np.empty((size, _BLOCK)), np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, len(points), _BLOCK):
        count = min(_BLOCK, len(points) - start)
        part = sums[start : start + count]
        for n in range(count):
            for j in range(size):
                columns[j, n] = points[start + n, j]
        for k in range(len(centres)):
            for n in range(count):
                bumps[n] = 1.0
            for i in range(size):
                for n in range(count):
                    whitened[n] = 0.0
                for j in range(i + 1):
                    entry = whitenings[k, i, j]
                    centre = centres[k, j]
                    for n in range(count):
                        whitened[n] += entry * (columns[j, n] - centre)
                for n in range(count):
                    bumps[n] += step * whitened[n] * whitened[n]
            for _ in range(squarings):
                for n in range(count):
                    bumps[n] *= bumps[n]
            height = heights[k]
            for n in range(count):
                part[n] += height / bumps[n]
