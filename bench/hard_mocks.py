"""Mocks whose least χ² is hard to find, and by how much the fits of mocks miss what many starts reach.

Each is of ΛCDM or near it. One in four has 1.8 times the noise, since a small p rests on the mocks that stray furthest.
"""

import math

import numpy as np

import fastcosmo as fc
from fastcosmo.fits.combined import Combined
from fastcosmo.fits.given import gather
from fastcosmo.fits.minimiser import minimise
from fastcosmo.fits.mock_fits import MockFitter
from fastcosmo.fits.mocks import mock_tables
from fastcosmo.fits.search import ManyStarts, scattered
from fastcosmo.inference.landmarks import scatter
from fastcosmo.models.theory import Theory

MISS = 0.01
TRUTH = {"Omega_k0": 0.0, "w0": -1.0, "wa": 0.0, "A": 0.0, "z_switch": 2.6}

WAVE = fc.Model("wave", w=lambda z, A, f: A * math.sin(f * math.log1p(z)) - 1, bounds={"A": (-1, 1), "f": (1, 12)})
TRANSITION = fc.Model(
    "transition",
    w=lambda z, A, z_t: A * (1 - math.tanh((z - z_t) / 0.25)) / 2 - 1,
    bounds={"A": (-1, 1), "z_t": (0.1, 2)},
)

CASES = {
    "DESI and Pantheon+": ("desi_dr2 pantheon_plus", {}),
    "DESI, the CMB and Pantheon+": ("desi_dr2 cmb pantheon_plus", {}),
    "DESI alone": ("desi_dr2", {}),
    "Union3 alone": ("union3", {}),
    "chronometers alone": ("chronometers", {}),
    "curved": ("desi_dr2 union3", {"curved": True}),
    "narrow bounds": ("desi_dr2 union3", {"bounds": {"w0": (-1, 1), "wa": (-0.5, 0.3)}}),
    "a round constraint": ("desi_dr2 union3", {"constraint": lambda w0, wa: (w0 + 1) ** 2 + (wa / 4) ** 2 < 0.01}),
    "a constraint with a gap": ("desi_dr2 union3", {"constraint": lambda wa: not 0.1 < wa < 0.5}),
    "masers": ("desi_dr2 megamasers", {"model": "wcdm"}),
    "the CMB alone, which leaves w0 free": ("cmb", {"model": "wcdm"}),
    "an oscillating w": ("desi_dr2 union3", {"model": WAVE}),
    "ΛsCDM, whose χ² jumps": ("desi_dr2", {"model": "lscdm"}),
    "a transition in w": ("desi_dr2 union3", {"model": TRANSITION}),
}


class Straying:
    def __init__(self, seed):
        self._rng = np.random.default_rng(seed)

    def standard_normal(self, shape):
        return self._rng.standard_normal(shape) * np.resize([1, 1, 1, 1.8], shape[-2])[:, None]


def excesses(case, mocks, pilots=64, more_starts=0, seed=1):
    """Each mock's χ² less the lowest that the general minimiser finds, from a real fit's starts and some more."""
    names, options = CASES[case]
    theory = Theory.checked(**{"model": "w0wacdm"} | options)
    data = gather("excesses", [getattr(fc.datasets, name)() for name in names.split()], theory, None, True, {})
    combined = Combined(data, theory)
    start = np.array([TRUTH.get(*each) for each in zip(combined.names, combined.start, strict=True)])
    truth = ManyStarts(combined, start, TRUTH).best()
    pilot = mock_tables(combined, truth, pilots, np.random.default_rng([seed, 0]))
    tables = mock_tables(combined, truth, mocks, Straying([seed, 1]))
    found = MockFitter(combined, truth.point, (), pilot).fit(tables, np.tile(truth.point, (mocks, 1)))
    more = scatter(truth.point, combined.box, list(range(len(theory.names))), more_starts)
    starts = np.vstack([scattered(combined, truth.point), more])
    numbered = np.column_stack([np.tile(starts, (mocks, 1)), np.repeat(np.arange(mocks), len(starts))])
    thorough = minimise(combined, tables, numbered, combined.free()).chi2.reshape(mocks, -1).min(axis=1)
    reached = combined.evaluate(tables, np.column_stack([found.params, np.arange(mocks)])).chi2
    np.testing.assert_allclose(found.chi2, reached, rtol=0, atol=1e-6)
    return found.chi2 - thorough
