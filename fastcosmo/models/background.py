"""What data can ask of a universe. A model and the Gaussian process both give it."""

from typing import Any, NamedTuple

import numpy as np

from ..checks import Floats
from .nodes import NODES, Grid


class Background(NamedTuple):
    """Expansion histories on a grid: g[history, node] and ln h[history, node]."""

    grid: Grid
    shapes: Floats
    ln_h: Floats

    @classmethod
    def of(cls, grid: Grid, cosmology: Any) -> "Background":
        """That of a cosmology, or of a one-dimensional array of them. g is NaN past a closed one's antipode."""
        z = grid.redshifts()
        t = grid.spacing * np.arange(1, NODES)
        ratio = np.atleast_2d(cosmology.transverse_comoving_distance(z[1:]))
        ratio = ratio / np.multiply.outer(cosmology.hubble_distance, t)
        shapes = np.zeros((len(ratio), NODES))
        shapes[:, 1:] = np.log10(np.where(ratio > 0, ratio, np.nan))
        return cls(grid, shapes, np.atleast_2d(np.log(cosmology.H_over_H0(z))))

    @classmethod
    def flat(cls, grid: Grid, ln_h: Floats) -> "Background":
        """That of flat universes, where the distances follow from h."""
        return cls(grid, grid.integrate(ln_h), ln_h)

    def trace(self, z: Floats) -> tuple[Floats, Floats]:
        """D_M in units of c/H0, and h, each by [history, z]."""
        zero = np.zeros(len(z))
        transverse = np.log1p(z) * 10 ** self.grid.evaluate(self.shapes, z, zero)
        return transverse, np.exp(self.grid.evaluate(self.ln_h, z, zero))
