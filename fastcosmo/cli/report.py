"""What a command hands back to be printed and saved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..records import Record


@dataclass
class Report:
    """`lines` are the readable summary and `numbers` the JSON. The rest, keyed by file name, goes to `--out`.

    Names of figures and results have no suffix. Figures are drawn only if they are saved.
    """

    lines: list[str] = field(default_factory=list)
    numbers: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, Callable[[], "Figure"]] = field(default_factory=dict)
    results: dict[str, "Record"] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, result: Any, heading: str = "", remarks: Sequence[str] = ()) -> None:
        """Print a result, put its summary in the JSON, and save it."""
        self.lines += ["\n  ".join([f"{heading}\n{result!r}".strip(), *remarks]), ""]
        self.numbers[name], self.results[name] = result.summary(), result

    def include(self, name: str, other: "Report", prefix: str = "") -> None:
        """Take in another report's numbers under `name`, and its figures and results with their names prefixed."""
        self.numbers[name] = other.numbers
        self.figures |= {prefix + key: draw for key, draw in other.figures.items()}
        self.results |= {prefix + key: result for key, result in other.results.items()}
