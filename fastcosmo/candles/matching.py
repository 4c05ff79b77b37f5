"""The test of overlap is in catalogs."""

from ..catalogs.overlap import shared_rows

__all__ = ["shared_rows"]
