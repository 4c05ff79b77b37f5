"""Feldman–Cousins intervals for any model, with the nuisance parameters profiled in every mock."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import InputError, warn_unconverged
from ..kernels.optimiser._engine import LIKELIHOOD_RATIO_ADDRESS, Fitter
from ..kernels.optimiser.mocks import mock_loop, mock_type
from ..kernels.pool import run_chunks
from ..progress import progress_bar
from ..records import Provenance
from .belt import TAIL_MOCKS, Belt
from .objective import Cost, Objective
from .parameters import Bounds, Fixed, Parameters
from .profile import RESTARTS, Profile, profile_fields
from .scanning import Scan, scan_parameter
from .user_cost import UserCost, failure, is_compiled, native

Simulate = Callable[[Floats, np.random.Generator], Any]
# Fills its last argument with the Δχ² of mocks.
MockFitter = Callable[["Truth", np.random.Generator, Floats], None]

MOCKS = 10_000

_GRID_POINTS = 41
# The default grid reaches 4σ, which leaves room for a 99.9% critical value well above Wilks' 10.8.
_GRID_DELTA_CHI2 = 16.0
# Each block of mocks has a random stream of its own, so the belt does not depend on the threads.
_BLOCK = 5000
_MAX_MOCKS = 200_000_000


@dataclass(frozen=True)
class Truth:
    """The parameters from which mocks are drawn at one grid value."""

    objective: Objective
    free: list[int]
    params: Floats
    fitter: Fitter

    def likelihood_ratio(self, data: Any) -> float:
        """Δχ² of the true value in one mock, or NaN if a fit fails."""
        self.objective.point_at(self.fitter, data)
        return self.fitter.likelihood_ratio()


@checks.keywords()
def feldman_cousins(
    cost: Cost,
    simulate: Simulate,
    data: Any,
    *,
    start: Mapping[str, float],
    scan: str,
    bounds: Bounds | None = None,
    fixed: Fixed | None = None,
    grid: ArrayLike | None = None,
    mocks: int = MOCKS,
    restarts: int = RESTARTS,
    seed: int | None = None,
    progress: bool = False,
) -> Belt:
    """The confidence belt of `scan`, from `mocks` data sets at each value of the grid.

    `simulate(params, rng)` returns one data set, in the form of `data`, and takes all its randomness from `rng`. It is
    called with the nuisance parameters at their best fit to the real data for that grid value. The other arguments are
    those of `profile`. The grid is sorted, and by default reaches 4σ.
    """
    parameters = Parameters.checked(start, bounds, fixed)
    parameters.free(scan)
    restarts = checks.restarts(restarts)
    if not callable(simulate):
        raise InputError(f"simulate = {simulate!r} is not a function of (params, rng)")
    objective = UserCost(cost, data, parameters)
    settings = objective.settings | {"restarts": restarts}
    provenance = Provenance(objective.inputs, settings, checks.seed(seed))
    fitter = _mock_fitter(objective, simulate)
    return build_belt(objective, scan, grid, mocks, restarts, fitter, progress, provenance)


def build_belt(
    objective: Objective,
    name: str,
    grid: ArrayLike | None,
    mocks: int,
    restarts: int,
    fit_mocks: MockFitter,
    progress: bool,
    provenance: Provenance,
    starts: Floats | None = None,
) -> Belt:
    """Profile the real data, also from any `starts`, and fit mocks at each grid value, from the provenance's seed."""
    mocks = checks.count("mocks", mocks, low=4 * TAIL_MOCKS)
    scan = _scan_for_belt(objective, name, grid, restarts, starts)
    checks.count("the number of mocks in all", mocks * len(scan.grid), high=_MAX_MOCKS)
    dips = _other_dips(scan)
    statistics = np.empty((len(scan.grid), mocks))
    blocks = math.ceil(mocks / _BLOCK)

    def fit_blocks(first: int, stop: int) -> None:
        for point, block in (divmod(item, blocks) for item in range(first, stop)):
            rng = np.random.default_rng(np.random.SeedSequence(provenance.seed, spawn_key=(point, block)))
            out = statistics[point, block * _BLOCK : (block + 1) * _BLOCK]
            if scan.delta_chi2[point] == math.inf:
                out[:] = math.nan
            else:
                with objective.fitter(scan.free) as fitter:
                    fitter.expect_mocks(scan.valley, scan.params[point], dips)
                    fit_mocks(Truth(objective, scan.free, scan.params[point], fitter), rng, out)
            advance(len(out))

    def work() -> None:
        seconds = min(mocks, _BLOCK) * 4 * objective.calls_per_fit(scan.free) * objective.seconds
        run_chunks(fit_blocks, len(scan.grid) * blocks, seconds, threads=objective.threads)
        run_chunks(lambda first, stop: statistics[first:stop].sort(), len(statistics), 1e-8 * mocks)

    with progress_bar(progress, "Feldman–Cousins", statistics.size, " mocks") as advance:
        objective.run(work)
    observed = Profile(**profile_fields(objective, scan), provenance=replace(provenance, seed=None))
    provenance = replace(provenance, settings=provenance.settings | {"mocks": mocks})
    belt = Belt(profile=observed, statistics=statistics, provenance=provenance)
    worst = int(belt.failed.argmax())
    message = f"the fits of {belt.failed[worst]:,} of {mocks:,} mocks failed at {name} = {scan.grid[worst]:g}"
    if belt.failed[worst] == mocks:
        advice = objective.exception() or "check that the cost is finite for what simulate returns there"
        raise InputError(f"{message}; {advice}")
    if belt.failed[worst] > 0.01 * mocks:
        warn_unconverged(f"{message}; see the belt's `failed`")
    return belt


def _scan_for_belt(
    objective: Objective, name: str, given: ArrayLike | None, restarts: int, starts: Floats | None
) -> Scan:
    if given is None:
        curve = scan_parameter(objective, name, None, restarts, fit=False, starts=starts).curve
        grid = np.linspace(*curve.span(_GRID_DELTA_CHI2), _GRID_POINTS)
        grid = grid[np.isfinite(curve(grid))]
    else:
        grid = np.unique(objective.parameters.grid(name, given))
    if len(grid) < 2:
        raise InputError(f"a belt needs at least two different values of {name} in its grid, not {len(grid)}")
    scan = scan_parameter(objective, name, grid, restarts, starts=starts)
    if (allowed := np.count_nonzero(np.isfinite(scan.delta_chi2))) < 2:
        raise InputError(f"a belt needs at least two values of {name} at which the cost is finite, not {allowed}")
    return scan


def _other_dips(scan: Scan) -> list[int]:
    """The nodes at the dips of the curve that a mock might prefer to the best fit."""
    rise = np.pad(scan.curve.delta_chi2, 1, constant_values=np.inf)
    dips = (rise[1:-1] + 1e-6 < np.minimum(rise[:-2], rise[2:])) & (rise[1:-1] < 2 * _GRID_DELTA_CHI2)
    others = np.flatnonzero(dips & (np.abs(scan.curve.x - scan.curve.best) > 0.1 * scan.curve.width))
    return others[np.argsort(scan.curve.delta_chi2[others])[:8]].tolist()


def _mock_fitter(objective: UserCost, simulate: Simulate) -> MockFitter:
    parameters = objective.parameters

    def draw(params: Floats, rng: np.random.Generator) -> Any:
        try:
            return simulate(params.copy(), rng)
        except Exception as error:
            raise failure("simulate", error, parameters.describe(params)) from error

    sample = draw(parameters.start, np.random.default_rng(0))
    _check_form(native(sample) if objective.compiled else sample, objective.data)

    def in_python(truth: Truth, rng: np.random.Generator, out: Floats) -> None:
        for mock in range(len(out)):
            data = draw(truth.params, rng)
            out[mock] = truth.likelihood_ratio(native(data) if objective.compiled else data)

    if not (objective.compiled and is_compiled(simulate)):
        objective.threads = 1
        return in_python
    kind = mock_type(simulate)
    loop = mock_loop(simulate, LIKELIHOOD_RATIO_ADDRESS)

    def compiled(truth: Truth, rng: np.random.Generator, out: Floats) -> None:
        objective.make_room(truth.fitter, kind)
        try:
            loop(truth.fitter.mocks_address, truth.fitter.link, objective.halted, truth.params, rng, out)
        except Exception as error:
            raise failure("simulate", error, parameters.describe(truth.params)) from error

    return compiled


def _check_form(mock: Any, data: Any) -> None:
    """Lengths may differ, as a number of events does, but a jitted cost would misread anything else."""

    def form(value: Any) -> str:
        if isinstance(value, tuple):
            return f"({', '.join(map(form, value))})"
        return f"{value.ndim}-D array" if isinstance(value, np.ndarray) and value.ndim else "value"

    if isinstance(data, tuple | np.ndarray) and form(mock) != form(data):
        raise InputError(f"simulate returns {form(mock)}, but data is {form(data)}; they must have the same form")
