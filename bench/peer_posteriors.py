"""The peers' ln p for w0–wa on DESI, the CMB and Pantheon+, as functions of points[n, (Ωm, w0, wa, H0, ω_b)].

Each is set up to be as quick as it can, and as near to our model. Neither uses the network.
"""

from functools import partial

import numpy as np

from fastcosmo.inference.chains import autocorrelation_time
from fastcosmo.models.radiation import radiation_of

# Of walkers, or of chains of NUTS. Larger batches are hardly quicker by the point.
BATCH = 128


def largest_shift(points, log_weights):
    """How far these weights move the mean of any parameter, in its standard deviations."""
    weighted = np.average(points, axis=0, weights=np.exp(log_weights - log_weights.max()))
    return float(abs((weighted - points.mean(axis=0)) / points.std(axis=0)).max())


def cosmofit_density(cmb, best):
    """It has its own copies of DESI DR2 and Pantheon+. Its θ* meets our CMB, in place of Planck 2018's.

    That θ* follows another convention, which is 1e-3 higher. So it is scaled to be ours at the `best` fit.
    """
    import cosmofit

    start = {"Omega_m": best["Omega_m0"], "w0": best["w0"], "wa": best["wa"], "H0": best["H0"]}
    start["Omega_b"] = best["omega_b"] * (100 / best["H0"]) ** 2
    fitter = cosmofit.Fitter(cosmofit.CPL, ["desi", "pantheon", "planck"], list(start), start, compute_rd=True)
    planck = fitter.likelihoods[-1]
    half_turn = best["theta_star"] * planck.model()[1]

    def cmb_chi2():
        _, acoustic_scale, baryons = planck.model()
        matter = fitter.cosmology.Omega_m * (fitter.cosmology.H0 / 100) ** 2
        pulls = cmb.whitening @ ([half_turn / acoustic_scale, baryons, matter] - cmb.mean)
        return pulls @ pulls

    planck.chi2 = cmb_chi2

    def density(points):
        return np.array([fitter.logpost(np.append(each[:4], each[4] * (100 / each[3]) ** 2)) for each in points])

    return density


def cosmologix_likelihoods(bao, sne, cmb):
    """Those of the supernovae, of BAO and of the CMB, from our arrays."""
    from cosmologix import likelihoods

    # It has no heliocentric redshifts, so those go into the data. A wide common error spares it a parameter for M.
    moduli = sne.magnitude + 19.4 - 5 * np.log10((1 + sne.z_helio) / (1 + sne.z))
    supernovae = likelihoods.MuMeasurements(sne.z, moduli, sne.covariance + 100)
    supernovae.upper_factor.block_until_ready()
    mean = cmb.mean - [0, 0, radiation_of().neutrinos]
    return [
        supernovae,
        likelihoods.CalibratedBAOLikelihood(bao.z, bao.value, bao.covariance, [f"{q}_over_rd" for q in bao.quantity]),
        likelihoods.GeometricCMBLikelihood(mean, cmb.covariance, ["theta_MC", "Omega_b_h2", "Omega_bc_h2"]),
    ]


def cosmologix_densities(likelihoods, batched):
    """ln p, and the same with its gradient. Both are compiled, for points side by side if `batched` or else in turn."""
    import jax
    from cosmologix.parameters import get_cosmo_params

    fixed = get_cosmo_params(Neff=3.044, M=0.0)

    def log_density(point):
        matter, w0, wa, h0, baryons = point
        cold = matter - radiation_of().neutrinos * (100 / h0) ** 2
        params = fixed | {"Omega_bc": cold, "w": w0, "wa": wa, "H0": h0, "Omega_b_h2": baryons}
        return -0.5 * sum(each.negative_log_likelihood(params) for each in likelihoods)

    def compiled(function):
        return jax.jit(jax.vmap(function) if batched else partial(jax.lax.map, function))

    values = compiled(log_density)
    gradients = compiled(jax.value_and_grad(log_density))

    def density(points):
        whole = np.resize(points, (-(-len(points) // BATCH), BATCH, points.shape[1]))
        return np.concatenate([values(each) for each in whole])[: len(points)]

    return density, lambda points: jax.block_until_ready(gradients(points))


def with_gradient(log_density, errors):
    """A NumPy ln p of many points as one that JAX can differentiate. `errors` set the steps of the differences."""
    import jax

    steps = np.diag(1e-5 * errors)

    def value_and_gradient(point):
        values = log_density(np.vstack([point, point + steps, point - steps]))
        above, below = values[1:].reshape(2, -1)
        with np.errstate(invalid="ignore"):
            return values[0], (above - below) / (2 * steps.diagonal())

    def forward(point):
        return jax.pure_callback(value_and_gradient, (point[0], point), point)

    density = jax.custom_vjp(lambda point: forward(point)[0])
    density.defvjp(forward, lambda gradient, weight: (weight * gradient,))
    return density


def nuts_gradients_a_sample(log_density, mean, covariance, length):
    """The fewest, over its step size, that BlackJAX needs for an effective sample, in a chain of this length.

    That flatters it: it is told the mean and the covariance, and a batch of chains would wait for its longest tree.
    """
    import blackjax
    import jax

    @jax.jit
    def run(step_size):
        nuts = blackjax.nuts(log_density, step_size, covariance)

        def step(state, key):
            state, info = nuts.step(key, state)
            return state, (state.position, info.num_integration_steps)

        return jax.lax.scan(step, nuts.init(mean), jax.random.split(jax.random.key(1), length))[1]

    runs = map(run, (0.6, 0.8, 1.0, 1.2))
    return min(float(steps.mean()) * autocorrelation_time(np.array(chain)[:, None]) for chain, steps in runs)
