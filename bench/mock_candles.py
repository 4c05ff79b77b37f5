"""Mock candles and supernovae that share no code with the package, which only holds their numbers.

They have the redshifts and errors of the published samples, or of simulated ones where those have not been fetched.
True covariates follow a quartic in ln(1+z), with the template's own deviations drawn again, so they are not Gaussian.
"""

import functools
from dataclasses import dataclass, field

import numpy as np

import fastcosmo as fc

C = 299792.458
# What a trend adds to y, in dex. The hump has next to no line in log(1+z).
TRENDS = {
    "none": np.zeros_like,
    "cosmic time": lambda z: 0.45 * (1 - (1 + z) ** -1.5),
    "hump": lambda z: 0.12 * np.exp(-0.5 * ((np.log1p(z) - 0.9) / 0.25) ** 2),
    "step": lambda z: 0.12 * (z > 0.7),
}


def log_distance(z, Omega_m0=0.3, Omega_k0=0.0, w0=-1.0, wa=0.0):
    """log10(D_L·H0), by Gauss–Legendre quadrature in ln(1+z)."""
    nodes, weights = np.polynomial.legendre.leggauss(24)
    t = np.log1p(z)
    a = np.exp(-np.outer(t, (nodes + 1) / 2))
    dark = (1 - Omega_m0 - Omega_k0) * a ** (-3 * (1 + w0 + wa)) * np.exp(-3 * wa * (1 - a))
    chi = t * (1 / (a * np.sqrt(Omega_m0 / a**3 + Omega_k0 / a**2 + dark)) * weights).sum(axis=1) / 2
    root = np.sqrt(complex(Omega_k0))
    return np.log10(C * (1 + z) * (np.real(np.sinh(root * chi) / root) if Omega_k0 else chi))


def fetched():
    return all(fc.datasets.store.status(name) == "present" for name in fc.datasets.store.SOURCES)


@functools.cache
def template(kind):
    if kind == "bursts":
        return fc.datasets.a118()
    if kind == "quasars":
        return fc.datasets.lusso2020() if fetched() else fc.simulate.quasars(seed=1)
    return fc.datasets.hii_galaxies() if fetched() else fc.simulate.hii_galaxies(seed=1)


@functools.cache
def binned_supernovae():
    """Pantheon's redshifts and covariance in 60 bins, which hold its information and make a mock cheap."""
    sample = fc.datasets.pantheon() if fetched() else fc.simulate.supernovae(seed=1)
    log_z = np.log(sample.z)
    bins = np.digitize(log_z, np.linspace(log_z.min(), log_z.max(), 60))
    means = (bins == np.unique(bins)[:, None]) / sample.covariance.diagonal()
    means /= means.sum(axis=1, keepdims=True)
    return means @ sample.z, means @ sample.covariance @ means.T


@dataclass(frozen=True)
class Truth:
    """A universe and its candles. `x_err` replaces the template's errors, and `delta_x` is scatter beyond them.

    `trend` names one of TRENDS. `far_limit` replaces `limit` above z = 3. Each object has its own sensitivity, 0.2 dex
    about `sensitivity`, and one that is fainter is reported as an upper limit there.
    """

    kind: str = "quasars"
    cosmology: dict = field(default_factory=dict)
    gamma: float = 0.65
    beta: float = -9.48
    delta: float = 0.23
    beta_z: float = 0.0
    gamma_z: float = 0.0
    trend: str = "none"
    limit: float = -np.inf
    far_limit: float | None = None
    sensitivity: float = -np.inf
    width: float = 0.0
    delta_x: float = 0.0
    x_err: float | None = None
    rows: int | None = None

    def supernovae(self, rng):
        z, covariance = binned_supernovae()
        noise = np.linalg.cholesky(covariance) @ rng.standard_normal(len(z))
        return fc.Supernovae(z, 5 * log_distance(z, **self.cosmology) + noise, covariance, simulated=True)

    def candles(self, rng):
        """An object that the flux limit loses is replaced by another at its redshift."""
        like = template(self.kind)
        like = like[:: max(1, len(like) // (self.rows or len(like)))]
        z, (covariate,) = like.z, like.covariates
        x_err = covariate.errors if self.x_err is None else np.full(len(z), self.x_err)
        intrinsic = covariate.values + covariate.power * log_distance(z)
        typical = np.polynomial.Polynomial.fit(np.log1p(z), intrinsic, 4 if len(z) > 500 else 1)(np.log1p(z))
        deviations = intrinsic - typical
        deviations *= np.sqrt(1 - (np.mean(x_err**2) + self.delta_x**2) / deviations.var())
        distances, x, y = log_distance(z, **self.cosmology), np.empty(len(z)), np.empty(len(z))
        zeta = np.log10(1 + z)
        drift = self.beta_z * zeta + TRENDS[self.trend](z)
        limit = np.where(z > 3, self.limit if self.far_limit is None else self.far_limit, self.limit)
        lost = np.arange(len(z))
        while len(lost):
            true = typical[lost] + rng.choice(deviations, len(lost))
            mean = self.beta + self.gamma * true + drift[lost] - 2 * distances[lost]
            mean += self.gamma_z * zeta[lost] * (true - intrinsic.mean())
            y[lost] = rng.normal(mean, np.hypot(self.delta, like.y_err[lost]))
            x[lost] = rng.normal(true - covariate.power * distances[lost], np.hypot(x_err[lost], self.delta_x))
            lost = lost[rng.normal(y[lost], self.width) < limit[lost]]
        sensitivity = self.sensitivity + 0.2 * rng.standard_normal(len(z))
        y, upper_limit = np.maximum(y, sensitivity), y < sensitivity
        if self.kind == "quasars":
            return fc.Quasars(z, x, x_err, y, like.y_err, upper_limit=upper_limit, simulated=True)
        return type(like)(z, y=y, y_err=like.y_err, x=x, x_err=x_err, upper_limit=upper_limit, simulated=True)


SOFT_LIMIT = Truth(gamma=0.654, beta=-9.455, delta=0.244, limit=-31.98, width=0.34)
UV_SCATTER = Truth(gamma=0.722, beta=-8.32, delta=0.196, delta_x=0.186)
DRIFT = Truth(gamma=0.581, beta=-10.76, beta_z=0.53)
