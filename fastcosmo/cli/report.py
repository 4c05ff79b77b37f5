"""What a command hands back to be printed and saved."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import fastcosmo as fc

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..records import Record


@dataclass
class Report:
    """`lines` are the readable summary and `numbers` the JSON. The rest, keyed by file name, goes to `--out`.

    Names of figures and results have no suffix. Figures and texts are made only if they are saved. `failures` has the
    error of each step that failed after there was something to report.
    """

    lines: list[str] = field(default_factory=list)
    numbers: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, Callable[[], "Figure"]] = field(default_factory=dict)
    results: dict[str, "Record"] = field(default_factory=dict)
    texts: dict[str, Callable[[], str]] = field(default_factory=dict)
    failures: dict[str, Exception] = field(default_factory=dict)

    def add(self, name: str, result: Any, heading: str = "", remarks: Sequence[str] = ()) -> None:
        """Print a result, put its summary in the JSON, and save it."""
        self.lines += ["\n  ".join([f"{heading}\n{result!r}".strip(), *remarks]), ""]
        self.numbers[name] = result.summary()
        self.results[name] = result

    def draw(self, name: str, plot: str, *results: Any, **options: Any) -> None:
        """Add the figure that this function of `plots` draws. Matplotlib is imported only if it is saved."""
        self.figures[name] = lambda: getattr(fc.plots, plot)(*results, **options)

    @contextmanager
    def attempt(self, step: str) -> Iterator[None]:
        """If this step fails, keep what came before it and go on. The command still ends in that error."""
        try:
            yield
        except Exception as error:
            self.failures[step] = error

    def summary(self) -> dict[str, Any]:
        """The `numbers`. In every command, `valid` says that all its results are, and `notes` has theirs, each once."""
        results = self._judged().values()
        if not results:
            return self.numbers
        notes = dict.fromkeys(note for each in results for note in each.notes)
        return self.numbers | {"valid": all(each.valid for each in results), "notes": list(notes)}

    def warnings(self) -> list[str]:
        """A line for each result that is not valid, for a command that does not print its results whole."""
        return [
            f"NOT VALID, {name}: {'; '.join(each.notes)}" for name, each in self._judged().items() if not each.valid
        ]

    def include(self, name: str, other: "Report", prefix: str = "") -> None:
        """Take in another report's numbers under `name`, and its files with their names prefixed."""
        self.numbers[name] = other.summary()
        self.figures |= {prefix + key: draw for key, draw in other.figures.items()}
        self.results |= {prefix + key: result for key, result in other.results.items()}
        self.texts |= {prefix + key: make for key, make in other.texts.items()}
        self.failures |= other.failures

    def _judged(self) -> dict[str, Any]:
        return {name: each for name, each in self.results.items() if hasattr(each, "valid")}
