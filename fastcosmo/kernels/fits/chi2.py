"""The tables from which csrc/cosmology/chi2.pxi finds the χ² of a model.

Whatever was measured has a leading axis of data sets, so that one set of Tables can hold many mocks.
"""

from typing import NamedTuple

import numpy as np

from ...checks import Floats, Indices
from ..models.friedmann import Early, Expansion, Sites


class Squeeze(NamedTuple):
    """A minimiser follows a bound, but stalls at a wall of infinite cost. So the value in this `slot` may stand for the
    same share of what the constraints allow of it, as it has of the range from `low` to `high`. No slot is −1.
    """

    slot: int
    low: float
    high: float


class Layout(NamedTuple):
    """How parameters become values, which are the model's slots and lastly the number of the data set.

    Each value has its place among the parameters, or else −1 and the number that it is `held` at. Where `relative` is
    not 0, it is a scale's power, and the parameter is its ratio to the best scale for the curve. h_rd follows from
    H0 and r_d if `by_r_d`. χ² is infinite outside the constraints if it `is_constrained`.
    """

    places: Indices
    held: Floats
    relative: Indices
    by_r_d: bool
    is_constrained: bool
    squeeze: Squeeze


class Quadratic(NamedTuple):
    """Supernovae and candles: constants − 2 scores·g + gᵀ fisher g."""

    fisher: Floats
    scores: Floats
    constants: Floats


class Scaled(NamedTuple):
    """BAO and chronometers, as in a ProbeLikelihood. Each row has a `scale`, h_rd's slot or H0's, to a `power`.

    That is ±1 or 0. Their terms are the first sites after the nodes.
    """

    base: Floats
    distance_power: Floats
    rate_power: Floats
    design: Floats
    scale: Indices
    power: Indices
    data: Floats


class Galaxies(NamedTuple):
    """Masers, as in Hosts. They are the last sites."""

    z: Floats
    velocity_variance: Floats
    skew: Floats
    distances: Floats
    widths: Floats


class Linear(NamedTuple):
    """Gaussian priors and supernovae's offsets, as `data` of unit errors that expect by_value · values + by_node · g.

    `by_node` has no columns if it would be all zero.
    """

    by_value: Floats
    by_node: Floats
    data: Floats


class Tables(NamedTuple):
    expansion: Expansion
    sites: Sites
    early: Early
    layout: Layout
    quadratic: Quadratic
    scaled: Scaled
    galaxies: Galaxies
    linear: Linear


class Evaluated(NamedTuple):
    """chi2[point] and values[point, slot]. If they have any columns: g[point, site], log10 h[point, site], and what is
    expected of the scaled probes' data, whitened[point, row].
    """

    chi2: Floats
    values: Floats
    excess: Floats
    log_rate: Floats
    whitened: Floats


NO_SQUEEZE = Squeeze(-1, 0.0, 1.0)
_ROW, _TABLE, _INTEGERS = np.zeros(0), np.zeros((0, 0)), np.zeros(0, np.int64)
NO_QUADRATIC = Quadratic(_TABLE, _TABLE, _ROW)
NO_SCALED = Scaled(_ROW, _ROW, _ROW, _TABLE, _INTEGERS, _INTEGERS, _TABLE)
NO_GALAXIES = Galaxies(_ROW, _ROW, _ROW, _TABLE, _TABLE)
