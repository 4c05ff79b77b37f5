"""Weighted sums over candles for every draw, without the matrix of candles by draws.

A draw's deviation from the mean distance is e_i = Σ_k stencil[i, k] · E[first[i] + k], from its values E on nodes.
So Σ w e·column is linear in E, and Σ w e² is a banded quadratic form in it. docs/performance.md has the derivation.
Draws are laid out in blocks, E[block, node, draw], so that the innermost loops run over draws in cache.
"""

from ...checks import Floats
from ..expansion.nodes import Indices
from ..jit import kernel
from ._pooling import aligned as aligned
from ._pooling import contract as contract

BLOCK = 128


@kernel
def in_blocks(curves: Floats, mean: Floats, blocks: Floats, start: int, stop: int) -> None:
    """Fill some blocks with the deviations of curves[draw, node] from their mean. The last draw pads the last block."""
    for block in range(start, stop):
        for j in range(len(mean)):
            for m in range(blocks.shape[2]):
                blocks[block, j, m] = curves[min(block * BLOCK + m, len(curves) - 1), j] - mean[j]


@kernel
def accumulate(
    weights: Floats,
    columns: Floats,
    first: Indices,
    stencil: Floats,
    offset: int,
    gram: Floats,
    linear: Floats,
    band: Floats,
) -> None:
    """Add the candles from `offset` on to the sums, for each set r of weights[candle − offset, r].

    gram[c, d, r] sums products of columns (d ≤ c). linear[j, c, r] is the coefficient of E_j in Σ w e·column_c.
    band[j, k, r] is that of E_j E_{j+k} in Σ w e².
    """
    sets = weights.shape[1]
    for row in range(len(weights)):
        i = offset + row
        j = first[i]
        s0, s1, s2, s3 = stencil[i, 0], stencil[i, 1], stencil[i, 2], stencil[i, 3]
        for c in range(len(columns)):
            value = columns[c, i]
            for d in range(c + 1):
                product = value * columns[d, i]
                for r in range(sets):
                    gram[c, d, r] += product * weights[row, r]
            for k in range(4):
                product = value * stencil[i, k]
                for r in range(sets):
                    linear[j + k, c, r] += product * weights[row, r]
        products = (s0 * s0, 2 * s0 * s1, 2 * s0 * s2, 2 * s0 * s3, s1 * s1, 2 * s1 * s2, 2 * s1 * s3)
        for r in range(sets):
            w = weights[row, r]
            band[j, 0, r] += products[0] * w
            band[j, 1, r] += products[1] * w
            band[j, 2, r] += products[2] * w
            band[j, 3, r] += products[3] * w
            band[j + 1, 0, r] += products[4] * w
            band[j + 1, 1, r] += products[5] * w
            band[j + 1, 2, r] += products[6] * w
            band[j + 2, 0, r] += s2 * s2 * w
            band[j + 2, 1, r] += 2 * s2 * s3 * w
            band[j + 3, 0, r] += s3 * s3 * w


@kernel
def quadratic_form(linear: Floats, band: Floats, block: Floats, out: Floats) -> None:
    """out = Σ_j E_j (linear[j] + Σ_k band[j, k] E_{j+k}), for each draw of one block."""
    last = len(block) - 1
    for m in range(len(out)):
        out[m] = 0.0
    for j in range(len(block)):
        a = linear[j]
        b0 = band[j, 0]
        b1 = band[j, 1]
        b2 = band[j, 2]
        b3 = band[j, 3]
        j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        for m in range(len(out)):
            out[m] += block[j, m] * (a + b0 * block[j, m] + b1 * block[j1, m] + b2 * block[j2, m] + b3 * block[j3, m])
