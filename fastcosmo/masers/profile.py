"""The profile likelihood of H0."""

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..catalogs import Masers
from ..inference.profile import Profile, profile_fields
from ..inference.scanning import scan_parameter
from .model import NAMES, OMEGA_M0, MaserModel, Setting


@checks.keywords()
def profile_h0(
    masers: Masers,
    *,
    Omega_m0: Setting = OMEGA_M0,
    sigma_pec: Setting | None = None,
    two_sided: bool = True,
    grid: ArrayLike | None = None,
) -> Profile:
    """The profile of H0, in km/s/Mpc, over the true velocities v1, v2, ... and whatever else is free.

    "free", or a pair of bounds, frees `Omega_m0` or `sigma_pec` (km/s; by default the catalogue's own). A distance's
    likelihood is the shifted log-normal through its two errors; `two_sided=False` takes their mean as a Gaussian's.
    """
    model = MaserModel(masers, Omega_m0, sigma_pec, two_sided)
    objective = model.objective()
    values = None if grid is None else model.parameters.grid("H0", grid)
    # With only the velocities to fit, the one vectorised pass below does the whole grid.
    alone = not (model.fits_matter or model.fits_scatter)
    scan = scan_parameter(objective, "H0", values, restarts=0, fit=not alone)

    points = np.empty((len(NAMES), len(scan.grid) + 1))
    points[:, :-1] = scan.params.T
    points[:, -1] = scan.best.params
    costs, velocities = model.fit_velocities(points)
    velocities.setflags(write=False)
    if alone:
        scan.delta_chi2[:] = costs[:-1] - scan.best.chi2
        scan.converged[:] = np.isfinite(costs[:-1])
    fields = profile_fields(objective, scan)
    names = model.velocity_names
    for name, row, best in zip(names, velocities[:, :-1], velocities[:, -1].tolist(), strict=True):
        fields["nuisance"][name] = row
        fields["best_fit"][name] = best
    chi2 = model.least_chi2(points[:, -1:]) if model.fits_scatter else scan.best.chi2
    return Profile(**fields, **model.judge(chi2), provenance=model.provenance())
