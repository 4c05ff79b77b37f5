"""The posterior and the best fit of a relation, pooled over draws of the distances."""
