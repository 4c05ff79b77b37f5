"""The likelihood ratio of mock data sets, for any cost."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from ...checks import Floats
from .derivatives import CHI2, CONVERGED, Problem, copy
from .link import SLACK, STOP, address_of, bare, jump, park
from .minimise import PROBLEM_TYPE, minimise
from .sweeps import improves


@bare
def likelihood_ratio(problem: Problem, truth: Floats, minima: Floats) -> float:
    """Δχ² at the state `truth` for the data in the link, or NaN if a fit fails.

    `minima` are the states at the dips of the real data's profile, the best first. With more than one, the free fit
    starts from each of them too.
    """
    link, box, free, _, spare = problem
    link[SLACK] = 1e-5  # Nothing is interpolated between mocks, so they need less precision than a curve.
    n, m, held, best, trial = box.shape[1], len(free), spare[0], spare[1], spare[2]
    copy(truth, held)
    minimise(problem, held, m - 1)
    copy(minima[0], best)  # For its Hessian, which covers the scanned parameter too.
    copy(held[:n], best)
    minimise(problem, best, m)
    for j in range(len(minima) if len(minima) > 1 or not best[CONVERGED] else 0):
        copy(minima[j], trial)
        minimise(problem, trial, m)
        if improves(trial, best):
            copy(trial, best)
    return max(held[CHI2] - best[CHI2], 0.0) if held[CONVERGED] and best[CONVERGED] else math.nan


def ratio_address() -> float:
    """The bits of the address of `likelihood_ratio`, for `jump`."""
    signature = types.float64(PROBLEM_TYPE, types.float64[::1], types.float64[:, ::1])
    return float(np.array(address_of(likelihood_ratio, signature)).view(np.float64))


@functools.cache
def mock_loop(simulate: Callable[..., Any]) -> Callable[..., None]:
    """A compiled loop that fills `out` with the likelihood ratios of mocks from a user's jitted `simulate`."""

    @numba.njit(nogil=True)
    def loop(
        ratio: float, problem: Problem, truth: Floats, minima: Floats, rng: np.random.Generator, out: Floats
    ) -> None:
        link, params = problem[0], np.empty(problem[1].shape[1])
        for mock in range(len(out)):
            if link[STOP]:
                return
            for i in range(len(params)):
                params[i] = truth[i]
            data = simulate(params, rng)
            park(link, data)
            out[mock] = jump(ratio, (problem, truth, minima))
            park(link, data)  # Numba frees the mock after its last use, which must follow the fits.

    return loop


def mock_type(simulate: Any) -> Any:
    """The Numba type of what a jitted `simulate` returns."""
    arguments = types.float64[::1], types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
    signature: Any = types.Dispatcher(simulate).get_call_type(simulate.typingctx, arguments, {})
    return signature.return_type
