"""A table with a row for each fit: as plain values, as LaTeX, and as text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

from .. import checks
from ..errors import InputError
from ..fits.result import CosmologyFit
from ..fits.significance import SIGMA
from ..parameter import OF_DATA, SHARED
from ..records import Provenance
from ..results import Result
from ..tables import cells
from ..tables.cells import Cell
from ..tables.results import chosen, model_cell
from ..tables.table import Table
from .compared import ComparedFit

if TYPE_CHECKING:
    import pandas

BLANK = Cell("", "")
ABSENT = Cell("--", "–")
_GAINS = {
    "delta_chi2": Cell(r"$\Delta\chi^2$", "Δχ²"),
    "delta_aic": Cell(r"$\Delta$AIC", "ΔAIC"),
    "log_bayes_factor": Cell(r"$\ln B$", "ln B"),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StudyTable(Result):
    """The `rows` of a study, each compared with the model `null` on the same data. It is valid if they all are."""

    rows: tuple[ComparedFit, ...]
    null: str
    provenance: Provenance

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def mocks(self) -> int:
        """The number for each sample, which may be 0."""
        return self.provenance.settings["mocks"]

    @property
    def parameters(self) -> list[str]:
        """The cosmological parameters that any fit has."""
        found = dict.fromkeys(name for row in self.rows if row.fit for name in row.fit.cosmological_names)
        return sorted(found, key=lambda name: name in OF_DATA)

    @property
    def quoted(self) -> list[str]:
        """Those of them that a table or a figure shows by default: the models' own, and H0."""
        return [name for name in self.parameters if name not in OF_DATA or name == "H0"] or self.parameters

    @property
    def is_compared(self) -> bool:
        """Whether any model is other than the null."""
        return any(map(_is_compared, self.rows))

    def summary(self) -> dict[str, Any]:
        return {"null": self.null, "mocks": self.mocks, "rows": list(map(self._plain, self.rows))} | super().summary()

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each fit, with each parameter's mean and, as NAME_err, its standard deviation."""
        import pandas

        frame = pandas.DataFrame(list(map(self._plain, self.rows)))
        return frame.astype({name: float for name in frame if frame[name].isna().all()})

    def to_latex(self, names: Sequence[str] | None = None, cl: float | None = None) -> str:
        """A LaTeX `tabular`, with intervals at the level `cl`. `names` are by default the models' parameters and H0."""
        return self._table(names, cl).latex()

    def __repr__(self) -> str:
        table = self._table()
        lines = [[cell.plain for cell in row] for row in (table.header, *table.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return self._printed(table.title, [*aligned, *self._conventions()])

    def _repr_html_(self) -> str:
        return replace(self._table(), title=repr(self).partition("\n")[0]).html()

    def _table(self, names: Sequence[str] | None = None, cl: float | None = None) -> Table:
        """Each group of rows is under its model's name. Parameters that only some models have share one column."""
        names = self.quoted if names is None else chosen(names, self.parameters)
        groups = [list(group) for _, group in groupby(self.rows, lambda row: row.model)]
        several = len(groups) > 1
        rare = [name for name in names if name not in SHARED and several]
        columns = [name for name in names if name not in rare]
        level = "" if cl is None else f" ({cells.percent(checks.level(cl))} intervals)"
        header = [cells.text(self._heading() + level + self.provenance.tag), *map(cells.parameter, columns)]
        if rare:
            header.append(cells.text("Other"))
        if self.is_compared:
            header += [*_GAINS.values(), SIGMA]
        rows = []
        for group in groups:
            if several:
                rows.append([heading(self._name(group[0]))])
            rows += [_cells(row, columns, rare, cl) for row in group]
        rows += self._last_rows(len(header))
        padded = [[*row, *[BLANK] * (len(header) - len(row))] for row in rows]
        return Table(header, padded, self._title(), [*self._conventions(), *self.notes])

    def _conventions(self) -> list[str]:
        if not self.is_compared:
            return []
        source = f"from {self.mocks:,} mocks" if self.mocks else "by Wilks' theorem"
        return [f"Δχ², ΔAIC and ln B are above 0 where they favour the model over {self.null}; σ is {source}"]

    def _fit_of(self, row: ComparedFit) -> CosmologyFit:
        if row.fit is None:
            raise InputError(f"{self._place(row)}: {row.faults[0]}")
        return row.fit

    def _plain(self, row: ComparedFit) -> dict[str, Any]:
        fit = row.fit
        values: dict[str, Any] = self._keys(row)
        for name in self.parameters:
            estimate = fit[name] if fit and name in fit else None
            values |= {name: estimate and estimate.mean, f"{name}_err": estimate and estimate.std}
        values["chi2_min"] = fit.chi2_min if fit else None
        values |= {name: getattr(row, name) for name in (*_GAINS, "dof", "sigma", "wilks_sigma")}
        if self.mocks:
            values |= {name: getattr(row.significance, name, None) for name in ("p_value", "is_limit")}
        return values | self._further(row) | {"status": row.status, "notes": "; ".join(row.notes)}

    def _faults(self) -> list[str]:
        return self._grouped([row for row in self.rows if row.status != "ok"])

    def _cautions(self) -> list[str]:
        return self._grouped([row for row in self.rows if row.status == "ok"])

    def _grouped(self, rows: Sequence[ComparedFit]) -> list[str]:
        """Each note once, after the rows that have it."""
        owners: dict[str, list[str]] = {}
        for row in rows:
            for note in self._news(row):
                owners.setdefault(note, []).append(self._place(row))
        return [note if len(each) == len(self) else f"{'; '.join(each)}: {note}" for note, each in owners.items()]

    def _news(self, row: ComparedFit) -> list[str]:
        """A row's notes, but for those that stand elsewhere in the study's."""
        return [note for note in row.notes if note not in self.provenance.notes]

    def _name(self, row: ComparedFit) -> str:
        """A model's title, or its key where that alone tells it from another."""
        is_shared = len({each.model for each in self.rows if each.title == row.title}) > 1
        return row.model if is_shared else row.title

    def _title(self) -> str:
        raise NotImplementedError

    def _heading(self) -> str:
        """That of the first column."""
        raise NotImplementedError

    def _place(self, row: ComparedFit) -> str:
        """What a note calls a row."""
        raise NotImplementedError

    def _keys(self, row: ComparedFit) -> dict[str, Any]:
        """The first of a row's plain values."""
        raise NotImplementedError

    def _further(self, row: ComparedFit) -> dict[str, Any]:
        """Plain values that a kind of study adds to a row."""
        return {}

    def _last_rows(self, width: int) -> list[list[Cell]]:
        return []


def heading(words: str) -> Cell:
    return Cell(rf"\textbf{{{model_cell(words).latex}}}", f"{words}:")


def sigma_cell(sigma: float | None, is_limit: bool) -> Cell:
    if sigma is None:
        return ABSENT
    if is_limit:
        return Cell(f"${{>}}\\,{sigma:.1f}$", f"> {sigma:.1f}")
    return cells.number(sigma, ".1f")


def _is_compared(row: ComparedFit) -> bool:
    """Whether its model is other than the null."""
    return bool(row.dof or row.delta_chi2)


def _cells(row: ComparedFit, columns: Sequence[str], rare: Sequence[str], cl: float | None) -> list[Cell]:
    label = cells.text(row.data + ("" if row.status == "ok" else f" ({row.status.upper()})"))
    if row.fit is None:
        return [label]
    quotes = row.fit.quotes(cl)
    found = [label, *(quotes.get(name, ABSENT) for name in columns)]
    if rare:
        own = [cells.joined(": ", [cells.parameter(name), quotes[name]]) for name in rare if name in quotes]
        found.append(cells.joined(", ", own) if own else ABSENT)
    if _is_compared(row):
        gains = [getattr(row, name) for name in _GAINS]
        found += [ABSENT if gain is None else cells.number(gain, ".1f") for gain in gains]
        found.append(sigma_cell(row.sigma, row.is_limit))
    return found
