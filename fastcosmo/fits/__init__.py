"""Cosmological models on any probes: posterior, profile and comparison."""
