"""Consecutive rows of the table of repeats, and how a job makes them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats
from ...kernels.pool import run_chunks
from ...records import Provenance, Record

Columns = dict[str, NDArray[Any]]

_MAX_REASON = 500
# At this cost a chunk is one repeat or one batch, so the threads finish together and Ctrl-C waits for no more.
_ROW_SECONDS = 0.05


class Repeatable(Protocol):
    """What running needs of a job: its table's layout, and row k."""

    @property
    def columns(self) -> tuple[str, ...]: ...
    def row(self, k: int, /) -> Floats: ...


@runtime_checkable
class Batched(Protocol):
    """A job that may have a quicker way to a `batch` of rows. Those in which it leaves a NaN come from `row`."""

    @property
    def batch(self) -> int: ...
    def rows(self, repeats: Sequence[int], /) -> Floats: ...


@dataclass(frozen=True)
class Plan(Record):
    """What a run computes. `truth` is set for mocks, and `limit`, the number of candles, for the jackknife.

    `noun` and `calibrators` name the data, and `has_trend` says whether Ωm allows for a trend in redshift. The mocks of
    a fit have no `noun`. `faults` and `cautions` hold for all the rows. The defaults are those of format 1.
    """

    scheme: str
    parameters: tuple[str, ...]
    columns: tuple[str, ...]
    truth: dict[str, float] | None
    limit: int | None
    provenance: Provenance
    noun: str = "quasars"
    calibrators: str = "supernovae"
    has_trend: bool = False
    faults: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    @classmethod
    def from_format_1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {"has_trend": "beta_z" in fields["parameters"]}

    @property
    def all_columns(self) -> tuple[str, ...]:
        """The job's columns, and those that every table has."""
        return ("repeat", *self.columns, "status", "reason")


@dataclass(frozen=True, eq=False)
class Rows(Record):
    """The repeats from `start` on. `values` is shaped (len(names), n); `reasons` is empty for each that succeeded."""

    start: int
    names: tuple[str, ...]
    values: Floats
    reasons: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.reasons)

    @property
    def stop(self) -> int:
        """One past the last repeat."""
        return self.start + len(self)

    def column(self, name: str) -> NDArray[Any]:
        """One column of the table."""
        if name == "repeat":
            return np.arange(self.start, self.stop, dtype=np.int64)
        if name == "status":
            return np.array(["failed" if reason else "ok" for reason in self.reasons], dtype=object)
        if name == "reason":
            return np.array(self.reasons, dtype=object)
        return self.values[self.names.index(name)]

    def chunks(self, names: Sequence[str]) -> Iterator[Columns]:
        """These columns, in one piece."""
        yield {name: self.column(name) for name in names}


def join(batches: Sequence[Rows]) -> Rows:
    """Consecutive batches as one."""
    values = np.concatenate([batch.values for batch in batches], axis=1)
    return Rows(batches[0].start, batches[0].names, values, tuple(each for batch in batches for each in batch.reasons))


def compute(job: Repeatable, span: range, threads: int | None = None) -> Rows:
    """Run the repeats in `span`. One that fails is a row of NaN with its reason."""
    values = np.full((len(job.columns), len(span)), np.nan)
    reasons = [""] * len(span)
    batched = job if isinstance(job, Batched) and job.batch else None

    def task(start: int, stop: int) -> None:
        left: Iterable[int] = range(start, stop)
        if batched:
            found = batched.rows(span[start:stop])
            is_found = np.isfinite(found).all(axis=0)
            np.copyto(values[:, start:stop], found, where=is_found)
            left = (start + np.flatnonzero(~is_found)).tolist()
        for i in left:
            try:
                row = job.row(span[i])
                if not np.isfinite(row).all():
                    raise FloatingPointError(f"{job.columns[np.argmin(np.isfinite(row))]} is not finite")
                values[:, i] = row
            except MemoryError:  # The machine's failure and not the repeat's, so it must not be stored as a result.
                raise
            except Exception as error:
                reasons[i] = _one_line(f"{type(error).__name__}: {error}")

    run_chunks(task, len(span), _ROW_SECONDS / (batched.batch if batched else 1), threads=threads, in_turns=True)
    return Rows(span.start, tuple(job.columns), values, tuple(reasons))


def _one_line(text: str) -> str:
    """Text that is safe to store and to print: no line breaks, terminal escapes or lone surrogates."""
    line = " ".join(text.split())[:_MAX_REASON]
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
