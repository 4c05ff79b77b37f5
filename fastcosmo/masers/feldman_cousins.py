"""The Feldman–Cousins belt of H0."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..catalogs import Masers
from ..checks import Floats
from ..inference.belt import Belt
from ..inference.feldman_cousins import MOCKS, Truth, build_belt
from ..kernels.masers._masers import likelihood_ratios
from ..kernels.masers.table import DISTANCE, SCATTER_WEIGHT, SKEW, VELOCITY, WIDTH, Span
from .errors import measure
from .model import NAMES, OMEGA_M0, MaserModel, Setting

# Mocks are drawn and fitted so many values at a time, which bounds the memory and the wait after Ctrl-C.
_BATCH_VALUES = 200_000


@checks.keywords()
def feldman_cousins_h0(
    masers: Masers,
    *,
    Omega_m0: Setting = OMEGA_M0,
    sigma_pec: Setting | None = None,
    two_sided: bool = True,
    grid: ArrayLike | None = None,
    mocks: int = MOCKS,
    seed: int | None = None,
    progress: bool = False,
) -> Belt:
    """The confidence belt of H0, from `mocks` catalogues at each grid value. The options are those of `profile_h0`.

    Each mock scatters the velocities and distances that fit the real data best at that H0, by the catalogue's errors.
    """
    model = MaserModel(masers, Omega_m0, sigma_pec, two_sided)
    objective = model.objective()
    batch = max(1, _BATCH_VALUES // len(masers))

    def fit_mocks(truth: Truth, rng: np.random.Generator, out: Floats) -> None:
        table = model.table.copy()
        for part in (out[first : first + batch] for first in range(0, len(out), batch)):
            velocities, distances, widths = _draw(model, truth.params, len(part), rng)
            _fit_side_by_side(model, truth.params, velocities, distances, widths, part)
            for mock in np.flatnonzero(np.isnan(part)):
                table[[VELOCITY, DISTANCE, WIDTH]] = velocities[:, mock], distances[:, mock], widths[:, mock]
                part[mock] = truth.likelihood_ratio(table)

    belt = build_belt(objective, "H0", grid, mocks, 0, fit_mocks, progress, model.provenance(checks.seed(seed)))
    best = np.array([[belt.profile.best_fit[name]] for name in NAMES])
    return replace(belt, profile=replace(belt.profile, **model.judge(model.least_chi2(best))))


def _fit_side_by_side(
    model: MaserModel, truth: Floats, velocities: Floats, distances: Floats, widths: Floats, out: Floats
) -> None:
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
        widths,
        out,
    )


def _draw(model: MaserModel, truth: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Measured velocities, and measured distances with their widths, shaped (galaxies, count)."""
    true = model.tangents(truth[:, None].copy())
    velocities, normals = rng.standard_normal((2, len(model.masers), count))
    velocities *= np.sqrt(true.velocity_variances)
    velocities += true.velocities
    return velocities, *measure(true.distances, true.local_widths(), true.table[SKEW], normals)
