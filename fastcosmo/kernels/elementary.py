"""Small building blocks that vectorise, and give the same bits on any number of threads."""

import math

import numpy as np

from ..checks import Floats
from .internals import reinterpret
from .jit import inline, kernel

_LN2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12))
_LOG_SERIES = tuple(2 / (2 * n + 1) for n in range(10))
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


@inline
def exp(x: float) -> float:
    """e^x to about 1e-14, with x held within ±700. The C library's would keep its loop scalar."""
    x = min(max(x, -700.0), 700.0)
    power = np.floor(x * (1 / _LN2) + 0.5)
    r = x - power * _LN2
    c = _EXP_SERIES
    high = c[6] + r * (c[7] + r * (c[8] + r * (c[9] + r * (c[10] + r * c[11]))))
    series = c[0] + r * (c[1] + r * (c[2] + r * (c[3] + r * (c[4] + r * (c[5] + r * high)))))
    return series * reinterpret((np.int64(np.int32(power)) + 1023) << 52)


@inline
def log(x: float) -> float:
    """ln x for a positive, normal x, to a few units in the last place."""
    bits = reinterpret(x)
    power = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = reinterpret(bits - (power << 52))
    s = (mantissa - 1) / (mantissa + 1)
    r = s * s
    c = _LOG_SERIES
    high = c[5] + r * (c[6] + r * (c[7] + r * (c[8] + r * c[9])))
    return np.int32(power) * _LN2 + s * (c[0] + r * (c[1] + r * (c[2] + r * (c[3] + r * (c[4] + r * high)))))


@inline
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def combine(coefficients: Floats, rows: Floats, out: Floats) -> None:
    """out = Σ_j coefficients[j] · rows[j], over as many rows as there are coefficients."""
    for m in range(len(out)):
        out[m] = 0.0
    whole = len(coefficients) - len(coefficients) % 4
    for j in range(0, whole, 4):
        a, b, c, d = coefficients[j], coefficients[j + 1], coefficients[j + 2], coefficients[j + 3]
        for m in range(len(out)):
            out[m] += a * rows[j, m] + b * rows[j + 1, m] + c * rows[j + 2, m] + d * rows[j + 3, m]
    for j in range(whole, len(coefficients)):
        a = coefficients[j]
        for m in range(len(out)):
            out[m] += a * rows[j, m]


@inline
def subtract(row: Floats, multiple: float, other: Floats) -> None:
    for i in range(len(row)):
        row[i] -= multiple * other[i]


@kernel
def spanning_rows(rest: Floats, tolerance: float) -> Floats:
    """Orthonormal rows that leave no row of `rest` with a norm above the tolerance, by pivoted Gram–Schmidt."""
    rows = np.empty((min(rest.shape), rest.shape[1]))
    rank = 0
    while rank < len(rows):
        worst, largest = 0, 0.0
        for p in range(len(rest)):
            if rank:
                subtract(rest[p], dot(rest[p], rows[rank - 1]), rows[rank - 1])
            norm = dot(rest[p], rest[p])
            if norm > largest:
                worst, largest = p, norm
        if largest <= tolerance**2:
            break
        row = rest[worst]
        for r in range(rank):  # Once more, against rounding.
            subtract(row, dot(row, rows[r]), rows[r])
        norm = dot(row, row)
        if norm < largest / 2:  # It was mostly rounding, and what is left may not be orthogonal either.
            continue
        scale = 1 / np.sqrt(norm)
        for m in range(len(row)):
            rows[rank, m] = scale * row[m]
        rank += 1
    return rows[:rank]
