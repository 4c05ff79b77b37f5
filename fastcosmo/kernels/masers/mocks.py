"""Likelihood ratios of mock megamasers. Their velocities and distances have the shape (galaxies, mocks)."""

import math

import numpy as np

from ...checks import Floats
from ..jit import kernel
from .model import galaxy_terms, hubble_distance

# Mocks are fitted side by side, one to a vector lane. Their numbers lie at fixed offsets in one row for each galaxy
# and one for the sums, since the compiler will not vectorise over many arrays that might overlap.
_LANES = 128
_OBSERVED, _MEASURED, _TRUE, _RESPONSE = range(0, 4 * _LANES, _LANES)
_SCALE, _STEP, _CHI2, _GAIN, _SLOPE, _CURVATURE = range(0, 6 * _LANES, _LANES)

_TOLERANCE = 1e-5  # The last Newton step's gain is subtracted too, which leaves about 1e-7.
_ITERATIONS = 8


@kernel
def _add_galaxy(galaxy: Floats, sums: Floats, matter: float, weight: float, upper: float, lower: float) -> None:
    """Take one galaxy's Newton step in its velocity, and add what is left of its terms to the equation for 1/H0."""
    for lane in range(_LANES):
        scale = sums[_SCALE + lane]
        velocity = galaxy[_TRUE + lane] + galaxy[_RESPONSE + lane] * sums[_STEP + lane]
        distance, slope, _ = hubble_distance(velocity, matter)
        residual, offset = scale * distance - galaxy[_MEASURED + lane], velocity - galaxy[_OBSERVED + lane]
        pull = upper if residual > 0 else lower
        gradient = weight * offset + pull * residual * scale * slope
        softness = 1 / (weight + pull * (scale * slope) ** 2)
        mixed = pull * slope * (scale * distance + residual)
        galaxy[_TRUE + lane], galaxy[_RESPONSE + lane] = velocity - gradient * softness, -mixed * softness
        sums[_CHI2 + lane] += weight * offset * offset + pull * residual * residual
        sums[_GAIN + lane] += gradient * gradient * softness
        sums[_SLOPE + lane] += pull * residual * distance - mixed * gradient * softness
        sums[_CURVATURE + lane] += pull * distance * distance - mixed * mixed * softness


@kernel
def fit_h0_alone(truth: Floats, table: Floats, velocities: Floats, distances: Floats, out: Floats) -> None:
    """Δχ² of the true H0 in each mock, with Ωm and σ_pec fixed, or NaN where Newton's method did not settle."""
    galaxies, sums = np.empty((table.shape[1], 4 * _LANES)), np.empty(6 * _LANES)
    for first in range(0, len(out), _LANES):
        count = min(_LANES, len(out) - first)
        for i in range(len(galaxies)):
            for lane in range(_LANES):
                mock = first + min(lane, count - 1)
                galaxies[i, _OBSERVED + lane] = galaxies[i, _TRUE + lane] = velocities[i, mock]
                galaxies[i, _MEASURED + lane], galaxies[i, _RESPONSE + lane] = distances[i, mock], 0.0
        for lane in range(_LANES):
            sums[_SCALE + lane], sums[_STEP + lane] = 1 / truth[0], 0.0
        for free in range(2):
            for iteration in range(_ITERATIONS):
                for k in range(_CHI2, len(sums)):
                    sums[k] = 0.0
                for i in range(len(galaxies)):
                    _, weight, _, upper, lower = galaxy_terms(table, i, truth[2])
                    _add_galaxy(galaxies[i], sums, truth[1], weight, upper, lower)
                pending = 0
                for lane in range(_LANES):
                    curvature, limit = max(sums[_CURVATURE + lane], 1e-100), 0.4 * sums[_SCALE + lane]
                    step = -sums[_SLOPE + lane] / curvature
                    sums[_GAIN + lane] -= free * step * sums[_SLOPE + lane]
                    sums[_STEP + lane] = min(max(step, -limit), limit)
                    pending += not sums[_GAIN + lane] < _TOLERANCE
                done = pending == 0 or iteration == _ITERATIONS - 1
                for lane in range(_LANES):  # The held fit's last pass gives the free fit its first step.
                    sums[_STEP + lane] *= 1.0 if free or done else 0.0
                    sums[_SCALE + lane] += sums[_STEP + lane]
                if done:
                    break
            for lane in range(count):
                least = sums[_CHI2 + lane] - sums[_GAIN + lane] if sums[_GAIN + lane] < _TOLERANCE else math.nan
                out[first + lane] = abs(out[first + lane] - least) if free else least
