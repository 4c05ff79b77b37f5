"""How often the default intervals of fits to BAO, chronometers and supernovae hold the truth.

Mocks have the redshifts and covariance of the real data, and true values from numpy_cosmology.py, which shares no code
with the package. Each row's function returns {parameter: (share covered at 68.27%, share covered at 95%)}.
"""

import itertools

import numpy as np
import numpy_cosmology as plain

import fastcosmo as fc

LEVELS = (0.6827, 0.95)
LCDM = {"Omega_m0": 0.3, "Omega_k0": 0.0, "w0": -1.0, "wa": 0.0, "h_rd": 101.0, "H0": 70.0}
W0WA = LCDM | {"w0": -0.7, "wa": -1.0}

REPORTED = ("Omega_m0", "w0", "Omega_k0", "H0")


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
    return {
        name: tuple(float(np.mean(abs(np.array(found) - 0.5) < level / 2)) for level in LEVELS)
        for name, found in ranks.items()
    }


def observed(template, expected, root, rng):
    """A mock of one probe. No catalogue holds a negative value, so the rare mock with one is drawn again."""
    while (values := expected + root @ rng.standard_normal(len(expected))).min() <= 0:
        pass
    if isinstance(template, fc.BAO):
        return fc.BAO(template.z, template.quantity, values, template.covariance, simulated=True)
    if isinstance(template, fc.Chronometers):
        return fc.Chronometers(template.z, values, template.covariance, simulated=True)
    return fc.Supernovae(template.z, values, template.covariance, z_helio=template.z_helio, simulated=True)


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


ROWS = {
    "BAO, ΛCDM": bao_lcdm,
    "BAO, w0 = −0.7, wa = −1": bao_w0wa,
    "chronometers, ΛCDM": chronometers_lcdm,
    "chronometers, w0 = −0.7, wa = −1": chronometers_w0wa,
    "chronometers, w0–wa truths drawn from the prior": from_the_prior,
    "BAO and supernovae, ΛCDM": bao_supernovae_lcdm,
    "BAO and supernovae, w0 = −0.7, wa = −1": bao_supernovae_w0wa,
}
