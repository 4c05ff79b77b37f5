"""The test of overlap is in catalogs."""

from ..catalogs.overlap import refuse_overlap

__all__ = ["refuse_overlap"]
