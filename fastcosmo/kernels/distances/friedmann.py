"""The Friedmann equation, kept accurate where its terms cancel.

A model is the tuple (Omega_m0, Omega_k0, Omega_r0, w0, wa). With a = 1/(1+z), the quantity computed here is

    Q = a⁴ H²/H0² = Ωr + Ωm a + Ωk a² + Ωde a⁴ exp(−3 [(1 + w0 + wa) ln a + wa (1 − a)]).
"""

import functools
import math

from ..jit import inline, kernel

Model = tuple[float, float, float, float, float]
# An unevaluated sum of two floats, good to about 32 digits (double-double arithmetic).
Pair = tuple[float, float]

# Reassociation would optimise away the very rounding errors that a Pair keeps.
_strict = functools.partial(kernel, fastmath=False)

# Terms that are this many times their sum have lost too many digits for float64.
_CANCELLATION = 40.0


@_strict
def _add(x: Pair, y: Pair) -> Pair:
    high = x[0] + y[0]
    part = high - x[0]
    low = (x[0] - (high - part)) + (y[0] - part) + (x[1] + y[1])
    total = high + low
    return total, low - (total - high)


@_strict
def _multiply(x: Pair, y: Pair) -> Pair:
    # Dekker's split into halves of 26 bits, whose products are exact.
    x_big, y_big = 134217729.0 * x[0], 134217729.0 * y[0]
    x_top, y_top = x_big - (x_big - x[0]), y_big - (y_big - y[0])
    x_rest, y_rest = x[0] - x_top, y[0] - y_top
    high = x[0] * y[0]
    low = ((x_top * y_top - high) + x_top * y_rest + x_rest * y_top) + x_rest * y_rest
    return _add((high, 0.0), (low, x[0] * y[1] + x[1] * y[0]))


@_strict
def _exp(x: Pair) -> Pair:
    r = x[0] / 2.0**24, x[1] / 2.0**24
    rest = r[0] * (1 / 6 + r[0] * (1 / 24 + r[0] / 120))
    power = _add((1.0, 0.0), _add(r, _multiply(_multiply(r, r), _add((0.5, 0.0), (rest, 0.0)))))
    for _ in range(24):
        power = _multiply(power, power)
    return power


@_strict
def dark_energy(model: Model) -> Pair:
    """Ωde = 1 − Ωm − Ωk − Ωr."""
    return _add(_add(_add((1.0, 0.0), (-model[0], 0.0)), (-model[1], 0.0)), (-model[2], 0.0))


@_strict
def _friedmann_in_pairs(model: Model, start: float, step: float) -> float:
    matter, curvature, radiation, w0, wa = model
    u = _add((start, 0.0), (-step, 0.0))
    a = _multiply(u, u)
    dark = dark_energy(model)
    if dark[0] != 0 and (w0 != -1 or wa != 0):
        rough = math.log(a[0])
        log_a = _add((rough, 0.0), _add(_multiply(a, _exp((-rough, 0.0))), (-1.0, 0.0)))
        exponent = _multiply(_add(_add((1.0, 0.0), (w0, 0.0)), (wa, 0.0)), log_a)
        exponent = _add(exponent, _multiply((wa, 0.0), _add((1.0, 0.0), (-a[0], -a[1]))))
        dark = _multiply(dark, _exp(_multiply((-3.0, 0.0), exponent)))
    total = _add(_multiply(_multiply(dark, a), a), (curvature, 0.0))
    total = _add(_multiply(total, a), (matter, 0.0))
    return _add(_multiply(total, a), (radiation, 0.0))[0]


@inline
def friedmann(model: Model, dark: float, start: float, step: float) -> float:
    """Q at √a = start − step, a difference that is taken exactly where it matters. `dark` is Ωde."""
    matter, curvature, radiation, w0, wa = model
    a = (start - step) * (start - step)
    if dark != 0 and (w0 != -1 or wa != 0):
        dark *= math.exp(-3 * ((1 + w0 + wa) * math.log(a) + wa * (1 - a)))
    total = radiation + a * (matter + a * (curvature + a * a * dark))
    size = radiation + a * (abs(matter) + a * (abs(curvature) + a * a * abs(dark)))
    if size > _CANCELLATION * abs(total):
        return _friedmann_in_pairs(model, start, step)
    return total
