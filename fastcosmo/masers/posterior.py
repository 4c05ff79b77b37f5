"""The posterior of H0."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import checks
from ..catalogs import Masers
from ..checks import Floats
from ..errors import InputError
from ..inference.chains import EFFECTIVE_SIZE, MAX_STEPS, run_emcee
from ..inference.posterior import Posterior, Samples
from .model import NAMES, OMEGA_M0, MaserModel, Setting, setting
from .quadrature import Cost, integrate
from .tangents import Tangents

H0_PRIOR = (50.0, 200.0)
VELOCITY_PRIORS = ("invariant", "flat")

# More velocities than this would swamp a result's table and figure, and stall a chain.
_MOST_VELOCITIES = 12
# Points are evaluated so many velocities at a time, which bounds the memory.
_BATCH_VALUES = 100_000
# The best of this many samples has a χ² within about 0.1 of the least.
_JUDGED_SAMPLES = 256


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MaserPosterior(Posterior):
    """The posterior of H0, and of whatever else was free."""


@checks.keywords()
def sample_h0(
    masers: Masers,
    *,
    Omega_m0: Setting = OMEGA_M0,
    sigma_pec: Setting | None = None,
    two_sided: bool = True,
    H0: tuple[float, float] = H0_PRIOR,
    velocity_prior: str = "invariant",
    velocity_bounds: tuple[float, float] | None = None,
    method: str = "auto",
    effective_size: int = EFFECTIVE_SIZE,
    max_steps: int = MAX_STEPS,
    seed: int | None = None,
    progress: bool = False,
) -> MaserPosterior:
    """The posterior of H0 (km/s/Mpc), of whatever else is free, and of up to 12 true velocities v1, v2, ... (km/s).

    Those parameters' priors are flat between their bounds. The "invariant" `velocity_prior` favours no H0; "flat", the
    paper's, multiplies the posterior by up to one power of H0 for each galaxy. `method="emcee"` runs a chain of at most
    `max_steps`, which alone can hold the velocities within `velocity_bounds`. The other options are `profile_h0`'s.
    """
    model = MaserModel(masers, Omega_m0, sigma_pec, two_sided, profiled=False)
    seed = checks.seed(seed)
    prior = _prior("H0", H0, 1e-3)
    box = model.parameters.box.copy()
    box[:, 0] = prior
    target = _Target(model, box, flat=checks.choice("velocity_prior", velocity_prior, VELOCITY_PRIORS) == "flat")
    method = checks.method(method)
    chained = method == "emcee"
    effective_size = checks.effective_size(effective_size)
    names = [NAMES[i] for i in target.free]
    bounds: dict[str, Any] = {name: tuple(box[:, i].tolist()) for name, i in zip(names, target.free, strict=True)}

    has_velocities = len(masers) <= _MOST_VELOCITIES
    # With σ_pec free, the velocities form a funnel that a chain cannot climb.
    chains_velocities = chained and has_velocities and not model.fits_scatter
    if velocity_bounds is not None:
        if not chains_velocities:
            raise InputError(
                f'velocity_bounds needs method="emcee", a fixed sigma_pec and at most {_MOST_VELOCITIES} galaxies'
            )
        velocity_bounds = _prior("velocity_bounds", velocity_bounds, 0)
        bounds |= dict.fromkeys(model.velocity_names, velocity_bounds)

    rng = np.random.default_rng(seed)
    run: dict[str, Any] = {"seed": seed, "effective_size": effective_size, "max_steps": max_steps, "progress": progress}
    if chains_velocities:
        found = target.chain_with_velocities(velocity_bounds or (-math.inf, math.inf), run)
    else:
        found = target.chain(run) if chained else integrate(target.cost, target.box, effective_size, rng)
        if has_velocities:
            found = target.with_velocities(found, rng)

    some = found.samples[:: max(1, len(found.samples) // _JUDGED_SAMPLES), : len(names)]
    settings = {"velocity_prior": velocity_prior, "velocity_bounds": velocity_bounds, "method": method}
    return MaserPosterior(
        **vars(found),
        **model.judge(model.least_chi2(target.points(some.T))),
        names=(*names, *(model.velocity_names if has_velocities else ())),
        bounds=bounds,
        provenance=model.provenance(seed, H0=prior, effective_size=effective_size, max_steps=max_steps, **settings),
    )


def _prior(name: str, given: Any, least: float) -> tuple[float, float]:
    low, high = setting(name, given, least, 1e6)
    if low == high:
        raise InputError(f"{name} = {given!r} must be the two ends of a prior, the lower one first")
    return low, high


class _Target:
    """The posterior as a function of the `free` ones of (H0, Ωm, σ_pec), which lie within `box`.

    Both priors on a velocity are level. The invariant one's height is inverse to the width of the galaxy's likelihood,
    so the integral over that velocity is exp(−χ²/2) at its best value. Under the flat one, the width stays as a factor.
    """

    def __init__(self, model: MaserModel, box: Floats, flat: bool) -> None:
        self.model = model
        self.flat = flat
        self.free = np.flatnonzero(box[0] < box[1])
        self.box = box[:, self.free]

    def points(self, values: Floats) -> Floats:
        """All three parameters, from the free ones. Each is a row."""
        points = np.repeat(self.model.parameters.start[:, None], values.shape[1], axis=1)
        points[self.free] = values
        return points

    def cost(self, values: Floats) -> Floats:
        """−2 ln of the density, with the velocities integrated out."""
        batch = math.ceil(_BATCH_VALUES / len(self.model.masers))
        parts = []
        for first in range(0, max(values.shape[1], 1), batch):
            points = self.points(values[:, first : first + batch])
            costs, velocities = self.model.fit_velocities(points)
            if self.flat:
                line = Tangents.at(self.model.table, points, velocities)
                costs = np.sum(line.chi2() + np.log(line.velocity_variances) - 2 * line.log_widths(), axis=0)
            parts.append(np.where(np.isnan(costs), np.inf, costs))
        return np.concatenate(parts)

    def with_velocities(self, found: Samples, rng: np.random.Generator) -> Samples:
        """Draw the true velocities that go with each sample. The parameters keep their moments."""
        points = self.points(found.samples.T)
        costs, velocities = self.model.fit_velocities(points)
        rows = np.vstack([found.samples.T, Tangents.at(self.model.table, points, velocities).draw(rng)])
        mean = rows.mean(axis=1)
        covariance = np.cov(rows)
        size = len(self.free)
        stretch = np.ones(len(rows))
        stretch[:size] = np.sqrt(np.diag(found.covariance) / np.diag(covariance)[:size])
        mean[:size] = found.mean
        covariance *= np.outer(stretch, stretch)
        return replace(found, samples=rows.T.copy(), mean=mean, covariance=covariance, log_likelihood=-costs / 2)

    def chain(self, run: dict[str, Any]) -> Samples:
        """An emcee chain of the parameters."""
        return _chain(self.cost, self.box, *self._cloud(), run)

    def chain_with_velocities(self, reach: tuple[float, float], run: dict[str, Any]) -> Samples:
        """An emcee chain of the parameters and of the true velocities, which stay within `reach`."""
        model = self.model
        size = len(self.free)

        def cost(values: Floats) -> Floats:
            points = self.points(values[:size])
            terms = Tangents.at(model.table, points, values[size:].copy()).chi2()
            if not self.flat:
                terms += 2 * model.tangents(points).log_widths()
            return terms.sum(axis=0)

        centre, widths = self._cloud()
        line = model.tangents(self.points(centre[:, None]))
        box = np.hstack([self.box, np.tile(reach, (len(model.masers), 1)).T])
        return _chain(cost, box, np.append(centre, line.velocities), np.append(widths, np.exp(line.log_widths())), run)

    def _cloud(self) -> tuple[Floats, Floats]:
        """A rough centre of the posterior, and its widths."""
        h0, error = self.model.rough_h0()
        centre = np.array([h0, *self.model.parameters.start[1:]])[self.free]
        return np.clip(centre, *self.box), np.array([error, 0.3, 100.0])[self.free]


def _chain(cost: Cost, box: Floats, centre: Floats, widths: Floats, run: dict[str, Any]) -> Samples:
    low, high = box

    def log_probability(walkers: Floats) -> Floats:
        inside = ((low <= walkers) & (walkers <= high)).all(axis=1)
        out = np.full(len(walkers), -np.inf)
        out[inside] = -0.5 * cost(walkers[inside].T)
        return np.where(np.isnan(out), -np.inf, out)

    spread = np.minimum(widths / 2, (high - low) / 8)
    return run_emcee(log_probability, np.clip(centre, low + spread, high - spread), np.diag(spread**2), **run)
