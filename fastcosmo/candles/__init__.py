"""Standardisable candles: relation, engines, calibration, Hubble diagram and audit."""
