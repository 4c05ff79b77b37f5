"""The posterior of a Gaussian process under a linear model: one Gaussian for each cell of hyperparameters.

A cell is numbered length · len(amplitudes) + amplitude. In it the curve is Σ_r scale_r ξ_r modes[length, r], with
ξ ~ N(0, 1) a priori. Mode 0 has the scale `spread`, and the others have the cell's amplitude.
"""

import numpy as np

from ...checks import Floats
from ..elementary import combine, dot, factorise, solve_lower, solve_upper
from ..jit import kernel
from .nodes import Indices


@kernel
def solve_cells(
    modes: Floats, ranks: Indices, amplitudes: Floats, spread: float, fisher: Floats, score: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """For ln L = score·y − ½ yᵀ fisher y: each cell's factor L of the precision of ξ, Lᵀ⟨ξ⟩, ln |L| and ln evidence."""
    cells, most = len(ranks) * len(amplitudes), modes.shape[1]
    factors, centres = np.empty((cells, most, most)), np.zeros((cells, most))
    log_determinants, log_evidences = np.empty(cells), np.empty(cells)
    precision, pull, work = np.empty((most, most)), np.empty(most), np.empty(len(score))
    for length in range(len(ranks)):
        rank = ranks[length]
        for r in range(rank):
            combine(modes[length, r], fisher, work)
            pull[r] = dot(modes[length, r], score)
            for s in range(r + 1):
                precision[r, s] = dot(work, modes[length, s])
        for a in range(len(amplitudes)):
            cell = length * len(amplitudes) + a
            for r in range(rank):
                scale = amplitudes[a] if r else spread
                centres[cell, r] = scale * pull[r]
                for s in range(r + 1):
                    factors[cell, r, s] = scale * precision[r, s] * (amplitudes[a] if s else spread)
                factors[cell, r, r] += 1.0
            log_determinants[cell] = factorise(factors[cell], rank)
            solve_lower(factors[cell], centres[cell], rank)
            log_evidences[cell] = 0.5 * dot(centres[cell], centres[cell]) - log_determinants[cell]
    return factors, centres, log_determinants, log_evidences


@kernel
def realise(
    modes: Floats,
    ranks: Indices,
    amplitudes: Floats,
    spread: float,
    factors: Floats,
    centres: Floats,
    cells: Indices,
    noise: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Turn unit normal noise into draws from the given cells: scale·ξ, the curve, and ½ (|noise|² − |ξ|²)."""
    coefficients, curves = np.zeros(noise.shape), np.empty((len(cells), modes.shape[2]))
    log_ratios = np.zeros(len(cells))
    for p in range(len(cells)):
        cell, xi = cells[p], coefficients[p]
        length = cell // len(amplitudes)
        rank = ranks[length]
        for r in range(rank):
            xi[r] = centres[cell, r] + noise[p, r]
        solve_upper(factors[cell], xi, rank)
        for r in range(rank):
            log_ratios[p] += 0.5 * (noise[p, r] ** 2 - xi[r] ** 2)
            xi[r] *= amplitudes[cell % len(amplitudes)] if r else spread
        combine(xi[:rank], modes[length], curves[p])
    return coefficients, curves, log_ratios
