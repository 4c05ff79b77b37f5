"""The mocks of a Feldman–Cousins belt of a cosmological parameter."""

import numpy as np

from ..checks import Floats
from ..inference.feldman_cousins import Truth
from .minimiser import Squeezed
from .refits import Piece, Side, refit_null
from .search import Best


def fit_mocks(squeezed: Squeezed, name: str, truth: Truth, rng: np.random.Generator, out: Floats) -> None:
    """Fill `out` with the Δχ² of the true value of `name` in mocks, or NaN for one whose fits fail."""
    combined = squeezed.combined
    point = squeezed.outward(truth.params[None])[0]
    at = combined.evaluate(combined.tables(None), point[None], curves=True)
    shape = combined.background(at).shapes[0]
    drawn = Best(point, float(at.chi2[0]), shape, combined.curves.near(shape), converged=True)
    held = Side(combined, {name: float(point[combined.names.index(name)])})

    def keep(piece: Piece) -> None:
        rows, chi2, converged = piece
        out[rows] = np.where(converged.all(axis=0), np.maximum(chi2[0] - chi2[1], 0), np.nan)

    refit_null(held, [Side(combined, {})], drawn, len(out), rng, keep)
