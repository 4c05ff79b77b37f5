"""Simulated probes."""

import numpy as np

from .. import checks
from ..catalogs.limits import MAX_SUPERNOVAE
from ..checks import Floats
from ..datasets import probes as published
from ..errors import InputError
from ..models.any_cosmology import AnyCosmology
from ..probes.bao import BAO
from ..probes.chronometers import Chronometers
from ..probes.probe import Probe
from ..probes.supernovae import Supernovae
from .universe import TRUE_UNIVERSE, Universe, like, log_distance

# A rough likeness of Pantheon, as percentiles.
_SUPERNOVA_Z = (0.01, 0.014, 0.03, 0.13, 0.25, 0.42, 0.74, 1.3, 2.26)


@checks.keywords()
def supernovae(n: int = 1048, *, cosmology: Universe | None = None, seed: int | None = None) -> Supernovae:
    """A sample like Pantheon, from z = 0.01 to 2.26, with systematic errors that are correlated in redshift."""
    n = checks.count("n", n, low=2, high=MAX_SUPERNOVAE)
    rng = np.random.default_rng(checks.seed(seed))
    z = like(_SUPERNOVA_Z, n, rng)
    z[z.argmax()] = _SUPERNOVA_Z[-1]
    errors = rng.uniform(0.1, 0.18, n)
    t = np.log1p(z)
    systematics = 0.015 * np.array([t, np.exp(-z / 0.1), np.sin(4 * t), np.cos(7 * t)])
    covariance = systematics.T @ systematics
    covariance[np.diag_indices(n)] += errors**2
    noise = errors * rng.standard_normal(n) + rng.standard_normal(len(systematics)) @ systematics
    return Supernovae(z, 5 * log_distance(z, cosmology) - 3.58 + noise, covariance, simulated=True)


@checks.keywords()
def bao(*, cosmology: AnyCosmology | None = None, r_d: float = 145.0, seed: int | None = None) -> BAO:
    """The rows of DESI DR2 with their covariance, observed again. The sound horizon `r_d` is in Mpc."""
    real = published.desi_dr2()
    r_d = checks.number("r_d", r_d, 50, 500)
    truth = real.lengths().of(_one_model(cosmology), real.z) / r_d
    return BAO(real.z, real.quantity, _observed(truth, real, seed), real.covariance, simulated=True)


@checks.keywords()
def chronometers(*, cosmology: AnyCosmology | None = None, seed: int | None = None) -> Chronometers:
    """The 15 published chronometers with their covariance, observed again."""
    real = published.chronometers()
    model = _one_model(cosmology)
    rates = _observed(model.H0 * model.H_over_H0(real.z), real, seed)
    return Chronometers(real.z, rates, real.covariance, simulated=True)


def _one_model(cosmology: AnyCosmology | None) -> AnyCosmology:
    model = TRUE_UNIVERSE if cosmology is None else cosmology
    if not hasattr(model, "H_over_H0") or np.ndim(model.H_over_H0(1.0)):
        raise InputError("a simulation of H(z) takes one Cosmology, not an array of them or another kind of model")
    return model


def _observed(truth: Floats, real: Probe, seed: int | None) -> Floats:
    """Noisy values. The rare mock with one below zero, which no catalogue holds, is drawn again."""
    rng = np.random.default_rng(checks.seed(seed))
    factor = np.linalg.cholesky(real.covariance)  # A seed's data are known by their digest, so the last bits count.
    while True:
        values = truth + factor @ rng.standard_normal(len(truth))
        if values.min() > 0:
            return values
