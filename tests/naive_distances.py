"""Distances by high-precision quadrature, straight from the textbook formulas."""

import itertools

import numpy as np

C = 299792.458


def expansion_squared(z, Omega_m0, Omega_k0=0.0, Omega_r0=0.0, w0=-1.0, wa=0.0):
    import mpmath

    with mpmath.workdps(30):
        z, matter, curvature, radiation, w0, wa = map(mpmath.mpf, (z, Omega_m0, Omega_k0, Omega_r0, w0, wa))
        dark = (1 - matter - curvature - radiation) * (1 + z) ** (3 * (1 + w0 + wa))
        dark *= mpmath.exp(-3 * wa * z / (1 + z))
        return radiation * (1 + z) ** 4 + matter * (1 + z) ** 3 + curvature * (1 + z) ** 2 + dark


def comoving_distances(redshifts, H0, *model, breaks=(), **named):
    """In Mpc, at ascending redshifts. `breaks` are further points at which to split the integral, around a peak."""
    import mpmath

    with mpmath.workdps(20):
        powers = (each for each in 3.0 ** np.arange(-1, 26) if each < max(redshifts))
        ends = sorted({0.0, *map(float, redshifts), *breaks, *powers})
        total = {0.0: mpmath.mpf(0)}
        for low, high in itertools.pairwise(ends):
            part, error = mpmath.quad(
                lambda z: expansion_squared(z, *model, **named) ** -0.5,
                [low, high],
                method="gauss-legendre",
                error=True,
            )
            total[high] = total[low] + part
            assert error < 1e-15 * total[high], "the reference has not converged"
        return np.array([float(total[float(z)] * C / H0) for z in redshifts])


def transverse(comoving, H0, Omega_k0):
    if Omega_k0 == 0:
        return comoving
    radius = C / H0 / np.sqrt(abs(Omega_k0))
    return radius * (np.sinh if Omega_k0 > 0 else np.sin)(comoving / radius)
