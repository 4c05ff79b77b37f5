"""Simulated candles."""

import numpy as np

from .. import checks
from ..candles.relation import PLAIN, Design, Relation
from ..catalogs import Quasars
from ..catalogs.limits import MAX_ROWS
from ..checks import Floats
from .universe import TRUTH, Universe, like, log_distance

# The UV luminosity, as log F_UV + 2 log10(D_L·H0), about which the optional terms of the relation turn.
PIVOT = -16.0

# A rough likeness of Lusso et al. (2020), as percentiles.
_QUASAR_Z = (0.01, 0.2, 0.57, 0.84, 1.3, 1.9, 2.45, 4.4, 7.54)
_X_ERROR = (0.002, 0.006, 0.017, 0.025, 0.04, 0.07, 0.115, 0.22, 0.32)
_UV_ERROR = (0.002, 0.006, 0.008, 0.009, 0.011, 0.016, 0.025, 0.1, 0.3)


def quasars(n: int = 2421, *, cosmology: Universe | None = None, seed: int | None = None, **relation: float) -> Quasars:
    """A sample like that of Lusso et al., out to z = 7.5. `relation` takes the keywords of `observe`."""
    n, rng = checks.count("n", n, high=MAX_ROWS), np.random.default_rng(checks.seed(seed))
    z = like(_QUASAR_Z, n, rng)
    distances = log_distance(z, cosmology)
    luminosity = -17.28 + 3.6 * np.log10(1 + z) + 0.43 * rng.standard_normal(n)
    log_fuv = luminosity - 2 * distances
    design = Quasars(z, log_fuv, like(_UV_ERROR, n, rng), log_fuv, like(_X_ERROR, n, rng))
    return observe(design, distances, rng, **relation)


def observe(
    design: Quasars,
    distances: Floats,
    rng: np.random.Generator,
    *,
    gamma: float = TRUTH["gamma"],
    beta: float = TRUTH["beta"],
    delta: float = TRUTH["delta"],
    beta_z: float = 0.0,
    gamma_z: float = 0.0,
    curvature: float = 0.0,
    nu: float | None = None,
    pivot: float = PIVOT,
) -> Quasars:
    """New measurements with the redshifts and errors of `design`, whose UV fluxes are taken as the true ones.

    `distances` is their true log10(D_L·H0). The parameters are those of `calibrate`; `nu` makes the intrinsic scatter
    Student's t.
    """
    n, relation = len(design), Relation((*PLAIN, "beta_z", "gamma_z", "curvature"), pivot)
    truth = relation.shear(1) @ [gamma, beta, delta, beta_z, gamma_z, curvature]
    predicted = design.log_fx - Design(relation, design, distances).linearise(truth).residual
    scatter = rng.standard_normal(n) if nu is None else rng.standard_t(checks.number("nu", nu, low=1), n)
    log_fuv = design.log_fuv + design.log_fuv_err * rng.standard_normal(n)
    log_fx = predicted + checks.number("delta", delta, low=0) * scatter + design.log_fx_err * rng.standard_normal(n)
    return Quasars(design.z, log_fuv, design.log_fuv_err, log_fx, design.log_fx_err, simulated=True)
