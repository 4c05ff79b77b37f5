"""Cosmological models: the function that defines one, its parameters, and the distances that follow."""
