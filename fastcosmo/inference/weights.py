"""Importance weights, given as logarithms."""

import numpy as np

from ..checks import Floats, Indices


def log_mean_exp(log_weights: Floats) -> float:
    top = log_weights.max()
    return float(top + np.log(np.mean(np.exp(log_weights - top))))


def efficiency(log_weights: Floats) -> float:
    """Kish's effective sample size, as a share of the number of weights."""
    weights = np.exp(log_weights - log_weights.max())
    return float(np.mean(weights) ** 2 / np.mean(weights**2))


def resample(log_weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Systematic resampling: each index appears its expected number of times, rounded up or down."""
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
    return np.searchsorted(cumulative, (np.arange(count) + rng.random()) * (cumulative[-1] / count) * (1 - 1e-15))


def shuffled(rows: Indices, rng: np.random.Generator) -> Indices:
    """Resampled rows in a random order, but with the copies of each side by side, as a Markov chain has them.

    Tools that count effective samples by autocorrelation would take scattered copies for independent samples.
    """
    rows = rng.permutation(rows)
    places = np.arange(len(rows))
    first = np.full(rows.max() + 1, len(rows))
    np.minimum.at(first, rows, places)
    distinct = rows[first[rows] == places]
    return np.repeat(distinct, np.bincount(rows)[distinct])
