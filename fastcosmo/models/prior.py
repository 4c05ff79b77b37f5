"""The mass of a theory's prior, ∫ exp(−χ²/2) of its Gaussians within its bounds, which normalises an evidence."""

import math
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from ..checks import Floats
from ..parameter import SCALES, Parameter
from .integrator import Integrator
from .theory import Theory

# In sd of a Gaussian prior. Its mean is at most 3 outside the bounds, so nothing that counts lies farther off.
_REACH = 8.0
_POINTS = 1 << 15


def level_scale(theory: Theory) -> str:
    """The one of h_rd and r_d whose prior is independent of H0's. Bounds only cut it, and never change which."""
    return "r_d" if "r_d" in theory.priors or "r_d" in theory.fixed else "h_rd"


def log_mass(theory: Theory, known: Collection[str]) -> float:
    """Over the model's parameters and those `known` from the data, whatever the constraints.

    A Gaussian on a parameter that only follows from the others is a measurement, and has no part in this.
    """
    are_tied = {*SCALES} <= {*known} and not theory.has_radiation
    late_scales = () if are_tied else SCALES
    own = ("H0", "omega_b") if theory.has_radiation else late_scales
    separate = [*theory.names, *(name for name in known if name in (*own, "M"))]
    masses = [_mass(theory.parameters[name], *theory.range(name)) for name in separate]
    return sum(map(math.log, [*masses, _mass_of_scales(theory)] if are_tied else masses))


def allowed_share(theory: Theory, integrator: Integrator) -> tuple[float, float]:
    """The share of that mass which the constraints leave, and an upper limit on its relative error."""
    constrained = {name for each in theory.constraints for name in each.names}
    free = [theory.parameters[name] for name in theory.names if name in constrained]
    columns = {name: value for name, value in theory.fixed.items() if name in constrained}
    points = dict(zip((each.name for each in free), _even_points(free), strict=True))
    weights = np.ones(_POINTS if free else 1)
    for each in free:
        if each.prior:
            weights *= np.exp(-0.5 * ((points[each.name] - each.prior[0]) / each.prior[1]) ** 2)
    weights /= weights.sum()
    kept = weights * integrator.allows(integrator.rows(columns | points))
    share = max(float(kept.sum()), 0.5 / _POINTS)
    return share, math.sqrt(max(1 - share, 0) * float(np.sum(weights**2)) / share)


def _even_points(parameters: Sequence[Parameter]) -> list[Floats]:
    """Multiples of the roots of primes, modulo 1, fill a box more evenly than random points do."""
    primes = (n for n in range(2, 10**4) if all(n % k for k in range(2, math.isqrt(n) + 1)))
    points = []
    for each, prime in zip(parameters, primes, strict=False):
        low, high = _support(each)
        multiples = np.arange(0.5, _POINTS) * math.sqrt(prime)
        points.append(low + (high - low) * (multiples - np.floor(multiples)))
    return points


def _mass(parameter: Parameter, low: float, high: float) -> float:
    if parameter.fixed is not None:
        return float(low <= parameter.fixed <= high)
    if parameter.prior is None or low >= high:
        return max(high - low, 0.0)
    mean, sd = parameter.prior
    if high - low < 1e-5 * sd:  # The Gaussian is level here, and a difference of its integrals would cancel.
        return (high - low) * math.exp(-0.5 * (((low + high) / 2 - mean) / sd) ** 2)
    lower, upper = (math.erf((end - mean) / sd / math.sqrt(2)) for end in (low, high))
    return sd * (upper - lower) * math.sqrt(math.pi / 2)


def _mass_of_scales(theory: Theory) -> float:
    """Over H0 and the `level_scale`, where all three scales are within their ranges."""
    h_rd, h0, r_d = (theory.parameters[name] for name in SCALES)
    level = theory.parameters[level_scale(theory)]

    def mass_at(value: float) -> float:
        cuts = np.multiply(r_d.bounds, value / 100) if level is h_rd else np.divide(h_rd.bounds, value / 100)
        return _mass(level, max(level.bounds[0], cuts[0]), min(level.bounds[1], cuts[1]))

    if h0.fixed is not None:
        return mass_at(h0.fixed)
    # The integrand is smooth between the values of H0 at which the ends of the other two meet. H0 is counted from its
    # prior's mean, which keeps the digits of a narrow one.
    mean, sd = h0.prior or (0.0, math.inf)
    first, last = np.clip(np.subtract(h0.bounds, mean), -_REACH * sd, _REACH * sd)
    corners = [100 * product / length - mean for product in _support(h_rd) for length in _support(r_d)]
    nodes, weights = np.polynomial.legendre.leggauss(32)
    total = 0.0
    for start, stop in pairwise(np.unique(np.clip([first, *corners, last], first, last))):
        offsets = start + (stop - start) * (nodes + 1) / 2
        masses = np.exp(-0.5 * (offsets / sd) ** 2) * [mass_at(mean + offset) for offset in offsets]
        total += (stop - start) / 2 * float(weights @ masses)
    return total


def _support(parameter: Parameter) -> tuple[float, float]:
    """The part of its range that holds the prior."""
    if parameter.fixed is not None:
        return parameter.fixed, parameter.fixed
    low, high = parameter.bounds
    mean, sd = parameter.prior or (0.0, math.inf)
    return max(low, mean - _REACH * sd), min(high, mean + _REACH * sd)
