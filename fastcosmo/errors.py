"""What the package raises and warns."""

import inspect
import warnings


class InputError(ValueError):
    """A mistake in an argument or a file. The message is one line that names the thing, its value and the way out."""


class KeywordError(InputError, TypeError):
    """A keyword that a function does not take. Python's own error for that is a TypeError."""


class ConvergenceWarning(UserWarning):
    """A chain or a fit stopped short of its goal. The result records it too."""


def warn_unconverged(message: str) -> None:
    """Give a ConvergenceWarning at the line that called into the package."""
    frame = inspect.currentframe()
    depth = 1
    while frame and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame = frame.f_back
        depth += 1
    warnings.warn(message, ConvergenceWarning, stacklevel=depth)
