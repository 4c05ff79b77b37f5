"""Kelly's (2007) Gibbs sampler in plain NumPy: one conditional at a time, with nothing integrated out."""

import numpy as np
from scipy.special import chdtrc, chdtri, ndtr, ndtri


def mock(rng, n, x_err, y_err, correlation=0.0, intercept=1.0, slope=0.7, scatter=0.4):
    """Points whose true x has two humps, with errors that vary from point to point."""
    xi = np.where(rng.random(n) < 0.35, rng.normal(-1.0, 0.3, n), rng.normal(1.0, 0.6, n))
    eta = intercept + slope * xi + scatter * rng.standard_normal(n)
    x_err, y_err = x_err * rng.uniform(0.5, 1.5, n), y_err * rng.uniform(0.5, 1.5, n)
    first, second = rng.standard_normal((2, n))
    x, y = xi + x_err * first, eta + y_err * (correlation * first + np.sqrt(1 - correlation**2) * second)
    return {"x": x, "y": y, "x_err": x_err, "y_err": y_err, "xy_cov": correlation * x_err * y_err}


def gibbs(rng, sweeps, x, y, x_err, y_err, xy_cov, upper_limit=None, components=3, cap=1.5):
    """Rows of intercept, slope and scatter. Every error must be above zero. u² is at most `cap` times var(x)."""
    n, k = len(x), components
    limit, y, xi, eta = y, y.copy(), x.copy(), y.copy()
    rho = xy_cov / (x_err * y_err)
    x_var, y_var = x_err**2 * (1 - rho**2), y_err**2 * (1 - rho**2)
    beta, alpha = np.polyfit(x, y, 1)
    variance = np.var(y - alpha - beta * x)
    mu, tau2, group = rng.choice(x, k), np.full(k, x.var()), rng.integers(k, size=n)
    mu0, u2, w2 = x.mean(), x.var(), x.var()
    out = np.empty((sweeps, 3))
    for sweep in range(sweeps):
        if upper_limit is not None:
            mean, sd = eta + xy_cov / x_err**2 * (x - xi), np.sqrt(y_var)
            y = np.where(upper_limit, mean + sd * ndtri(rng.random(n) * ndtr((limit - mean) / sd)), limit)

        precision = 1 / x_var + beta**2 / variance + 1 / tau2[group]
        pull = (x + xy_cov / y_err**2 * (eta - y)) / x_var + beta * (eta - alpha) / variance + (mu / tau2)[group]
        xi = rng.normal(pull / precision, precision**-0.5)

        precision = 1 / y_var + 1 / variance
        pull = (y + xy_cov / x_err**2 * (xi - x)) / y_var + (alpha + beta * xi) / variance
        eta = rng.normal(pull / precision, precision**-0.5)

        design = np.column_stack([np.ones(n), xi])
        inverse = np.linalg.inv(design.T @ design)
        alpha, beta = inverse @ design.T @ eta + np.linalg.cholesky(variance * inverse) @ rng.standard_normal(2)
        variance = np.sum((eta - alpha - beta * xi) ** 2) / rng.chisquare(n - 2)

        pi = rng.dirichlet(np.bincount(group, minlength=k) + 1)
        log_odds = np.log(pi / np.sqrt(tau2)) - 0.5 * (xi[:, None] - mu) ** 2 / tau2
        group = np.argmax(log_odds + rng.gumbel(size=(n, k)), axis=1)
        counts = np.bincount(group, minlength=k)
        precision = 1 / u2 + counts / tau2
        mu = rng.normal((mu0 / u2 + np.bincount(group, xi, k) / tau2) / precision, precision**-0.5)
        tau2 = (w2 + np.bincount(group, (xi - mu[group]) ** 2, k)) / rng.chisquare(counts + 1)
        mu0 = rng.normal(mu.mean(), np.sqrt(u2 / k))
        apart = w2 + np.sum((mu - mu0) ** 2)
        u2 = apart / chdtri(k + 1, rng.random() * chdtrc(k + 1, apart / (cap * x.var(ddof=1))))
        w2 = rng.gamma((k + 3) / 2, 2 / (1 / u2 + np.sum(1 / tau2)))
        out[sweep] = alpha, beta, np.sqrt(variance)
    return out
