"""Sums over candles that make their χ² a quadratic form in a curve's values on the nodes, in O(N)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...checks import Floats
from ...kernels.candles.sums import accumulate
from ...models.nodes import NODES, Grid
from ..relation.design import Linearised


class NodeSums(NamedTuple):
    """With n the nodes' weights in a candle's distance: Σ w n·n, Σ w column·n and Σ w column·column."""

    nodes: Floats
    mixed: Floats
    columns: Floats


def node_sums(grid: Grid, z: Floats, weights: Floats, columns: Floats) -> NodeSums:
    first, stencil = grid.locate(z)
    count = len(columns)
    gram, linear, band = np.zeros((count, count, 1)), np.zeros((NODES, count, 1)), np.zeros((NODES, 4, 1))
    accumulate(weights[:, None], np.ascontiguousarray(columns), first, stencil, 0, gram, linear, band)
    lower = np.zeros((NODES, NODES))
    for k in range(4):
        lower[np.arange(k, NODES), np.arange(NODES - k)] = band[: NODES - k, k, 0] / 2
    return NodeSums(lower + lower.T, linear[..., 0].T, gram[..., 0] + np.tril(gram[..., 0], -1).T)


def distance_sums(grid: Grid, z: Floats, linear: Linearised, counted: ArrayLike = True) -> NodeSums:
    """Those of the `counted` candles, in units of distance. The columns are the residual, and then the terms."""
    columns = np.vstack([linear.score / linear.information, linear.terms]) / linear.lever
    return node_sums(grid, z, linear.information * linear.lever**2 * np.asarray(counted), columns)
