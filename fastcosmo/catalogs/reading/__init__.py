"""One reader of tables for every catalogue. Libraries decode and parse; this package decides what the columns mean."""

from .extract import Found, Options, read_columns

__all__ = ["Found", "Options", "read_columns"]
