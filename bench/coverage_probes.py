"""How often the default intervals of fits to BAO, chronometers, supernovae, Cepheids and the CMB hold the truth.

Mocks have the redshifts and covariance of the real data, and true values from numpy_cosmology.py or, with the CMB, from
CAMB. Neither shares code with the package. Each row's function returns
{parameter: (share covered at 68.27%, share covered at 95%)}.
"""

import itertools
from dataclasses import replace

import numpy as np
import numpy_cosmology as plain

import fastcosmo as fc

LEVELS = (0.6827, 0.95)
LCDM = {"Omega_m0": 0.3, "Omega_k0": 0.0, "w0": -1.0, "wa": 0.0, "h_rd": 101.0, "H0": 70.0}
W0WA = LCDM | {"w0": -0.7, "wa": -1.0}

REPORTED = ("Omega_m0", "w0", "Omega_k0", "H0")
WITH_CMB = ("Omega_m0", "w0", "wa", "H0", "r_d")
M = -19.25


def covered(templates, truth, mocks, seed=1, **model):
    """The shares for each of `model`'s parameters, of equal-tailed intervals. `truth` may be a list, one a mock."""
    rng, terms = np.random.default_rng(seed), [plain.term(each) for each in templates]
    roots, ranks = [np.linalg.cholesky(each.covariance) for each in templates], {}
    for mock, true in enumerate(truth if isinstance(truth, list) else [truth] * mocks):
        expected = [each.predict(true) for each in terms]
        data = [observed(*each, rng) for each in zip(templates, expected, roots, strict=True)]
        fit = fc.fit_cosmology(*data, effective_size=1000, seed=mock, **model)
        assert fit.converged
        for name in filter(fit.__contains__, REPORTED):
            ranks.setdefault(name, []).append(np.mean(fit.column(name) < true[name]))
    return shares_of(ranks)


def shares_of(ranks):
    """From the truth's rank in each mock's posterior, by parameter."""
    return {
        name: tuple(float(np.mean(abs(np.array(found) - 0.5) < level / 2)) for level in LEVELS)
        for name, found in ranks.items()
    }


def observed(template, expected, root, rng):
    """A mock of one probe. No catalogue holds a negative value, so the rare mock with one is drawn again."""
    while (values := expected + root @ rng.standard_normal(len(expected))).min() <= 0:
        pass
    if isinstance(template, fc.GaussianPrior):
        return replace(template, mean=values, simulated=True)
    if isinstance(template, fc.BAO):
        return fc.BAO(template.z, template.quantity, values, template.covariance, simulated=True)
    if isinstance(template, fc.Chronometers):
        return fc.Chronometers(template.z, values, template.covariance, simulated=True)
    return replace(template, magnitude=values, simulated=True)


def supernovae():
    """Union3, whose 22 points stand for 2087 supernovae and make a mock cheap; or without it, a simulated sample."""
    if fc.datasets.store.status("union3/mag_covmat.txt") == "present":
        return fc.datasets.union3()
    return fc.simulate.supernovae(100, seed=1)


def bao_lcdm(mocks):
    return in_lcdm([fc.datasets.desi_dr2()], mocks)


def bao_w0wa(mocks):
    return covered([fc.datasets.desi_dr2()], W0WA, mocks, model="w0wacdm")


def chronometers_lcdm(mocks):
    return covered([fc.datasets.chronometers()], LCDM, mocks)


def chronometers_w0wa(mocks):
    """Fifteen chronometers hardly constrain this model, so its intervals are much the prior's, and cover a truth in the
    middle of the prior more often than they say. `from_the_prior` is the test that they must pass exactly.
    """
    return covered([fc.datasets.chronometers()], W0WA, mocks, model="w0wacdm")


def from_the_prior(mocks):
    """Chronometers in w0–wa, with each mock's truth drawn from the prior."""
    bounds = {"Omega_m0": (0, 1), "w0": (-3, 1), "wa": (-5, 5), "H0": (60, 80)}
    rng = np.random.default_rng(0)
    drawn = ({name: rng.uniform(*ends) for name, ends in bounds.items()} for _ in itertools.count())
    truths = list(itertools.islice((each for each in drawn if each["w0"] + each["wa"] < 0), mocks))
    return covered([fc.datasets.chronometers()], truths, mocks, model="w0wacdm", bounds=bounds)


def bao_supernovae_lcdm(mocks):
    return in_lcdm([fc.datasets.desi_dr2(), supernovae()], mocks)


def bao_supernovae_w0wa(mocks):
    return covered([fc.datasets.desi_dr2(), supernovae()], W0WA, mocks, model="w0wacdm")


def in_lcdm(templates, mocks):
    """Ωm from flat ΛCDM, w0 from wCDM, and Ωk from curved ΛCDM."""
    shares = covered(templates, LCDM, mocks)
    shares["w0"] = covered(templates, LCDM, mocks, model="wcdm")["w0"]
    shares["Omega_k0"] = covered(templates, LCDM, mocks, curved=True)["Omega_k0"]
    return shares


def ladder():
    """All the Cepheid hosts of Pantheon+SH0ES and every eighth of the rest; or without it, a simulated sample."""
    if fc.datasets.store.status("pantheon_plus/Pantheon+SH0ES_STAT+SYS.cov") == "present":
        whole = fc.datasets.pantheon_plus(cepheids=True)
        return whole[whole.has_host | (np.arange(len(whole)) % 8 == 0)]
    sample = fc.simulate.supernovae(200, seed=1)
    hosted = np.arange(len(sample)) < 40
    anchor = 0.02**2 * np.outer(hosted, hosted)
    return replace(sample, covariance=sample.covariance + anchor, host_modulus=np.where(hosted, 32.0, np.nan))


def universe(w0=-1.0, wa=0.0, H0=68.0):
    """CAMB's, as its parameters and a function from a template to its true values."""
    import camb

    densities = {"ombh2": 0.0223, "omch2": 0.1185, "mnu": 0.06, "nnu": 3.044}
    settings = camb.set_params(H0=H0, w=w0, wa=wa, dark_energy_model="ppf", **densities)
    background = camb.get_background(settings)
    derived = background.get_derived_params()
    true = {"Omega_m0": settings.omegam, "w0": w0, "wa": wa, "H0": H0, "M": M, "r_d": derived["rdrag"]}
    true |= {"omega_b": settings.ombh2, "omega_m": settings.omegam * (H0 / 100) ** 2}
    true["theta_star"] = derived["thetastar"] / 100

    def expected(template):
        if isinstance(template, fc.GaussianPrior):
            return np.array([true[name] for name in template.names])
        z = template.z.copy()
        transverse, radial = background.comoving_radial_distance(z), plain.C / background.hubble_parameter(z)
        if isinstance(template, fc.Supernovae):
            moduli = 5 * np.log10((1 + template.z_helio) * transverse) + 25
            return np.where(np.isnan(template.host_modulus), moduli, template.host_modulus) + M
        kinds = [template.quantity == "DM", template.quantity == "DH"]
        return np.select(kinds, [transverse, radial], np.cbrt(z * transverse**2 * radial)) / true["r_d"]

    return true, expected


def fits_of(templates, expected, mocks, **model):
    rng = np.random.default_rng(1)
    parts = [(each, expected(each), np.linalg.cholesky(each.covariance)) for each in templates]
    for mock in range(mocks):
        yield fc.fit_cosmology(*(observed(*each, rng) for each in parts), effective_size=1000, seed=mock, **model)


def covered_in(world, templates, names, mocks, **model):
    """As `covered`, in a `universe`."""
    true, expected = world
    ranks = {}
    for fit in fits_of(templates, expected, mocks, **model):
        assert fit.converged
        for name in filter(fit.__contains__, names):
            ranks.setdefault(name, []).append(np.mean(fit.column(name) < true[name]))
    return shares_of(ranks)


def bao_cmb_lcdm(mocks):
    return covered_in(universe(), [fc.datasets.desi_dr2(), fc.datasets.cmb()], WITH_CMB, mocks)


def bao_cmb_supernovae_w0wa(mocks):
    templates = [fc.datasets.desi_dr2(), fc.datasets.cmb(), supernovae()]
    return covered_in(universe(-0.7, -1.0, 66.0), templates, WITH_CMB, mocks, model="w0wacdm")


def cepheids_lcdm(mocks):
    return covered_in(universe(H0=73.0), [ladder()], ("Omega_m0", "H0", "M"), mocks)


def false_tensions(mocks):
    """How many fits to mocks of BAO, the CMB and the ladder, all of one universe, say that some are in tension."""
    fits = fits_of([fc.datasets.desi_dr2(), fc.datasets.cmb(), ladder()], universe()[1], mocks)
    return sum(any("in tension" in note for note in fit.notes) for fit in fits)


ROWS = {
    "BAO, ΛCDM": bao_lcdm,
    "BAO, w0 = −0.7, wa = −1": bao_w0wa,
    "chronometers, ΛCDM": chronometers_lcdm,
    "chronometers, w0 = −0.7, wa = −1": chronometers_w0wa,
    "chronometers, w0–wa truths drawn from the prior": from_the_prior,
    "BAO and supernovae, ΛCDM": bao_supernovae_lcdm,
    "BAO and supernovae, w0 = −0.7, wa = −1": bao_supernovae_w0wa,
    "BAO and the CMB, ΛCDM": bao_cmb_lcdm,
    "BAO, the CMB and supernovae, w0 = −0.7, wa = −1": bao_cmb_supernovae_w0wa,
    "supernovae with Cepheids, ΛCDM": cepheids_lcdm,
}
