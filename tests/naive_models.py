"""Slow references for any model, by SciPy's adaptive integrals. They import nothing from the package."""

import numpy as np
from scipy.integrate import quad

C = 299792.458


def integral(function, z, breaks=()):
    points = [each for each in breaks if 0 < each < z] or None
    return quad(function, 0, z, points=points, epsabs=1e-12, epsrel=1e-12, limit=200)[0]


def density_of(w, breaks=()):
    return lambda z: np.exp(3 * integral(lambda x: (1 + w(x)) / (1 + x), z, breaks))


def rate_of(density, matter, curvature=0.0):
    return lambda z: np.sqrt(matter * (1 + z) ** 3 + curvature * (1 + z) ** 2 + (1 - matter - curvature) * density(z))


def transverse(rate, z, curvature=0.0, breaks=()):
    """D_M in units of c/H0."""
    comoving, root = integral(lambda x: 1 / rate(x), z, breaks), np.sqrt(complex(curvature))
    return (np.sinh(root * comoving) / root).real if curvature else comoving


def bao_values(bao, rate, h_rd, curvature=0.0, breaks=()):
    across = np.array([transverse(rate, z, curvature, breaks) for z in bao.z])
    along = 1 / np.array([rate(z) for z in bao.z])
    lengths = np.select(
        [bao.quantity == "DM", bao.quantity == "DH"], [across, along], np.cbrt(bao.z * across**2 * along)
    )
    return C / 100 / h_rd * lengths


def bao_chi2(bao, rate, h_rd, curvature=0.0, breaks=()):
    residuals = bao.value - bao_values(bao, rate, h_rd, curvature, breaks)
    return residuals @ np.linalg.solve(bao.covariance, residuals)


def bao_log_evidence(bao, rate, axes, allowed=lambda *values: True):
    """On a grid of cells, for a flat model whose rate(z, *values) takes arrays. h_rd is flat from 10 to 1000."""
    values = [each.ravel()[:, None] for each in np.meshgrid(*axes, indexing="ij")]
    nodes, weights = np.polynomial.legendre.leggauss(24)
    columns = []
    for z, quantity in zip(bao.z, bao.quantity, strict=True):
        across = z / 2 * (weights / rate(z * (nodes + 1) / 2, *values)).sum(axis=1)
        along = 1 / rate(np.array([z]), *values)[:, 0]
        columns.append({"DM": across, "DH": along, "DV": np.cbrt(z * across**2 * along)}[quantity])
    unit, inverse = C / 100 * np.array(columns).T, np.linalg.inv(bao.covariance)
    square, overlap = ((unit @ inverse) * unit).sum(axis=1), unit @ inverse @ bao.value
    # χ² is quadratic in 1/h_rd, whose posterior is too narrow for the Jacobian to vary across it.
    chi2 = bao.value @ inverse @ bao.value - overlap**2 / square
    likelihood = np.exp(-chi2 / 2) * np.sqrt(2 * np.pi / square) * (square / overlap) ** 2 / 990
    kept = np.broadcast_to(allowed(*(each[:, 0] for each in values)), likelihood.shape)
    return np.log(np.nan_to_num(likelihood[kept]).mean())
