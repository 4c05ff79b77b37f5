"""What the package raises and warns."""


class InputError(ValueError):
    """A mistake in an argument or a file. The message is one line that names the thing, its value and the way out."""


class ConvergenceWarning(UserWarning):
    """A chain or a fit stopped short of its goal. The result records it too."""
