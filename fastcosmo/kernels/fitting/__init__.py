"""Minima, profiles and belts of any cost."""
