"""Our numbers beside a paper's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One line of the comparison with a paper. `reason` explains any difference."""

    quantity: str
    published: str
    ours: str
    reason: str = ""
