"""The Feldman–Cousins belt of H0."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..catalogs import Masers
from ..checks import Floats
from ..inference.feldman_cousins import MOCKS, Belt, Truth, build_belt
from ..kernels.masers.mocks import FIT, GALAXY, Span, likelihood_ratios
from ..kernels.masers.model import DISTANCE, ERR_MINUS, ERR_PLUS, SCATTER_WEIGHT, VELOCITY, VELOCITY_ERR
from .model import NAMES, OMEGA_M0, Model, Setting

# Mocks are drawn and fitted so many values at a time, which bounds the memory and the wait after Ctrl-C.
_BATCH_VALUES = 200_000


def feldman_cousins_h0(
    masers: Masers,
    *,
    Omega_m0: Setting = OMEGA_M0,
    sigma_pec: Setting | None = None,
    two_sided: bool = False,
    grid: ArrayLike | None = None,
    mocks: int = MOCKS,
    seed: int | None = None,
    progress: bool = False,
) -> Belt:
    """The confidence belt of H0, from `mocks` catalogues at each grid value. The options are those of `profile_h0`.

    Each mock scatters the velocities and distances that fit the real data best at that H0, by the catalogue's errors.
    """
    model = Model(masers, Omega_m0, sigma_pec, two_sided)
    objective = model.objective()
    batch = max(1, _BATCH_VALUES // len(masers))

    def fit_mocks(truth: Truth, rng: np.random.Generator, out: Floats) -> None:
        table = model.table.copy()
        for part in (out[first : first + batch] for first in range(0, len(out), batch)):
            velocities, distances = _draw(model, truth.params, len(part), rng)
            _fit_side_by_side(model, truth.params, velocities, distances, part)
            for mock in np.flatnonzero(np.isnan(part)):
                table[VELOCITY], table[DISTANCE] = velocities[:, mock], distances[:, mock]
                part[mock] = truth.likelihood_ratio(table)

    belt = build_belt(objective, "H0", grid, mocks, 0, fit_mocks, progress, model.provenance(checks.seed(seed)))
    best = np.array([[belt.profile.best_fit[name]] for name in NAMES])
    return replace(belt, profile=replace(belt.profile, **model.judge(model.least_chi2(best))))


def _fit_side_by_side(model: Model, truth: Floats, velocities: Floats, distances: Floats, out: Floats) -> None:
    """The mocks' likelihood ratios. Those that do not settle get NaN."""
    _, matter, sigma_pec = np.vstack([truth, model.parameters.box]).T  # Each holds its start and its two bounds.
    # The scatter terms bend on the scale of the least variance that has one.
    least_variance = 1 / max(float(model.table[SCATTER_WEIGHT].max()), 1e-8)
    likelihood_ratios(
        float(truth[0]),
        Span._make([*matter.tolist(), model.vanishing_matter]),
        Span._make([*(sigma_pec**2).tolist(), -least_variance]),
        model.table,
        velocities,
        distances,
        np.empty(1, FIT),
        np.empty(len(velocities), GALAXY),
        out,
    )


def _draw(model: Model, truth: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Measured velocities and distances, shaped (galaxies, count)."""
    true = model.tangents(truth[:, None].copy())
    velocity_err, plus, minus = model.table[[VELOCITY_ERR, ERR_PLUS, ERR_MINUS], :, None]
    velocities, distances = rng.standard_normal((2, len(plus), count))
    velocities *= np.hypot(velocity_err, truth[2])
    velocities += true.velocities
    if np.array_equal(plus, minus):
        distances *= plus
    else:  # The split normal that the two-sided χ² implies. The upper error applies where the truth is the larger.
        distances = np.abs(distances) * np.where(rng.random(distances.shape) < plus / (plus + minus), -plus, minus)
    distances += true.distances
    return velocities, distances
