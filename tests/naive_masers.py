"""Slow, plain references for the megamaser fits. `m` is anything with a catalogue's columns."""

from functools import partial

import numpy as np
from scipy import integrate, optimize

C = 299792.458
_X, _W = np.polynomial.legendre.leggauss(200)


def distance(velocity, h0, matter):
    """D_A in Mpc, by quadrature."""
    z = np.asarray(velocity, dtype=float) / C
    nodes = z[..., None] * (_X + 1) / 2
    return C / h0 / (1 + z) * z / 2 * ((matter * (1 + nodes) ** 3 + 1 - matter) ** -0.5 @ _W)


def pull(residual, plus, minus):
    """χ of the shifted log-normal, for the true distance less the measured one. It is ±inf beyond the edge."""
    with np.errstate(all="ignore"):
        skewed = np.log1p(np.maximum(residual * (plus - minus) / (plus * minus), -1)) / np.log1p((plus - minus) / minus)
    return np.where(plus == minus, residual / plus, skewed)


def terms(m, velocity, h0, matter=0.315, sigma_pec=250.0, two_sided=True, i=slice(None)):
    """Each galaxy's χ²."""
    residual = distance(velocity, h0, matter) - m.distance[i]
    plus, minus = m.distance_err_plus[i], m.distance_err_minus[i]
    chi = pull(residual, plus, minus) if two_sided else 2 * residual / (plus + minus)
    return (velocity - m.velocity[i]) ** 2 / (m.velocity_err[i] ** 2 + sigma_pec**2) + chi**2


def galaxy_fit(m, i, h0, matter=0.315, **options):
    limits = [0, m.velocity[i] + 1e4]
    plus, minus = m.distance_err_plus[i], m.distance_err_minus[i]
    if options.get("two_sided", True) and plus != minus:
        edge = m.distance[i] - plus * minus / (plus - minus)
        if 0 < edge < distance(limits[1], h0, matter):
            limits[int(plus < minus)] = optimize.brentq(lambda v: distance(v, h0, matter) - edge, *limits)
        elif edge > 0 and plus > minus:
            return optimize.OptimizeResult(x=np.nan, fun=np.inf)
    cost = partial(terms, m, h0=h0, matter=matter, i=i, **options)
    return optimize.minimize_scalar(cost, bounds=limits, options={"xatol": 1e-7})


def profiled(m, h0, Omega_m0=None, scatter=None, **options):
    """The least cost at this H0. `Omega_m0` is a pair of bounds to fit it between, and `scatter` a `scatter_terms`."""
    if Omega_m0:
        return _least(lambda matter: profiled(m, h0, scatter=scatter, matter=matter, **options), Omega_m0)
    if scatter:
        return _least(lambda sigma: profiled(m, h0, sigma_pec=sigma, **options) + scatter(sigma), (0, 1000))
    return sum(galaxy_fit(m, i, h0, **options).fun for i in range(len(m.velocity)))


def _least(function, bounds):
    return min(optimize.minimize_scalar(function, bounds=bounds).fun, *map(function, bounds))


def scatter_terms(m, but_best, two_sided=True):
    """Σ ln(1 + σ_pec² / the rest of the variance) as a function of σ_pec, at the H0 of weighted least squares."""
    reach, slope = (
        distance(m.velocity, 1, 0.315),
        distance(m.velocity + 0.5, 1, 0.315) - distance(m.velocity - 0.5, 1, 0.315),
    )

    def errors_at(residual):
        plus, minus = m.distance_err_plus, m.distance_err_minus
        if not two_sided:
            return (plus + minus) / 2
        return 2e-5 / (pull(residual + 1e-5, plus, minus) - pull(residual - 1e-5, plus, minus))

    error, h0 = errors_at(0.0), 70.0
    for _ in range(20):
        weights = 1 / (error**2 + (slope / h0) ** 2 * (m.velocity_err**2 + 250**2))
        h0 = np.sum(weights * reach**2) / np.sum(weights * reach * m.distance)
    fitted = [galaxy_fit(m, i, h0, two_sided=two_sided).x for i in range(len(m.velocity))]
    error = errors_at(distance(fitted, h0, 0.315) - m.distance)
    rest = np.sort(m.velocity_err**2 + (error * h0 / slope) ** 2)[but_best:]
    return lambda sigma_pec: np.log1p(np.asarray(sigma_pec)[..., None] ** 2 / rest).sum(axis=-1)


def velocity_likelihood(m, i, h0, **options):
    """Galaxy i's true velocities, and exp(−χ²/2) at them."""
    spread = np.hypot(m.velocity_err[i], options.get("sigma_pec", 250))
    reach = 8 * min(spread, h0 * 5 * max(m.distance_err_plus[i], m.distance_err_minus[i]))
    v = galaxy_fit(m, i, h0, **options).x + np.linspace(-reach, reach, 1601)
    return v, np.exp(-terms(m, v, h0, i=i, **options) / 2)


def marginal(m, h0, **options):
    """−2 ln L with the velocities integrated out under a flat prior."""
    curves = (velocity_likelihood(m, i, h0, **options) for i in range(len(m.velocity)))
    return -2 * sum(np.log(integrate.simpson(density, x=v)) for v, density in curves)


def likelihood_ratio(m, h0, **options):
    free = optimize.minimize_scalar(lambda h: profiled(m, h, **options), bracket=(h0, 1.01 * h0), tol=1e-6)
    return profiled(m, h0, **options) - free.fun
