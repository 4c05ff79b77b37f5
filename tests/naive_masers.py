"""Slow, plain references for the megamaser fits. `m` is anything with a catalogue's columns."""

import numpy as np
from scipy import integrate, optimize

C = 299792.458
_X, _W = np.polynomial.legendre.leggauss(200)


def distance(velocity, h0, matter):
    """D_A in Mpc, by quadrature."""
    z = np.asarray(velocity, dtype=float) / C
    nodes = z[..., None] * (_X + 1) / 2
    return C / h0 / (1 + z) * z / 2 * ((matter * (1 + nodes) ** 3 + 1 - matter) ** -0.5 @ _W)


def terms(m, velocity, h0, matter=0.315, sigma_pec=250.0, two_sided=False, i=slice(None)):
    """Each galaxy's χ²."""
    residual = distance(velocity, h0, matter) - m.distance[i]
    plus, minus = m.distance_err_plus[i], m.distance_err_minus[i]
    error = np.where(residual > 0, plus, minus) if two_sided else (plus + minus) / 2
    return (velocity - m.velocity[i]) ** 2 / (m.velocity_err[i] ** 2 + sigma_pec**2) + (residual / error) ** 2


def galaxy_fit(m, i, h0, **options):
    limits = 0, m.velocity[i] + 1e4
    return optimize.minimize_scalar(lambda v: terms(m, v, h0, i=i, **options), bounds=limits, options={"xatol": 1e-7})


def profiled(m, h0, Omega_m0=None, **options):
    """The least χ² at this H0. `Omega_m0` is a pair of bounds to fit it between."""
    if Omega_m0:
        fit = optimize.minimize_scalar(lambda matter: profiled(m, h0, matter=matter, **options), bounds=Omega_m0)
        return min(fit.fun, *(profiled(m, h0, matter=end, **options) for end in Omega_m0))
    return sum(galaxy_fit(m, i, h0, **options).fun for i in range(len(m.velocity)))


def marginal(m, h0, sigma_pec, **options):
    """−2 ln L with the velocities integrated out."""
    total = 0.0
    for i in range(len(m.velocity)):
        fit, spread = galaxy_fit(m, i, h0, sigma_pec=sigma_pec, **options), np.hypot(m.velocity_err[i], sigma_pec)
        reach = 10 * min(spread, h0 * 1.2 * max(m.distance_err_plus[i], m.distance_err_minus[i]))
        v = fit.x + np.linspace(-reach, reach, 2001)
        density = np.exp(-terms(m, v, h0, sigma_pec=sigma_pec, i=i, **options) / 2) / (np.sqrt(2 * np.pi) * spread)
        total -= 2 * np.log(integrate.simpson(density, x=v))
    return total


def likelihood_ratio(m, h0, **options):
    free = optimize.minimize_scalar(lambda h: profiled(m, h, **options), bracket=(h0, 1.01 * h0), tol=1e-6)
    return profiled(m, h0, **options) - free.fun


def mock(m, rng, h0, matter=0.315, sigma_pec=250.0):
    """Velocities and distances measured anew, with the catalogue's velocities as the true ones. None is negative."""
    while True:
        velocity = rng.normal(m.velocity, np.hypot(m.velocity_err, sigma_pec))
        measured = rng.normal(distance(m.velocity, h0, matter), (m.distance_err_plus + m.distance_err_minus) / 2)
        if min(velocity.min(), measured.min()) > 0:
            return velocity, measured
