"""Which kind of catalogue a table holds, told by its headers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from ...errors import InputError
from ..columns import Column
from .names import Wanted, listed


class AnyOf(Wanted):
    """The columns of whichever kind a row of headers suits best. The last kind is the general one.

    The names in the options `columns` and `units` rule out the kinds that have no such column.
    """

    def __init__(
        self, kinds: Mapping[str, Sequence[Column]], named: Mapping[str, str] | None, units: Mapping[str, object] | None
    ) -> None:
        super().__init__((), None)
        self.kinds: dict[str, Wanted] = {}
        self._named = named
        self.general = list(kinds)[-1]
        self.remedy = f"say which with kind= (--kind), one of {', '.join(kinds)}"
        for kind, columns in kinds.items():
            with suppress(InputError):
                wanted = Wanted(columns, named)
                wanted.by_column("units", units)
                self.kinds[kind] = wanted
        # If the options suit no kind, the one that the headers suit will say what is wrong with them.
        self.kinds = self.kinds or {kind: Wanted(columns, None) for kind, columns in kinds.items()}

    def find(self, headers: Sequence[str]) -> dict[str, dict[int, str]]:
        return max((each.find(headers) for each in self.kinds.values()), key=len)

    def numeric(self, headers: Sequence[str]) -> dict[int, Column]:
        best = max(self.kinds.values(), key=lambda each: (each.is_complete(headers), len(each.quantities(headers))))
        return best.numeric(headers)

    def is_complete(self, headers: Sequence[str]) -> bool:
        return any(each.is_complete(headers) for each in self.kinds.values())

    def chosen(self, headers: Sequence[str], origin: str) -> tuple[str, Wanted]:
        """The kind of the table under these headers, and its columns."""
        kind = self._kind(headers, origin)
        return kind, Wanted(self.kinds[kind].columns, self._named)

    def _kind(self, headers: Sequence[str], origin: str) -> str:
        """The kind that has all its columns or, so that its refusal names what is missing, the most of them."""
        if len(self.kinds) == 1:
            return next(iter(self.kinds))
        complete = [kind for kind, wanted in self.kinds.items() if wanted.is_complete(headers)]
        own = {kind: wanted.quantities(headers) - {"z"} for kind, wanted in self.kinds.items()}
        if complete == [self.general]:
            # Positions named x and y must not be fitted because another kind's column is misspelled.
            suited = [kind for kind, found in own.items() if found]
        elif complete:
            suited = [kind for kind in complete if kind != self.general]
        else:
            most = max(map(len, own.values()))
            suited = [kind for kind, found in own.items() if found and len(found) == most]
        if len(suited) == 1:
            return suited[0]
        if "cov_plus_1" in headers:
            raise InputError(f"{origin} is an exported Hubble diagram, which cannot be fitted; give the diagram itself")
        fault = f"suit both {suited[0]} and {suited[1]}" if suited else "suit no kind of candle"
        raise InputError(f"{origin}: the columns {listed(headers)} {fault}; {self.remedy}")
