"""The pooled posterior by emcee: the density Σ_m L_m / Z_m, with Z_m from the quadrature."""

from typing import Any

import numpy as np

from ..checks import Floats
from ..inference.chains import run_chain
from .averaged import build_tables, evaluate
from .draws import DistanceDraws
from .importance import log_likelihoods
from .quadrature import Pooled
from .relation import NU_RANGE, PLAIN, Design


def sample_pooled(design: Design, draws: DistanceDraws, pooled: Pooled, **options: Any) -> dict[str, Any]:
    """The fields of a Posterior of the public vector. `options` are `run_chain`'s."""
    relation = design.relation
    (centre, covariance), to_pivoted, size = pooled.public(relation), relation.shear(1), len(relation.names)
    if relation.names == PLAIN:
        tables = build_tables(design, draws, -pooled.log_evidences)
        return run_chain(lambda theta: evaluate(tables, np.ascontiguousarray(theta)), centre, covariance, **options)

    # The other forms have no tables, and a sum over all draws would cost M times more. So the draw becomes one more
    # coordinate, whose marginal is that sum. Ordering the draws by their intercept makes the density smooth in it.
    order = np.argsort(pooled.samples[..., 1].mean(axis=1))

    def log_probability(points: Floats) -> Floats:
        allowed = (points[:, -1] >= 0) & (points[:, -1] < 1)
        if "nu" in relation.names:
            allowed &= (points[:, -2] > NU_RANGE[0]) & (points[:, -2] <= NU_RANGE[1])
        inside, values = points[allowed], np.full(len(points), -np.inf)
        chosen = order[(inside[:, -1] * draws.count).astype(np.int64)]
        values[allowed] = (
            log_likelihoods(design, draws, inside[:, :-1] @ to_pivoted.T, chosen) - pooled.log_evidences[chosen]
        )
        if "nu" in relation.names:
            values[allowed] -= np.log(inside[:, -2])
        return values

    widened = np.diag(np.full(size + 1, 1 / 12))
    widened[:size, :size] = covariance
    chain = run_chain(log_probability, np.append(centre, 0.5), widened, **options)
    return chain | {
        "samples": chain["samples"][:, :size].copy(),
        "mean": chain["mean"][:size].copy(),
        "covariance": chain["covariance"][:size, :size].copy(),
    }
