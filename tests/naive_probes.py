"""Slow, direct references for BAO and chronometers."""

import numpy as np
from scipy import integrate, optimize

C = 299792.458


def rate(z, omega_m=0.3, omega_k=0.0, w0=-1.0, wa=0.0):
    dark = (1 - omega_m - omega_k) * (1 + z) ** (3 * (1 + w0 + wa)) * np.exp(-3 * wa * z / (1 + z))
    return np.sqrt(omega_m * (1 + z) ** 3 + omega_k * (1 + z) ** 2 + dark)


def bao(z, quantity, h_rd=100.0, **model):
    """Each row's distance over r_d, by its own quadrature."""
    root = np.sqrt(complex(model.get("omega_k", 0.0)))
    values = []
    for redshift, kind in zip(z, quantity, strict=True):
        line = integrate.quad(lambda x: 1 / rate(x, **model), 0, redshift, epsrel=1e-12)[0]
        transverse = (np.sinh(root * line) / root).real if root else line
        radial = 1 / rate(redshift, **model)
        values.append({"DM": transverse, "DH": radial, "DV": np.cbrt(redshift * transverse**2 * radial)}[kind])
    return np.array(values) * C / (100 * h_rd)


def best_factor(values, covariance, model):
    """The multiple of the model that fits best, and its χ², by a search."""

    def chi2(factor):
        residuals = values - factor * model
        return residuals @ np.linalg.solve(covariance, residuals)

    found = optimize.minimize_scalar(chi2, (0.9, 1.1), tol=1e-12)
    return found.x, found.fun


def prior_rates(z_max, omega_m, spreads, count, rng, process=True):
    """Fine redshifts and h[draw, z] from the prior, by dense factors and numerical derivatives of the mean."""
    s = np.linspace(0, 1, 101)
    z = np.expm1(s * np.log1p(z_max))
    centre = {"omega_m": omega_m, "w0": -1.0, "wa": 0.0}
    ln_h = np.tile(np.log(rate(z, **centre)), (count, 1))
    for (name, value), spread in zip(centre.items(), spreads, strict=True):
        above, below = (np.log(rate(z, **centre | {name: value + step})) for step in (1e-5, -1e-5))
        ln_h += rng.normal(0, spread, (count, 1)) * (above - below) / 2e-5
    if process:
        for rows, length in zip(np.array_split(ln_h, 50), 0.05 + 1.95 * (np.arange(50) + 0.5) / 50, strict=True):
            factor = np.linalg.cholesky(np.exp(-0.5 * (s[:, None] - s) ** 2 / length**2) + 1e-11 * np.eye(len(s)))
            phi = rng.uniform(0, 1, (len(rows), 1)) * (rng.standard_normal(rows.shape) @ factor.T)
            rows -= phi - phi[:, :1]
    return z, np.exp(ln_h)


def integrated_over_factor(values, covariance, models):
    """ln ∫ L da for each of models[draw, row], with a flat in units of its error, and the best a."""
    inverse = np.linalg.inv(covariance)
    norms = np.einsum("mi,ij,mj->m", models, inverse, models)
    best = models @ inverse @ values / norms
    return -0.5 * (values @ inverse @ values - best**2 * norms), best
