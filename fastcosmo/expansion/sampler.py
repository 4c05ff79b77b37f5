"""Draws from the exact posterior of the Gaussian process, with its hyperparameters marginalised.

Linearising the data in ln h makes the posterior a mixture of Gaussians, one for each cell of (σ_f, ℓ). Particles
drawn from that mixture are carried to the exact posterior by sequential Monte Carlo. For the published probes the
mixture is all but exact and one resampling does it; where plain importance weights would collapse, it takes stages.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..checks import Floats, Indices
from ..errors import warn_unconverged
from ..inference.tabulated import Tabulated
from ..inference.weights import efficiency, log_mean_exp, resample
from ..kernels._matrices import matmul
from ..models.background import Background
from ..models.nodes import INTERVALS
from ..progress import Advance
from . import prior
from .mixture import Mixture, curves_about

Chi2 = Callable[[Background], Floats]

_FEWEST_PARTICLES = 1000
_SPARE = 1.1
_ALL_BUT_EXACT = 0.98  # Weights of this efficiency scatter by 14%.
_STAGE_EFFICIENCY = 0.7
_MEMORY = 0.15  # Particles move until their correlation with where they started is below this.
_MAX_SWEEPS = 400
_LANDMARKS = slice(INTERVALS // 4, None, INTERVALS - INTERVALS // 4)


@dataclass
class Particles:
    """Each is a cell and the unit noise that picks a curve in it. `log_weights` is ln(exact / mixture)."""

    cells: Indices
    noise: Floats
    shifts: Floats
    phi: Floats
    landmarks: Floats  # The curve's g at two nodes.
    log_weights: Floats

    @classmethod
    def at(cls, mixture: Mixture, cells: Indices, noise: Floats, chi2: Chi2) -> "Particles":
        shifts, phi, log_ratios = mixture.realise(cells, noise)
        curves = curves_about(mixture.grid, mixture.ln_h_mean, mixture.templates, shifts, phi)
        return cls(cells, noise, shifts, phi, curves.shapes[:, _LANDMARKS], log_ratios - 0.5 * chi2(curves))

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
        traits = np.array([*divmod(self.cells, len(prior.AMPLITUDES)), *self.landmarks.T, self.log_weights])
        traits -= traits.mean(axis=1, keepdims=True)
        return traits / (traits.std(axis=1, keepdims=True) + 1e-300)


@dataclass(frozen=True, eq=False, repr=False)
class Histories:
    """Equally weighted draws of φ on the nodes, of the shifts in the mean's Ωm, w0 and wa, and of σ_f and ℓ.

    `weight_efficiency` is the effective share of the draws that plain importance sampling would have kept.
    """

    phi: Floats
    omega_shift: Floats
    w0_shift: Floats
    wa_shift: Floats
    sigma_f: Floats
    length: Floats
    effective_size: float
    converged: bool
    weight_efficiency: float
    log_bayes_factor: float
    log_bayes_factor_error: float


def sample_posterior(
    mixture: Mixture, chi2: Chi2, draws: int, null: float, rng: np.random.Generator, advance: Advance
) -> Histories:
    """Draw from the posterior whose exact χ² is `chi2`. The Bayes factor is against a model of evidence e^null."""
    count = round(_SPARE * max(draws, _FEWEST_PARTICLES))
    cells = mixture.draw_cells(count, rng)
    # Most cells have few modes, and a particle needs noise for the others only if it is to move.
    ranks = mixture.ranks[cells // len(prior.AMPLITUDES)]
    particles = Particles.at(mixture, cells, rng.standard_normal(ranks.sum()), chi2)
    plain_efficiency = efficiency(particles.log_weights)
    if plain_efficiency > _ALL_BUT_EXACT:
        run = _reweight(particles, plain_efficiency, draws, rng)
    else:
        used = np.arange(mixture.ranks.max()) < ranks[:, None]
        noise = np.empty(used.shape)
        noise[used] = particles.noise
        noise[~used] = rng.standard_normal(np.count_nonzero(~used))
        run = _temper(replace(particles, noise=noise), mixture, chi2, draws, rng, advance)
    if not run.converged:
        message = f"the reconstruction has not converged: its draws were still correlated after {_MAX_SWEEPS} moves"
        warn_unconverged(message)

    lengths, amplitudes = divmod(run.particles.cells[run.kept], len(prior.AMPLITUDES))
    omega_shift, w0_shift, wa_shift = run.particles.shifts.T.take(run.kept, axis=1)
    return Histories(
        phi=run.particles.phi.take(run.kept, axis=0),
        omega_shift=omega_shift,
        w0_shift=w0_shift,
        wa_shift=wa_shift,
        sigma_f=prior.AMPLITUDES[amplitudes],
        length=prior.LENGTHS[lengths],
        effective_size=run.effective_size,
        converged=run.converged,
        weight_efficiency=plain_efficiency,
        log_bayes_factor=float(run.log_evidence - null),
        log_bayes_factor_error=run.log_evidence_variance**0.5,
    )


class _Run(NamedTuple):
    """The particles, which of them are `kept`, and what was learnt on the way."""

    particles: Particles
    kept: Indices
    effective_size: float
    log_evidence: float
    log_evidence_variance: float
    converged: bool


def _reweight(particles: Particles, share: float, draws: int, rng: np.random.Generator) -> _Run:
    """Resample once. With so high an effective `share`, and particles to spare, hardly any is taken twice."""
    log_weights = particles.log_weights
    kept = rng.permutation(resample(log_weights, draws, rng))
    size = min(draws / _copies(kept), len(log_weights) * share)
    variance = max(1 / share - 1, 0) / len(log_weights)
    return _Run(particles, kept, size, log_mean_exp(log_weights), variance, True)


def _temper(
    particles: Particles, mixture: Mixture, chi2: Chi2, draws: int, rng: np.random.Generator, advance: Advance
) -> _Run:
    """Bring in the weights by stages, resampling and moving the particles at each."""
    count = len(particles.cells)
    remaining = stride = 1.0
    excess = log_evidence = log_variance = 0.0
    converged = True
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
        excess = (excess + _copies(index) - 1) * memory**2
        converged &= memory < _MEMORY
    kept = rng.permutation(count)[:draws]
    size = draws / (1 + excess * draws / count)
    return _Run(particles, kept, size, log_evidence, log_variance, converged)


def _copies(index: Indices) -> float:
    """How many times a chosen particle was chosen, on average."""
    return float(np.mean(np.bincount(index)[index]))


def null_log_evidence(mixture: Mixture, chi2: Chi2) -> float:
    """ln of the evidence for ΛCDM: σ_f = 0, and only the mean's Ωm floats."""
    line = np.array([mixture.ln_h_mean, mixture.spreads[0] * mixture.templates[0]])

    def chi2_along(x: Floats) -> Floats:
        return x**2 + chi2(Background.flat(mixture.grid, matmul(np.array([np.ones(len(x)), x]).T, line)))

    if not mixture.spreads[0]:
        return -0.5 * float(chi2_along(np.zeros(1))[0])
    curve = Tabulated.scan(chi2_along, -10, 10)
    return curve.log_integral - 0.5 * np.log(2 * np.pi)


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
    start = particles.traits()
    count = len(particles.cells)
    shape = len(prior.LENGTHS), len(prior.AMPLITUDES)
    for _ in range(_MAX_SWEEPS):
        # A Crank–Nicolson step leaves the mixture invariant. At full stride it is a fresh draw from it.
        cells = mixture.draw_cells(count, rng) if stride == 1 else particles.cells
        noise = np.sqrt(1 - stride**2) * particles.noise + stride * rng.standard_normal(particles.noise.shape)
        proposed = Particles.at(mixture, cells, noise, chi2)
        moved = particles.accept(proposed, power * (proposed.log_weights - particles.log_weights), rng)
        stride = min(1.0, stride * np.exp(moved - 0.3))
        if moved < 0.7 or stride < 1:
            # Then the hyperparameters need steps of their own. Wrapping round keeps the proposal symmetric.
            near = np.unravel_index(particles.cells, shape) + rng.integers(-2, 3, (2, count))
            proposed = Particles.at(mixture, np.ravel_multi_index(near, shape, mode="wrap"), particles.noise, chi2)
            odds = mixture.log_probabilities[proposed.cells] - mixture.log_probabilities[particles.cells]
            particles.accept(proposed, odds + power * (proposed.log_weights - particles.log_weights), rng)
        advance(1)
        memory = float(np.abs(np.mean(start * particles.traits(), axis=1)).max())
        if memory < _MEMORY:
            break
    return stride, memory
