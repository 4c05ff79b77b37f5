"""Figures. Each function returns a `matplotlib.figure.Figure`, and leaves global settings as they were.

One that has one panel takes `ax=`, and any other an empty `fig=`. There they follow the user's Matplotlib settings.
"""

from .audit import audit
from .candles import luminosity_relation
from .corner import corner, marginals, omega_m_posteriors
from .diagnostics import redshift_bins, residual_correlation, residuals
from .expansion import expansion_history, hyperparameters
from .fits import data_and_residuals, model_comparison
from .hubble import hubble_diagram
from .masers import leave_one_out, maser_corner, matter_profiles, posterior_and_profile
from .profiles import belt, contours, delta_chi2
from .repeats import repeats
from .studies import influence, tension

__all__ = [
    "audit",
    "belt",
    "contours",
    "corner",
    "data_and_residuals",
    "delta_chi2",
    "expansion_history",
    "hubble_diagram",
    "hyperparameters",
    "influence",
    "leave_one_out",
    "luminosity_relation",
    "marginals",
    "maser_corner",
    "matter_profiles",
    "model_comparison",
    "omega_m_posteriors",
    "posterior_and_profile",
    "redshift_bins",
    "repeats",
    "residual_correlation",
    "residuals",
    "tension",
]
