"""The χ² of a cosmological model: its curve on the nodes, and then each kind of data's term.

Whatever was measured has a leading axis of data sets, so that one set of Tables can hold many mocks.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from ...checks import Floats
from ...parameter import SLOTS
from ..elementary import combine, dot, exp, log
from ..expansion.nodes import Indices
from ..jit import bare, inline, kernel
from ..masers.curve import arc_at, least_chi2
from ..masers.galaxy import Galaxy
from ..models.constraints import Squeeze, holds, squeeze_in
from ..models.early import Early, recombine
from ..models.entries import Functions
from ..models.friedmann import H0, OMEGA_K, OMEGA_M, Expansion, Radiation, Sites, Trace, follow, trace_in, trace_size
from ..optimiser.link import arguments

H_RD, R_D, PHYSICAL_MATTER, H0_MODULUS = map(SLOTS.index, ("h_rd", "r_d", "omega_m", "H0_modulus"))
NO_SQUEEZE = Squeeze(-1, 0.0, 1.0)

_LN10 = math.log(10)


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
    """BAO and chronometers, as in a ProbeLikelihood. Each row has a `scale`, H_RD or H0, to a `power` of ±1 or 0.

    Their terms are the first sites after the nodes.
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


class _Work(NamedTuple):
    values: Floats
    trace: Trace
    measures: Floats
    whitened: Floats


_ROW, _TABLE, _INTEGERS = np.zeros(0), np.zeros((0, 0)), np.zeros(0, np.int64)
NO_QUADRATIC = Quadratic(_TABLE, _TABLE, _ROW)
NO_SCALED = Scaled(_ROW, _ROW, _ROW, _TABLE, _INTEGERS, _INTEGERS, _TABLE)
NO_GALAXIES = Galaxies(_ROW, _ROW, _ROW, _TABLE, _TABLE)
TABLES_TYPE = numba.typeof(
    Tables(
        expansion=Expansion(
            0, Functions(_INTEGERS, np.zeros((0, 0), np.int64), _ROW), Radiation(0.0, 0.0, 0.0, _ROW, _ROW, _ROW)
        ),
        sites=Sites(_ROW, _ROW, _INTEGERS, _INTEGERS, _TABLE, _ROW),
        early=Early(_ROW, _ROW, _TABLE, _TABLE, _ROW, _ROW),
        layout=Layout(_INTEGERS, _ROW, _INTEGERS, False, False, NO_SQUEEZE),
        quadratic=NO_QUADRATIC,
        scaled=NO_SCALED,
        galaxies=NO_GALAXIES,
        linear=Linear(_TABLE, _TABLE, _TABLE),
    )
)


@inline
def _workspace(tables: Tables) -> _Work:
    rows, terms = tables.scaled.design.shape
    slots = len(tables.layout.places)
    room = np.empty(slots + terms + rows + trace_size(tables.expansion, tables.sites))
    return _Work(
        values=room[:slots],
        measures=room[slots : slots + terms],
        whitened=room[slots + terms : slots + terms + rows],
        trace=trace_in(room[slots + terms + rows :], tables.sites),
    )


@bare
def _scaled_chi2(scaled: Scaled, relative: Indices, nodes: int, work: _Work, data_set: int) -> float:
    """It also turns relative scales into their values, and leaves the model's rows in `whitened`."""
    values, measures, whitened = work.values, work.measures, work.whitened
    excess = work.trace.excess[nodes:]
    log_rate = work.trace.log_rate[nodes:]
    for k in range(len(measures)):
        measure = scaled.base[k] + scaled.distance_power[k] * excess[k] + scaled.rate_power[k] * log_rate[k]
        measures[k] = exp(_LN10 * measure)
    for row in range(len(whitened)):
        whitened[row] = dot(scaled.design[row], measures)
    for scale in range(H_RD, H0 + 1):
        if relative[scale]:
            square = overlap = 0.0
            for row in range(len(whitened)):
                if scaled.scale[row] == scale and scaled.power[row]:
                    square += whitened[row] ** 2
                    overlap += whitened[row] * scaled.data[data_set, row]
            if square:
                values[scale] *= overlap / square if relative[scale] > 0 else square / overlap
    chi2 = 0.0
    for row in range(len(whitened)):
        if scaled.power[row]:
            value = values[scaled.scale[row]]
            whitened[row] *= value if scaled.power[row] > 0 else 1 / value
        chi2 += (scaled.data[data_set, row] - whitened[row]) ** 2
    return chi2


@bare
def _maser_chi2(galaxies: Galaxies, work: _Work, data_set: int) -> float:
    chi2 = 0.0
    first = len(work.trace.excess) - len(galaxies.z)
    for i in range(len(galaxies.z)):
        z = galaxies.z[i]
        transverse = log(1 + z) * exp(_LN10 * work.trace.excess[first + i])
        rate = exp(_LN10 * work.trace.log_rate[first + i])
        distance = galaxies.distances[data_set, i]
        width = galaxies.widths[data_set, i]
        galaxy = Galaxy(galaxies.velocity_variance[i], distance, width, galaxies.skew[i])
        chi2 += least_chi2(galaxy, arc_at(z, transverse, rate, work.values[OMEGA_K], work.values[H0]))
    return chi2


@bare
def _linear_chi2(linear: Linear, values: Floats, curve: Floats, data_set: int) -> float:
    values[H0_MODULUS] = log(values[H0]) * (5 / _LN10)
    chi2 = 0.0
    for row in range(len(linear.by_value)):
        expected = dot(linear.by_value[row], values) + (dot(linear.by_node[row], curve) if linear.by_node.size else 0.0)
        chi2 += (linear.data[data_set, row] - expected) ** 2
    return chi2


@bare
def _chi2(params: Floats, tables: Tables, work: _Work) -> float:
    layout, quadratic = tables.layout, tables.quadratic
    values = work.values
    trace = work.trace
    functions = tables.expansion.functions
    for k in range(len(values)):
        values[k] = params[layout.places[k]] if layout.places[k] >= 0 else layout.held[k]
    if layout.squeeze.slot >= 0:
        squeeze_in(functions, layout.squeeze, values, trace.block)
    if layout.is_constrained and not holds(functions, values, trace.block):
        return math.inf
    if not follow(tables.expansion, values, tables.sites, trace):
        return math.inf
    data_set = int(values[-1])
    nodes = len(tables.sites.t) - len(tables.sites.first)
    if len(tables.early.z) and not recombine(tables.expansion, tables.early, values, tables.sites, trace):
        return math.inf
    if layout.by_r_d:
        values[H_RD] = values[H0] * values[R_D] / 100
    chi2 = _scaled_chi2(tables.scaled, layout.relative, nodes, work, data_set)
    if len(tables.galaxies.z):
        chi2 += _maser_chi2(tables.galaxies, work, data_set)
    values[R_D] = 100 * values[H_RD] / values[H0]
    if len(quadratic.fisher):
        curve = trace.excess[:nodes]
        pulled = trace.distance[:nodes]
        combine(curve, quadratic.fisher, pulled)
        chi2 += quadratic.constants[data_set] - 2 * dot(curve, quadratic.scores[data_set]) + dot(curve, pulled)
    values[PHYSICAL_MATTER] = values[OMEGA_M] * (values[H0] / 100) ** 2
    if len(tables.linear.by_value):
        chi2 += _linear_chi2(tables.linear, values, trace.excess[:nodes], data_set)
    return chi2 if chi2 < math.inf else math.inf


@inline
def cost(params: Floats, tables: Tables) -> float:
    """χ², or inf for a model that has no distances."""
    return _chi2(params, tables, _workspace(tables))


@kernel
def entry(address: int, size: int) -> float:
    """The cost, for the fitting engine."""
    params, tables = arguments(address, size, TABLES_TYPE)
    return cost(params, tables)


@kernel
def evaluate(points: Floats, tables: Tables, out: Evaluated, start: int, stop: int) -> None:
    """Fill `out` for these points."""
    work = _workspace(tables)
    for point in range(start, stop):
        out.chi2[point] = _chi2(points[point], tables, work)
        for k in range(out.values.shape[1]):
            out.values[point, k] = work.values[k]
        for j in range(out.excess.shape[1]):
            out.excess[point, j] = work.trace.excess[j]
        for j in range(out.log_rate.shape[1]):
            out.log_rate[point, j] = work.trace.log_rate[j]
        for row in range(out.whitened.shape[1]):
            out.whitened[point, row] = work.whitened[row]
