"""The optimiser: minima, profiles and belts of any cost."""
