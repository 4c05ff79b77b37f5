"""The shifted log-normal that a distance's two errors describe, and measurements drawn from it."""

import numpy as np

from ..catalogs import Masers
from ..checks import Floats


def widths_and_skews(masers: Masers, two_sided: bool) -> tuple[Floats, Floats]:
    """The error at each likelihood's peak, in Mpc, and ln(σ₊ / σ₋). If not `two_sided`, the mean error and no skew."""
    plus, minus = masers.distance_err_plus, masers.distance_err_minus
    if not two_sided:
        return 0.5 * (plus + minus), np.zeros(len(plus))
    skews = np.log(plus / minus)
    return plus / residuals_at(1.0, skews), skews


def residuals_at(pulls: Floats | float, skews: Floats) -> Floats:
    """How many widths the true distance lies above the measured one, where χ is `pulls`."""
    skews = _never_zero(skews)
    return np.expm1(skews * pulls) / skews


def pulls_at(residuals: Floats, skews: Floats) -> Floats:
    """The inverse of `residuals_at`. Beyond the likelihood's edge, χ² is in effect infinite."""
    skews = _never_zero(skews)
    with np.errstate(divide="ignore"):
        return np.log1p(np.maximum(skews * residuals, -1)) / skews


def measure(true: Floats, widths: Floats, skews: Floats, normals: Floats) -> tuple[Floats, Floats]:
    """Measured distances and their widths, given the `widths` that a measurement of exactly `true` would have.

    The likelihood's edge stays where it is, and the logarithm of the distance from it is Gaussian. So the errors follow
    the measured distance, χ² is exactly −2 ln of the density, and χ at the truth is −`normals`.
    """
    offsets = widths * residuals_at(normals, skews)
    return true + offsets, widths + skews * offsets


def _never_zero(skews: Floats) -> Floats:
    """So that the Gaussian is the limit of the same formulae."""
    return np.where(skews == 0, 1e-100, skews)
