"""A model's expansion rate h = H/H0 and its distances, in units of c/H0, from the one function that defines it.

There are two integrals. The quick one takes the function on the nodes alone, which serves a smooth model. The careful
one chooses its own steps, and so finds a jump or a kink. docs/models.md has their accuracy.
"""

import math
from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ...parameter import SLOTS
from ..elementary import exp, log
from ..expansion.nodes import Indices, running_mean
from ..jit import bare, inline, kernel
from .entries import Functions, apply

FORMS = ("w", "density", "rate", "distance")
W, DENSITY, RATE, DISTANCE = range(len(FORMS))
OMEGA_M, OMEGA_K, H0 = map(SLOTS.index, ("Omega_m0", "Omega_k0", "H0"))
# It stands for z = 0, where a function such as ln(1+z)/z has only a limit.
NEAREST = 1e-9

_LN10 = math.log(10)
# Of sinh(√x) / √x, which is sin(√−x) / √−x in a closed universe. They hold to 1e-12 for x up to 50.
_SINH_SERIES = tuple(1 / math.factorial(2 * n + 1) for n in range(16))
# A sixth difference of log10 h this large comes from a jump of 5e-6, or from a curve that the nodes follow to 2e-5.
_ROUGH = 2e-5
# The integrals, over the first 1, 2, 3 and 4 steps, of the quartic through five evenly spaced values.
_QUARTIC = (
    (251 / 720, 646 / 720, -264 / 720, 106 / 720, -19 / 720),
    (29 / 90, 124 / 90, 24 / 90, 4 / 90, -1 / 90),
    (27 / 80, 102 / 80, 72 / 80, 42 / 80, -3 / 80),
    (14 / 45, 64 / 45, 24 / 45, 64 / 45, 14 / 45),
)
_PANEL = 5
_TOLERANCE = 1e-10  # Of one panel's integral.
_MOST_FAILURES = 2000  # A jump takes some 50, and a pole has no end of them.
_DERIVATIVE_STEP = 1e-4  # In ln(1+z).


class Radiation(NamedTuple):
    """Today's ω = Ω h² of the `photons`, of all that is `massless`, and of the massive `neutrinos`. All 0 means none.

    The neutrinos' density is a sum over `momenta` with these `weights`, where the `masses` are in the same unit.
    """

    photons: float
    massless: float
    neutrinos: float
    weights: Floats
    momenta: Floats
    masses: Floats


class Expansion(NamedTuple):
    """A model: which of FORMS its function has, that function followed by any constraints, and any radiation."""

    form: int
    functions: Functions
    radiation: Radiation


class Sites(NamedTuple):
    """Where a model is wanted: at t = ln(1+z) and z, which rise when they are taken in this `order`.

    The first are evenly spaced nodes from t = 0, if there are any. Each of the others lies among the four nodes from
    `first` on, which have these `weights` in it. `radiation` is `radiation_at` each node.
    """

    t: Floats
    z: Floats
    order: Indices
    first: Indices
    weights: Floats
    radiation: Floats


class Trace(NamedTuple):
    """At each site: g = log10(D_M / t) and log10 h. At the last node: the `edge`, which is χ and ln ρ.

    The others are room to work in, and `block` is for the entries.
    """

    excess: Floats
    log_rate: Floats
    edge: Floats
    distance: Floats
    rate: Floats
    block: Floats


class March(NamedTuple):
    """How far the careful integral has come: t, χ, ln ρ and h; its next panel's `length`, and its `failures`."""

    t: float
    distance: float
    log_density: float
    rate: float
    length: float
    failures: int


@inline
def trace_size(expansion: Expansion, sites: Sites) -> int:
    return 6 * max(len(sites.t), _PANEL) + 2 + expansion.functions.places.shape[1]


@inline
def trace_in(room: Floats, sites: Sites) -> Trace:
    """One that lies in an array of `trace_size`."""
    count = len(sites.t)
    return Trace(
        excess=room[:count],
        log_rate=room[count : 2 * count],
        distance=room[2 * count : 3 * count],
        rate=room[3 * count : 4 * count],
        edge=room[4 * count : 4 * count + 2],
        block=room[4 * count + 2 :],
    )


@bare
def radiation_at(radiation: Radiation, stretch: float) -> float:
    """Its ω at 1 + z = `stretch`, less what Ωm counts: today's massive neutrinos, thinned as matter."""
    energy = 0.0
    for i in range(len(radiation.weights)):
        energy += radiation.weights[i] * np.sqrt((radiation.momenta[i] * stretch) ** 2 + radiation.masses[i] ** 2)
    return stretch**3 * (radiation.massless * stretch + energy - radiation.neutrinos)


@kernel
def radiation_at_each(radiation: Radiation, stretches: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = radiation_at(radiation, stretches[i])


@inline
def dark_today(expansion: Expansion, values: Floats) -> float:
    return 1 - values[OMEGA_M] - values[OMEGA_K] - expansion.radiation.massless * (100 / values[H0]) ** 2


@inline
def rate_squared(expansion: Expansion, values: Floats, stretch: float, density: float, radiation: float) -> float:
    """Friedmann's equation at 1 + z = `stretch`, given dark energy's `density` over today's, and radiation's ω."""
    ordinary = stretch * stretch * (values[OMEGA_M] * stretch + values[OMEGA_K])
    return ordinary + radiation * (100 / values[H0]) ** 2 + dark_today(expansion, values) * density


@inline
def curving(angle_squared: float) -> float:
    """D_M over the comoving distance χ, given Ωk χ²."""
    series = 0.0
    for n in range(len(_SINH_SERIES) - 1, -1, -1):
        series = series * angle_squared + _SINH_SERIES[n]
    return series


@bare
def _on_nodes(expansion: Expansion, values: Floats, sites: Sites, nodes: int, trace: Trace) -> bool:
    """The quick integral. False if the model never reaches the last node, or is past its antipode there."""
    excess = trace.excess[:nodes]
    log_rate = trace.log_rate[:nodes]
    integrand = trace.distance[:nodes]
    given = trace.block[nodes : 2 * nodes]
    for j in range(nodes):
        trace.block[j] = max(sites.z[j], NEAREST)
    apply(expansion.functions, 0, values, trace.block, nodes)
    impossible = 0
    if expansion.form == W:
        running_mean(given, excess)
        trace.edge[1] = 3 * (1 + excess[-1]) * sites.t[nodes - 1]
        for j in range(nodes):
            impossible += not abs(excess[j]) < math.inf
            given[j] = exp(3 * (1 + excess[j]) * sites.t[j])
    if expansion.form == RATE:
        for j in range(nodes):
            given[j] *= abs(given[j])
    else:
        for j in range(nodes):
            given[j] = rate_squared(expansion, values, 1 + sites.z[j], given[j], sites.radiation[j])
    for j in range(nodes):
        impossible += not 0 < given[j] < math.inf
        integrand[j] = (1 + sites.z[j]) / np.sqrt(given[j])
        log_rate[j] = log(given[j]) * (0.5 / _LN10)
    running_mean(integrand, excess)
    trace.edge[0] = excess[-1] * sites.t[nodes - 1]
    if values[OMEGA_K] != 0:
        for j in range(nodes):
            angle_squared = values[OMEGA_K] * (excess[j] * sites.t[j]) ** 2
            impossible += angle_squared <= -(math.pi**2)
            excess[j] *= curving(angle_squared)
    for j in range(nodes):
        impossible += not excess[j] > 0
        excess[j] = log(excess[j]) * (1 / _LN10)
    return impossible == 0


@bare
def _between_nodes(sites: Sites, nodes: int, curve: Floats) -> None:
    for i in range(len(sites.first)):
        value = 0.0
        for k in range(4):
            value += sites.weights[i, k] * curve[sites.first[i] + k]
        curve[nodes + i] = value


@bare
def _roughness(curve: Floats) -> float:
    total = 0.0
    for j in range(len(curve) - 6):
        ends, next_to_ends = curve[j] + curve[j + 6], curve[j + 1] + curve[j + 5]
        total += (ends - 6 * next_to_ends + 15 * (curve[j + 2] + curve[j + 4]) - 20 * curve[j + 3]) ** 2
    return np.sqrt(total)


@inline
def _fourth_difference(f: Floats) -> float:
    return abs(f[0] - 4 * f[1] + 6 * f[2] - 4 * f[3] + f[4])


@inline
def _integral(f: Floats, steps: int) -> float:
    weights = _QUARTIC[steps - 1]
    return weights[0] * f[0] + weights[1] * f[1] + weights[2] * f[2] + weights[3] * f[3] + weights[4] * f[4]


@bare
def _panel(
    expansion: Expansion, values: Floats, block: Floats, step: float, log_density: float
) -> tuple[float, float, float, float]:
    """Over the five redshifts at the head of the block: the rise of χ and of ln ρ, their error, and h at the end."""
    apply(expansion.functions, 0, values, block, _PANEL)
    integrand, given = block[:_PANEL], block[_PANEL : 2 * _PANEL]
    rise = error = rate = 0.0
    if expansion.form == W:
        error = step * _fourth_difference(given)
    for k in range(_PANEL):
        stretch = 1 + block[k]
        radiation = radiation_at(expansion.radiation, stretch) if expansion.radiation.massless else 0.0
        if expansion.form == RATE:
            rate = given[k]
        elif expansion.form == DENSITY:
            rate = np.sqrt(rate_squared(expansion, values, stretch, given[k], radiation))
        else:
            rise = 3 * step * (k + _integral(given, k)) if k else 0.0
            rate = np.sqrt(rate_squared(expansion, values, stretch, np.exp(log_density + rise), radiation))
        integrand[k] = stretch / rate if 0 < rate < math.inf else math.nan
    return step * _integral(integrand, 4), rise, error + step * _fourth_difference(integrand), rate


@bare
def march_to(expansion: Expansion, values: Floats, block: Floats, march: March, z: float, longest: float) -> March:
    """The careful integral, in panels of at most this length in t. Its distance is NaN beyond a model's reach."""
    t, distance, log_density, rate, length, failures = march
    target = math.log1p(z)
    while t < target and distance == distance:
        arrives = t + length >= target
        end = target if arrives else t + length
        step = (end - t) / 4
        for k in range(_PANEL):
            block[k] = max(math.expm1(t + k * step), NEAREST)
        if arrives:  # To the last bit, which decides the side of a jump.
            block[_PANEL - 1] = max(z, NEAREST)
        gain, rise, error, rate = _panel(expansion, values, block, step, log_density)
        if error > _TOLERANCE:
            length = 2 * step
            failures += 1
            distance = distance if failures < _MOST_FAILURES else math.nan
        else:
            t = end
            distance += gain
            log_density += rise
            length = min(2 * length, longest) if error < _TOLERANCE / 32 else length
    return March(t, distance, log_density, rate if distance == distance else math.nan, length, failures)


@bare
def _differentiate(expansion: Expansion, values: Floats, sites: Sites, trace: Trace) -> None:
    """The same for a flat model whose function is D_L. Then 1/h is the slope of D_M."""
    count = len(sites.t)
    block = trace.block
    given = block[count : 2 * count]
    for side in range(-1, 2):
        for i in range(count):
            step = min(_DERIVATIVE_STEP * (1 + sites.z[i]), sites.z[i] / 2)
            block[i] = max(sites.z[i] + side * step, NEAREST)
        apply(expansion.functions, 0, values, block, count)
        for i in range(count):
            transverse = given[i] / (1 + block[i])
            if side < 0:
                trace.rate[i] = transverse
            elif side == 0:
                trace.distance[i] = transverse
            else:
                trace.rate[i] = 2 * (block[i] - sites.z[i]) / (transverse - trace.rate[i])
    reached = True
    for site in sites.order:
        if sites.z[site] <= 2 * NEAREST:
            trace.distance[site] = sites.z[site]
            trace.rate[site] = 1.0
        reached = reached and 0 < trace.rate[site] < math.inf and trace.distance[site] >= 0
        if not reached:
            trace.distance[site] = trace.rate[site] = math.nan


@bare
def _carefully(expansion: Expansion, values: Floats, sites: Sites, longest: float, trace: Trace) -> March:
    """It leaves χ and h at every site."""
    march = March(0.0, 0.0, 0.0, 1.0, longest, 0)
    if expansion.form == DISTANCE:
        _differentiate(expansion, values, sites, trace)
        return march
    for site in sites.order:
        march = march_to(expansion, values, trace.block, march, sites.z[site], longest)
        trace.distance[site] = march.distance
        trace.rate[site] = march.rate
    return march


@bare
def follow(expansion: Expansion, values: Floats, sites: Sites, trace: Trace) -> bool:
    """Fill in g and log10 h at every site. False if the model does not have them all."""
    nodes = len(sites.t) - len(sites.first)
    share = 1.0
    trace.edge[0] = trace.edge[1] = 0.0
    if expansion.form == DISTANCE:
        for i in range(len(sites.t)):
            trace.excess[i] = trace.log_rate[i] = 0.0
    else:
        if not _on_nodes(expansion, values, sites, nodes, trace):
            return False
        _between_nodes(sites, nodes, trace.excess)
        _between_nodes(sites, nodes, trace.log_rate)
        # The careful integral comes in by degrees, since a minimiser would stop at a step in χ².
        share = min(_roughness(trace.log_rate[:nodes]) / _ROUGH - 1, 1.0)
        if share <= 0:
            return True
    march = _carefully(expansion, values, sites, 2 * sites.t[1], trace)
    trace.edge[0] += share * (march.distance - trace.edge[0])
    trace.edge[1] += share * (march.log_density - trace.edge[1])
    impossible = 0
    for i in range(len(sites.t)):
        angle_squared = values[OMEGA_K] * trace.distance[i] ** 2
        impossible += not angle_squared > -(math.pi**2)
        ratio = trace.distance[i] * curving(angle_squared) / sites.t[i] if sites.t[i] else 1.0
        trace.excess[i] += share * (log(ratio) * (1 / _LN10) - trace.excess[i])
        trace.log_rate[i] += share * (log(trace.rate[i]) * (1 / _LN10) - trace.log_rate[i])
    return impossible == 0


@kernel
def histories(
    expansion: Expansion, values: Floats, sites: Sites, longest: float, distances: Floats, rates: Floats
) -> None:
    """Fill χ and h by [row of values, site], with the careful integral."""
    trace = trace_in(np.empty(trace_size(expansion, sites)), sites)
    for row in range(len(values)):
        _carefully(expansion, values[row], sites, longest, trace)
        for site in range(len(sites.t)):
            distances[row, site] = trace.distance[site]
            rates[row, site] = trace.rate[site]
