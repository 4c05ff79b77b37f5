"""Simulated galaxies with megamaser distances."""

import numpy as np

from .. import checks
from ..catalogs import Masers
from ..catalogs.limits import MAX_ROWS
from ..catalogs.masers import MAX_SIGMA_PEC, SIGMA_PEC
from ..errors import InputError
from ..inference.parameters import ends
from ..kernels.distances.models import SPEED_OF_LIGHT
from ..masers.errors import measure, residuals_at
from .universe import TRUE_UNIVERSE, Universe, log_distance

_VELOCITY_ERR = 1.0


@checks.keywords()
def masers(
    n: int = 6,
    *,
    cosmology: Universe | None = None,
    velocities: tuple[float, float] = (3000.0, 10_000.0),
    distance_err: float = 0.1,
    sigma_pec: float = SIGMA_PEC,
    two_sided: bool = True,
    seed: int | None = None,
) -> Masers:
    """Galaxies whose true velocities lie evenly between `velocities`, in km/s. The default truth has H0 = 70.

    `distance_err` is the scatter of ln D, so the quoted errors are skewed and follow the measured distance, as the
    published ones do. With `two_sided=False` it is a Gaussian error, as a share of the true distance. `sigma_pec` is
    the peculiar velocities' scatter.
    """
    n = checks.count("n", n, high=MAX_ROWS)
    rng = np.random.default_rng(checks.seed(seed))
    low, high = (
        checks.number("an end of velocities", end, 1, SPEED_OF_LIGHT) for end in ends("velocities", velocities)
    )
    distance_err = checks.number("distance_err", distance_err, 1e-6, 1)
    sigma_pec = checks.number("sigma_pec", sigma_pec, 0, MAX_SIGMA_PEC)
    z = rng.uniform(low, high, n) / SPEED_OF_LIGHT
    true_distance = (
        10 ** log_distance(z, cosmology) / (1 + z) ** 2 / (TRUE_UNIVERSE if cosmology is None else cosmology).H0
    )
    skews = np.full(n, distance_err if checks.flag("two_sided", two_sided) else 0.0)
    distance, widths = measure(true_distance, distance_err * true_distance, skews, rng.standard_normal(n))
    velocity = rng.normal(SPEED_OF_LIGHT * z, np.hypot(_VELOCITY_ERR, sigma_pec))
    # To draw such a galaxy again would bias the sample.
    if min(distance.min(), velocity.min()) <= 0:
        raise InputError("a simulated distance or velocity is negative; lower distance_err, or raise velocities")
    return Masers(
        distance=distance,
        distance_err_plus=widths * residuals_at(1.0, skews),
        distance_err_minus=-widths * residuals_at(-1.0, skews),
        velocity=velocity,
        velocity_err=np.full(n, _VELOCITY_ERR),
        sigma_pec=sigma_pec,
        simulated=True,
    )
