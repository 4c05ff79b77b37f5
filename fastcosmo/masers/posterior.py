"""The posterior of H0."""

from dataclasses import dataclass

import numpy as np

from .. import checks
from ..catalogs import Masers
from ..checks import Floats
from ..datasets import megamasers
from ..errors import InputError
from ..inference.chains import EFFECTIVE_SIZE, MAX_STEPS, run_chain
from ..inference.posterior import Posterior
from ..kernels.distances.models import SPEED_OF_LIGHT
from ..kernels.masers.model import DISTANCE, ERR_MINUS, ERR_PLUS, VELOCITY, VELOCITY_ERR, log_likelihoods
from ..kernels.pool import run_chunks
from .model import NAMES, OMEGA_M0, Model, Setting, setting

H0_PRIOR = (50.0, 200.0)

_PAPER_VELOCITY_PRIOR = (500.0, 20_000.0)
# An ensemble's autocorrelation time grows with its dimension, so more velocities than this are integrated out.
_MOST_SAMPLED = 12


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MaserPosterior(Posterior):
    """The posterior of H0, and of whatever else was free."""


def sample_h0(
    masers: Masers,
    *,
    Omega_m0: Setting = OMEGA_M0,
    sigma_pec: Setting | None = None,
    two_sided: bool = False,
    H0: tuple[float, float] = H0_PRIOR,
    effective_size: int = EFFECTIVE_SIZE,
    max_steps: int = MAX_STEPS,
    seed: int | None = None,
    progress: bool = False,
) -> MaserPosterior:
    """The posterior of H0 (km/s/Mpc), of whatever else is free, and of the true velocities v1, v2, ... (km/s).

    Priors are flat between the bounds; the other options are those of `profile_h0`. The velocities' prior is the
    paper's, 500 to 20,000 km/s, for its catalogue with its range of H0 and a physical Ωm, and otherwise too wide to
    matter. They are integrated out, and so are not in the result, if `sigma_pec` is free or there are over 12 galaxies.
    """
    model, seed = Model(masers, Omega_m0, sigma_pec, two_sided), checks.seed(seed)
    prior = setting("H0", H0, 1e-3, 1e6)
    if prior[0] == prior[1]:
        raise InputError(f"H0 = {H0!r} must be the two ends of its prior, as in {H0_PRIOR}")
    names, box = list(NAMES), model.parameters.box.copy()
    box[:, 0] = prior
    if not model.marginal and len(masers) <= _MOST_SAMPLED:
        # The paper's prior cuts off H0 below 66, through NGC 4258, so it suits the paper's own analyses and no other.
        published = masers.digest == megamasers().digest and prior == H0_PRIOR and 0 <= box[0, 1] <= box[1, 1] <= 1
        reach = _PAPER_VELOCITY_PRIOR if published else (0.0, 1.1 * SPEED_OF_LIGHT)
        names += model.velocity_names
        box = np.hstack([box, np.tile(reach, (len(masers), 1)).T])
    free = np.flatnonzero(box[0] < box[1])
    low, high = box[:, free]
    seconds = len(masers) * (2e-7 if len(names) == len(NAMES) else 1e-8)

    def log_probability(walkers: Floats) -> Floats:
        inside = ((low <= walkers) & (walkers <= high)).all(axis=1)
        points = np.repeat(box[:1], np.count_nonzero(inside), axis=0)
        points[:, free] = walkers[inside]
        values, out = np.empty(len(points)), np.full(len(walkers), -np.inf)
        run_chunks(lambda a, b: log_likelihoods(points[a:b], model.table, values[a:b]), len(points), seconds)
        out[inside] = values
        return out

    centre, widths = _cloud(model, box)
    chain = run_chain(
        log_probability,
        centre[free],
        np.diag(widths[free] ** 2),
        seed=seed,
        effective_size=effective_size,
        max_steps=max_steps,
        progress=progress,
    )
    return MaserPosterior(
        names=tuple(names[i] for i in free),
        bounds={names[i]: (float(box[0, i]), float(box[1, i])) for i in free},
        provenance=model.provenance(seed, H0=prior, effective_size=effective_size, max_steps=max_steps),
        **chain,
    )


def _cloud(model: Model, box: Floats) -> tuple[Floats, Floats]:
    """A rough centre for the walkers, and widths that keep them inside the posterior."""
    table, params = model.table, model.parameters.start.copy()
    velocity_err, distance_err = (
        np.hypot(table[VELOCITY_ERR], params[2]) + 1e-4,
        (table[ERR_PLUS] + table[ERR_MINUS]) / 2,
    )
    weights = 1 / ((velocity_err / table[VELOCITY]) ** 2 + (distance_err / table[DISTANCE]) ** 2)
    h0 = np.average(table[VELOCITY] / table[DISTANCE], weights=weights)
    params[0] = np.clip(h0, *box[:, 0])
    velocities, _, slopes = model.galaxies(params)
    widths = [h0 / np.sqrt(weights.sum()), 0.3, 100.0, *(1 / np.hypot(1 / velocity_err, slopes / distance_err))]
    count, ranges = box.shape[1], box[1] - box[0]
    spread = np.minimum(np.array(widths[:count]) / 2, ranges / 8)
    return np.clip(np.concatenate([params, velocities])[:count], box[0] + spread, box[1] - spread), spread
