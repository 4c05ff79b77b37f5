"""What a relation is: its form and parameters, the latent covariates, and the scatter and selection about it."""
