"""Tests of a calibration: its residuals, its slope against redshift, and the relation in luminosities."""
