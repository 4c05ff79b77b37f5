"""Fast calibration of cosmic distance probes: megamasers, supernovae, BAO, chronometers and any candle."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, so that a program that wants only distances
# pays only for those.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
