"""Results' estimates as a table, one result to a column."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .. import checks
from ..errors import InputError
from . import cells
from .cells import Cell
from .table import Table

UNCONSTRAINED = cells.text("unconstrained")
_ABSENT = Cell("--", "")
# A result that has one of these gets a row for it.
_STATISTICS = ("chi2_min", "aic", "bic", "log_evidence")


class Quoted:
    """A result that can be set as a table. It has `provenance`, `valid` and `notes`, and defines `quotes`."""

    CONVENTION = "best fit and {level} confidence interval; a limit is the end of the {limit} interval"

    def quotes(self, cl: float | None = None) -> dict[str, Cell]:
        """Each parameter as a paper would quote it, at the level `cl`: by default 68%, or 95% for a limit."""
        raise NotImplementedError

    @checks.keywords()
    def to_latex(
        self,
        *others: "Quoted",
        labels: Sequence[str] | None = None,
        names: Sequence[str] | None = None,
        cl: float | None = None,
    ) -> str:
        """A LaTeX `tabular` of this result, and of `others` beside it under `labels`. `names` picks the rows.

        `cl` is the confidence level of both intervals and limits, which by default are at 68% and 95%.
        """
        if len(others) == 1 and isinstance(others[0], list | tuple):
            others = tuple(others[0])
        return side_by_side([self, *others], labels, names, cl).latex()

    def _repr_html_(self) -> str:
        return replace(side_by_side([self]), title=repr(self).partition("\n")[0]).html()

    def _remarks(self) -> list[str]:
        """Lines that a kind of result adds below its estimates."""
        return []

    def _systematic_cell(self, name: str) -> Cell | None:
        """A parameter's systematic range, if it has one to show."""
        return None


def side_by_side(
    results: Sequence[Any],
    labels: Sequence[str] | None = None,
    names: Sequence[str] | None = None,
    cl: float | None = None,
) -> Table:
    """A row for each of `names` (default: all that any result has), and a column for each result."""
    for result in results:
        if not isinstance(result, Quoted):
            raise InputError(f"a table takes posteriors and profiles, and was given {type(result).__name__}")
    titles = ["Value"] if labels is None and len(results) == 1 else labelled(results, labels)
    cl = None if cl is None else checks.level(cl)
    columns = [result.quotes(cl) for result in results]
    for result, column in zip(results, columns, strict=True):
        found = {name: getattr(result, name, None) for name in _STATISTICS}
        column |= {name: cells.number(value, ".2f") for name, value in found.items() if value is not None}
    known = sorted(dict.fromkeys(name for column in columns for name in column), key=lambda name: name in _STATISTICS)
    rows = []
    for name in chosen(names, known):
        label = cells.parameter(name)
        rows.append([label, *(column.get(name, _ABSENT) for column in columns)])
        if any(ranges := [result._systematic_cell(name) for result in results]):
            label = cells.joined(", ", [label, cells.text("systematic range")])
            rows.append([label, *(each or _ABSENT for each in ranges)])
    header = [model_cell(title + flags(result)) for title, result in zip(titles, results, strict=True)]
    notes = [
        f"{title}: {note}" if len(results) > 1 else note
        for title, result in zip(titles, results, strict=True)
        for note in (*result._remarks(), *result.notes)
    ]
    levels = {"level": cells.percent(cl or 0.68), "limit": cells.percent(cl or cells.LIMIT_LEVEL)}
    levels["error"] = "standard deviation" if cl is None else f"{levels['level']} error"
    conventions = dict.fromkeys(f"Quoted: {result.CONVENTION.format(**levels)}." for result in results)
    heading = "Parameter" if cl is None else f"Parameter ({levels['level']})"
    return Table([cells.text(heading), *header], rows, notes=[*notes, *conventions])


def flags(result: Any) -> str:
    """What must stay with a result's name wherever it goes."""
    return result.provenance.tag + validity_tag(result)


def validity_tag(result: Any) -> str:
    """What to append to a result's name, so that one that is not valid says so."""
    return "" if result.valid else " (NOT VALID)"


def chosen(names: Sequence[str] | None, known: Sequence[str]) -> list[str]:
    """The user's choice among the `known` parameters, or all of them."""
    names = checks.listed(known if names is None else names)
    if not names or len(set(names)) < len(names):
        raise InputError(f"names = {names!r} must name at least one parameter, and each once")
    for name in names:
        if name not in known:
            raise InputError(f"there is no parameter {name!r}; choose among {', '.join(known)}")
    return names


def labelled(results: Sequence[Any], labels: Sequence[str] | None) -> list[str]:
    """The user's labels. By default, the results' models or data if those tell them apart, or else their numbers."""
    if labels is not None:
        given = list(map(str, checks.listed(labels)))
        if len(given) != len(results) or isinstance(labels, Mapping):
            raise InputError(f"labels = {labels!r} must be a list of {len(results)}, one for each result")
        return given
    models = [model_name(result.provenance.settings) for result in results]
    data = [getattr(result, "label", "") for result in results]
    differing = [part for part in (models, data) if all(part) and len(set(part)) > 1]
    titles = [", ".join(parts) for parts in zip(*differing, strict=True)]
    if len(set(titles)) == len(results):
        return titles
    return [f"({rank})" for rank in range(1, len(results) + 1)]


def model_name(settings: Mapping[str, Any]) -> str:
    """The usual name of the cosmological model that a result's settings hold, or nothing."""
    usual = {} if "source" in settings else {"lcdm": "ΛCDM", "wcdm": "wCDM", "w0wacdm": "w0waCDM"}
    name = usual.get(settings.get("model", ""), settings.get("title", ""))
    return f"curved {name}" if name and settings.get("curved") else name


def typeset_model(escaped: str) -> str:
    """Text for LaTeX or Matplotlib, with a formula in the name of the w0–wa model."""
    return re.sub("w0waCDM|w0–wa", "$w_0w_a$CDM", escaped)


def model_cell(words: str) -> Cell:
    """Text in which the w0–wa model gets its formula."""
    cell = cells.text(words)
    return replace(cell, latex=typeset_model(cell.latex))


def quote_interval(best: float, interval: Callable[..., Any], cl: float | None) -> Cell:
    """A best fit with its `interval(cl)`: a limit if only one end of that is a crossing."""
    usual = interval() if cl is None else interval(cl)
    below, above = (kind == "crossing" for kind in (usual.lower_kind, usual.upper_kind))
    if not (below or above):
        return UNCONSTRAINED
    if len(usual.pieces) > 1:
        return cells.joined(" or ", [cells.stretch(low, high, usual.places) for low, high in usual.pieces])
    if below != above:
        level = cl or cells.LIMIT_LEVEL
        wide = interval(level)
        sign, end, kind = ("<", wide.upper, wide.upper_kind) if above else (">", wide.lower, wide.lower_kind)
        if kind == "crossing":
            return cells.limit(sign, end, abs(end - best), level)
    return cells.measurement(best, usual.upper - best, best - usual.lower)
