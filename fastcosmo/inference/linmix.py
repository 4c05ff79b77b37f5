"""LINMIX: a straight line through points with errors on both axes, intrinsic scatter and upper limits."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..checks import Floats
from ..errors import InputError, warn_unconverged
from ..kernels.pool import run_chunks
from ..progress import Advance, progress_bar
from ..records import Provenance, digest
from ._gibbs import MAX_COMPONENTS, Chain
from .chains import EFFECTIVE_SIZE, KEPT, autocorrelation_time, burn_in, steps_needed, thinning
from .posterior import Posterior, Samples

NAMES = ("intercept", "slope", "scatter")

_R_HAT = 1.01
_FIRST_STEPS = 1000
# A chain whose autocorrelation time is above _SLOW sweeps gains more from _MOVES Metropolis steps than they cost.
_SLOW = 5
_MOVES = 6
_MOST_SAMPLES = 10**8
# Under flat priors the slope follows Student's t with n − 4 degrees of freedom, so it has a variance from n = 7.
_FEWEST_POINTS = 5
_FEWEST_FOR_MOMENTS = 7
_FEW_POINTS = "with so few points the posterior has no finite variance: quote the intervals"
# From this share of the variance of x on, the errors make the slope's tails depend on the prior of the true x.
_NOISY_X = 0.5
# In units of the data's spread. A scatter below this is rounding error.
_NO_SCATTER = 1e-9
_LARGEST = 1e70  # The squared ratio of any two values is then finite.
_SECONDS_A_POINT = 7e-8
_SECONDS_A_TURN = 0.04


class _Data(NamedTuple):
    """The arguments of `linmix`, with a value for each point. `upper_limit` is 0 or 1."""

    x: Floats
    y: Floats
    x_err: Floats
    y_err: Floats
    xy_cov: Floats
    upper_limit: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regression(Posterior):
    """The posterior of the line y = intercept + slope·x and of the `scatter` about it, a standard deviation in y.

    `r_hat` is each parameter's rank-normalised split R̂, over `chains` chains of `steps` sweeps.
    """

    r_hat: dict[str, float]
    chains: int
    steps: int
    points: int
    upper_limits: int

    def summary(self) -> dict[str, Any]:
        own = ("r_hat", "chains", "steps", "points", "upper_limits")
        return super().summary() | {name: getattr(self, name) for name in own}

    def _remarks(self) -> list[str]:
        limits = f", {self.upper_limits:,} of them upper limits" if self.upper_limits else ""
        return [f"{self.points:,} points{limits}; R̂ ≤ {max(self.r_hat.values()):.3f} over {self.chains} chains"]

    @classmethod
    def from_format_1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        few = fields["points"] - fields["upper_limits"] < _FEWEST_FOR_MOMENTS
        return super().from_format_1(fields) | {"cautions": (_FEW_POINTS,) if few else ()}


@checks.keywords()
def linmix(
    x: ArrayLike,
    y: ArrayLike,
    x_err: ArrayLike = 0.0,
    y_err: ArrayLike = 0.0,
    *,
    xy_cov: ArrayLike = 0.0,
    upper_limit: ArrayLike = False,
    components: int = 3,
    chains: int = 4,
    effective_size: int = EFFECTIVE_SIZE,
    max_steps: int = 200_000,
    seed: int | None = None,
    progress: bool = False,
    simulated: bool = False,
) -> Regression:
    """Fit a line by the Gibbs sampler of Kelly (2007), with the true x drawn from a mixture of `components` Gaussians.

    `x_err` and `y_err` are standard deviations, and `xy_cov` is the covariance of a point's two errors. Where the mask
    `upper_limit` is true, the measured y is known only to be below the given one. The chains run until R̂ < 1.01 and
    they hold `effective_size` samples; if `max_steps` sweeps of each are not enough, the result warns and says so.
    `simulated` labels the result.
    """
    simulated = checks.flag("simulated", simulated)
    components = checks.count("components", components, high=MAX_COMPONENTS)
    chains = checks.count("chains", chains, low=2, high=256)
    effective_size = checks.effective_size(effective_size)
    max_steps = checks.count("max_steps", max_steps, low=20, high=_MOST_SAMPLES // chains)
    seed = checks.seed(seed)
    data = _checked(x=x, y=y, x_err=x_err, y_err=y_err, xy_cov=xy_cov, upper_limit=upper_limit)
    censored = np.flatnonzero(data.upper_limit)
    points, origin, scale = _standardised(data)
    samplers = _start(points, censored, components, np.random.default_rng(seed).spawn(chains))

    trace = np.empty((chains, 0, 3))
    goal = _FIRST_STEPS
    with progress_bar(progress, "LINMIX", None, " sweeps") as advance:
        while True:
            more = _sweep(samplers, min(goal, max_steps) - trace.shape[1], points.shape[1], advance)
            trace = np.concatenate([trace, more], axis=1)
            steps = trace.shape[1]
            kept = trace[:, burn_in(steps) :]
            _refuse_degenerate(samplers, kept)
            r_hat, tau = _diagnose(kept)
            needed = steps_needed(tau, effective_size, chains)
            converged = bool(kept.shape[1] >= needed and r_hat.max() < _R_HAT)
            if converged or steps >= max_steps:
                break
            if tau > _SLOW:
                _tune(samplers, kept)
            goal = math.ceil(min(3 * steps, max(1.25 * steps, 1.05 * needed / KEPT)))

    size = chains * kept.shape[1] / tau
    if not converged:
        warn_unconverged(
            f"LINMIX has not converged after {steps:,} sweeps: R̂ is {r_hat.max():.3f}, and there are {size:,.0f} "
            f"effective samples of the {effective_size:,} asked for; raise max_steps"
        )
    intercept, slope, variance = kept[:, :: thinning(tau)].reshape(-1, 3).T
    slope = slope * scale[1] / scale[0]
    line = origin[1] + scale[1] * intercept - slope * origin[0], slope, scale[1] * np.sqrt(variance)
    settings = {"components": components, "chains": chains, "effective_size": effective_size, "max_steps": max_steps}
    return Regression(
        names=NAMES,
        **vars(Samples.of(np.column_stack(line), size, converged)),
        cautions=_cautions(data),
        bounds={"scatter": (0.0, None)},
        provenance=Provenance({"points": digest(data)}, settings, seed, simulated),
        r_hat=dict(zip(NAMES, r_hat.tolist(), strict=True)),
        chains=chains,
        steps=steps,
        points=points.shape[1],
        upper_limits=len(censored),
    )


def _checked(**given: ArrayLike) -> _Data:
    arrays = {name: checks.finite(name, values) for name, values in given.items()}
    if len(shape := arrays["x"].shape) != 1:
        raise InputError(f"x has shape {shape}; it must be one-dimensional")
    for name, values in arrays.items():
        if values.shape != shape and (values.ndim or name == "y"):
            raise InputError(f"{name} has shape {values.shape} but x has {shape}")
        largest = _LARGEST**2 if name == "xy_cov" else _LARGEST
        checks.require(np.abs(values) < largest, name, values, "is too large; rescale it")
        if name.endswith("_err"):
            checks.require(values >= 0, name, values, "is negative")
    data = _Data(**{name: np.broadcast_to(values, shape) for name, values in arrays.items()})
    checks.require(np.isin(data.upper_limit, (0, 1)), "upper_limit", data.upper_limit, "is neither true nor false")
    within = np.abs(data.xy_cov) <= data.x_err * data.y_err * (1 + 1e-12)
    checks.require(within, "xy_cov", data.xy_cov, "exceeds x_err·y_err; it is a covariance, not a correlation")
    detected = data.x[data.upper_limit == 0]
    if len(detected) < _FEWEST_POINTS:
        raise InputError(f"LINMIX needs {_FEWEST_POINTS} points that are not upper limits, and has {len(detected)}")
    if not np.ptp(detected) > max(1e-13 * np.abs(detected).max(), 1 / _LARGEST):
        raise InputError(f"every detected point has x = {detected[0]:g}, which leaves the slope undetermined")
    return data


def _cautions(data: _Data) -> tuple[str, ...]:
    cautions = [_FEW_POINTS] if np.sum(data.upper_limit == 0) < _FEWEST_FOR_MOMENTS else []
    if (share := np.median(data.x_err) ** 2 / data.x.var(ddof=1)) > _NOISY_X:
        cautions.append(
            f"the errors in x are {math.sqrt(share):.0%} of its spread, so the slope has long tails that depend on the "
            "prior: quote the intervals"
        )
    return tuple(cautions)


def _standardised(data: _Data) -> tuple[Floats, Floats, Floats]:
    """The points as the sampler takes them, and the origin and scale of each axis. The priors depend on neither."""
    values = np.array([data.x, data.y])
    errors = np.array([data.x_err, data.y_err])
    origin = values.mean(axis=1)
    scale = np.hypot(values.std(axis=1), np.median(errors, axis=1))
    scale[scale < 1 / _LARGEST] = 1
    x, y = (values - origin[:, None]) / scale[:, None]
    x_var, y_var = (errors / scale[:, None]) ** 2
    covariance = data.xy_cov / scale[0] / scale[1]
    shear = np.divide(covariance, x_var, out=np.zeros_like(x), where=x_var > 0)
    return np.array([x, y, x_var, np.maximum(y_var - shear * covariance, 0), shear]), origin, scale


def _start(points: Floats, censored: NDArray[np.intp], components: int, rngs: list[np.random.Generator]) -> list[Chain]:
    """Chains that begin several standard errors apart, about the least-squares line, as R̂ needs."""
    x, y = points[:2]
    slope = float(np.sum(x * y) / np.sum(x * x))
    variance = max(float(np.mean((y - slope * x) ** 2)), _NO_SCATTER**2)
    errors = np.sqrt([variance / len(x), variance / np.sum(x * x), 2 * variance**2 / len(x)])
    samplers = []
    for rng in rngs:
        start = np.append(rng.normal((0, slope), 3 * errors[:2]), variance * rng.uniform(0.2, 2))
        samplers.append(Chain(points, censored, components, start, rng))
        samplers[-1].tune(np.diag(errors), 1)
    return samplers


def _tune(samplers: list[Chain], trace: Floats) -> None:
    """Give slow chains more Metropolis steps, shaped like the posterior so far but for its tails."""
    flat = trace.reshape(-1, 3)
    variances, axes = np.linalg.eigh(np.cov(np.clip(flat, *np.quantile(flat, [0.01, 0.99], axis=0)).T))
    for sampler in samplers:
        sampler.tune(np.ascontiguousarray(axes * np.sqrt(np.abs(variances))), _MOVES)


def _sweep(samplers: list[Chain], steps: int, points: int, advance: Advance) -> Floats:
    """The next `steps` of every chain, in turns that are short enough for Ctrl-C to get through."""
    trace = np.empty((len(samplers), steps, 3))
    seconds = _SECONDS_A_POINT * (points + 20)
    turn = max(1, int(_SECONDS_A_TURN / seconds))
    for first in range(0, steps, turn):
        part = trace[:, first : first + turn]

        def task(start: int, stop: int, part: Floats = part) -> None:
            for k in range(start, stop):
                samplers[k].run(part[k])

        run_chunks(task, len(samplers), part.shape[1] * seconds)
        advance(part.shape[1])
    return trace


def _refuse_degenerate(samplers: list[Chain], trace: Floats) -> None:
    """Some data make the posterior improper, and a chain then runs off to a variance of zero or to infinity."""
    if min(sampler.narrowest() for sampler in samplers) < _NO_SCATTER**2:
        raise InputError("the mixture collapses on tied x that have no errors; give their rounding as x_err")
    if not np.abs(trace).max() < 1e100:
        raise InputError("the points do not bound the line: their x differ by too little for their errors")
    if np.median(trace[..., 2]) < _NO_SCATTER**2:
        raise InputError("points without errors lie exactly on a line, which leaves no scatter; give their errors")


def _diagnose(trace: Floats) -> tuple[Floats, float]:
    """Each parameter's split R̂, and the longest autocorrelation time. Both use ranks, so heavy tails do no harm."""
    bulk = _normal_scores(trace)
    tails = _normal_scores(np.abs(trace - np.median(trace, axis=(0, 1))))
    return np.maximum(_split_r_hat(bulk), _split_r_hat(tails)), autocorrelation_time(bulk.swapaxes(0, 1))


def _normal_scores(trace: Floats) -> Floats:
    from scipy.special import ndtri

    flat = trace.reshape(-1, trace.shape[2])
    scores = np.empty_like(flat)
    np.put_along_axis(scores, flat.argsort(axis=0), ndtri((np.arange(len(flat)) + 0.5) / len(flat))[:, None], axis=0)
    return scores.reshape(trace.shape)


def _split_r_hat(trace: Floats) -> Floats:
    n = trace.shape[1] // 2
    halves = np.concatenate([trace[:, :n], trace[:, -n:]])
    return np.sqrt((n - 1) / n + halves.mean(axis=1).var(axis=0, ddof=1) / halves.var(axis=1, ddof=1).mean(axis=0))
