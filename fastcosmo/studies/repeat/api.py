"""Many calibrations, on the local threads or on a Dask cluster."""

from typing import Any, Unpack

from ... import checks
from ...candles.relation.form import FormOptions, parse_form
from ...catalogs import Candles
from ...errors import InputError
from ...expansion.options import ReconstructionOptions
from ...files import PathLike
from .result import Repeats
from .run import Run
from .schemes import Calibrators, Picker, prepare

DEFAULT_REPEATS = 10_000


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
    run = Run.checked(repeats, seed, client, out, progress)
    candles, form = parse_form(candles, **relation)
    options = ReconstructionOptions(draws, hyperprior, Omega_m0, Omega_m0_spread, w0_spread, wa_spread)
    job, plan = prepare(
        candles,
        calibrators,
        scheme,
        form,
        options,
        seed=run.seed,
        extrapolate=checks.flag("extrapolate", extrapolate),
        omega_m=checks.flag("omega_m", omega_m),
        trend=trend,
    )
    if plan.limit and run.repeats and run.repeats > plan.limit:
        raise InputError(f"repeats = {repeats:,} is more than the jackknife's {plan.limit:,} samples; leave it out")
    return run.table(job, plan, plan.limit or DEFAULT_REPEATS)
