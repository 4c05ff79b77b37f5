"""The expansion history: likelihoods of distance data, the Gaussian-process prior and the reconstruction."""
