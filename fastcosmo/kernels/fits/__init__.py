"""The likelihood of a cosmological model, for any mix of data."""
