"""Which header means which column."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, lru_cache

from ...errors import InputError
from ..columns import TEXT, UNCHECKED, Column

_BEFORE = ("e", "d", "err", "error", "sig", "sigma", "unc")
_AFTER = ("err", "error", "errdiag", "sig", "sigma", "unc", "uncertainty", "sd", "std")
_SIDES = {
    "plus": ("plus", "p", "pos", "hi", "high", "up", "upper"),
    "minus": ("minus", "m", "neg", "lo", "low", "down", "lower"),
}
_WITH_UNIT = re.compile(
    r"(.+?)[ /]*\(((?:[^()]|\([^()]*\))*)\)|(.+?)[ /]*\[(.*)\]|(.+?)[_ /]+([kmg]pc|kms|km[_/]s|[km]ev|percent|pct)"
    r"|(.+?)[_ /]*(%)",
    re.IGNORECASE,
)
_POSITION = re.compile(r"col([1-9]\d{0,5})")
_NARROW = str.maketrans("（）［］", "()[]")
_SYMBOLS = str.maketrans({"σ": "sigma", "β": "beta", "/": "over", "÷": "over", "%": "percent"})
_LONGEST = 200


@lru_cache(maxsize=4096)
def key(header: str) -> str:
    """A header without its letter case and punctuation, so that log_F_UV and logFUV are one.

    Symbols that change what a column means become words: Ep/(1+z) is not Ep(1+z).
    """
    text = unicodedata.normalize("NFKC", header[:_LONGEST]).casefold().strip().translate(_SYMBOLS)
    text = re.sub(r"^[-−]|[-−]$", "minus", re.sub(r"^\+|\+$", "plus", text))
    return re.sub(r"[\W_]", "", text)


def without_log(name: str) -> str:
    """The key of what a key is the logarithm of."""
    return re.sub("^(log10|log|lg)", "", name)


def split_unit(header: str) -> tuple[str, str]:
    """The name and the unit in a header such as "distance (Mpc)" or "v_kms"."""
    if found := _WITH_UNIT.fullmatch(" ".join(header[:_LONGEST].translate(_NARROW).split())):
        name, unit = (part.strip() for part in found.groups() if part is not None)
        return name, unit.replace("_", "/")
    return header, ""


def listed(headers: Sequence[str]) -> str:
    return ", ".join(repr(each[:30]) for each in headers[:20]) + ", ..." * (len(headers) > 20)


@lru_cache(maxsize=256)
def error_spellings(stems: str, side: str = "") -> tuple[frozenset[str], ...]:
    """The keys that the error of one of these keys may have, in groups, of which the first is preferred."""
    each = stems.split()
    both = frozenset([a + stem for stem in each for a in _BEFORE] + [stem + a for stem in each for a in _AFTER])
    if not side:
        return frozenset(stem + "errfinal" for stem in each), both
    sided = [error + word for error in both for word in _SIDES[side]] + [side + error for error in both]
    return frozenset(sided + [stem + side + end for stem in each for end in ("", "err", "error")]), both


class Wanted:
    """The columns to look for, some of them perhaps `named` by the user.

    `layouts` are the headers, in order, that a table with none is known to have. Its width chooses among them.
    """

    def __init__(
        self, columns: Sequence[Column], named: Mapping[str, str] | None, layouts: Sequence[Sequence[str]] = ()
    ) -> None:
        self.columns = columns
        self.named = self.by_column("columns", named)
        self.layouts = {} if self.named else {len(layout): list(layout) for layout in layouts}

    def by_column(self, option: str, given: Mapping[str, object] | None) -> dict[str, str]:
        """An option that is keyed by column, checked. A key such as distance_err stands for both sides."""
        if given is not None and not isinstance(given, Mapping):
            raise InputError(f"{option} = {given!r} must be a dict, keyed by the name of a column")
        result: dict[str, str] = {}
        for name, value in (given or {}).items():
            meant = [each.name for each in self.columns if name in (each.name, each.name.removesuffix(f"_{each.side}"))]
            if not meant:
                names = ", ".join(each.name for each in self.columns)
                raise InputError(f"{option} has the name {name!r}, which is not one of {names}")
            result |= dict.fromkeys(meant, str(value).strip())
        return result

    def find(self, headers: Sequence[str]) -> dict[str, dict[int, str]]:
        """For each column that the headers may hold: the positions that fit, each with the unit in its header."""
        index: dict[str, dict[int, str]] = {}
        known = set(headers)
        for position, header in enumerate(headers):
            name, unit = split_unit(header)
            whole = key(header)
            # In CDS catalogues e_X is the lower error if there is an E_X, the upper.
            if header[:2] in ("e_", "E_") and header[0].swapcase() + header[1:] in known:
                whole += "plus" if header[0] == "E" else "minus"
            index.setdefault(whole, {})[position] = ""
            # A header such as "z (helio)" is a name through to its end, and not a name with a unit.
            if unit and whole not in self._vocabulary:
                index.setdefault(key(name), {})[position] = unit

        if not self.named and self._vocabulary.isdisjoint(index):
            return {}  # As for most lines of a long preamble.
        found = {name: self._named_at(header, headers, index) for name, header in self.named.items()}
        taken = {position for positions in found.values() for position in positions}
        for column in self.columns:
            if column.name not in found:
                for spellings in self._spellings(column, index):
                    fits = {at: unit for each in spellings & index.keys() for at, unit in index[each].items()}
                    if fits := {at: fits[at] for at in sorted(fits.keys() - taken)}:
                        found[column.name] = fits
                        break
        found = {name: fits for name, fits in found.items() if fits}
        unused = self.passed_over(found)
        return {name: fits for name, fits in found.items() if name not in unused}

    def passed_over(self, found: Collection[str]) -> set[str]:
        """The columns, with their errors, whose quantity is taken in another form.

        That form is the one that the user named, or else the first that the table has, with its errors if any has.
        """
        unused: set[str] = set()
        for choice in {column.choice for column in self.columns if column.choice}:
            forms = [self._with_errors(column.name) for column in self.columns if column.choice == choice]
            forms.remove(max(forms, key=lambda form: self._merit(form, found)))
            unused.update(*forms)
        return unused

    def numeric(self, headers: Sequence[str]) -> dict[int, Column]:
        """The columns of numbers that the headers may hold, by position."""
        found = self.find(headers)
        return {at: column for column in self.columns if column.unit != TEXT for at in found.get(column.name, ())}

    def measured(self, found: Collection[str]) -> list[Column]:
        """The columns that are found and must hold numbers."""
        return [column for column in self.columns if column.name in found and column.unit not in (TEXT, UNCHECKED)]

    def quantities(self, headers: Sequence[str]) -> set[str]:
        """The columns that are found and are not errors."""
        return self.find(headers).keys() & {column.name for column in self.columns if not column.error_of}

    def is_complete(self, headers: Sequence[str]) -> bool:
        found = self.find(headers)
        settled = found.keys() | self.passed_over(found)
        return all(column.optional or column.name in settled for column in self.columns)

    def resolve(self, headers: Sequence[str], origin: str) -> dict[str, tuple[int, str]]:
        """The position of each column that is there, and the unit in its header. Refuses a missing or ambiguous one."""
        found = self.find(headers)
        for name, header in self.named.items():
            if name not in found and (place := _POSITION.fullmatch(header)) and int(place[1]) <= len(headers):
                found[name] = {int(place[1]) - 1: ""}
        unused = self.passed_over(found)
        if clash := sorted(unused & self.named.keys()):
            raise InputError(f"columns names two forms of one quantity; leave out {clash[0]!r} or the other")
        for column in (each for each in self.columns if each.name not in unused):
            name = column.name
            fits = found.get(column.name, {})
            if column.side and name not in self.named and not found.keys() & self._with_errors(column.error_of)[1:]:
                name = name.removesuffix(f"_{column.side}")  # One column may serve for both sides.
            remedy = f'name it with columns={{"{name}": HEADER}} (--column {name}=HEADER){self.other_forms(column)}'
            if len(fits) > 1:
                choices = " or ".join(f"{headers[at]!r} (col{at + 1})" for at in list(fits)[:4])
                raise InputError(f"{origin}: the column for {name} is ambiguous, {choices}; {remedy}")
            if not fits and (name in self.named or not column.optional):
                missing = f"{self.named[name]!r} for {name}" if name in self.named else f"for {name}"
                raise InputError(f"{origin}: there is no column {missing} among {listed(headers)}; {remedy}")
        return {name: next(iter(fits.items())) for name, fits in found.items()}

    def other_forms(self, column: Column) -> str:
        """The end of a remedy, for a column whose quantity has other forms."""
        others = [each.name for each in self.columns if column.choice and each.choice == column.choice]
        others = [name for name in others if name != column.name]
        return f", or name its column as {' or '.join(others)} if it is that" if others else ""

    def _named_at(self, header: str, headers: Sequence[str], index: Mapping[str, dict[int, str]]) -> dict[int, str]:
        """Where a header that the user gave is, with its unit: none in "H(z)" or "log(F)", and Jy in "log(F/Jy)"."""
        found = {}
        for at in [at for at, each in enumerate(headers) if each == header] or index.get(key(header) or header, {}):
            name, unit = split_unit(headers[at])
            if key(name) in ("log", "log10", "elog"):
                unit = unit.partition("/")[2]
            found[at] = "" if key(headers[at]) in self._vocabulary else unit
        return found

    def _with_errors(self, name: str) -> list[str]:
        return [name, *(column.name for column in self.columns if column.error_of == name)]

    def _merit(self, form: Sequence[str], found: Collection[str]) -> tuple[bool, bool, bool]:
        return any(name in self.named for name in form), all(name in found for name in form), form[0] in found

    @cached_property
    def _vocabulary(self) -> frozenset[str]:
        return frozenset().union(*(group for column in self.columns for group in self._spellings(column, {})))

    def _spellings(self, column: Column, index: Mapping[str, object]) -> list[frozenset[str]]:
        plain = [frozenset(group.split()) for group in column.spellings]
        if not column.error_of:
            return plain
        # An error belongs to the column that is used: dmb is not the error of MU in a table that has mb too.
        groups = next(each.spellings for each in self.columns if each.name == column.error_of)
        present = [group for group in groups if index.keys() & group.split()]
        if column.error_of in self.named:
            stem = key(split_unit(self.named[column.error_of])[0])
            own = [stem, key(self.named[column.error_of]), *(group for group in groups if stem in group.split())]
        else:
            own = present[:1]
        # Nor is e_FX, in linear units, the error of logFX.
        stems = own + [group for group in (groups[:1] if column.is_logarithm else groups) if group not in present]
        return [spellings for group in stems for spellings in error_spellings(group, column.side)] + plain
