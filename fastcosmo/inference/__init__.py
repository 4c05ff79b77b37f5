"""Statistics with no cosmology in it: posteriors, profiles, Feldman–Cousins belts and LINMIX."""
