"""Standard output and standard error, which a reader such as `head` may close at any time."""

import os
import sys
from contextlib import suppress
from typing import TextIO


def show(text: str) -> None:
    """Print on standard output."""
    with suppress(BrokenPipeError):
        _write(sys.stdout, text)


def say(message: str) -> None:
    """Print one line on standard error."""
    with suppress(OSError):
        _write(sys.stderr, f"fastcosmo: {message}\n")


def _write(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # Python would try again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise
