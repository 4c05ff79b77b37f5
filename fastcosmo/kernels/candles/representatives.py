"""A few representative candles whose weights span those of all the others, over a box in (γ², δ²).

The variance is s² = σ_y² + γ² σ_x² + δ². With s₀² its value at the middle of the box, the
ratio f = s₀² / s² is interpolated as f(candle) = Σ_r Λ_r(candle) f(representative r), by Gaussian elimination with
complete pivoting on points (γ², δ²) by candles (σ_y², σ_x²). docs/performance.md has the derivation.
"""

from ...checks import Floats
from ..elementary import log
from ..jit import inline, kernel
from ._pooling import choose as choose
from ._pooling import expand as expand


@inline
def variance(y_variance: float, x_variance: float, gamma2: float, delta2: float) -> float:
    return y_variance + gamma2 * x_variance + delta2


@kernel
def evaluate(chosen: Floats, counts: Floats, gamma2: float, delta2: float, out: Floats) -> float:
    """Fill `out` with the representatives' weights 1 / s², and return Σ_r counts_r ln s²_r."""
    total = 0.0
    for r in range(len(out)):
        s2 = variance(chosen[0, r], chosen[1, r], gamma2, delta2)
        out[r] = 1 / s2
        total += counts[r] * log(s2)
    return total
