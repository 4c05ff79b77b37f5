"""A flux limit: an object is kept with the probability Φ((y − limit) / width), and a width of 0 is a hard cut.

`above` is the height of the predicted y over the limit, and `variance` is the s² of y before selection.
"""

import numpy as np

from ..checks import Floats
from ..kernels.candles.relation import Stations

# In units of the sample's spread in y. A wider limit is no limit but a tilt, which only restates β and γ.
_WIDTH_RANGE = (0.01, 1.5)
_DEPTH = 2.0
_NODES = 48
_STATIONS = 128
NO_STATIONS = Stations(np.empty(0), np.empty(0), np.inf)
# A relation far below the limit with a huge scatter leaves the same exponential tail, so δ needs a bound too.
_MOST_SCATTER = 3.0


def limit_bounds(y: Floats, hard: bool) -> dict[str, tuple[float, float]]:
    """The ranges of the priors: flat in δ and in the limit, and flat in the logarithm of its width."""
    spread, faintest = float(y.std()), float(y.min())
    return {
        "delta": (0.0, _MOST_SCATTER * spread),
        "limit": (faintest - _DEPTH * spread, faintest if hard else float(np.median(y))),
        "limit_width": (_WIDTH_RANGE[0] * spread, _WIDTH_RANGE[1] * spread),
    }


def stations_for(headroom: Floats) -> Stations:
    """Chebyshev points, with the weights that sum a polynomial through them over the candles.

    ln Φ has its nearest singularity 2.8 widths off the axis, so for a wide enough limit the sum holds to 1e-10.
    """
    middle, half = (headroom.max() + headroom.min()) / 2, np.ptp(headroom) / 2
    if len(headroom) < 4 * _STATIONS or not half:
        return NO_STATIONS
    x, moments = (headroom - middle) / half, np.empty(_STATIONS)
    previous, polynomial = x, np.ones(len(x))
    for degree in range(_STATIONS):
        moments[degree] = polynomial.sum() / (1 if degree else 2)
        previous, polynomial = polynomial, 2 * x * polynomial - previous
    angles = np.pi * (np.arange(_STATIONS) + 0.5) / _STATIONS
    weights = (np.cos(np.outer(angles, np.arange(_STATIONS))) * moments).sum(axis=1) * 2 / _STATIONS
    return Stations(middle + half * np.cos(angles), weights, float(half) * 8.5 / _STATIONS)


def selected_moments(above: Floats, variance: Floats, width: float) -> tuple[Floats, Floats]:
    """The mean and the variance of the residual among the objects that are kept."""
    from scipy.special import erfcx

    total = np.sqrt(variance + width**2)
    height = above / total
    hazard = np.sqrt(2 / np.pi) / erfcx(-np.minimum(height, 30) / np.sqrt(2))
    return variance / total * hazard, variance - (variance / total) ** 2 * hazard * (height + hazard)


def normal_scores(residual: Floats, above: Floats, variance: Floats, width: float) -> Floats:
    """The unit Gaussian values that are as probable as these residuals are among the objects that are kept."""
    from scipy.special import ndtr, ndtri

    scale, nodes, weights = np.sqrt(variance), *np.polynomial.legendre.leggauss(_NODES)

    def mass(start: Floats, stop: Floats) -> Floats:
        """Relative to the Gaussian density at the residual, which keeps it from underflowing."""
        total = np.zeros(len(residual))
        for node, weight in zip(nodes, weights, strict=True):
            at = start + (stop - start) * (node + 1) / 2
            kept = ndtr((above + at) / width) if width else 1.0
            total += weight * kept * np.exp(np.minimum((residual**2 - at**2) / (2 * variance), 600))
        return total * (stop - start)

    lowest = np.maximum(np.minimum(residual, 0) - 8 * scale, np.minimum(residual, -above) - 8 * width)
    lower, upper = mass(lowest, residual), mass(residual, np.maximum(np.maximum(residual, -above), 0) + 8 * scale)
    # Rounding can put an object right on a hard limit. It then counts as no stranger than the faintest of a sample.
    floor = np.where((lower < upper) & (width == 0), 0.1 / len(residual), 1e-300)
    return np.sign(upper - lower) * ndtri(np.maximum(np.minimum(lower, upper) / (lower + upper + 1e-300), floor))


def selected_residuals(above: Floats, variance: Floats, width: float, size: tuple, rng: np.random.Generator) -> Floats:
    """Random residuals of objects that are kept. One is kept if its y, blurred by the width, is above the limit."""
    from scipy.special import log_ndtr, ndtri_exp

    total = np.sqrt(variance + width**2)
    blurred = -ndtri_exp(log_ndtr(above / total) - rng.standard_exponential(size))
    return (variance * blurred + width * np.sqrt(variance) * rng.standard_normal(size)) / total
