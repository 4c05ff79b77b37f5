"""The tables with which csrc/fits/ steps the fits of many mocks, and chooses their starts."""

from typing import NamedTuple

from ...checks import Floats, Indices


class Stencils(NamedTuple):
    """expected[stencil, point, row] and chi2[stencil, point], for the `data` of each stencil.

    Its points are the centre, and then for each parameter i: one of its `steps`, and that with one of each j ≤ i.
    """

    expected: Floats
    chi2: Floats
    data: Floats
    steps: Floats


class Forecasts(NamedTuple):
    """The χ² within reach of each anchor is |data|² + f₀ − Σ fᵢ², where f = (data, 1) @ `weights`.

    The columns hold f₀ of every anchor, then f₁, and so on. A minimum may lie as much as its `slack` below that.
    neighbours[anchor] are the anchors near it, the nearest first, and then −1. One of them hides it if it is lower
    by more than its place in `leads`.
    """

    weights: Floats
    slack: Floats
    neighbours: Indices
    leads: Floats
