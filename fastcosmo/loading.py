"""Reading back any saved result."""

import importlib
import pkgutil
from pathlib import Path
from typing import Any

from . import checks, records
from .files import PathLike

_WITH_RECORDS = ("catalogs", "inference", "models", "probes", "expansion", "candles", "masers", "fits", "studies")


@checks.keywords()
def load(path: PathLike) -> Any:
    """Read a result or a catalogue that its `save` method wrote."""
    for package in _WITH_RECORDS:  # Importing a module registers its records.
        for module in pkgutil.walk_packages([str(Path(__file__).with_name(package))], f"fastcosmo.{package}."):
            importlib.import_module(module.name)
    return records.read(path)
