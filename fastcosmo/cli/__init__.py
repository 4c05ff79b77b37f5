"""The `fastcosmo` command."""
