"""The curves of a user's model as numbers alone, which open where its function does not exist."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..checks import Floats
from ..errors import InputError
from ..records import Record
from .background import Background
from .nodes import NODES, Grid
from .universes import Trace

_PRECISION = 1e-10


@dataclass(frozen=True, eq=False, repr=False)
class StoredCurves(Record):
    """weights[universe, k] · basis[k] holds, on the nodes to `z_max`, g of the comoving distance and then ln h.

    A smooth model's curves need about a dozen rows of basis.
    """

    z_max: float
    weights: Floats
    basis: Floats

    @classmethod
    def of(cls, trace: Trace, z_max: float) -> "StoredCurves":
        z = Grid(z_max).redshifts()
        comoving, rates = trace(z)
        curves = np.column_stack([np.zeros(len(rates)), np.log10(comoving[:, 1:] / np.log1p(z[1:])), np.log(rates)])
        whole = curves[np.isfinite(curves).all(axis=1)]
        _, sizes, basis = np.linalg.svd(np.linalg.qr(whole, mode="r"), full_matrices=False)
        basis = basis[sizes >= _PRECISION * sizes[0]]
        return cls(z_max, curves @ basis.T, basis)

    def trace(self, rows: slice) -> Trace:
        """That of some of the universes."""
        curves = self.weights[rows] @ self.basis
        background = Background(Grid(self.z_max), curves[:, :NODES].copy(), curves[:, NODES:].copy())
        return partial(_within_reach, background)


def _within_reach(background: Background, z: Floats) -> tuple[Floats, Floats]:
    if z.max(initial=0) > background.grid.redshifts()[-1]:
        raise InputError(
            f"a stored fit of a user's model has its curves only as far as its data, z = {background.grid.z_max:.4g}, "
            f"and not at z = {z.max():.4g}; the model's own `cosmology` has any redshift"
        )
    return background.trace(z)
