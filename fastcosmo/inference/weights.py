"""Importance weights, given as logarithms."""

import numpy as np

from ..checks import Floats, Indices


def log_mean_exp(log_weights: Floats) -> float:
    top = log_weights.max()
    return float(top + np.log(np.exp(log_weights - top).sum() / len(log_weights)))


def efficiency(log_weights: Floats) -> float:
    """Kish's effective sample size, as a share of the number of weights."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights**2).sum() / len(weights))


def resample(log_weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Systematic resampling: each index appears its expected number of times, rounded up or down."""
    return np.arange(len(log_weights)).repeat(copies_of(np.exp(log_weights - log_weights.max()), count, rng))


def copies_of(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """How many times `resample` takes each of these weights, which are not logarithms."""
    cumulative = weights.cumsum()
    taken = (cumulative / cumulative[-1] * count + (1 - rng.random())).astype(np.int64)
    np.minimum(taken, count, out=taken)
    taken[1:] -= taken[:-1]
    return taken


def shuffled(copies: Indices, rng: np.random.Generator) -> Indices:
    """Rows in a random order, but with the `copies` of each side by side, as a Markov chain has them.

    Tools that count effective samples by autocorrelation would take scattered copies for independent samples.
    """
    distinct = rng.permutation(np.flatnonzero(copies))
    return distinct.repeat(copies[distinct])
