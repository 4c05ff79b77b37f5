"""A folder of repeats: Parquet files named for the rows that they hold, beside a record of the run.

A file appears whole or not at all, and is never changed, so the names alone say what is finished. Every other file's
name begins with `_` or `.`, which Parquet readers pass over.
"""

import dataclasses
import hashlib
import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ...checks import Floats
from ...errors import InputError
from ...files import atomic_write
from ...records import Provenance, check_format
from .rows import Columns, Plan, Rows, join

FORMAT = "fastcosmo-repeats"
FORMAT_VERSION = 3
RECORD = "_fastcosmo.json"

_LOCK = ".fastcosmo.lock"
_PART = re.compile(r"part-(\d{12})-(\d{12})\.parquet")
_RUN = b"fastcosmo_run"
_TYPES = {"repeat": pa.int64(), "status": pa.string(), "reason": pa.string()}
_MAX_PART_ROWS = 100_000


@dataclass(frozen=True)
class Dataset:
    """The first `count` repeats in `folder`, read one file at a time."""

    folder: Path
    run: str
    count: int

    def __len__(self) -> int:
        return self.count

    def chunks(self, names: Sequence[str]) -> Iterator[Columns]:
        """These columns, a file at a time."""
        if gaps := self.missing():
            raise InputError(f"{self.folder} lacks repeat {gaps[0].start:,}; run it again with the same settings")
        for span in _parts(self.folder):
            if span.start < self.count:
                table = self._read(span, names).slice(0, self.count - span.start)
                yield {name: table[name].to_numpy() for name in names}

    def take(self, repeats: NDArray[np.int64], names: Sequence[str]) -> Floats:
        """[name, repeat]: the numbers of these stored repeats, which are in order."""
        pieces = []
        for span in _parts(self.folder):
            if len(rows := repeats[(repeats >= span.start) & (repeats < span.stop)] - span.start):
                table = self._read(span, names)
                pieces.append([table[name].to_numpy()[rows] for name in names])
        return np.hstack(pieces)

    def finished(self) -> list[range]:
        """The spans that the folder holds, even beyond `count`."""
        return _parts(self.folder)

    def missing(self) -> list[range]:
        """The spans that are still to be computed."""
        gaps = []
        done = 0
        for span in (*_parts(self.folder), None):
            gaps.append(range(done, self.count if span is None else min(span.start, self.count)))
            done = done if span is None else span.stop
        return [gap for gap in gaps if gap]

    def verify(self) -> None:
        """Check that each file is a whole part of this run."""
        for span in _parts(self.folder):
            self._read(span, ["repeat"])

    def _read(self, span: range, names: Sequence[str]) -> pa.Table:
        path = _part(self.folder, span)
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                if (file.metadata.metadata or {}).get(_RUN) != self.run.encode() or file.metadata.num_rows != len(span):
                    raise ValueError("it belongs to another run")
                return file.read(list(names), use_threads=False)
        except (OSError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"cannot read {path} ({cause}); remove it, and run again to compute its rows") from error

    @contextmanager
    def writer(self, plan: Plan) -> Iterator[Callable[[Rows], None]]:
        """Yield a function that takes finished batches, and gathers them into files."""
        for leftover in self.folder.glob(".part-*.parquet.*.partial"):
            leftover.unlink()
        waiting: list[Rows] = []
        began = written = time.monotonic()

        def flush() -> None:
            nonlocal written
            if waiting:
                rows = join(waiting)
                waiting.clear()
                self._write(plan, rows)
            written = time.monotonic()

        def add(rows: Rows) -> None:
            if waiting and rows.start != waiting[-1].stop:
                flush()
            waiting.append(rows)
            # A kill loses a tenth of the run or a minute, whichever is less, and a long run makes few files.
            now = time.monotonic()
            if now - written >= min(60, max(0.2, (now - began) / 10)) or rows.stop - waiting[0].start >= _MAX_PART_ROWS:
                flush()

        try:
            yield add
        finally:
            flush()

    def _write(self, plan: Plan, rows: Rows) -> None:
        schema = pa.schema([(name, _TYPES.get(name, pa.float64())) for name in plan.all_columns], {_RUN: self.run})
        table = pa.table([rows.column(name) for name in plan.all_columns], schema=schema)
        path = _part(self.folder, range(rows.start, rows.stop))
        with _writing(path), atomic_write(path) as file:
            pq.write_table(table, file, use_dictionary=["status", "reason"], write_page_checksum=True)


def read_plan(folder: Path, *, to_resume: bool = False) -> Plan | None:
    """The plan of the run in `folder`, or None if it holds no run."""
    path = folder / RECORD
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        check_format(record, FORMAT, FORMAT_VERSION, path)
        version = record["format_version"]
        # Format 2 has the same rows as today's, unless its Ωm allowed for a trend, which then had one shape.
        if to_resume and (version == 1 or (version == 2 and record["provenance"]["settings"].get("trend"))):
            raise InputError(
                f"{folder} was made by an earlier fastcosmo (format {version}), with other defaults or random "
                "numbers, so new rows would not belong with its own; Repeats.read opens it, and to add to it use that "
                "version, or else a new folder"
            )
        names = [each.name for each in dataclasses.fields(Plan) if each.name in record]
        fields: dict[str, Any] = {name: _frozen(record[name]) for name in names}
        fields["provenance"] = Provenance(
            **record["provenance"] | {"notes": tuple(record["provenance"].get("notes", ()))}
        )
        return Plan(**Plan.migrated(version, fields))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or unreadable: {error}") from error


def read(folder: Path) -> tuple[Plan, Dataset]:
    """The run in `folder`, up to its last finished repeat."""
    plan = read_plan(folder)
    spans = _parts(folder) if plan else []
    if plan is None or not spans:
        raise InputError(f"{folder} holds no finished repeats")
    return plan, Dataset(folder, _run_id(plan), spans[-1].stop)


@contextmanager
def claim(folder: Path, plan: Plan, count: int) -> Iterator[tuple[Plan, Dataset]]:
    """Lock `folder` for a run of `count` repeats, if it is new, empty or holds this run. Yield the stored plan."""
    # The system releases this lock when its holder dies, so a killed run leaves nothing to clean up.
    lock = filelock.FileLock(folder / _LOCK, timeout=0)
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        ours = (folder / RECORD).exists()
        for name in sorted(path.name for path in folder.iterdir()):
            if not (name.startswith((".", "_")) or (ours and _PART.fullmatch(name))):
                raise InputError(f"{folder} holds {name!r}, which is no part of a run; move it, or use a new folder")
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"{folder} is in use by another run; wait for it, or use a new folder") from None
    try:
        stored = read_plan(folder, to_resume=True)
        if stored is None:
            record = {"format": FORMAT, "format_version": FORMAT_VERSION} | _plain(plan)
            with _writing(folder / RECORD), atomic_write(folder / RECORD) as file:
                file.write(json.dumps(record, indent=1).encode())
        elif difference := _difference(stored, plan):
            raise InputError(f"{folder} holds a run with {difference}; use the same, or a new folder")
        dataset = Dataset(folder, _run_id(plan), count)
        dataset.verify()
        yield stored or plan, dataset
    finally:
        lock.release()


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _plain(plan: Plan) -> dict[str, Any]:
    """The plan as it reads back from JSON."""
    return json.loads(json.dumps(dataclasses.asdict(plan), default=lambda value: np.asarray(value).tolist()))


def _run_id(plan: Plan) -> str:
    origin = _plain(plan)["provenance"]
    identity = [plan.scheme, origin["inputs"], origin["settings"], origin["seed"]]
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


def _difference(stored: Plan, wanted: Plan) -> str:
    """The first way in which a stored run is another run, or nothing."""
    old, new = (_plain(plan)["provenance"] for plan in (stored, wanted))
    if stored.scheme != wanted.scheme:
        return f"scheme = {stored.scheme!r}, not {wanted.scheme!r}"
    if old["seed"] != new["seed"]:
        return f"seed = {old['seed']}, not {new['seed']}"
    for name in old["settings"] | new["settings"]:
        if (was := old["settings"].get(name)) != (now := new["settings"].get(name)):
            return f"{name} = {was!r}, not {now!r}"
    if old["inputs"].keys() != new["inputs"].keys():
        return f"the inputs {', '.join(old['inputs'])}, not {', '.join(new['inputs'])}"
    for name in old["inputs"]:
        if old["inputs"][name] != new["inputs"][name]:
            return f"other data for its {name}"
    return "other columns" if stored.columns != wanted.columns else ""


def _part(folder: Path, span: range) -> Path:
    return folder / f"part-{span.start:012d}-{span.stop - 1:012d}.parquet"


def _parts(folder: Path) -> list[range]:
    matches = (_PART.fullmatch(path.name) for path in sorted(folder.glob("part-*.parquet")))
    spans: list[range] = []
    for span in (range(int(match[1]), int(match[2]) + 1) for match in matches if match):
        if spans and span.start < spans[-1].stop:
            raise InputError(f"{_part(folder, span)} has rows that the file before it has too; remove one of them")
        spans.append(span)
    return spans


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}; mend that, and run again") from error
