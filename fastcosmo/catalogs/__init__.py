"""Validated samples of quasars, supernovae and megamasers, and the reading of users' tables."""

from .masers import Masers
from .quasars import Quasars
from .supernovae import Supernovae

__all__ = ["Masers", "Quasars", "Supernovae"]
