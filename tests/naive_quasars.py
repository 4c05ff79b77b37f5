"""Slow, direct references for the supernova and quasar calculations."""

import numpy as np
from scipy import integrate, optimize, special, stats

C = 299792.458


def log_distance(z, omega_m=0.3, omega_k=0.0, w0=-1.0, wa=0.0):
    """log10(D_L·H0), from a fine cumulative integral."""
    x = np.linspace(0, np.log1p(np.max(z)), 4001)
    a = np.exp(-x)
    dark = (1 - omega_m - omega_k) * a ** (-3 * (1 + w0 + wa)) * np.exp(-3 * wa * (1 - a))
    rate = np.sqrt(omega_m / a**3 + omega_k / a**2 + dark)
    chi = integrate.cumulative_simpson(1 / (a * rate), x=x, initial=0)
    chi = np.log1p(z) * np.interp(np.log1p(z), x, np.append(1, chi[1:] / x[1:]))
    root = np.sqrt(complex(omega_k))
    return np.log10(C * (1 + z) * (np.real(np.sinh(root * chi) / root) if omega_k else chi))


def supernova_chi2(magnitude, covariance, log_distances):
    """χ² with the offset marginalised, for each row of log10(D_L·H0)."""
    inverse, residuals = np.linalg.inv(covariance), magnitude - 5 * np.atleast_2d(log_distances)
    residuals = residuals - residuals.mean(axis=1, keepdims=True)
    pulled = residuals @ inverse
    return (pulled * residuals).sum(axis=1) - pulled.sum(axis=1) ** 2 / inverse.sum()


def per_draw(quasars, draws, gamma, beta, delta):
    """ln L_m, in extended precision."""
    gamma, beta, delta = np.longdouble([gamma, beta, delta])
    residuals = quasars.log_fx - gamma * quasars.log_fuv - (2 * gamma - 2) * draws - beta
    variances = quasars.log_fx_err**2 + gamma**2 * quasars.log_fuv_err**2 + delta**2
    terms, limit = -0.5 * (residuals**2 / variances + np.log(variances)), quasars.upper_limit
    terms[..., limit] = special.log_ndtr((residuals[..., limit] / np.sqrt(variances[limit])).astype(float))
    return terms.sum(axis=-1)


def log_likelihood(quasars, draws, theta, weights=1.0):
    kept = np.broadcast_to(weights, len(draws)) > 0
    terms = per_draw(quasars, draws[kept], *theta) + np.log(np.broadcast_to(weights, len(draws))[kept])
    return float(terms.max() + np.log(np.exp(terms - terms.max()).sum() / len(draws)))


def general_log_likelihood(quasars, distances, pivot, gamma, beta, delta, beta_z=0, gamma_z=0, curvature=0, nu=None):
    """For one curve of distances. Parameters may be columns."""
    u, v, zeta = quasars.log_fuv + 2 * distances, quasars.log_fx + 2 * distances, np.log10(1 + quasars.z)
    mean = beta + gamma * u + beta_z * zeta + gamma_z * zeta * (u - pivot) + curvature * (u - pivot) ** 2
    slope = gamma + gamma_z * zeta + 2 * curvature * (u - pivot)
    scale = np.sqrt(quasars.log_fx_err**2 + slope**2 * quasars.log_fuv_err**2 + delta**2)
    density = stats.norm.logpdf(v, mean, scale) if nu is None else stats.t.logpdf(v, nu, mean, scale)
    return (density + 0.5 * np.log(2 * np.pi)).sum(axis=-1)


def conditional(candles, distances, means, true_covariance, delta_x=0.0):
    """For each candle, the mean and covariance of (true covariates, error of y) given the measured covariates."""
    size, found = len(true_covariance), []
    for i, distance in enumerate(distances):
        measured = np.array([each.values[i] + each.power * distance for each in candles.covariates])
        noise = np.diag([each.errors[i] ** 2 + delta_x**2 for each in candles.covariates])
        prior = np.zeros((size + 1, size + 1))
        prior[:size, :size], prior[size, size] = true_covariance, candles.y_err[i] ** 2
        cross = np.vstack([true_covariance, [each.xy_cov[i] for each in candles.covariates]])
        gain = cross @ np.linalg.inv(true_covariance + noise)
        found.append((np.append(means[:, i], 0) + gain @ (measured - means[:, i]), prior - gain @ cross.T))
    return found


def latent_log_likelihood(candles, distances, moments, slopes, intercepts, scatters, limit=None, width=0.0):
    """One candle at a time, from the `conditional` moments. Intercepts, scatters and limits are one for each."""
    total, mix = 0.0, np.append(slopes, 1)
    for i, (mean, covariance) in enumerate(moments):
        predicted = intercepts[i] + mix @ mean - candles.y_power * distances[i]
        scale = np.sqrt(mix @ covariance @ mix + scatters[i] ** 2)
        if candles.upper_limit[i]:
            total += stats.norm.logcdf(candles.y[i], predicted, scale)
        else:
            total += stats.norm.logpdf(candles.y[i], predicted, scale) + 0.5 * np.log(2 * np.pi)
        if limit is not None:
            total += stats.norm.logcdf(candles.y[i], limit[i], width) if width else 0.0
            total -= stats.norm.logcdf(predicted, limit[i], np.hypot(scale, width))
    return total


def population(values, errors, basis):
    """The best mean and variance of a Gaussian population that is measured with errors, by a search in the variance."""

    def fit(variance):
        root = 1 / np.sqrt(variance + errors**2)
        mean = basis @ np.linalg.lstsq(basis * root[:, None], values * root)[0]
        return np.sum(((values - mean) * root) ** 2 - 2 * np.log(root)), mean

    variance = optimize.minimize_scalar(lambda each: fit(each)[0], bounds=(0, 9), options={"xatol": 1e-10}).x
    return fit(variance)[1], variance


def pooled_on_a_grid(quasars, draws, gammas, deltas, drift=False):
    """The pooled mean and covariance of (γ, β, δ[, β_z]), the marginals of γ and δ, and each draw's ln Z."""
    design = np.array([np.ones(len(quasars)), np.log10(1 + quasars.z)][: 1 + drift])
    g, t = (each.ravel()[:, None] for each in np.meshgrid(gammas, deltas, indexing="ij"))
    weights = 1 / (quasars.log_fx_err**2 + g**2 * quasars.log_fuv_err**2 + t**2)
    spread = np.linalg.inv(np.einsum("kn,an,bn->kab", weights, design, design))
    linear, first, second, marginal, log_z = [1, 3][: 1 + drift], 0, 0, 0, []
    for distances in draws:
        residuals = quasars.log_fx - g * quasars.log_fuv - (2 * g - 2) * distances
        betas = np.einsum("kab,kb->ka", spread, (weights * residuals) @ design.T)
        chi2 = (weights * (residuals - betas @ design) ** 2 - np.log(weights)).sum(axis=1)
        log_p = -0.5 * chi2 + 0.5 * np.linalg.slogdet(spread)[1]
        log_z.append(special.logsumexp(log_p))
        p, points = special.softmax(log_p) / len(draws), np.column_stack([g, betas[:, 0], t, betas[:, 1:]])
        moment = np.einsum("k,ka,kb->ab", p, points, points)
        moment[np.ix_(linear, linear)] += np.einsum("k,kab->ab", p, spread)
        first, second, marginal = first + p @ points, second + moment, marginal + p.reshape(len(gammas), -1)
    return first, second - np.outer(first, first), (marginal.sum(1), marginal.sum(0)), np.array(log_z)


def diagram(quasars, draws, calibrated, gamma, beta, delta, beta_z=None):
    """The Hubble diagram and its dense covariance, term by term."""
    zeta = np.log10(1 + quasars.z)
    points = (quasars.log_fx - gamma * quasars.log_fuv - beta - (beta_z or 0) * zeta) / (2 * gamma - 2)
    d = np.diag((quasars.log_fx_err**2 + gamma**2 * quasars.log_fuv_err**2 + delta**2) / (2 * gamma - 2) ** 2)
    luminosity = quasars.log_fuv + 2 * draws.mean(axis=0)
    a = np.column_stack([luminosity - luminosity.mean(), np.ones(len(zeta)), zeta][: 2 if beta_z is None else 3])
    a_c, inverse = a * calibrated[:, None], np.linalg.inv(d)
    v = np.linalg.inv(a_c.T @ inverse @ a_c)
    points = points - a @ v @ a_c.T @ inverse @ (points - draws.mean(axis=0))  # From the mean to the best fit.
    v_e = np.cov(v @ a_c.T @ inverse @ draws.T)
    return points, d + a @ (v + v_e) @ a.T - a @ v @ a_c.T - a_c @ v @ a.T


def prior_curves(z, z_max, omega_m, count, rng, log_flat=False, amplitude=None):
    """log10(D_L·H0)[draw, z] from the prior, by dense factors of the true kernel, with σ_f and ℓ."""
    s = np.linspace(0, np.log1p(np.max(z)) / np.log1p(z_max), 121)
    t = s * np.log1p(z_max)
    cube = np.exp(3 * t)
    square = omega_m * cube + 1 - omega_m
    quantiles = (np.arange(50) + 0.5) / 50
    lengths = np.repeat(0.05 * 40**quantiles if log_flat else 0.05 + 1.95 * quantiles, count // 50)
    amplitudes = 10 ** rng.uniform(-3, 0, count) if log_flat else rng.uniform(0, 1, count)
    amplitudes = amplitudes if amplitude is None else np.full(count, amplitude)
    phi = rng.standard_normal((count, len(s)))
    for length in np.unique(lengths):
        factor = np.linalg.cholesky(np.exp(-0.5 * (s[:, None] - s) ** 2 / length**2) + 1e-11 * np.eye(len(s)))
        phi[lengths == length] = phi[lengths == length] @ factor.T
    phi = amplitudes[:, None] * phi - rng.normal(0, 0.1, (count, 1)) * (cube - 1) / (2 * square)
    integrand = np.exp(t + phi - phi[:, :1]) / np.sqrt(square)
    means = np.ones_like(integrand)
    means[:, 1:] = integrate.cumulative_simpson(integrand, x=t) / t[1:]
    spread = np.array([np.interp(np.log1p(z), t, unit) for unit in np.eye(len(t))])
    return np.log10(C * (1 + z) * np.log1p(z)) + np.log10(np.maximum(means, 1e-9)) @ spread, amplitudes, lengths
