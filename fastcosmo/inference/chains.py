"""emcee chains that run until their autocorrelation time says that they have converged."""

import math
from collections.abc import Callable

import numpy as np

from .. import checks
from ..checks import Floats
from ..errors import InputError, warn_unconverged
from ..progress import progress_bar
from .posterior import Samples

EFFECTIVE_SIZE = 10_000
MAX_STEPS = 50_000

# emcee's own guidance: an estimate of the autocorrelation time τ is reliable from a chain of 50 τ.
_LENGTHS = 50
_FIRST_STEPS = 400
KEPT = 0.8  # The share of a chain that follows its `burn_in`.


def run_emcee(
    log_probability: Callable[[Floats], Floats],
    centre: Floats,
    covariance: Floats,
    *,
    seed: int,
    effective_size: int,
    max_steps: int,
    progress: bool,
) -> Samples:
    """Sample a density that maps (walkers, k) points to their ln p, from a Gaussian cloud of walkers.

    A chain that does not reach `effective_size` within `max_steps` warns, and has `converged` false.
    """
    import emcee

    effective_size = checks.effective_size(effective_size)
    max_steps = checks.count("max_steps", max_steps, low=10)
    # A step costs emcee about the same for any ensemble this small, so 50 τ of them give about the default size.
    walkers = max(128, 4 * len(centre))
    start_seed, chain_seed = np.random.SeedSequence(seed).spawn(2)
    start = _scatter(log_probability, centre, covariance, walkers, np.random.default_rng(start_seed))
    state = emcee.State(start, random_state=np.random.RandomState(np.random.MT19937(chain_seed)).get_state())
    moves = [(emcee.moves.DEMove(), 0.8), (emcee.moves.StretchMove(), 0.2)]
    sampler = emcee.EnsembleSampler(walkers, len(centre), log_probability, moves=moves, vectorize=True)
    sampler.log_prob_fn = log_probability  # emcee's wrapper prints every walker on any exception, Ctrl-C included.

    goal = _FIRST_STEPS
    with progress_bar(progress, "emcee", None, " steps") as advance:
        while True:
            for latest in sampler.sample(state, iterations=min(goal, max_steps) - sampler.iteration):
                state = latest
                advance(1)
            chain = sampler.get_chain(discard=burn_in(sampler.iteration))
            tau = autocorrelation_time(chain)
            needed = steps_needed(tau, effective_size, walkers)
            if len(chain) >= needed or sampler.iteration >= max_steps:
                break
            goal = math.ceil(min(3 * sampler.iteration, 1.1 * needed / KEPT))

    size = walkers * len(chain) / tau
    converged = len(chain) >= needed
    if not converged:
        warn_unconverged(
            f"the chain has not converged after {sampler.iteration:,} steps: its autocorrelation time is at least "
            f"{tau:.0f} steps, which needs {needed / KEPT:,.0f}; raise max_steps"
        )
    # One walker after another, so that GetDist and other readers of the samples can see their autocorrelation.
    thin = thinning(tau)
    samples = chain[::thin].swapaxes(0, 1).reshape(-1, len(centre))
    log_densities = sampler.get_log_prob(discard=burn_in(sampler.iteration))[::thin].T.ravel()
    return Samples.of(samples, size, converged, log_densities)


def burn_in(steps: int) -> int:
    """The first fifth: over 10 τ by the time that the rest is 50 τ long."""
    return steps // 5


def steps_needed(tau: float, effective_size: int, walkers: int) -> float:
    """After the burn-in, for the autocorrelation time `tau` to be known and the samples to be enough."""
    return tau * max(_LENGTHS, effective_size / walkers)


def thinning(tau: float) -> int:
    """A stride that loses next to none of the effective samples."""
    return max(1, int(tau / 4))


def autocorrelation_time(chain: Floats) -> float:
    """The longest of any parameter in chain[step, walker, parameter]. It is the whole chain if a walker is stuck."""
    from emcee.autocorr import integrated_time

    with np.errstate(invalid="ignore", divide="ignore"):
        tau = float(np.max(integrated_time(chain, tol=0)))
    return max(tau, 1.0) if math.isfinite(tau) else float(len(chain))


def _scatter(
    log_probability: Callable[[Floats], Floats],
    centre: Floats,
    covariance: Floats,
    walkers: int,
    rng: np.random.Generator,
) -> Floats:
    """Starting points of finite probability, drawn ever closer to the centre for walkers that have none yet."""
    factor = np.linalg.cholesky(covariance)
    start = np.empty((walkers, len(centre)))
    pending = np.arange(walkers)
    for attempt in range(400):
        start[pending] = centre + 0.98**attempt * rng.standard_normal((len(pending), len(centre))) @ factor.T
        pending = pending[~np.isfinite(log_probability(start[pending]))]
        if not len(pending):
            return start
    raise InputError(f"the posterior is zero all around the starting point {centre}; check the priors")
