"""Built from csrc/cosmology/."""

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats
from ..fits.chi2 import Evaluated, Tables
from .entries import Functions
from .friedmann import Early, Expansion, Radiation, Sites

CHEBYSHEV_POINTS: int
GAUSS_POINTS: int
COST: int
"""The address of χ² as the fitting engine calls it, on a link."""
EVALUATE: int
"""That of `evaluate`, as a C function of (link, points, their length, start, stop)."""

def link_to(tables: Tables, size: int, /) -> Floats:
    """Room for `size` parameters, then the tables, which the caller must keep alive, and room for one thread's work."""

def link_batches(tables: Tables, modes: Floats, out: Evaluated, /) -> Floats:
    """These three, which the caller must keep alive, and room for one thread's work."""

def evaluate(points: Floats, tables: Tables, modes: Floats, out: Evaluated, start: int, stop: int, /) -> None:
    """Fill `out` for these points. Its `whitened` begins with modes[k, node] · g, and goes on while it has room."""

def histories(
    expansion: Expansion, values: Floats, sites: Sites, longest: float, distances: Floats, rates: Floats, /
) -> None:
    """Fill χ and h by [row of values, site], with the careful integral. The sites include no nodes."""

def recombine_each(expansion: Expansion, early: Early, values: Floats, sites: Sites, /) -> None:
    """Fill in each row's values from ω_bc to θ*. They all become NaN for a model that has no such past."""

def which_hold(functions: Functions, values: Floats, out: NDArray[np.bool_], /) -> None:
    """Whether each row of values meets the constraints."""

def radiation_at_each(radiation: Radiation, stretches: Floats, out: Floats, /) -> None:
    """Its ω at each 1 + z, less what Ωm counts: today's massive neutrinos, thinned as matter."""
