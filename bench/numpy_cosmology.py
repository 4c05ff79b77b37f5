"""The likelihood of supernovae, BAO and chronometers in vectorised NumPy, as a cosmologist would write it.

It shares no code with the package. It is the peer in bench_fits.py, the reference in the tests, and the source of the
true values in coverage_probes.py.
"""

import numpy as np
from scipy.interpolate import CubicSpline

C = 299792.458
STANDARD = {"Omega_m0": 0.3, "Omega_k0": 0.0, "w0": -1.0, "wa": 0.0}
BOUNDS = {"Omega_m0": (0, 1), "Omega_k0": (-1, 1), "w0": (-3, 1), "wa": (-5, 5), "h_rd": (10, 1000), "H0": (20, 200)}


def rate(z, model):
    """H/H0 for a dict of parameters, which may be columns."""
    matter, curvature, w0, wa = (model.get(name, value) for name, value in STANDARD.items())
    dark = (1 - matter - curvature) * np.exp(3 * (1 + w0 + wa) * np.log1p(z) - 3 * wa * z / (1 + z))
    with np.errstate(invalid="ignore"):
        return np.sqrt(matter * (1 + z) ** 3 + curvature * (1 + z) ** 2 + dark)


class Distances:
    """D_M in units of c/H0 at fixed redshifts. Integrating a spline is one product with a matrix that is made once."""

    def __init__(self, z, knots=48):
        self.knots = np.expm1(np.linspace(0, np.log1p(np.max(z)), knots))
        self.integral = CubicSpline(self.knots, np.eye(knots)).antiderivative()(z).T.copy()

    def __call__(self, model):
        radial = (1 / rate(self.knots, model)) @ self.integral
        if "Omega_k0" not in model:
            return radial
        return radial * np.sinc(np.sqrt(-model["Omega_k0"] + 0j) * radial / np.pi).real


class Supernovae:
    """With the offset projected out of the inverse covariance."""

    def __init__(self, sample):
        self.observed, self.z_helio, self.distances = sample.magnitude, sample.z_helio, Distances(sample.z)
        inverse = np.linalg.inv(sample.covariance)
        sums = inverse.sum(axis=0)
        self.inverse = inverse - np.outer(sums, sums) / sums.sum()

    def predict(self, model):
        return 5 * np.log10((1 + self.z_helio) * self.distances(model)) + 23.8


class BAO:
    def __init__(self, sample):
        self.observed, self.z, self.quantity = sample.value, sample.z, sample.quantity
        self.distances, self.inverse = Distances(sample.z), np.linalg.inv(sample.covariance)

    def predict(self, model):
        transverse, radial = self.distances(model), 1 / rate(self.z, model)
        mean = np.cbrt(self.z * transverse**2 * radial)
        lengths = np.where(self.quantity == "DM", transverse, np.where(self.quantity == "DH", radial, mean))
        return lengths * C / (100 * model["h_rd"])


class Chronometers:
    def __init__(self, sample):
        self.observed, self.z, self.inverse = sample.H, sample.z, np.linalg.inv(sample.covariance)

    def predict(self, model):
        return model["H0"] * rate(self.z, model)


def term(sample):
    """The class above that has the name of the sample's."""
    return {each.__name__: each for each in (Supernovae, BAO, Chronometers)}[type(sample).__name__](sample)


def chi2(terms, model):
    total = 0.0
    for each in terms:
        residuals = each.observed - each.predict(model)
        total = total + np.sum((residuals @ each.inverse) * residuals, axis=-1)
    return total


def log_posterior(terms, names):
    """A function of points[n, names], under flat priors within BOUNDS."""
    low, high = np.array([BOUNDS[name] for name in names]).T

    def function(points):
        inside, values = ((low <= points) & (points <= high)).all(axis=1), np.full(len(points), -np.inf)
        values[inside] = -0.5 * chi2(terms, dict(zip(names, points[inside].T[:, :, None], strict=True)))
        return np.where(np.isnan(values), -np.inf, values)

    return function


def chain(log_density, start, steps, walkers=64, seed=1):
    """emcee's chain[step, walker, parameter], from a point for each walker, or from a small ball about one."""
    import emcee

    rng = np.random.RandomState(seed)
    size = np.shape(start)[-1]
    ball = start if np.ndim(start) == 2 else start + 0.01 * rng.standard_normal((walkers, size))
    moves = [(emcee.moves.DEMove(), 0.8), (emcee.moves.StretchMove(), 0.2)]
    sampler = emcee.EnsembleSampler(walkers, size, log_density, moves=moves, vectorize=True)
    sampler.run_mcmc(emcee.State(ball, random_state=rng.get_state()), steps)
    return sampler.get_chain()


def straightened_chain(log_density, steps, walkers=64, seed=1):
    """The same for (Ωm, w0, wa, h_rd), walking in (H/H0)² at two redshifts in place of w0 and wa.

    In w0 and wa, the tail towards Ωm = 0 is a thin, bent ridge, which a chain can leave half empty while it looks
    converged. The data fix H/H0 whatever Ωm is, so in those coordinates the ridge is straight.
    """
    z = np.array([0.4, 1.4])
    solver = np.linalg.inv(3 * np.array([np.log1p(z), np.log1p(z) - z / (1 + z)]))

    def original(points):
        """The points in w0 and wa, and ln of the Jacobian."""
        matter = points[..., :1]
        dark = points[..., 1:3] - matter * (1 + z) ** 3
        with np.errstate(invalid="ignore"):
            w0_wa = np.log(dark / (1 - matter)) @ solver - [1, 0]
            return np.concatenate([matter, w0_wa, points[..., 3:]], axis=-1), -np.log(dark).sum(axis=-1)

    def straight(points):
        moved, jacobian = original(points)
        values = log_density(moved) + jacobian
        return np.where(np.isnan(values), -np.inf, values)

    return original(chain(straight, [0.3, *rate(z, {"w0": -0.9}) ** 2, 100], steps, walkers, seed))[0]
