"""The largest inputs that the package takes. Each is well above real use, and is checked before memory is spent."""

MAX_ROWS = 10_000_000
MAX_SUPERNOVAE = 20_000  # A dense covariance and its Cholesky factor take 6.4 GB at this size.
MAX_DRAWS = 100_000
MAX_LINE = 1_000_000  # Characters. A row of the largest covariance, at full precision, is half of it.
MAX_BYTES = 16 * 10**9  # Of a file, once it is decompressed. The largest covariance, as text, is 10 GB.
MAX_WORKBOOK_BYTES = 10**9  # Decompressed. A workbook's strings are all held in memory.
