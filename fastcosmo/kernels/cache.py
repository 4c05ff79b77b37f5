"""Compiled kernels on disk: one file for each, named after everything that its machine code depends on.

Numba's own cache misses a change to a callee in another file, cannot be read from a read-only image, and fails on
every run once its index is damaged. Here there is no index, so processes on any mix of CPUs can share a folder.
"""

import hashlib
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size

# The folder of each file that this process has used, or None where it could not be written.
places: dict[str, Path | None] = {}
# What to call when a kernel is not found, and so has to be compiled.
on_miss: list[Callable[[], object]] = []


def folders() -> Iterator[Path]:
    """Where kernels are looked for. They are written to the first that allows it."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen) / "fastcosmo"
        return
    yield Path(__file__).with_name("__pycache__")
    import platformdirs

    yield platformdirs.user_cache_path("fastcosmo") / "kernels"


def read(name: str) -> bytes | None:
    """What was written under `name`, unless it is missing or damaged."""
    for folder in folders():
        with suppress(OSError):
            stored = (folder / name).read_bytes()
            checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(content).digest() == checksum:
                places[name] = folder
                return content
    for call in on_miss:
        call()
    return None


def write(name: str, content: bytes) -> None:
    """Store `content` if any folder allows it. If none does, the next process has to compile again."""
    places[name] = None
    for folder in folders():
        partial = folder / f"{uuid.uuid4().hex}.partial"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(content).digest() + content)
            partial.replace(folder / name)
            places[name] = folder
            return
        except OSError:
            with suppress(OSError):
                partial.unlink()
