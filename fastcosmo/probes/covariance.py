"""A covariance matrix, checked and factorised."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..kernels._matrices import VECTORS_A_STRIP, finish_rows, substitute, symmetrise
from ..kernels.pool import run_chunks

# Of the geometric mean of the two variances. Pantheon+, printed to 8 places, is asymmetric by 2e-6 of it.
_ASYMMETRY = 1e-4
# A row whose variance the earlier rows explain to within this fraction is theirs again, up to rounding.
_SINGULAR = 1e-13
# A factor is made in about so many panels of rows. Threads share each, but for its corner on the diagonal.
_PANELS = 20


def symmetrised(given: ArrayLike, n: int, plural: str) -> Floats:
    """A copy with the rounding asymmetry averaged out."""
    matrix = checks.floats("covariance", given)
    if matrix.shape != (n, n):
        raise InputError(f"covariance has shape {matrix.shape}, but {n:,} {plural} need {(n, n)}")
    if not (variance := matrix.diagonal()).min() > 0:
        checks.finite("covariance", matrix)
        k = variance.argmin()
        raise InputError(f"covariance is not positive definite: covariance[{k}, {k}] = {variance[k]:g}")
    result = np.empty((n, n))
    verdicts = []
    run_chunks(lambda start, stop: verdicts.append(symmetrise(matrix, _ASYMMETRY, result, start, stop)), n, 2e-9 * n)
    if not all(verdicts):
        checks.finite("covariance", matrix)
        i, j = _least_symmetric(matrix)
        raise InputError(
            f"covariance is not symmetric: [{i}, {j}] = {matrix[i, j]:g} but [{j}, {i}] = {matrix[j, i]:g}"
        )
    return result


def _least_symmetric(matrix: Floats) -> tuple[int, int]:
    """The place of that entry. It is sought row by row, since the whole matrix may be gigabytes."""
    sigma = np.sqrt(matrix.diagonal())

    def skews(i: int) -> Floats:
        return abs(matrix[i] - matrix[:, i]) / (sigma[i] * sigma)

    row = max(range(len(matrix)), key=lambda i: skews(i).max())
    return row, int(skews(row).argmax())


def cholesky_factor(covariance: Floats, noun: str) -> Floats:
    """LAPACK's would depend on its threads in the last bits, and leave them spinning on the cores that a fit needs."""
    size = len(covariance)
    panel = 2 * VECTORS_A_STRIP * math.ceil(size / (2 * VECTORS_A_STRIP * _PANELS))
    factor = np.zeros((size, size))
    for first in range(0, size, panel):
        last = min(first + panel, size)
        factor[first:last, :last] = covariance[first:last, :last]
        whiten(factor[:first, :first], factor[first:last, :first].T)
        finish_rows(factor, first, last)
        unexplained = factor.diagonal()[first:last] ** 2 / covariance.diagonal()[first:last]
        if not (is_own := unexplained > _SINGULAR).all():
            row = first + is_own.argmin()
            raise InputError(
                f"covariance is not positive definite: covariance[{row}, {row}] = {covariance[row, row]:g} "
                f"is too small for that {noun}'s covariances with those before it"
            )
    return factor


def whiten(factor: Floats, columns: Floats) -> None:
    """columns ← factor⁻¹ columns."""
    strips = math.ceil(columns.shape[1] / VECTORS_A_STRIP)
    run_chunks(partial(substitute, factor, columns.T), strips, 2e-11 * VECTORS_A_STRIP * factor.size)
