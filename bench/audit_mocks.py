"""Whether the audit keeps the true explanation, and rejects the plain relation when that is false."""

import numpy as np
from mock_candles import DRIFT, SOFT_LIMIT, UV_SCATTER, Truth

import fastcosmo as fc

TRUTHS = {"plain": Truth(), "drift": DRIFT, "flux_limit": SOFT_LIMIT, "covariate_scatter": UV_SCATTER}
# For each truth: how many samples are audited, and in how many it must survive. Scatter in the covariate gets the most,
# since only its mocks depend on the shape of the covariate's population.
TRIALS = dict.fromkeys(TRUTHS, (50, 45)) | {"covariate_scatter": (200, 194)}


def judged(name, samples, **options):
    """In how many samples of this truth it survives, and in how many the plain relation does not."""
    survived = rejected = 0
    for sample in range(samples):
        rng, truth = np.random.default_rng([sample, list(TRUTHS).index(name)]), TRUTHS[name]
        expansion = fc.reconstruct(truth.supernovae(rng), seed=sample)
        survivors = fc.audit(truth.candles(rng), expansion, seed=sample, **options).survivors
        survived, rejected = survived + (name in survivors), rejected + ("plain" not in survivors)
    return survived, rejected
