"""The largest inputs that the package takes. Each is well above real use, and is checked before memory is spent."""

MAX_ROWS = 10_000_000
MAX_SUPERNOVAE = 20_000  # A dense covariance and its Cholesky factor take 6.4 GB at this size.
MAX_DRAWS = 100_000
