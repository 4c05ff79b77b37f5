"""Figures. Each function returns a `matplotlib.figure.Figure`, and leaves global settings as they were."""
