"""The published catalogues. Small tables ship in the package; the others come from the data folder."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
