"""The posterior of any model, by adaptive importance sampling or by emcee."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..checks import Floats
from ..errors import InputError
from ..inference.adaptive import Landmarks, Sampled, adapt, sample
from ..inference.chains import run_emcee
from ..inference.posterior import Samples
from ..inference.scanning import scan_parameter
from ..kernels.fits.chi2 import Evaluated, Tables
from ..progress import progress_bar
from .combined import Combined
from .goodness import early_faults
from .search import Best, ManyStarts, survey
from .solution import FitSampling, Solution

# A minimum this far above the best one holds too little of the posterior to matter, however wide it is.
_RIVAL_CHI2 = 25.0
_MOST_RIVALS = 3
_CHECKED_SAMPLES = 32
_DECADES = 12
_TYPICAL = 1000
_MOST_EARLY_DARK = 0.01


def draw(combined: Combined, sampling: FitSampling, seed: int) -> Solution:
    """Samples of the model's parameters, of the scales that the data fix, and of the candles' relations."""
    rng = np.random.default_rng(seed)
    search = ManyStarts(combined, combined.start)
    best = search.best()
    _refuse_stray_scales(combined, best)
    if not combined.names:
        return _one_universe(combined, best, sampling, rng)
    tables = combined.tables(best.quadratic)
    modes = np.array([best.point, *search.points[1:][search.minima[1:] < best.chi2 + _RIVAL_CHI2][:_MOST_RIVALS]])
    covariances = np.array([_covariance(combined, tables, mode) for mode in modes])
    log_integral = error = None
    around = survey(combined, best)
    found: Samples | Sampled
    if sampling.method == "emcee":
        found = run_emcee(
            partial(_log_density, combined, combined.tables(combined.curves.without_candles()), exact=True),
            best.point,
            covariances[0] / 4,
            seed=seed,
            effective_size=sampling.effective_size,
            max_steps=sampling.max_steps,
            progress=sampling.progress,
        )
        log_density = np.asarray(found.log_likelihood)
    else:
        found, offset = _weigh(combined, tables, modes, covariances, around.landmarks, sampling, rng)
        log_density = found.log_density + offset
        log_integral = found.log_evidence + offset
        error = found.log_evidence_error

    points = found.samples
    with_relations = sampling.relations and bool(combined.curves.candles)
    at = combined.evaluate_fully(tables, points, curves=with_relations)
    if at.chi2.min() < best.chi2 - 0.01:  # The sampler has found a minimum that the search missed.
        best = min(best, ManyStarts(combined, _held(combined, points[at.chi2.argmin()])).best(), key=lambda b: b.chi2)
    edges = {name: (low - best.chi2, high - best.chi2) for name, (low, high) in around.edges(points).items()}
    relations = combined.curves.sample(combined.background(at).shapes, rng) if with_relations else []
    samples = np.column_stack([combined.columns(at, combined.reported), *combined.draw_magnitudes(at, rng), *relations])
    log_likelihood = -at.chi2 / 2
    if combined.curves.candles and sampling.relations:  # What was sampled takes the place of their quadratic.
        log_likelihood += log_density - _log_density(combined, tables, points)
    solution = Solution(
        best=best,
        values=combined.values(best.point),
        samples=Samples.of(samples, found.effective_size, found.converged, log_likelihood),
        log_integral=log_integral,
        log_integral_error=error,
        profile_interval=_interval(combined, best) if combined.theory.is_flat_lcdm and sampling.relations else None,
        edge_delta_chi2=edges,
        typical=points[:: max(len(points) // _TYPICAL, 1)],
    )
    return _without_early_dark_energy(combined, at, solution) if combined.theory.has_radiation else solution


def _without_early_dark_energy(combined: Combined, at: Evaluated, solution: Solution) -> Solution:
    """Leave out the few samples that have much of it, which the early data assume away.

    Their far smaller r_d would rule its standard deviation. They stay only where the fit is not valid anyway.
    """
    is_kept = combined.columns(at, ["dark_share"])[:, 0] <= _MOST_EARLY_DARK
    share = 1 - float(is_kept.mean())
    if not share or early_faults(combined, solution.typical):
        return solution
    every = solution.samples
    log_likelihood = None if every.log_likelihood is None else every.log_likelihood[is_kept]
    caution = (
        f"left out {100 * share:.2g}% of the posterior, where dark energy is over {_MOST_EARLY_DARK:.0%} of all at or "
        "before recombination"
    )
    return replace(
        solution,
        samples=Samples.of(every.samples[is_kept], every.effective_size * (1 - share), every.converged, log_likelihood),
        log_integral=None if solution.log_integral is None else solution.log_integral + math.log1p(-share),
        cautions=(caution,),
    )


def _one_universe(combined: Combined, best: Best, sampling: FitSampling, rng: np.random.Generator) -> Solution:
    """With no parameter to move, only the supernovae's M and the candles' relations have a posterior."""
    curves = combined.curves
    size = sampling.effective_size
    relations = curves.sample(np.tile(best.shape, (size, 1)), rng) if sampling.relations else []
    tables = combined.tables(curves.without_candles())
    magnitudes = combined.draw_magnitudes(combined.evaluate_fully(tables, np.empty((size, 0))), rng)
    return Solution(
        best=best,
        values=combined.values(best.point),
        samples=Samples.of(np.column_stack([np.empty((size, 0)), *magnitudes, *relations]), sampling.effective_size),
        log_integral=float(_log_density(combined, tables, best.point[None], exact=True)[0]),
        log_integral_error=0.0,
        profile_interval=None,
    )


def _weigh(
    combined: Combined,
    tables: Tables,
    modes: Floats,
    covariances: Floats,
    landmarks: Landmarks,
    sampling: FitSampling,
    rng: np.random.Generator,
) -> tuple[Sampled, float]:
    """Importance samples, and what to add to their ln evidence."""
    quick: Callable[[Floats], Floats] = partial(_log_density, combined, tables)
    with progress_bar(sampling.progress, "sampling", None, " models") as advance:
        proposal, _ = adapt(quick, modes, covariances, rng, sampling.effective_size)
        found = sample(quick, proposal, rng, sampling.effective_size, advance, landmarks)
        if not combined.curves.candles:
            return found, 0.0
        # The candles' quadratic shifts no mean by more sigmas than the sd of its own error in ln L.
        # So it can stand for them where that is below the noise of the samples.
        exact = partial(_log_density, combined, combined.tables(combined.curves.without_candles()), exact=True)
        extremes = [*found.samples.argmin(axis=0), *found.samples.argmax(axis=0)]
        points = found.samples[[*range(_CHECKED_SAMPLES), *extremes]]
        errors = exact(points) - quick(points)
        typical = errors[:_CHECKED_SAMPLES]
        if typical.std() < sampling.effective_size**-0.5 and np.ptp(errors) < 0.5:
            return found, float(typical.mean())
        return sample(exact, found.proposal, rng, sampling.effective_size, advance, landmarks), 0.0


def _log_density(combined: Combined, tables: Tables, points: Floats, exact: bool = False) -> Floats:
    """−χ²/2 within the bounds, as a density in the parameters. If `exact`, the tables leave the candles out."""
    low, high = combined.ranges
    inside = np.ones(len(points), dtype=bool)
    for k, column in enumerate(points.T):
        inside &= column > 0 if combined.is_loose[k] else (low[k] <= column) & (column <= high[k])
    log_density = np.full(len(points), -np.inf)
    points = points.compress(inside, axis=0)
    with_candles = exact and bool(combined.curves.candles)
    at = combined.evaluate(tables, points, curves=with_candles)
    values = -0.5 * at.chi2 + combined.log_scale_prior(at)
    # The prior is flat in the scale, and not in its ratio to the best.
    for k in np.flatnonzero(combined.is_loose).tolist():
        scale = combined.columns(at, [combined.names[k]])[:, 0]
        allowed = (low[k] <= scale) & (scale <= high[k]) & (values > -np.inf)
        values = np.where(allowed, values + np.log(np.where(allowed, scale / points[:, k], 1)), -np.inf)
    if with_candles and (possible := values > -np.inf).any():
        values[possible] += combined.curves.log_evidence(combined.background(at).shapes[possible])
    log_density[inside] = values
    return log_density


def _covariance(combined: Combined, tables: Tables, mode: Floats) -> Floats:
    """A Gaussian guess about a minimum, no wider than the bounds."""
    widths = np.where(combined.is_loose, 1.0, np.diff(combined.ranges, axis=0)[0])
    size = len(mode)
    lengths = _step_lengths(combined, tables, mode, 1e-4 * widths)
    steps = np.diag(lengths)
    offsets = [first * steps[:, None] + second * steps for first, second in ((1, 1), (1, -1), (-1, 1), (-1, -1))]
    chi2 = combined.evaluate(tables, mode + np.reshape(offsets, (-1, size))).chi2.reshape(4, size, size)
    if not np.isfinite(chi2).all():
        return np.diag((100 * lengths) ** 2)
    # Of χ²/2, in units of the steps. On a bound, its slope confines the posterior too.
    hessian = (chi2[0] - chi2[1] - chi2[2] + chi2[3]) / 8
    slopes = (chi2[0] - chi2[3]).diagonal() / 8
    curvatures, axes = np.linalg.eigh(hessian + np.diag(slopes**2 / 2))
    precision = (axes * np.maximum(curvatures, 0)) @ axes.T + np.diag(12 * (lengths / widths) ** 2 + 1e-13)
    return np.linalg.inv(precision) * np.outer(lengths, lengths)


def _step_lengths(combined: Combined, tables: Tables, mode: Floats, longest: Floats) -> Floats:
    """For each parameter, `longest` or a power of ten less, so that a step to either side hardly changes χ²."""
    lengths = longest * 0.1 ** np.arange(_DECADES)[:, None]
    offsets = np.multiply.outer([1, -1], lengths[:, :, None] * np.eye(len(mode)))
    chi2 = combined.evaluate(tables, np.vstack([mode, mode + offsets.reshape(-1, len(mode))])).chi2
    gentle = (abs(chi2[1:] - chi2[0]) < 1).reshape(offsets.shape[:-1])
    both, either = gentle.all(axis=0), gentle.any(axis=0)  # Beside a wall, no step is short enough for both.
    return lengths[np.where(both.any(axis=0), both.argmax(axis=0), either.argmax(axis=0)), range(len(mode))]


def _held(combined: Combined, point: Floats) -> Floats:
    return np.where(combined.is_loose, 1.0, point)


def _refuse_stray_scales(combined: Combined, best: Best) -> None:
    values = combined.values(best.point)
    for name in (*combined.scales.loose, *combined.bounded_derived):
        value = values[name]
        low, high = combined.theory.range(name)
        if not low <= value <= high:
            raise InputError(
                f"the {combined.data.label} give {name} = {value:.4g}, outside its prior [{low:g}, {high:g}]; "
                "check their units, or give bounds"
            )


def _interval(combined: Combined, best: Best) -> tuple[float, float]:
    """The ends of Ωm at Δχ² = 1."""
    objective = combined.objective(combined.tables(best.quadratic), best.point)
    interval = scan_parameter(objective, "Omega_m0", best.point[:1], 0, fit=False).curve.interval(0.682689492)
    return interval.lower, interval.upper
