"""Draws from the exact posterior of the Gaussian process, with its hyperparameters marginalised.

Linearising the distances in ln h makes the posterior a mixture of Gaussians, one for each cell of (σ_f, ℓ). Particles
drawn from that mixture are carried to the exact posterior by sequential Monte Carlo. For supernovae the mixture is all
but exact and one stage does it; where plain importance weights would collapse, it takes more.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from ..errors import ConvergenceWarning
from ..inference.tabulated import Tabulated
from ..inference.weights import efficiency, log_mean_exp, resample
from ..kernels.elementary import matmul
from ..kernels.expansion.mixture import realise, solve_cells
from ..kernels.expansion.nodes import Indices, shape_jacobian, shapes_of
from ..kernels.pool import run_chunks
from ..probes.nodes import INTERVALS, NODES
from ..progress import Advance
from . import prior
from .flat import mean_function
from .likelihood import NodeLikelihood

Chi2 = Callable[[Floats], Floats]

_FEWEST_PARTICLES = 1000
_STAGE_EFFICIENCY = 0.7
_MEMORY = 0.15  # Particles move until their correlation with where they started is below this.
_MAX_SWEEPS = 400


class Mixture:
    """The posterior of y = ln(h / h_mean) if the distances were linear in it, about that posterior's own mean."""

    def __init__(self, likelihood: NodeLikelihood, omega_m: float, spread: float, hyperprior: str) -> None:
        self.spacing, self.spread = likelihood.grid.spacing, spread
        self.ln_h_mean, self.template = mean_function(omega_m, likelihood.grid.redshifts())
        curves, ranks = prior.modes()
        self.modes, self.ranks = np.empty((len(curves), curves.shape[1] + 1, NODES)), ranks + 1
        self.modes[:, 0], self.modes[:, 1:] = self.template, curves[:, :, :1] - curves
        self.log_prior = prior.log_cell_masses(hyperprior)

        about = np.zeros(NODES)
        for _ in range(20):
            linear_chi2 = self._linearise(likelihood, about)
            likely = np.flatnonzero(self.probabilities > 1e-4)
            means = self._realise(likely, np.zeros((len(likely), self.modes.shape[1])))[1]
            mean = np.average(means, axis=0, weights=self.probabilities[likely])
            if abs(likelihood.chi2(self.shapes(mean[None]))[0] - linear_chi2(mean)) < 0.05:
                break
            about = about + (mean - about) * min(1.0, 0.5 / np.abs(mean - about).max())

    def shapes(self, y: Floats) -> Floats:
        return shapes_of(self.ln_h_mean + y, self.spacing)

    def _linearise(self, likelihood: NodeLikelihood, about: Floats) -> Callable[[Floats], float]:
        jacobian = shape_jacobian(self.ln_h_mean + about, self.spacing)
        at_zero = self.shapes(about[None]) - matmul(about[None], jacobian)
        pulled = matmul(jacobian, likelihood.fisher.copy())
        fisher = matmul(pulled, np.ascontiguousarray(jacobian.T))
        score = (jacobian * likelihood.score - pulled * at_zero).sum(axis=1)
        self.factors, self.centres, self.log_determinants, log_evidences = solve_cells(
            self.modes, self.ranks, prior.AMPLITUDES, self.spread, fisher, score
        )
        log_masses = self.log_prior + log_evidences
        self.log_probabilities = log_masses - log_mean_exp(log_masses) - np.log(len(log_masses))
        self.probabilities = np.exp(self.log_probabilities)
        return lambda y: likelihood.chi2(at_zero + matmul(y[None], jacobian))[0]

    def _realise(self, cells: Indices, noise: Floats) -> tuple[Floats, Floats, Floats]:
        return realise(self.modes, self.ranks, prior.AMPLITUDES, self.spread, self.factors, self.centres, cells, noise)

    def draw_cells(self, count: int, rng: np.random.Generator) -> Indices:
        return rng.choice(len(self.probabilities), count, p=self.probabilities)

    def particles(self, cells: Indices, noise: Floats, chi2: Chi2) -> "Particles":
        coefficients, shapes, log_ratios = np.empty(noise.shape), np.empty((len(cells), NODES)), np.empty(len(cells))

        def task(i: int, j: int) -> None:
            coefficients[i:j], y, log_ratios[i:j] = self._realise(cells[i:j], noise[i:j])
            shapes[i:j] = self.shapes(y)

        run_chunks(task, len(cells), 1.5e-6)
        by_cell = self.log_prior - self.log_determinants - self.log_probabilities
        log_weights = by_cell[cells] + log_ratios - 0.5 * chi2(shapes)
        return Particles(cells, noise, coefficients, shapes[:, [INTERVALS // 4, INTERVALS]], log_weights)

    def null_log_evidence(self, chi2: Chi2) -> float:
        """ln of the evidence for σ_f = 0, where only the mean's Ωm floats."""
        if not self.spread:
            return -0.5 * float(chi2(self.shapes(np.zeros((1, NODES))))[0])
        curve = Tabulated.scan(lambda x: x**2 + chi2(self.shapes(np.outer(self.spread * x, self.template))), -10, 10)
        return curve.log_integral - 0.5 * np.log(2 * np.pi)


@dataclass
class Particles:
    """Each is a cell and the unit noise that picks a curve in it. `log_weights` is ln(exact / mixture)."""

    cells: Indices
    noise: Floats
    coefficients: Floats
    probes: Floats
    log_weights: Floats

    def take(self, index: Indices) -> "Particles":
        return Particles(*(array[index] for array in vars(self).values()))

    def accept(self, proposed: "Particles", log_ratio: Floats, rng: np.random.Generator) -> float:
        """One Metropolis step. Returns the share that moved."""
        moved = rng.standard_exponential(len(log_ratio)) > -log_ratio
        for mine, theirs in zip(vars(self).values(), vars(proposed).values(), strict=True):
            mine[moved] = theirs[moved]
        return float(moved.mean())

    def traits(self) -> Floats:
        """Standardised quantities whose memory tells how far the particles have moved."""
        traits = np.array([*divmod(self.cells, len(prior.AMPLITUDES)), *self.probes.T, self.log_weights])
        traits -= traits.mean(axis=1, keepdims=True)
        return traits / (traits.std(axis=1, keepdims=True) + 1e-300)


@dataclass(frozen=True, eq=False, repr=False)
class Draws:
    """Equally weighted draws of φ on the nodes, of the shift in the mean's Ωm and of the hyperparameters.

    `weight_efficiency` is the effective share of the draws that plain importance sampling would have kept.
    """

    phi: Floats
    omega_shift: Floats
    sigma_f: Floats
    length: Floats
    effective_size: float
    converged: bool
    weight_efficiency: float
    log_bayes_factor: float
    log_bayes_factor_error: float


def sample_posterior(mixture: Mixture, chi2: Chi2, draws: int, rng: np.random.Generator, advance: Advance) -> Draws:
    """Carry particles from the mixture to the posterior whose exact χ² of shapes[curve, node] is `chi2`."""
    count = max(draws, _FEWEST_PARTICLES)
    noise = rng.standard_normal((count, mixture.modes.shape[1]))
    particles = mixture.particles(mixture.draw_cells(count, rng), noise, chi2)
    plain_efficiency = efficiency(particles.log_weights)
    remaining, stride, excess, log_evidence, log_variance, converged = 1.0, 1.0, 0.0, 0.0, 0.0, True
    while remaining:
        step = remaining
        while efficiency(step * particles.log_weights) < _STAGE_EFFICIENCY:
            step *= 0.8
        remaining -= step
        log_weights = step * particles.log_weights
        log_evidence += log_mean_exp(log_weights)
        log_variance += (1 / efficiency(log_weights) - 1) / count
        index = resample(log_weights, count, rng)
        particles = particles.take(index)
        stride, memory = _decorrelate(particles, mixture, chi2, 1 - remaining, stride, rng, advance)
        # Copies of one particle count as one, for as far as they remember it.
        excess = (excess + float(np.mean(np.bincount(index)[index])) - 1) * memory**2
        converged &= memory < _MEMORY
    if not converged:
        message = f"the reconstruction has not converged: its draws were still correlated after {_MAX_SWEEPS} moves"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)

    kept = particles.take(rng.permutation(count)[:draws])
    lengths, amplitudes = divmod(kept.cells, len(prior.AMPLITUDES))
    phi = np.empty((draws, NODES))
    for length in np.unique(lengths):
        phi[lengths == length] = matmul(kept.coefficients[lengths == length, 1:].copy(), prior.modes()[0][length])
    return Draws(
        phi,
        kept.coefficients[:, 0].copy(),
        prior.AMPLITUDES[amplitudes],
        prior.LENGTHS[lengths],
        draws / (1 + excess * draws / count),
        converged,
        plain_efficiency,
        float(log_evidence - mixture.null_log_evidence(chi2)),
        log_variance**0.5,
    )


def _decorrelate(
    particles: Particles,
    mixture: Mixture,
    chi2: Chi2,
    power: float,
    stride: float,
    rng: np.random.Generator,
    advance: Advance,
) -> tuple[float, float]:
    """Move the particles under mixture · weight^power until they forget their start. Returns stride and memory."""
    start, count = particles.traits(), len(particles.cells)
    shape = len(prior.LENGTHS), len(prior.AMPLITUDES)
    for _ in range(_MAX_SWEEPS):
        # A Crank–Nicolson step leaves the mixture invariant. At full stride it is a fresh draw from it.
        cells = mixture.draw_cells(count, rng) if stride == 1 else particles.cells
        noise = np.sqrt(1 - stride**2) * particles.noise + stride * rng.standard_normal(particles.noise.shape)
        proposed = mixture.particles(cells, noise, chi2)
        moved = particles.accept(proposed, power * (proposed.log_weights - particles.log_weights), rng)
        stride = min(1.0, stride * np.exp(moved - 0.3))
        if moved < 0.7 or stride < 1:
            # Then the hyperparameters need steps of their own. Wrapping round keeps the proposal symmetric.
            near = np.unravel_index(particles.cells, shape) + rng.integers(-2, 3, (2, count))
            proposed = mixture.particles(np.ravel_multi_index(near, shape, mode="wrap"), particles.noise, chi2)
            odds = mixture.log_probabilities[proposed.cells] - mixture.log_probabilities[particles.cells]
            particles.accept(proposed, odds + power * (proposed.log_weights - particles.log_weights), rng)
        advance(1)
        memory = float(np.abs(np.mean(start * particles.traits(), axis=1)).max())
        if memory < _MEMORY:
            break
    return stride, memory
