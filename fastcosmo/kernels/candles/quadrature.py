"""Every draw's posterior on one grid in (γ, δ), with the intercept and its drift integrated in closed form.

An axis is an array [(value, weight), node]; a node's weight is the width that it stands for. The residual at the mean
distances is columns[0] − Δγ columns[1] − Σ_p Δβ_p columns[2 + p].
"""

from typing import NamedTuple

from ...checks import Floats
from ._pooling import integrate_blocks as integrate_blocks
from ._pooling import tabulate as tabulate


class Lattice(NamedTuple):
    """The two axes, ∂residual/∂d at each γ, and the first fit (γ, δ, β...) from which differences are counted."""

    gammas: Floats
    deltas: Floats
    levers: Floats
    origin: Floats


class Shared(NamedTuple):
    """What the draws share at each node: the representatives' weights, ln p, and the normal equations for Δβ.

    Those are given as L⁻¹, with L the Cholesky factor of their matrix, and as their right-hand side.
    """

    weights: Floats
    log_p: Floats
    inverses: Floats
    pulls: Floats


class Integrals(NamedTuple):
    """The results. The first three have one entry a block, as csrc/candles/integration.pxi describes them."""

    log_evidences: Floats
    verdicts: Floats
    moments: Floats
    samples: Floats
