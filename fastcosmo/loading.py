"""Reading back any saved result."""

from typing import Any

import fastcosmo

from . import records
from .files import PathLike


def load(path: PathLike) -> Any:
    """Read a result or a catalogue that its `save` method wrote."""
    for name in dir(fastcosmo):  # Importing a module registers its records.
        if name != "plots":
            getattr(fastcosmo, name)
    return records.read(path)
