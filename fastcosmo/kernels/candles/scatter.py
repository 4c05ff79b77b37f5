"""−2 ln L of residuals under each law of candles/relation/scatter.py, with no 2π term."""

import math
from functools import partial
from typing import NamedTuple

from ...checks import Floats
from ..elementary import log
from ..expansion.nodes import Indices
from ..jit import kernel
from .normal import normal_cdf

# Helpers that allocate nothing compile sooner without reference counts.
pasted = partial(kernel, forceinline=True, _nrt=False)


class Residuals(NamedTuple):
    """Each candle's r and s², and room for the factors of a product."""

    residual: Floats
    variance: Floats
    factors: Floats


class Stations(NamedTuple):
    """A few `heights` whose `weights` stand for the candles' headrooms in a sum of ln Φ, if the limit is at
    least as wide as `narrowest`."""

    heights: Floats
    weights: Floats
    narrowest: float


@kernel
def _log_product(factors: Floats) -> float:
    """Σ ln, with one logarithm for every four factors."""
    quarter = len(factors) // 4
    first, second, third = factors[:quarter], factors[quarter : 2 * quarter], factors[2 * quarter : 3 * quarter]
    rest = factors[3 * quarter :]
    total = 0.0
    for i in range(quarter):
        total += log(first[i] * second[i] * third[i] * rest[i])
    for i in range(quarter, len(rest)):
        total += math.log(rest[i])
    return total


@pasted
def gaussian(work: Residuals) -> float:
    residual = work.residual
    variance = work.variance
    total = 0.0
    for i in range(len(residual)):
        total += residual[i] * residual[i] / variance[i]
    return total + _log_product(variance)


@pasted
def student(work: Residuals, nu: float) -> float:
    residual, variance, widened = work.residual, work.variance, work.factors
    for i in range(len(residual)):
        widened[i] = variance[i] + residual[i] * residual[i] * (1 / nu)
    log_peak = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - 0.5 * math.log(nu / 2)
    return (nu + 1) * _log_product(widened) - nu * _log_product(variance) - 2 * len(residual) * log_peak


@kernel
def _log_chance(heights: Floats) -> float:
    """Σ ln Φ. Overwrites the heights."""
    total = 0.0
    for i in range(len(heights)):
        heights[i], exponent = normal_cdf(heights[i])
        total += exponent
    return total + _log_product(heights)


@pasted
def censoring(work: Residuals, limits: Indices) -> float:
    """The share of the rows that are upper `limits`. It leaves them with an r and s² that add nothing to `gaussian`."""
    residual, variance, heights = work
    for k in range(len(limits)):
        i = limits[k]
        heights[k] = residual[i] / math.sqrt(variance[i])
        residual[i] = 0.0
        variance[i] = 1.0
    return -2 * _log_chance(heights[: len(limits)])


@pasted
def truncation(work: Residuals, headroom: Floats, stations: Stations, limit: float, width: float) -> float:
    """What a flux limit adds to −2 ln L, from the chance of keeping this y, over the chance of keeping any."""
    residual, variance, heights = work
    for i in range(len(heights)):
        heights[i] = (headroom[i] - limit - residual[i]) / math.sqrt(variance[i] + width * width)
    total = _log_chance(heights)
    if width >= stations.narrowest:
        for j in range(len(stations.heights)):
            factor, exponent = normal_cdf((stations.heights[j] - limit) / width)
            total -= stations.weights[j] * (log(factor) + exponent)
    elif width > 0:
        for i in range(len(heights)):
            heights[i] = (headroom[i] - limit) * (1 / width)
        total -= _log_chance(heights)
    return 2 * total
