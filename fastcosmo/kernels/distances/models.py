"""Distances of many models at many redshifts.

A row of `models` is (H0, Omega_m0, Omega_k0, Omega_r0, w0, wa). The kernels that fill `out`, shaped (models, points),
do the part from `start` to `stop` of its flat index. They return the first model that has no answer, or −1.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats
from ..jit import inline, kernel
from .friedmann import Model, dark_energy, friedmann
from .panels import (
    CHI,
    END,
    MAX_REDSHIFT,
    SCALE,
    START,
    TERMS,
    chi_at,
    fit,
    mean_integrand,
    new_panels,
    step_into,
    variables,
)

SPEED_OF_LIGHT = 299792.458  # km/s
COMOVING, TRANSVERSE, ANGULAR, LUMINOSITY = range(4)

# Each pass over a block is a loop that vectorises, on arrays that stay in the first-level cache.
_BLOCK = 1024
_LEAD = 32
# The Taylor series of sinh(√y)/√y, which is exact to rounding for |y| up to the limit.
_SINH_SERIES = tuple(1 / math.factorial(2 * n + 1) for n in range(14))
_SINH_LIMIT = 10.0


@inline
def _model(models: Floats, m: int) -> Model:
    return models[m, 1], models[m, 2], models[m, 3], models[m, 4], models[m, 5]


@inline
def _transverse_by_series(curvature: float, chi: float) -> float:
    y = curvature * chi * chi
    total = _SINH_SERIES[13]
    for n in range(13):
        total = total * y + _SINH_SERIES[12 - n]
    return chi * total


@inline
def transverse(curvature: float, chi: float) -> float:
    """The transverse comoving distance that goes with χ, in units of c/H0."""
    if abs(curvature) * chi * chi <= _SINH_LIMIT:
        return _transverse_by_series(curvature, chi)
    root = math.sqrt(abs(curvature))
    return (math.sinh(root * chi) if curvature > 0 else math.sin(root * chi)) / root


@inline
def _make_transverse(curvature: float, chi: Floats) -> None:
    beyond = 0
    for i in range(len(chi)):
        beyond += abs(curvature) * chi[i] * chi[i] > _SINH_LIMIT
    if beyond:
        for i in range(len(chi)):
            chi[i] = transverse(curvature, chi[i])
    else:  # Unlike sinh and sin, the series vectorises.
        for i in range(len(chi)):
            chi[i] = _transverse_by_series(curvature, chi[i])


@kernel
def highest(z: Floats) -> float:
    """The highest redshift, or 0 of none. If any has its sign bit set or is NaN, the result is such a one."""
    # Floats of one sign are ordered as their bits are, and a maximum of integers vectorises.
    bits = z.view(np.uint64)
    top = np.uint64(0)
    for i in range(len(bits)):
        top = max(top, bits[i])
    return np.uint64(top).view(np.float64)


@kernel
def _chi_of_block(panels: Floats, count: int, z: Floats, u: Floats, one_minus_u: Floats, chi: Floats) -> None:
    """Fill `chi`, and leave u for the caller. Evaluating every point in each panel beats looking up its own."""
    size = len(z)
    lead = min(size, _LEAD)
    for i in range(lead):
        u[i], one_minus_u[i] = variables(z[i])
    # The divider works on later points while the multipliers work on this one.
    scale = panels[0, SCALE]
    for i in range(size - lead):
        step = one_minus_u[i]
        u[i + _LEAD], one_minus_u[i + _LEAD] = variables(z[i + _LEAD])
        chi[i] = step * mean_integrand(panels, 0, step * scale - 1)
    steps, rest = one_minus_u[size - lead : size], chi[size - lead : size]
    for i in range(lead):
        rest[i] = steps[i] * mean_integrand(panels, 0, steps[i] * scale - 1)
    for k in range(1, count):
        start, end, scale, base = panels[k, START], panels[k, END], panels[k, SCALE], panels[k, CHI]
        inside = 0
        for i in range(size):
            inside += (u[i] > end) & (u[i] <= start)
        for i in range(size if inside else 0):
            step = step_into(start, u[i], one_minus_u[i])
            value = base + step * mean_integrand(panels, k, step * scale - 1)
            chi[i] = value if u[i] <= start else chi[i]


@kernel
def distances(
    models: Floats, near: Floats, far: Floats, z_max: float, kind: int, out: Floats, start: int, stop: int
) -> int:
    """Distances of one `kind` in Mpc from the redshifts `near` (from 0 if it is empty) to `far`."""
    points = len(far)
    panels = new_panels()
    work = np.empty((4, _BLOCK))
    u, one_minus_u, spare, other = work[0], work[1], work[2], work[3]
    for m in range(start // points, (stop - 1) // points + 1):
        count = fit(_model(models, m), z_max, panels)
        if count == 0:
            return m
        curvature, hubble_distance = models[m, 2], SPEED_OF_LIGHT / models[m, 0]
        # A block belongs to the chunk in which it begins, so that no rounding depends on where chunks are cut.
        begin = (max(start - m * points, 0) + _BLOCK - 1) // _BLOCK * _BLOCK
        for first in range(begin, min(stop - m * points, points), _BLOCK):
            size = min(_BLOCK, points - first)
            z, result = far[first : first + size], out[m, first : first + size]
            _chi_of_block(panels, count, z, u, one_minus_u, result)
            if len(near):
                _chi_of_block(panels, count, near[first : first + size], spare, one_minus_u, other)
                for i in range(size):
                    result[i] -= other[i]
            if kind != COMOVING and curvature != 0:
                _make_transverse(curvature, result)
            for i in range(size):
                factor = u[i] * u[i] if kind == ANGULAR else 1 + z[i] if kind == LUMINOSITY else 1.0
                result[i] *= hubble_distance * factor
    return -1


@kernel
def reaches(model: Model, z_max: float, panels: Floats) -> bool:
    """Whether H² stays positive from today back to `z_max`. `panels` is room to work in."""
    if min(model[0], model[1], model[2], dark_energy(model)[0]) >= 0:
        return True
    return fit(model, z_max, panels) > 0


@kernel
def which_reach(models: Floats, z_max: float, out: NDArray[np.bool_], start: int, stop: int) -> None:
    """`reaches` for the models from `start` to `stop`."""
    panels = new_panels()
    for m in range(start, stop):
        out[m] = reaches(_model(models, m), z_max, panels)


@kernel
def expansion_rates(models: Floats, z: Floats, z_max: float, out: Floats, start: int, stop: int) -> int:
    """H/H0."""
    points = len(z)
    panels = new_panels()
    for m in range(start // points, (stop - 1) // points + 1):
        model = _model(models, m)
        if not reaches(model, z_max, panels):
            return m
        dark = dark_energy(model)[0]
        for i in range(max(start - m * points, 0), min(stop - m * points, points)):
            u, one_minus_u = variables(z[i])
            origin, step = (1.0, one_minus_u) if u > 0.5 else (u, 0.0)
            q = friedmann(model, dark, origin, step)
            if not q >= 0:
                return m
            out[m, i] = math.sqrt(q) * (1 + z[i]) ** 2 if z[i] else 1.0
    return -1


@kernel
def _fit_to_distance(model: Model, chi: float, panels: Floats) -> tuple[int, float]:
    """Fit panels that reach `chi`. Return their count (0 if no redshift is that far) and their highest redshift."""
    short, impossible, z = 0.0, math.inf, 3.0
    while short < z < impossible:
        count = fit(model, z, panels)
        if count == 0:
            impossible = z
        elif chi_at(panels, count, z) >= chi:
            return count, z
        else:
            short = z
        z = min(4 * z + 3, MAX_REDSHIFT, 0.5 * (short + impossible))
    return 0, 0.0


@kernel
def _redshift_at(panels: Floats, count: int, last: float, chi: float) -> float:
    """Solve for the step within its panel, by Newton's method inside a bracket. `last` is the lowest u covered."""
    k = 0
    while k < count - 1 and chi >= panels[k + 1, CHI]:
        k += 1
    start, scale, goal = panels[k, START], panels[k, SCALE], chi - panels[k, CHI]
    low, high = 0.0, start - max(panels[k, END], last)
    step = min(goal / panels[k, 0], high)
    for _ in range(100):
        x = step * scale - 1
        mean = slope = 0.0
        for n in range(TERMS - 1, -1, -1):
            slope = slope * x + mean
            mean = mean * x + panels[k, n]
        excess = step * mean - goal
        change = excess / (mean + step * scale * slope)
        low, high = (low, step) if excess > 0 else (step, high)
        if not low <= step - change <= high:
            step = 0.5 * (low + high)
            continue
        step -= change
        if abs(change) <= 1e-9 * step:  # The error that is left is about the square of this.
            break
    u = start - step
    return ((1 - start) + step) * (1 + u) / (u * u)


@kernel
def redshifts(models: Floats, distance: Floats, farthest: float, out: Floats, start: int, stop: int) -> int:
    """The redshifts at comoving distances in Mpc, of which `farthest` is the greatest."""
    points = len(distance)
    panels = new_panels()
    for m in range(start // points, (stop - 1) // points + 1):
        per_mpc = models[m, 0] / SPEED_OF_LIGHT
        count, z_max = _fit_to_distance(_model(models, m), farthest * per_mpc, panels)
        if count == 0:
            return m
        last = variables(z_max)[0]
        for i in range(max(start - m * points, 0), min(stop - m * points, points)):
            out[m, i] = _redshift_at(panels, count, last, distance[i] * per_mpc)
    return -1
