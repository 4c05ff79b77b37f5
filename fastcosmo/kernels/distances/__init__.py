"""Distances in any FLRW model."""
