"""Likelihood ratios of mock megamasers, fitted side by side, one to a vector lane.

On the tangent to the distance curve, and with a parabola for the distance's χ², a galaxy's best velocity and its χ²
have closed forms. Each pass moves the tangent and the parabola to that velocity, and takes one Newton step in the
`scale` 1/H0, the `matter` Ωm and the `scatter` σ_pec².
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...checks import Floats
from ..jit import inline, kernel
from .galaxy import LEAST_VARIANCE, distance_term
from .model import SCATTER_WEIGHT, SKEW, VELOCITY_ERR, hubble_distance, scatter_term

_LANES = 64
_TOLERANCE = 1e-4  # The last Newton step's gain is subtracted too, which leaves about 1e-5.
_PASSES = 25


class Span(NamedTuple):
    """A nuisance parameter's start and bounds. A step at most halves or doubles its distance from `origin`."""

    start: float
    low: float
    high: float
    origin: float


def _lanes_of(*names: str) -> np.dtype[np.void]:
    # A record's rows lie at fixed offsets. The compiler will not vectorise over many arrays that might overlap.
    # np.record gives its fields as attributes with the JIT off too.
    return np.dtype((np.record, [(name, np.float64, _LANES) for name in names]), align=True)


# The parabola is the χ² of a Gaussian of `variance` about `centre`, plus a constant.
GALAXY = _lanes_of("observed", "measured", "width", "velocity", "centre", "variance")
# Derivatives are those of half the cost. `doubt` bounds the error that the tangents leave, and `least` is the cost that
# the next step should reach, or NaN if that step is still large.
FIT = _lanes_of(
    *("scale", "matter", "scatter", "cost", "doubt", "least"),
    *("by_scale", "by_scale_twice"),
    *("by_matter", "by_matter_twice", "by_matter_and_scale"),
    *("by_scatter", "by_scatter_twice", "by_scatter_and_scale"),
    # Of the galaxy in hand: the curve at its velocity, and its distance's χ² at the `contact`.
    *("distance", "slope", "bend", "response"),
    *("contact", "chi2", "first", "second", "third"),
)


@inline
def _clear_sums(fit: Any) -> None:
    for lane in range(_LANES):
        fit.cost[lane] = fit.doubt[lane] = fit.by_scale[lane] = fit.by_scale_twice[lane] = 0.0
        fit.by_matter[lane] = fit.by_matter_twice[lane] = fit.by_matter_and_scale[lane] = 0.0
        fit.by_scatter[lane] = fit.by_scatter_twice[lane] = fit.by_scatter_and_scale[lane] = 0.0


@inline
def _expand(fit: Any, galaxy: Any, own_variance: float, skew: float) -> None:
    """Expand the distance curve about each lane's velocity, and the distance's χ² about its best on the last parabola.

    In one loop, each root and quotient would wait for the one before, with no other lane's work in sight.
    """
    for lane in range(_LANES):
        arc = hubble_distance(galaxy.velocity[lane], fit.matter[lane])
        fit.distance[lane], fit.slope[lane], fit.bend[lane], fit.response[lane] = arc
    for lane in range(_LANES):
        scale = fit.scale[lane]
        slope = fit.slope[lane]
        tangent = fit.distance[lane] + slope * (galaxy.observed[lane] - galaxy.velocity[lane])
        blur = (scale * slope) ** 2 * (own_variance + fit.scatter[lane])
        centre = galaxy.centre[lane]
        variance = galaxy.variance[lane]
        fit.contact[lane] = centre + (scale * tangent - centre) * variance / (variance + blur)
    for lane in range(_LANES):
        term = distance_term(fit.contact[lane] - galaxy.measured[lane], galaxy.width[lane], skew)
        fit.chi2[lane], fit.first[lane], fit.second[lane], fit.third[lane] = term


@inline
def _add_galaxy(fit: Any, galaxy: Any, table: Floats, i: int, with_matter: bool, with_scatter: bool) -> None:
    """Add galaxy i's terms to each lane's sums, and move its velocities to the best on their tangents."""
    own_variance = table[VELOCITY_ERR, i] ** 2 + LEAST_VARIANCE
    scatter_weight = table[SCATTER_WEIGHT, i]
    _expand(fit, galaxy, own_variance, table[SKEW, i])
    for lane in range(_LANES):
        scale = fit.scale[lane]
        scatter = fit.scatter[lane]
        velocity = galaxy.velocity[lane]
        observed = galaxy.observed[lane]
        velocity_variance = own_variance + scatter
        distance, slope, bend, response = fit.distance[lane], fit.slope[lane], fit.bend[lane], fit.response[lane]
        chi2, first, second, third = fit.chi2[lane], fit.first[lane], fit.second[lane], fit.third[lane]
        tangent = distance + slope * (observed - velocity)
        lever = scale * slope
        blur = lever * lever * velocity_variance
        # In the long tail the parabola opens downwards. That serves, while the velocity's term outweighs it.
        variance = 1 / second if second * blur > -0.5 else math.nan
        centre = fit.contact[lane] - first * variance
        galaxy.centre[lane], galaxy.variance[lane] = centre, variance
        gap = scale * tangent - centre
        weight = second / (1 + second * blur)  # 1 / (variance + blur), without waiting for the variance.
        pull = gap * weight
        slip = (pull - first) * variance  # From the contact to the best distance on this parabola.
        twist = third * slip * slip * slip * (1 / 3)  # What the parabola leaves out there.
        move = observed - pull * lever * velocity_variance - velocity
        galaxy.velocity[lane] = velocity + move
        bow = pull * scale * bend * move * move  # What the curve's bend adds to χ² over that move.
        fitted = distance + slope * move
        mirrored = 2 * fitted - tangent  # The derivative of `pull` by the scale, over `weight`.

        fit.cost[lane] += chi2 - first * first * variance + gap * pull + bow + twist
        fit.doubt[lane] += abs(bow * bend * move) * 10 + abs(twist) * 3
        fit.by_scale[lane] += pull * (fitted + 0.5 * bend * move * move)
        fit.by_scale_twice[lane] += weight * mirrored * mirrored - (pull * slope) ** 2 * velocity_variance
        if with_matter:
            # To first order in z, the response grows as the distance, and the second derivative is 4 response² D.
            by_matter = response * (fitted + slope * move)
            fit.by_matter[lane] += pull * scale * by_matter
            fit.by_matter_twice[lane] += scale * by_matter * (weight * scale * by_matter + 4 * pull * response)
            fit.by_matter_and_scale[lane] += (weight * mirrored * scale + pull) * by_matter
        if with_scatter:
            relief = (pull * lever) ** 2
            price = scatter_weight / (1 + scatter_weight * scatter)
            fit.cost[lane] += scatter_term(scatter_weight, scatter)
            fit.by_scatter[lane] += 0.5 * (price - relief)
            fit.by_scatter_twice[lane] += relief * lever * lever * weight - 0.5 * price * price
            fit.by_scatter_and_scale[lane] -= pull * lever * (lever * weight * mirrored + pull * slope)


@inline
def _bounded_step(value: float, span: Span, gradient: float, curvature: float) -> tuple[float, float]:
    """Newton's step, as far as the span allows, and what it gains."""
    curvature = max(curvature, 1e-100)
    reach = value - span.origin
    step = min(max(-gradient / curvature, span.low - value, -0.5 * reach), span.high - value, reach)
    return step, -step * (2 * gradient + curvature * step)


@inline
def _step(fit: Any, free: bool, matter: Span, scatter: Span) -> int:
    """Take each lane's step, with H0 `free` or held. Returns how many lanes have not settled.

    With the scale eliminated, Ωm and σ_pec are all but independent, and each takes its own step.
    """
    unsettled = 0
    for lane in range(_LANES):
        scale = fit.scale[lane]
        by_scale = fit.by_scale[lane]
        matter_link = fit.by_matter_and_scale[lane]
        scatter_link = fit.by_scatter_and_scale[lane]
        softness = 1 / max(fit.by_scale_twice[lane], 1e-100) if free else 0.0
        matter_step, matter_gain = _bounded_step(
            fit.matter[lane],
            matter,
            fit.by_matter[lane] - matter_link * by_scale * softness,
            fit.by_matter_twice[lane] - matter_link * matter_link * softness,
        )
        scatter_step, scatter_gain = _bounded_step(
            fit.scatter[lane],
            scatter,
            fit.by_scatter[lane] - scatter_link * by_scale * softness,
            fit.by_scatter_twice[lane] - scatter_link * scatter_link * softness,
        )
        scale_step = -(by_scale + matter_link * matter_step + scatter_link * scatter_step) * softness
        fit.scale[lane] = scale + min(max(scale_step, -0.4 * scale), 0.4 * scale)
        fit.matter[lane] += matter_step
        fit.scatter[lane] += scatter_step
        gain = by_scale * by_scale * softness + matter_gain + scatter_gain
        settled = gain + fit.doubt[lane] < _TOLERANCE
        fit.least[lane] = fit.cost[lane] - gain if settled else math.nan
        unsettled += not settled
    return unsettled


@kernel
def likelihood_ratios(
    h0: float,
    matter: Span,
    scatter: Span,
    table: Floats,
    velocities: Floats,
    distances: Floats,
    widths: Floats,
    fits: Any,
    galaxies: Any,
    out: Floats,
) -> None:
    """Δχ² of the true `h0` in each mock, or NaN where Newton's method did not settle.

    Velocities, distances and their widths are shaped (galaxies, mocks). `fits`, one FIT, and `galaxies`, a GALAXY each,
    are scratch.
    """
    fit = fits[0]
    for first in range(0, len(out), _LANES):
        count = min(_LANES, len(out) - first)
        for i in range(len(galaxies)):
            galaxy = galaxies[i]
            for lane in range(_LANES):
                mock = first + min(lane, count - 1)
                galaxy.observed[lane] = galaxy.velocity[lane] = velocities[i, mock]
                galaxy.measured[lane] = galaxy.centre[lane] = distances[i, mock]
                galaxy.width[lane] = widths[i, mock]
                galaxy.variance[lane] = widths[i, mock] ** 2
        for lane in range(_LANES):
            fit.scale[lane] = 1 / h0
            fit.matter[lane] = matter.start
            fit.scatter[lane] = scatter.start
        for stage in range(2):
            free = stage == 1
            for turn in range(_PASSES):
                fresh = turn > 0 or not free  # The held fit's last sums give the free fit its first step.
                if fresh:
                    _clear_sums(fit)
                    for i in range(len(galaxies)):
                        if scatter.low < scatter.high:  # With constants, each case compiles to a loop of its own.
                            _add_galaxy(fit, galaxies[i], table, i, True, True)
                        elif matter.low < matter.high:
                            _add_galaxy(fit, galaxies[i], table, i, True, False)
                        else:
                            _add_galaxy(fit, galaxies[i], table, i, False, False)
                if not _step(fit, free, matter, scatter) and fresh:
                    break
            for lane in range(count):
                out[first + lane] = abs(out[first + lane] - fit.least[lane]) if free else fit.least[lane]
