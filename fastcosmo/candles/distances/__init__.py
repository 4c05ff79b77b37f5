"""From a calibrated relation to candles' distances, and the errors that those share."""
