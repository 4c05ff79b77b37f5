"""The posterior of a Gaussian process under a linear model: one Gaussian for each cell of hyperparameters.

A cell is numbered length · amplitudes + amplitude. In it the curve is Σ_r scales[r, amplitude] ξ_r modes[length, r],
with ξ ~ N(0, 1) a priori. The amplitude is the last axis of every array, so that one vectorised Cholesky factorisation
serves all the cells of a length.
"""

import numpy as np

from ...checks import Floats
from ..elementary import combine
from ..jit import kernel
from .nodes import Indices


@kernel
def solve_cells(precision: Floats, pull: Floats, scales: Floats, factor: Floats, centre: Floats) -> None:
    """For ln L = pull·c − ½ cᵀ precision c with c = scales ξ, fill in L[r, s, amplitude] and Lᵀ⟨ξ⟩[r, amplitude].

    L Lᵀ is the posterior precision of ξ. The diagonal of `factor` holds 1 / L_rr.
    """
    amplitudes = scales.shape[1]
    rest = np.empty(amplitudes)
    for r in range(len(pull)):
        for s in range(r + 1):
            for a in range(amplitudes):
                rest[a] = scales[r, a] * precision[r, s] * scales[s, a]
            for k in range(s):
                for a in range(amplitudes):
                    rest[a] -= factor[r, k, a] * factor[s, k, a]
            if s < r:
                for a in range(amplitudes):
                    factor[r, s, a] = rest[a] * factor[s, s, a]
        for a in range(amplitudes):
            factor[r, r, a] = 1 / np.sqrt(1 + rest[a])
            rest[a] = scales[r, a] * pull[r]
        for k in range(r):
            for a in range(amplitudes):
                rest[a] -= factor[r, k, a] * centre[k, a]
        for a in range(amplitudes):
            centre[r, a] = rest[a] * factor[r, r, a]


@kernel
def realise(
    modes: Floats,
    ranks: Indices,
    scales: Floats,
    factors: Floats,
    centres: Floats,
    cells: Indices,
    noise: Floats,
    coefficients: Floats,
    curves: Floats,
    log_ratios: Floats,
) -> None:
    """Turn unit normal noise into draws from the given cells: scales·ξ, the curve, and ½ (|noise|² − |ξ|²)."""
    amplitudes = scales.shape[1]
    for p in range(len(cells)):
        length = cells[p] // amplitudes
        a = cells[p] - length * amplitudes
        rank = ranks[length]
        xi = coefficients[p]
        for r in range(rank):
            xi[r] = centres[length, r, a] + noise[p, r]
        log_ratio = 0.0
        for r in range(rank - 1, -1, -1):
            solved = xi[r] * factors[length, r, r, a]
            for k in range(r):
                xi[k] -= factors[length, r, k, a] * solved
            log_ratio += 0.5 * (noise[p, r] * noise[p, r] - solved * solved)
            xi[r] = solved * scales[r, a]
        log_ratios[p] = log_ratio
        combine(xi[:rank], modes[length], curves[p])
