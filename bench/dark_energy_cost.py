"""A user's own cost in w0 and wa, in plain NumPy: DESI's BAO, with Ωm and h·r_d as nuisance parameters."""

import numpy as np

import fastcosmo as fc

BAO = fc.datasets.desi_dr2()
WHITEN = np.linalg.inv(np.linalg.cholesky(BAO.covariance))
START = {"w0": -1.0, "wa": 0.0, "Omega_m0": 0.3, "h_rd": 100.0}
BOUNDS = {"w0": (-3, 3), "wa": (-15, 5), "Omega_m0": (0.01, 0.99), "h_rd": (50, 150)}

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
# For each row, the nodes of its integral and then its own redshift.
_SIZE = 1 + BAO.z[:, None] * np.append((_NODES + 1) / 2, 1)
# D_V is (z D_M² D_H)^(1/3), so every row is a product of powers.
_TRANSVERSE = np.select([BAO.quantity == "DM", BAO.quantity == "DV"], [1, 2 / 3], 0)
_FACTOR = np.where(BAO.quantity == "DV", np.cbrt(BAO.z), 1) * 2997.92458


def cost(params, data):
    w0, wa, matter, h_rd = params
    dark = _SIZE ** (3 * (1 + w0 + wa)) * np.exp(-3 * wa * (1 - 1 / _SIZE))
    slowness = (matter * _SIZE**3 + (1 - matter) * dark) ** -0.5
    transverse = slowness[:, :-1] @ _WEIGHTS * BAO.z / 2
    model = _FACTOR * transverse**_TRANSVERSE * slowness[:, -1] ** (1 - _TRANSVERSE) / h_rd
    residuals = WHITEN @ (data - model)
    return residuals @ residuals
