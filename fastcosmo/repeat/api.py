"""Many calibrations, on the local threads or on a Dask cluster."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks
from ..errors import InputError
from ..files import PathLike
from ..progress import progress_bar
from . import schemes
from .fingerprint import fingerprint
from .result import Repeats
from .rows import Plan, Repeatable, Rows, compute, join
from .runners import run_locally, run_on_cluster

if TYPE_CHECKING:
    from ..catalogs import Quasars
    from ..expansion.reconstruction import Reconstruction
    from ..probes.supernovae import Supernovae
    from .store import Dataset

DEFAULT_REPEATS = 10_000
_MAX_REPEATS = 10**12  # The names of the stored files have twelve digits.


def repeat_calibration(
    quasars: "Quasars",
    supernovae: "Supernovae | Reconstruction",
    scheme: "str | Callable[[Quasars, int, np.random.Generator], Quasars]" = "bootstrap",
    repeats: int | None = None,
    *,
    seed: int | None = None,
    client: Any = None,
    out: PathLike | None = None,
    draws: int = 1000,
    evolve: Sequence[str] = (),
    extrapolate: bool = False,
    omega_m: bool = False,
    progress: bool = False,
) -> Repeats:
    """Calibrate many samples of quasars, and return a table with one row for each.

    `scheme` is "bootstrap", "jackknife", "mocks", or a function `(quasars, k, rng)` that returns sample k. `repeats`
    is by default 10,000, or for the jackknife one for each quasar. Row k depends only on the inputs, `seed` and k. A
    repeat that fails is a row with its reason. `omega_m` adds Ωm from each sample's Hubble diagram.

    The work runs on the local threads, or on the cluster of a Dask `client`. With `out`, rows go into that folder as
    they finish, and a later call resumes or extends them; without a `seed` it takes the stored one.
    """
    if repeats is not None:
        repeats = checks.count("repeats", repeats, high=_MAX_REPEATS)
    if client is not None and not all(hasattr(client, name) for name in ("submit", "nthreads")):
        raise InputError(f"client = {client!r} is not a Dask client; pass distributed.Client(address)")
    folder = None if out is None else Path(out).resolve()
    if folder is not None:
        from . import store

        if seed is None and (stored := store.read_plan(folder)):
            seed = stored.provenance.seed
    # Before the function is ever called, since it may change values that it holds.
    identity = {"function": fingerprint(scheme)} if callable(scheme) else {}
    settings: dict[str, Any] = {"draws": draws, "evolve": evolve, "extrapolate": extrapolate, "omega_m": omega_m}
    job = schemes.prepare(quasars, supernovae, scheme, seed=checks.seed(seed), **settings)
    provenance = dataclasses.replace(job.provenance, inputs=job.provenance.inputs | identity)
    name = scheme if isinstance(scheme, str) else "function"
    plan = Plan(name, tuple(job.parameters), tuple(job.columns), job.truth, job.limit, provenance)
    repeats = repeats or job.limit or DEFAULT_REPEATS
    if job.limit and repeats > job.limit:
        raise InputError(f"repeats = {repeats:,} is more than the jackknife's {job.limit:,} samples; leave it out")

    if folder is None:
        batches: list[Rows] = []
        _run(job, [range(repeats)], client, batches.append, progress)
        return Repeats(plan, join(batches))
    with store.claim(folder, plan, repeats) as (stored, dataset), dataset.writer(plan) as write:
        if gaps := dataset.missing():
            if stored.provenance.version != provenance.version:
                _require_same_rows(job, dataclasses.replace(dataset, count=gaps[0].start), stored.provenance.version)
            _run(job, gaps, client, write, progress)
    return Repeats(plan, dataset)


def _run(job: Repeatable, spans: list[range], client: Any, keep: Callable[[Rows], None], progress: bool) -> None:
    batches = run_locally(job, spans) if client is None else run_on_cluster(job, spans, client)
    with closing(batches), progress_bar(progress, "repeats", sum(map(len, spans))) as advance:
        for rows in batches:
            keep(rows)
            advance(len(rows))


def _require_same_rows(job: Repeatable, finished: "Dataset", version: str) -> None:
    """Another version may add to a run only if it computes the run's first rows alike."""
    chunk = next(finished.chunks(job.columns), None)
    if chunk is not None:
        stored = np.array([chunk[name][:8] for name in job.columns])
        if np.allclose(compute(job, range(stored.shape[1])).values, stored, rtol=1e-6, atol=1e-12, equal_nan=True):
            return
    raise InputError(
        f"{finished.folder} was made by fastcosmo {version}, whose rows this version does not reproduce; "
        "finish it with that version, or use a new folder"
    )
