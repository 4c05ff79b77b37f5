"""The likelihood of a candle's relation over draws of the distances."""
