"""The priors of a fitted flux limit, and a shortcut to its likelihood. `scatter.Truncated` is its law."""

from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ...kernels.candles._likelihood import chebyshev_sums

# In units of the sample's spread in y. A wider limit is no limit but a tilt, which only restates β and γ.
_WIDTH_RANGE = (0.01, 1.5)
_DEPTH = 2.0
_STATIONS = 128
# [station, degree]: Chebyshev's polynomials at the stations.
_POLYNOMIALS = np.cos(np.outer(np.pi * (np.arange(_STATIONS) + 0.5) / _STATIONS, np.arange(_STATIONS)))
# A relation far below the limit with a huge scatter leaves the same exponential tail, so δ needs a bound too.
_MOST_SCATTER = 3.0


class Stations(NamedTuple):
    """A few `heights` whose `weights` stand for the candles' headrooms in a sum of ln Φ, if the limit is at
    least as wide as `narrowest`."""

    heights: Floats
    weights: Floats
    narrowest: float


NO_STATIONS = Stations(np.empty(0), np.empty(0), np.inf)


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
    middle = (headroom.max() + headroom.min()) / 2
    half = np.ptp(headroom) / 2
    if len(headroom) < 4 * _STATIONS or not half:
        return NO_STATIONS
    moments = chebyshev_sums((headroom - middle) / half, _STATIONS)
    moments[0] /= 2
    weights = np.einsum("sd,d->s", _POLYNOMIALS, moments) * 2 / _STATIONS
    return Stations(middle + half * _POLYNOMIALS[:, 1], weights, float(half) * 8.5 / _STATIONS)
