"""What every result says about how far to trust it."""

from collections.abc import Iterable, Sequence
from typing import Any

from . import checks
from .records import Provenance, Record


class Result(Record):
    """What an analysis returns. It is frozen, and its `provenance` has the inputs' digests, settings and seed.

    A fault is a reason not to use a result, and a caution is something to know before quoting it. Those that its maker
    found are stored in the fields `faults` and `cautions`. A kind of result adds those that its own numbers show in
    `_faults` and `_cautions`.
    """

    provenance: Provenance
    faults: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        checks.check_keywords_of_methods(cls)

    @property
    def valid(self) -> bool:
        """Whether it has no fault. If not, `notes` says why."""
        return not self._faults()

    @property
    def notes(self) -> list[str]:
        """The faults, the cautions, and then what was assumed in reading its data. Each stands once."""
        return list(dict.fromkeys([*self._faults(), *self._cautions(), *self.provenance.notes]))

    def summary(self) -> dict[str, Any]:
        """Its numbers and how far to trust them, as plain values for JSON."""
        return {"valid": self.valid, "notes": self.notes, "simulated": self.provenance.simulated}

    def passed_on(self, name: str) -> tuple[str, ...]:
        """The fault, if any, of a result that rests on this one and calls it `name`."""
        return tuple(f"{name} is not valid: {fault}" for fault in self._faults()[:1])

    def _faults(self) -> Sequence[str]:
        return self.faults

    def _cautions(self) -> Sequence[str]:
        return self.cautions

    def _printed(self, title: str, lines: Iterable[str] = ()) -> str:
        """For `repr`: the title, flagged if the result is not valid, above the lines and the notes."""
        return "\n  ".join([title + ("" if self.valid else ", NOT VALID"), *lines, *self.notes])
