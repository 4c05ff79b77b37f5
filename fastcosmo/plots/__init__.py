"""Figures. Each function returns a `matplotlib.figure.Figure`, and leaves global settings as they were."""

from .corner import corner
from .diagnostics import redshift_bins, residual_correlation, residuals
from .expansion import expansion_history, hyperparameters
from .quasars import hubble_diagram, luminosity_relation, omega_m_posteriors
from .repeats import repeats
