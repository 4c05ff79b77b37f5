"""Simulated catalogues with a known truth. They are marked `simulated`, and so is all that is made from them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
