"""A run of any job's repeats: on the local threads or a Dask cluster, and in memory or into a folder."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ... import checks
from ...errors import InputError
from ...files import PathLike
from ...progress import progress_bar
from .recheck import recheck
from .result import Repeats
from .rows import Plan, Repeatable, Rows, join
from .runners import run_locally, run_on_cluster

_MAX_REPEATS = 10**12  # The names of the stored files have twelve digits.


@dataclass(frozen=True)
class Run:
    """Where the repeats are computed and kept. `repeats` is None if the job is to say how many."""

    repeats: int | None
    seed: int
    client: Any
    folder: Path | None
    progress: bool

    @classmethod
    def checked(cls, repeats: int | None, seed: int | None, client: Any, out: PathLike | None, progress: bool) -> "Run":
        """From a user's options. Without a `seed`, it takes that of any run in the folder `out`."""
        if repeats is not None:
            repeats = checks.count("repeats", repeats, high=_MAX_REPEATS)
        if client is not None and not all(hasattr(client, name) for name in ("submit", "nthreads")):
            raise InputError(f"client = {client!r} is not a Dask client; pass distributed.Client(address)")
        folder = None if out is None else Path(out).resolve()
        if folder is not None:
            from . import parquet

            earlier = parquet.read_plan(folder, to_resume=True)
            if earlier and seed is None:
                seed = earlier.provenance.seed
        return cls(repeats, checks.seed(seed), client, folder, progress)

    def table(self, job: Repeatable, plan: Plan, default_repeats: int) -> Repeats:
        """Compute the rows that the folder, if there is one, still lacks."""
        repeats = self.repeats or default_repeats
        if self.folder is None:
            return Repeats(plan, self._first_rows(job, repeats, "repeats"))
        from . import parquet

        with parquet.claim(self.folder, plan, repeats) as (stored, dataset):
            # On the cluster, if there is one, since a function sees its worker's environment and files.
            recheck(job, stored, dataset, partial(self._first_rows, title="stored repeats"))
            if gaps := dataset.missing():
                with dataset.writer(plan) as write:
                    self._compute(job, gaps, write, "repeats")
        # A finished run is not always computed again, and a sampled truth may differ between installations.
        return Repeats(replace(plan, truth=stored.truth), dataset)

    def _first_rows(self, job: Repeatable, count: int, title: str) -> Rows:
        batches: list[Rows] = []
        self._compute(job, [range(count)], batches.append, title)
        return join(batches)

    def _compute(self, job: Repeatable, spans: list[range], keep: Callable[[Rows], None], title: str) -> None:
        batches = run_locally(job, spans) if self.client is None else run_on_cluster(job, spans, self.client)
        with closing(batches), progress_bar(self.progress, title, sum(map(len, spans))) as advance:
            for rows in batches:
                keep(rows)
                advance(len(rows))
