"""Validated samples of candles and megamasers, and the reading of users' tables."""

from .bursts import Bursts
from .candles import KINDS, Candles, Covariate, Intrinsic, LuminosityForm
from .hii import HIIGalaxies
from .masers import Masers
from .quasars import Quasars

__all__ = ["KINDS", "Bursts", "Candles", "Covariate", "HIIGalaxies", "Intrinsic", "LuminosityForm", "Masers", "Quasars"]
