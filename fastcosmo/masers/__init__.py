"""H0 from megamasers."""
