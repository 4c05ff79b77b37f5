"""The posterior of the Gaussian process if the data were linear in ln h: a Gaussian for each cell of (σ_f, ℓ)."""

from functools import partial

import numpy as np

from ..checks import Floats, Indices
from ..errors import InputError
from ..kernels._matrices import matmul
from ..kernels.expansion._curves import Cells, histories
from ..kernels.pool import run_chunks
from ..models.background import Background
from ..models.nodes import NODES, Grid
from ..probes.joint import JointLikelihood
from . import prior
from .flat import mean_function
from .options import ReconstructionOptions

_MAX_LINEARISATIONS = 20
_SETTLED = 0.05  # How far the linear χ² of the mean may be from the exact one.
_LONGEST_STEP = 0.5  # In ln h.


class Mixture:
    """The posterior of y = ln(h / h_mean), linearised about that posterior's own mean.

    The first modes of every length are the mean function's `templates`, and the others are those of −[φ − φ(0)].
    """

    def __init__(self, likelihood: JointLikelihood, omega_m: float, options: ReconstructionOptions) -> None:
        self.grid = likelihood.grid
        self.spreads = options.spreads
        self.ln_h_mean, self.templates = mean_function(omega_m, self.grid.redshifts())
        log_prior = prior.log_cell_masses(options.hyperprior)
        self._cells = Cells(self.templates, np.array(self.spreads), *prior.modes(), prior.AMPLITUDES, log_prior)
        self.ranks = self._cells.ranks

        about = np.zeros(NODES)
        for _ in range(_MAX_LINEARISATIONS):
            linear = likelihood.linearised(self.ln_h_mean + about)  # It is quadratic in y − about.
            mean = self._cells.solve(linear.fisher, linear.score + matmul(about[None], linear.fisher)[0])
            if np.isnan(mean).any():
                raise InputError(
                    "rounding swamps what these data say of the expansion, as when a diagram's redshifts are too close "
                    "together to fix its trend; use a wider range of redshift, or trend=False"
                )
            step = mean - about
            exact = likelihood.chi2(Background.flat(self.grid, (self.ln_h_mean + mean)[None]))
            if abs(exact - linear.chi2(step[None])).item() < _SETTLED:
                break
            about = about + step * min(1.0, _LONGEST_STEP / np.abs(step).max())
        self.log_probabilities = self._cells.log_probabilities
        self._cumulative = np.exp(self.log_probabilities).cumsum()

    def draw_cells(self, count: int, rng: np.random.Generator) -> Indices:
        return self._cumulative.searchsorted(rng.uniform(0, self._cumulative[-1], count))

    def realise(self, cells: Indices, noise: Floats) -> tuple[Floats, Floats, Floats]:
        """What unit noise picks in each cell: the shifts of the mean's parameters, φ, and ln(prior / mixture).

        The noise has a row for each cell, or else only as many numbers as each has modes, end to end.
        """
        return self._cells.realise(cells, noise.ravel(), noise.shape[1] if noise.ndim == 2 else 0)


def curves_about(grid: Grid, mean: Floats, templates: Floats, shifts: Floats, phi: Floats) -> Background:
    """The flat universes with ln h = mean + shifts · templates − [φ − φ(0)], for each of phi[draw, node]."""
    ln_h, shapes = np.empty((2, *phi.shape))
    task = partial(histories, mean, templates, shifts, np.ascontiguousarray(phi), grid.spacing, ln_h, shapes)
    run_chunks(task, len(phi), 3.5e-9 * len(mean))
    return Background(grid, shapes, ln_h)
