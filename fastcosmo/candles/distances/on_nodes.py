"""Sums over candles that make their χ² a quadratic form in a curve's values on the nodes, in O(N)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...checks import Floats
from ...kernels.candles._pooling import accumulate
from ...models.nodes import NODES, Grid
from ..relation.design import Linearised


class NodeSums(NamedTuple):
    """With n the nodes' weights in a candle's distance: Σ w n·n, Σ w column·n and Σ w column·column."""

    nodes: Floats
    mixed: Floats
    columns: Floats


def node_sums(grid: Grid, z: Floats, weights: Floats, columns: Floats) -> NodeSums:
    first, stencil = grid.locate(z)
    gram, linear, band = accumulate(weights, np.ascontiguousarray(columns), first, stencil, NODES)
    nodes = np.zeros((NODES, NODES))
    nodes.flat[:: NODES + 1] = band[:, 0, 0]
    for k in range(1, 4):
        values = band[: NODES - k, k, 0] / 2
        nodes.flat[k * NODES :: NODES + 1] = nodes.flat[k : (NODES - k) * NODES : NODES + 1] = values
    lower = gram[..., 0]  # It is zero above the diagonal.
    return NodeSums(nodes, linear[..., 0].T, np.where(lower, lower, lower.T))


def distance_sums(grid: Grid, z: Floats, linear: Linearised, counted: ArrayLike = True) -> NodeSums:
    """Those of the `counted` candles, in units of distance. The columns are the residual, and then the terms."""
    columns = np.vstack([linear.score / linear.information, linear.terms]) / linear.lever
    return node_sums(grid, z, linear.information * linear.lever**2 * np.asarray(counted), columns)
