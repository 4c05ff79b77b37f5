"""Two unsound treatments of the calibration's error, kept only to explain how the paper's Ωm differs from ours."""

from dataclasses import replace

import numpy as np

from ..candles.calibration import Calibration
from ..candles.diagram import HubbleDiagram
from ..models.cosmology import SPEED_OF_LIGHT


def with_calibration_held(diagram: HubbleDiagram) -> HubbleDiagram:
    """The diagram with no calibration error at all."""
    nothing = np.zeros_like(diagram.noise_covariance)
    return replace(diagram, noise_covariance=nothing, distance_covariance=nothing, calibrators=())


def with_independent_noise(diagram: HubbleDiagram, calibration: Calibration) -> HubbleDiagram:
    """The diagram with σ_γ and σ_β added to every point as its own noise, for distances in units of c/H0.

    This drops the correlation of γ with β and between the points, and its result depends on those units.
    """
    log_c = np.log10(SPEED_OF_LIGHT)
    to_unitless_beta = np.array([2 * log_c, 1.0, 0.0])
    luminosity = diagram.candles.covariates[0].values + 2 * (diagram.log_distance - log_c)
    added = to_unitless_beta @ calibration.covariance @ to_unitless_beta + calibration.covariance[0, 0] * luminosity**2
    errors = np.sqrt(diagram.log_distance_err**2 + added / calibration.relation.lever(calibration["gamma"].mean) ** 2)
    return replace(with_calibration_held(diagram), log_distance_err=errors)
