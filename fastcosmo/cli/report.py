"""What a command hands back to be printed and saved."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..records import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class Report:
    """`lines` are the readable summary and `numbers` the JSON. The rest, keyed by file name, goes to `--out`.

    Names of figures and results have no suffix. Figures are drawn only if they are saved.
    """

    lines: list[str] = field(default_factory=list)
    numbers: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, Callable[[], "Figure"]] = field(default_factory=dict)
    results: dict[str, Record] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Row:
    """One line of the comparison with a paper. `reason` explains any difference."""

    quantity: str
    published: str
    ours: str
    reason: str = ""
