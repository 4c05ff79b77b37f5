"""A trend of the residuals in redshift: its shape, its explanations, and what it leaves uncertain."""
