"""Whether the p-values of `tension`, and of the best of several models, are uniform when ΛCDM is true.

Each trial observes ΛCDM anew, with true values from numpy_cosmology.py, which shares no code with the package. It is
then analysed as real data are, with mocks of its own. Run `python bench/uniform_p_values.py [TRIALS]`.
"""

import sys

import numpy as np
import numpy_cosmology as plain
from coverage_probes import LCDM, observed, supernovae
from scipy import stats

import fastcosmo as fc

MOCKS = 99
QUICK = {"mocks": MOCKS, "effective_size": 50}
MODELS = {"wcdm": "wcdm", "pede": "pede", "curved": {"model": "lcdm", "curved": True}}


def universes(templates, trials, seed):
    rng = np.random.default_rng(seed)
    expected = [plain.term(each).predict(LCDM) for each in templates]
    roots = [np.linalg.cholesky(each.covariance) for each in templates]
    for _ in range(trials):
        yield [observed(*each, rng) for each in zip(templates, expected, roots, strict=True)]


def p_value(test):
    """Where no mock is as extreme, the result itself quotes a limit, which is higher."""
    return (test.exceeding + 1) / (test.mocks + 1)


def tension_in_lcdm(trials):
    for k, data in enumerate(universes([supernovae(), fc.datasets.desi_dr2()], trials, seed=1)):
        yield {"tension": p_value(fc.tension(*data, seed=k, **QUICK))}


def tension_in_wcdm(trials):
    """Both groups have supernovae, and those of the first reach less far."""
    near, far = (fc.simulate.supernovae(100, seed=seed) for seed in (2, 3))
    templates = [near[near.z < 1], fc.datasets.chronometers(), far, fc.datasets.desi_dr2()]
    for k, data in enumerate(universes(templates, trials, seed=2)):
        yield {"tension": p_value(fc.tension(data[:2], data[2:], model="wcdm", seed=k, **QUICK))}


def best_of_three(trials):
    """Beside it is the least of the models' own p-values, which a reader of the table would otherwise quote."""
    for k, data in enumerate(universes([supernovae(), fc.datasets.desi_dr2()], trials, seed=3)):
        grid = fc.fit_grid({"mock": data}, MODELS, seed=k, **QUICK)
        least = min(p_value(row.significance) for row in grid.rows)
        yield {"best": p_value(grid.best["mock"].significance), "least": least}


def uniformity(p_values):
    """Kolmogorov and Smirnov's p, with each value spread over its step of 1 / (MOCKS + 1)."""
    spread = p_values - np.random.default_rng(0).random(len(p_values)) / (MOCKS + 1)
    return stats.kstest(spread, "uniform").pvalue


def report(name, trials):
    for key in trials[0]:
        values = np.array([each[key] for each in trials])
        shares = ", ".join(f"{np.mean(values <= level):.1%} ≤ {level}" for level in (0.05, 0.1, 0.32, 0.5))
        print(f"{name}, {key}, {len(values)} trials: {shares}; KS p = {uniformity(values):.2g}", flush=True)


if __name__ == "__main__":
    for case in tension_in_lcdm, best_of_three, tension_in_wcdm:
        report(case.__name__, list(case(int(sys.argv[1]) if sys.argv[1:] else 1000)))
