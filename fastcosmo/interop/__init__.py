"""Bridges to the pipelines of others."""
