"""Validated samples of candles and megamasers, and the reading of users' tables."""

from .masers import Masers
from .quasars import Quasars

__all__ = ["Masers", "Quasars"]
