"""The normal distribution function, in a form that vectorises and never underflows."""

from ..elementary import exp
from ..jit import inline

# With t = 4 / (4 + x), Φ(−x) = t P(t) exp(−x²/2) for x ≥ 0. P is interpolated at Chebyshev points of [0, 1], to a
# relative 1.3e-10. Highest power first.
_TAIL = (
    0.006787619220891169,
    -0.044359999575785236,
    0.11744010618505335,
    -0.15690075628351355,
    0.11559791265062813,
    -0.06935828526775367,
    0.03211411516944703,
    0.016889682288393708,
    0.04440337503963424,
    0.06336867102074323,
    0.08104467365807305,
    0.09350174036872101,
    0.09973557545559072,
    0.0997355700867637,
)


@inline
def normal_cdf(x: float) -> tuple[float, float]:
    """A factor and an exponent such that Φ(x) = factor · e^exponent."""
    t = 4 / (4 + abs(x))
    series = 0.0
    for coefficient in _TAIL:
        series = series * t + coefficient
    tail = t * series
    exponent = -0.5 * x * x
    complement = 1 - tail * exp(exponent)
    return (tail if x < 0 else complement), (exponent if x < 0 else 0.0)
