"""The published megamasers, which ship in the package."""

from pathlib import Path

import numpy as np

from ..catalogs import Masers


def megamasers() -> Masers:
    """The six galaxies of the Megamaser Cosmology Project (Pesce et al. 2020, Table 1)."""
    name, *columns = np.loadtxt(Path(__file__).with_name("megamasers.csv"), str, delimiter=",", skiprows=2).T
    return Masers(name, *columns)
