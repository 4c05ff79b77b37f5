"""The comoving distance of one model as a piecewise polynomial; docs/distances.md has the derivation.

With u = 1/√(1+z), the distance in units of c/H0 is χ = ∫ 2u du / √Q from u to 1. A panel covers `step` = start − u
from 0 to its width, and there χ = χ(start) + step · G(x), with x = 2 step / width − 1.
"""

import math

import numpy as np

from ...checks import Floats
from ..jit import inline, kernel
from .friedmann import Model, dark_energy, friedmann

# With this many terms one panel takes ΛCDM past the most distant quasar.
TERMS = 32
# A panel's row holds the coefficients of G, and then these.
START, END, SCALE, CHI = range(TERMS, TERMS + 4)
MAX_REDSHIFT = 1e12

_MAX_PANELS = 256
_TOLERANCE = 1e-13


def _transforms() -> tuple[Floats, Floats, Floats]:
    """Lobatto nodes on [0, 1]; the matrix from values there to Chebyshev coefficients; and from those to powers.

    The two matrices must stay apart: their product has entries of 1e10, whose rounding would not cancel.
    """
    k = np.arange(TERMS)
    to_series = np.cos(np.pi * (np.outer(TERMS - 1 - k, k) % (2 * TERMS - 2)) / (TERMS - 1)) * 2 / (TERMS - 1)
    to_series[[0, -1]] /= 2
    to_series[:, [0, -1]] /= 2
    to_powers = np.eye(TERMS)
    for n in range(2, TERMS):
        to_powers[n] = 2 * np.roll(to_powers[n - 1], 1) - to_powers[n - 2]
    return np.sin(np.pi * k / (2 * TERMS - 2)) ** 2, to_series, to_powers


_NODES, _TO_SERIES, _TO_POWERS = _transforms()


@inline
def variables(z: float) -> tuple[float, float]:
    """u and 1 − u, each to full relative precision."""
    root = math.sqrt(1 + z)
    shared = 1 / (1 + z + root)
    return (1 + root) * shared, z * shared


@inline
def step_into(start: float, u: float, one_minus_u: float) -> float:
    """start − u, from whichever of u and 1 − u is known better."""
    return one_minus_u - (1 - start) if start > 0.5 else start - u


@inline
def mean_integrand(panels: Floats, k: int, x: float) -> float:
    """G(x) of panel k, as four interleaved Horner chains, which the processor overlaps."""
    x2 = x * x
    x4 = x2 * x2
    p0, p1, p2, p3 = panels[k, TERMS - 4], panels[k, TERMS - 3], panels[k, TERMS - 2], panels[k, TERMS - 1]
    for j in range(TERMS // 4 - 1):
        n = TERMS - 8 - 4 * j
        p0 = p0 * x4 + panels[k, n]
        p1 = p1 * x4 + panels[k, n + 1]
        p2 = p2 * x4 + panels[k, n + 2]
        p3 = p3 * x4 + panels[k, n + 3]
    return (p0 + x * p1) + x2 * (p2 + x * p3)


@inline
def new_panels() -> Floats:
    """Room for `fit`: the panels, and a last row to work in."""
    return np.empty((_MAX_PANELS + 1, CHI + 1))


@kernel
def fit(model: Model, z_max: float, panels: Floats) -> int:
    """Cover [0, z_max] with `panels`, and return how many that took: 0 if H² reaches zero on the way."""
    dark = dark_energy(model)[0]
    last = min(variables(z_max)[0], 1 - 2.0**-40)
    series = panels[_MAX_PANELS]
    start, width, chi, k = 1.0, 1.0, 0.0, 0
    while k < _MAX_PANELS:
        end = max(start - width, last)
        width = start - end
        if not width > 0:
            break
        row = panels[k]
        least = math.inf
        for i in range(TERMS):
            # Each node is measured from its nearer end, so that a u far below `start` keeps its digits.
            origin, step = (start, width * _NODES[i]) if 2 * i < TERMS else (end, -width * _NODES[TERMS - 1 - i])
            q = friedmann(model, dark, origin, step)
            if not q > 0:
                return 0
            row[i] = 2 * (origin - step) / math.sqrt(q)
            least = min(least, row[i])
        _transform(row, _TO_SERIES, series)
        _transform(series, _TO_POWERS, row)
        # The error is what the series leaves out, and what rounding will do to the sum of powers.
        error = abs(series[TERMS - 1]) + abs(series[TERMS - 2]) + abs(series[TERMS - 3])
        for n in range(TERMS):
            error += 2e-16 * abs(row[n])
        if not error * width <= _TOLERANCE * (chi + least * width):
            width *= 0.5
            continue
        # Integrate term by term from x = −1, and divide by x + 1.
        carry = total = 0.0
        for n in range(TERMS - 1, -1, -1):
            carry = row[n] / (n + 1) - carry
            row[n] = carry
            total += carry
        row[START], row[END], row[SCALE], row[CHI] = start, end, 2 / width, chi
        k += 1
        if end == last:
            panels[k - 1, END] = 0.0  # So that no rounding of u puts z_max beyond the last panel.
            return k
        start, chi, width = end, chi + width * total, 2 * width
    return 0


@kernel
def _transform(values: Floats, matrix: Floats, out: Floats) -> None:
    # A length that is known only at run time is vectorised; a constant one would be unrolled into scalar code.
    size = matrix.shape[1]
    for n in range(size):
        out[n] = 0.0
    for i in range(0, len(matrix), 4):
        a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
        for n in range(size):
            out[n] += a * matrix[i, n] + b * matrix[i + 1, n] + c * matrix[i + 2, n] + d * matrix[i + 3, n]


@kernel
def chi_at(panels: Floats, count: int, z: float) -> float:
    """χ at one redshift that the first `count` panels cover."""
    u, one_minus_u = variables(z)
    k = 0
    while k < count - 1 and u <= panels[k, END]:
        k += 1
    step = step_into(panels[k, START], u, one_minus_u)
    return panels[k, CHI] + step * mean_integrand(panels, k, step * panels[k, SCALE] - 1)
