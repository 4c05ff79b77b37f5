"""Figures. Each function returns a `matplotlib.figure.Figure`, and leaves global settings as they were."""

from .corner import corner
from .diagnostics import redshift_bins, residual_correlation, residuals
from .expansion import expansion_history, hyperparameters
from .masers import leave_one_out, maser_corner, matter_profiles, posterior_and_profile
from .profiles import belt, contours, delta_chi2
from .quasars import hubble_diagram, luminosity_relation, omega_m_posteriors
from .repeats import repeats

__all__ = [
    "belt",
    "contours",
    "corner",
    "delta_chi2",
    "expansion_history",
    "hubble_diagram",
    "hyperparameters",
    "leave_one_out",
    "luminosity_relation",
    "maser_corner",
    "matter_profiles",
    "omega_m_posteriors",
    "posterior_and_profile",
    "redshift_bins",
    "repeats",
    "residual_correlation",
    "residuals",
]
