"""Gaussian-process priors, from celerite2."""

import functools
import math
from typing import Any

import numpy as np

from ..checks import Floats, Indices
from ..kernels._matrices import matmul
from ..models.nodes import INTERVALS, NODES

HYPERPRIORS = ("flat", "log-flat")
AMPLITUDE_EDGES = np.geomspace(1e-3, 1.0, 33)
# A stored φ is extended under the length of its cell, so these edges are part of the file format.
LENGTH_EDGES = np.geomspace(0.05, 2.0, 21)
# σ_f and ℓ are summed over cells about 20% wide, each standing at its geometric centre.
AMPLITUDES = np.sqrt(AMPLITUDE_EDGES[1:] * AMPLITUDE_EDGES[:-1])
LENGTHS = np.sqrt(LENGTH_EDGES[1:] * LENGTH_EDGES[:-1])

# Six complex terms follow the squared exponential to 3e-5, and factorise with this diagonal.
_TERMS = 6
_JITTER = 1e-8


def hyperprior_ranges(hyperprior: str) -> dict[str, tuple[float, float]]:
    """The ranges of σ_f and ℓ."""
    lowest = 0.0 if hyperprior == "flat" else float(AMPLITUDE_EDGES[0])
    return {"sigma_f": (lowest, float(AMPLITUDE_EDGES[-1])), "length": tuple(LENGTH_EDGES[[0, -1]].tolist())}


@functools.cache
def log_cell_masses(hyperprior: str) -> Floats:
    """ln of the prior probability of each cell, numbered length · len(AMPLITUDES) + amplitude."""
    if hyperprior == "flat":
        masses = np.outer(np.diff(LENGTH_EDGES), np.diff([0.0, *AMPLITUDE_EDGES[1:]]))
    else:
        masses = np.ones((len(LENGTHS), len(AMPLITUDES)))
    return np.log(masses / masses.sum()).ravel()


@functools.cache
def _unit_terms() -> tuple[np.ndarray, np.ndarray]:
    """The size and rate of each celerite term of exp(−Δ²/2).

    With x = ω²/2, the spectrum e^−x is replaced by 1/D(x), D being the Taylor polynomial of e^x. That is positive,
    so the kernel is positive definite, and each pair of complex roots of D gives one term.
    """
    taylor: Any = np.polynomial.Polynomial([1 / math.factorial(n) for n in range(2 * _TERMS + 1)])
    roots = np.array([root for root in taylor.roots() if root.imag > 0])
    rates = np.sqrt(-2 * roots)
    sizes = 2 * math.sqrt(2 * math.pi) / (taylor.deriv()(roots) * rates)
    return sizes, rates


def squared_exponential(length: float) -> Any:
    """exp(−Δ²/2ℓ²) as a sum of celerite terms."""
    from celerite2 import terms

    sizes, rates = _unit_terms()
    pairs = zip(sizes, rates / length, strict=True)
    return terms.TermSum(*(terms.ComplexTerm(a=a.real, b=a.imag, c=s.real, d=s.imag) for a, s in pairs))


@functools.lru_cache(maxsize=4 * len(LENGTHS))
def _process(length: int, size: int) -> Any:
    from celerite2 import GaussianProcess

    return GaussianProcess(squared_exponential(LENGTHS[length]), t=np.arange(size) / INTERVALS, diag=_JITTER)


@functools.cache
def _spectrum(length: int) -> tuple[Floats, Floats, Floats]:
    """The singular triples of the prior's factor on the nodes, without those that are mere jitter."""
    left, values, right = np.linalg.svd(_process(length, NODES).dot_tril(np.eye(NODES)))
    rank = int(np.sum(values > 3 * math.sqrt(_JITTER)))
    signs = np.sign(left[0, :rank])  # LAPACK's choice of signs must not decide what a seed draws.
    return np.ascontiguousarray(left[:, :rank] * signs), values[:rank], right[:rank] * signs[:, None]


@functools.cache
def modes() -> tuple[Floats, Indices]:
    """Curves[length, r, node] whose sum with unit normal coefficients is a draw of φ at σ_f = 1, and their numbers."""
    spectra = [_spectrum(length) for length in range(len(LENGTHS))]
    ranks = np.array([len(values) for _, values, _ in spectra], np.int64)
    curves = np.zeros((len(LENGTHS), ranks.max(), NODES))
    for length, (left, values, _) in enumerate(spectra):
        curves[length, : len(values)] = (left * values).T
    return curves, ranks


def extend(phi: Floats, amplitudes: Floats, lengths: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Carry phi[draw, node] on to `size` nodes, by the prior given the nodes that it has.

    The factor is triangular and the noise is drawn node by node, so going further changes no earlier value.
    """
    noise = rng.standard_normal((size, len(phi)))
    extended = np.empty((len(phi), size))
    cells = np.searchsorted(LENGTH_EDGES, lengths) - 1
    for length in np.unique(cells).tolist():
        chosen = cells == length
        left, values, right = _spectrum(length)
        unit = np.ascontiguousarray(noise[:, chosen])
        known = matmul(phi[chosen] / amplitudes[chosen, None], left / values).T
        unit[:NODES] += matmul(right.T, known - matmul(right, unit[:NODES]))
        extended[chosen] = _process(length, size).dot_tril(unit).T * amplitudes[chosen, None]
    extended[:, :NODES] = phi
    return extended


class MaternNoise:
    """Independent errors plus a Matérn-3/2 process at sorted points, factorised in O(N)."""

    def __init__(self, x: Floats, variances: Floats, amplitude: float, length: float) -> None:
        from celerite2 import GaussianProcess, terms

        self._process = GaussianProcess(terms.Matern32Term(sigma=amplitude, rho=length, eps=1e-5), t=x, diag=variances)
        self.log_determinant = -2 * float(self._process.log_likelihood(np.zeros(len(x)))) - len(x) * math.log(math.tau)

    def solve(self, columns: Floats) -> Floats:
        """The inverse covariance times columns[point, k]."""
        return self._process.apply_inverse(columns)
