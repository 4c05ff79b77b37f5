"""How often the default intervals of H0 hold the truth, in mock megamasers.

The simulator shares no code with the package. Each row takes a number of mocks, and returns for each default interval
the shares of them that it covers at LEVELS.
"""

import numpy as np

import fastcosmo as fc

LEVELS = (0.6827, 0.95)
H0, OMEGA_M, SIGMA_PEC = 73.0, 0.315, 250.0
C = 299792.458

# Pesce et al. 2020: the velocities, taken as true; their errors; and the mean of each distance's two errors.
SIX = (
    np.array([3319.9, 10192.6, 7801.5, 8525.7, 7172.2, 679.3]),
    np.array([0.8, 0.8, 1.5, 0.7, 1.9, 0.4]),
    np.array([4.25, 19.0, 28.5, 5.25, 7.55, 0.11]),
)


def distance(velocity):
    """D_A in Mpc, by Gauss–Legendre quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(8)
    z = velocity / C
    rate = np.sqrt(OMEGA_M * (1 + np.outer(z, (nodes + 1) / 2)) ** 3 + 1 - OMEGA_M)
    return C / H0 * z / (1 + z) * (1 / rate @ weights) / 2


def observe(rng, velocity, velocity_err, distance_err, sigma_pec):
    """One catalogue. It is drawn again if a value is negative, which for the six is 0.3% of them."""
    while True:
        measured = rng.normal(distance(velocity), distance_err)
        observed = velocity + rng.normal(0, sigma_pec, len(velocity)) + rng.normal(0, velocity_err)
        if min(measured.min(), observed.min()) > 0:
            return fc.Masers(
                distance=measured,
                distance_err_plus=distance_err,
                distance_err_minus=distance_err,
                velocity=observed,
                velocity_err=velocity_err,
                simulated=True,
            )


def mock_six(rng, sigma_pec=SIGMA_PEC):
    return observe(rng, *SIX, sigma_pec)


def mock_nearby(rng, sigma_pec=SIGMA_PEC):
    """500 galaxies at 1000 to 3000 km/s, with distances good to 5%."""
    velocity = rng.uniform(1000, 3000, 500)
    return observe(rng, velocity, np.ones(500), 0.05 * distance(velocity), sigma_pec)


def mock_skewed(rng, sigma_pec=SIGMA_PEC):
    """300 galaxies at 3000 to 11,000 km/s. Their errors, 0.06 to 0.2 in ln D, follow the measured distances."""
    velocity, width = rng.uniform(3000, 11_000, 300), rng.uniform(0.06, 0.2, 300)
    measured = rng.lognormal(np.log(distance(velocity)), width)
    return fc.Masers(
        distance=measured,
        distance_err_plus=measured * np.expm1(width),
        distance_err_minus=-measured * np.expm1(-width),
        velocity=rng.normal(velocity, sigma_pec),
        velocity_err=np.ones(300),
        simulated=True,
    )


def coverage(draw, mocks, seed, **options):
    rng, held = np.random.default_rng(seed), []
    for mock in range(mocks):
        masers = draw(rng)
        profile = fc.profile_h0(masers, grid=[H0], **options)
        posterior = fc.sample_h0(masers, effective_size=2000, seed=mock, **options)
        ends = [(each.lower, each.upper) for each in map(profile.interval, LEVELS)]
        ends += [posterior.quantiles("H0", cl) for cl in LEVELS]
        held.append([lower <= H0 <= upper for lower, upper in ends])
    shares = np.mean(held, axis=0).tolist()
    return {"H0, profile": tuple(shares[:2]), "H0, posterior": tuple(shares[2:])}


def six_masers(mocks):
    return coverage(mock_six, mocks, seed=1)


def six_masers_free_scatter(mocks):
    """These cover more than they claim: six galaxies cannot rule out a σ_pec of two or three times the true one."""
    return coverage(mock_six, mocks, seed=2, sigma_pec="free")


def nearby_masers(mocks):
    return coverage(mock_nearby, mocks, seed=3)


def nearby_masers_free_scatter(mocks):
    return coverage(mock_nearby, mocks, seed=4, sigma_pec="free")


def skewed_masers(mocks):
    return coverage(mock_skewed, mocks, seed=5)


def skewed_masers_free_scatter(mocks):
    return coverage(mock_skewed, mocks, seed=6, sigma_pec="free")


ROWS = {
    "The six masers": six_masers,
    "The six masers, σ_pec free": six_masers_free_scatter,
    "500 nearby masers": nearby_masers,
    "500 nearby masers, σ_pec free": nearby_masers_free_scatter,
    "300 masers with skewed errors": skewed_masers,
    "300 masers with skewed errors, σ_pec free": skewed_masers_free_scatter,
}
