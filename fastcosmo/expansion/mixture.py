"""The posterior of the Gaussian process if the data were linear in ln h: a Gaussian for each cell of (σ_f, ℓ)."""

import numpy as np

from ..checks import Floats
from ..errors import InputError
from ..inference.weights import log_mean_exp
from ..kernels.elementary import matmul
from ..kernels.expansion.mixture import realise, solve_cells
from ..kernels.expansion.nodes import Indices
from ..models.background import Background
from ..models.nodes import NODES
from ..probes.joint import JointLikelihood
from ..probes.nodal import NodeLikelihood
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
        self.log_prior = prior.log_cell_masses(options.hyperprior)
        curves, ranks = prior.modes()
        count = len(self.templates)
        self.ranks = ranks + count
        self.most = int(self.ranks.max())
        self.modes = np.empty((len(curves), self.most, NODES))
        self.modes[:, :count] = self.templates
        self.modes[:, count:] = curves[:, :, :1] - curves
        self.scales = np.tile(prior.AMPLITUDES, (self.most, 1))
        self.scales[:count] = np.array(self.spreads)[:, None]
        self.factors = np.empty((len(curves), self.most, *self.scales.shape))
        self.centres = np.zeros((len(curves), *self.scales.shape))

        about = np.zeros(NODES)
        for _ in range(_MAX_LINEARISATIONS):
            linear = likelihood.linearised(self.ln_h_mean + about)
            self._solve(linear, about)
            likely = np.flatnonzero(self.probabilities > 1e-4)
            means = self.realise(likely, np.zeros((len(likely), self.most)))[1]
            step = np.average(means, axis=0, weights=self.probabilities[likely])[None] - about
            if abs(likelihood.chi2(self.curves(about + step)) - linear.chi2(step)).item() < _SETTLED:
                break
            about = about + step[0] * min(1.0, _LONGEST_STEP / np.abs(step).max())

    def curves(self, y: Floats) -> Background:
        return Background.flat(self.grid, self.ln_h_mean + y)

    def draw_cells(self, count: int, rng: np.random.Generator) -> Indices:
        return rng.choice(len(self.probabilities), count, p=self.probabilities)

    def realise(self, cells: Indices, noise: Floats) -> tuple[Floats, Floats, Floats]:
        """What unit noise picks in each cell: the modes' coefficients, y, and ln(prior / mixture)."""
        coefficients = np.zeros(noise.shape)
        y = np.empty((len(cells), NODES))
        log_ratios = np.empty(len(cells))
        realise(
            self.modes, self.ranks, self.scales, self.factors, self.centres, cells, noise, coefficients, y, log_ratios
        )
        return coefficients, y, log_ratios + self._log_ratios[cells]

    def _solve(self, linear: NodeLikelihood, about: Floats) -> None:
        """Condition every cell on a χ² that is quadratic in y − about."""
        fisher = linear.fisher.copy()
        score = linear.score + matmul(about[None], fisher)[0]
        log_determinants = np.empty((len(self.ranks), len(prior.AMPLITUDES)))
        for length, rank in enumerate(self.ranks.tolist()):
            modes = self.modes[length, :rank]
            factor = self.factors[length]
            precision = matmul(matmul(modes, fisher), modes.T.copy())
            solve_cells(precision, modes @ score, self.scales, factor, self.centres[length])
            log_determinants[length] = -np.log(factor.diagonal()[:, :rank]).sum(axis=1)
        log_evidences = 0.5 * (self.centres**2).sum(axis=1) - log_determinants
        if np.isnan(log_evidences).any():
            raise InputError(
                "rounding swamps what these data say of the expansion, as when a diagram's redshifts are too close "
                "together to fix its trend; use a wider range of redshift, or trend=False"
            )
        log_masses = self.log_prior + log_evidences.ravel()
        self.log_probabilities = log_masses - log_mean_exp(log_masses) - np.log(len(log_masses))
        self.probabilities = np.exp(self.log_probabilities)
        self._log_ratios = self.log_prior - log_determinants.ravel() - self.log_probabilities
