"""The χ² of a cosmological model: its curve on the nodes, and then each kind of data's term.

Whatever was measured has a leading axis of data sets, so that one set of Tables can hold many mocks.
"""

import functools
import math
from typing import NamedTuple

import numba
import numpy as np

from ...checks import Floats
from ..elementary import combine, dot, exp, log
from ..expansion.nodes import Indices, running_mean
from ..fitting.link import arguments
from ..jit import inline, kernel
from ..masers.curve import arc_at, least_chi2
from ..masers.galaxy import Galaxy

# Every value that a model may have. The last says which data set is meant.
VALUES = ("Omega_m0", "Omega_k0", "w0", "wa", "h_rd", "H0", "r_d", "data_set")
OMEGA_M, OMEGA_K, W0, WA, H_RD, H0, R_D, DATA_SET = range(len(VALUES))
_ABSENT = (0.0, 0.0, -1.0, 0.0, 1.0, 1.0, 1.0, 0.0)

# Counting references to so many arrays would take longer than the arithmetic does.
_bare = functools.partial(kernel, _nrt=False)

_LN10 = math.log(10)
# Of sinh(√x) / √x, which is sin(√−x) / √−x in a closed universe. They hold to 1e-12 for x up to 50.
_SINH_SERIES = tuple(1 / math.factorial(2 * n + 1) for n in range(16))


class Layout(NamedTuple):
    """The nodes' t = ln(1+z) and 1+z, and where each of VALUES is among the parameters, or −1.

    Where `relative` is not 0, it is a scale's power, and the parameter is its ratio to the best scale for the curve.
    """

    t: Floats
    stretch: Floats
    places: Indices
    relative: Indices


class Quadratic(NamedTuple):
    """Supernovae and candles: constants − 2 scores·g + gᵀ fisher g."""

    fisher: Floats
    scores: Floats
    constants: Floats


class Scaled(NamedTuple):
    """BAO and chronometers, as in a ProbeLikelihood. Each row has a `scale`, H_RD or H0, to a `power` of ±1."""

    first: Indices
    weights: Floats
    base: Floats
    distance_power: Floats
    rate_power: Floats
    design: Floats
    scale: Indices
    power: Indices
    data: Floats


class Galaxies(NamedTuple):
    """Masers, as in Hosts, with the nodes about each observed redshift."""

    first: Indices
    weights: Floats
    z: Floats
    velocity_variance: Floats
    skew: Floats
    distances: Floats
    widths: Floats


class Priors(NamedTuple):
    """Gaussians on VALUES, with a weight 1/sd² that is zero where there is none."""

    weights: Floats
    means: Floats


class Tables(NamedTuple):
    layout: Layout
    quadratic: Quadratic
    scaled: Scaled
    galaxies: Galaxies
    priors: Priors


class _Work(NamedTuple):
    values: Floats
    shape: Floats
    log_rate: Floats
    scratch: Floats
    measures: Floats
    whitened: Floats


_ROW, _TABLE, _INTEGERS = np.zeros(0), np.zeros((0, 0)), np.zeros(0, np.int64)
NO_QUADRATIC = Quadratic(_TABLE, _TABLE, _ROW)
NO_SCALED = Scaled(_INTEGERS, _TABLE, _ROW, _ROW, _ROW, _TABLE, _INTEGERS, _INTEGERS, _TABLE)
NO_GALAXIES = Galaxies(_INTEGERS, _TABLE, _ROW, _ROW, _ROW, _TABLE, _TABLE)
TABLES_TYPE = numba.typeof(
    Tables(Layout(_ROW, _ROW, _INTEGERS, _INTEGERS), NO_QUADRATIC, NO_SCALED, NO_GALAXIES, Priors(_ROW, _TABLE))
)


@inline
def _workspace(tables: Tables) -> _Work:
    nodes, (rows, measures) = len(tables.layout.t), tables.scaled.design.shape
    room = np.empty((6, max(nodes, rows, measures)))
    return _Work(
        values=room[0, : DATA_SET + 1],
        shape=room[1, :nodes],
        log_rate=room[2, :nodes],
        scratch=room[3, :nodes],
        measures=room[4, :measures],
        whitened=room[5, :rows],
    )


@_bare
def _trace(layout: Layout, work: _Work) -> bool:
    """Fill in g and log10 h. False if the model never reaches the last node, or is past its antipode there."""
    values, shape, log_rate, integrand = work.values, work.shape, work.log_rate, work.scratch
    matter, curvature, w0, wa = values[OMEGA_M], values[OMEGA_K], values[W0], values[WA]
    dark, impossible = 1 - matter - curvature, 0
    for j in range(len(shape)):
        stretch = layout.stretch[j]
        growth = exp(3 * ((1 + w0 + wa) * layout.t[j] - wa * (1 - 1 / stretch)))
        rate_squared = stretch * stretch * (matter * stretch + curvature) + dark * growth
        impossible += not rate_squared > 0
        integrand[j] = stretch / math.sqrt(rate_squared)
        log_rate[j] = log(rate_squared) * (0.5 / _LN10)
    running_mean(integrand, shape)
    if curvature != 0:
        for j in range(len(shape)):
            angle_squared, series = curvature * (shape[j] * layout.t[j]) ** 2, 0.0
            impossible += angle_squared <= -(math.pi**2)
            for n in range(len(_SINH_SERIES) - 1, -1, -1):
                series = series * angle_squared + _SINH_SERIES[n]
            shape[j] *= series
    for j in range(len(shape)):
        impossible += not shape[j] > 0
        shape[j] = log(shape[j]) * (1 / _LN10)
    return impossible == 0


@_bare
def _read(curve: Floats, first: Indices, weights: Floats, point: int) -> float:
    value = 0.0
    for k in range(4):
        value += weights[point, k] * curve[first[point] + k]
    return value


@_bare
def _scaled_chi2(scaled: Scaled, relative: Indices, work: _Work, data_set: int) -> float:
    """It also turns relative scales into their values, and leaves the model's rows in `whitened`."""
    values, measures, whitened = work.values, work.measures, work.whitened
    for k in range(len(measures)):
        distance = scaled.distance_power[k] * _read(work.shape, scaled.first, scaled.weights, k)
        rate = scaled.rate_power[k] * _read(work.log_rate, scaled.first, scaled.weights, k)
        measures[k] = scaled.base[k] + distance + rate
    for k in range(len(measures)):
        measures[k] = exp(_LN10 * measures[k])
    for row in range(len(whitened)):
        whitened[row] = dot(scaled.design[row], measures)
    for scale in range(H_RD, H0 + 1):
        if relative[scale]:
            square = overlap = 0.0
            for row in range(len(whitened)):
                if scaled.scale[row] == scale:
                    square += whitened[row] ** 2
                    overlap += whitened[row] * scaled.data[data_set, row]
            values[scale] *= overlap / square if relative[scale] > 0 else square / overlap
    chi2 = 0.0
    for row in range(len(whitened)):
        value = values[scaled.scale[row]]
        whitened[row] *= value if scaled.power[row] > 0 else 1 / value
        chi2 += (scaled.data[data_set, row] - whitened[row]) ** 2
    return chi2


@_bare
def _maser_chi2(galaxies: Galaxies, work: _Work, data_set: int) -> float:
    chi2 = 0.0
    for i in range(len(galaxies.z)):
        z = galaxies.z[i]
        transverse = log(1 + z) * exp(_LN10 * _read(work.shape, galaxies.first, galaxies.weights, i))
        rate = exp(_LN10 * _read(work.log_rate, galaxies.first, galaxies.weights, i))
        distance, width = galaxies.distances[data_set, i], galaxies.widths[data_set, i]
        galaxy = Galaxy(galaxies.velocity_variance[i], distance, width, galaxies.skew[i])
        chi2 += least_chi2(galaxy, arc_at(z, transverse, rate, work.values[OMEGA_K], work.values[H0]))
    return chi2


@_bare
def _chi2(params: Floats, tables: Tables, work: _Work) -> float:
    layout, quadratic, priors, values = tables.layout, tables.quadratic, tables.priors, work.values
    for k in range(len(values)):
        values[k] = params[layout.places[k]] if layout.places[k] >= 0 else _ABSENT[k]
    if not _trace(layout, work):
        return math.inf
    data_set = int(values[DATA_SET])
    if layout.places[R_D] >= 0:
        values[H_RD] = values[H0] * values[R_D] / 100
    chi2 = _scaled_chi2(tables.scaled, layout.relative, work, data_set)
    if len(tables.galaxies.z):
        chi2 += _maser_chi2(tables.galaxies, work, data_set)
    values[R_D] = 100 * values[H_RD] / values[H0]
    if len(quadratic.fisher):
        combine(work.shape, quadratic.fisher, work.scratch)
        linear = dot(work.shape, quadratic.scores[data_set])
        chi2 += quadratic.constants[data_set] - 2 * linear + dot(work.shape, work.scratch)
    for k in range(DATA_SET):
        chi2 += priors.weights[k] * (values[k] - priors.means[data_set, k]) ** 2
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
def evaluate(points: Floats, tables: Tables, chi2: Floats, values: Floats, shapes: Floats, whitened: Floats) -> None:
    """Fill chi2[point], values[point, VALUES] and, if they have any columns, shapes[point, node] and the scaled probes'
    prediction whitened[point, row].
    """
    work = _workspace(tables)
    for point in range(len(points)):
        chi2[point] = _chi2(points[point], tables, work)
        for k in range(values.shape[1]):
            values[point, k] = work.values[k]
        for j in range(shapes.shape[1]):
            shapes[point, j] = work.shape[j]
        for row in range(whitened.shape[1]):
            whitened[point, row] = work.whitened[row]
