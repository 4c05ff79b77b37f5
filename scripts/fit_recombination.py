"""Fit CAMB's redshifts of last scattering and of the baryon drag, and write them as a module of the package.

Run it from the top of a checkout, with CAMB installed. It takes about a minute.
"""

from pathlib import Path

import camb
import numpy as np
from numpy.polynomial import polynomial

MODULE = Path("fastcosmo/kernels/models/recombination.py")
BARYONS, MATTER = (0.015, 0.030), (0.05, 0.35)
DEGREE, POINTS, CHECKS = 5, 9, 20
TEMPLATE = '''"""The redshifts of last scattering and of the baryon drag. scripts/fit_recombination.py writes this file.

Each is a polynomial, coefficients[i][j] xⁱ yʲ. x is ln ω_b and y is ln ω_bc, scaled to run from −1 to 1 over the ranges
here. They follow CAMB {version}, with its helium from BBN, to {error:.0e} of themselves.
"""

BARYONS = {baryons}
MATTER = {matter}
LAST_SCATTERING = {last_scattering}
DRAG = {drag}
'''


def redshifts(x, y):
    """In flat ΛCDM with the standard radiation. Neither depends on H0."""
    baryons, matter = (low * (high / low) ** ((u + 1) / 2) for u, (low, high) in ((x, BARYONS), (y, MATTER)))
    parameters = camb.set_params(H0=67.4, ombh2=baryons, omch2=matter - baryons, mnu=0.06, nnu=3.044, TCMB=2.7255)
    derived = camb.get_background(parameters).get_derived_params()
    return derived["zstar"], derived["zdrag"]


def main():
    nodes = np.cos(np.pi * (np.arange(POINTS) + 0.5) / POINTS)
    x, y = (each.ravel() for each in np.meshgrid(nodes, nodes))
    found = np.array(list(map(redshifts, x, y)))
    coefficients = np.linalg.lstsq(polynomial.polyvander2d(x, y, [DEGREE, DEGREE]), found)[0].round(7)
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, CHECKS))
    fitted = polynomial.polyvander2d(x, y, [DEGREE, DEGREE]) @ coefficients
    last_scattering, drag = (tuple(map(tuple, each.reshape(DEGREE + 1, -1).tolist())) for each in coefficients.T)
    text = TEMPLATE.format(
        version=camb.__version__,
        error=abs(fitted / list(map(redshifts, x, y)) - 1).max(),
        baryons=BARYONS,
        matter=MATTER,
        last_scattering=last_scattering,
        drag=drag,
    )
    MODULE.write_text(text, encoding="utf-8")
    print(f"wrote {MODULE}; `ruff format` lays it out")


if __name__ == "__main__":
    main()
