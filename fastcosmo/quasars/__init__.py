"""Quasars as distance indicators: calibration, Hubble diagram, cosmological fits and diagnostics."""
