"""Results as tables, for a paper and for a notebook."""
