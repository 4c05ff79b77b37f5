"""Supernovae, BAO, chronometers and Gaussian priors such as the CMB, and their joint likelihood."""
