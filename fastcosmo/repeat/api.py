"""Many calibrations, on the local threads or on a Dask cluster."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from .. import checks
from ..candles.relation.form import FormOptions, parse_form
from ..catalogs import Candles
from ..errors import InputError
from ..expansion.options import ReconstructionOptions
from ..files import PathLike
from ..progress import progress_bar
from .recheck import recheck
from .result import Repeats
from .rows import Repeatable, Rows, join
from .runners import run_locally, run_on_cluster
from .schemes import Calibrators, Picker, prepare

DEFAULT_REPEATS = 10_000
_MAX_REPEATS = 10**12  # The names of the stored files have twelve digits.


@checks.keywords(FormOptions)
def repeat_calibration(
    candles: Candles,
    calibrators: Calibrators,
    scheme: str | Picker = "bootstrap",
    repeats: int | None = None,
    *,
    omega_m: bool = False,
    trend: bool = True,
    extrapolate: bool = False,
    draws: int = ReconstructionOptions.draws,
    hyperprior: str = ReconstructionOptions.hyperprior,
    Omega_m0: float | None = None,
    Omega_m0_spread: float = ReconstructionOptions.Omega_m0_spread,
    w0_spread: float = ReconstructionOptions.w0_spread,
    wa_spread: float = ReconstructionOptions.wa_spread,
    seed: int | None = None,
    client: Any = None,
    out: PathLike | None = None,
    progress: bool = False,
    **relation: Unpack[FormOptions],
) -> Repeats:
    """Calibrate many samples of any candles, and return a table with one row for each.

    `calibrators` is a probe, a list of probes, or their Reconstruction. `scheme` is "bootstrap", "jackknife", "mocks",
    or a function `(candles, k, rng)` that returns sample k. `repeats` is by default 10,000, or for the jackknife one
    for each candle. Row k depends only on the inputs, `seed` and k. A repeat that fails, or whose fit does not
    converge, is a row with its reason.

    `omega_m` adds flat ΛCDM's Ωm, as `fit_cosmology` gives it for each sample's Hubble diagram, with a `trend` in
    redshift marginalised. `relation` and `extrapolate` are options of `calibrate`. Those from `draws` to `wa_spread`
    are `reconstruct`'s, and a given Reconstruction keeps its own.

    The work runs on the local threads, or on the cluster of a Dask `client`. With `out`, rows go into that folder as
    they finish, and a later call resumes or extends them; without a `seed` it takes the stored one.
    """
    if repeats is not None:
        repeats = checks.count("repeats", repeats, high=_MAX_REPEATS)
    if client is not None and not all(hasattr(client, name) for name in ("submit", "nthreads")):
        raise InputError(f"client = {client!r} is not a Dask client; pass distributed.Client(address)")
    candles, form = parse_form(candles, **relation)
    options = ReconstructionOptions(draws, hyperprior, Omega_m0, Omega_m0_spread, w0_spread, wa_spread)
    folder = None if out is None else Path(out).resolve()
    if folder is not None:
        from . import parquet

        earlier = parquet.read_plan(folder, to_resume=True)
        if earlier and seed is None:
            seed = earlier.provenance.seed
    job, plan = prepare(
        candles,
        calibrators,
        scheme,
        form,
        options,
        seed=checks.seed(seed),
        extrapolate=checks.flag("extrapolate", extrapolate),
        omega_m=checks.flag("omega_m", omega_m),
        trend=trend,
    )
    repeats = repeats or plan.limit or DEFAULT_REPEATS
    if plan.limit and repeats > plan.limit:
        raise InputError(f"repeats = {repeats:,} is more than the jackknife's {plan.limit:,} samples; leave it out")

    if folder is None:
        return Repeats(plan, _first_rows(job, repeats, client, progress, "repeats"))
    with parquet.claim(folder, plan, repeats) as (stored, dataset):
        # On the cluster, if there is one, since a function sees its worker's environment and files.
        recheck(job, stored, dataset, partial(_first_rows, client=client, progress=progress, title="stored repeats"))
        if gaps := dataset.missing():
            with dataset.writer(plan) as write:
                _run(job, gaps, client, write, progress, "repeats")
    return Repeats(plan, dataset)


def _first_rows(job: Repeatable, count: int, client: Any, progress: bool, title: str) -> Rows:
    batches: list[Rows] = []
    _run(job, [range(count)], client, batches.append, progress, title)
    return join(batches)


def _run(
    job: Repeatable, spans: list[range], client: Any, keep: Callable[[Rows], None], progress: bool, title: str
) -> None:
    batches = run_locally(job, spans) if client is None else run_on_cluster(job, spans, client)
    with closing(batches), progress_bar(progress, title, sum(map(len, spans))) as advance:
        for rows in batches:
            keep(rows)
            advance(len(rows))
