"""Curves on nodes, and their Gaussian-process posterior."""
