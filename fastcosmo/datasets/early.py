"""What the early universe gives, as Gaussians."""

from .. import checks
from ..probes.gaussian import GaussianPrior

_MATTER = {"lemos": "omega_m", "desi": "omega_bc"}
_CMB_MEAN = (0.01041027, 0.02223208, 0.14207901)
_CMB_COVARIANCE = (
    (6.62099420e-12, 1.24442058e-10, -1.19287532e-09),
    (1.24442058e-10, 2.13441666e-08, -9.40008323e-08),
    (-1.19287532e-09, -9.40008323e-08, 1.48841714e-06),
)


@checks.keywords()
def cmb(convention: str = "lemos") -> GaussianPrior:
    """Planck PR4, compressed so as not to depend on late times (Lemos and Lewis, arXiv:2302.12911).

    The numbers are those of appendix A of arXiv:2503.14738. The third counts the massive neutrino, which gives back its
    authors' H0. `convention="desi"` compares it with baryons and cold matter alone, which gives back DESI's results.
    """
    matter = _MATTER[checks.choice("convention", convention, _MATTER)]
    return GaussianPrior(("theta_star", "omega_b", matter), _CMB_MEAN, _CMB_COVARIANCE, label="CMB")


@checks.keywords()
def bbn() -> GaussianPrior:
    """The density of baryons from big-bang nucleosynthesis (Schöneberg, arXiv:2401.15054)."""
    return GaussianPrior(("omega_b",), 0.02218, 0.00055**2, label="BBN")
